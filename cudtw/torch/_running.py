"""What the operators do on real tensors. Nothing here waits for a GPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._arrays import Array
from .._call import Call, as_budget
from .._gradients import Wanted
from .._job import Layout, SoftMin, gamma_range
from .._loss import Loss, loss_gradients, loss_values, loss_vjp, matrix_gradients
from .._measuring import as_batch, as_matrices
from .._reading import Given
from . import _bridge, _direct
from ._bridge import as_array, as_tensor
from ._inputs import Inputs, loss_of


def paired(inputs: Inputs, wanted: Wanted) -> tuple[Tensor | None, ...]:
    """Each pair's value; 0, or NaN if the pair is spoilt; and its gradients in x, y and the parameters, if wanted.

    Without y, x is a batch of cost matrices.
    """
    if inputs.y is not None and inputs.gamma is None and inputs.warp_penalty is None:
        tensors = inputs.x, inputs.y, inputs.x_lengths, inputs.y_lengths, wanted.x, wanted.y
        if recording := _direct.find(*tensors, inputs.options):
            return _direct.run(recording, *tensors)
    x, count, is_matrix = inputs.x, len(inputs.x), inputs.y is None
    with _opened(inputs, Layout.PAIRED, is_matrix) as (call, loss):
        if not any(wanted):
            values, gradients = loss_values(call, loss, exact_divergence=True), [None] * 3
        elif is_matrix:
            values, *gradients = matrix_gradients(call, loss, x.shape[1:], wanted.parameters)
        else:
            values, *gradients = loss_gradients(call, loss, wanted)
        value = as_tensor(values, (count,), x.device).to(x.dtype)
        # In a cost matrix +inf is a result: there is no path.
        poison = (value.clamp(max=0) if is_matrix else value) * 0
        return value.add_(poison), poison, *_tensors(gradients, inputs, (count, 2))


def all_pairs(inputs: Inputs) -> Tensor:
    with _opened(inputs, Layout.TRIANGLE if inputs.y is None else Layout.ALL_PAIRS) as (call, loss):
        values = as_tensor(loss_values(call, loss, exact_divergence=True), (call.x.size, call.y.size), inputs.x.device)
        return values.to(inputs.x.dtype).nan_to_num_(np.nan, np.nan, np.nan)


def all_pairs_vjp(inputs: Inputs, cotangent: Tensor, wanted: Wanted) -> tuple[Tensor | None, ...]:
    with _opened(inputs, Layout.ALL_PAIRS) as (call, loss):
        _, *gradients = loss_vjp(call, loss, as_array(cotangent), wanted)
        return _tensors(gradients, inputs, (2,))


def gradient_shapes(inputs: Inputs, parameters: tuple[int, ...]) -> tuple[tuple[int, ...], ...]:
    return inputs.x.shape, (inputs.x if inputs.y is None else inputs.y).shape, parameters


def _tensors(gradients: list[Array], inputs: Inputs, parameters: tuple[int, ...]) -> tuple[Tensor | None, ...]:
    return tuple(
        None if gradient is None else as_tensor(gradient, shape, inputs.x.device)
        for gradient, shape in zip(gradients, gradient_shapes(inputs, parameters), strict=True)
    )


@contextmanager
def _opened(inputs: Inputs, layout: Layout, is_matrix: bool = False) -> Iterator[tuple[Call, Loss]]:
    with _bridge.engine_for(inputs.x) as engine:
        first, x_lengths = as_array(inputs.x), _lengths(inputs.x_lengths, inputs.x)
        x_name, y_name = "xy" if layout is Layout.PAIRED else "XY"
        if is_matrix:
            x, y = as_matrices(Given("cost_matrix", first), first.dtype, x_lengths, check_finite=False)
        else:
            x = y = as_batch(Given(x_name, first), first.dtype, x_lengths, check_finite=False, finds_padding=False)
        if inputs.y is not None:
            given, y_lengths = Given(y_name, as_array(inputs.y)), _lengths(inputs.y_lengths, inputs.x)
            y = as_batch(given, first.dtype, y_lengths, check_finite=False, finds_padding=False)
        yield (
            Call(engine, x, y, layout, False, as_budget(inputs.options.memory_budget)),
            _loss(inputs, first.dtype, is_matrix),
        )


def _lengths(lengths: Tensor | None, x: Tensor) -> Array | None:
    if lengths is not None and x.is_cuda and not lengths.is_cuda and torch.cuda.is_current_stream_capturing():
        raise ValueError("In a CUDA graph, lengths must be tensors on the GPU: a replay cannot read the host's.")
    return None if lengths is None else as_array(lengths)


def _loss(inputs: Inputs, dtype: np.dtype, is_matrix: bool) -> Loss:
    gamma, penalty, options = inputs.gamma, inputs.warp_penalty, inputs.options
    if not inputs.x.is_cuda:
        # A tensor's gamma of 0 is taken as the least there is, as on a GPU, where the host cannot know it.
        options = options._replace(
            gamma=options.gamma if gamma is None else float(gamma) or gamma_range(dtype)[0],
            warp_penalty=options.warp_penalty if penalty is None else float(penalty),
        )
        return loss_of(options, dtype, is_matrix)
    loss = loss_of(options, dtype, is_matrix)
    rule: Any = loss.measure.rule
    rule = rule if gamma is None else SoftMin(as_array(gamma), rule.penalty)
    rule = rule if penalty is None else rule._replace(penalty=as_array(penalty))
    return loss._replace(measure=loss.measure._replace(rule=rule))
