"""The signature kernel's rules on the CPU. Their twins in kernels/rules/ state each recurrence."""

import functools
import math
from operator import add
from typing import Any, NamedTuple

import numpy as np

from ..._core.job import Sweep
from . import legendre, power_series
from .arithmetic import mantissa_and_exponent, power_of_two
from .jit import inlined, method
from .runs import CellByCell, no_adjoint
from .unrolling import Symbol, unrolled
from .vectors import Vector, by_precision, full_item, full_like, lane_of, magnitude, maximum, minimum, rounded_product

# Of a sixth of the increment: alpha is (a + c * sixth) * sixth, and beta is (b + c * sixth) * sixth.
_STENCILS = {"second": (3.0, 0.0, 3.0), "naive": (0.0, 6.0, 0.0), "midpoint": (3.0, 0.0, 0.0)}


class Constants(NamedTuple):
    """Each solver is a subclass. Compiled code is chosen by that type, and by the lengths of the tuples."""

    edge: tuple[float, ...]  # the state on both axes
    weights: tuple[float, ...]  # of its fields in the kernel
    coefficients: tuple[float, ...] = (0.0,)  # of a stencil; or the weights of the fields' sizes in an error
    zeros: tuple[float, ...] = (0.0,)  # one for each field of an adjoint
    depth: tuple[int, ...] = (0,)
    order: tuple[int, ...] = (0,)


@inlined
def _kernel(rule: Any, state: Vector, lane: int) -> float:
    total = 0.0
    for field in range(len(rule.weights)):
        if rule.weights[field] != 0:
            total += rule.weights[field] * lane_of(state[field], lane)
    return total


@inlined
def _error(rule: Any, state: Vector, lane: int) -> float:
    total = 0.0
    for field in range(len(rule.coefficients)):
        if rule.coefficients[field] != 0:
            total += rule.coefficients[field] * abs(lane_of(state[field], lane))
    return total


class _Solver(Constants, CellByCell):
    @staticmethod
    def border(rule: Any, like: Vector, wide: Vector, i: int, j: int) -> Vector:
        return full_item(like, rule.edge)

    @staticmethod
    def unreachable(rule: Any, like: Vector, wide: Vector) -> Vector:
        return full_item(like, rule.edge)  # without a band no cell is

    @staticmethod
    def value(rule: Any, last: Vector, lane: int) -> float:
        return _kernel(rule, last, lane)

    @staticmethod
    def slope(rule: Any, last: Vector, lane: int) -> float:
        return 1.0

    @staticmethod
    def level(rule: Any, last: Vector, lane: int, level: int) -> float:
        return np.nan

    @staticmethod
    def no_adjoint(rule: Any, like: Vector) -> Vector:
        return full_item(like, rule.zeros)

    @staticmethod
    def add_parameter_slopes(rule: Any, record: Vector, adjoint: Vector, sinks: Any) -> None:
        """It has no parameters."""


class _Goursat(_Solver):
    """The state is (kernel, rise), and in float32 what rounding has taken from the kernel.

    Adjoint is (small terms, sum up the column, sum along the row, seed).
    """

    @staticmethod
    def step(rule: Any, up: Vector, left: Vector, diag: Vector, sixth: Vector) -> tuple[Vector, Vector]:
        # More operations than on the GPU, but fewer of them wait for `left`.
        a, b, c = rule.coefficients
        of_sides, of_diag, sides = sixth * c + a, sixth * c + b, up[0] + left[0]
        alpha, beta = of_sides * sixth, of_diag * sixth
        # Added to the rise on its own, beta's term would be rounded away.
        rise = (alpha * left[0] + (alpha * up[0] + beta * diag[0])) + left[1]
        term = rise + up[-1]
        kernel = up[0] + term
        state = by_precision(rise, (kernel, rise, term - (kernel - up[0])), (up[0] + rise, rise))
        return state, (alpha, beta, (sixth * c + of_sides) * sides + (sixth * c + of_diag) * diag[0])

    @staticmethod
    def split(rule: Any, record: Vector, adjoint: Vector) -> tuple[Vector, Vector, Vector, Vector]:
        (fresh, from_below, from_right, seed), zero = adjoint, full_like(record[0], 0.0)
        kernel = from_below + fresh
        rise = (kernel + seed) + from_right
        side, diag = rounded_product(record[0], rise), rounded_product(record[1], rise)
        return (
            (side, kernel, zero, seed),
            (side, zero, rise, zero),
            (diag, zero, zero, zero),
            rounded_product(record[2], rise),
        )

    plain_step, plain_split = step, split


