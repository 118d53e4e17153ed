"""k-means as an estimator, for either way of averaging."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from .._algorithms.averages import Effort, initial_barycenters, stated_or_median_length
from .._algorithms.barycenters import averages, own_totals, require_average, sharpened
from .._algorithms.divergence import less_self_values
from .._algorithms.measure import Measure
from .._algorithms.pruning import totals_of_nearest
from .._core.arrays import Array, Series, to_host
from .._core.batch import Batch
from .._core.checks import one_of, real_number, whole_number
from .._core.job import Layout
from .._core.progress import progress_bar
from .._engine.call import Call
from .._input.calls import Caller, validated
from .._input.given import Given
from .._input.per_series import read_weights
from .._input.series import matched_to, read_collection
from ._clustering import WithCenters, cluster_count, warn_of_empty_clusters
from ._lloyd import Clustering, lloyd, seed_at_random, seed_plus_plus

_BARYCENTER_TOL = 1e-6


class KMeans(WithCenters):
    n_clusters: int
    init: str | Series
    n_init: int
    max_iter: int
    max_iter_barycenter: int
    tol: float
    barycenter_length: int | None
    random_state: int | np.random.RandomState | None
    progress: bool
    _needs_float64 = False  # to tell the centres apart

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
        with self._fitting(X, y) as given:
            self._fit(given, sample_weight)
        return self

    def _measure(self) -> Measure:
        raise NotImplementedError

    def _distances(self, costs: Array) -> Array:
        return self._measure().finish(costs)

    def _costs(self, given: Given, finish: Callable[[Caller, Array], Array], needs_all: bool) -> Array:
        centers = Given("cluster_centers_", self.cluster_centers_)
        with validated(centers, given, Layout.ALL_PAIRS, self._options()) as (call, caller):
            call, measure = call.widened() if self._needs_float64 else call, self._measure()
            return finish(caller, measure.totals(call).T if needs_all else totals_of_nearest(call, measure))

    def _fit(self, given: Given, sample_weight: ArrayLike | None) -> None:
        weights = read_weights(sample_weight, "sample_weight", given.shape[0], given.keys)
        count = cluster_count(self.n_clusters, weights)
        steps = whole_number(self.max_iter_barycenter, "max_iter_barycenter", least=1)
        runs = whole_number(self.n_init, "n_init", least=1)
        # As many sweeps as a few rounds of each run take, counted against all pairs of series.
        repeats = 5 * (count + 3 * steps) * (runs if isinstance(self.init, str) else 1) / given.shape[0]
        with validated(given, given, Layout.ALL_PAIRS, self._options(), repeats) as (call, caller):
            require_average(measure := self._measure(), call.dtype)
            call, fineness = sharpened(call, measure, weights)
            best = self._best_run(given, call, count, weights, runs, steps, fineness)
            self.cluster_centers_ = to_host(best.centers).astype(caller.dtype, copy=False)
            self._needs_float64 = call.dtype != caller.dtype
        self.labels_, self.inertia_, self.n_iter_ = best.labels, best.inertia, best.rounds
        warn_of_empty_clusters(self.labels_, weights, count)

    def _best_run(
        self, given: Given, call: Call, count: int, weights: np.ndarray, runs: int, steps: int, fineness: float
    ) -> Clustering:
        max_iter = whole_number(self.max_iter, "max_iter", least=1)
        tol, random = fineness * real_number(self.tol, "tol", least=0), check_random_state(self.random_state)
        effort = Effort(steps, fineness * _BARYCENTER_TOL)
        if isinstance(self.init, str):
            is_greedy = one_of(self.init, "init", "k-means++", "random") == "k-means++"
            length = stated_or_median_length(self.barycenter_length, call.x, weights)
            geometry = _Geometry(call, self._measure(), length, weights, effort)
            starts = [
                (seed_plus_plus if is_greedy else seed_at_random)(geometry, count, weights, random) for _ in range(runs)
            ]
        else:
            init = matched_to(read_collection(self.init, "init"), given)
            if init.shape[0] != count:
                raise ValueError(f"init has {init.shape[0]} centres, but n_clusters is {count}.")
            starts = [initial_barycenters(init, self.barycenter_length, call)]
            geometry = _Geometry(call, self._measure(), starts[0].shape[1], weights, effort)

        results = []
        for run, start in enumerate(starts, 1):
            with progress_bar(self.progress, f"k-means run {run} of {len(starts)}", max_iter, "round") as advance:
                results.append(lloyd(geometry, start, weights, max_iter, tol, advance))
        return min(results, key=lambda result: result.inertia)


@dataclass
class _Geometry:
    call: Call
    measure: Measure
    length: int
    weights: np.ndarray
    effort: Effort

    def as_centers(self, series: np.ndarray) -> Array:
        return self.call.x.take(series).resampled(self.length)

    def costs(self, centers: Array) -> Array:
        return totals_of_nearest(self._against(centers), self.measure)

    def separations(self, centers: Array) -> Array:
        of_centers = own_totals(self.call, self.measure, (call := self._against(centers)).x)
        return less_self_values(self.measure.totals(call).T, self._of_series[:, None], of_centers)

    def averages(self, centers: Array, labels: np.ndarray) -> Array:
        return averages(self.call, self.measure, centers, labels, self.weights, self.effort)

    def _against(self, centers: Array) -> Call:
        # With the centres as x: an Itakura band is not symmetric.
        return self.call._replace(x=Batch.stacked(centers), y=self.call.x)

    @cached_property
    def _of_series(self) -> Array:
        return own_totals(self.call, self.measure, self.call.x)
