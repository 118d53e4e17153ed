"""The operators of general DTW and of sequence alignment, and how their arguments become inputs."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from .._core.results import MatrixValueAndGrad
from .._input.batches import COSTS, SCORES
from .._measures.alignment.sequences import (
    SequenceOptions,
    gap_names,
    parameter_places,
    sequence_options,
    sequence_problem,
)
from .._measures.alignment.steps import (
    StepArguments,
    StepOptions,
    read_steps,
    require_cell_weights,
    step_options,
    step_problem,
)
from ._inputs import Inputs, by_pair
from ._networks import NetworkFamily
from ._reading import read_limits, read_matrices, read_parameter, read_parameters, read_text

ByStep: TypeAlias = Tensor | Sequence[float]


STEPS = NetworkFamily("align", StepOptions, step_problem, COSTS)
SEQUENCES = NetworkFamily(
    "sequences", SequenceOptions, lambda options, dtype, *_: sequence_problem(options, dtype), SCORES
)


def step_inputs(tensors: tuple[Any, ...], given: StepArguments, is_single: bool = False) -> Inputs:
    x, y, x_lengths, y_lengths = tensors
    weights, penalties, cells = given.step_weights, given.step_penalties, None
    by_cell, (gamma_tensor, gamma) = getattr(weights, "ndim", 1) > 1, read_parameter(given.gamma, "gamma", x)
    gamma = gamma if gamma_tensor is None else 1.0
    options = plain_step_options(given._replace(gamma=gamma, step_weights=None if by_cell else weights))
    count = len(options.steps) // 2
    if by_cell:
        whole = x.shape[0], x.shape[1], x.shape[2] if y is None else y.shape[1], count
        require_cell_weights(tuple(weights.shape), whole[1:] if is_single else whole)
        cells, weights = read_parameters(weights, "step_weights", x, weights.shape, x.dtype).reshape(whole), None
    parameters = None
    if isinstance(weights, Tensor) or isinstance(penalties, Tensor):
        parameters = torch.cat([
            _vector(weights, options.weights or (1.0,) * count, "step_weights", x),
            _vector(penalties, options.penalties or (0.0,) * count, "step_penalties", x),
        ])  # fmt: skip
    return Inputs(x, y, gamma_tensor, parameters, cells, x_lengths, y_lengths, options)


def plain_step_options(given: StepArguments) -> StepOptions:
    """With numbers in place of the steps' tensors. Their values are checked when an operator runs."""
    has_tensors = isinstance(given.step_weights, Tensor) or isinstance(given.step_penalties, Tensor)
    stand_in = (1.0,) * (len(read_steps(given.steps)) // 2) if has_tensors else None
    return step_options(
        StepArguments(
            given.gamma,
            read_text(given.minimum, "minimum"),
            given.steps,
            stand_in if isinstance(given.step_weights, Tensor) else given.step_weights,
            stand_in if isinstance(given.step_penalties, Tensor) else given.step_penalties,
            given.starts,
            given.ends,
            given.pin_starts,
            None if given.divide_by is None else read_text(given.divide_by, "divide_by"),
            *read_limits(given.sakoe_chiba_radius, given.itakura_max_slope, given.memory_budget),
            read_text(given.cost, "cost"),
        )
    )


def _vector(given: Any, numbers: tuple[float, ...], name: str, like: Tensor) -> Tensor:
    """Numbers are filled in on the device: a copy from the host would wait for it."""
    if isinstance(given, Tensor):
        return read_parameters(given, name, like, (len(numbers),), torch.float64)
    return torch.stack([like.new_full((), number, dtype=torch.float64) for number in numbers])


def _score_inputs(
    scores: Any, given: dict[str, Any], lengths: Any, radius: Any, slope: Any, memory_budget: Any, dtype: Any
) -> Inputs:
    x, _, sizes, _ = read_matrices(scores, "scores", lengths, dtype)
    read = {name: read_parameter(given[name], name, x) for name in ("temperature", *gap_names(given))}
    # A number stands in for each tensor.
    plain = {**given, **{name: -1.0 for name, (tensor, _) in read.items() if tensor is not None}}
    plain["temperature"] = read["temperature"][1] if read["temperature"][0] is None else 1.0
    plain["sakoe_chiba_radius"], plain["itakura_max_slope"], plain["memory_budget"] = read_limits(
        radius, slope, memory_budget
    )
    gaps, parameters = [read[name] for name in gap_names(given)], None
    if any(tensor is not None for tensor, _ in gaps):
        parameters = torch.stack(
            [x.new_full((), gap, dtype=torch.float64) if held is None else held for held, gap in gaps]
        )
    return Inputs(x, None, read["temperature"][0], parameters, None, sizes, None, sequence_options(plain))


def _floored(inputs: Inputs, values: Tensor, *gradients: Tensor | None) -> tuple[Any, ...]:
    """At temperature 0 a local alignment may be empty. The host does not read a tensor, so its graph cannot say so."""
    if inputs.smoothing is None or inputs.options.mode == "global":
        return values, *gradients
    is_empty = (inputs.smoothing == 0) & (values < 0)
    return tuple(
        None if each is None else each.masked_fill(by_pair(is_empty, each.ndim), 0) for each in (values, *gradients)
    )


def score_values(scores: Any, *arguments: Any) -> Tensor:
    inputs = _score_inputs(scores, *arguments)
    (values,) = _floored(inputs, SEQUENCES.paired(inputs))
    return values[0] if scores.ndim == 2 else values


def score_gradients(wrt: Any, scores: Any, given: dict[str, Any], *arguments: Any) -> MatrixValueAndGrad:
    places, inputs = parameter_places(given, wrt), _score_inputs(scores, given, *arguments)
    if places and inputs.penalty is None:
        inputs = inputs._replace(penalty=_vector(None, inputs.options.gaps, "", inputs.x))
    values, grad, in_parameters = _floored(inputs, *SEQUENCES.value_and_grad(inputs, len(places) > 0))
    pairs = 0 if scores.ndim == 2 else slice(None)
    by_name = {name: in_parameters[pairs, place].to(grad.dtype) for name, place in places.items()}
    return MatrixValueAndGrad(values[pairs], grad[pairs], by_name)