class _Legendre(_Solver):
    @staticmethod
    def step(rule: Any, up: Vector, left: Vector, diag: Vector, z: Vector) -> tuple[Vector, Vector]:
        return legendre.step(up, left, diag, z)

    @staticmethod
    def split(rule: Any, record: Vector, adjoint: Vector) -> tuple[Vector, Vector, Vector, Vector]:
        return legendre.split(record, adjoint)


class _EstimatedLegendre(_Solver):
    @staticmethod
    def step(rule: Any, up: Vector, left: Vector, diag: Vector, z: Vector) -> tuple[Vector, None]:
        return legendre.estimating_step(up, left, diag, z), None

    @staticmethod
    def level(rule: Any, last: Vector, lane: int, level: int) -> float:
        value = _kernel(rule, last, lane)
        error = _error(rule, last, lane) / max(abs(value), 1.0) if abs(value) < legendre.LARGEST else np.inf
        return value if level == 0 else error


class _PowerSeries(_Solver):
    """The length of `order` is the number of values that a cell has for its first corner."""

    @staticmethod
    def step(rule: Any, up: Vector, left: Vector, diag: Vector, r: Vector) -> tuple[Vector, Vector]:
        state = power_series.step((up, left, r, rule.order))
        return state, power_series.record((state, up, left, r, rule.order))

    @staticmethod
    def split(rule: Any, record: Vector, adjoint: Vector) -> tuple[Vector, Vector, Vector, Vector]:
        adjoints = power_series.split((adjoint, record, rule.order))
        return (
            power_series.upward((adjoints,)),
            power_series.leftward((adjoints,)),
            no_adjoint(rule, adjoint[0]),
            adjoints[-1],
        )

    plain_step, plain_split = step, split


class _EstimatedSeries(_Solver):
    """The length of `depth` is the degree."""

    @staticmethod
    def step(rule: Any, up: Vector, left: Vector, diag: Vector, r: Vector) -> tuple[Vector, Vector]:
        return power_series.estimating_step((up, left, r, rule.depth)), (r,)

    plain_step = step

    @staticmethod
    def level(rule: Any, last: Vector, lane: int, level: int) -> float:
        value = _kernel(rule, last, lane)
        return value if level == 0 else _error(rule, last, lane) / max(abs(value), 1.0)


@unrolled
def _truncated_step(
    up: list[Symbol], left: list[Symbol], diag: list[Symbol], r: Symbol, depth: int, order: int
) -> list[Symbol]:
    totals: list[Symbol] = []
    sums: list[Symbol] = []
    terms, at = [[r]], 2 * depth
    for level in range(depth):
        of_rows, of_columns = (
            [functools.reduce(add, line) for line in lines] for lines in (terms, zip(*terms, strict=True))
        )
        rise = left[2 * level + 1] + functools.reduce(add, of_rows)
        totals += [up[2 * level] + rise, rise]
        if level == depth - 1:
            break
        kept = min(level + 1, order - 1)
        to_left, above = left[at : at + 2 * kept : 2], up[at + 1 : at + 2 * kept : 2]
        for a in range(kept):
            sums += [to_left[a] + of_rows[a], above[a] + of_columns[a]]
        before = [[diag[2 * level], *above], *([to_left[a], *terms[a][:kept]] for a in range(kept))]
        terms = [[r * (1 / (a * b)) * term for b, term in enumerate(row, 1)] for a, row in enumerate(before, 1)]
        at += 2 * kept
    return totals + sums


class _Truncated(_Solver):
    """The state is each level's total and rise, and then the sums along the row and the column by turns."""

    @staticmethod
    def step(rule: Any, up: Vector, left: Vector, diag: Vector, r: Vector) -> tuple[Vector, None]:
        return _truncated_step((up, left, diag, r, rule.depth, rule.order)), None

    @staticmethod
    def value(rule: Any, last: Vector, lane: int) -> float:
        return 1 + _kernel(rule, last, lane)

    @staticmethod
    def level(rule: Any, last: Vector, lane: int, level: int) -> float:
        return np.float64(lane_of(last[2 * level - 2], lane)) if level > 0 else 1.0


@unrolled
def _times(item: list[Symbol], factor: Symbol) -> list[Symbol]:
    return [field * factor for field in item]


@inlined
def _inverse_sinh(mantissa: float, exponent: float) -> float:
    if not exponent < 2**23:
        return np.nan
    kernel = math.ldexp(mantissa, int(exponent))
    if abs(kernel) < np.inf:
        return math.asinh(kernel)
    return math.copysign(math.log(2 * abs(mantissa)) + exponent * math.log(2), mantissa)


