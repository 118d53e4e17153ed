"""Soft-DTW: its value, gradient and expected alignment."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._arrays import Array, Series
from ._band import as_band
from ._batch import Batch, number_points
from ._call import Call, Options, all_pairs, paired
from ._checks import flag, real_number
from ._docs import documented
from ._dtw import as_cost
from ._gradients import Sharing, as_budget, require_budget, shared_gradients, zeros_like
from ._job import HardMin, Measure, SoftMin, Targets, gamma_range, path_sum_parameters


class ValueAndGrad(NamedTuple):
    """A value and its gradients, each shaped like its argument."""

    value: Array
    grad_x: Array
    grad_y: Array


class AlignmentAndValue(NamedTuple):
    """The probability that a path visits each cell, and the value."""

    alignment: Array
    value: Array


@documented
def soft_dtw(
    x: Series,
    y: Series,
    gamma: float = 1.0,
    *,
    divergence: bool = False,
    cost: str = "sqeuclidean",
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    x_lengths: ArrayLike | None = None,
    y_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> Array:
    """Soft-DTW: ``-gamma * log(sum over paths of exp(-cost of the path / gamma))`` (Cuturi and Blondel, 2017).

    The value can be negative, and is not 0 for equal series: every path adds to the sum, so it lies below the
    cheapest path's cost by up to ``gamma * log(number of paths)``. No root is taken. For something that behaves
    like a squared distance, use ``divergence=True`` (Blondel, Mensch and Vert, 2021).

    Parameters
    ----------
    $pair
    $gamma
    $divergence
    $cost
    $band
    $options

    Returns
    -------
    value : scalar, or array of shape (B,) if either argument is a batch

    Examples
    --------
    >>> from cudtw import soft_dtw
    >>> round(float(soft_dtw([0, 0], [0, 0])), 4)  # three paths of cost 0
    -1.0986
    >>> float(soft_dtw([0, 0], [0, 0], divergence=True))
    0.0
    """
    with paired(x, y, Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite)) as (call, caller):
        measure = soft_measure(gamma, call.dtype, cost, sakoe_chiba_radius, itakura_max_slope)
        return caller.per_pair(soft_values(call, measure, flag(divergence, "divergence")))


@documented
def cdist_soft_dtw(
    X: Series,
    Y: Series | None = None,
    gamma: float = 1.0,
    *,
    divergence: bool = False,
    cost: str = "sqeuclidean",
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    x_lengths: ArrayLike | None = None,
    y_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> Array:
    """`soft_dtw` between every series of ``X`` and every series of ``Y``.

    Parameters
    ----------
    $collection
    $second_collection
    $gamma
    $divergence
    $cost
    $band
    $options

    Returns
    -------
    values : array of shape (len(X), len(Y))

    Examples
    --------
    >>> from cudtw import cdist_soft_dtw
    >>> cdist_soft_dtw([[1, 3, 0, 2], [0, 1, 2, 3, 1]], divergence=True).round(3)
    array([[0.   , 4.033],
           [4.033, 0.   ]])
    """
    with all_pairs(X, Y, Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite)) as (call, caller):
        measure = soft_measure(gamma, call.dtype, cost, sakoe_chiba_radius, itakura_max_slope)
        return caller.array(soft_values(call, measure, flag(divergence, "divergence")))


@documented
def soft_dtw_value_and_grad(
    x: Series,
    y: Series,
    gamma: float = 1.0,
    *,
    divergence: bool = False,
    cost: str = "sqeuclidean",
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    memory_budget: int | None = None,
    x_lengths: ArrayLike | None = None,
    y_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> ValueAndGrad:
    """`soft_dtw` and its gradients: ``grad_x[i] = 2 * sum_j alignment[i, j] * (x[i] - y[j])``.

    Parameters
    ----------
    $pair
    $gamma
    $divergence
    $cost
    $band
    $memory_budget
    $options

    Returns
    -------
    value : scalar, or array of shape (B,) if either argument is a batch
    grad_x, grad_y : arrays, or lists of arrays, shaped like ``x`` and ``y``
        Zero on padding. One series against a batch gets the gradient of the sum of the values.

    Examples
    --------
    >>> from cudtw import soft_dtw_value_and_grad
    >>> soft_dtw_value_and_grad([0, 0, 3], [0, 5], gamma=0).grad_x
    array([ 0.,  0., -4.])
    """
    with paired(x, y, Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite)) as (call, caller):
        measure = soft_measure(gamma, call.dtype, cost, sakoe_chiba_radius, itakura_max_slope)
        budget, divergence = as_budget(memory_budget), flag(divergence, "divergence")
        values, grad_x, grad_y = _gradients(call, measure, budget)
        if divergence:
            for batch, gradient in ((call.x, grad_x), (call.y, grad_y)):
                own_values, in_first, in_second = _gradients(call.with_itself(batch), measure, budget)
                uses = len(values) if batch.size == 1 else 1
                gradient -= (in_first + in_second) * (uses / 2)
                values = values - own_values / 2
        if not call.checks:
            _spoil(call, call.x, grad_x, values)
            _spoil(call, call.y, grad_y, values)
        return ValueAndGrad(
            caller.per_pair(values),
            caller.x.shaped_like(caller.array(grad_x)),
            caller.y.shaped_like(caller.array(grad_y)),
        )


@documented
def soft_dtw_alignment(
    x: Series,
    y: Series,
    gamma: float = 1.0,
    *,
    divergence: bool = False,
    cost: str = "sqeuclidean",
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    memory_budget: int | None = None,
    x_lengths: ArrayLike | None = None,
    y_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> AlignmentAndValue:
    """The expected alignment of `soft_dtw`: its derivative in the cost of matching ``x[i]`` with ``y[j]``.

    That is the probability that a path visits cell ``(i, j)``. With ``gamma=0`` it marks the best path, and ties
    go to the diagonal. ``divergence`` changes the value only.

    Parameters
    ----------
    $pair
    $gamma
    $divergence
    $cost
    $band
    $memory_budget
    $options

    Returns
    -------
    alignment : array of shape (n, m), or (B, n, m) if either argument is a batch
        Zero beyond each pair's own lengths.
    value : scalar, or array of shape (B,)

    Examples
    --------
    >>> from cudtw import soft_dtw_alignment
    >>> soft_dtw_alignment([0, 0], [0, 0]).alignment.round(3)
    array([[1.   , 0.333],
           [0.333, 1.   ]])
    """
    with paired(x, y, Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite)) as (call, caller):
        measure = soft_measure(gamma, call.dtype, cost, sakoe_chiba_radius, itakura_max_slope)
        job, budget, xp = call.job(measure), as_budget(memory_budget), call.engine.xp
        divergence = flag(divergence, "divergence")
        require_budget(call.engine, job, budget)
        alignment = xp.zeros((job.pair_count, caller.x.shape[1], caller.y.shape[1]), call.dtype)
        values = call.engine.gradients(job, Targets(alignment=alignment), budget)
        call.require_finite(job, values)
        if divergence:
            values = soft_values(call, measure, divergence=True)
        if not call.checks:
            xp.copyto(alignment, call.dtype.type(np.nan), where=xp.isnan(values)[:, None, None])
        return AlignmentAndValue(caller.per_pair(alignment), caller.per_pair(values))


def soft_measure(gamma: float, dtype: np.dtype, cost: str, radius: int | None, slope: float | None) -> Measure:
    least, most = gamma_range(dtype)
    gamma = real_number(gamma, "gamma", least=0, most=most)
    rule = HardMin() if gamma == 0 else SoftMin(*path_sum_parameters(max(gamma, least), dtype))
    return Measure(rule, as_cost(cost), as_band(radius, slope))


def less_self_values(cross: Array, of_x: Array, of_y: Array) -> Array:
    """The divergence. On the logarithms of a kernel, it is that kernel's normalisation."""
    return cross - (of_x + of_y) / 2


