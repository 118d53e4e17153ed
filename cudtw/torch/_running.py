"""What the operators do on real tensors. Nothing here waits for a GPU."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._arrays import Array
from .._call import Call
from .._gradients import Wanted, as_budget
from .._job import Layout, SoftMin, gamma_range
from .._loss import Loss, as_loss, as_matrix_loss, loss_gradients, loss_values, loss_vjp, matrix_gradients
from .._measuring import as_batch, as_matrices
from .._reading import Given
from . import _bridge
from ._bridge import as_array, as_tensor


class Inputs(NamedTuple):
    """The arguments that every operator starts with. For a cost matrix, `x` is that and `x_lengths` its sizes."""

    x: Tensor
    y: Tensor | None
    gamma_tensor: Tensor | None  # float64 scalars that stand in for `gamma` and `warp_penalty`
    penalty_tensor: Tensor | None
    x_lengths: Tensor | None
    y_lengths: Tensor | None
    gamma: float
    warp_penalty: float
    divergence: bool
    cost: str
    free_tail: bool
    divide_by: str | None
    radius: int | None
    slope: float | None
    memory_budget: int | None


def paired(inputs: Inputs, wanted: Wanted, is_matrix: bool) -> tuple[Tensor, ...]:
    """Each pair's value; 0, or NaN if the pair is spoilt; and its gradients in x, y and the parameters."""
    x, y, count = inputs.x, inputs.y, len(inputs.x)
    with _opened(inputs, Layout.PAIRED, is_matrix) as (call, loss):
        budget = as_budget(inputs.memory_budget)
        if not any(wanted):
            values, gradients = loss_values(call, loss), [None] * 3
        elif is_matrix:
            values, *gradients = matrix_gradients(call, loss, x.shape[1:], wanted.parameters, budget)
        else:
            values, *gradients = loss_gradients(call, loss, wanted, budget)
        value = as_tensor(values, (count,), x.device).to(x.dtype)
        # In a cost matrix +inf is a result: there is no path.
        poison = (value.clamp(max=0) if is_matrix else value) * 0
        return value.add_(poison), poison, *_tensors(gradients, wanted, x, y, (count, 2))


def all_pairs(inputs: Inputs) -> Tensor:
    with _opened(inputs, Layout.TRIANGLE if inputs.y is None else Layout.ALL_PAIRS) as (call, loss):
        values = as_tensor(loss_values(call, loss), (call.x.size, call.y.size), inputs.x.device)
        return values.nan_to_num_(np.nan, np.nan, np.nan)


def all_pairs_vjp(inputs: Inputs, cotangent: Tensor, wanted: Wanted) -> tuple[Tensor, ...]:
    with _opened(inputs, Layout.ALL_PAIRS) as (call, loss):
        _, *gradients = loss_vjp(call, loss, as_array(cotangent), wanted, as_budget(inputs.memory_budget))
        return _tensors(gradients, wanted, inputs.x, inputs.y, (2,))


def gradient_shapes(wanted: Wanted, x: Tensor, y: Tensor | None, parameters: tuple[int, ...]) -> list[tuple[Any, ...]]:
    """An operator cannot return None, so a gradient that is not wanted is empty."""
    shapes = x.shape, (x if y is None else y).shape, parameters
    return [shape if wants else (0,) for shape, wants in zip(shapes, wanted, strict=True)]


def _tensors(
    gradients: list[Array], wanted: Wanted, x: Tensor, y: Tensor | None, parameters: tuple[int, ...]
) -> tuple[Tensor, ...]:
    return tuple(
        x.new_empty(shape) if gradient is None else as_tensor(gradient, shape, x.device)
        for gradient, shape in zip(gradients, gradient_shapes(wanted, x, y, parameters), strict=True)
    )


@contextmanager
def _opened(inputs: Inputs, layout: Layout, is_matrix: bool = False) -> Iterator[tuple[Call, Loss]]:
    with _bridge.engine_for(inputs.x.device) as engine:
        first, x_lengths = as_array(inputs.x), _lengths(inputs.x_lengths, inputs.x)
        x_name, y_name = "xy" if layout is Layout.PAIRED else "XY"
        if is_matrix:
            x, y = as_matrices(Given("cost_matrix", first), first.dtype, x_lengths, check_finite=False)
        else:
            x = y = as_batch(Given(x_name, first), first.dtype, x_lengths, check_finite=False, finds_padding=False)
        if inputs.y is not None:
            given, y_lengths = Given(y_name, as_array(inputs.y)), _lengths(inputs.y_lengths, inputs.x)
            y = as_batch(given, first.dtype, y_lengths, check_finite=False, finds_padding=False)
        yield Call(engine, x, y, layout, checks=False), _loss(inputs, first.dtype, is_matrix)


def _lengths(lengths: Tensor | None, x: Tensor) -> Array | None:
    if lengths is not None and x.is_cuda and not lengths.is_cuda and torch.cuda.is_current_stream_capturing():
        raise ValueError("In a CUDA graph, lengths must be tensors on the GPU: a replay cannot read the host's.")
    return None if lengths is None else as_array(lengths)


def _loss(inputs: Inputs, dtype: np.dtype, is_matrix: bool) -> Loss:
    gamma, penalty = inputs.gamma_tensor, inputs.penalty_tensor
    if not inputs.x.is_cuda:
        # A tensor's gamma of 0 is taken as the least there is, as on a GPU, where the host cannot know it.
        inputs = inputs._replace(
            gamma=inputs.gamma if gamma is None else float(gamma) or gamma_range(dtype)[0],
            warp_penalty=inputs.warp_penalty if penalty is None else float(penalty),
        )
        gamma = penalty = None
    loss = _loss_of_numbers(is_matrix, dtype, *inputs[6:-1])
    if gamma is None and penalty is None:
        return loss
    rule: Any = loss.measure.rule
    rule = rule if gamma is None else SoftMin(as_array(gamma), rule.penalty)
    rule = rule if penalty is None else rule._replace(penalty=as_array(penalty))
    return loss._replace(measure=loss.measure._replace(rule=rule))


@functools.lru_cache(maxsize=64)
def _loss_of_numbers(is_matrix: bool, dtype: np.dtype, gamma: float, penalty: float, *options: Any) -> Loss:
    return as_matrix_loss(dtype, gamma, *options[-3:]) if is_matrix else as_loss(dtype, gamma, penalty, *options)
