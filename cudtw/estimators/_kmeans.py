"""k-means under soft-DTW and under DTW."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._algorithms.measure import Measure
from .._api.docs import documented
from .._core.arrays import Series
from .._measures.families import SlackOption
from .._measures.soft_dtw import SoftDTW
from ._kmeans_base import KMeans


@documented
@dataclass(eq=False, repr=False)
class SoftDTWKMeans(KMeans):
    """k-means with `soft_dtw` as the cost and `soft_dtw_barycenter` as the mean (Cuturi and Blondel, 2017).

    It minimises ``sum_i weight[i] * min_k soft_dtw(center[k], X[i])``. ``X`` is ``(n, T)``, ``(n, T, d)`` or a
    list of series, and trailing all-NaN rows are padding. New series may have other lengths, unless both they and
    the training series are 2-D. A cluster that becomes empty restarts from the series farthest from its centre.
    k-means++ draws by the soft-DTW divergence, since soft-DTW itself can be negative.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    $gamma
    $kmeans
    $band
    $kmeans_options

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, L, d)
    labels_ : ndarray of shape (n,)
    inertia_ : float
        The weighted sum of each series' soft-DTW to its centre. It is not squared, and is often negative.
    n_iter_ : int
        The rounds of the run that was kept.
    $input_fitted

    Examples
    --------
    >>> from cudtw import SoftDTWKMeans
    >>> X = [[0, 5, 0, 0], [0, 0, 5, 0, 0], [0, -5, 0], [0, 0, -5, 0]]
    >>> SoftDTWKMeans(2, gamma=0.1, init=[[0, 1, 0], [0, -1, 0]]).fit_predict(X)
    array([0, 0, 1, 1])
    """

    n_clusters: int = 8
    _: KW_ONLY
    gamma: float = 1.0
    init: str | Series = "k-means++"
    n_init: int = 5
    max_iter: int = 50
    max_iter_barycenter: int = 10
    tol: float = 1e-05
    barycenter_length: int | None = None
    cost: str = "sqeuclidean"
    sakoe_chiba_radius: int | None = None
    itakura_max_slope: float | None = None
    random_state: int | np.random.RandomState | None = None
    progress: bool = False
    memory_budget: int | None = None
    dtype: DTypeLike | None = None
    device: str | None = None
    n_jobs: int | None = None

    def _measure(self) -> Measure:
        return SoftDTW.picked(vars(self))


@documented
@dataclass(eq=False, repr=False)
class DTWKMeans(KMeans):
    """k-means with `dtw` as the distance and `dtw_barycenter` as the mean (Petitjean et al., 2011).

    It minimises ``sum_i weight[i] * min_k dtw(center[k], X[i])**2``. ``X`` is ``(n, T)``, ``(n, T, d)`` or a
    list of series, and trailing all-NaN rows are padding. New series may have other lengths, unless both they and
    the training series are 2-D. A cluster that becomes empty restarts from the series farthest from its centre.
    Under another ``metric`` it minimises the sum that `dtw_barycenter` does.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    $kmeans
    $averaging_metric
    $band
    $slack
    $kmeans_options

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, L, d)
    labels_ : ndarray of shape (n,)
    inertia_ : float
        The weighted sum of each series' squared distance to its centre, or under "msm" or a divergence, of that itself.
    n_iter_ : int
        The rounds of the run that was kept.
    $input_fitted

    Examples
    --------
    >>> from cudtw import DTWKMeans
    >>> X = [[0, 5, 0, 0], [0, 0, 5, 0, 0], [0, -5, 0], [0, 0, -5, 0]]
    >>> DTWKMeans(2, init=[[0, 1, 0], [0, -1, 0]]).fit_predict(X)
    array([0, 0, 1, 1])
    """

    n_clusters: int = 8
    _: KW_ONLY
    init: str | Series = "k-means++"
    n_init: int = 5
    max_iter: int = 50
    max_iter_barycenter: int = 10
    tol: float = 1e-05
    barycenter_length: int | None = None
    cost: str = "sqeuclidean"
    metric: str = "dtw"
    metric_params: Mapping[str, Any] | None = None
    sakoe_chiba_radius: int | None = None
    itakura_max_slope: float | None = None
    slack: SlackOption = 0
    independent_channels: bool = False
    random_state: int | np.random.RandomState | None = None
    progress: bool = False
    memory_budget: int | None = None
    dtype: DTypeLike | None = None
    device: str | None = None
    n_jobs: int | None = None

    def _measure(self) -> Measure:
        return self._distance(self.sakoe_chiba_radius)
