"""Takes matches that do not overlap, best first, as far as that can be done without another sweep."""

import numpy as np

from .jit import cached

OPEN, TAKEN, COVERED = 0, 1, 2


def _choose(order: np.ndarray, firsts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    fates = np.zeros(len(order), np.int8)
    # A candidate that stays open may yet give a match, no better than its total, anywhere in what is free of its span.
    claims, claim_firsts = np.full(len(order), np.inf), np.empty(len(order), np.int64)
    latest = -1
    for candidate in order:
        if fates[candidate] != OPEN:
            continue
        first, at, is_claimed = firsts[candidate], candidate, False
        if first <= latest < candidate:  # or each of a long run of ties would search all the way back to it
            at = latest
        while at >= first and fates[at] == OPEN:
            is_claimed |= claims[at] < totals[candidate]
            at = claim_firsts[at] - 1 if claims[at] < totals[candidate] else at - 1
        if at < first and not is_claimed:
            fates[first:candidate] = COVERED
            fates[candidate], latest = TAKEN, candidate
            continue
        first, at = max(first, at + 1), candidate
        while at >= first:
            if claims[at] < np.inf:
                at = claim_firsts[at] - 1
            else:
                claims[at], claim_firsts[at] = totals[candidate], first
                at -= 1
    return fates


def choose(ends: np.ndarray, starts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """The fate of each candidate: the best match that ends at one of the sorted `ends`. The best of all is taken."""
    return cached(_choose, "")(np.argsort(totals, kind="stable"), np.searchsorted(ends, starts), totals)
