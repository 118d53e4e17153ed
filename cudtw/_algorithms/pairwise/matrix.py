"""The matrix of an all-pairs function: in a new array, or written into the caller's while the next block is swept."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np

from ..._core.arrays import Array, Series, namespace, on_gpu
from ..._core.threads import helpers
from ..._engine.cuda.lifetimes import Loan
from ..._engine.protocol import Engine
from ..._input.calls import Options, read_pairs
from ..._input.devices import home_engine
from ..measure import Measure
from .blocks import Block, Blocks
from .out import blank, require_fit, row_blocks


def all_pairs_matrix(
    measure: Measure, X: Series, Y: Series | None, options: Options, out: Any, progress: bool
) -> Array:
    return filled(Blocks(*read_pairs(X, Y, options), options, measure), out, progress)


def filled(blocks: Blocks, out: Any = None, progress: bool = False) -> Array:
    if out is None and blocks.is_whole and progress is False:
        return blocks.whole()
    caller, run = blocks.caller, partial(blocks.run, progress=progress, title="all pairs")
    if is_new := out is None:
        with (home := home_engine(caller.gpu)).activated():
            out = home.xp.empty(blocks.shape, caller.dtype)
    else:
        require_fit(out, blocks.shape, caller.x, caller.y)
    home = home_engine(out.device.id if on_gpu(out) else None)
    write = partial(_write, out, home, blocks)
    unblanked = [] if is_new else row_blocks(out)
    if on_gpu(out):
        with home.activated(), nullcontext() if is_new else Loan(out, may_wait=False):
            for rows in unblanked:
                blank(out, rows)
            run(write)
        return out

    with helpers(1) as submit_blank, helpers(1) as submit:
        blanking = deque((rows.start, submit_blank(blank, out, rows)) for rows in unblanked)
        pending: list[Future[None]] = []

        def write_aside(block: Block, wait: Callable[[], object]) -> None:
            # No block reaches below its own rows. Another kind of array may not bear two writers.
            while blanking and (blanking[0][0] < block.rows.stop or not isinstance(out, np.ndarray)):
                blanking.popleft()[1].result()
            wait()
            with blocks.engine.copying("out"):
                write(block)

        def hand_over(block: Block) -> None:
            pending.append(submit(write_aside, block, blocks.engine.milestone()))
            if len(pending) > 1:
                pending.pop(0).result()

        run(hand_over)
        pending[0].result()
    if isinstance(out, np.memmap):
        out.flush()
    return out


def _write(out: Any, home: Engine, blocks: Blocks, block: Block) -> None:
    rows, columns, values, has_mirror = block
    with np.errstate(over="ignore"):
        values = values.astype(blocks.caller.dtype, copy=False)
        if out.dtype.itemsize < values.dtype.itemsize:
            values = values.astype(np.float32)
            if blocks.checks and not np.isfinite(values).all():
                raise OverflowError("A result overflows float32, the type of out. Give an array of float64.")
    for place, part in (((rows, columns), values), ((columns, rows), values.T))[: 1 + has_mirror]:
        part = namespace(part).ascontiguousarray(part)  # a GPU transposes far faster than the host
        with home.activated():
            out[place] = home.put(part)