class _Rescaled:
    """The state is a linear rule's, whose first field is a value of the kernel, and then their exponent."""

    @staticmethod
    def step(rule: Any, up: Vector, left: Vector, diag: Vector, cost: Vector) -> tuple[Vector, Vector]:
        common = maximum(up[-1], left[-1])
        of_up, of_left = power_of_two(up[-1] - common, 1.0), power_of_two(left[-1] - common, 1.0)
        of_diag = power_of_two(diag[-1] - common, 1.0)
        state, record = _plain_step(
            rule, _times((up[:-1], of_up)), _times((left[:-1], of_left)), _times((diag[:-1], of_diag)), cost
        )
        shift = minimum(mantissa_and_exponent(maximum(magnitude(state[0]), 1.0))[1], 100.0)
        shrink = power_of_two(shift, -1.0)
        return _times((state, shrink)) + (common + shift,), record + (shrink, of_up, of_left, of_diag)  # noqa: RUF005

    @staticmethod
    def split(rule: Any, record: Vector, adjoint: Vector) -> tuple[Vector, Vector, Vector, Vector]:
        up, left, diag, derivative = _plain_split(rule, record[:-4], _times((adjoint, record[-4])))
        return _times((up, record[-3])), _times((left, record[-2])), _times((diag, record[-1])), derivative

    @staticmethod
    def value(rule: Any, last: Vector, lane: int) -> float:
        return _inverse_sinh(_kernel(rule, last, lane), np.float64(lane_of(last[-1], lane)))

    @staticmethod
    def level(rule: Any, last: Vector, lane: int, level: int) -> float:
        """Of a rule that estimates its error."""
        mantissa, exponent = _kernel(rule, last, lane), np.float64(lane_of(last[-1], lane))
        error = _error(rule, last, lane) / max(2.0**-exponent, abs(mantissa))
        return _inverse_sinh(mantissa, exponent) if level == 0 else error

    @staticmethod
    def slope(rule: Any, last: Vector, lane: int) -> float:
        return 1 / math.hypot(2.0 ** -np.float64(lane_of(last[-1], lane)), _kernel(rule, last, lane))


class _RescaledGoursat(_Rescaled, _Goursat): ...


class _RescaledPowerSeries(_Rescaled, _PowerSeries): ...


class _RescaledEstimatedSeries(_Rescaled, _EstimatedSeries): ...


def goursat_constants(sweep: Sweep, dtype: np.dtype, *_: Any) -> Constants:
    rule: Any = sweep.rule
    edge = (1.0, 0.0) + (0.0,) * (rule.rescaled + (dtype == np.float32))
    return (_RescaledGoursat if rule.rescaled else _Goursat)(edge, (1.0,), _STENCILS[rule.stencil], (0.0,) * 4)


def legendre_constants(sweep: Sweep, *_: Any) -> Constants:
    if sweep.rule.estimates:
        return _EstimatedLegendre((1.0,) + (0.0,) * 7, (1.0,), (0.0,) * 5 + (legendre.UNIT, 0.0, legendre.UNIT))
    return _Legendre((1.0,) + (0.0,) * 4, (1.0,), zeros=(0.0,) * 5)


def truncated_constants(sweep: Sweep, *_: Any) -> Constants:
    rule: Any = sweep.rule
    edge, weights = (0.0,) * rule.state_size, (1.0, 0.0) * rule.depth
    return _Truncated(edge, weights, depth=(0,) * rule.depth, order=(0,) * rule.order)


def series_constants(sweep: Sweep, *_: Any) -> Constants:
    rule: Any = sweep.rule

    def integrals(degree: int, factor: float) -> tuple[float, ...]:
        return 2 * (*(factor / math.factorial(k) for k in range(degree + 1)), 0.0)

    weights, edges = integrals(rule.degree, 0.5), 2 * ((1.0,) + (0.0,) * (rule.degree + 1))
    edge, zeros = edges + (0.0,) * (rule.state_size + rule.rescaled - len(edges)), (0.0,) * len(edges)
    if not rule.estimates:
        plain = _RescaledPowerSeries if rule.rescaled else _PowerSeries
        return plain(edge, weights, zeros=zeros, order=(0,) * (2 - rule.one_corner))
    in_error = (*zeros, *2 * integrals(rule.degree // 2, power_series.MARGIN), float(power_series.MARGIN))
    kind = _RescaledEstimatedSeries if rule.rescaled else _EstimatedSeries
    return kind(edge, weights, in_error, depth=(0,) * rule.degree)


_PLAIN = _Goursat, _Legendre, _EstimatedLegendre, _PowerSeries, _EstimatedSeries, _Truncated
SOLVERS: dict[type, type] = {
    kind: kind for kind in (*_PLAIN, _RescaledGoursat, _RescaledPowerSeries, _RescaledEstimatedSeries)
}
_plain_step, _plain_split = method(SOLVERS, "plain_step"), method(SOLVERS, "plain_split")
