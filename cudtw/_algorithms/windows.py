"""The windows of a recording, as ordinary series; and choosing some that do not overlap."""

from typing import NamedTuple

import numpy as np

from .._core.arrays import Array
from .._core.batch import Batch
from .._core.rule import real_name
from .._engine.protocol import Engine
from .measure import Measure
from .pairwise.sources import room_for
from .pruning import LARGER_BLOCKS, pair_work

_VALUES_FOR_A_PAIR = 4
_BYTES_FOR_A_PAIR, _BYTES_FOR_A_VALUE = 160, 32  # with their temporaries, and the other's share of the budget
_CANDIDATES_AT_ONCE = 1024


class Room(NamedTuple):
    """The most of each that are held at once."""

    pairs: int
    windows: int  # as copies
    swept_pairs: int  # in one step, so that Ctrl-C is noticed


class Windows(NamedTuple):
    engine: Engine
    points: Array  # (channels, points), finite. To be normalised they keep their own type
    length: int
    normalize: bool
    dtype: np.dtype

    def at(self, starts: Array) -> Batch:
        """Copies of those that start at these int64 places."""
        channels, copies = (
            len(self.points),
            self.engine.xp.empty((len(starts), self.length, len(self.points)), self.dtype),
        )
        self.engine.run_routine(
            f"CopyWindows<{real_name(self.points.dtype)}, {real_name(self.dtype)}>", len(starts) * channels, 1,
            points=self.points, point_count=self.points.shape[1], channels=channels, length=self.length,
            normalizes=self.normalize, starts=starts, windows=copies,
        )  # fmt: skip
        return Batch.full(copies)

    def room(self, measure: Measure, budget: int, sides: int = 1) -> Room:
        """If so many sides of a job are copies."""
        channels, usual = len(self.points), LARGER_BLOCKS * self.engine.block_entries
        pairs = int(min(usual, room_for(budget, _BYTES_FOR_A_PAIR)))
        values = int(min(_VALUES_FOR_A_PAIR * usual, room_for(budget, _BYTES_FOR_A_VALUE)))
        swept = min(pairs, int(self.engine.block_work / pair_work(measure, self.length, channels)))
        return Room(pairs, max(values // (sides * self.length * channels), 1), max(swept, 1))


def best_apart(scores: np.ndarray, starts: np.ndarray, length: int, k: int | None) -> np.ndarray:
    """The candidate with the least score, then the least that overlaps none so far, and so on, up to k of them.

    A candidate has a row of `starts`, with one window or more. A tie goes to the one that comes first.
    """
    order = np.arange(len(scores))
    if k is not None and starts.shape[1] == 1 and (enough := 2 * length * k) < len(scores):
        order = np.flatnonzero(scores <= np.partition(scores, enough)[enough])
    order = order[np.argsort(scores[order], kind="stable")]
    places, numbers = np.unique(starts[order].ravel(), return_inverse=True)
    numbers, is_free, chosen = numbers.reshape(-1, starts.shape[1]), np.ones(len(places), bool), list[int]()
    for first in range(0, len(order), _CANDIDATES_AT_ONCE):
        ranks = np.arange(first, min(first + _CANDIDATES_AT_ONCE, len(order)))
        while len(chosen) != k and len(ranks := ranks[is_free[numbers[ranks]].all(axis=1)]) > 0:
            chosen.append(order[ranks[0]])
            for start in starts[chosen[-1]]:
                is_free[slice(*places.searchsorted([start - length + 1, start + length]))] = False
    return np.array(chosen, np.int64)
