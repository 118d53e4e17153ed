"""Exact gradients of what a solver computes, through the normalisation and the transforms."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple, TypeVar

import numpy as np

from ..._algorithms.gradients import (
    Gradients,
    Wanted,
    alignments,
    all_pairs_gradients,
    least_budget,
    mark_nan_in_all_pairs,
    paired_gradients,
    require_budget_for_all,
    zeroed_totals,
)
from ..._core.arrays import FLOAT64, Array, namespace
from ..._core.batch import Batch
from ..._core.job import Layout, Sweep
from ..._core.rule import Output
from ..._engine.call import Call
from .coarseness import warn_if_coarse
from .ladder import Ladder, Rung, Solution
from .rules import GIVEN_INCREMENTS, LINEAR_INCREMENTS, Truncated
from .scheme import Scheme
from .values import mean_ratio, own_levels, require_finite, rescaled_ratio, symmetrised, with_own_values

_ALIGNMENT = Wanted(y=False)
_Part = TypeVar("_Part")
_RungSweep = tuple[Rung, Call, Sweep]


class _Solved(NamedTuple):
    """Pairs whose values are known. Normalised, those are the raw kernels' inverse hyperbolic sines."""

    values: Array
    gradients: Callable[[Array | None, Wanted], Gradients]  # from the values' weights


def kernel_gradients(
    call: Call, kernel: Scheme, cotangent: Array | None, wanted: Wanted, memo: Array | None = None
) -> Gradients:
    """Of each pair of two batches of one size, or with a cotangent, of the weighted sum over all pairs.

    The first parameter is `rbf_scale`. For a triangle, only the sum of the gradients in x and y has a meaning.
    `memo` is from `values_and_memo` of the same call.
    """
    if call.layout is Layout.TRIANGLE and kernel.orders[0] != kernel.orders[1]:
        cotangent = symmetrised(cotangent)
    paths, (values, in_x, in_y, parameters, _) = _differentiate(call, kernel, cotangent, wanted, memo)
    if parameters is not None:
        parameters *= -kernel.exponent_scale(FLOAT64 if kernel.is_auto else call.dtype) / kernel.rbf_scale
    in_x, in_y = (
        None if gradient is None else _in_given_points(call, kernel, batch, own, gradient)
        for batch, own, gradient in ((call.x, paths.x, in_x), (call.y, paths.y, in_y))
    )
    result = Gradients(values, in_x, in_y, parameters)
    if call.checks:
        _check(call, paths, kernel, result)
    return result if call.checks or cotangent is None else mark_nan_in_all_pairs(call, result, cotangent)


def static_gram_gradients(call: Call, kernel: Scheme) -> Gradients:
    """The gradient in the given matrices is `x`, in their shape."""
    paths, result = _differentiate(call, kernel, None, _ALIGNMENT)
    result = result._replace(x=result.x.astype(call.dtype, copy=False))
    if call.checks:
        _check(call, paths, kernel, result)
    return result


def _differentiate(
    call: Call, kernel: Scheme, cotangent: Array | None, wanted: Wanted, memo: Array | None = None
) -> tuple[Call, Gradients]:
    """The transformed paths, and the gradients in those."""
    if not kernel.is_auto:
        return _fixed(call, kernel, cotangent, wanted)
    ladder, skipped = Ladder(call, kernel), None
    if memo is not None:
        return _auto(ladder, ladder.solutions_in(memo), cotangent, wanted)
    if cotangent is not None:  # a pair of no weight is not refused
        skipped = ladder.xp.ascontiguousarray(cotangent == 0)
        skipped = skipped & skipped.T.copy() if call.layout is Layout.TRIANGLE else skipped
    paths, result = _auto(ladder, ladder.solutions(skipped), cotangent, wanted)
    return paths, result if skipped is None else result._replace(values=ladder.xp.where(skipped, 0, result.values))


def _fixed(call: Call, kernel: Scheme, cotangent: Array | None, wanted: Wanted) -> tuple[Call, Gradients]:
    paths, sweep = kernel.paths(call)._replace(checks=False), kernel.sweep(call.dtype, rescaled=kernel.normalize)
    if not kernel.normalize:
        return paths, _swept(paths, sweep, cotangent, wanted)
    if is_truncated := isinstance(kernel.rule, Truncated):
        paths = paths.widened()
    calls = [paths, *(paths.with_itself(each) for each in (paths.x, paths.y) if paths.layout is not Layout.TRIANGLE)]
    plain = sweep._replace(output=Output.VALUE)
    require_budget_for_all([(each, plain) for each in _differentiated(calls, wanted)], wanted)
    values = [each.values(sweep, FLOAT64) for each in calls]
    if kernel.by_level:
        return paths, _by_level(calls, values, kernel, plain, cotangent, wanted)
    if is_truncated:
        solved = [_of_raw(*each, plain) for each in zip(calls, values, strict=True)]
    else:
        solved = [_Solved(own, partial(_swept, each, sweep)) for each, own in zip(calls, values, strict=True)]
    return paths, _normalized(solved, cotangent, wanted)


