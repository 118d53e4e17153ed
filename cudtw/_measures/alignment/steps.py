"""General DTW: its options, and the graph that they describe."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from ..._core.band import as_band
from ..._core.checks import flag, one_of, real_number, whole_number
from ..._core.graph import MOST_STEPS, Edge, Gate, Graph, Minimum, Node, Source, Weight
from ..._core.job import GivenMatrix, Measure, Network, gamma_range
from ..costs import as_cost
from ..soft_dtw import as_divisor
from .boundaries import Boundary, as_list, read_cells
from .nodes import any_end, path_nodes
from .solving import Problem, as_problem

DEFAULT_STEPS = ((1, 0), (0, 1), (1, 1))
_MOST_REACH = 8


class StepArguments(NamedTuple):
    """As the user gave them."""

    gamma: Any
    minimum: Any
    steps: Any
    step_weights: Any
    step_penalties: Any
    starts: Any
    ends: Any
    pin_starts: Any
    divide_by: Any
    sakoe_chiba_radius: Any
    itakura_max_slope: Any
    memory_budget: Any
    cost: Any = ""


class StepOptions(NamedTuple):
    """In types that a torch operator can take."""

    gamma: float
    minimum: str
    steps: tuple[int, ...]  # rows and columns by turns
    weights: tuple[float, ...] | None
    penalties: tuple[float, ...] | None
    starts: tuple[float, ...]
    ends: tuple[float, ...]
    pin_starts: bool
    cost: str  # unused on a matrix
    divide_by: str | None
    radius: int | None
    slope: float | None
    memory_budget: int | None


def read_steps(steps: Any) -> tuple[int, ...]:
    steps = as_list(steps)
    if not isinstance(steps, list | tuple) or not 1 <= len(steps) <= MOST_STEPS:
        raise ValueError(f"steps must be a list of 1 to {MOST_STEPS} pairs (rows, columns), not {steps!r}.")
    pairs: list[tuple[int, ...]] = []
    for step in map(as_list, steps):
        if not isinstance(step, list | tuple) or len(step) != 2:
            raise ValueError(f"Each of steps must be a pair (rows, columns), not {step!r}.")
        pair = tuple([whole_number(part, "Each part of steps", least=0, most=_MOST_REACH) for part in step])
        if pair == (0, 0) or pair in pairs:
            raise ValueError(f"steps has {pair} twice." if pair in pairs else "steps has (0, 0), which goes nowhere.")
        pairs.append(pair)
    return tuple([part for pair in pairs for part in pair])


def read_by_step(values: Any, name: str, count: int, forbidding: float = math.nan) -> tuple[float, ...] | None:
    """`forbidding` is an infinity that is allowed."""
    if values is None:
        return None
    values = as_list(values)
    if not isinstance(values, list | tuple) or len(values) != count or isinstance(values[0], list | tuple):
        raise ValueError(
            f"{name} must hold one number for each of the {count} steps, but has shape {np.shape(values)}."
        )
    return tuple([forbidding if value == forbidding else real_number(value, name) for value in values])


def step_options(given: StepArguments) -> StepOptions:
    steps = read_steps(given.steps)
    return StepOptions(
        given.gamma,
        given.minimum,
        steps,
        read_by_step(given.step_weights, "step_weights", len(steps) // 2),
        read_by_step(given.step_penalties, "step_penalties", len(steps) // 2, math.inf),
        read_cells(given.starts, "starts", 0, 1.0),
        read_cells(given.ends, "ends", -1, 0.0),
        flag(given.pin_starts, "pin_starts"),
        given.cost,
        given.divide_by,
        given.sakoe_chiba_radius,
        given.itakura_max_slope,
        given.memory_budget,
    )


def require_cell_weights(shape: tuple[int, ...], wanted: tuple[int, ...]) -> None:
    if shape != wanted:
        raise ValueError(
            f"step_weights must have shape {wanted[-1:]}, for each step, or {wanted}, for each cell and step, "
            f"but has {shape}."
        )


def smoothing(gamma: Any, name: str, minimum: Minimum, dtype: np.dtype) -> tuple[float, Minimum]:
    least, most = gamma_range(dtype)
    gamma = real_number(gamma, name, least=0, most=most)
    return max(gamma, least), Minimum.HARD if gamma == 0 else minimum


def step_problem(options: StepOptions, dtype: np.dtype, on_matrix: bool, by_cell: bool = False) -> Problem:
    """Its parameters are gamma, the weights and the penalties."""
    minimum = Minimum(one_of(options.minimum, "minimum", *(each.value for each in Minimum)))
    gamma, minimum = smoothing(options.gamma, "gamma", minimum, dtype)
    starts, ends = Boundary("starts", tuple(options.starts)), Boundary("ends", tuple(options.ends))
    start = Gate.CORNER if starts.is_only(0, 0, 1) else Gate.ALWAYS if starts.is_everywhere(1) else Gate.LISTED
    ends_anywhere = ends.is_everywhere(0) and minimum in (Minimum.HARD, Minimum.SOFT)
    lists_ends, count = not (ends_anywhere or ends.is_only(-1, -1, 0)), len(options.steps) // 2

    weight = Weight.CELL if by_cell else Weight.ONE if options.weights is None else Weight.PARAMETER
    nodes = _step_nodes(tuple(options.steps), weight, options.penalties is not None, start, options.pin_starts)
    nodes += (any_end(len(nodes), len(nodes) - 1),) if ends_anywhere else ()
    parameters = (*(options.weights or (1.0,) * count), *(options.penalties or (0.0,) * count))
    rule = Network(Graph(nodes, minimum, 1 + 2 * count, listed_ends=lists_ends), gamma, parameters)
    cost, features = (GivenMatrix(), None) if on_matrix else as_cost(options.cost)
    measure = Measure(rule, cost, as_band(options.radius, options.slope), features)
    boundaries = starts if start is Gate.LISTED else None, ends if lists_ends else None
    return as_problem(measure, as_divisor(options.divide_by), *boundaries)


@functools.lru_cache(maxsize=256)
def _step_nodes(steps: tuple[int, ...], weight: Weight, penalised: bool, start: Gate, pinned: bool) -> tuple[Node, ...]:
    pairs = list(zip(steps[::2], steps[1::2], strict=True))
    edges = {
        step: Edge(Source.HERE, 0, weight, place + (weight is not Weight.CELL), penalised * (1 + len(pairs) + place))
        for place, step in enumerate(pairs)
    }
    return path_nodes(edges, start, pinned)
