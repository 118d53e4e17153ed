"""The minimums of a node's candidates, on symbols. Their twins in kernels/rules/minimums.cuh give the formulas."""

import math
from typing import NamedTuple

from ..._core.graph import Minimum
from .duals import Number, choose, exponential, less, logarithm, plain, reciprocal

_NO_SHARE = -300.0  # a product of two shares is still normal, and subnormals are slow


class Choice(NamedTuple):
    total: Number
    shares: list[Number]
    in_gamma: Number = 0.0


def least(minimum: Minimum, candidates: list[Number], gamma: Number, per_gamma: Number) -> Choice:
    best, chosen = candidates[0], 0.0
    for place, candidate in enumerate(candidates[1:], 1):
        is_better = less(candidate, best) | plain(candidate).is_nan()
        best, chosen = choose(is_better, candidate, best), choose(is_better, place, chosen)
    if len(candidates) == 1:
        return Choice(best, [1.0])
    if minimum is Minimum.HARD:
        return Choice(best, [choose(plain(chosen).equals(place), 1.0, 0.0) for place in range(len(candidates))])
    base, floor = choose(plain(best).equals(math.inf), 0.0, best), -2.0 if minimum is Minimum.SPARSE else _NO_SHARE
    leads = [(base - candidate) * per_gamma for candidate in candidates]
    leads = [choose(less(lead, floor), floor, lead) for lead in leads]
    excess, shares, in_gamma = _sparse(leads) if minimum is Minimum.SPARSE else _exponential(minimum, leads)
    return Choice(best + gamma * excess, shares, in_gamma)


def _exponential(minimum: Minimum, leads: list[Number]) -> Choice:
    terms = [choose(plain(lead).equals(_NO_SHARE), 0.0, exponential(lead)) for lead in leads]
    total = choose(less(sum(terms), 1.0), 1.0, sum(terms))
    scale = reciprocal(total)
    shares = [term * scale for term in terms]
    mean = sum(share * lead for share, lead in zip(shares, leads, strict=True))
    if minimum is Minimum.SOFT:
        return Choice(excess := -logarithm(total), shares, excess + mean)
    pulls = [share * (lead - mean) for share, lead in zip(shares, leads, strict=True)]
    variance = sum(pull * (lead - mean) for pull, lead in zip(pulls, leads, strict=True))
    return Choice(-mean, [share + pull for share, pull in zip(shares, pulls, strict=True)], variance)


def _sparse(leads: list[Number]) -> Choice:
    threshold: Number = -2.0
    for lead in leads:
        is_worse = [less(other, lead) for other in leads]
        total = sum(choose(worse, 0.0, other) for worse, other in zip(is_worse, leads, strict=True))
        proposed = (total - 1.0) * reciprocal(sum(choose(worse, 0.0, 1.0) for worse in is_worse))
        threshold = choose(less(threshold, proposed), proposed, threshold)
    shares = [choose(less(threshold, lead), lead - threshold, 0.0) for lead in leads]
    in_gamma = (sum(share * share for share in shares) - 1.0) * 0.5
    return Choice(in_gamma - sum(share * lead for share, lead in zip(shares, leads, strict=True)), shares, in_gamma)
