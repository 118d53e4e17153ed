"""Sharp DTW: the mean cost of the paths that soft-DTW weighs."""

from numpy.typing import ArrayLike, DTypeLike

from .._algorithms.paired import paired_values, value_and_grad
from .._core.arrays import Array, Series
from .._core.results import ValueAndGrad
from .._input.calls import Options
from .._input.replays import recordable
from .._measures.soft_dtw import SharpDTW
from .cost import Cost
from .docs import documented


@recordable
@documented
def sharp_dtw(
    x: Series,
    y: Series,
    gamma: float = 1.0,
    *,
    divergence: bool = False,
    cost: str | Cost = "sqeuclidean",
    divide_by: str | None = None,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    memory_budget: int | None = None,
    x_lengths: ArrayLike | None = None,
    y_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> Array:
    """The expected cost of a path under soft-DTW, ``sum(alignment * costs)`` (Blondel, Mensch and Vert, 2021).

    It is soft-DTW without the entropy, so it is never below DTW's sum of costs.

    Parameters
    ----------
    $pair
    $sharp_gamma
    divergence : bool, default=False
        Subtract the mean of each series' value against itself.
    $cost
    $divide_by
    $band
    $memory_budget
    $options

    Returns
    -------
    value : scalar, or array of shape (B,) for a batch

    Examples
    --------
    >>> from cudtw import sharp_dtw
    >>> round(float(sharp_dtw([0, 3], [0, 3], gamma=float("inf"))), 6)  # the paths cost 0, 9 and 9
    6.0
    """
    measure = SharpDTW.of(sakoe_chiba_radius, itakura_max_slope, cost, gamma, divergence, divide_by)
    return paired_values(
        measure, x, y, Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite, memory_budget)
    )


@recordable
@documented
def sharp_dtw_value_and_grad(
    x: Series,
    y: Series,
    gamma: float = 1.0,
    *,
    divergence: bool = False,
    cost: str | Cost = "sqeuclidean",
    divide_by: str | None = None,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    memory_budget: int | None = None,
    x_lengths: ArrayLike | None = None,
    y_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> ValueAndGrad:
    """`sharp_dtw` and its gradients.

    Parameters
    ----------
    $pair
    $sharp_gamma
    divergence : bool, default=False
        Subtract the mean of each series' value against itself.
    $cost
    $divide_by
    $band
    $memory_budget
    $options

    Returns
    -------
    value : scalar, or array of shape (B,) for a batch
    grad_x, grad_y : arrays, or lists of arrays, shaped like ``x`` and ``y``
        Zero on padding. One series against a batch gets the gradient of the sum of the values.

    Examples
    --------
    >>> from cudtw import sharp_dtw_value_and_grad
    >>> sharp_dtw_value_and_grad([0, 3], [0, 3], gamma=float("inf")).grad_x.round(6)
    array([-2.,  2.])
    """
    measure = SharpDTW.of(sakoe_chiba_radius, itakura_max_slope, cost, gamma, divergence, divide_by)
    return value_and_grad(
        measure, x, y, Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite, memory_budget)
    )
