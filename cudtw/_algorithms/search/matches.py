"""The best match, then the best in what that leaves of the recording, and so on."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from ..._core.job import Sweep
from ..._core.progress import progress_bar
from ..._engine.call import Call
from ..measure import Measure
from .ends import Candidates, Recordings

_STRETCHES_FOR_A_MATCH = 3  # a match can give the best end of several neighbouring stretches
_RANK_GROWTH = _ROUND_GROWTH = 4
_FIRST_ROUND, _SMALLEST_ROUND = 8192, 1024  # in candidates


def best_matches(
    call: Call,
    measure: Measure,
    k: int | None,
    cutoff: float,
    progress: bool,
    pieces: Sequence[np.ndarray] | None = None,
) -> list[Candidates]:
    """For each pair, best first, with positions in its own recording. `cutoff` is the greatest total."""
    job, largest = call.job(measure.sweep(call.dtype)), float(np.finfo(call.dtype).max)
    call.require_no_underflow(job.sweep)
    recordings = Recordings(call.engine, job, call.budget, measure.has_negative_costs, pieces)
    pairs, rank = np.arange(job.pair_count), None if k is None else _STRETCHES_FOR_A_MATCH * (k - 1) + 1
    results: dict[int, Candidates] = {}
    with progress_bar(progress, "search", int(np.diff(recordings.pieces).sum()), "point") as advance:
        report: Callable[[int], None] = advance
        # The cutoff under which there are k matches is a guess. Where it was too low, the search is made again.
        while len(pairs) > 0:
            recordings.cutoffs[pairs] = min(cutoff, largest)
            candidates = recordings.candidates(pairs, rank, report)
            was_lowered = recordings.cutoffs < min(cutoff, largest)
            found = _by_pair(recordings, _separate(recordings, candidates, k), k)
            results |= {pair: found[pair] for pair in pairs.tolist()}
            pairs = np.array([pair for pair in pairs if was_lowered[pair] and len(found[pair].ends) != k], int)
            rank, report = rank and _RANK_GROWTH * rank, lambda points: None
    for pair, matches in results.items():
        if len(matches.ends) == 0 and cutoff > largest and (pieces is None or len(pieces[pair]) > 0):
            raise no_match(pair, job.sweep, call.dtype)
    return list(results.values())


def no_match(query: int, sweep: Sweep, dtype: np.dtype) -> OverflowError:
    if sweep.cost.kind.formula is not None:
        return OverflowError(f"cost forbids a cell of every match of query {query}, or the total overflows.")
    remedy = ', or pass dtype="float64"' if dtype == np.float32 else ""
    return OverflowError(f"Every match of query {query} overflows {dtype}. Scale the series down{remedy}.")


class _Queue:
    """Candidates that wait for their turn, because a chain of matches takes a round each, and rounds must be small."""

    def __init__(self, candidates: Candidates) -> None:
        self._sorted, self._put_off = (
            candidates.take(np.argsort(candidates.totals, kind="stable")),
            [Candidates.joined()],
        )
        self.level = -np.inf  # none that waits has a lower total

    def pop(self, count: int) -> Candidates:
        best, self._sorted = self._sorted.take(np.s_[:count]), self._sorted.take(np.s_[count:])
        self.level = self._sorted.totals[0] if len(self._sorted.totals) > 0 else np.inf
        put_off, self._put_off = Candidates.joined(*self._put_off), []
        return Candidates.joined(best, self.due(put_off))

    def due(self, candidates: Candidates) -> Candidates:
        """The others wait."""
        self._put_off.append(candidates.take(candidates.totals > self.level))
        return candidates.take(candidates.totals <= self.level)


def _separate(recordings: Recordings, candidates: Candidates, k: int | None) -> Candidates:
    """Each round takes the matches that no better one could displace."""
    from ..._engine.cpu.greedy import OPEN, TAKEN, choose

    queue, wanted = _Queue(candidates), _FIRST_ROUND
    matches = active = Candidates.joined()
    while (is_wanted := queue.level <= recordings.cutoffs.max()) or len(active.ends) > 0:
        if is_wanted and len(active.ends) <= wanted // 2:
            active = Candidates.joined(active, queue.pop(wanted - len(active.ends)))
        size = len(active.ends)
        active = queue.due(_between(matches, recordings.within_cutoffs(active), recordings))
        fates = choose(*active)
        matches, active = Candidates.joined(matches, active.take(fates == TAKEN)), active.take(fates == OPEN)
        wanted = max(_ROUND_GROWTH * (size - len(active.ends)), _SMALLEST_ROUND)
        if k is not None and len(matches.ends) >= k:
            order, limits = _ranked(recordings, matches)
            full = np.flatnonzero(np.diff(limits) >= k)
            recordings.cutoffs[full] = np.nextafter(matches.totals[order[limits[full] + k - 1]], -np.inf)
    return matches


def _between(matches: Candidates, candidates: Candidates, recordings: Recordings) -> Candidates:
    """Without those that end inside a match. Those that start in or before one are swept again from its edge."""
    following = np.searchsorted(matches.ends, candidates.ends)
    is_free = candidates.ends < np.append(matches.starts, recordings.offsets[-1])[following]
    candidates, floors = candidates.take(is_free), np.append(0, matches.ends + 1)[following[is_free]]
    if not (overlaps := candidates.starts < floors).any():
        return candidates
    again = recordings.from_floors(candidates.ends[overlaps], floors[overlaps])
    return Candidates.joined(candidates.take(~overlaps), again)


def _ranked(recordings: Recordings, matches: Candidates) -> tuple[np.ndarray, np.ndarray]:
    """Their order, by pair and then by total, and where each pair's begin in it."""
    order = np.lexsort((matches.totals, recordings.pair_at(matches.ends)))
    return order, np.searchsorted(matches.ends, recordings.offsets)


def _by_pair(recordings: Recordings, matches: Candidates, k: int | None) -> list[Candidates]:
    (order, limits), offsets = _ranked(recordings, matches), recordings.offsets[recordings.pair_at(matches.ends)]
    local = Candidates(matches.ends - offsets, matches.starts - offsets, matches.totals)
    return [local.take(order[first:stop][:k]) for first, stop in itertools.pairwise(limits)]
