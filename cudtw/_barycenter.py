"""Soft-DTW barycenters, one or many at a time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._arrays import Array, Series, running_starts
from ._batch import MAX_LENGTH, Batch
from ._call import Call, Options, as_budget, opened
from ._checks import one_of, real_number, whole_number
from ._docs import documented
from ._gradients import Sharing, shared_gradients
from ._job import Layout, Measure
from ._lbfgs import minimize
from ._loss import soft_measure
from ._measuring import as_batch
from ._reading import Given, read_collection, read_single, read_weights


@documented
def soft_dtw_barycenter(
    X: Series,
    gamma: float = 1.0,
    *,
    weights: ArrayLike | None = None,
    init: ArrayLike | None = None,
    barycenter_length: int | None = None,
    max_iter: int = 50,
    tol: float = 1e-6,
    cost: str = "sqeuclidean",
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    memory_budget: int | None = None,
    x_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> Array:
    """An average that keeps the series' shape: a ``z`` that minimises ``sum_k weights[k] * soft_dtw(z, X[k])``.

    The problem is not convex (Cuturi and Blondel, 2017): L-BFGS finds a local minimum near ``init``.

    Parameters
    ----------
    $collection
    $gamma
    weights : array-like of shape (n,), optional
        A non-negative weight for each series. By default all are 1.
    init : array-like of shape (L,) or (L, d), optional
        Where to start. By default the weighted mean of the series, each stretched to the barycenter's length.
    $barycenter_length
    max_iter : int, default=50
        The most steps of L-BFGS.
    tol : float, default=1e-6
        Stop after a step that lowers the objective by no more than this share of its size.
    $averaging_cost
    $band
    $memory_budget
    x_lengths : array-like of int, optional
        The length of each series. The rows beyond it are ignored, whatever they hold.
    $where
    check_finite : bool, default=True
        Raise for NaN or inf in a series. With False they give a barycenter of NaN.

    Returns
    -------
    barycenter : array of shape (L, d)

    Examples
    --------
    >>> from cudtw import soft_dtw_barycenter
    >>> peaks = [[0, 4, 0, 0, 0], [0, 0, 0, 4, 0]]
    >>> abs(soft_dtw_barycenter(peaks, gamma=0.1, init=[0, 0, 3, 0, 0]).ravel().round(2))
    array([0., 0., 4., 0., 0.])
    """
    given = read_collection(X, "X")
    if given.shape[0] == 0:
        raise ValueError("X is empty: a barycenter needs at least one series.")
    shares = read_weights(weights, "weights", given.shape[0])
    effort = Effort(
        whole_number(max_iter, "max_iter", least=0), real_number(tol, "tol", least=0), as_budget(memory_budget)
    )
    options = Options(x_lengths, None, dtype, device, n_jobs, check_finite)
    repeats = 3 * effort.max_iter / given.shape[0]
    with opened(given, given, Layout.ALL_PAIRS, options, repeats) as (call, caller):
        measure = averaging_measure(gamma, call.dtype, cost, sakoe_chiba_radius, itakura_max_slope)
        if init is None:
            start = _mean(call, shares, stated_or_median_length(barycenter_length, call.x, shares))
        else:
            start = initial_barycenters(read_single(init, "init"), barycenter_length, call)
        (barycenter,) = barycenters(call, measure, start, np.zeros(call.x.size, int), shares, effort)
        if not call.checks:
            barycenter = call.engine.xp.where((call.x.lengths > 0).all(), barycenter, np.nan)
        return caller.array(barycenter)


class Effort(NamedTuple):
    max_iter: int
    tol: float
    budget: int


def averaging_measure(gamma: float, dtype: np.dtype, cost: str, radius: int | None, slope: float | None) -> Measure:
    return soft_measure(gamma, dtype, one_of(cost, "cost", "sqeuclidean"), radius, slope)


def stated_or_median_length(barycenter_length: int | None, series: Batch, weights: np.ndarray) -> int:
    if barycenter_length is not None:
        return whole_number(barycenter_length, "barycenter_length", least=1, most=MAX_LENGTH)
    return max(round(float(np.median(series.known_lengths()[weights > 0]))), 1)


def initial_barycenters(init: Given, barycenter_length: int | None, call: Call) -> Array:
    """The user's starting points as a (k, L, d) array on the call's device."""
    if init.shape[2] != call.x.channels:
        raise ValueError(f"init has {init.shape[2]} channels, but X has {call.x.channels}.")
    batch = as_batch(init, call.dtype).moved(call.engine.put)
    return batch.resampled(stated_or_median_length(barycenter_length, batch, np.ones(batch.size)))


def barycenters(
    call: Call, measure: Measure, start: Array, labels: np.ndarray, weights: np.ndarray, effort: Effort
) -> Array:
    """Move each `start[k]` to a barycenter of the series of `call.x` that have label k. One sweep serves them all."""
    engine, (count, length, channels) = call.engine, start.shape
    # Weights that add up to 1 for each label make the first step's scale, and the range of the values, the same.
    totals = np.bincount(labels, weights, count)
    shares = weights / np.where(totals > 0, totals, 1)[labels]
    members = np.flatnonzero(shares > 0)
    members = members[np.lexsort((-call.x.bounds[members], labels[members]))]
    placeholder = Batch.stacked(start)
    selections: dict[bytes, tuple[Batch, Batch, Sharing]] = {}

    def select(running: np.ndarray) -> tuple[Batch, Batch, Sharing]:
        chosen = members[running[labels[members]]]
        limits = running_starts(np.bincount(labels[chosen], minlength=count))
        return placeholder.take(labels[chosen]), call.x.take(chosen), Sharing(limits, engine.put(shares[chosen]))

    def objective(points: Array, running: np.ndarray) -> tuple[Array, Array]:
        is_first = not selections
        if running.tobytes() not in selections:
            selections.clear()
            selections[running.tobytes()] = select(running)
        centers, series, sharing = selections[running.tobytes()]
        centers = centers._replace(points=points.astype(call.dtype).reshape(-1, channels))
        job = call._replace(x=centers, y=series, layout=Layout.PAIRED).job(measure)
        values, gradients = shared_gradients(engine, job, sharing, effort.budget)
        if is_first:  # later, a value that is not finite only means that a step was too long
            call.require_finite(job, values)
        return engine.sum_rows(values[:, None], sharing.weights, sharing.limits)[:, 0], gradients.reshape(count, -1)

    # A point is matched with up to (length + T) / length points of a series, each adding 2 to the curvature.
    mean_lengths = np.bincount(labels, shares * call.x.bounds, count)
    first_scale = engine.put(length / (2 * (length + mean_lengths)))
    best = minimize(objective, start.reshape(count, -1).astype(np.float64), first_scale, effort.max_iter, effort.tol)
    return best.reshape(start.shape).astype(call.dtype)


def _mean(call: Call, weights: np.ndarray, length: int) -> Array:
    rows = call.engine.xp.ascontiguousarray(call.x.resampled(length)).reshape(call.x.size, -1)
    mean = call.engine.sum_rows(rows, call.engine.put(weights / weights.sum()), np.array([0, call.x.size]))
    return mean.reshape(1, length, -1).astype(call.dtype)