def _of_raw(paths: Call, values: Array, sweep: Sweep) -> _Solved:
    """For a rule that is not rescaled."""
    slopes = 1 / np.hypot(values, 1)
    return _Solved(np.arcsinh(values), lambda weights, wanted: _swept(paths, sweep, weights * slopes, wanted))


def _by_level(
    calls: list[Call], levels: list[Array], kernel: Scheme, sweep: Sweep, cotangent: Array | None, wanted: Wanted
) -> Gradients:
    """The mean of the normalised levels, with a backward pass for each."""
    paths, xp, count = calls[0], calls[0].engine.xp, levels[0].shape[-1]
    own = own_levels(paths, kernel, *(levels[1:] or [levels[0].diagonal().T] * 2))
    totals: list[Array] = [None] * 3
    for level in range(1, count):
        values = [each[..., level].copy() for each in (levels[0], *own)]
        if len(calls) == 1:
            xp.fill_diagonal(values[0], values[1])
        one = sweep._replace(rule=sweep.rule.learning(float(level), None))
        parts = _normalized([_of_raw(*each, one) for each in zip(calls, values, strict=False)], cotangent, wanted)[1:4]
        totals = [part if total is None else total + part for total, part in zip(totals, parts, strict=True)]
    values = mean_ratio(levels[0], own[0] if paths.layout is Layout.PAIRED else own[0][:, None], own[1])
    return Gradients(values, *(None if total is None else total / count for total in totals))


def _auto(ladder: Ladder, solutions: list[Solution], cotangent: Array | None, wanted: Wanted) -> tuple[Call, Gradients]:
    climbs = [_Climb(ladder, each, wanted) for each in solutions]
    if ladder.waits:
        sweeps = [sweep for each in _differentiated(climbs, wanted) for sweep in each.sweeps]
        require_budget_for_all([sweep[1:] for sweep in sweeps], wanted)
    if ladder.kernel.normalize:
        return ladder.paths(), _normalized([_Solved(each.values, each.gradients) for each in climbs], cotangent, wanted)
    return ladder.paths(), climbs[0].gradients(cotangent, wanted)


class _Climb:
    """A solution's gradients: each pair's is that of the rung that solved it."""

    def __init__(self, ladder: Ladder, solution: Solution, wanted: Wanted) -> None:
        self._ladder, self._solution, self.values = ladder, solution, solution.values
        # If nothing has to be known beforehand, a GPU sweeps the first rung while the host prepares the others.
        sweeps = self._prepared(wanted)
        self.sweeps: Iterable[_RungSweep] = list(sweeps) if ladder.waits or ladder.kernel.normalize else sweeps

    def _prepared(self, wanted: Wanted) -> Iterator[_RungSweep]:
        ladder, solution = self._ladder, self._solution
        for number, rung in enumerate(ladder.rungs):
            if (selection := ladder.selection(mask := solution.rungs == number, rung)) is None:
                continue
            call, sweep = ladder.sweep_of(rung, solution.side, selection)
            if number > 0 and not ladder.waits and least_budget(call, sweep, wanted) > call.budget:
                # Most likely no pair needs this rung. If one does, a call that waits refuses it.
                self.values = ladder.xp.where(mask, np.nan, self.values)
            else:
                yield rung, call, sweep

    def gradients(self, weights: Array | None, wanted: Wanted) -> Gradients:
        ladder, xp, side = self._ladder, self._ladder.xp, self._solution.side
        sides = (0, 1) if side is None else (side, side)
        tables = [(ladder.paths().x, ladder.paths().y)[each].points.shape for each in sides]
        if ladder.kernel.cost is GIVEN_INCREMENTS:
            tables[0] = (ladder.call.x.size, *ladder.call.matrix_shape)
        total = zeroed_totals(ladder.call.engine, *tables, (*self.values.shape, 2) if self.values.ndim == 1 else (2,))
        weights_for = cache(partial(self._weights_for, weights))
        for rung, call, sweep in self.sweeps:
            _, *parts = _swept(call, sweep, weights_for(rung.is_rescaled), wanted)
            for at, part in enumerate(parts):
                if wanted[at] and rung.cuts and at < 2:
                    _, firsts, pieces = ladder.cuts[sides[at]]
                    part = call.engine.sum_runs(part, firsts, pieces) / xp.maximum(pieces, 1)[:, None]
                if wanted[at]:
                    xp.add(total(at), part, out=total(at))
        return Gradients(self.values, *(total(at) if wants else None for at, wants in enumerate(wanted[:3])))

    def _weights_for(self, weights: Array | None, is_rescaled: bool) -> Array | None:
        """A rescaled rule differentiates the inverse hyperbolic sine of the kernel, and any other the kernel."""
        if is_rescaled == self._ladder.kernel.normalize:
            return weights
        slopes = np.hypot(self.values, 1) if is_rescaled else 1 / np.cosh(self.values)
        return slopes if weights is None else weights * slopes