def soft_values(call: Call, measure: Measure, divergence: bool) -> Array:
    if not divergence:
        return call.values(measure)
    return call.against_self_values(measure, less_self_values)


def _gradients(call: Call, measure: Measure, budget: int) -> tuple[Array, Array, Array]:
    """The values, and the gradients as tables like the batches' points."""
    engine, job = call.engine, call.job(measure)
    grad_x, grad_y = zeros_like(engine, call.x), zeros_like(engine, call.y)
    if call.x.size == call.y.size:
        require_budget(engine, job, budget)
        values = engine.gradients(job, Targets(grad_x, grad_y), budget)
    else:
        side, single, other = ("x", grad_x, grad_y) if call.x.size == 1 else ("y", grad_y, grad_x)
        sharing = Sharing(side, np.array([0, job.pair_count]), engine.xp.ones(job.pair_count))
        values, (total,) = shared_gradients(engine, job, sharing, budget, other)
        single.points[: len(total)] = total
    call.require_finite(job, values)
    return values, grad_x.points, grad_y.points


def _spoil(call: Call, batch: Batch, gradient: Array, values: Array) -> None:
    """Make the gradient NaN where the value is: a zero there would pass for a result."""
    xp = call.engine.xp
    spoilt = xp.isnan(values).any(keepdims=True) if batch.size == 1 else xp.isnan(values)
    series, position = number_points(gradient, batch.bounds)
    rows = batch.starts[series] + position
    gradient[rows] = xp.where(spoilt[series, None], np.nan, gradient[rows])
