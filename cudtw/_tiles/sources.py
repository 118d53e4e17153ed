"""A collection that is checked and loaded a block at a time, so that it may be larger than memory."""

import itertools
import math
from typing import Any

import numpy as np

from .._batch import Batch, local_starts
from .._engine import Engine
from .._input.batches import as_batch
from .._input.devices import home_engine
from .._input.series import Given, read_lengths

_CHECKED_VALUES, _LOADED_VALUES = 2**20, 2**22  # of a block of host data
_ON_A_GPU = 16  # times as many


def cuts(shares: np.ndarray) -> list[slice]:
    """Even runs whose shares add up to about 1 at most. One item with more is a run of its own."""
    ends = np.cumsum(np.minimum(shares, 1))
    count = max(math.ceil(ends[-1] - 1e-6), 1)
    limits = np.searchsorted(ends, np.arange(1, count) * (ends[-1] / count) + 1e-6)
    return [slice(*pair) for pair in itertools.pairwise(sorted({0, *limits.tolist(), len(shares)}))]


def is_checked_whole(shape: tuple[int, ...], gpu: int | None) -> bool:
    return math.prod(shape) <= _CHECKED_VALUES * (1 if gpu is None else _ON_A_GPU)


class Source:
    def __init__(self, given: Given, dtype: np.dtype, lengths: Any, checks: bool) -> None:
        self.given, self.size, self._dtype = given, given.shape[0], dtype
        self._whole: Batch | None = None
        self._room = 1 if given.gpu is None else _ON_A_GPU
        if is_checked_whole(given.shape, given.gpu):
            self._whole = as_batch(given, dtype, lengths, checks)
            self._lengths, self.bounds, self._exact = self._whole.lengths, self._whole.bounds, self._whole.exact
            return
        stated = None if lengths is None else read_lengths(lengths, given.lengths_name, given)
        found = []
        for block in cuts(given.rooms * (given.shape[2] / (_CHECKED_VALUES * self._room))):
            batch = as_batch(given.part(block), dtype, None if stated is None else stated[block], checks)
            found.append((batch.lengths, batch.bounds, batch.exact))
        measured, bounds, exact = zip(*found, strict=True)
        with (home := home_engine(given.gpu)).activated():
            self._lengths, self.bounds, self._exact = home.xp.concatenate(measured), np.concatenate(bounds), all(exact)

    @property
    def total(self) -> int:
        return int(self.bounds.sum()) if self._whole is None else self._whole.summary.total

    def blocks(self, most_points: float, most_series: float) -> list[slice]:
        most_rows = _LOADED_VALUES * self._room / self.given.shape[2]
        if self.total <= most_points and self.size <= most_series and self.size * self.given.shape[1] <= most_rows:
            return [slice(0, self.size)]
        return cuts(np.maximum(np.maximum(self.bounds / most_points, self.given.rooms / most_rows), 1 / most_series))

    def load(self, block: slice, engine: Engine) -> Batch:
        if self._whole is not None and block == slice(0, self.size):
            batch = self._whole
        else:
            with home_engine(self.given.gpu).activated():
                points = (part := self.given.part(block)).points(self._dtype)
                starts = local_starts(points, part.rooms)
            batch = Batch.of(points, starts, self._lengths[block], self.bounds[block], self._exact)
        return batch if self.given.gpu == engine.gpu else batch.moved(engine.put)
