"""How every estimator reads its input."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from .._algorithms.measure import Measure
from .._algorithms.pairwise.sources import Source
from .._core.arrays import Series, running_starts, to_host
from .._core.batch import Batch
from .._core.checks import picked
from .._input.calls import Options
from .._input.devices import home_engine
from .._input.frames import is_frame
from .._input.given import Given, Packed, common_dtype
from .._input.labelled import places_of, true_names
from .._input.per_series import require_index_in_step
from .._input.series import matched, read_collection, require_time_before_channels
from .._measures.registry import as_distance

_BLOCK_VALUES = 2**18
_FORMAT_VERSION = 1  # of a pickle. Raise it, and migrate in __setstate__, when a fitted attribute changes.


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

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_format_version": _FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A parameter that is newer than the pickle gets its default."""
        parameters = inspect.signature(type(self)).parameters.values()
        state = {each.name: each.default for each in parameters if each.default is not each.empty} | state
        if (version := state.pop("_format_version", 1)) > _FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was stored in format version {version}, but this cudtw reads up to "
                f"{_FORMAT_VERSION}. Upgrade it."
            )
        super().__setstate__(state)

    def _options(self) -> Options:
        return picked(Options, vars(self))

    def _distance(self: Any, sakoe_chiba_radius: Any, **others: Any) -> Measure:
        """For one that has a `metric`."""
        keywords = sakoe_chiba_radius, self.itakura_max_slope, self.cost, self.slack, self.independent_channels
        return as_distance(self.metric, self.metric_params, *keywords, **others)

    def __sklearn_is_fitted__(self) -> bool:
        return getattr(self, "_is_fitted", False)

    @contextmanager
    def _fitting(self, X: Series, y: Any) -> Iterator[Given]:
        """A fit that fails half way leaves the estimator unfitted, not a mixture of two fits."""
        self._require_series(given := _read(X))
        require_index_in_step(given.keys, y, "y")  # even if it is ignored: the next step of a pipeline may see no keys
        self._is_fitted = False
        for stale in ("n_features_in_", "feature_names_in_", "channel_names_in_"):
            self.__dict__.pop(stale, None)
        self._check_table(X, given, reset=True)
        self.n_channels_in_ = given.shape[2]
        if given.channel_names is not None:
            self.channel_names_in_ = np.array(given.channel_names, object)
        yield given
        self._is_fitted = True

    def _read_new(self, X: Series) -> Given:
        check_is_fitted(self)
        given, places = _read(X), places_of(getattr(self, "channel_names_in_", ()))
        if true_names(places) and true_names(given.places) - places.keys():
            raise ValueError(
                f"X has the channels {list(given.places)}, but {type(self).__name__} was fitted on {list(places)}. "
                "Select or rename its columns. To match them by position, pass arrays."
            )
        given = matched(given, f"the training data of {type(self).__name__}", self.n_channels_in_, places)
        self._check_table(X, given, reset=False)
        return given

    def _require_series(self, given: Given) -> None:
        require_time_before_channels(given)

    def _check_table(self, X: Series, given: Given, reset: bool) -> None:
        """2-D input is what scikit-learn knows, and its width is fixed. Other forms may change in length."""
        if not given.is_list and given.arrays[0].ndim == 2:
            has_names = is_frame(X) and hasattr(X, "shape")
            validate_data(self, X if has_names else given.data, reset=reset, skip_check_array=True)


class KeepingEstimator(SeriesEstimator):
    """One that compares new series with training series."""

    def _keep(self, series: Batch) -> None:
        """Plain NumPy arrays, so that a pickle needs no GPU and none of the private types."""
        self._kept_points, self._kept_lengths = to_host(series.compacted().points), series.bounds.copy()

    def _keep_in_chunks(self, given: Given) -> None:
        """Likewise, and a chunk at a time, so that it takes little more memory than the copy."""
        self._kept_points, self._kept_lengths = packed_on_host(given, self.dtype)

    def _kept(self) -> Given:
        points, lengths = self._kept_points, self._kept_lengths
        if lengths.min() == lengths.max():
            return Given("the training data", points.reshape(len(lengths), -1, points.shape[1]))
        return Packed("the training data", points, lengths)


def packed_on_host(given: Given, dtype: Any) -> tuple[np.ndarray, np.ndarray]:
    """A copy of the series' points, laid end to end, and their lengths."""
    dtype, home = common_dtype(dtype, given), home_engine(given.gpu)
    source = Source(given, dtype, None, checks=True)
    points, starts = np.empty((source.total, given.shape[2]), dtype), running_starts(source.bounds)
    with home.activated():
        for chunk in source.chunks(_BLOCK_VALUES / given.shape[2], np.inf):
            points[starts[chunk.start] : starts[chunk.stop]] = to_host(source.load(chunk, home).compacted().points)
    return points, source.bounds.astype(np.int64)


def _read(X: Series) -> Given:
    given = read_collection(X, "X")
    if given.shape[0] == 0:
        raise ValueError("X is empty: it has no series.")
    return given
