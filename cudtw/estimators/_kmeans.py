"""k-means under soft-DTW."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from .._arrays import Array, Series, to_host
from .._barycenter import Effort, averaging_measure, barycenters, initial_barycenters, stated_or_median_length
from .._batch import Batch
from .._call import Call, as_budget, opened
from .._checks import flag, one_of, real_number, whole_number
from .._docs import documented
from .._job import Layout, Measure
from .._loss import less_self_values
from .._reading import Given, read_collection, read_weights
from ._base import SeriesEstimator
from ._lloyd import Clustering, assign, lloyd, seed_at_random, seed_plus_plus
from ._progress import rounds_bar

_BARYCENTER_TOL = 1e-6


@documented
class SoftDTWKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, SeriesEstimator):
    """k-means with `soft_dtw` as the cost and `soft_dtw_barycenter` as the mean (Cuturi and Blondel, 2017).

    It minimises ``sum_i weight[i] * min_k soft_dtw(center[k], X[i])``. ``X`` is ``(n, T)``, ``(n, T, d)`` or a
    list of series, and trailing all-NaN rows are padding. New series may have other lengths, unless both they and
    the training series are 2-D. A cluster that becomes empty restarts from the series farthest from its centre.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    $gamma
    init : {"k-means++", "random"}, or array-like of shape (n_clusters, L) or (n_clusters, L, d), default="k-means++"
        How to choose the first centres, or those centres. k-means++ draws by the soft-DTW divergence, since
        soft-DTW itself can be negative.
    n_init : int, default=1
        Runs from different seeds, of which the one with the least inertia is kept. Given centres are run once.
    max_iter : int, default=50
        The most rounds of averaging and assigning in a run.
    max_iter_barycenter : int, default=10
        The most L-BFGS steps in a round. The barycenters of all clusters take them together.
    tol : float, default=1e-5
        Stop after a round that changes the inertia by no more than this share of its size.
    $barycenter_length
    $averaging_cost
    $band
    random_state : int or RandomState, optional
        Makes the seeding repeatable.
    progress : bool, default=False
        Show a progress bar. Needs tqdm.
    $memory_budget
    $where

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, L, d)
    labels_ : ndarray of shape (n,)
    inertia_ : float
        The weighted sum of each series' soft-DTW to its centre. It is not squared, and is often negative.
    n_iter_ : int
        The rounds of the run that was kept.
    n_channels_in_ : int
    n_features_in_ : int
        The width of 2-D training data. Other forms do not set it.

    Examples
    --------
    >>> from cudtw import SoftDTWKMeans
    >>> X = [[0, 5, 0, 0], [0, 0, 5, 0, 0], [0, -5, 0], [0, 0, -5, 0]]
    >>> SoftDTWKMeans(2, gamma=0.1, init=[[0, 1, 0], [0, -1, 0]]).fit_predict(X)
    array([0, 0, 1, 1])
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        gamma: float = 1.0,
        init: str | Series = "k-means++",
        n_init: int = 1,
        max_iter: int = 50,
        max_iter_barycenter: int = 10,
        tol: float = 1e-5,
        barycenter_length: int | None = None,
        cost: str = "sqeuclidean",
        sakoe_chiba_radius: int | None = None,
        itakura_max_slope: float | None = None,
        random_state: int | np.random.RandomState | None = None,
        progress: bool = False,
        memory_budget: int | None = None,
        dtype: DTypeLike | None = None,
        device: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.gamma = gamma
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.max_iter_barycenter = max_iter_barycenter
        self.tol = tol
        self.barycenter_length = barycenter_length
        self.cost = cost
        self.sakoe_chiba_radius = sakoe_chiba_radius
        self.itakura_max_slope = itakura_max_slope
        self.random_state = random_state
        self.progress = progress
        self.memory_budget = memory_budget
        self.dtype = dtype
        self.device = device
        self.n_jobs = n_jobs

    def fit(self, X: Series, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster the series.

        Parameters
        ----------
        X : array-like of shape (n, T) or (n, T, d), or list of series
        y : ignored
        sample_weight : array-like of shape (n,), optional
            A series of weight 0 gets a label, but has no effect on the centres.

        Returns
        -------
        self
        """
        with self._fitting(X) as given:
            self._fit(given, sample_weight)
        return self

    def predict(self, X: Series) -> Array:
        """The centre with the least soft-DTW to each series.

        Parameters
        ----------
        X : array-like of shape (n, T) or (n, T, d), or list of series

        Returns
        -------
        labels : array of shape (n,)
        """
        return self._costs(X).argmin(axis=1)

    def transform(self, X: Series) -> Array:
        """Soft-DTW between each centre and each series.

        Parameters
        ----------
        X : array-like of shape (n, T) or (n, T, d), or list of series

        Returns
        -------
        values : array of shape (n, n_clusters)
        """
        return self._costs(X)

    def score(self, X: Series, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Minus the inertia of these series, so that greater is better. It is comparable only at one ``gamma``.

        Parameters
        ----------
        X : array-like of shape (n, T) or (n, T, d), or list of series
        y : ignored
        sample_weight : array-like of shape (n,), optional

        Returns
        -------
        score : float
        """
        costs = to_host(self._costs(X))
        return -assign(costs, read_weights(sample_weight, "sample_weight", len(costs)))[1]

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _measure(self, dtype: np.dtype) -> Measure:
        return averaging_measure(self.gamma, dtype, self.cost, self.sakoe_chiba_radius, self.itakura_max_slope)

    def _costs(self, X: Series) -> Array:
        given, centers = self._read_new(X), Given("cluster_centers_", self.cluster_centers_)
        with opened(centers, given, Layout.ALL_PAIRS, self._options()) as (call, caller):
            return caller.array(call.values(self._measure(call.dtype)).T)

    def _fit(self, given: Given, sample_weight: ArrayLike | None) -> None:
        weights = read_weights(sample_weight, "sample_weight", given.shape[0])
        count = whole_number(self.n_clusters, "n_clusters", least=1)
        if count > np.count_nonzero(weights):
            raise ValueError(
                f"n_clusters={count} is more than the number of series (n_samples={np.count_nonzero(weights)}"
                f"{'' if weights.all() else ', not counting those of weight 0'})."
            )
        steps = whole_number(self.max_iter_barycenter, "max_iter_barycenter", least=1)
        effort = Effort(steps, _BARYCENTER_TOL, as_budget(self.memory_budget))
        # As many sweeps as a few rounds take, counted against all pairs of series.
        repeats = 5 * (count + 3 * steps) / given.shape[0]
        with opened(given, given, Layout.ALL_PAIRS, self._options(), repeats) as (call, _):
            best = self._best_run(call, count, weights, effort)
            self.cluster_centers_ = to_host(best.centers)
        self.labels_, self.inertia_, self.n_iter_ = best.labels, best.inertia, best.rounds

        found = len(np.unique(self.labels_[weights > 0]))
        if found < count:
            message = f"Only {found} of the {count} clusters have series. X may hold too few distinct ones."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _best_run(self, call: Call, count: int, weights: np.ndarray, effort: Effort) -> Clustering:
        runs, max_iter = whole_number(self.n_init, "n_init", least=1), whole_number(self.max_iter, "max_iter", least=1)
        tol, random = real_number(self.tol, "tol", least=0), check_random_state(self.random_state)
        if isinstance(self.init, str):
            is_greedy = one_of(self.init, "init", "k-means++", "random") == "k-means++"
            length = stated_or_median_length(self.barycenter_length, call.x, weights)
            geometry = _SoftGeometry(call, self._measure(call.dtype), length, weights, effort)
            starts = [
                (seed_plus_plus if is_greedy else seed_at_random)(geometry, count, weights, random) for _ in range(runs)
            ]
        else:
            init = read_collection(self.init, "init")
            if init.shape[0] != count:
                raise ValueError(f"init has {init.shape[0]} centres, but n_clusters is {count}.")
            starts = [initial_barycenters(init, self.barycenter_length, call)]
            geometry = _SoftGeometry(call, self._measure(call.dtype), starts[0].shape[1], weights, effort)

        results = []
        for run, start in enumerate(starts, 1):
            with rounds_bar(flag(self.progress, "progress"), f"k-means run {run} of {len(starts)}", max_iter) as report:
                results.append(lloyd(geometry, start, weights, max_iter, tol, report))
        return min(results, key=lambda result: result.inertia)


class _SoftGeometry:
    def __init__(self, call: Call, measure: Measure, length: int, weights: np.ndarray, effort: Effort) -> None:
        self._call, self._measure, self._length, self._weights, self._effort = call, measure, length, weights, effort
        self._own_values: Array | None = None

    def as_centers(self, series: np.ndarray) -> Array:
        return self._call.x.take(series).resampled(self._length)

    def costs(self, centers: Array) -> Array:
        # Centres come first, as in the barycenter's objective: an Itakura band is not symmetric.
        return self._call._replace(x=Batch.stacked(centers), y=self._call.x).values(self._measure).T

    def separations(self, centers: Array) -> Array:
        if self._own_values is None:
            self._own_values = self._call.with_itself(self._call.x).values(self._measure)
        of_centers = self._call.with_itself(Batch.stacked(centers)).values(self._measure)
        return less_self_values(self.costs(centers), self._own_values[:, None], of_centers)

    def averages(self, centers: Array, labels: np.ndarray) -> Array:
        return barycenters(self._call, self._measure, centers, labels, self._weights, self._effort)
