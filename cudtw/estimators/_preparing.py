"""Transformers that prepare each series on its own."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.metaestimators import available_if

from .._algorithms.averages import stated_or_median_length
from .._api.docs import documented
from .._core.arrays import Array, Series
from .._core.checks import one_of, whole_number
from .._core.limits import MAX_LENGTH
from .._input.batches import as_batch
from .._input.calls import Caller
from .._input.devices import home_engine
from .._input.given import Given, common_dtype
from ._base import SeriesEstimator
from ._changes import changed, resampled, standardized, to_unit_range, without_gaps
from ._rolling import rolled, standardized_middles, unit_range_middles

_SCALINGS = {"standard": (standardized, standardized_middles), "minmax": (to_unit_range, unit_range_middles)}


class _EachOnItsOwn(TransformerMixin, SeriesEstimator):
    _gives_table = True
    _naming: Any = OneToOneFeatureMixin

    # Without it, scikit-learn's set_output leaves ragged and 3-D results as they are.
    @available_if(lambda self: self._gives_table)
    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the result's columns. It exists only where the result is 2-D.

        Parameters
        ----------
        input_features : array-like of str, optional

        Returns
        -------
        names : ndarray of str
        """
        return self._naming.get_feature_names_out(self, input_features)

    def fit(self, X: Series, y: Any = None) -> Self:
        """Check the series and the options, and note the number of channels.

        Parameters
        ----------
        X : array-like of shape (n, T) or (n, T, d), or list of series
        y : ignored

        Returns
        -------
        self
        """
        with self._fitting(X, y) as given, home_engine(given.gpu).activated():
            self._gives_table = hasattr(self, "n_features_in_")
            self._learn(given, common_dtype(self.dtype, given))
        return self

    def transform(self, X: Series) -> Array | list[Array]:
        """Prepare the series, on the device where they are.

        Parameters
        ----------
        X : array-like of shape (n, T) or (n, T, d), or list of series

        Returns
        -------
        series : array or list of arrays
        """
        self._require_series(given := self._read_new(X))
        home, dtype = home_engine(given.gpu), common_dtype(self.dtype, given)
        with home.activated(), Caller(given, given, dtype).lending(home, may_wait=True):
            return self._prepared(given, dtype)

    def _require_series(self, given: Given) -> None:
        super()._require_series(given)
        if given.shape[1] == 1 and not given.is_list:
            # scikit-learn's checks look for the words in brackets.
            raise ValueError(
                f"X is read as {given.shape[0]} series of 1 point each (1 feature(s)), so there is nothing to prepare. "
                "If it is one series, pass [X], or transpose it: X.T."
            )

    def _learn(self, given: Given, dtype: np.dtype) -> None:
        raise NotImplementedError

    def _prepared(self, given: Given, dtype: np.dtype) -> Array | list[Array]:
        raise NotImplementedError


@documented
class SeriesScaler(_EachOnItsOwn):
    """Scales each channel of each series by its own values. A constant one becomes 0.

    The result has the form of ``X``, with its padding. For one series ``x``, pass ``[x]``.

    Parameters
    ----------
    method : {"standard", "minmax"}, default="standard"
        To mean 0 and variance 1, or to the range from 0 to 1.
    window : int, optional
        Scale each point by so many values around it, and not by its whole series. That takes out a drift in level
        and scale. The window is centred, and is cut off at the ends, as in pandas' ``rolling(window, center=True,
        min_periods=1)``.
    $dtype

    Attributes
    ----------
    $input_fitted

    Examples
    --------
    >>> from cudtw import SeriesScaler
    >>> SeriesScaler("minmax").fit_transform([[2, 4, 6], [10, 0]])
    [array([0. , 0.5, 1. ]), array([1., 0.])]
    >>> SeriesScaler(window=2).fit_transform([[0, 1, 0, 100, 300, 300]])
    array([[ 0.,  1., -1.,  1.,  1.,  0.]])
    """

    def __init__(self, method: str = "standard", *, window: int | None = None, dtype: DTypeLike | None = None) -> None:
        self.method = method
        self.window = window
        self.dtype = dtype

    def _learn(self, given: Given, dtype: np.dtype) -> None:
        self._scaling(given)
        as_batch(given, common_dtype(None, given))

    def _prepared(self, given: Given, dtype: np.dtype) -> Array | list[Array]:
        scale = self._scaling(given)
        # A scale is taken before the series are rounded to a narrower type.
        points = as_batch(given, common_dtype(None, given)).points
        return changed(given, points, lambda series, _: scale(series), dtype)

    def _scaling(self, given: Given) -> Callable[[Array], Array]:
        whole, rolling = _SCALINGS[one_of(self.method, "method", *_SCALINGS)]
        if self.window is None:
            return whole
        return partial(rolled, rolling, home_engine(given.gpu), whole_number(self.window, "window", least=2))


