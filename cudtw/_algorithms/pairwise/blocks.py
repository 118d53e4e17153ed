"""Cuts all pairs into blocks, and computes one while the series of the next are loaded."""

import enum
import math
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._core.arrays import Array
from ..._core.band import Band
from ..._core.batch import Batch
from ..._core.checks import flag
from ..._core.job import Layout, Measure
from ..._core.limits import require_pairs
from ..._core.progress import progress_bar
from ..._core.threads import helpers
from ..._engine.call import Call, as_budget
from ..._engine.protocol import Engine
from ..._input.calls import Caller, Options
from ..._input.devices import choose_engine
from ..._input.given import Given, common_dtype
from .sources import Source, hold_tiny_series, room_for

_STRIP_MARGIN = 128  # the cells that a row takes beside its band, roughly
_BYTES_FOR_AN_ENTRY = 128  # with what a sweep and the search for neighbours hold beside it


class Symmetry(enum.Enum):
    """Of a collection against itself."""

    NONE = enum.auto()
    MIRRORED = enum.auto()
    AVERAGED = enum.auto()  # each entry is the mean of both orders

    @classmethod
    def of(cls, is_symmetric: bool) -> "Symmetry":
        return cls.MIRRORED if is_symmetric else cls.NONE


class Pairwise(NamedTuple):
    """A measure whose every entry depends on its own two series alone."""

    values: Callable[[Call], Array]
    symmetry: Symmetry
    band: Band = Band()
    repeats: float = 1  # about how many cells are swept for each pair of points
    opening: Measure | None = None  # what `values` sweeps first, if that is on the series as they are, in their type

    def off_diagonal(self, call: Call) -> Array:
        """A block of a collection against itself."""
        if self.symmetry is not Symmetry.AVERAGED:
            return self.values(call)
        swapped = call._replace(x=call.y, y=call.x, origin=call.origin[::-1])
        return self.values(call) / 2 + self.values(swapped).T / 2


Describe = Callable[[Mapping[str, Any], np.dtype], Pairwise]  # from a public function's arguments, and the work's type


def cells_in_a_block(engine: Engine, pairwise: Pairwise, channels: int, dtype: np.dtype) -> float:
    return engine.block_work / (channels * pairwise.repeats * (1 if dtype == np.float32 else engine.double_work))


class Block(NamedTuple):
    rows: slice
    columns: slice
    values: Array  # on the engine
    has_mirror: bool  # whether it stands for its mirror image too


