"""The costs that users can name or write, as the engines' cost sources after a map of the points."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.arrays import Array, namespace
from .._core.cost import MOST_COST_PARAMETERS, CostKind, CostSource, Features, RunRoutine
from .._core.rule import real_name
from .formula.expression import Expression, expression_of
from .formula.parsing import FUNCTIONS, POINTS

SQUARED_EUCLIDEAN = CostKind("SquaredEuclidean", "SquaredEuclidean", is_convex=True)
HALF_SQUARED_EUCLIDEAN = CostKind("HalfSquaredEuclidean", "HalfSquaredEuclidean", is_convex=True)
MANHATTAN = CostKind("Manhattan", "Manhattan", multiplies=False, is_convex=True)
EUCLIDEAN = CostKind("Euclidean", "Euclidean", univariate=MANHATTAN, is_convex=True)
NEGATIVE_DOT = CostKind("NegativeDot", "NegativeDot", is_signed=True)
GIVEN_MATRIX = CostKind("GivenMatrix", None)

FORMULA = "Cost"  # starts the tuple that stands for one, with its expression and its named parameters

_LEAST_LOG = -100.0
_MOST_UNPADDED_FEATURES = 48
_LEAST_SHARED_CHANNELS = 16  # of a point that the lanes of a routine share
_HAVERSINE = """2 * asin(sqrt(fmin(fmax(
    pow(sin((a[0] - b[0]) * 0.5), 2) + cos(a[0]) * cos(b[0]) * pow(sin((a[1] - b[1]) * 0.5), 2), 0), 1)))"""


@dataclass(frozen=True)
class _Directions:
    """Half the squared distance of unit vectors is 1 - cos, and keeps its digits when they are nearly parallel.

    A zero vector points along one of two more channels, one for each side, so that it costs 1 against anything.
    """

    is_symmetric, domain = True, "finite values"

    def of(self, run: RunRoutine, side: int, points: Array) -> Array:
        features = namespace(points).empty((len(points), _feature_count(points)), points.dtype)
        _for_points(run, f"UnitVectors<{real_name(points.dtype)}>", points, features, side=side)
        return features

    def pull_back(self, run: RunRoutine, side: int, points: Array, gradient: Array) -> Array:
        xp, name = namespace(points), f"AcrossVectors<{real_name(points.dtype)}, {real_name(gradient.dtype)}>"
        across = xp.empty(points.shape, points.dtype)
        _for_points(run, name, points, xp.ascontiguousarray(gradient), results=across)
        return across

    def push_forward(self, run: RunRoutine, side: int, points: Array, tangent: Array) -> Array:
        xp, more = namespace(points), _feature_count(points) - points.shape[1]
        return xp.hstack([self.pull_back(run, side, points, tangent), xp.zeros((len(points), more))])

    def curvature(self, run: RunRoutine, side: int, points: Array, gradient: Array, tangent: Array) -> Array:
        units, gradient = (each[:, : points.shape[1]] for each in (self.of(run, side, points), gradient))
        turn, across = (self.pull_back(run, side, points, each) for each in (tangent, gradient))
        terms, norms = ((turn, gradient, units), (units, gradient, turn), (across, units, tangent)), _dot(points, units)
        return -sum(vector * _dot(a, b) for vector, a, b in terms) / (norms + (norms == 0))


def _feature_count(points: Array) -> int:
    """A GPU reads wide points four channels at a time."""
    count = points.shape[1] + 2
    return count + (-count % 4 if count > _MOST_UNPADDED_FEATURES else 0)


def _for_points(run: RunRoutine, name: str, points: Array, features: Array, results: Array = None, **more: int) -> None:
    """Runs a routine of kernels/routines/directions.cuh."""
    (count, channels), in_rows = points.shape, points.shape[1] >= _LEAST_SHARED_CHANNELS
    arrays = {"points": namespace(points).ascontiguousarray(points), "features": features}
    arrays |= {} if results is None else {"results": results}
    sizes = {"in_rows": int(in_rows), "channels": channels, "feature_count": features.shape[1]}
    run(name, *((count, 1) if in_rows else (1, count)), **arrays, **sizes, **more)


def _dot(a: Array, b: Array) -> Array:
    return (a * b).sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class _LogOdds:
    """Cross-entropy is minus the inner product of (log x, log(1 - x)) and (y, 1 - y)."""

    is_symmetric, domain = False, "values from 0 to 1"

    def of(self, run: RunRoutine, side: int, points: Array) -> Array:
        xp = namespace(points)
        points = xp.where((points >= 0) & (points <= 1), points, np.nan)
        if side == 1:
            return xp.concatenate([points, 1 - points], axis=1)
        return xp.maximum(xp.concatenate([xp.log(points), xp.log1p(-points)], axis=1), _LEAST_LOG)

    def pull_back(self, run: RunRoutine, side: int, points: Array, gradient: Array) -> Array:
        first, second = _through_logarithms(
            side, points, gradient[:, : points.shape[1]], gradient[:, points.shape[1] :]
        )
        return first - second

    def push_forward(self, run: RunRoutine, side: int, points: Array, tangent: Array) -> Array:
        return namespace(points).hstack(_through_logarithms(side, points, tangent, -tangent))

    def curvature(self, run: RunRoutine, side: int, points: Array, gradient: Array, tangent: Array) -> Array:
        of_first, of_second = namespace(points).hsplit(gradient * self.push_forward(run, side, points, tangent), 2)
        first, second = _through_logarithms(side, points, of_first, of_second)
        return (second - first) * (side == 0)


def _through_logarithms(side: int, points: Array, of_first: Array, of_second: Array) -> tuple[Array, Array]:
    """Times the slopes of the logarithms of p and of 1 - p, on the side that takes them."""
    if side == 1:
        return of_first, of_second
    # Below this the logarithm is constant, or its slope too large for the type.
    xp, least = namespace(points), max(math.exp(_LEAST_LOG), 2**24 * float(np.finfo(points.dtype).tiny))
    return xp.where(points > least, of_first / points, 0), xp.where(points < 1, of_second / (1 - points), 0)


@dataclass(frozen=True)
class _UsedChannels:
    """Those that a formula names."""

    channels: tuple[int, ...]
    is_symmetric: bool = True  # the formula

    domain = "finite values"

    def of(self, run: RunRoutine, side: int, points: Array) -> Array:
        if (last := self.channels[-1]) >= (count := points.shape[1]):
            raise ValueError(f"cost has the index {last}, but its points have {count} channel{'s' * (count > 1)}.")
        return self.push_forward(run, side, points, points)

    def pull_back(self, run: RunRoutine, side: int, points: Array, gradient: Array) -> Array:
        if len(self.channels) == points.shape[1]:
            return gradient
        whole = namespace(points).zeros(points.shape, gradient.dtype)
        for place, channel in enumerate(self.channels):
            whole[:, channel] = gradient[:, place]
        return whole

    def push_forward(self, run: RunRoutine, side: int, points: Array, tangent: Array) -> Array:
        if len(self.channels) == points.shape[1]:
            return tangent
        return namespace(points).concatenate([tangent[:, channel, None] for channel in self.channels], axis=1)

    def curvature(self, run: RunRoutine, side: int, points: Array, gradient: Array, tangent: Array) -> Array:
        return namespace(points).zeros_like(tangent)


@dataclass(frozen=True)
class _OnSphere(_UsedChannels):
    """Latitudes beyond the poles are most likely in degrees, or are longitudes."""

    domain = "latitudes from -pi/2 to pi/2, in radians, in the first channel"

    def of(self, run: RunRoutine, side: int, points: Array) -> Array:
        if points.shape[1] != 2:
            raise ValueError(f'cost="haversine" needs 2 channels, latitude and longitude, not {points.shape[1]}.')
        return namespace(points).where(abs(points[:, :1]) <= float(np.float32(math.pi / 2)), points, np.nan)


def _formula_kind(expression: Expression, parameter_count: int = 0) -> CostKind:
    name, is_signed = expression.type_name, expression.may_be_negative([math.nan] * parameter_count)
    return CostKind(name, name, is_signed=is_signed, multiplies=False, formula=expression, slots=expression.slots)


NAMED_COSTS: dict[str, tuple[CostKind, Features | None]] = {
    "sqeuclidean": (SQUARED_EUCLIDEAN, None),
    "half_sqeuclidean": (HALF_SQUARED_EUCLIDEAN, None),
    "euclidean": (EUCLIDEAN, None),
    "l1": (MANHATTAN, None),
    "cosine": (HALF_SQUARED_EUCLIDEAN, _Directions()),
    "neg_dot": (NEGATIVE_DOT, None),
    "bce": (NEGATIVE_DOT, _LogOdds()),
    "haversine": (_formula_kind(Expression(_HAVERSINE, ())), _OnSphere((0, 1))),
}


def as_cost(cost: Any, name: str) -> Any:
    """A name, or a formula in its plain form."""
    if isinstance(cost, tuple) and len(cost) == 3 and cost[0] == FORMULA:
        cost_source(cost)
    elif not isinstance(cost, str) or cost not in NAMED_COSTS:
        raise ValueError(f"{name} must be {' or '.join(map(repr, NAMED_COSTS))}, or a cudtw.Cost, not {cost!r}.")
    return cost


def cost_source(cost: Any) -> tuple[CostSource, Features | None]:
    if isinstance(cost, str):
        return CostSource(NAMED_COSTS[cost][0]), NAMED_COSTS[cost][1]
    _, text, named = cost
    names, values = tuple(name for name, _ in named), tuple(value for _, value in named)
    if len(names) > MOST_COST_PARAMETERS:
        raise ValueError(f"The cost has {len(names)} parameters, and the limit is {MOST_COST_PARAMETERS}.")
    for name in set(names) & {*POINTS, *FUNCTIONS}:
        raise ValueError(f"{name} has a meaning of its own in a cost's expression. Give the parameter another name.")
    expression = expression_of(text, names)
    used = _UsedChannels(tuple(expression.channels), expression.is_symmetric)
    return CostSource(_formula_kind(expression, len(names)), parameters=values), used
