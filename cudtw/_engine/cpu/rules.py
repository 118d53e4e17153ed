"""The rules on the CPU. Their twins in kernels/rules/ state each recurrence and why it is held as it is.

`like` is a vector of the job's type. `wide` has that of the costs, and of a path sum's exponent.
`step` gives the cell's state and its record; what a sweep does not use is compiled away.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._core.job import Sweep
from ..._core.rule import Output, gamma_range
from . import networks, runs, solvers
from .arithmetic import exp2_near_zero, integer_shift, mantissa_and_exponent, negligible, power_of_two
from .jit import inlined, inner, method
from .vectors import (
    Vector,
    converted,
    full_like,
    fused,
    lane_of,
    load,
    magnitude,
    maximum,
    minimum,
    packed,
    reinterpreted,
    rounded_product,
    store,
    where,
)


class Constants(NamedTuple):
    """What a rule works with. Each rule is a subclass, and compiled code is chosen by that type."""

    unit: float = 1.0  # a power of two near gamma, in which the exponent of a sum over paths is counted
    depth_per_cost: float = 1.0  # exp(-cost / gamma) = 2 ** (-cost * depth_per_cost / unit)
    surcharge: float = 0.0  # the penalty; for a sum over paths, as a depth
    surcharge_mantissa: float = 1.0
    x_slack: int = 0  # the points that a hard minimum's path may skip at its start
    y_slack: int = 0


class _Minimum(Constants, runs.CellByCell):
    @staticmethod
    def no_adjoint(rule: Any, like: Vector) -> Vector:
        """The last of its fields takes the seed."""
        return full_like(like, 0.0)

    @staticmethod
    def slope(rule: Any, last: Vector, lane: int) -> float:
        """Of the value in the last cell's state: the seed of the backward pass."""
        return 1.0

    @staticmethod
    def add_parameter_slopes(rule: Any, record: Vector, adjoint: Vector, sinks: Any) -> None:
        _add_entropy_and_turns(runs.split(rule, record, full_like(adjoint, 1.0)), adjoint, sinks)


@inner
def _add_entropy_and_turns(steps: Vector, adjoint: Vector, sinks: Any) -> None:
    """A cell's soft minimum has the sum of p log p over its steps as its derivative in gamma."""
    for lane in range(len(sinks.places)):
        if lane_of(adjoint, lane) > 0:
            place = sinks.places[lane]
            up, left = np.float64(lane_of(steps[0], lane)), np.float64(lane_of(steps[1], lane))
            diag, share = np.float64(lane_of(steps[2], lane)), np.float64(lane_of(adjoint, lane)) * sinks.weights[lane]
            for odds in (up, left, diag):
                sinks.parameters[place, 0] += share * odds * math.log(odds / (up + left + diag)) if odds > 0 else 0
            sinks.parameters[place, 1] += share * (up + left)


@inlined
def _add_least(up: Vector, left: Vector, diag: Vector, cost: Vector) -> tuple[Vector, Vector]:
    best = minimum(minimum(up, diag), left)
    return cost + best, where(diag == best, 0.0, where(up == best, 1.0, where(left == best, full_like(cost, 2.0), 0.0)))


class _HardMin(_Minimum):
    @staticmethod
    def unreachable(rule: Any, like: Vector, wide: Vector) -> Vector:
        return full_like(like, np.inf)

    @staticmethod
    def border(rule: Any, like: Vector, wide: Vector, i: int, j: int) -> Vector:
        return full_like(like, 0.0 if i < rule.x_slack and j < rule.y_slack else np.inf)

    @staticmethod
    def step(rule: Any, up: Vector, left: Vector, diag: Vector, cost: Vector) -> tuple[Vector, Vector]:
        return _add_least(up, left, diag, cost)

    @staticmethod
    def split(rule: Any, record: Vector, adjoint: Vector) -> tuple[Vector, Vector, Vector, Vector]:
        up, left, diag = record == 1.0, record == 2.0, record == 0.0
        return where(up, adjoint, 0.0), where(left, adjoint, 0.0), where(diag, adjoint, 0.0), adjoint

    @staticmethod
    def value(rule: Any, last: Vector, lane: int) -> float:
        return lane_of(last, lane)

    @staticmethod
    def start(rule: Any, last: Vector, lane: int) -> float:
        return np.nan


@inlined
def _trace_least(up: Vector, left: Vector, diag: Vector, cost: Vector) -> tuple[Vector, Vector]:
    """The record has two bits a lane: whether the diagonal step is a best one, and whether the step up is."""
    best = minimum(minimum(up, diag), left)
    return cost + best, packed(diag == best, up == best)


class _Traced(_HardMin):
    @staticmethod
    def step(rule: Any, up: Vector, left: Vector, diag: Vector, cost: Vector) -> tuple[Vector, Vector]:
        return _trace_least(up, left, diag, cost)


