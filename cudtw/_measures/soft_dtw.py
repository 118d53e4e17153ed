"""Soft-DTW with all its options, on an open call. The NumPy-style functions and the torch ones share this."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._algorithms.divergence import divergences
from .._algorithms.gradients import (
    Gradients,
    Wanted,
    alignments,
    all_pairs_gradients,
    mark_nan,
    mark_nan_in_all_pairs,
    mark_nan_matrices,
    paired_gradients,
)
from .._algorithms.pairwise.blocks import Pairwise, Symmetry
from .._core.arrays import FLOAT64, Array
from .._core.band import as_band
from .._core.checks import flag, one_of, real_number
from .._core.job import HardMin, Layout, Measure, SoftMin, gamma_range
from .._engine.call import Call
from .costs import as_cost


class Loss(NamedTuple):
    measure: Measure
    divergence: bool = False
    divide_by: str | None = None
    refines: bool = False  # whether a divergence that float32 loses is computed again in float64


def soft_measure(
    gamma: Any, dtype: np.dtype, cost: str, radius: Any, slope: Any, warp_penalty: Any = 0.0, free_tail: bool = False
) -> Measure:
    least, most = gamma_range(dtype)
    gamma = real_number(gamma, "gamma", least=0, most=most)
    penalty = real_number(warp_penalty, "warp_penalty", least=-most, most=most)
    source, features = as_cost(cost, free_tail)
    rule = HardMin(penalty) if gamma == 0 else SoftMin(max(gamma, least), penalty)
    return Measure(rule, source, as_band(radius, slope), features)


def as_loss(
    dtype: np.dtype,
    gamma: Any,
    warp_penalty: Any,
    divergence: bool,
    cost: str,
    free_tail: bool,
    divide_by: str | None,
    radius: Any,
    slope: Any,
) -> Loss:
    measure = soft_measure(gamma, dtype, cost, radius, slope, warp_penalty, free_tail)
    return Loss(measure, flag(divergence, "divergence"), as_divisor(divide_by))


def named_loss(arguments: Mapping[str, Any], dtype: np.dtype) -> Loss:
    """From a public function's own arguments."""
    names = "gamma", "warp_penalty", "divergence", "cost", "free_tail", "divide_by"
    loss = as_loss(dtype, *(arguments[name] for name in (*names, "sakoe_chiba_radius", "itakura_max_slope")))
    return loss._replace(refines=True)


def describe_soft_dtw(arguments: Mapping[str, Any], dtype: np.dtype) -> Pairwise:
    loss = named_loss(arguments, dtype)
    symmetry = Symmetry.of(loss.measure.is_symmetric and loss.divide_by in (None, "nm"))
    return Pairwise(lambda call: loss_values(call, loss), symmetry, loss.measure.band, opening=loss.measure)


def as_divisor(divide_by: str | None) -> str | None:
    return None if divide_by is None else one_of(divide_by, "divide_by", "n", "m", "nm", "ctc")


def loss_values(call: Call, loss: Loss, exact_divergence: bool = False) -> Array:
    """An exact divergence is slower, and in float64. Its terms nearly cancel, and it is the one that gradients give."""
    if loss.divergence:
        terms = call.with_self_values(loss.measure, FLOAT64 if exact_divergence else None)
        values = divergences(call, loss.measure, *terms, loss.refines)
    else:
        values = call.values(loss.measure)
    if loss.divide_by is not None:
        values /= _divisors(call, loss.divide_by)
    return values


def loss_gradients(call: Call, loss: Loss, wanted: Wanted) -> Gradients:
    """Of each pair of two batches of one size."""
    weights = _weights(call, loss)
    result = paired_gradients(call, loss.measure, weights, wanted)
    if loss.divergence:
        of_x, of_y = (_take_self_term(call, loss, side, weights, result) for side in (0, 1))
        result = result._replace(values=divergences(call, loss.measure, result.values, of_x, of_y, loss.refines))
    return result._replace(values=divided(call, loss, result.values))


