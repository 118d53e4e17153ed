"""What the clusterers share."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning

from .._core.arrays import Array, Series, to_host
from .._core.checks import whole_number
from .._input.calls import Caller
from .._input.given import Given
from .._input.per_series import read_weights
from ._base import SeriesEstimator
from ._lloyd import assign


class WithCenters(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, SeriesEstimator):
    """One whose centres are series."""

    cluster_centers_: np.ndarray

    def predict(self, X: Series) -> Array:
        """The nearest centre to each series.

        Parameters
        ----------
        X : array-like of shape (n, T) or (n, T, d), or list of series

        Returns
        -------
        labels : array of shape (n,)
        """
        return self._costs(self._read_new(X), lambda caller, costs: caller.moved(costs.argmin(axis=1)), False)

    def transform(self, X: Series) -> Array:
        """Each series against each centre: the ``metric``, or for `SoftDTWKMeans`, `soft_dtw`.

        Parameters
        ----------
        X : array-like of shape (n, T) or (n, T, d), or list of series

        Returns
        -------
        values : array of shape (n, n_clusters)
        """
        return self._costs(self._read_new(X), lambda caller, costs: caller.array(self._distances(costs)), True)

    def score(self, X: Series, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Minus the inertia of these series, so that greater is better. It is comparable only under one measure.

        Parameters
        ----------
        X : array-like of shape (n, T) or (n, T, d), or list of series
        y : ignored
        sample_weight : array-like of shape (n,), optional

        Returns
        -------
        score : float
        """
        costs = self._costs(given := self._read_new(X), lambda _, costs: to_host(costs), False)
        return -assign(costs, read_weights(sample_weight, "sample_weight", len(costs), given.keys))[1]

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _costs(self, given: Given, finish: Callable[[Caller, Array], Array], needs_all: bool) -> Array:
        """Finishes the terms of the inertia, as (series, centres), while their device is active.

        Unless it `needs_all`, any but a row's least may be +inf.
        """
        raise NotImplementedError

    def _distances(self, costs: Array) -> Array:
        return costs


def cluster_count(n_clusters: Any, weights: np.ndarray) -> int:
    if (count := whole_number(n_clusters, "n_clusters", least=1)) > np.count_nonzero(weights):
        raise ValueError(
            f"n_clusters={count} is more than the number of series (n_samples={np.count_nonzero(weights)}"
            f"{'' if weights.all() else ', not counting those of weight 0'})."
        )
    return count


def warn_of_empty_clusters(labels: np.ndarray, weights: np.ndarray, count: int) -> None:
    """From a method that `fit` calls."""
    if (found := len(np.unique(labels[weights > 0]))) < count:
        message = f"Only {found} of the {count} clusters have series. X may hold too few distinct ones."
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