class _PenalisedTraced(_HardMin):
    @staticmethod
    def step(rule: Any, up: Vector, left: Vector, diag: Vector, cost: Vector) -> tuple[Vector, Vector]:
        return _trace_least(up + rule.surcharge, left + rule.surcharge, diag, cost)


class _Located(_Minimum):
    """The state is the total, and the column where its path started, plus 1, as an unsigned number."""

    @staticmethod
    def unreachable(rule: Any, like: Vector, wide: Vector) -> Vector:
        return full_like(like, np.inf), full_like(reinterpreted(like), 0)

    @staticmethod
    def border(rule: Any, like: Vector, wide: Vector, i: int, j: int) -> Vector:
        total = 0.0 if i < rule.x_slack and j < rule.y_slack else np.inf
        return full_like(like, total), full_like(reinterpreted(like), j + 2 if i < 0 else 0)

    @staticmethod
    def step(rule: Any, up: Vector, left: Vector, diag: Vector, cost: Vector) -> tuple[Vector, Vector]:
        above = minimum(up[0], diag[0])
        start = where(left[0] < above, left[1], where(up[0] < diag[0], up[1], diag[1]))
        return (cost + minimum(above, left[0]), start), cost

    @staticmethod
    def value(rule: Any, last: Vector, lane: int) -> float:
        return lane_of(last[0], lane)

    @staticmethod
    def start(rule: Any, last: Vector, lane: int) -> float:
        return lane_of(last[1], lane) - 1.0


class _PenalisedHardMin(_HardMin):
    @staticmethod
    def step(rule: Any, up: Vector, left: Vector, diag: Vector, cost: Vector) -> tuple[Vector, Vector]:
        return _add_least(up + rule.surcharge, left + rule.surcharge, diag, cost)


@inlined
def _gaussian(rule: Any, cost: Vector, like: Vector) -> tuple[Vector, Vector]:
    """exp(-cost / gamma) as a depth and a factor near 1.

    A huge cost leaves only rounding error in the factor, and an infinite one NaN. Either still gives the cell a finite
    mantissa, and an exponent that is lost beside the depth.
    """
    rounder = 1.5 * integer_shift(cost) * rule.unit
    whole = fused(cost, rule.depth_per_cost, rounder) - rounder
    return whole, exp2_near_zero(converted(fused(cost, -rule.depth_per_cost, whole), like) * (1 / rule.unit))


@inlined
def _add_paths(rule: Any, up: Vector, left: Vector, diag: Vector, whole: Vector, factor: Vector) -> Any:
    least, per_unit = minimum(minimum(up[0], diag[0]), left[0]), 1 / rule.unit
    from_up = up[1] * power_of_two(converted(least - up[0], factor), per_unit)
    from_diag = diag[1] * power_of_two(converted(least - diag[0], factor), per_unit)
    from_left = left[1] * power_of_two(converted(least - left[0], factor), per_unit)
    total = from_up + from_diag + from_left
    mantissa, exponent = mantissa_and_exponent(total * factor)

    # The record has the probabilities up and left, with minus the diagonal's in place of a likely one.
    # The floor keeps that minus sign from being lost on a zero; `split` takes the floor as 0.
    floor, scale = negligible(total), 1.0 / maximum(total, 1.0)
    stand_in, omit = 0.0 - maximum(from_diag, floor), from_diag < 1.0
    omit_up = omit & (from_up >= 1.0)
    record = (
        where(omit_up, stand_in, maximum(from_up, floor)) * scale,
        where(omit ^ omit_up, stand_in, maximum(from_left, floor)) * scale,
    )
    return (least + whole - converted(exponent, whole) * rule.unit, mantissa), record


@inlined
def _size_or_zero(value: Vector) -> Vector:
    size = magnitude(value)
    return where(size < 2 * negligible(value), 0.0, size)


class _SoftMin(_Minimum):
    """The state is (depth, mantissa)."""

    @staticmethod
    def unreachable(rule: Any, like: Vector, wide: Vector) -> Vector:
        return full_like(wide, np.inf), full_like(like, 1.0)

    @staticmethod
    def border(rule: Any, like: Vector, wide: Vector, i: int, j: int) -> Vector:
        return full_like(wide, 0.0 if i < 0 and j < 0 else np.inf), full_like(like, 1.0)

    @staticmethod
    def prepare_run(rule: Any, buffers: Any, count: int, state: Vector, wide: Vector) -> None:
        """In a loop of their own, the weights leave the registers to the recurrence."""
        for k in range(count):
            whole, factor = _gaussian(rule, load(buffers.costs, k, wide), state[1])
            store(buffers.costs, k, whole)
            store(buffers.derivatives, k, factor)

    @staticmethod
    def weight(rule: Any, buffers: Any, k: int, state: Vector, wide: Vector) -> Vector:
        return load(buffers.costs, k, wide), load(buffers.derivatives, k, state[1])

    @staticmethod
    def step(rule: Any, up: Vector, left: Vector, diag: Vector, weight: Vector) -> tuple[Vector, Vector]:
        whole, factor = weight
        return _add_paths(rule, up, left, diag, whole, factor)

    @staticmethod
    def split(rule: Any, record: Vector, adjoint: Vector) -> tuple[Vector, Vector, Vector, Vector]:
        first, second = _size_or_zero(record[0]), _size_or_zero(record[1])
        rest, omit_up, omit_left = 1.0 - (first + second), record[0] < 0.0, record[1] < 0.0
        adjoint = where(adjoint < negligible(adjoint), 0.0, adjoint)
        up, left = where(omit_up, rest, first), where(omit_left, rest, second)
        diag = where(omit_up, first, where(omit_left, second, rest))
        return rounded_product(adjoint, up), rounded_product(adjoint, left), rounded_product(adjoint, diag), adjoint

    @staticmethod
    def value(rule: Any, last: Vector, lane: int) -> float:
        return (
            lane_of(last[0], lane) - math.log2(np.float64(lane_of(last[1], lane))) * rule.unit
        ) / rule.depth_per_cost


