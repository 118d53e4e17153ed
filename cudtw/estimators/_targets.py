"""Reads what an estimator is to predict."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from .._core.arrays import Series
from .._input.arrays import read_array
from .._input.given import Given
from .._input.groups import by_key
from .._input.per_series import host_labels, read_weights


def read_targets(estimator: object, y: Any, given: Given, dtype: type | None = None) -> np.ndarray:
    if y is None:
        raise ValueError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    y, count = host_labels(y, "y", given.keys), given.shape[0]
    targets = check_array(
        y if dtype is None else read_array(y, "y"), ensure_2d=False, dtype=dtype, copy=True, input_name="y"
    )
    if len(targets) != count:
        raise ValueError(f"y has {len(targets)} entries, but X has {count} series.")
    return targets


def read_labels(estimator: object, y: Any, given: Given) -> np.ndarray:
    labels = column_or_1d(read_targets(estimator, y, given), warn=True)
    check_classification_targets(labels)
    return labels


class Scoring:
    """scikit-learn's own would read the values under a mask."""

    def score(self, X: Series, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """A classifier's accuracy, or a regressor's R squared.

        Parameters
        ----------
        X : array-like of shape (n, T) or (n, T, d), or list of series
        y : array-like of shape (n,), or for a regressor also (n, outputs)
        sample_weight : array-like of shape (n,), optional

        Returns
        -------
        score : float
        """
        keys = None if (mapping := by_key(X, "X")) is None else list(mapping)
        targets = host_labels(y, "y", keys)
        weights = None if sample_weight is None else read_weights(sample_weight, "sample_weight", len(targets), keys)
        return super().score(X, targets, weights)  # type: ignore[misc]
