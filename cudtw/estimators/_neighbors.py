"""Classification and regression by the nearest neighbours under any distance."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin

from .._algorithms.radius import losses_by_radius
from .._api.cost import Cost
from .._api.docs import documented
from .._core.arrays import Series, to_host
from .._core.checks import one_of, whole_number
from .._core.job import Layout
from .._input.calls import validated
from .._input.given import Given, common_dtype
from .._measures.families import SlackOption
from ._searching import Searching
from ._targets import Scoring, read_labels, read_targets


@dataclass(eq=False, repr=False)
class _Neighbors(Searching):
    n_neighbors: int = 1
    _: KW_ONLY
    weights: str | Callable[[np.ndarray], np.ndarray] = "uniform"
    metric: str = "dtw"
    metric_params: Mapping[str, Any] | None = None
    sakoe_chiba_radius: int | str | None = None
    itakura_max_slope: float | None = None
    slack: SlackOption = 0
    independent_channels: bool = False
    cost: str | Cost = "sqeuclidean"
    progress: bool = False
    memory_budget: int | None = None
    dtype: DTypeLike | None = None
    device: str | None = None
    n_jobs: int | None = None

    def fit(self, X: Series, y: ArrayLike) -> Self:
        """Keep the series and their targets, and choose the radius if it is "auto".

        Parameters
        ----------
        X : array-like of shape (n, T) or (n, T, d), or list of series
        y : array-like of shape (n,), or for the regressor also (n, outputs)

        Returns
        -------
        self
        """
        with self._fitting(X, y) as given:
            self._targets, self.n_samples_fit_ = self._read_targets(y, given), given.shape[0]
            k, radius = whole_number(self.n_neighbors, "n_neighbors", least=1), self.sakoe_chiba_radius
            is_auto = isinstance(radius, str) and one_of(radius, "sakoe_chiba_radius", "auto") == "auto"
            measure = self._distance(0 if is_auto else radius)
            measure.sweep(common_dtype(self.dtype, given))
            if is_auto and measure.is_smooth:
                raise ValueError(
                    f'sakoe_chiba_radius="auto" follows best paths, and metric={self.metric!r} counts all paths. '
                    "Give a radius, or choose one with GridSearchCV."
                )
            if not callable(self.weights) and one_of(self.weights, "weights", "uniform", "distance") == "distance":
                measure.require_distances('weights="distance"')
            self._keep_in_chunks(given)
            self.sakoe_chiba_radius_ = self._best_radius(given, k) if is_auto else radius
        return self

    def _read_targets(self, y: Any, given: Given) -> np.ndarray:
        raise NotImplementedError

    def _losses(self, series: np.ndarray, distances: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """Of predicting these training series from these neighbours."""
        raise NotImplementedError

    def _best_radius(self, given: Given, k: int) -> int:
        if given.shape[0] == 1:
            return 0
        with validated(given, given, Layout.ALL_PAIRS, self._options(), repeats=2) as (call, _):
            k, measure = min(k, call.x.size - 1), self._distance(None)
            return int(losses_by_radius(call, measure, k, self._losses, self.progress).argmin())

    def _shares(self, distances: np.ndarray) -> np.ndarray:
        """Of each series' neighbours. They add up to 1."""
        if callable(self.weights):
            weights = np.asarray(self.weights(distances), np.float64)
            is_usable = weights.shape == distances.shape and np.isfinite(weights).all() and (weights >= 0).all()
            if not (is_usable and weights.any(axis=1).all()):
                raise ValueError(
                    "weights must give each distance a finite weight, not negative, and not all 0 in a row."
                )
        elif self.weights == "distance":
            # Relative to the nearest, so that nothing overflows, and those at no distance take all.
            least = np.maximum(distances[:, :1], 0, dtype=np.float64)  # some options allow a divergence below 0
            weights = np.divide(least, distances, np.ones(distances.shape), where=distances > least)
        else:
            weights = np.ones(distances.shape)
        return weights / weights.sum(axis=1, keepdims=True)


