"""The matrix of an all-pairs function: in a new array, or written into the caller's while the next tile is swept."""

from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np

from .._arrays import Array, namespace, on_gpu
from .._checks import picked
from .._cuda.lifetimes import Loan
from .._engine import Engine
from .._input.calls import Options, read_pairs
from .._input.devices import home_engine
from .._threads import helpers
from . import direct
from .out import blank, require_fit, row_blocks
from .tiling import Describe, Tile, Tiling


def all_pairs_matrix(describe: Describe, arguments: Mapping[str, Any]) -> Array:
    """For a public function's own arguments."""
    if (matrix := direct.attempt(describe, arguments)) is not None:
        return matrix
    options = picked(Options, arguments)
    tiling = Tiling(*read_pairs(arguments["X"], arguments["Y"], options), options, partial(describe, arguments))
    return filled(tiling, arguments["out"], arguments["progress"])


def filled(tiling: Tiling, out: Any = None, progress: bool = False) -> Array:
    if out is None and tiling.is_whole and progress is False:
        return tiling.whole()
    caller, run = tiling.caller, partial(tiling.run, progress=progress, title="all pairs")
    if is_new := out is None:
        with (home := home_engine(caller.gpu)).activated():
            out = home.xp.empty(tiling.shape, caller.dtype)
    else:
        require_fit(out, tiling.shape, caller.x, caller.y)
    home = home_engine(out.device.id if on_gpu(out) else None)
    write = partial(_write, out, home, tiling)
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

        def write_aside(tile: Tile, wait: Callable[[], object]) -> None:
            # No tile reaches below its own rows. Another kind of array may not bear two writers.
            while blanking and (blanking[0][0] < tile.rows.stop or not isinstance(out, np.ndarray)):
                blanking.popleft()[1].result()
            wait()
            with tiling.engine.copying("out"):
                write(tile)

        def hand_over(tile: Tile) -> None:
            pending.append(submit(write_aside, tile, tiling.engine.milestone()))
            if len(pending) > 1:
                pending.pop(0).result()

        run(hand_over)
        pending[0].result()
    if isinstance(out, np.memmap):
        out.flush()
    return out


def _write(out: Any, home: Engine, tiling: Tiling, tile: Tile) -> None:
    rows, columns, values, has_mirror = tile
    with np.errstate(over="ignore"):
        values = values.astype(tiling.caller.dtype, copy=False)
        if out.dtype.itemsize < values.dtype.itemsize:
            values = values.astype(np.float32)
            if tiling.checks and not np.isfinite(values).all():
                raise OverflowError("A result overflows float32, the type of out. Give an array of float64.")
    for place, part in (((rows, columns), values), ((columns, rows), values.T))[: 1 + has_mirror]:
        part = namespace(part).ascontiguousarray(part)  # a GPU transposes far faster than the host
        with home.activated():
            out[place] = home.put(part)
