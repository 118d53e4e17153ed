"""The windows of a recording that are nearest to some queries, as in the UCR suite (Rakthanmanon et al., 2012)."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ..._core.arrays import Array, to_host
from ..._core.batch import Batch
from ..._core.job import Cutoffs, Layout
from ..._engine.call import Call, are_tiny
from ..._engine.protocol import Engine
from ..._input.recordings import Recording
from ..bounds import has_bounds, lower_bounds, sketch_series, sketch_windows
from ..measure import Measure
from ..pruning import is_worth_pruning, pair_work, promising, rounded_up, seeds, totals_within
from ..windows import Room, Windows, best_apart
from .ends import Candidates, require_numbers
from .matches import no_match

_MOST_QUERIES = 256  # that go through the recording together


class _Finds:
    """The windows that may be among the matches of some queries, on the host.

    A match overlaps windows of two stretches at most. So there are k matches at least as good as the best window of
    the stretch that ranks 2k - 1, and that is the cutoff.
    """

    def __init__(self, count: int, length: int, k: int | None, cutoff: float) -> None:
        self.cutoffs, self.stretch, self._length, self._k = np.full(count, cutoff), 2 * length, length, k
        self._parts = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))]  # queries, starts and totals
        self._least = np.empty((count, 0))  # of the best stretches in earlier chunks, and then of this one's
        self._first = self._leaders = 0

    def open_chunk(self, first: int, count: int) -> None:
        """It must start with a stretch."""
        self._first = first
        if self._k is None:
            return
        queries, _, totals = found = self._joined()
        self._parts = [tuple(each[totals <= np.nextafter(self.cutoffs[queries], np.inf)] for each in found)]
        leaders = np.sort(self._least)[:, : 2 * self._k - 1]
        if leaders.shape[1] == 2 * self._k - 1:  # a later window loses a tie
            self.cutoffs = np.minimum(self.cutoffs, np.nextafter(leaders[:, -1], -np.inf))
        blank = np.full((len(leaders), -(-count // self.stretch)), np.inf)
        self._least, self._leaders = np.hstack([leaders, blank]), leaders.shape[1]

    def add(self, queries: np.ndarray, places: np.ndarray, totals: np.ndarray, keeps: bool) -> None:
        """With places in the chunk."""
        totals = totals.astype(np.float64)
        if self._k is not None:
            columns = self._leaders + places // self.stretch
            np.minimum.at(self._least.reshape(-1), queries * self._least.shape[1] + columns, totals)
            if (rank := 2 * self._k - 2) < self._least.shape[1]:
                self.cutoffs = np.minimum(self.cutoffs, np.partition(self._least, rank)[:, rank])
        if keeps:
            is_near = totals <= self.cutoffs[queries]
            self._parts.append((queries[is_near], self._first + places[is_near], totals[is_near]))

    def matches(self) -> Iterator[Candidates]:
        queries, starts, totals = self._joined()
        order = np.argsort(queries, kind="stable")
        for own in np.split(order, np.searchsorted(queries[order], range(1, len(self.cutoffs)))):
            best = own[best_apart(totals[own], starts[own, None], self._length, self._k)]
            yield Candidates(starts[best] + self._length - 1, starts[best], totals[best])

    def _joined(self) -> tuple[np.ndarray, ...]:
        return tuple(map(np.concatenate, zip(*self._parts, strict=True)))


@dataclass
class Scan:
    engine: Engine
    measure: Measure
    dtype: np.dtype
    budget: int
    normalize: bool
    k: int | None
    cutoff: float  # the greatest total
    advance: Callable[[int], None]  # by points times queries

    def matches(self, queries: Batch, numbers: np.ndarray, recording: Recording) -> list[Candidates]:
        """For each of the queries of these numbers, best first."""
        points, found = self.engine.xp.ascontiguousarray(queries.points.T), dict[int, Candidates]()
        for length in np.unique(queries.bounds[numbers]).tolist():
            alike = numbers[queries.bounds[numbers] == length]
            for group in np.array_split(alike, -(-len(alike) // _MOST_QUERIES)):
                own = Windows(self.engine, points, length, self.normalize, self.dtype).at(queries.take(group).starts)
                found.update(zip(group.tolist(), self._of_one_length(own, group, recording), strict=True))
        return [found[number] for number in numbers.tolist()]

    def _of_one_length(self, queries: Batch, numbers: np.ndarray, recording: Recording) -> Iterator[Candidates]:
        engine, length, channels, sweep = self.engine, queries.longest, queries.channels, self.measure.sweep(self.dtype)
        call, count = (
            Call(engine, queries, queries, Layout.ALL_PAIRS, budget=self.budget),
            len(recording.array) - length + 1,
        )
        if not self.normalize:
            call = call._replace(
                is_tiny=lambda: are_tiny(itertools.chain([queries], recording.batches(engine, self.dtype)))
            )
            call.require_no_underflow(sweep)
        room = Room.of(engine, self.budget, length * channels, pair_work(self.measure, length, channels))
        is_worth = is_worth_pruning(engine, self.measure, queries.size * count, length, channels)
        # Features are taken of the normalised windows, which a sketch of the recording does not show.
        sketch = (
            sketch_series(engine, queries, sweep) if is_worth and has_bounds(sweep) and not sweep.features else None
        )
        finds = _Finds(queries.size, length, self.k, min(self.cutoff, float(np.finfo(self.dtype).max)))
        step, has_windows = max(room.pairs // max(queries.size, channels) // finds.stretch, 1) * finds.stretch, False
        for first in range(0, count, step):
            chunk, size = slice(first, first + step + length - 1), min(step, count - first)
            points, closed = recording.load(
                engine, chunk, recording.own_dtype() if self.normalize else self.dtype, length
            )
            windows, has_windows = (
                Windows(engine, points, length, self.normalize, self.dtype),
                has_windows or closed is None or not closed.all(),
            )
            finds.open_chunk(first, size)
            if sketch is None:
                bounds = engine.xp.full((queries.size, size), -np.inf, self.dtype)
            else:
                bounds = lower_bounds(
                    engine, sketch, sketch_windows(engine, points, length, sweep, self.normalize), sweep
                )
            if closed is not None:
                engine.xp.copyto(bounds, self.dtype.type(np.inf), where=closed)
            if sketch is not None and self.k is not None and size >= finds.stretch:
                self._sweep(call, windows, room, seeds(bounds, engine.put(finds.cutoffs), finds.stretch), finds, False)
            self._sweep(call, windows, room, promising(bounds, Cutoffs(engine.put(finds.cutoffs))), finds, True)
            self.advance(queries.size * size)
        for number, matches in zip(numbers, finds.matches(), strict=True):
            if len(matches.ends) == 0 and has_windows and self.cutoff == math.inf:
                raise no_match(number, sweep, self.dtype)
            yield matches

    def _sweep(self, call: Call, windows: Windows, room: Room, marks: Array, finds: _Finds, keeps: bool) -> None:
        """The marked pairs of a query and a window, of which each is copied once for all queries."""
        xp, measure = self.engine.xp, self.measure
        places = xp.flatnonzero(marks[0] if len(marks) == 1 else marks.any(axis=0))
        for first in range(0, len(places), step := max(min(room.windows, room.swept_pairs // len(marks)), 1)):
            count, cutoffs = min(step, len(places) - first), self.engine.put(finds.cutoffs)
            starts = places[xp.minimum(xp.arange(first, first + min(rounded_up(count), step)), len(places) - 1)]
            own = call._replace(y=windows.at(starts))
            if measure.is_prunable:
                wanted = xp.ascontiguousarray(marks[:, starts])
                wanted[:, count:] = False
                pairs = count if len(marks) == 1 else int(xp.count_nonzero(wanted))
                totals = totals_within(own, measure, Cutoffs(cutoffs), wanted, pairs)
            else:
                totals = _checked_totals(own, measure)
            rows, columns = xp.nonzero(totals[:, :count] <= cutoffs[:, None])
            finds.add(to_host(rows), to_host(starts[columns]), to_host(totals[rows, columns]), keeps)


def _checked_totals(call: Call, measure: Measure) -> Array:
    """A window that the cost forbids is only no match, but a NaN is an error."""
    totals = call.engine.values(call.job(measure.sweep(call.dtype)), call.dtype, call.budget)
    require_numbers(totals)
    return totals
