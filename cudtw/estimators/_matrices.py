"""Transformers from series to their distances or kernels with the training series."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from scipy.spatial.distance import pdist
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .._algorithms.measure import Measure
from .._algorithms.pairwise.blocks import Blocks
from .._algorithms.pairwise.matrix import filled
from .._api.cost import Cost
from .._api.docs import documented
from .._core.arrays import Array, Series
from .._core.checks import flag, one_of
from .._input.given import Given
from .._measures.families import SlackOption
from .._measures.gak import GAK
from ._base import KeepingEstimator

_SAMPLED_POINTS = 1000
_LEAST_SHARE = 1 / 3  # of the root mean square distance; the median is two thirds of it for Gaussian points


class _AgainstTraining(ClassNamePrefixFeaturesOutMixin, TransformerMixin, KeepingEstimator):
    progress: bool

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
            self._learn(given)
        return self

    def fit_transform(self, X: Series, y: Any = None) -> Array:
        """Fit, and compare the series with each other. Of a symmetric matrix, one triangle is computed.

        Parameters
        ----------
        X : array-like of shape (n, T) or (n, T, d), or list of series
        y : ignored

        Returns
        -------
        matrix : array of shape (n, n)
        """
        with self._fitting(X, y) as given:
            self._learn(given)
            return self._matrix(given, given)

    def transform(self, X: Series) -> Array:
        """Compare each series with each training series.

        Parameters
        ----------
        X : array-like of shape (n, T) or (n, T, d), or list of series

        Returns
        -------
        matrix : array of shape (n, number of training series)
        """
        return self._matrix(self._read_new(X), self._kept())

    @property
    def _n_features_out(self) -> int:
        return len(self._kept_lengths)

    def _measure(self) -> Measure:
        raise NotImplementedError

    def _choose_options(self) -> None:
        """From the series that are kept."""

    def _learn(self, given: Given) -> None:
        self._keep_in_chunks(given)
        self._choose_options()
        self._measure().sweep(self._kept_points.dtype)  # which checks the options

    def _matrix(self, x: Given, y: Given) -> Array:
        return filled(Blocks(x, y, self._options(), self._measure()), progress=self.progress)


@documented
@dataclass(eq=False, repr=False)
class DTWDistances(_AgainstTraining):
    """Turns series into their `distance` to each training series, for any estimator with ``metric="precomputed"``.

    ``X`` is ``(n, T)``, ``(n, T, d)`` or a list of series, and trailing all-NaN rows are padding.

    Parameters
    ----------
    $distance_metric
    $warping
    $squared
    $progress
    $where

    Attributes
    ----------
    $input_fitted

    Examples
    --------
    >>> from sklearn.cluster import AgglomerativeClustering
    >>> from sklearn.pipeline import make_pipeline
    >>> from cudtw import DTWDistances
    >>> X = [[0, 5, 0, 0], [0, 0, 0, 5, 0], [0, -5, 0], [0, 0, -5, 0]]
    >>> model = make_pipeline(DTWDistances(), AgglomerativeClustering(2, metric="precomputed", linkage="average"))
    >>> model.fit_predict(X)
    array([1, 1, 0, 0])
    """

    _: KW_ONLY
    metric: str = "dtw"
    metric_params: Mapping[str, Any] | None = None
    sakoe_chiba_radius: int | None = None
    itakura_max_slope: float | None = None
    slack: SlackOption = 0
    independent_channels: bool = False
    cost: str | Cost = "sqeuclidean"
    squared: bool = False
    progress: bool = False
    dtype: DTypeLike | None = None
    device: str | None = None
    n_jobs: int | None = None

    def _measure(self) -> Measure:
        return self._distance(self.sakoe_chiba_radius, **({"squared": True} if flag(self.squared, "squared") else {}))


@documented
@dataclass(eq=False, repr=False)
class GAKGram(_AgainstTraining):
    """Turns series into their `gak` with each training series, for any estimator with ``kernel="precomputed"``.

    ``X`` is ``(n, T)``, ``(n, T, d)`` or a list of series, and trailing all-NaN rows are padding.

    Parameters
    ----------
    sigma : float or "auto", default="auto"
        Bandwidth of the local Gaussian kernel. "auto" is the median distance between two different points of the
        training series, times the root of their median length (Cuturi, 2011), from a fixed sample of 1,000 points.
        Where series are mostly flat, that distance says nothing of their peaks. So it is raised, if need be, to a
        third of the root mean square distance between the points of a typical series.
    $gak_form
    $band
    $progress
    $where

    Attributes
    ----------
    sigma_ : float
        The bandwidth in use.
    $input_fitted

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.svm import SVC
    >>> from cudtw import GAKGram
    >>> X, y = [[0, 1, 2], [0, 2, 3, 4], [2, 1, 0], [4, 3, 1, 0]], ["up", "up", "down", "down"]
    >>> make_pipeline(GAKGram(), SVC(kernel="precomputed")).fit(X, y).predict([[0, 1, 3, 3, 4]]).tolist()
    ['up']
    """

    sigma: float | str = "auto"
    _: KW_ONLY
    normalize: bool = True
    log: bool = False
    sakoe_chiba_radius: int | None = None
    itakura_max_slope: float | None = None
    progress: bool = False
    dtype: DTypeLike | None = None
    device: str | None = None
    n_jobs: int | None = None

    def _measure(self) -> Measure:
        return GAK.picked({**vars(self), "sigma": self.sigma_})

    def _choose_options(self) -> None:
        is_auto = isinstance(self.sigma, str) and one_of(self.sigma, "sigma", "auto") == "auto"
        self.sigma_ = _automatic_sigma(self._kept_points, self._kept_lengths) if is_auto else self.sigma


def _automatic_sigma(points: np.ndarray, lengths: np.ndarray) -> float:
    # The median over the series, so that a few with wild points do not decide.
    with np.errstate(over="ignore"):
        variance = np.median([each.var(axis=0, dtype=float).sum() for each in np.split(points, lengths.cumsum()[:-1])])
    if (distance := max(_typical_distance(points), _LEAST_SHARE * math.sqrt(2 * variance))) == math.inf:
        raise OverflowError("The squared distance of two points of X overflows float64. Scale the series down.")
    return distance * math.sqrt(np.median(lengths))


def _typical_distance(points: np.ndarray) -> float:
    # At random, since even spacing could meet the same phase of every series. RandomState's draws never change.
    drawn = np.random.RandomState(0).randint(len(points), size=_SAMPLED_POINTS)
    sample = points if len(points) <= _SAMPLED_POINTS else points[drawn]
    distances = pdist(sample)
    if not distances.any():  # the others may be too rare for the sample
        distances = pdist(np.vstack([sample[:1], points[(points != sample[0]).any(axis=1)][:_SAMPLED_POINTS]]))
    if not distances.any():
        raise ValueError('sigma="auto" would be 0, because all the points of X are equal. Give sigma a number.')
    return float(np.median(distances[distances > 0]))
