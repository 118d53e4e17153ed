"""DTW's average."""

from numpy.typing import ArrayLike, DTypeLike

from .._algorithms.averages import barycenter
from .._algorithms.path_averages import HardAveraging
from .._core.arrays import Array, Series
from .._measures.dtw import SlackOption
from .docs import documented


@documented
def dtw_barycenter(
    X: Series,
    *,
    weights: ArrayLike | None = None,
    init: ArrayLike | None = None,
    barycenter_length: int | None = None,
    max_iter: int = 30,
    tol: float = 1e-5,
    cost: str = "sqeuclidean",
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    slack: SlackOption = 0,
    independent_channels: bool = False,
    memory_budget: int | None = None,
    x_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> Array:
    """DTW barycenter averaging: a ``z`` that minimises ``sum_k weights[k] * dtw(z, X[k])**2`` (Petitjean et al., 2011).

    Each step sets ``z[i]`` to the weighted mean of all the points that `dtw_path` matches with it. No step makes the
    sum greater, and they end at a local minimum near ``init``.

    Parameters
    ----------
    $collection
    $averaging_start
    max_iter : int, default=30
        The most steps.
    tol : float, default=1e-5
        Stop once a step has lowered the objective by no more than this share of its size.
    $averaging_cost
    $band
    $slack
    $averaging_options

    Returns
    -------
    barycenter : array of shape (L, d)

    Examples
    --------
    >>> from cudtw import dtw_barycenter
    >>> dtw_barycenter([[0, 4, 0, 0, 0], [0, 0, 0, 6, 0]], init=[0, 0, 3, 0, 0]).ravel()
    array([0., 0., 5., 0., 0.])
    """
    return barycenter(HardAveraging.of, locals())
