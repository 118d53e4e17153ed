"""Features whose inner products are near the signature kernel, for more series than a Gram matrix allows."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state

from .._api.docs import documented
from .._core.arrays import FLOAT64, Array, Series, by_blocks, namespace, to_host
from .._core.checks import whole_number
from .._input.devices import home_engine
from ._signature_base import UNIT_VARIANCE_END, SignatureEstimator

_LEAST_EIGENVALUE = 1e-4  # a smaller one would magnify the kernels' errors more than it adds


@documented
@dataclass(eq=False, repr=False)
class SignatureFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, SignatureEstimator):
    """Turns each series into a vector, such that inner products of those approximate `signature_kernel`.

    This is the Nyström method (Williams and Seeger, 2001). Some training series become landmarks, and a series'
    features are ``k(x, landmarks) @ k(landmarks, landmarks) ** -0.5``. A linear model on them approximates the kernel
    model, in time and memory that grow linearly with the number of series.

    ``X`` is ``(n, T)``, ``(n, T, d)`` or a list of series, and trailing all-NaN rows are padding. The kernel and its
    defaults are those of `SignatureGram`.

    Parameters
    ----------
    n_components : int, default=256
        The number of landmarks, and of features. With fewer training series, all are landmarks.
    random_state : int or RandomState, optional
        Makes the choice of landmarks repeatable.
    $signature_estimator
    $where

    Attributes
    ----------
    component_indices_ : ndarray of shape (n_components,)
        The landmarks' positions in the training data.
    normalization_ : ndarray of shape (n_components, n_components)
        What multiplies a series' kernels with the landmarks. It leaves out directions in which those hardly differ.
    $signature_fitted

    Examples
    --------
    >>> from sklearn.linear_model import RidgeClassifier
    >>> from sklearn.pipeline import make_pipeline
    >>> from cudtw import SignatureFeatures
    >>> X, y = [[0, 1, 2], [0, 2, 3, 4], [2, 1, 0], [4, 3, 1, 0]], ["up", "up", "down", "down"]
    >>> model = make_pipeline(SignatureFeatures(3, random_state=0), RidgeClassifier()).fit(X, y)
    >>> model.predict([[0, 1, 3, 3, 4]]).tolist()
    ['up']
    """

    n_components: int = 256
    _: KW_ONLY
    random_state: int | np.random.RandomState | None = None
    static_kernel: str = "rbf"
    rbf_scale: float | str = "auto"
    solver: str | None = None
    rtol: float = 0.0001
    dyadic_order: int | tuple[int, int] | None = None
    stencil: str | None = None
    degree: int | None = None
    depth: int | None = None
    order: int | None = None
    normalize: bool | str = True
    standardize: bool = True
    add_time: bool = True
    end_time: float = UNIT_VARIANCE_END
    lead_lag: bool = False
    basepoint: bool = True
    dtype: DTypeLike | None = None
    device: str | None = None
    n_jobs: int | None = None

    def fit(self, X: Series, y: Any = None) -> Self:
        """Learn the channels' scales and ``rbf_scale``, and choose the landmarks at random.

        Parameters
        ----------
        X : array-like of shape (n, T) or (n, T, d), or list of series
        y : ignored

        Returns
        -------
        self
        """
        with self._fitting(X, y) as given:
            count = min(whole_number(self.n_components, "n_components", least=1), given.shape[0])
            chosen = np.sort(check_random_state(self.random_state).choice(given.shape[0], count, replace=False))
            with self._training(given) as (call, _):
                self._keep(landmarks := call.x.take(chosen).compacted())
                gram = to_host(self._gram(call.square(landmarks))).astype(FLOAT64)
            self.component_indices_, self.normalization_ = chosen, _inverse_root(gram)
        return self

    def transform(self, X: Series) -> Array:
        """The features of each series.

        Parameters
        ----------
        X : array-like of shape (n, T) or (n, T, d), or list of series

        Returns
        -------
        features : array of shape (n, n_components)
        """
        kernels = self._gram_against_kept(given := self._read_new(X))
        with home_engine(given.gpu).activated():
            normalization = namespace(kernels).asarray(self.normalization_)
            return by_blocks(lambda rows: rows @ normalization, kernels.dtype, kernels)

    @property
    def _n_features_out(self) -> int:
        return len(self.component_indices_)


def _inverse_root(gram: np.ndarray) -> np.ndarray:
    """Of the matrix with a diagonal of 1, since raw kernels can differ in size by more than their digits."""
    norms = np.sqrt(np.maximum(abs(gram.diagonal()), np.finfo(FLOAT64).tiny))[:, None]
    values, vectors = np.linalg.eigh(gram / norms / norms.T)
    kept = values > _LEAST_EIGENVALUE
    return (vectors[:, kept] / np.sqrt(values[kept])) @ vectors[:, kept].T / norms
