"""The silhouette of a clustering."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from .._algorithms.silhouette import silhouette
from .._core.arrays import Series
from .._core.checks import flag
from .._input.calls import Options
from .._measures.families import SlackOption, Warping, non_negative
from .._measures.registry import as_distance
from .cost import Cost
from .docs import documented


@documented
def silhouette_score(
    X: Series,
    labels: ArrayLike,
    *,
    metric: str = "dtw",
    metric_params: Mapping[str, Any] | None = None,
    gamma: float = 1.0,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    slack: SlackOption = 0,
    independent_channels: bool = False,
    cost: str | Cost = "sqeuclidean",
    squared: bool = False,
    progress: bool = False,
    x_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
) -> float:
    """The mean over the series of ``(b - a) / max(a, b)``, from -1 to 1, where greater is better (Rousseeuw, 1987).

    ``a`` is a series' mean distance to the others of its cluster, and ``b`` that to the nearest other cluster.
    A series alone in its cluster counts as 0. Only one sum is kept for each series and cluster, never the matrix.
    With ``metric="precomputed"``, ``X`` is that matrix, as from `cdist`, and may be a memory map.

    Parameters
    ----------
    $collection
    labels : array-like of shape (n,)
        Each series' cluster. There must be at least 2 clusters, and fewer than there are series.
    $distance_metric
    gamma : float, default=1.0
        The smoothing of "soft_dtw", unless ``metric_params`` has it. Setting both is an error. "dtw" ignores it.
    $warping
    $squared
    $progress
    $own_lengths
    $where

    Returns
    -------
    score : float

    Examples
    --------
    >>> from cudtw import silhouette_score
    >>> X = [[0, 5, 0, 0], [0, 0, 5, 0], [0, -5, 0, 0], [0, 0, -5, 0]]
    >>> silhouette_score(X, [0, 0, 1, 1]), silhouette_score(X, [0, 1, 0, 1])
    (1.0, -0.5)
    """
    others: dict[str, Any] = {"gamma": gamma} if non_negative(gamma, "gamma") != 1 and metric != "dtw" else {}
    others |= {"squared": True} if flag(squared, "squared") else {}
    keywords = sakoe_chiba_radius, itakura_max_slope, cost, slack, independent_channels
    if isinstance(metric, str) and metric == "precomputed":
        if metric_params or others or x_lengths is not None or Warping(*keywords) != Warping():
            raise ValueError('metric="precomputed" takes no metric_params, band, cost, lengths or other such option.')
        return silhouette(None, X, labels, Options(), progress)
    if not (measure := as_distance(metric, metric_params, *keywords, **others)).is_smooth:
        measure.require_distances("A silhouette")
    return silhouette(measure, X, labels, Options(x_lengths, None, dtype, device, n_jobs), progress)
