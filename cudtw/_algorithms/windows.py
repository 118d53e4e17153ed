"""The best match that ends at each point of a recording, from windows that are swept side by side.

A window that cuts the recording lets paths in from its left for nothing. So its totals are lower bounds, and exact
wherever the best path starts inside it. Positions count through the recordings of all pairs, laid end to end.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .._core.arrays import FLOAT64, Array, running_starts, to_host
from .._core.batch import Batch, number_points
from .._core.job import Job, Slack
from .._core.limits import MAX_LENGTH
from .._core.rule import Output
from .._engine.call import NAN_COST
from .._engine.protocol import Engine
from .totals import pairs_at_once

_LEAD = 2  # queries' lengths that a window sweeps before its own ends
_LEADS_OF_OWN_ENDS, _FEWEST_OWN_ENDS = 7, 512
_LEAD_GROWTH = 4
UNKNOWN = -1


class Candidates(NamedTuple):
    ends: np.ndarray
    starts: np.ndarray  # UNKNOWN where the total is only a lower bound
    totals: np.ndarray

    @classmethod
    def joined(cls, *parts: "Candidates") -> "Candidates":
        """Sorted by their ends."""
        none = cls(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
        whole = cls(*map(np.concatenate, zip(none, *parts, strict=True)))
        return whole.take(np.argsort(whole.ends, kind="stable"))

    def take(self, index: np.ndarray | slice) -> "Candidates":
        return Candidates(*(column[index] for column in self))


class Windows(NamedTuple):
    firsts: np.ndarray
    own_firsts: np.ndarray  # of the ends that it reports
    stops: np.ndarray
    are_cut: np.ndarray  # whether a match may start before it

    def take(self, index: np.ndarray) -> "Windows":
        return Windows(*(column[index] for column in self))


class Recordings:
    """A paired job of queries and recordings. Only ends whose total is within their pair's cutoff are kept."""

    def __init__(self, engine: Engine, job: Job, budget: int, has_negative_costs: bool) -> None:
        self._engine, self._job, self._budget = engine, job, budget
        self.offsets, self.cutoffs = running_starts(job.y.bounds), np.zeros(job.pair_count)
        # With negative costs a path from the left could be better than one that comes in for nothing.
        self._leads = job.y.bounds if has_negative_costs else _LEAD * job.x.bounds

    def pair_at(self, positions: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.offsets, positions, side="right") - 1

    def within_cutoffs(self, candidates: Candidates) -> Candidates:
        return candidates.take(candidates.totals <= self.cutoffs[self.pair_at(candidates.ends)])

    def candidates(self, pairs: np.ndarray, rank: int | None, advance: Callable[[int], None]) -> Candidates:
        """All exact. With a rank, each cutoff is first lowered to the best total of the stretch of that rank."""
        sizes = np.maximum(_LEADS_OF_OWN_ENDS * self._leads, _FEWEST_OWN_ENDS)
        which, number = number_points(pairs, -(-self._job.y.bounds[pairs] // sizes[pairs]))
        own_firsts = self.offsets[pair := pairs[which]] + number * sizes[pair]
        windows = self._led(own_firsts, np.minimum(own_firsts + sizes[pair], self.offsets[pair + 1]), self._leads[pair])
        leaders: dict[int, np.ndarray] = {}
        found = []
        for part, totals, starts in self._swept(windows):
            if rank is not None:
                self._lower_cutoffs(part, totals, starts, rank, leaders)
            found.append(self._kept(part, totals, starts))
            advance(int((part.stops - part.own_firsts).sum()))
        return self._made_exact(self.within_cutoffs(Candidates.joined(*found)))

    def from_floors(self, ends: np.ndarray, floors: np.ndarray) -> Candidates:
        """Those of these sorted ends, when no match may start before its floor."""
        first, last = _runs(floors)
        return self._at(ends, Windows(floors[first], ends[first], ends[last] + 1, np.zeros(len(first), bool)))

    def _made_exact(self, candidates: Candidates) -> Candidates:
        leads, growth = self._leads, _LEAD_GROWTH
        while (is_bound := candidates.starts == UNKNOWN).any():
            ends, leads = candidates.ends[is_bound], np.minimum(leads * growth, MAX_LENGTH)
            growth *= growth  # a stretch that is still too flat is usually far longer
            pair = self.pair_at(ends)
            first, last = _runs(ends - (ends - self.offsets[pair]) % (_LEADS_OF_OWN_ENDS * leads[pair]))
            again = self._at(ends, self._led(ends[first], ends[last] + 1, leads[pair[first]]))
            candidates = Candidates.joined(candidates.take(~is_bound), again)
        return candidates

    def _led(self, own_firsts: np.ndarray, stops: np.ndarray, leads: np.ndarray) -> Windows:
        floors = self.offsets[self.pair_at(own_firsts)]
        return Windows(np.maximum(own_firsts - leads, floors), own_firsts, stops, own_firsts - leads > floors)

    def _at(self, ends: np.ndarray, windows: Windows) -> Candidates:
        found = Candidates.joined(*(self._kept(*swept) for swept in self._swept(windows)))
        return found.take(ends[np.searchsorted(ends, found.ends)] == found.ends)

    def _swept(self, windows: Windows) -> Iterator[tuple[Windows, Array, Array]]:
        """Windows of like sizes, with the total and the start of each end. Both tables end with a window's last."""
        sizes = windows.stops - windows.own_firsts
        kinds = 2 * np.frexp(np.maximum(sizes, _FEWEST_OWN_ENDS - 1))[1] + windows.are_cut
        # The cut windows come first, since they are most and give the lowest cutoffs.
        for kind in np.unique(kinds)[::-1]:
            alike = np.flatnonzero(kinds == kind)
            job = self._window_job(windows.take(alike))
            work = job.x.longest * job.y.longest * job.x.channels
            step = min(pairs_at_once(self._engine, job, self._budget), max(int(self._engine.block_work / work), 1))
            for first in range(0, len(alike), step):
                pairs = slice(first, first + step)
                part, own = windows.take(alike[pairs]), job._replace(x=job.x.take(pairs), y=job.y.take(pairs))
                reported, count, xp = self._engine.values(own, FLOAT64, self._budget), own.reach[1] + 1, self._engine.xp
                if own.sweep.cost.kind.formula is not None and xp.isnan(reported[:, -1]).any():
                    raise ValueError(f"The search has no result: {NAN_COST}")
                totals, starts = reported[:, :count], reported[:, count:-1]
                if len(short := np.flatnonzero(sizes[alike[pairs]] < count)) > 0:
                    rows, lacking = xp.asarray(short), xp.asarray(count - sizes[alike[pairs]][short, None])
                    totals[rows] = xp.where(xp.arange(count) < lacking, np.inf, totals[rows])
                yield part, totals, starts

    def _window_job(self, windows: Windows) -> Job:
        pair, job, put = self.pair_at(windows.firsts), self._job, self._engine.put
        starts, lengths = (
            job.y.starts[put(pair)] + put(windows.firsts - self.offsets[pair]),
            windows.stops - windows.firsts,
        )
        reach = int((windows.stops - windows.own_firsts).max()) - 1
        slack = Slack(MAX_LENGTH * bool(windows.are_cut[0]), 0, MAX_LENGTH, reach)
        sweep = job.sweep._replace(output=Output.MATCHES, slack=slack)
        return Job(sweep, job.x.take(pair), Batch.of(job.y.points, starts, put(lengths), lengths))

    def _lower_cutoffs(
        self, windows: Windows, totals: Array, starts: Array, rank: int, leaders: dict[int, np.ndarray]
    ) -> None:
        pair, count = self.pair_at(windows.firsts), totals.shape[1]
        stretch = min(int(self._leads[pair].max()), count)
        exact = self._engine.xp.where(starts[:, count % stretch :] >= 0, totals[:, count % stretch :], np.inf)
        least = to_host(exact.reshape(len(pair), -1, stretch).min(axis=2))
        for first, last in zip(*_runs(pair), strict=True):
            own = int(pair[first])
            leaders[own] = np.sort(np.append(leaders.get(own, []), least[first : last + 1]))[:rank]
            if len(leaders[own]) == rank:
                self.cutoffs[own] = min(self.cutoffs[own], leaders[own][-1])

    def _kept(self, windows: Windows, totals: Array, starts: Array) -> Candidates:
        cutoffs = self._engine.put(self.cutoffs[self.pair_at(windows.firsts)])
        kept = self._engine.xp.nonzero(totals <= cutoffs[:, None])
        (window, place), start = map(to_host, kept), to_host(starts[kept]).astype(np.int64)
        ends = windows.stops[window] - totals.shape[1] + place
        return Candidates(ends, np.where(start < 0, UNKNOWN, windows.firsts[window] + start), to_host(totals[kept]))


def _runs(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first and the last position of each run of equal keys."""
    changes = np.flatnonzero(np.diff(keys))
    return np.append(0, changes + 1), np.append(changes, len(keys) - 1)
