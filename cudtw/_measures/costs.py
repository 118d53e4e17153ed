"""The costs that users can name, as the engines' cost sources after a map of the points."""

import math

import numpy as np

from .._core.arrays import Array, namespace
from .._core.checks import flag, one_of
from .._core.job import Cost, Euclidean, Features, HalfSquaredEuclidean, Manhattan, NegativeDot, SquaredEuclidean

LEAST_LOG = -100.0


class _Directions:
    """Half the squared distance of unit vectors is 1 - cos, and keeps its digits when they are nearly parallel.

    A zero vector points along one of two more channels, one for each side, so that it costs 1 against anything.
    """

    is_symmetric, domain = True, "finite values"

    def of(self, side: int, points: Array) -> Array:
        units, _, is_zero = _unit_vectors(points)
        features = namespace(points).zeros((len(points), points.shape[1] + 2), points.dtype)
        features[:, :-2], features[:, side - 2] = units, is_zero[:, 0]
        return features

    def pull_back(self, side: int, points: Array, gradient: Array) -> Array:
        (units, norms, is_zero), gradient = _unit_vectors(points), gradient[:, :-2]
        across = (gradient - units * (gradient * units).sum(axis=1, keepdims=True)) / norms
        # Padding may hold anything, and must get 0.
        return namespace(points).where(is_zero | np.isnan(norms), 0, across)


def _unit_vectors(points: Array) -> tuple[Array, Array, Array]:
    """In float64, with their norms, and which of the points are zero."""
    largest = abs(points).max(axis=1, keepdims=True).astype(np.float64)
    is_zero = largest == 0
    scaled = points / (largest + is_zero)  # so that no square overflows or underflows
    norms = np.sqrt((scaled * scaled).sum(axis=1, keepdims=True)) + is_zero
    return scaled / norms, norms * (largest + is_zero), is_zero


class _LogOdds:
    """Cross-entropy is minus the inner product of (log x, log(1 - x)) and (y, 1 - y)."""

    is_symmetric, domain = False, "values from 0 to 1"

    def of(self, side: int, points: Array) -> Array:
        xp = namespace(points)
        points = xp.where((points >= 0) & (points <= 1), points, np.nan)
        if side == 1:
            return xp.concatenate([points, 1 - points], axis=1)
        return xp.maximum(xp.concatenate([xp.log(points), xp.log1p(-points)], axis=1), LEAST_LOG)

    def pull_back(self, side: int, points: Array, gradient: Array) -> Array:
        xp, of_first, of_second = namespace(points), gradient[:, : points.shape[1]], gradient[:, points.shape[1] :]
        if side == 1:
            return of_first - of_second
        # Below this the logarithm is constant, or its slope too large for the type.
        least = max(math.exp(LEAST_LOG), 2**24 * float(np.finfo(points.dtype).tiny))
        return xp.where(points > least, of_first / points, 0) - xp.where(points < 1, of_second / (1 - points), 0)


_COSTS: dict[str, tuple[type[Cost], Features | None]] = {
    "sqeuclidean": (SquaredEuclidean, None),
    "half_sqeuclidean": (HalfSquaredEuclidean, None),
    "euclidean": (Euclidean, None),
    "l1": (Manhattan, None),
    "cosine": (HalfSquaredEuclidean, _Directions()),
    "neg_dot": (NegativeDot, None),
    "bce": (NegativeDot, _LogOdds()),
}


def as_cost(cost: str, free_tail: bool = False) -> tuple[Cost, Features | None]:
    source, features = _COSTS[one_of(cost, "cost", *_COSTS)]
    return source(free_tail=flag(free_tail, "free_tail")), features
