"""The best match that ends at each point of a recording, from sections that are swept side by side.

A section that cuts the recording lets paths in from its left for nothing. So its totals are lower bounds, and exact
wherever the best path starts inside it. Positions count through the recordings of all pairs, laid end to end.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..._core.arrays import FLOAT64, Array, running_starts, to_host
from ..._core.batch import Batch, number_points
from ..._core.job import Job, Slack
from ..._core.limits import MAX_LENGTH
from ..._core.rule import Output
from ..._engine.call import NAN_COST
from ..._engine.protocol import Engine
from ..totals import pairs_at_once

_LEAD = 2  # queries' lengths that a section sweeps before its own ends
_LEADS_OF_OWN_ENDS, _FEWEST_OWN_ENDS = 7, 512
_LEAD_GROWTH = 4
_SECTIONS_FOR_A_SEED = 8  # at least, to repay a first sweep of all for their lower bounds
_PLENTY_OF_SECTIONS, _MOST_GROWTH = 2**15, 4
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
        if isinstance(index, np.ndarray) and index.dtype == bool:  # which each column would go through slowly
            index = np.flatnonzero(index)
        return Candidates(*(column[index] for column in self))


class Sections(NamedTuple):
    firsts: np.ndarray
    own_firsts: np.ndarray  # of the ends that it reports
    stops: np.ndarray
    are_cut: np.ndarray  # whether a match may start before it

    def take(self, index: np.ndarray) -> "Sections":
        return Sections(*(column[index] for column in self))

    @property
    def own_points(self) -> int:
        return int((self.stops - self.own_firsts).sum())


class Recordings:
    """A paired job of queries and recordings. Only ends whose total is within their pair's cutoff are kept."""

    def __init__(
        self, engine: Engine, job: Job, budget: int, has_negative_costs: bool, pieces: Sequence[np.ndarray] | None
    ) -> None:
        """If there are gaps, `pieces` has the first point and the stop of each run between them, for each pair."""
        self._engine, self._job, self._budget, self._has_negative_costs = engine, job, budget, has_negative_costs
        self.offsets, self.cutoffs = running_starts(job.y.bounds), np.zeros(job.pair_count)
        self.pieces = np.c_[self.offsets[:-1], self.offsets[1:]]
        if pieces:
            self.pieces = np.concatenate([own + offset for own, offset in zip(pieces, self.offsets, strict=False)])
        self._floors = np.ascontiguousarray(self.pieces[:, 0])
        # With negative costs a path from the left could be better than one that comes in for nothing.
        self._leads = job.y.bounds if has_negative_costs else _LEAD * job.x.bounds

    def pair_at(self, positions: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.offsets, positions, side="right") - 1

    def within_cutoffs(self, candidates: Candidates) -> Candidates:
        return candidates.take(candidates.totals <= self.cutoffs[self.pair_at(candidates.ends)])

    def candidates(self, pairs: np.ndarray, rank: int | None, advance: Callable[[int], None]) -> Candidates:
        """All exact. With a rank, each cutoff is first lowered to the best total of the stretch of that rank."""
        least_count = _SECTIONS_FOR_A_SEED * len(pairs) * min(rank or 1, MAX_LENGTH)
        sections, leaders, found = self._sections(pairs, least_count), dict[int, np.ndarray](), []

        def sweep(some: Sections, report: Callable[[int], None] = lambda points: None) -> None:
            for part, totals, starts in self._swept(some):
                if rank is not None:
                    self._lower_cutoffs(part, totals, starts, rank, leaders)
                found.append(self._kept(part, totals, starts))
                report(part.own_points)

        is_small = sections.own_points * self._job.x.longest * self._job.x.channels < self._engine.least_pruned_work
        if is_small or len(sections.firsts) < least_count or self._has_negative_costs:
            sweep(sections, advance)
        else:
            bounds, pair = self._lower_bounds(sections, advance), self.pair_at(sections.firsts)
            is_seed = bounds <= self.cutoffs[pair]
            for first, last in zip(*_runs(pair), strict=True):
                if rank is not None and rank <= last - first:
                    is_seed[first + np.argpartition(bounds[first : last + 1], rank)[rank:]] = False
            sweep(sections.take(is_seed))
            sweep(sections.take(~is_seed & (bounds <= self.cutoffs[pair])))
        return self._made_exact(self.within_cutoffs(Candidates.joined(*found)))

    def from_floors(self, ends: np.ndarray, floors: np.ndarray) -> Candidates:
        """Those of these sorted ends, when no match may start before its floor."""
        first, last = _runs(floors)
        return self._at(ends, Sections(floors[first], ends[first], ends[last] + 1, np.zeros(len(first), bool)))

    def _sections(self, pairs: np.ndarray, least_count: int) -> Sections:
        """They are longer if there would still be plenty."""
        firsts, stops = self.pieces[np.isin(self.pair_at(self._floors), pairs)].T
        leads = self._leads[self.pair_at(firsts)]
        sizes = np.maximum(_LEADS_OF_OWN_ENDS * leads, _FEWEST_OWN_ENDS)
        growth = ((stops - firsts) // sizes).sum() // max(_PLENTY_OF_SECTIONS, 2 * least_count)
        sizes *= np.clip(growth, 1, _MOST_GROWTH)
        piece, number = number_points(firsts, -((firsts - stops) // sizes))
        own_firsts = firsts[piece] + number * sizes[piece]
        return self._led(own_firsts, np.minimum(own_firsts + sizes[piece], stops[piece]), leads[piece])

    def _lower_bounds(self, sections: Sections, advance: Callable[[int], None]) -> np.ndarray:
        """The least total of each. That sweep is several times as fast, since it keeps no starts and no table."""
        bounds = np.empty(len(sections.firsts))
        for numbers, reported in self._reports(sections, Output.LEAST_END):
            bounds[numbers] = to_host(reported)[:, 0]
            advance(sections.take(numbers).own_points)
        return bounds

    def _floor_at(self, positions: np.ndarray) -> np.ndarray:
        return self._floors[np.searchsorted(self._floors, positions, side="right") - 1]

    def _made_exact(self, candidates: Candidates) -> Candidates:
        leads, growth = self._leads, _LEAD_GROWTH
        while (is_bound := candidates.starts == UNKNOWN).any():
            ends, leads = candidates.ends[is_bound], np.minimum(leads * growth, MAX_LENGTH)
            growth *= growth  # a stretch that is still too flat is usually far longer
            pair = self.pair_at(ends)
            first, last = _runs(ends - (ends - self._floor_at(ends)) % (_LEADS_OF_OWN_ENDS * leads[pair]))
            again = self._at(ends, self._led(ends[first], ends[last] + 1, leads[pair[first]]))
            candidates = Candidates.joined(candidates.take(~is_bound), again)
        return candidates

    def _led(self, own_firsts: np.ndarray, stops: np.ndarray, leads: np.ndarray) -> Sections:
        floors = self._floor_at(own_firsts)
        return Sections(np.maximum(own_firsts - leads, floors), own_firsts, stops, own_firsts - leads > floors)

    def _at(self, ends: np.ndarray, sections: Sections) -> Candidates:
        found = Candidates.joined(*(self._kept(*swept) for swept in self._swept(sections)))
        return found.take(ends[np.searchsorted(ends, found.ends)] == found.ends)

    def _swept(self, sections: Sections) -> Iterator[tuple[Sections, Array, Array]]:
        """Some at a time, with the total and the start of each end. Both tables end with a section's last."""
        for numbers, reported in self._reports(sections, Output.MATCHES):
            part, count, xp = sections.take(numbers), reported.shape[1] // 2, self._engine.xp
            totals, starts, sizes = reported[:, :count], reported[:, count:-1], part.stops - part.own_firsts
            if len(short := np.flatnonzero(sizes < count)) > 0:
                rows, lacking = xp.asarray(short), xp.asarray(count - sizes[short, None])
                totals[rows] = xp.where(xp.arange(count) < lacking, np.inf, totals[rows])
            yield part, totals, starts

    def _reports(self, sections: Sections, output: Output) -> Iterator[tuple[np.ndarray, Array]]:
        """The numbers of sections of like sizes, and their values."""
        sizes = np.maximum(sections.stops - sections.own_firsts, _FEWEST_OWN_ENDS - 1)
        kinds = 2 * np.frexp(sizes)[1] + sections.are_cut
        # The cut sections come first, since they are most and give the lowest cutoffs.
        for kind in np.flatnonzero(np.bincount(kinds))[::-1]:
            alike = np.flatnonzero(kinds == kind)
            job = self._section_job(sections.take(alike), output)
            work = job.x.longest * job.y.longest * job.x.channels
            step = min(pairs_at_once(self._engine, job, self._budget), max(int(self._engine.block_work / work), 1))
            for first in range(0, len(alike), step):
                pairs = slice(first, first + step)
                own = job._replace(x=job.x.take(pairs), y=job.y.take(pairs))
                reported = self._engine.values(own, FLOAT64, self._budget)
                if own.sweep.cost.kind.formula is not None:
                    require_numbers(reported[:, -1])
                yield alike[pairs], reported

    def _section_job(self, sections: Sections, output: Output) -> Job:
        pair, job, put = self.pair_at(sections.firsts), self._job, self._engine.put
        starts, lengths = (
            job.y.starts[put(pair)] + put(sections.firsts - self.offsets[pair]),
            sections.stops - sections.firsts,
        )
        reach = int((sections.stops - sections.own_firsts).max()) - 1
        slack = Slack(MAX_LENGTH * bool(sections.are_cut[0]), 0, MAX_LENGTH, reach)
        sweep = job.sweep._replace(output=output, slack=slack)
        return Job(sweep, job.x.take(pair), Batch.of(job.y.points, starts, put(lengths), lengths))

    def _lower_cutoffs(
        self, sections: Sections, totals: Array, starts: Array, rank: int, leaders: dict[int, np.ndarray]
    ) -> None:
        pair, count = self.pair_at(sections.firsts), totals.shape[1]
        stretch = min(int(self._leads[pair].max()), count)
        exact = self._engine.xp.where(starts[:, count % stretch :] >= 0, totals[:, count % stretch :], np.inf)
        least = to_host(exact.reshape(len(pair), -1, stretch).min(axis=2))
        for first, last in zip(*_runs(pair), strict=True):
            own = int(pair[first])
            leaders[own] = np.sort(np.append(leaders.get(own, []), least[first : last + 1]))[:rank]
            if len(leaders[own]) == rank:
                self.cutoffs[own] = min(self.cutoffs[own], leaders[own][-1])

    def _kept(self, sections: Sections, totals: Array, starts: Array) -> Candidates:
        cutoffs = self._engine.put(self.cutoffs[self.pair_at(sections.firsts)])
        kept = self._engine.xp.nonzero(totals <= cutoffs[:, None])
        (section, place), start = map(to_host, kept), to_host(starts[kept]).astype(np.int64)
        ends = sections.stops[section] - totals.shape[1] + place
        return Candidates(ends, np.where(start < 0, UNKNOWN, sections.firsts[section] + start), to_host(totals[kept]))


def require_numbers(totals: Array) -> None:
    if np.isnan(totals).any():
        raise ValueError(f"The search has no result: {NAN_COST}")


def _runs(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first and the last position of each run of equal keys."""
    changes = np.flatnonzero(np.diff(keys))
    return np.append(0, changes + 1), np.append(changes, len(keys) - 1)