@documented
class DTWNeighborsClassifier(Scoring, ClassifierMixin, _Neighbors):
    """Classifies a series by the vote of the training series with the least `distance` to it.

    ``X`` is ``(n, T)``, ``(n, T, d)`` or a list of series, and trailing all-NaN rows are padding. A tied vote goes to
    the first of ``classes_``. The distances are computed a block at a time, and only the nearest are kept.

    Parameters
    ----------
    $neighbors

    Attributes
    ----------
    classes_ : ndarray
    $neighbors_fitted

    Examples
    --------
    >>> from cudtw import DTWNeighborsClassifier
    >>> X, y = [[0, 5, 0, 0], [0, 0, 0, 5, 0], [0, -5, 0], [0, 0, -5, 0]], ["peak", "peak", "dip", "dip"]
    >>> DTWNeighborsClassifier().fit(X, y).predict([[0, 0, 0, 0, -4, 0]]).tolist()
    ['dip']
    """

    def predict(self, X: Series | None) -> np.ndarray:
        """Each series' class.

        Parameters
        ----------
        X : array-like of shape (n, T) or (n, T, d), list of series, or None
            None stands for each training series, left out.

        Returns
        -------
        labels : ndarray of shape (n,)
        """
        chosen = self.predict_proba(X).argmax(axis=1)
        return self.classes_[chosen]

    def predict_proba(self, X: Series | None) -> np.ndarray:
        """Each class's share of the vote.

        Parameters
        ----------
        X : array-like of shape (n, T) or (n, T, d), list of series, or None
            None stands for each training series, left out.

        Returns
        -------
        probabilities : ndarray of shape (n, number of classes)
        """
        return self._votes(*map(to_host, self.kneighbors(X)))

    def _read_targets(self, y: Any, given: Given) -> np.ndarray:
        self.classes_, targets = np.unique(read_labels(self, y, given), return_inverse=True)
        return targets

    def _votes(self, distances: np.ndarray, indices: np.ndarray) -> np.ndarray:
        votes = np.zeros((len(indices), len(self.classes_)))
        np.add.at(votes, (np.arange(len(indices))[:, None], self._targets[indices]), self._shares(distances))
        return votes

    def _losses(self, series: np.ndarray, distances: np.ndarray, indices: np.ndarray) -> np.ndarray:
        return self._votes(distances, indices).argmax(axis=1) != self._targets[series]


@documented
class DTWNeighborsRegressor(Scoring, MultiOutputMixin, RegressorMixin, _Neighbors):
    """Predicts the mean target of the training series with the least `distance` to a series.

    ``X`` is ``(n, T)``, ``(n, T, d)`` or a list of series, and trailing all-NaN rows are padding. The distances are
    computed a block at a time, and only the nearest are kept.

    Parameters
    ----------
    $neighbors

    Attributes
    ----------
    $neighbors_fitted

    Examples
    --------
    >>> from cudtw import DTWNeighborsRegressor
    >>> X, heights = [[0, 1, 0, 0], [0, 0, 2, 0], [0, 9, 0]], [1.0, 2.0, 9.0]
    >>> DTWNeighborsRegressor(2).fit(X, heights).predict([[0, 0, 0, 1.4, 0]])
    array([1.5])
    """

    def predict(self, X: Series | None) -> np.ndarray:
        """Each series' target.

        Parameters
        ----------
        X : array-like of shape (n, T) or (n, T, d), list of series, or None
            None stands for each training series, left out.

        Returns
        -------
        targets : ndarray of shape (n,) or (n, outputs)
        """
        return self._means(*map(to_host, self.kneighbors(X)))

    def _read_targets(self, y: Any, given: Given) -> np.ndarray:
        return read_targets(self, y, given, np.float64)

    def _means(self, distances: np.ndarray, indices: np.ndarray) -> np.ndarray:
        return np.einsum("nk,nk...->n...", self._shares(distances), self._targets[indices])

    def _losses(self, series: np.ndarray, distances: np.ndarray, indices: np.ndarray) -> np.ndarray:
        if self.weights == "uniform":  # so that the same neighbours in another order round the same way
            indices = np.sort(indices, axis=1)
        return ((self._means(distances, indices) - self._targets[series]) ** 2).reshape(len(series), -1).sum(axis=1)