@documented
class SeriesImputer(_EachOnItsOwn):
    """Fills the NaN inside each series from the values around them, in the same channel.

    A gap at either end of a channel takes the nearest value. Trailing all-NaN rows are padding, and stay. The result
    has the form of ``X``. For one series ``x``, pass ``[x]``. A channel with no value at all, or with inf, is an error.

    Parameters
    ----------
    method : {"linear", "previous", "nearest"}, default="linear"
        Interpolate, repeat the last value, or take the nearer one; on a tie, the earlier.
    $dtype

    Attributes
    ----------
    $input_fitted

    Examples
    --------
    >>> from numpy import nan
    >>> from cudtw import SeriesImputer
    >>> SeriesImputer().fit_transform([[nan, 1, nan, 3], [4, nan, 0, nan]])
    array([[ 1.,  1.,  2.,  3.],
           [ 4.,  2.,  0., nan]])
    """

    def __init__(self, method: str = "linear", *, dtype: DTypeLike | None = None) -> None:
        self.method = method
        self.dtype = dtype

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _method(self) -> str:
        return one_of(self.method, "method", "linear", "previous", "nearest")

    def _learn(self, given: Given, dtype: np.dtype) -> None:
        self._method()

    def _prepared(self, given: Given, dtype: np.dtype) -> Array | list[Array]:
        return changed(given, given.points(dtype), partial(without_gaps, given, self._method()), dtype)


@documented
class SeriesResampler(_EachOnItsOwn):
    """Stretches or shrinks each series to one length, by linear interpolation between its own ends.

    The result is ``(n, length, d)``, or ``(n, length)`` if the series were given without an axis for the channels.
    Nothing is smoothed, so a much shorter length can miss narrow peaks.

    Parameters
    ----------
    length : int, optional
        By default the median length of the training series.
    $dtype

    Attributes
    ----------
    length_ : int
    $input_fitted

    Examples
    --------
    >>> from cudtw import SeriesResampler
    >>> SeriesResampler(3).fit_transform([[0, 4], [0, 1, 2, 3, 4]])
    array([[0., 2., 4.],
           [0., 2., 4.]])
    """

    _naming = ClassNamePrefixFeaturesOutMixin

    def __init__(self, length: int | None = None, *, dtype: DTypeLike | None = None) -> None:
        self.length = length
        self.dtype = dtype

    @property
    def _n_features_out(self) -> int:
        return self.length_

    def _learn(self, given: Given, dtype: np.dtype) -> None:
        stated = None if self.length is None else whole_number(self.length, "length", least=1, most=MAX_LENGTH)
        self.length_ = stated_or_median_length(stated, as_batch(given, dtype), np.ones(given.shape[0]))
        self._gives_table = not _has_channels(given)

    def _prepared(self, given: Given, dtype: np.dtype) -> Array:
        result = resampled(as_batch(given, dtype), self.length_)
        return result if _has_channels(given) else result[:, :, 0]


def _has_channels(given: Given) -> bool:
    return any(array.ndim == 3 - given.is_list for array in given.arrays)
