"""What soft-DTW's operators do on real tensors. Nothing here waits for a GPU."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._algorithms.gradients import Wanted
from .._core.graph import Tangent
from .._core.job import Layout, Measure, SoftMin, gamma_range
from .._measures.alignment.sharp import soft_dtw_problem
from .._measures.alignment.solving import Problem
from .._measures.soft_dtw import Loss, as_loss, divided, loss_gradients, loss_values, loss_vjp
from . import _direct
from ._autograd import Paired, Results
from ._bridge import as_array, as_tensor, is_watched
from ._inputs import Inputs, by_pair
from ._networks import Networks
from ._operators import Operators
from ._soft_dtw_options import Options, loss_of

_PLAIN_OPTIONS = frozenset({float, int, bool, str, type(None)})


def _one_sweep(dtype: np.dtype, _: bool, *given: Any) -> Measure | None:
    """No series is searched for NaN or inf: every path crosses every row and column, unless it has a free tail."""
    loss = as_loss(dtype, *given[:-1])
    return (
        None
        if loss.divergence or loss.divide_by or loss.measure.features or loss.measure.cost.free_tail
        else loss.measure
    )


def _paired(inputs: Inputs, wanted: Wanted) -> Results:
    tensors = inputs.x, inputs.y, inputs.x_lengths, inputs.y_lengths
    is_plain = inputs.smoothing is None and inputs.penalty is None
    if is_plain and (replay := _direct.find(_one_sweep, tensors, wanted, inputs.options)):
        return _direct.run(replay, tensors, wanted)
    return _run(_loss, inputs, wanted)


def _run(describe: Callable[[Inputs, np.dtype], Loss], inputs: Inputs, wanted: Wanted) -> Results:
    with inputs.opened(Layout.PAIRED) as call:
        loss = describe(inputs, call.dtype)
        if any(wanted):
            values, *gradients = loss_gradients(call, loss, wanted)
        else:
            values, gradients = loss_values(call, loss, exact_divergence=True), [None] * 3
        return inputs.paired_results(values, gradients)


def _all_pairs(inputs: Inputs, memoizes: bool) -> Results:
    if (matrix := _direct.all_pairs(_one_sweep, inputs)) is not None:
        return matrix, None
    with inputs.opened(inputs.all_pairs_layout) as call:
        return inputs.matrix(loss_values(call, _loss(inputs, call.dtype), exact_divergence=True)), None


def _all_pairs_vjp(inputs: Inputs, cotangent: Tensor, memo: None, wanted: Wanted) -> Results:
    with inputs.opened(Layout.ALL_PAIRS) as call:
        _, *gradients = loss_vjp(call, _loss(inputs, call.dtype), as_array(cotangent), wanted)
        return inputs.gradient_tensors(gradients, (2,))


def _loss(inputs: Inputs, dtype: np.dtype) -> Loss:
    gamma, penalty, options = inputs.smoothing, inputs.penalty, inputs.options
    if not inputs.x.is_cuda:
        # A tensor's gamma of 0 is taken as the least there is, as on a GPU, where the host cannot know it.
        options = options._replace(
            gamma=options.gamma if gamma is None else float(gamma) or gamma_range(dtype)[0],
            warp_penalty=options.warp_penalty if penalty is None else float(penalty),
        )
        return loss_of(options, dtype)
    loss = loss_of(options, dtype)
    rule: Any = loss.measure.rule
    rule = rule if gamma is None else SoftMin(as_array(gamma), rule.penalty)
    rule = rule if penalty is None else rule._replace(penalty=as_array(penalty))
    return loss._replace(measure=loss.measure._replace(rule=rule))


def _sharp(inputs: Inputs, dtype: np.dtype) -> Loss:
    if inputs.options.gamma != math.inf:
        return soft_dtw_problem(_loss(inputs, dtype), Tangent.COST).loss
    return soft_dtw_problem(loss_of(inputs.options._replace(gamma=1.0), dtype), Tangent.MEAN_COST).loss


def _temporal(inputs: Inputs, dtype: np.dtype) -> Loss:
    return soft_dtw_problem(_loss(inputs, dtype), Tangent.SKEW).loss


def _as_graph(inputs: Inputs, dtype: np.dtype) -> Problem:
    options = inputs.options._replace(gamma=inputs.options.gamma if inputs.smoothing is None else 1.0, divergence=False)
    return soft_dtw_problem(loss_of(options, dtype), penalised=inputs.penalty is not None)


def _curvature(inputs: Inputs, tangents: Results, wanted: Wanted) -> Results:
    inputs, curvature = inputs._replace(options=Options(*inputs.options)), Networks(_as_graph).curvature
    if not inputs.options.divergence:
        return curvature(inputs, tangents, wanted)
    # All three terms have the divisor of the pair.
    with inputs.opened(Layout.PAIRED) as call:
        ones = call.engine.xp.ones(call.x.size)
        scale = as_tensor(divided(call, loss_of(inputs.options, call.dtype), ones), ones.shape, inputs.x.device)
    tangents = tuple(None if each is None else each * by_pair(scale, each.ndim).to(each.dtype) for each in tangents)
    inputs = inputs._replace(options=inputs.options._replace(divide_by=None))
    results: Any = curvature(inputs, tangents, wanted)
    for side, (series, lengths) in enumerate(((inputs.x, inputs.x_lengths), (inputs.y, inputs.y_lengths))):
        assert series is not None
        own = inputs._replace(x=series, y=series, x_lengths=lengths, y_lengths=lengths)
        term: Any = curvature(own, (tangents[side], tangents[side], *tangents[2:]), wanted)
        results[side].sub_(term[0] + term[1], alpha=0.5)
        if wanted.parameters:
            results[2].sub_(term[2], alpha=0.5)
    return results


OPERATORS = Operators("soft_dtw", Options, _paired, (_all_pairs, _all_pairs_vjp), _curvature)
SHARP = Operators("sharp_dtw", Options, partial(_run, _sharp))
TEMPORAL = Operators("dilate_temporal", Options, partial(_run, _temporal))


def repeated(x: Any, y: Any, x_lengths: Any, y_lengths: Any, options: tuple[Any, ...]) -> Tensor | None:
    """The paired loss on arguments that have not been read, if a recording shows that they need no reading."""
    tensors = x, y, x_lengths, y_lengths
    if is_watched(tensors) or x is None or y is None or not _PLAIN_OPTIONS.issuperset(map(type, options)):
        return None
    enabled = torch.is_grad_enabled()
    wanted = enabled and x.requires_grad, enabled and y.requires_grad, False, False
    if (replay := _direct.find(_one_sweep, tensors, wanted, options)) is None:
        return None
    # The GPU works while autograd makes its node.
    results, second = _direct.run(replay, tensors, wanted), (_curvature, (x_lengths, y_lengths, options))
    return Paired.apply(x, y, None, None, None, lambda: results, second, "none")