class _PenalisedSoftMin(_SoftMin):
    @staticmethod
    def step(rule: Any, up: Vector, left: Vector, diag: Vector, weight: Vector) -> tuple[Vector, Vector]:
        whole, factor = weight
        charged_up = up[0] + rule.surcharge, up[1] * rule.surcharge_mantissa
        charged_left = left[0] + rule.surcharge, left[1] * rule.surcharge_mantissa
        return _add_paths(rule, charged_up, charged_left, diag, whole, factor)


class _GlobalAlignment(_SoftMin):
    @staticmethod
    def step(rule: Any, up: Vector, left: Vector, diag: Vector, weight: Vector) -> tuple[Vector, Vector]:
        whole, factor = weight
        return _add_paths(rule, up, left, diag, whole, factor / (2.0 - factor * power_of_two(whole, -1 / rule.unit)))


def _hard_constants(sweep: Sweep, *_: Any) -> Constants:
    rule, slack = sweep.rule, sweep.slack
    if sweep.output is Output.MATCHES and rule.is_penalised:
        raise NotImplementedError("A search takes no penalty.")
    plain, traced = (_PenalisedHardMin, _PenalisedTraced) if rule.is_penalised else (_HardMin, _Traced)
    kind = {Output.PATH: traced, Output.MATCHES: _Located}.get(sweep.output, plain)
    return kind(surcharge=float(rule.penalty), x_slack=slack.x_start, y_slack=slack.y_start)


def _soft_constants(kind: type[Constants], sweep: Sweep, dtype: np.dtype, *_: Any) -> Constants:
    gamma = max(float(sweep.rule.gamma), gamma_range(dtype)[0])
    unit = min(math.ldexp(0.5, math.frexp(gamma)[1]), 1.0)
    depth_per_cost = float(dtype.type(unit / (gamma * math.log(2))))
    if not sweep.rule.is_penalised:
        return kind(unit, depth_per_cost)
    depth = float(sweep.rule.penalty) * depth_per_cost
    rest = -depth % unit
    return _PenalisedSoftMin(unit, depth_per_cost, depth + rest, 2 ** (rest / unit))


# For each rule's name: from a sweep, the type, the lanes and whether it has a backward pass, to one thread's constants.
TWINS: dict[str, Callable[..., Any]] = {
    "HardMin": _hard_constants,
    "SoftMin": partial(_soft_constants, _SoftMin),
    "GlobalAlignment": partial(_soft_constants, _GlobalAlignment),
    "Network": networks.constants_of,
    "Goursat": solvers.goursat_constants,
    "Legendre": solvers.legendre_constants,
    "PowerSeries": solvers.series_constants,
    "Truncated": solvers.truncated_constants,
}


def constants_of(sweep: Sweep, dtype: np.dtype, lanes: int, has_backward: bool) -> Any:
    if (name := type(sweep.rule).__name__) not in TWINS:
        raise NotImplementedError(f"The rule {name} has no twin on the CPU.")
    return TWINS[name](sweep, dtype, lanes, has_backward)


def _with_subclasses(kind: type) -> list[type]:
    children: list[type] = kind.__subclasses__()
    return [kind, *(each for child in children for each in _with_subclasses(child))]


RULES = runs.RULES
RULES |= solvers.SOLVERS | {kind: kind for kind in (*_with_subclasses(_Minimum), networks.Constants)}
unreachable = method(RULES, "unreachable")
border = method(RULES, "border")
value = method(RULES, "value")
slope = method(RULES, "slope")
start = method(RULES, "start")
level = method(RULES, "level")
no_adjoint = runs.no_adjoint
step_run = method(RULES, "step_run")
split_run = method(RULES, "split_run")
seed = method(RULES, "seed")
blank_record = method(RULES, "blank_record")
splits_by_cost = method(RULES, "splits_by_cost")
