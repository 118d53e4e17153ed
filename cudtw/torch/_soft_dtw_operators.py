"""What soft-DTW's operators do on real tensors. Nothing here waits for a GPU."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._gradients import Wanted
from .._job import Layout, SoftMin, gamma_range
from .._loss import Loss, loss_gradients, loss_values, loss_vjp, matrix_gradients
from . import _direct
from ._bridge import as_array
from ._inputs import Inputs
from ._operators import Operators, Paired, is_watched
from ._soft_dtw_options import Options, loss_of


def _paired(inputs: Inputs, wanted: Wanted) -> tuple[Tensor | None, ...]:
    if inputs.y is not None and inputs.smoothing is None and inputs.penalty is None:
        tensors = inputs.x, inputs.y, inputs.x_lengths, inputs.y_lengths, wanted.x, wanted.y
        if recording := _direct.find(*tensors, inputs.options):
            return _direct.run(recording, *tensors)
    is_matrix = inputs.y is None
    with inputs.opened(Layout.PAIRED) as call:
        loss = _loss(inputs, call.dtype, is_matrix)
        if not any(wanted):
            values, gradients = loss_values(call, loss, exact_divergence=True), [None] * 3
        elif is_matrix:
            values, *gradients = matrix_gradients(call, loss, inputs.x.shape[1:], wanted.parameters)
        else:
            values, *gradients = loss_gradients(call, loss, wanted)
        # In a cost matrix +inf is a result: there is no path.
        return inputs.paired_results(values, gradients, allows_infinity=is_matrix)


def _all_pairs(inputs: Inputs) -> Tensor:
    with inputs.opened(inputs.all_pairs_layout) as call:
        return inputs.matrix(loss_values(call, _loss(inputs, call.dtype), exact_divergence=True))


def _all_pairs_vjp(inputs: Inputs, cotangent: Tensor, wanted: Wanted) -> tuple[Tensor | None, ...]:
    with inputs.opened(Layout.ALL_PAIRS) as call:
        _, *gradients = loss_vjp(call, _loss(inputs, call.dtype), as_array(cotangent), wanted)
        return inputs.gradient_tensors(gradients, (2,))


def _loss(inputs: Inputs, dtype: np.dtype, is_matrix: bool = False) -> Loss:
    gamma, penalty, options = inputs.smoothing, inputs.penalty, inputs.options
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


OPERATORS = Operators("soft_dtw", Options, _paired, _all_pairs, _all_pairs_vjp)


def repeated(x: Any, y: Any, x_lengths: Any, y_lengths: Any, options: tuple[Any, ...]) -> Tensor | None:
    """The paired loss on arguments that have not been read, if a recording shows that they need no reading."""
    if is_watched((x, y, x_lengths, y_lengths)) or x is None or y is None:
        return None
    enabled = torch.is_grad_enabled()
    tensors = x, y, x_lengths, y_lengths, enabled and x.requires_grad, enabled and y.requires_grad
    recording = _direct.find(*tensors, options)
    return None if recording is None else Paired.apply(x, y, None, None, partial(_direct.run, recording, *tensors))
