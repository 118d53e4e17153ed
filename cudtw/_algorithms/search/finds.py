"""The windows that may be among the matches of some queries, kept on the host while a recording is searched."""

from collections.abc import Iterator

import numpy as np

from ..windows import best_apart
from .ends import Candidates


class Finds:
    """A match overlaps windows of two stretches at most. So there are k matches at least as good as the best window of
    the stretch that ranks 2k - 1, and that is the cutoff.
    """

    def __init__(self, count: int, length: int, k: int | None, cutoff: float) -> None:
        self.cutoffs, self.stretch, self._length, self._k = np.full(count, cutoff), 2 * length, length, k
        self._rank = 0 if k is None else 2 * k - 1
        self._parts = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))]  # queries, starts and totals
        self._least = np.empty((count, 0))  # of the best stretches in earlier chunks, and then of this one's
        self._first = self._leaders = 0

    @property
    def lacks_cutoffs(self) -> bool:
        """Whether it wants some from this chunk."""
        return self._leaders < self._rank <= self._least.shape[1]

    def open_chunk(self, first: int, count: int) -> None:
        """It must start with a stretch."""
        self._first = first
        if self._k is None:
            return
        leaders = np.sort(self._least)[:, : self._rank]
        if leaders.shape[1] == self._rank:
            queries, starts, totals = self._joined()
            is_kept = totals <= leaders[queries, -1]
            self._parts = [(queries[is_kept], starts[is_kept], totals[is_kept])]
            self.cutoffs = np.minimum(self.cutoffs, np.nextafter(leaders[:, -1], -np.inf))  # a later window loses a tie
        blank = np.full((len(leaders), -(-count // self.stretch)), np.inf)
        self._least, self._leaders = np.hstack([leaders, blank]), leaders.shape[1]

    def seed(self, totals: np.ndarray) -> None:
        """Lowers each query's cutoff by its row of totals, whose windows lie in different stretches of the chunk."""
        self._lower_cutoffs(np.hstack([self._least[:, : self._leaders], totals]))

    def add(self, places: np.ndarray, totals: np.ndarray) -> None:
        """Windows at these places in the chunk, each with a row of totals."""
        windows, queries = np.divmod(np.flatnonzero(totals <= self.cutoffs), len(self.cutoffs))
        places, totals = places[windows], totals[windows, queries].astype(np.float64)
        if self._k is not None:
            entries = queries * self._least.shape[1] + self._leaders + places // self.stretch
            np.minimum.at(self._least.reshape(-1), entries, totals)
            self._lower_cutoffs(self._least)
        kept = np.flatnonzero(totals <= self.cutoffs[queries])
        self._parts.append((queries[kept], self._first + places[kept], totals[kept]))

    def matches(self) -> Iterator[Candidates]:
        queries, starts, totals = self._joined()
        order = np.lexsort((starts, queries))
        for own in np.split(order, np.searchsorted(queries[order], range(1, len(self.cutoffs)))):
            best = own[best_apart(totals[own], starts[own, None], self._length, self._k)]
            yield Candidates(starts[best] + self._length - 1, starts[best], totals[best])

    def _lower_cutoffs(self, least: np.ndarray) -> None:
        if self._rank <= least.shape[1]:
            self.cutoffs = np.minimum(self.cutoffs, np.partition(least, self._rank - 1)[:, self._rank - 1])

    def _joined(self) -> tuple[np.ndarray, ...]:
        return tuple(map(np.concatenate, zip(*self._parts, strict=True)))
