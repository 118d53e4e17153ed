"""The soft-DTW barycenter."""

from numpy.typing import ArrayLike, DTypeLike

from .._algorithms.averages import barycenter
from .._algorithms.gradient_averages import SoftAveraging
from .._core.arrays import Array, Series
from .docs import documented


@documented
def soft_dtw_barycenter(
    X: Series,
    gamma: float = 1.0,
    *,
    weights: ArrayLike | None = None,
    init: ArrayLike | None = None,
    barycenter_length: int | None = None,
    max_iter: int = 50,
    tol: float = 1e-6,
    cost: str = "sqeuclidean",
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    memory_budget: int | None = None,
    x_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> Array:
    """An average that keeps the series' shape: a ``z`` that minimises ``sum_k weights[k] * soft_dtw(z, X[k])``.

    The problem is not convex (Cuturi and Blondel, 2017): L-BFGS finds a local minimum near ``init``.

    Parameters
    ----------
    $collection
    $gamma
    $averaging_start
    max_iter : int, default=50
        The most steps of L-BFGS.
    tol : float, default=1e-6
        Stop after a step that lowers the objective by no more than this share of its size. It is made smaller
        for series that differ very little beside ``gamma``.
    $averaging_cost
    $band
    $averaging_options

    Returns
    -------
    barycenter : array of shape (L, d)

    Examples
    --------
    >>> from cudtw import soft_dtw_barycenter
    >>> peaks = [[0, 4, 0, 0, 0], [0, 0, 0, 4, 0]]
    >>> abs(soft_dtw_barycenter(peaks, gamma=0.1, init=[0, 0, 3, 0, 0]).ravel().round(2))
    array([0., 0., 4., 0., 0.])
    """
    return barycenter(SoftAveraging.of, locals())
