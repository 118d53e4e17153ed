"""Exact gradients of the finite-difference kernel, through the normalisation and the transforms."""

import numpy as np

from .._arrays import FLOAT64, Array, namespace
from .._call import Call
from .._gradients import (
    Gradients,
    Wanted,
    alignments,
    all_pairs_gradients,
    paired_gradients,
    require_budget_for_all,
    spoil_all_pairs,
)
from .._job import Layout, LinearIncrements, Measure
from .coarseness import warn_if_coarse
from .kernel import SignatureKernel
from .values import require_finite, rescaled_ratio, symmetrised


def kernel_gradients(call: Call, kernel: SignatureKernel, cotangent: Array | None, wanted: Wanted) -> Gradients:
    """Of each pair of two batches of one size, or with a cotangent, of the weighted sum over all pairs.

    The first parameter is `rbf_scale`. For a triangle, only the sum of the gradients in x and y has a meaning.
    """
    kernel.require_gradient()
    paths = kernel.paths(call)
    unchecked, measure = paths._replace(checks=False), kernel.measure(call.dtype, rescaled=kernel.normalize)
    if call.layout is Layout.TRIANGLE and not measure.is_symmetric:
        cotangent = symmetrised(cotangent)
    values, in_x, in_y, parameters = (_normalized if kernel.normalize else _swept)(
        unchecked, measure, cotangent, wanted
    )
    if kernel.cost is LinearIncrements:
        in_x, in_y = _from_steps(in_x), _from_steps(in_y)
    if parameters is not None:
        parameters *= -kernel.exponent_scale(call.dtype) / kernel.rbf_scale
    in_x, in_y = (
        None if gradient is None else kernel.transform.pull_back(batch, own, gradient)
        for batch, own, gradient in ((call.x, paths.x, in_x), (call.y, paths.y, in_y))
    )
    result = Gradients(values, in_x, in_y, parameters)
    if call.checks:
        _check(paths, kernel, result)
    return result if call.checks or cotangent is None else spoil_all_pairs(call, result, cotangent)


def static_gram_gradients(call: Call, kernel: SignatureKernel, shape: tuple[int, ...]) -> Gradients:
    """The gradient in the given matrices is `x`, as (pairs, *shape)."""
    kernel.require_gradient()
    values, gradient, _ = alignments(kernel.paths(call)._replace(checks=False), kernel.measure(call.dtype), shape)
    result = Gradients(values, gradient, None, None)
    if call.checks:
        _check(call, kernel, result)
    return result


def _swept(paths: Call, measure: Measure, weights: Array | None, wanted: Wanted) -> Gradients:
    weights = None if weights is None else weights.astype(paths.dtype, copy=False)
    return (paired_gradients if paths.layout is Layout.PAIRED else all_pairs_gradients)(paths, measure, weights, wanted)


def _normalized(paths: Call, measure: Measure, cotangent: Array | None, wanted: Wanted) -> Gradients:
    """The three rescaled values of each pair come first, and give the weights of their own gradients."""
    xp, is_paired = paths.engine.xp, paths.layout is Layout.PAIRED
    own = [paths.with_itself(batch) for batch in (paths.x, paths.y)]
    differentiated = [each for each, wants in zip(own, wanted[:2], strict=True) if wants or wanted.parameters]
    require_budget_for_all([paths, *differentiated], measure, wanted)
    cross, of_x, of_y = (each.values(measure, FLOAT64) for each in (paths, *own))
    logs = cross, of_x if is_paired else of_x[:, None], of_y
    values, weights = rescaled_ratio(*logs), 1.0 if cotangent is None else cotangent
    counts = np.isfinite(values)
    result = _swept(paths, measure, xp.where(counts, weights * rescaled_ratio(*logs, slope=True), 0), wanted)
    shares, parameters = xp.where(counts, weights * values, 0), result.parameters
    for side, (gradient, of_own) in enumerate(((result.x, of_x), (result.y, of_y))):
        if gradient is None and parameters is None:
            continue
        total = shares if is_paired else shares.sum(axis=1 - side)
        own_weights = xp.where(total != 0, total / (-2 * np.tanh(of_own)), 0)
        term = _swept(
            own[side], measure, own_weights, Wanted(gradient is not None, gradient is not None, wanted.parameters)
        )
        if gradient is not None:
            gradient += term.x + term.y
        if parameters is not None:
            parameters += term.parameters if is_paired else term.parameters.sum(axis=0)
    return result._replace(values=values)


def _from_steps(gradient: Array | None) -> Array | None:
    """No step leaves a path's last point, so nothing passes from one path to the next."""
    if gradient is None:
        return None
    in_points = 0 - gradient
    in_points[1:] += gradient[:-1]
    return in_points


def _check(paths: Call, kernel: SignatureKernel, result: Gradients) -> None:
    warn_if_coarse(paths, kernel)
    require_finite(paths, kernel, result.values)
    for gradient in result[1:]:
        if gradient is not None and not namespace(gradient).isfinite(gradient.astype(paths.dtype, copy=False)).all():
            remedy = "" if paths.dtype == FLOAT64 else ', or pass dtype="float64"'
            raise OverflowError(
                f"The signature kernel's gradient overflows {paths.dtype}. Scale the input down{remedy}."
            )
