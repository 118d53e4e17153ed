"""How every estimator reads its input."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from .._arrays import Series, running_starts, to_host
from .._batch import Batch
from .._call import Options
from .._checks import picked
from .._devices import home_engine
from .._reading import Given, common_dtype, read_collection
from .._tiles.sources import Source

_BLOCK_VALUES = 2**18


class SeriesEstimator(BaseEstimator):
    dtype: Any
    device: str | None
    n_jobs: int | None
    n_channels_in_: int

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        if tags.transformer_tags is not None:
            tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _options(self) -> Options:
        return picked(Options, vars(self))

    def __sklearn_is_fitted__(self) -> bool:
        return getattr(self, "_is_fitted", False)

    @contextmanager
    def _fitting(self, X: Series) -> Iterator[Given]:
        """A fit that fails half way leaves the estimator unfitted, not a mixture of two fits."""
        given, self._is_fitted = _read(X), False
        for stale in ("n_features_in_", "feature_names_in_"):
            self.__dict__.pop(stale, None)
        if _is_table(given):
            validate_data(self, X, reset=True, skip_check_array=True)
        self.n_channels_in_ = given.shape[2]
        yield given
        self._is_fitted = True

    def _read_new(self, X: Series) -> Given:
        check_is_fitted(self)
        given = _read(X)
        if given.shape[2] != self.n_channels_in_:
            raise ValueError(
                f"X has {given.shape[2]} channels, but {type(self).__name__} was fitted on {self.n_channels_in_}."
            )
        if _is_table(given):
            validate_data(self, X, reset=False, skip_check_array=True)
        return given


class KeepingEstimator(SeriesEstimator):
    """One that compares new series with training series."""

    def _keep(self, series: Batch) -> None:
        """Plain NumPy arrays, so that a pickle needs no GPU and none of the private types."""
        self._kept_points, self._kept_lengths = to_host(series.compacted().points), series.bounds.copy()

    def _keep_given(self, given: Given) -> None:
        """Likewise, and a block at a time, so that it takes little more memory than the copy."""
        dtype, home = common_dtype(self.dtype, given), home_engine(given.gpu)
        source = Source(given, dtype, None, checks=True)
        points, starts = np.empty((source.total, given.shape[2]), dtype), running_starts(source.bounds)
        with home.activated():
            for block in source.blocks(_BLOCK_VALUES / given.shape[2], np.inf):
                points[starts[block.start] : starts[block.stop]] = to_host(source.load(block, home).compacted().points)
        self._kept_points, self._kept_lengths = points, source.bounds.copy()

    def _kept(self) -> Given:
        points, lengths = self._kept_points, self._kept_lengths
        if (lengths == lengths[0]).all():
            return Given("the training data", points.reshape(len(lengths), -1, points.shape[1]))
        return Given("the training data", np.split(points, running_starts(lengths)[1:-1]))


def _read(X: Series) -> Given:
    given = read_collection(X, "X")
    if given.shape[0] == 0:
        raise ValueError("X is empty: it has no series.")
    return given


def _is_table(given: Given) -> bool:
    """2-D input is what scikit-learn knows, and its width is fixed. Other forms may change in length."""
    return not isinstance(given.data, list) and given.data.ndim == 2
