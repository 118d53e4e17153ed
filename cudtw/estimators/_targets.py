"""Reads what an estimator is to predict."""

from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from .._converting import host_labels


def read_targets(estimator: object, y: Any, count: int, dtype: type | None = None) -> np.ndarray:
    if y is None:
        raise ValueError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    targets = check_array(host_labels(y, "y"), ensure_2d=False, dtype=dtype, copy=True, input_name="y")
    if len(targets) != count:
        raise ValueError(f"y has {len(targets)} entries, but X has {count} series.")
    return targets


def read_labels(estimator: object, y: Any, count: int) -> np.ndarray:
    labels = column_or_1d(read_targets(estimator, y, count), warn=True)
    check_classification_targets(labels)
    return labels