def _differentiated(cross_and_own: Sequence[_Part], wanted: Wanted) -> list[_Part]:
    needs = True, wanted.x or wanted.parameters, wanted.y or wanted.parameters
    return [each for each, is_needed in zip(cross_and_own, needs, strict=False) if is_needed]


def _swept(paths: Call, sweep: Sweep, weights: Array | None, wanted: Wanted) -> Gradients:
    weights = None if weights is None else weights.astype(paths.dtype, copy=False)
    if sweep.cost.kind.is_matrix:
        return Gradients(*alignments(paths, sweep, paths.matrix_shape, weights)[:2])
    return (paired_gradients if paths.layout is Layout.PAIRED else all_pairs_gradients)(paths, sweep, weights, wanted)


def _normalized(solved: list[_Solved], cotangent: Array | None, wanted: Wanted) -> Gradients:
    """From the pairs and, unless those are a triangle, the paths of x and of y with themselves."""
    cross, *own = solved
    xp, is_paired = namespace(cross.values), cross.values.ndim == 1
    logs = with_own_values(*(each.values for each in solved))
    values, weights = rescaled_ratio(*logs), 1.0 if cotangent is None else cotangent
    counts = np.isfinite(values)
    slopes, shares = (xp.where(counts, weights * each, 0) for each in (rescaled_ratio(*logs, slope=True), values))
    if not own:
        # The normalised diagonal is always 1, which leaves its pairs free to stand for the norms.
        xp.fill_diagonal(shares, 0)
        xp.fill_diagonal(slopes, _norm_slopes(shares.sum(axis=0) + shares.sum(axis=1), logs[2]))
    result = cross.gradients(slopes, wanted)
    parameters = result.parameters
    for side, (solution, gradient) in enumerate(zip(own, (result.x, result.y), strict=False)):
        if gradient is None and parameters is None:
            continue
        own_slopes = _norm_slopes(shares if is_paired else shares.sum(axis=1 - side), solution.values)
        term = solution.gradients(own_slopes, Wanted(gradient is not None, gradient is not None, wanted.parameters))
        if gradient is not None:
            gradient += term.x + term.y
        if parameters is not None:
            parameters += term.parameters if is_paired else term.parameters.sum(axis=0)
    return result._replace(values=values)


def _norm_slopes(shares: Array, own_values: Array) -> Array:
    """The derivative of a path's weighted sum of normalised kernels, its share, in its value with itself."""
    return namespace(shares).where(shares != 0, shares / (-2 * np.tanh(own_values)), 0)


def _in_given_points(call: Call, kernel: Scheme, batch: Batch, paths: Batch, gradient: Array) -> Array:
    """From a gradient in the transformed points, or for the linear kernel in their steps."""
    if kernel.cost is LINEAR_INCREMENTS:
        # No step leaves a path's last point, so nothing passes from one path to the next.
        in_steps, gradient = gradient, 0 - gradient
        gradient[1:] += in_steps[:-1]
    if not kernel.transform.is_identity:
        gradient = call.engine.pull_back(batch, kernel.transform, paths, gradient)
    return gradient.astype(call.dtype, copy=False)


def _check(call: Call, paths: Call, kernel: Scheme, result: Gradients) -> None:
    warn_if_coarse(paths, kernel)
    require_finite(call, kernel, result.values)
    for gradient in result[1:]:
        if gradient is not None and not namespace(gradient).isfinite(gradient.astype(call.dtype, copy=False)).all():
            remedy = "" if call.dtype == FLOAT64 else ', or pass dtype="float64"'
            raise OverflowError(
                f"The signature kernel's gradient overflows {call.dtype}. Scale the input down{remedy}."
            )
