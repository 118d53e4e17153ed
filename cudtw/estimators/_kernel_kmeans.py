"""k-means in the feature space of a kernel."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from sklearn.base import ClusterMixin
from sklearn.utils import check_random_state

from .._api.docs import documented
from .._core.arrays import Array, Series, to_host
from .._core.checks import one_of, real_number, whole_number
from .._core.progress import progress_bar
from .._input.given import Given
from .._input.precomputed import read_precomputed, require_gram, rows_of
from ._base import SeriesEstimator
from ._clustering import cluster_count, warn_of_empty_clusters
from ._lloyd import lloyd, seed_plus_plus
from ._matrices import GAKGram
from ._signature import SignatureGram

_GRAMS = {"gak": GAKGram, "signature": SignatureGram}
_KEYWORDS = "progress", "dtype", "device", "n_jobs"


@documented
@dataclass(eq=False, repr=False)
class KernelKMeans(ClusterMixin, SeriesEstimator):
    """k-means in the feature space of a kernel (Dhillon, Guan and Kulis, 2004), which needs no average of series.

    It minimises ``sum_i min_k |phi(X[i]) - mean[k]|^2``. ``X`` is ``(n, T)``, ``(n, T, d)`` or a list of
    series, and trailing all-NaN rows are padding. While it fits, the host holds the whole Gram matrix in float64.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    kernel : {"gak", "signature", "precomputed"}, default="gak"
        With "precomputed", ``X`` is a symmetric Gram matrix in `fit`, and in `predict` it holds each new series'
        kernel with each training series.
    kernel_params : dict, optional
        The options of `GAKGram` or `SignatureGram`, which by default choose their scales from the training series.
    n_init : int, default=10
        Runs from different k-means++ seeds, of which the one with the least inertia is kept.
    max_iter : int, default=100
        The most rounds in a run.
    tol : float, default=1e-6
        Stop after a round that changes the inertia by no more than this share of its size.
    $random_state
    $progress
    $where

    Attributes
    ----------
    labels_ : ndarray of shape (n,)
    inertia_ : float
        The sum of each series' squared distance to the mean of its cluster, in the feature space.
    n_iter_ : int
        The rounds of the run that was kept.
    gram_ : GAKGram, SignatureGram or None
        The fitted transformer that gives the kernels.
    $input_fitted

    Examples
    --------
    >>> from cudtw import KernelKMeans
    >>> X = [[0, 5, 0, 0], [0, 0, 5, 0, 0], [0, -5, 0], [0, 0, -5, 0]]
    >>> labels = KernelKMeans(2, random_state=0).fit_predict(X)
    >>> labels == labels[0]
    array([ True,  True, False, False])
    """

    n_clusters: int = 8
    _: KW_ONLY
    kernel: str = "gak"
    kernel_params: Mapping[str, Any] | None = None
    n_init: int = 10
    max_iter: int = 100
    tol: float = 1e-6
    random_state: int | np.random.RandomState | None = None
    progress: bool = False
    dtype: DTypeLike | None = None
    device: str | None = None
    n_jobs: int | None = None

    def fit(self, X: Series, y: Any = None) -> Self:
        """Cluster the series.

        Parameters
        ----------
        X : array-like of shape (n, T) or (n, T, d), or list of series, or Gram matrix of shape (n, n)
        y : ignored

        Returns
        -------
        self
        """
        with self._fitting(X, y) as given:
            self._fit(given)
        return self

    def predict(self, X: Series) -> Array:
        """The cluster whose mean is nearest to each series.

        Parameters
        ----------
        X : array-like of shape (n, T) or (n, T, d), or list of series, or kernels of shape (n, training series)

        Returns
        -------
        labels : ndarray of shape (n,)
        """
        given = self._read_new(X)
        kernels = (
            _table(given, self._means.shape[1]) if self.gram_ is None else to_host(self.gram_.transform(given.data))
        )
        return (self._norms - 2 * kernels @ self._means.T).argmin(axis=1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.three_d_array = not tags.input_tags.pairwise
        return tags

    def _fit(self, given: Given) -> None:
        weights = np.ones(given.shape[0])
        count, random = cluster_count(self.n_clusters, weights), check_random_state(self.random_state)
        runs, max_iter = whole_number(self.n_init, "n_init", least=1), whole_number(self.max_iter, "max_iter", least=1)
        tol, self.gram_ = real_number(self.tol, "tol", least=0), self._transformer()
        if self.gram_ is None:
            require_gram(gram := _table(given, given.shape[0]))
        else:
            gram = to_host(self.gram_.fit_transform(given.data)).astype(np.float64, copy=False)
        space, results = _FeatureSpace(gram), []
        with progress_bar(self.progress, "kernel k-means", runs, "run") as advance:
            for _ in range(runs):
                results.append(lloyd(space, seed_plus_plus(space, count, weights, random), weights, max_iter, tol))
                advance()
        self._means, self.labels_, self.inertia_, self.n_iter_ = min(results, key=lambda result: result.inertia)
        self._norms = ((self._means @ gram) * self._means).sum(axis=1)
        warn_of_empty_clusters(self.labels_, weights, count)

    def _transformer(self) -> Any:
        kind = _GRAMS.get(one_of(self.kernel, "kernel", *_GRAMS, "precomputed"))
        if not isinstance(options := {} if self.kernel_params is None else self.kernel_params, Mapping):
            raise TypeError(f"kernel_params must be a dict or None, not {options!r}.")
        known = kind().get_params() if kind else {}
        own = [name for name in known if name not in (*_KEYWORDS, "log")]
        for name in (name for name in options if name not in own):
            raise ValueError(
                f"kernel_params has {name!r}, which kernel={self.kernel!r} does not take. "
                f"It takes {', '.join(own) or 'none'}."
            )
        keywords = {name: getattr(self, name) for name in _KEYWORDS if name in known}
        return kind and kind(**options, **keywords).set_output(transform="default")


@dataclass
class _FeatureSpace:
    """A `Geometry` whose centres are the shares that the training series have in them, as (k, series)."""

    gram: np.ndarray

    def as_centers(self, series: np.ndarray) -> np.ndarray:
        return (series[:, None] == np.arange(len(self.gram))).astype(np.float64)

    def costs(self, centers: np.ndarray) -> np.ndarray:
        products = centers @ self.gram
        return self.gram.diagonal()[:, None] - 2 * products.T + (products * centers).sum(axis=1)

    separations = costs

    def averages(self, centers: np.ndarray, labels: np.ndarray) -> np.ndarray:
        members = labels == np.arange(len(centers))[:, None]
        return members / members.sum(axis=1, keepdims=True)


def _table(given: Given, columns: int) -> np.ndarray:
    table = np.empty((matrix := read_precomputed(given, columns)).shape)
    for rows, block in rows_of(matrix):
        table[rows] = block
    return table
