"""The signature kernel as a transformer, and as a support vector classifier."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from sklearn.base import ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.svm import SVC

from .._api.docs import documented
from .._core.arrays import Array, Series, to_host
from .._core.checks import one_of, whole_number
from .._input.given import Given
from .._input.per_series import read_weights
from ._signature_base import UNIT_VARIANCE_END, SignatureEstimator
from ._targets import Scoring, read_labels
from ._voting import class_scores, duels, votes

_MACHINE_OPTIONS = ("C", "class_weight", "tol", "max_iter", "decision_function_shape")


@documented
@dataclass(eq=False, repr=False)
class SignatureGram(ClassNamePrefixFeaturesOutMixin, TransformerMixin, SignatureEstimator):
    """Turns series into their `signature_kernel` with each training series, for any "precomputed" estimator.

    ``X`` is ``(n, T)``, ``(n, T, d)`` or a list of series, and trailing all-NaN rows are padding. The defaults
    work on raw data, univariate series too.

    Parameters
    ----------
    $signature_estimator
    $where

    Attributes
    ----------
    $signature_fitted

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.svm import SVC
    >>> from cudtw import SignatureGram
    >>> X, y = [[0, 1, 2], [0, 2, 3, 4], [2, 1, 0], [4, 3, 1, 0]], ["up", "up", "down", "down"]
    >>> make_pipeline(SignatureGram(), SVC(kernel="precomputed")).fit(X, y).predict([[0, 1, 3, 3, 4]]).tolist()
    ['up']
    """

    _: KW_ONLY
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
        """Keep the series, and learn their channels' scales and ``rbf_scale``.

        Parameters
        ----------
        X : array-like of shape (n, T) or (n, T, d), or list of series
        y : ignored

        Returns
        -------
        self
        """
        with self._fitting(X, y) as given, self._training(given) as (call, _):
            self._keep(call.x)
        return self

    def fit_transform(self, X: Series, y: Any = None) -> Array:
        """Fit, and return the training series' Gram matrix, of which one triangle is computed.

        Parameters
        ----------
        X : array-like of shape (n, T) or (n, T, d), or list of series
        y : ignored

        Returns
        -------
        gram : array of shape (n, n)
        """
        with self._fitting(X, y) as given, self._training(given) as (call, caller):
            self._keep(call.x)
            return caller.array(self._gram(call))

    def transform(self, X: Series) -> Array:
        """The kernel between each series and each training series.

        Parameters
        ----------
        X : array-like of shape (n, T) or (n, T, d), or list of series

        Returns
        -------
        gram : array of shape (n, number of training series)
        """
        return self._gram_against_kept(self._read_new(X))

    @property
    def _n_features_out(self) -> int:
        return len(self._kept_lengths)


@documented
@dataclass(eq=False, repr=False)
class SignatureKernelSVC(Scoring, ClassifierMixin, SignatureEstimator):
    """scikit-learn's ``SVC`` on the `signature_kernel`. Only the support vectors are kept and compared with.

    ``X`` is ``(n, T)``, ``(n, T, d)`` or a list of series, and trailing all-NaN rows are padding. The defaults
    work on raw data, univariate series too.

    Parameters
    ----------
    C : float, default=10.0
        The penalty for a training series on the wrong side of the margin.
    class_weight : dict or "balanced", optional
        Multiplies ``C`` for each class.
    tol : float, default=1e-3
        The solver's tolerance.
    max_iter : int, default=-1
        The most iterations of the solver; -1 for no limit.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        A score for each class, or for each pair of classes.
    $signature_estimator
    $where

    Attributes
    ----------
    classes_ : ndarray
        The labels of the series of non-zero weight.
    support_ : ndarray
        The support vectors' positions in the training data.
    n_support_, dual_coef_, intercept_, n_iter_ : ndarray
        As for ``SVC``.
    $signature_fitted

    Examples
    --------
    >>> from cudtw import SignatureKernelSVC
    >>> X, y = [[0, 1, 2], [0, 2, 3, 4], [2, 1, 0], [4, 3, 1, 0]], ["up", "up", "down", "down"]
    >>> SignatureKernelSVC().fit(X, y).predict([[0, 1, 3, 3, 4]]).tolist()
    ['up']
    """

    _: KW_ONLY
    C: float = 10.0
    class_weight: dict[Any, float] | str | None = None
    tol: float = 0.001
    max_iter: int = -1
    decision_function_shape: str = "ovr"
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

    def fit(self, X: Series, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the kernel's scales and the classifier.

        Parameters
        ----------
        X : array-like of shape (n, T) or (n, T, d), or list of series
        y : array-like of shape (n,)
            Labels, which may be strings.
        sample_weight : array-like of shape (n,), optional
            Multiplies ``C`` for each series. A series of weight 0 is left out altogether.

        Returns
        -------
        self
        """
        with self._fitting(X, y) as given:
            self._fit(given, y, sample_weight)
        return self

    def predict(self, X: Series) -> np.ndarray:
        """The class of each series.

        Parameters
        ----------
        X : array-like of shape (n, T) or (n, T, d), or list of series

        Returns
        -------
        labels : ndarray of shape (n,)
        """
        chosen = votes(self._duels(X), len(self.classes_)).argmax(axis=1)
        return self.classes_[chosen]

    def decision_function(self, X: Series) -> np.ndarray:
        """Each series' scores, as ``SVC`` gives them.

        Parameters
        ----------
        X : array-like of shape (n, T) or (n, T, d), or list of series

        Returns
        -------
        scores : ndarray of shape (n,) for two classes, else (n, classes) or (n, pairs of classes)
        """
        margins, shape = self._duels(X), one_of(self.decision_function_shape, "decision_function_shape", "ovr", "ovo")
        if len(self.classes_) == 2:
            return -margins[:, 0]
        return margins if shape == "ovo" else class_scores(margins, len(self.classes_))

    def _fit(self, given: Given, y: ArrayLike, sample_weight: ArrayLike | None) -> None:
        labels = read_labels(self, y, given)
        weights = read_weights(sample_weight, "sample_weight", given.shape[0], given.keys)
        # SVC would drop these itself, but then number its support vectors without them.
        used = np.flatnonzero(weights)
        classes = np.unique(labels[used])
        if len(classes) < 2:
            raise ValueError("y must hold at least two classes among the series of non-zero weight, but has 1 class.")
        whole_number(self.max_iter, "max_iter", least=-1, most=2**31 - 1)
        machine = SVC(kernel="precomputed", **{name: getattr(self, name) for name in _MACHINE_OPTIONS})
        if isinstance(self.class_weight, dict):
            dropped = set(labels.tolist()) - set(classes.tolist())
            machine.class_weight = {label: each for label, each in self.class_weight.items() if label not in dropped}
        # A toy problem is enough for SVC to refuse a bad option, before the Gram matrix is computed. This one gives it
        # nothing to warn of, since warnings cannot be silenced for one thread alone.
        clone(machine).set_params(max_iter=-1).fit(np.eye(2 * len(classes)), classes.repeat(2))
        with self._training(given, used) as (call, _):
            # In the form that SVC wants: it would convert one with the filters of warnings changed for all threads.
            gram = np.ascontiguousarray(to_host(self._gram(call)), np.float64)
            machine.fit(gram, labels[used], sample_weight=weights[used])
            self._keep(call.x.take(machine.support_))
        self.classes_, self.support_ = machine.classes_, used[machine.support_]
        self.n_support_, self.dual_coef_ = machine.n_support_, machine.dual_coef_
        self.intercept_, self.n_iter_ = machine.intercept_, machine.n_iter_

    def _duels(self, X: Series) -> np.ndarray:
        kernels = to_host(self._gram_against_kept(self._read_new(X)))
        return duels(kernels, self.n_support_, self.dual_coef_, self.intercept_)
