"""The windows of a recording that are nearest to some queries, as in the UCR suite (Rakthanmanon et al., 2012)."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._core.arrays import Array, to_host
from ..._core.batch import Batch
from ..._core.job import Cutoffs, Layout, Selection
from ..._engine.call import Call, are_tiny
from ..._engine.protocol import Engine
from ..._input.recordings import Recording
from ..bounds import Sketch, has_bounds, lower_bounds, sketch_series, sketch_windows
from ..entries import close, columns_within, least_in_stretches
from ..measure import Measure
from ..pruning import is_worth_pruning, rounded_up, totals_within
from ..windows import Room, Windows
from .ends import Candidates, require_numbers
from .finds import Finds
from .matches import no_match

_MOST_QUERIES = 256  # that go through the recording together
_LENGTHS_FOR_A_MATCH = 32  # of a chunk, for good cutoffs. Until it has given some, all windows are kept
_SEEDS, _SEEDS_FOR_A_MATCH = 4096, 32  # about so many at least, if there are that many stretches


@dataclass
class Scan:
    engine: Engine
    measure: Measure
    dtype: np.dtype
    budget: int
    normalize: bool
    k: int | None
    cutoff: float  # the greatest total
    advance: Callable[[int], None]  # by windows times queries

    def least_chunk(self, length: int) -> int:
        return _LENGTHS_FOR_A_MATCH * length * (self.k or 1)

    def matches(self, queries: Batch, numbers: np.ndarray, recording: Recording) -> list[Candidates]:
        """For each of the queries of these numbers, best first."""
        points, found = self.engine.xp.ascontiguousarray(queries.points.T), dict[int, Candidates]()
        for length in np.unique(queries.bounds[numbers]).tolist():
            alike = numbers[queries.bounds[numbers] == length]
            windows = Windows(self.engine, points, length, self.normalize, self.dtype)
            room = windows.room(self.measure, self.budget)
            least_chunk = min(self.least_chunk(length), len(recording.array))
            most = min(max(room.pairs // least_chunk, 1), _MOST_QUERIES)
            for group in np.array_split(alike, -(-len(alike) // most)):
                starts = queries.starts if len(group) == queries.size else queries.take(group).starts
                own = _Pass(self, windows.at(starts), recording, room)
                for number, matches in zip(group.tolist(), own.matches(), strict=True):
                    if len(matches.ends) == 0 and own.has_windows and self.cutoff == math.inf:
                        raise no_match(number, self.measure.sweep(self.dtype), self.dtype)
                    found[number] = matches
        return [found[number] for number in numbers.tolist()]


class _Pass:
    """Through a recording, a chunk at a time, with queries of one length."""

    def __init__(self, scan: Scan, queries: Batch, recording: Recording, room: Room) -> None:
        self._scan, self._engine, self._queries, self._recording = scan, scan.engine, queries, recording
        length, channels, self._sweep = queries.longest, queries.channels, scan.measure.sweep(scan.dtype)
        self._call = Call(scan.engine, queries, queries, Layout.ALL_PAIRS, budget=scan.budget, is_tiny=self._is_tiny)
        self._count, self._room, self.has_windows = len(recording.array) - length + 1, room, False
        self._prunes = is_worth_pruning(scan.engine, scan.measure, queries.size * self._count, length, channels)
        self._finds = Finds(queries.size, length, scan.k, min(scan.cutoff, float(np.finfo(scan.dtype).max)))

    def matches(self) -> Iterator[Candidates]:
        scan, queries, finds, length = self._scan, self._queries, self._finds, self._queries.longest
        self._call.require_no_underflow(self._sweep)
        best = max(self._engine.cached_values() // queries.channels, scan.least_chunk(length))
        step = (
            max(min(best, self._room.pairs // max(queries.size, queries.channels)) // finds.stretch, 1) * finds.stretch
        )
        dtype = self._recording.own_dtype() if scan.normalize else scan.dtype
        for first in range(0, self._count, step):
            size = min(step, self._count - first)
            points, closed = self._recording.load(self._engine, slice(first, first + size + length - 1), dtype, length)
            self.has_windows = self.has_windows or closed is None or not closed.all()
            finds.open_chunk(first, size)
            self._search(Windows(self._engine, points, length, scan.normalize, scan.dtype), size, closed)
            scan.advance(queries.size * size)
        return finds.matches()

    def _is_tiny(self) -> bool:
        batches = itertools.chain([self._queries], self._recording.batches(self._engine, self._scan.dtype))
        return not self._scan.normalize and are_tiny(batches)

    @cached_property
    def _sketch(self) -> Sketch:
        return sketch_series(self._engine, self._queries, self._sweep, self._scan.budget)

    def _search(self, windows: Windows, count: int, closed: Array) -> None:
        engine, finds, rows = self._engine, self._finds, self._queries.size
        # Features are taken of the normalised windows, which a sketch of the recording does not show.
        if is_bounded := self._prunes and has_bounds(self._sweep) and not self._sweep.features:
            of_windows = sketch_windows(engine, windows.points, windows.length, self._sweep, windows.normalize)
            bounds = lower_bounds(engine, self._sketch, of_windows, self._sweep)
            del of_windows  # which is most of the memory
        else:
            bounds = engine.xp.full((rows, count), -np.inf, windows.dtype)
        close(bounds, closed)
        if is_bounded and finds.lacks_cutoffs and count >= finds.stretch:
            finds.seed(self._seed_totals(windows, bounds, closed))
        promising = columns_within(engine, bounds, engine.put(finds.cutoffs))
        for starts, totals, cutoffs in self._swept(windows, *promising):
            places, near, found = columns_within(engine, totals, cutoffs, starts)
            finds.add(to_host(places[:found]), to_host(near[:found]))

    def _seed_totals(self, windows: Windows, bounds: Array, closed: Array) -> np.ndarray:
        """For each query, a row: the totals of the windows with the least bounds in their parts of the chunk."""
        (rows, count), stretch = bounds.shape, self._finds.stretch
        stretches = max(count // stretch // max(_SEEDS // rows, _SEEDS_FOR_A_MATCH * (self._scan.k or 1)), 1)
        seeds = least_in_stretches(bounds, stretches * stretch).ravel()
        own = np.where(np.eye(rows), 0, np.inf).astype(windows.dtype).repeat(len(seeds) // rows, axis=0)
        guesses = close(self._engine.put(own), None if closed is None else closed[seeds, None])
        parts = [to_host(totals.min(axis=0)) for _, totals, _ in self._swept(windows, seeds, guesses, len(seeds))]
        return np.concatenate(parts).reshape(rows, -1)

    def _swept(self, windows: Windows, starts: Array, bounds: Array, count: int) -> Iterator[tuple[Array, ...]]:
        """The first so many, each with a row of bounds, some at a time: their starts, their totals, and the cutoffs.

        A window is copied once for all queries.
        """
        engine, measure = self._engine, self._scan.measure
        step = max(min(self._room.windows, self._room.swept_pairs // bounds.shape[1]), 1)
        for first in range(0, count, step):
            part, cutoffs = slice(first, first + min(rounded_up(count - first), step)), engine.put(self._finds.cutoffs)
            call = self._call._replace(y=windows.at(starts[part]))
            if self._prunes:
                wanted = engine.xp.ascontiguousarray((bounds[part] <= cutoffs).T)
                totals = totals_within(call, measure, Cutoffs(cutoffs), Selection(wanted, wanted.size))
            else:
                # A window that the cost forbids is only no match, but a NaN is an error.
                totals = engine.values(call.job(self._sweep), call.dtype, call.budget)
                require_numbers(close(totals, (bounds[part] > cutoffs).T))
            yield starts[part], totals, cutoffs