class Blocks:
    """For arguments whose channels are matched.

    The blocks depend on the job and the device alone, so a call gives the same bits every time.
    """

    def __init__(self, x: Given, y: Given, options: Options, describe: Callable[[np.dtype], Pairwise]) -> None:
        require_pairs(x.shape[0], y.shape[0])
        self.caller = Caller(x, y, dtype := common_dtype(options.dtype, x, y))
        self.pairwise, self.checks = describe(dtype), flag(options.check_finite, "check_finite")
        self._budget = as_budget(options.memory_budget)
        self._x = Source(x, dtype, options.x_lengths, self.checks, self._budget)
        self._y = self._x if y is x else Source(y, dtype, options.y_lengths, self.checks, self._budget)
        self.shape = self._x.size, self._y.size
        x_total, y_total = self._x.total, self._y.total
        work, pairs = x_total * y_total * x.shape[2] * self.pairwise.repeats, math.prod(self.shape)
        self.engine = choose_engine(
            options.device, options.n_jobs, home=self.caller.gpu, work=work, pairs=pairs, checks=self.checks
        )
        self.is_tiny: Callable[[], bool] = partial(hold_tiny_series, self.engine, self._x, self._y)
        if 0 in self.shape:
            self._rows, self._columns = [slice(0, self._x.size)], [slice(0, self._y.size)]
            return
        cells = cells_in_a_block(self.engine, self.pairwise, x.shape[2], dtype) / self._swept_share()
        entries = min(self.engine.block_entries, room_for(self._budget, _BYTES_FOR_AN_ENTRY))
        # Where one side is short, the chunks of the other are longer.
        self._rows, self._columns = (
            side.chunks(max(math.sqrt(cells), cells / other_total), max(math.sqrt(entries), entries / other_size))
            for side, other_total, other_size in ((self._x, y_total, y.shape[0]), (self._y, x_total, x.shape[0]))
        )

    @property
    def is_whole(self) -> bool:
        return len(self._rows) == len(self._columns) == 1

    def whole(self) -> Array:
        """The only block, as the caller's result."""
        with self.engine.activated(), self.caller.lending(self.engine, self.checks), np.errstate(all="ignore"):
            (chunk,) = self._blocks(is_half=False)
            return self.caller.array(self._values(*chunk))

    def run(self, take: Callable[[Block], None], progress: bool, title: str) -> None:
        """Row by row, and from left to right. `take` runs with the engine active."""
        is_half = self._y is self._x and self.pairwise.symmetry is not Symmetry.NONE
        count = len(self._rows) * (len(self._rows) + 1) // 2 if is_half else len(self._rows) * len(self._columns)
        with (
            progress_bar(progress, title, count, "block") as advance,
            self.engine.activated(),
            self.caller.lending(self.engine, self.checks),
            np.errstate(all="ignore"),
            closing(self._loaded(is_half)) as loaded,
        ):
            for rows, columns, x, y in loaded:
                take(Block(rows, columns, self._values(rows, columns, x, y), is_half and x is not y))
                advance()

    def _values(self, rows: slice, columns: slice, x: Batch, y: Batch) -> Array:
        origin = self.caller.x.first + rows.start, self.caller.y.first + columns.start
        layout = Layout.TRIANGLE if x is y else Layout.ALL_PAIRS
        call = Call(self.engine, x, y, layout, self.checks, self._budget, origin, is_tiny=self.is_tiny)
        return self.pairwise.off_diagonal(call) if self._y is self._x and x is not y else self.pairwise.values(call)

    def _swept_share(self) -> float:
        if (radius := self.pairwise.band.radius) < 0:
            return 1.0
        bounds = self._x.bounds, self._y.bounds
        longest, shortest = max(int(each.max()) for each in bounds), min(int(each.min()) for each in bounds)
        return min((longest - shortest + 2 * radius + _STRIP_MARGIN) / longest, 1.0)

    def _blocks(self, is_half: bool) -> Iterator[tuple[slice, slice, Batch, Batch]]:
        y, held = None, None
        for number, rows in enumerate(self._rows):
            x = self._x.load(rows, self.engine)
            for columns in self._columns[: number + 1] if is_half else self._columns:
                if self._y is self._x and columns == rows:
                    yield rows, columns, x, x
                    continue
                if y is None or columns != held:
                    y, held = self._y.load(columns, self.engine), columns
                yield rows, columns, x, y

    def _loaded(self, is_half: bool) -> Generator[tuple[slice, slice, Batch, Batch], None, None]:
        """`_blocks`, one step ahead of the caller if they come from the host."""
        chunks = self._blocks(is_half)
        if self.is_whole or self.caller.gpu is not None:
            yield from chunks
            return

        def load_next() -> Any:
            with self.engine.copying("in"):
                return next(chunks, None)

        # The loader would reuse the memory of series that a sweep still reads, so each is held until that is over.
        swept: list[tuple[Any, Callable[[], object]]] = []
        try:
            with helpers(1) as submit:
                following = submit(load_next)
                while (chunk := following.result()) is not None:
                    following = submit(load_next)
                    yield chunk
                    swept.append((chunk, self.engine.milestone()))
                    if len(swept) > 1:
                        swept[0][1]()
                        del swept[0]
        finally:
            self.engine.delay_copies("in")  # for the last ones: a wait here would hold up Ctrl-C
