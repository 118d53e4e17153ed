"""A collection that is checked and loaded a chunk at a time, so that it may be larger than memory."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._core.batch import Batch, local_starts
from ..._core.job import DEFAULT_MEMORY_BUDGET
from ..._engine.call import are_tiny
from ..._engine.protocol import Engine
from ..._input.batches import as_batch
from ..._input.devices import home_engine
from ..._input.given import Given
from ..._input.per_series import read_lengths

_CHECKED_VALUES, _LOADED_VALUES = 2**20, 2**22  # of a chunk of host data
_ON_A_GPU = 16  # times as many
_BYTES_FOR_A_VALUE, _BYTES_FOR_A_SERIES = 128, 1024  # in the few chunks that are held at once, with their temporaries
_LEAST_BUDGET = 2**20  # smaller chunks would save nothing
_SHARES_AT_ONCE = 2**13


def room_for(budget: int, item_bytes: int) -> float:
    """How many items fit. Blocks and blocks have sizes of their own that suit the default budget."""
    return math.inf if budget >= DEFAULT_MEMORY_BUDGET else max(budget, _LEAST_BUDGET) // item_bytes


def cuts(count: int, shares: Callable[[slice], np.ndarray]) -> list[slice]:
    """Even runs of items whose shares add up to about 1 at most. One item with more is a run of its own."""
    pieces = [slice(first, first + _SHARES_AT_ONCE) for first in range(0, count, _SHARES_AT_ONCE)]
    before = np.cumsum([0, *(np.minimum(shares(piece), 1).sum() for piece in pieces)])
    runs = max(math.ceil(before[-1] - 1e-6), 1)
    wanted, limits = np.arange(1, runs) * (before[-1] / runs) + 1e-6, {0, count}
    for piece, start, own in zip(pieces, before, np.split(wanted, np.searchsorted(wanted, before[1:-1])), strict=False):
        limits.update((piece.start + np.searchsorted(start + np.cumsum(np.minimum(shares(piece), 1)), own)).tolist())
    return [slice(*pair) for pair in itertools.pairwise(sorted(limits))]


def is_checked_whole(shape: tuple[int, ...], gpu: int | None) -> bool:
    return math.prod(shape) <= _CHECKED_VALUES * (1 if gpu is None else _ON_A_GPU)


class Source:
    def __init__(
        self, given: Given, dtype: np.dtype, lengths: Any, checks: bool, budget: int = DEFAULT_MEMORY_BUDGET
    ) -> None:
        self.given, self.size, self._dtype = given, given.shape[0], dtype
        self._whole: Batch | None = None
        self._room = 1 if given.gpu is None else _ON_A_GPU
        self._most_values, self._most_series = (
            room_for(budget, _BYTES_FOR_A_VALUE),
            room_for(budget, _BYTES_FOR_A_SERIES),
        )
        fits = math.prod(given.shape) <= self._most_values and self.size <= self._most_series
        if fits and is_checked_whole(given.shape, given.gpu):
            self._whole = as_batch(given, dtype, lengths, checks)
            self._lengths, self.bounds, self._exact = self._whole.lengths, self._whole.bounds, self._whole.exact
            return
        stated = None if lengths is None else read_lengths(lengths, given.lengths_name, given)
        # In as few bytes as will do: a few numbers for each of many short series would outweigh a block.
        narrow, self._exact = np.min_scalar_type(-given.shape[1] - 1), True
        with (home := home_engine(given.gpu)).activated():
            self.bounds = np.empty(self.size, narrow)
            self._lengths = self.bounds if checks and given.gpu is None else home.xp.empty(self.size, narrow)
            for chunk in self._cuts(_CHECKED_VALUES, self._most_series):
                batch = as_batch(given.part(chunk), dtype, None if stated is None else stated[chunk], checks)
                self._lengths[chunk], self.bounds[chunk] = batch.lengths, batch.bounds
                self._exact &= batch.exact

    @property
    def is_whole(self) -> bool:
        return self._whole is not None

    @property
    def total(self) -> int:
        return int(self.bounds.sum()) if self._whole is None else self._whole.summary.total

    def chunks(self, most_points: float, most_series: float) -> list[slice]:
        most_series = min(most_series, self._most_series)
        fits = math.prod(self.given.shape) <= min(_LOADED_VALUES * self._room, self._most_values)
        if fits and self.total <= most_points and self.size <= most_series:
            return [slice(0, self.size)]
        return self._cuts(_LOADED_VALUES, most_series, most_points)

    def load(self, chunk: slice, engine: Engine) -> Batch:
        if self._whole is not None and chunk == slice(0, self.size):
            batch = self._whole
        else:
            with home_engine(self.given.gpu).activated():
                points = (part := self.given.part(chunk)).points(self._dtype)
                starts, lengths = local_starts(points, part.rooms), self._lengths[chunk].astype(np.int64, copy=False)
            batch = Batch.of(points, starts, lengths, self.bounds[chunk].astype(np.int64, copy=False), self._exact)
        return batch if self.given.gpu == engine.gpu else batch.moved(engine.put)

    def _cuts(self, most_values: int, most_series: float, most_points: float | None = None) -> list[slice]:
        most_rows = min(most_values * self._room, self._most_values) / self.given.shape[2]

        def shares(piece: slice) -> np.ndarray:
            own = np.maximum(self.given.rooms_of(piece) / most_rows, 1 / most_series)
            return own if most_points is None else np.maximum(own, self.bounds[piece] / most_points)

        return cuts(self.size, shares)


def hold_tiny_series(engine: Engine, *sources: Source) -> bool:
    return are_tiny(source.load(chunk, engine) for source in sources for chunk in source.chunks(math.inf, math.inf))
