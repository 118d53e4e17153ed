"""Finding neighbours under any distance."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_matrix
from sklearn.utils.validation import check_is_fitted

from .._algorithms.neighbors import nearest, within
from .._algorithms.pairwise.blocks import Blocks
from .._algorithms.pruning import block_growth
from .._api.cost import Cost
from .._api.docs import documented
from .._core.arrays import Array, Series, to_host
from .._core.checks import flag, one_of, real_number, whole_number
from .._input.given import common_dtype
from .._measures.families import SlackOption
from ._base import KeepingEstimator


class Searching(KeepingEstimator):
    n_neighbors: int
    progress: bool
    n_samples_fit_: int
    sakoe_chiba_radius_: Any

    def kneighbors(
        self, X: Series | None = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Array | tuple[Array, Array]:
        """The nearest training series, nearest first. A tie goes to the one that comes first.

        Parameters
        ----------
        X : array-like of shape (n, T) or (n, T, d), or list of series, optional
            By default the training series, none of which is then its own neighbour.
        n_neighbors : int, optional
            By default the estimator's.
        return_distance : bool, default=True

        Returns
        -------
        distances : array of shape (n, n_neighbors), only with ``return_distance``
        indices : int array of shape (n, n_neighbors)
        """
        blocks, with_distances = self._blocks(X), flag(return_distance, "return_distance")
        k = whole_number(self.n_neighbors if n_neighbors is None else n_neighbors, "n_neighbors", least=1)
        if k > (most := self.n_samples_fit_ - (X is None)):
            raise ValueError(f"n_neighbors={k} is more than the {most} training series that can be neighbours.")
        distances, indices = nearest(blocks, k, self.progress)
        with blocks.engine.activated():
            distances, indices = map(blocks.caller.moved, (distances, indices))
        return (distances, indices) if with_distances else indices

    def kneighbors_graph(
        self, X: Series | None = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> csr_matrix:
        """`kneighbors` as a sparse matrix on the host, with each row's entries stored nearest first.

        Parameters
        ----------
        X : array-like of shape (n, T) or (n, T, d), or list of series, optional
            By default the training series, none of which is then its own neighbour.
        n_neighbors : int, optional
            By default the estimator's.
        mode : {"connectivity", "distance"}, default="connectivity"
            Whether an entry is 1 or the distance. A distance of 0 is stored too, and so is one below 0, as 0.

        Returns
        -------
        graph : scipy.sparse.csr_matrix of shape (n, number of training series)
        """
        has_distances = self._has_distances(mode)
        distances, indices = map(to_host, self.kneighbors(X, n_neighbors))
        limits = np.arange(0, indices.size + 1, indices.shape[1])
        return self._graph(has_distances, distances.ravel(), indices.ravel(), limits)

    def _blocks(self, X: Series | None) -> Blocks:
        check_is_fitted(self)
        kept, measure = self._kept(), self._distance(self.sakoe_chiba_radius_)
        new = kept if X is None else self._read_new(X)
        return Blocks(new, kept, self._options(), measure, growth=block_growth(measure))

    def _has_distances(self, mode: str) -> bool:
        check_is_fitted(self)
        if has_distances := one_of(mode, "mode", "connectivity", "distance") == "distance":
            self._distance(self.sakoe_chiba_radius_).require_distances('mode="distance"')
        return has_distances

    def _graph(self, has_distances: bool, distances: np.ndarray, indices: np.ndarray, limits: np.ndarray) -> csr_matrix:
        # Some options allow a divergence below 0.
        entries = np.maximum(distances, 0) if has_distances else np.ones_like(distances)
        return csr_matrix((entries, indices, limits), (len(limits) - 1, self.n_samples_fit_))


@documented
@dataclass(eq=False, repr=False)
class DTWNeighbors(Searching):
    """Finds the training series with the least `distance` to a series, as scikit-learn's ``NearestNeighbors`` does.

    ``X`` is ``(n, T)``, ``(n, T, d)`` or a list of series, and trailing all-NaN rows are padding. The distances are
    computed a block at a time, and only those of neighbours are kept.

    Parameters
    ----------
    n_neighbors : int, default=5
        For `kneighbors` and its graph.
    radius : float, default=1.0
        The greatest distance, for `radius_neighbors` and its graph. It has nothing to do with a band.
    $distance_metric
    $warping
    $progress
    $memory_budget
    $where

    Attributes
    ----------
    $neighbors_fitted

    Examples
    --------
    >>> from sklearn.cluster import DBSCAN
    >>> from cudtw import DTWNeighbors
    >>> X = [[0, 5, 0, 0], [0, 0, 0, 5, 0], [0, -5, 0], [0, 0, -5, 0], [9, 9]]
    >>> graph = DTWNeighbors(radius=1).fit(X).radius_neighbors_graph(X, mode="distance")
    >>> DBSCAN(1, min_samples=2, metric="precomputed").fit_predict(graph)
    array([ 0,  0,  1,  1, -1])
    """

    n_neighbors: int = 5
    _: KW_ONLY
    radius: float = 1.0
    metric: str = "dtw"
    metric_params: Mapping[str, Any] | None = None
    sakoe_chiba_radius: int | None = None
    itakura_max_slope: float | None = None
    slack: SlackOption = 0
    independent_channels: bool = False
    cost: str | Cost = "sqeuclidean"
    progress: bool = False
    memory_budget: int | None = None
    dtype: DTypeLike | None = None
    device: str | None = None
    n_jobs: int | None = None

    def fit(self, X: Series, y: Any = None) -> Self:
        """Keep the series.

        Parameters
        ----------
        X : array-like of shape (n, T) or (n, T, d), or list of series
        y : ignored

        Returns
        -------
        self
        """
        with self._fitting(X, y) as given:
            whole_number(self.n_neighbors, "n_neighbors", least=1)
            self._radius(None)
            self._distance(self.sakoe_chiba_radius).sweep(common_dtype(self.dtype, given))
            self._keep_in_chunks(given)
            self.n_samples_fit_, self.sakoe_chiba_radius_ = given.shape[0], self.sakoe_chiba_radius
        return self

    def radius_neighbors(
        self,
        X: Series | None = None,
        radius: float | None = None,
        return_distance: bool = True,
        sort_results: bool = True,
    ) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """The training series whose distance is at most the radius, nearest first, on the host.

        Parameters
        ----------
        X : array-like of shape (n, T) or (n, T, d), or list of series, optional
            By default the training series, none of which is then its own neighbour.
        radius : float, optional
            By default the estimator's.
        return_distance : bool, default=True
        sort_results : bool, default=True
            As in scikit-learn, False leaves the order open.

        Returns
        -------
        distances : object array of shape (n,), only with ``return_distance``
        indices : object array of shape (n,)
            Each series has an array of its own.
        """
        with_distances = flag(return_distance, "return_distance")
        *parts, limits = self._within(X, radius, sort_results)
        distances, indices = (np.fromiter(np.split(each, limits[1:-1]), object) for each in parts)
        return (distances, indices) if with_distances else indices

    def radius_neighbors_graph(
        self,
        X: Series | None = None,
        radius: float | None = None,
        mode: str = "connectivity",
        sort_results: bool = True,
    ) -> csr_matrix:
        """`radius_neighbors` as a sparse matrix, with each row's entries stored nearest first.

        Parameters
        ----------
        X : array-like of shape (n, T) or (n, T, d), or list of series, optional
            By default the training series, none of which is then its own neighbour.
        radius : float, optional
            By default the estimator's.
        mode : {"connectivity", "distance"}, default="connectivity"
            As for `kneighbors_graph`.
        sort_results : bool, default=True
            As in scikit-learn, False leaves the order open.

        Returns
        -------
        graph : scipy.sparse.csr_matrix of shape (n, number of training series)
        """
        return self._graph(self._has_distances(mode), *self._within(X, radius, sort_results))

    def _radius(self, given: float | None) -> float:
        radius = self.radius if given is None else given
        return np.inf if isinstance(radius, float) and radius == np.inf else real_number(radius, "radius", least=0)

    def _within(self, X: Series | None, radius: float | None, sorts: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        flag(sorts, "sort_results")
        return within(self._blocks(X), self._radius(radius), self.progress)