def broadcast_gradients(call: Call, loss: Loss) -> Gradients:
    """In both sides of a paired call. One series against a batch gets the gradient of the sum."""
    if call.x.size != call.y.size:
        ones = call.engine.xp.ones((call.x.size, call.y.size))
        result = loss_vjp(call._replace(layout=Layout.ALL_PAIRS), loss, ones, Wanted())
        return result._replace(values=result.values.ravel())
    result = loss_gradients(call, loss, Wanted())
    if not call.checks:
        mark_nan(call.x, result.x, np.isnan(result.values))
        mark_nan(call.y, result.y, np.isnan(result.values))
    return result


def loss_vjp(call: Call, loss: Loss, cotangent: Array, wanted: Wanted) -> Gradients:
    """Of the weighted sum over all pairs."""
    weights = cotangent if loss.divide_by is None else cotangent / _divisors(call, loss.divide_by)
    weights = weights.astype(call.dtype, copy=False)
    result = all_pairs_gradients(call, loss.measure, weights, wanted)
    if loss.divergence:
        # A pair that adds nothing must not add its self terms either.
        counted = call.engine.xp.where(np.isfinite(result.values), weights, 0)
        totals = (counted.sum(axis=1 - side, dtype=np.float64).astype(call.dtype) for side in (0, 1))
        of_x, of_y = (_take_self_term(call, loss, side, total, result) for side, total in enumerate(totals))
        result = result._replace(values=divergences(call, loss.measure, result.values, of_x, of_y, loss.refines))
    if not call.checks:
        result = mark_nan_in_all_pairs(call, result, cotangent)
    return result._replace(values=divided(call, loss, result.values))


def loss_alignments(call: Call, loss: Loss, shape: tuple[int, ...] | None) -> tuple[Array, Array]:
    """The expected alignments, of this shape, and the values."""
    values, alignment, _ = alignments(call, loss.measure, shape)
    if loss.divergence:
        of_x, of_y = (call.with_itself(each).values(loss.measure, FLOAT64) for each in (call.x, call.y))
        values = divergences(call, loss.measure, values, of_x, of_y, loss.refines)
    if not call.checks and alignment is not None:
        mark_nan_matrices(alignment, values)
    return alignment, divided(call, loss, values)


def matrix_gradients(call: Call, loss: Loss, shape: tuple[int, ...] | None, parameters: bool) -> Gradients:
    """For given costs. The gradient in them is `x`, as (pairs, *shape)."""
    values, gradient, sums = alignments(call, loss.measure, shape, _weights(call, loss), parameters)
    return Gradients(divided(call, loss, values), gradient, None, sums)


def _take_self_term(call: Call, loss: Loss, side: int, weights: Array | None, result: Gradients) -> Array:
    """Subtract half the gradients of one side's series against themselves from the result, and return the values."""
    own, gradient, parameters = call.with_itself((call.x, call.y)[side]), (result.x, result.y)[side], result.parameters
    if gradient is None and parameters is None:
        return own.values(loss.measure, FLOAT64)
    wanted = Wanted(gradient is not None, gradient is not None, parameters is not None)
    term = paired_gradients(own, loss.measure, weights, wanted)
    if gradient is not None:
        gradient -= (term.x + term.y) / 2
    if parameters is not None:
        parameters -= (term.parameters if call.layout is Layout.PAIRED else term.parameters.sum(axis=0)) / 2
    return term.values


def _divisors(call: Call, divide_by: str) -> Array:
    """In a shape that broadcasts to the values'."""
    xp = call.engine.xp
    n, m = (xp.maximum(batch.lengths, 1).astype(np.float64) for batch in (call.x, call.y))
    if divide_by == "ctc":
        return xp.where(m > 1, (m - 1) / 2, 1)
    n = n if call.layout is Layout.PAIRED else n[:, None]
    return n if divide_by == "n" else m if divide_by == "m" else n * m


def _weights(call: Call, loss: Loss) -> Array | None:
    return None if loss.divide_by is None else (1 / _divisors(call, loss.divide_by)).astype(call.dtype)


def divided(call: Call, loss: Loss, values: Array) -> Array:
    return values if loss.divide_by is None else values / _divisors(call, loss.divide_by)
