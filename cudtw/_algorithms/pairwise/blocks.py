"""Cuts all pairs into blocks, and computes one while the series of the next are loaded."""

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._core.arrays import Array
from ..._core.batch import Batch
from ..._core.checks import flag
from ..._core.job import Layout
from ..._core.limits import require_pairs
from ..._core.progress import progress_bar
from ..._core.threads import helpers
from ..._engine.call import Call, as_budget
from ..._input.calls import Caller, Options
from ..._input.devices import choose_engine
from ..._input.given import Given, common_dtype
from ..measure import Measure, Symmetry
from .sources import Source, hold_tiny_series, room_for

_STRIP_MARGIN = 128  # the cells that a row takes beside its band, roughly
_BYTES_FOR_AN_ENTRY = 128  # with what a sweep and the search for neighbours hold beside it


class Pairs(NamedTuple):
    """Those of a block, before they are swept."""

    rows: slice
    columns: slice
    call: Call
    has_mirror: bool


class Block(NamedTuple):
    rows: slice
    columns: slice
    values: Array  # on the engine
    has_mirror: bool  # whether it stands for its mirror image too


class Blocks:
    """For arguments whose channels are matched.

    The blocks depend on the job and the device alone, so a call gives the same bits every time.
    """

    def __init__(
        self,
        x: Given,
        y: Given,
        options: Options,
        measure: Measure,
        is_square: bool = False,
        may_be_tiny: bool = True,
        growth: int = 1,
    ) -> None:
        """`is_square` and `may_be_tiny` are of a larger matrix, if this is a part of one. `growth` scales a block."""
        require_pairs(x.shape[0], y.shape[0])
        self.caller = Caller(x, y, dtype := common_dtype(options.dtype, x, y))
        measure.sweep(dtype)
        self.measure, self._is_square, self.checks = (
            measure,
            is_square or y is x,
            flag(options.check_finite, "check_finite"),
        )
        self._budget = as_budget(options.memory_budget)
        self._x = Source(x, dtype, options.x_lengths, self.checks, self._budget)
        self._y = self._x if y is x else Source(y, dtype, options.y_lengths, self.checks, self._budget)
        self.shape = self._x.size, self._y.size
        x_total, y_total = self._x.total, self._y.total
        work, pairs = x_total * y_total * x.shape[2] * measure.work, math.prod(self.shape)
        self.engine = choose_engine(options.device, options.n_jobs, home=self.caller.gpu, work=work, checks=self.checks)
        self._is_tiny = partial(hold_tiny_series, self.engine, self._x, self._y) if may_be_tiny else bool
        cell_work = x.shape[2] * measure.work * (1 if dtype == np.float32 else self.engine.double_work)
        cells = growth * self.engine.block_work / cell_work / (self._swept_share() if pairs else 1)
        entries = min(growth * self.engine.block_entries, room_for(self._budget, _BYTES_FOR_AN_ENTRY))
        if pairs == 0 or (x_total * y_total <= cells and pairs <= entries and self._x.is_whole and self._y.is_whole):
            self._rows, self._columns = [slice(0, self._x.size)], [slice(0, self._y.size)]
            return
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
            return self.caller.array(self._values(self._call(*chunk)))

    def run(self, take: Callable[[Block], None], progress: bool, title: str) -> None:
        self.visit(lambda pairs: take(Block(*pairs[:2], self._values(pairs.call), pairs.has_mirror)), progress, title)

    def visit(self, take: Callable[[Pairs], None], progress: bool, title: str) -> None:
        """Row by row, and from left to right. `take` runs with the engine active."""
        is_half = self._y is self._x and self.measure.symmetry is not Symmetry.NONE
        count = len(self._rows) * (len(self._rows) + 1) // 2 if is_half else len(self._rows) * len(self._columns)
        with (
            progress_bar(progress, title, count, "block") as advance,
            self.engine.activated(),
            self.caller.lending(self.engine, self.checks),
            np.errstate(all="ignore"),
            closing(self._loaded(is_half)) as loaded,
        ):
            for rows, columns, x, y in loaded:
                take(Pairs(rows, columns, self._call(rows, columns, x, y), is_half and x is not y))
                advance()

    def _call(self, rows: slice, columns: slice, x: Batch, y: Batch) -> Call:
        origin = self.caller.x.first + rows.start, self.caller.y.first + columns.start
        layout = Layout.TRIANGLE if x is y else Layout.ALL_PAIRS
        return Call(self.engine, x, y, layout, self.checks, self._budget, origin, is_tiny=self._is_tiny)

    def _values(self, call: Call) -> Array:
        x, y, origin = call.x, call.y, call.origin
        if self._is_square and x is not y and self.measure.symmetry is Symmetry.AVERAGED:
            return (
                self.measure.values(call) / 2 + self.measure.values(call._replace(x=y, y=x, origin=origin[::-1])).T / 2
            )
        return self.measure.values(call)

    def _swept_share(self) -> float:
        if (radius := self.measure.band.radius) < 0:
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
