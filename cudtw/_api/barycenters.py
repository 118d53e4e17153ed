"""Averages of series."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from .._algorithms.barycenters import barycenter
from .._core.arrays import Array, Series
from .._input.calls import Options
from .._measures.families import SlackOption
from .._measures.registry import as_distance
from .._measures.soft_dtw import SoftDTW
from .docs import documented


@documented
def dtw_barycenter(
    X: Series,
    *,
    weights: ArrayLike | None = None,
    init: ArrayLike | None = None,
    barycenter_length: int | None = None,
    max_iter: int = 30,
    tol: float = 1e-5,
    metric: str = "dtw",
    metric_params: Mapping[str, Any] | None = None,
    cost: str = "sqeuclidean",
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    slack: SlackOption = 0,
    independent_channels: bool = False,
    memory_budget: int | None = None,
    x_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> Array:
    """DTW barycenter averaging: a ``z`` that minimises ``sum_k weights[k] * dtw(z, X[k])**2`` (Petitjean et al., 2011).

    Each step sets ``z[i]`` to the weighted mean of all the points that `dtw_path` matches with it. No step makes the
    sum greater, and they end at a local minimum near their start.

    Parameters
    ----------
    $collection
    $averaging_start
    max_iter : int, default=30
        The most steps.
    tol : float, default=1e-5
        Stop once a step has lowered the objective by no more than this share of its size.
    $averaging_metric
    $averaging_cost
    $band
    $slack
    $averaging_options

    Returns
    -------
    barycenter : array of shape (L, d)

    Examples
    --------
    >>> from cudtw import dtw_barycenter
    >>> dtw_barycenter([[0, 4, 0, 0, 0], [0, 0, 0, 6, 0]], init=[0, 0, 3, 0, 0]).ravel()
    array([0., 0., 5., 0., 0.])
    """
    measure = as_distance(
        metric, metric_params, sakoe_chiba_radius, itakura_max_slope, cost, slack, independent_channels
    )
    options = Options(x_lengths, None, dtype, device, n_jobs, check_finite, memory_budget)
    return barycenter(measure, X, weights, init, barycenter_length, max_iter, tol, options)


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

    The problem is not convex (Cuturi and Blondel, 2017): L-BFGS finds a local minimum near its start.

    Parameters
    ----------
    $collection
    $gamma
    $averaging_start
    max_iter : int, default=50
        The most steps of L-BFGS.
    tol : float, default=1e-6
        Stop after a step that lowers the objective by no more than this share of its size. It is made smaller
        for series that differ very little beside ``gamma``.
    $averaging_cost
    $band
    $averaging_options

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
    measure = SoftDTW.of(sakoe_chiba_radius, itakura_max_slope, cost, gamma)
    options = Options(x_lengths, None, dtype, device, n_jobs, check_finite, memory_budget)
    return barycenter(measure, X, weights, init, barycenter_length, max_iter, tol, options)
