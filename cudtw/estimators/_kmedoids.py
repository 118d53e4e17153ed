"""k-medoids under any distance."""

import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from sklearn.utils import check_random_state

from .._algorithms.medoids import Medoids, swapped
from .._algorithms.neighbors import nearest
from .._algorithms.pairwise.blocks import Block, Blocks
from .._algorithms.pairwise.matrix import filled
from .._api.cost import Cost
from .._api.docs import documented
from .._core.arrays import Array, Series, to_host
from .._core.batch import Batch
from .._core.checks import whole_number
from .._engine.call import as_budget, require_memory
from .._input.calls import Caller
from .._input.devices import home_engine
from .._input.given import Given, Packed
from .._measures.families import SlackOption
from ._base import packed_on_host
from ._clustering import WithCenters, cluster_count, warn_of_empty_clusters
from ._lloyd import assign, spread_seeds

_MATRIX_SHARE = 0.8  # of the budget. The rest is for its blocks


@documented
@dataclass(eq=False, repr=False)
class DTWKMedoids(WithCenters):
    """Clusters around medoids, which are training series themselves, so that any `distance` will do.

    It minimises ``sum_i min_k distance(X[i], medoid[k])`` by the swaps of FasterPAM (Schubert and
    Rousseeuw, 2021), from seeds that are spread as in k-means++. ``X`` is ``(n, T)``, ``(n, T, d)`` or a list of
    series, and trailing all-NaN rows are padding.

    The matrix of all distances may take 80% of ``memory_budget``: by default that of 20,724 series in float32, or
    14,654 in float64. With more series, each run takes a new sample of that size, which holds the best medoids so far,
    and is judged on all the series (Kaufman and Rousseeuw, 1990).

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    n_init : int, default=3
        Runs from different seeds, of which the one with the least inertia is kept. They share a matrix that fits.
    max_iter : int, default=100
        The most passes over the candidates in a run. It ends sooner, when no one swap lowers the inertia.
    $distance_metric
    $warping
    $kmeans_options

    Attributes
    ----------
    medoid_indices_ : ndarray of shape (n_clusters,)
        Their numbers among the training series, in rising order.
    cluster_centers_ : ndarray of shape (n_clusters, L, d)
        The medoids, padded with NaN to the length of the longest.
    labels_ : ndarray of shape (n,)
    inertia_ : float
        The sum of each series' distance to its medoid. It is not squared.
    n_iter_ : int
        The passes of the run that was kept.
    $input_fitted

    Examples
    --------
    >>> from cudtw import DTWKMedoids
    >>> X = [[0, 4, 0, 0], [0, 0, 5, 0, 0], [0, 6, 0], [0, -4, 0], [0, -5, 0], [0, -6, 0, 0]]
    >>> model = DTWKMedoids(2, random_state=0).fit(X)
    >>> model.medoid_indices_, model.labels_
    (array([1, 4]), array([0, 0, 0, 1, 1, 1]))
    """

    n_clusters: int = 8
    _: KW_ONLY
    n_init: int = 3
    max_iter: int = 100
    metric: str = "dtw"
    metric_params: Mapping[str, Any] | None = None
    sakoe_chiba_radius: int | None = None
    itakura_max_slope: float | None = None
    slack: SlackOption = 0
    independent_channels: bool = False
    cost: str | Cost = "sqeuclidean"
    random_state: int | np.random.RandomState | None = None
    progress: bool = False
    memory_budget: int | None = None
    dtype: DTypeLike | None = None
    device: str | None = None
    n_jobs: int | None = None

    def fit(self, X: Series, y: Any = None) -> Self:
        """Cluster the series.

        Parameters
        ----------
        X : array-like of shape (n, T) or (n, T, d), or list of series
        y : ignored

        Returns
        -------
        self
        """
        with self._fitting(X, y) as given:
            self._fit(given)
        return self

    def _fit(self, given: Given) -> None:
        total, weights = given.shape[0], np.ones(given.shape[0])
        count, runs = cluster_count(self.n_clusters, weights), whole_number(self.n_init, "n_init", least=1)
        series, random = Batch.packed(*packed_on_host(given, self.dtype)), check_random_state(self.random_state)
        size = self._sample_size(series.dtype, count, total)
        samples, kept, self.inertia_ = 1 if size == total else runs, np.empty(0, np.int64), np.inf
        if size < total:  # so that a series which the measure refuses is named by its own number
            self._against(given, _padded(series.take(slice(1))))
        for _ in range(samples):
            sample = np.union1d(kept, random.choice(np.setdiff1d(range(total), kept), size - len(kept), replace=False))
            found = self._medoids(series.take(sample), given.gpu, count, runs // samples, random)
            centers = _padded(series.take(indices := np.sort(sample[found.indices])))
            labels, inertia = assign(to_host(self._against(given, centers)[1]), weights)
            if inertia < self.inertia_:
                self.cluster_centers_, self.labels_ = centers, labels
                self.inertia_, self.n_iter_ = inertia, found.passes
                self.medoid_indices_ = kept = indices
        warn_of_empty_clusters(self.labels_, weights, count)

    def _sample_size(self, dtype: np.dtype, count: int, total: int) -> int:
        budget, entry_bytes = as_budget(self.memory_budget), dtype.itemsize / _MATRIX_SHARE
        least = min(2 * count, total)
        require_memory("The smallest sample for these medoids", math.ceil(least**2 * entry_bytes), budget)
        return min(max(math.isqrt(int(budget / entry_bytes)), least), total)

    def _medoids(self, series: Batch, gpu: int | None, count: int, runs: int, random: np.random.RandomState) -> Medoids:
        """The sample is on the host, and its matrix is made where the series came from unless a device is named."""
        passes, device = whole_number(self.max_iter, "max_iter", least=1), self.device
        spare = as_budget(self.memory_budget) - series.size**2 * series.dtype.itemsize
        options = self._options()._replace(
            memory_budget=spare, device=device if device or gpu is None else f"cuda:{gpu}"
        )
        given = Packed("X", series.compacted().points, series.bounds)
        blocks = Blocks(given, given, options, self._distance(self.sakoe_chiba_radius))
        with (engine := blocks.engine).activated():
            matrix = engine.xp.empty(blocks.shape, series.dtype)

            def take(block: Block) -> None:
                matrix[block.rows, block.columns] = block.values
                if block.has_mirror:
                    matrix[block.columns, block.rows] = block.values.T

            def run() -> Medoids:
                start = spread_seeds(lambda seeds: matrix[:, engine.put(seeds)], count, np.ones(series.size), random)
                return swapped(engine, matrix, start, passes, spare)

            blocks.run(take, self.progress, "all pairs")
            return min((run() for _ in range(runs)), key=lambda found: found.inertia)

    def _against(self, given: Given, centers: np.ndarray, needs_all: bool = False) -> tuple[Caller, Array]:
        measure = self._distance(self.sakoe_chiba_radius)
        blocks = Blocks(given, Given("cluster_centers_", centers), self._options(), measure)
        if needs_all:
            return blocks.caller, filled(blocks)
        distances, indices = map(blocks.caller.moved, nearest(blocks, 1, False))
        with (home := home_engine(blocks.caller.gpu)).activated():
            return blocks.caller, home.xp.where(indices == home.xp.arange(len(centers)), distances, np.inf)

    def _costs(self, given: Given, finish: Callable[[Caller, Array], Array], needs_all: bool) -> Array:
        caller, distances = self._against(given, self.cluster_centers_, needs_all)
        with home_engine(caller.gpu).activated():
            return finish(caller, distances)


def _padded(series: Batch) -> np.ndarray:
    is_point = np.arange(series.longest) < series.bounds[:, None]
    return np.where(is_point[:, :, None], series.resting().points.reshape(*is_point.shape, -1), np.nan)
