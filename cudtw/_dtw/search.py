"""The best match, then the best in what that leaves of the recording, and so on."""

import itertools
from collections.abc import Callable

import numpy as np

from .._call import Call
from .._progress import progress_bar
from .warping import Warping
from .windows import Candidates, Recordings

_STRETCHES_FOR_A_MATCH = 3  # a match can give the best end of several neighbouring stretches
_RANK_GROWTH = 4


def best_matches(call: Call, warping: Warping, k: int | None, cutoff: float, progress: bool) -> list[Candidates]:
    """For each pair, best first, with positions in its own recording. `cutoff` is the greatest total."""
    job, largest = call.job(warping.measure), float(np.finfo(call.dtype).max)
    recordings = Recordings(call.engine, job, call.budget, warping.has_negative_costs)
    pairs, rank = np.arange(job.pair_count), None if k is None else _STRETCHES_FOR_A_MATCH * (k - 1) + 1
    results: dict[int, Candidates] = {}
    with progress_bar(progress, "search", int(recordings.offsets[-1]), "point") as advance:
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
        if len(matches.ends) == 0 and cutoff > largest:
            remedy = ', or pass dtype="float64"' if call.dtype == np.float32 else ""
            raise OverflowError(f"Every match of query {pair} overflows {call.dtype}. Scale the series down{remedy}.")
    return list(results.values())


def _separate(recordings: Recordings, candidates: Candidates, k: int | None) -> Candidates:
    """Each round takes what is sure, and sweeps again for the ends whose best match overlaps one of those."""
    from .._cpu.greedy import OPEN, TAKEN, choose

    matches = Candidates.joined()
    while len(candidates.ends) > 0:
        fates = choose(*candidates)
        taken, candidates = candidates.take(fates == TAKEN), candidates.take(fates == OPEN)
        matches = Candidates.joined(matches, taken)
        if k is not None:
            order, limits = _ranked(recordings, matches)
            full = np.flatnonzero(np.diff(limits) >= k)
            recordings.cutoffs[full] = np.nextafter(matches.totals[order[limits[full] + k - 1]], -np.inf)
            candidates = recordings.within_cutoffs(candidates)
        floors = np.append(0, taken.ends + 1)[np.searchsorted(taken.ends, candidates.ends)]
        if (overlaps := candidates.starts < floors).any():
            again = recordings.from_floors(candidates.ends[overlaps], floors[overlaps])
            candidates = Candidates.joined(candidates.take(~overlaps), again)
    return matches


def _ranked(recordings: Recordings, matches: Candidates) -> tuple[np.ndarray, np.ndarray]:
    """Their order, by pair and then by total, and where each pair's begin in it."""
    order = np.lexsort((matches.totals, recordings.pair_at(matches.ends)))
    return order, np.searchsorted(matches.ends, recordings.offsets)


def _by_pair(recordings: Recordings, matches: Candidates, k: int | None) -> list[Candidates]:
    (order, limits), offsets = _ranked(recordings, matches), recordings.offsets[recordings.pair_at(matches.ends)]
    local = Candidates(matches.ends - offsets, matches.starts - offsets, matches.totals)
    return [local.take(order[first:stop][:k]) for first, stop in itertools.pairwise(limits)]
