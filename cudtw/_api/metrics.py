"""Any distance, by its name."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from .._algorithms.paired import accumulated, paired_values, path_and_distance
from .._algorithms.pairwise.matrix import all_pairs_matrix
from .._core.arrays import Array, Series
from .._core.results import PathAndDistance
from .._input.calls import Options
from .._input.replays import recordable
from .._measures.families import SlackOption
from .._measures.registry import as_metric
from .cost import Cost
from .docs import documented


@recordable
@documented
def distance(
    x: Series,
    y: Series,
    metric: str = "dtw",
    *,
    metric_params: Mapping[str, Any] | None = None,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    slack: SlackOption = 0,
    independent_channels: bool = False,
    cost: str | Cost = "sqeuclidean",
    memory_budget: int | None = None,
    x_lengths: ArrayLike | None = None,
    y_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> Array:
    """The distance between two series, or between those of two batches in order, under the measure that you name.

    Parameters
    ----------
    $pair
    $metric
    $warping
    $memory_budget
    $options

    Returns
    -------
    distance : scalar, or array of shape (B,)

    Examples
    --------
    >>> from cudtw import distance
    >>> float(distance([0, 0, 3], [0, 5]))
    2.0
    >>> float(distance([0, 0, 3], [0, 5], "soft_dtw", metric_params={"gamma": 0, "warp_penalty": 0.5}))
    4.5
    """
    measure = as_metric(metric, metric_params, sakoe_chiba_radius, itakura_max_slope, cost, slack, independent_channels)
    options = Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite, memory_budget)
    return paired_values(measure, x, y, options)


@recordable
@documented
def cdist(
    X: Series,
    Y: Series | None = None,
    metric: str = "dtw",
    *,
    metric_params: Mapping[str, Any] | None = None,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    slack: SlackOption = 0,
    independent_channels: bool = False,
    cost: str | Cost = "sqeuclidean",
    out: Array | None = None,
    progress: bool = False,
    memory_budget: int | None = None,
    x_lengths: ArrayLike | None = None,
    y_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> Array:
    """`distance` between every series of ``X`` and every series of ``Y``.

    Parameters
    ----------
    $collection
    $second_collection
    $metric
    $warping
    $out
    $progress
    $memory_budget
    $options

    Returns
    -------
    distances : array of shape (len(X), len(Y))

    Examples
    --------
    >>> from cudtw import cdist
    >>> cdist([[0, 0, 3], [0, 5]], metric="soft_dtw", metric_params={"gamma": 0.1, "divergence": True}).round(1)
    array([[0. , 4.1],
           [4.1, 0. ]])
    """
    measure = as_metric(metric, metric_params, sakoe_chiba_radius, itakura_max_slope, cost, slack, independent_channels)
    options = Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite, memory_budget)
    return all_pairs_matrix(measure, X, Y, options, out, progress)


@documented
def alignment_path(
    x: Series,
    y: Series,
    metric: str = "dtw",
    *,
    metric_params: Mapping[str, Any] | None = None,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    slack: SlackOption = 0,
    independent_channels: bool = False,
    cost: str | Cost = "sqeuclidean",
    memory_budget: int | None = None,
    x_lengths: ArrayLike | None = None,
    y_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> PathAndDistance:
    """`distance`, and the pairs of points that its best path matches. Ties are broken as in `dtw_path`.

    "soft_dtw" and "sharp_dtw" take all paths into account, and give the most probable one.

    Parameters
    ----------
    $pair
    $metric
    $warping
    $memory_budget
    $options

    Returns
    -------
    path : int array of shape (L, 2), or a list of them if either argument is a batch
        As from `dtw_path`. "erp", "edr" and "lcss" leave points out, and list only those that they pair.
        "ddtw" leaves out both ends of each series. "msm" on several channels has a path for each.
    distance : scalar, or array of shape (B,)

    Examples
    --------
    >>> from cudtw import alignment_path
    >>> x, y = [0, 0, 1], [0, 1, 1]
    >>> alignment_path(x, y).path.tolist()
    [[0, 0], [1, 0], [2, 1], [2, 2]]
    >>> alignment_path(x, y, "soft_dtw", metric_params={"warp_penalty": 1}).path.tolist()
    [[0, 0], [1, 1], [2, 2]]
    """
    measure = as_metric(metric, metric_params, sakoe_chiba_radius, itakura_max_slope, cost, slack, independent_channels)
    options = Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite, memory_budget)
    return path_and_distance(measure, x, y, options)


@documented
def accumulated_cost(
    x: Series,
    y: Series,
    metric: str = "dtw",
    *,
    metric_params: Mapping[str, Any] | None = None,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    slack: SlackOption = 0,
    independent_channels: bool = False,
    cost: str | Cost = "sqeuclidean",
    x_lengths: ArrayLike | None = None,
    y_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> Array:
    """The table that `distance` fills: for each cell, the least total of a path that ends there.

    The totals are those before any root or division. "lcss" counts its matches, and "soft_dtw" has soft minimums.

    Parameters
    ----------
    $pair
    $metric
    $warping
    $options

    Returns
    -------
    totals : array of shape (len(x), len(y)), or (B, ...) if either argument is a batch
        It is +inf outside a band, on padding, and wherever else no path ends. With ``independent_channels``, and for
        "msm" on several channels, each pair has a table for each channel.

    Examples
    --------
    >>> from cudtw import accumulated_cost
    >>> accumulated_cost([0, 1, 3], [0, 2, 5], sakoe_chiba_radius=1)
    array([[ 0.,  4., inf],
           [ 1.,  1., 17.],
           [inf,  2.,  5.]])
    """
    measure = as_metric(metric, metric_params, sakoe_chiba_radius, itakura_max_slope, cost, slack, independent_channels)
    return accumulated(measure, x, y, Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite))
