"""DTW's path, and a series warped along it."""

from numpy.typing import ArrayLike, DTypeLike

from .._algorithms.paired import path_and_distance, warped
from .._core.arrays import Array, Series
from .._core.results import PathAndDistance
from .._input.calls import Options
from .._measures.dtw import DTW
from .._measures.families import SlackOption
from .._measures.patterns import StepsOption
from .cost import Cost
from .docs import documented


@documented
def dtw_path(
    x: Series,
    y: Series,
    *,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    slack: SlackOption = 0,
    independent_channels: bool = False,
    cost: str | Cost = "sqeuclidean",
    squared: bool = False,
    steps: StepsOption | None = None,
    divide_by: str | None = None,
    memory_budget: int | None = None,
    x_lengths: ArrayLike | None = None,
    y_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> PathAndDistance:
    """`dtw`, and the pairs of points that it matches.

    The path is traced back from its end, with a tie going to ``(i - 1, j - 1)``, then ``(i - 1, j)``, then
    ``(i, j - 1)``, or with ``steps`` to the first of those. Of equally good ends it takes the one that leaves out the
    fewest points. Its memory follows the band, with ``steps`` too.

    Parameters
    ----------
    $pair
    $warping
    $squared
    $pattern
    $memory_budget
    $options

    Returns
    -------
    path : int array of shape (L, 2), or a list of them if either argument is a batch
        Indices into ``x`` and ``y``, first cell first. With ``independent_channels`` each pair has a list of paths,
        one for each channel. A pair without a finite distance has an empty path.
    distance : scalar, or array of shape (B,)

    Examples
    --------
    >>> from cudtw import dtw_path
    >>> path, distance = dtw_path([0, 0, 3], [0, 5])
    >>> path.tolist(), float(distance)
    ([[0, 0], [1, 0], [2, 1]], 2.0)
    """
    measure = DTW.of(
        sakoe_chiba_radius, itakura_max_slope, cost, slack, independent_channels, squared, steps, divide_by
    )
    return path_and_distance(
        measure, x, y, Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite, memory_budget)
    )


@documented
def dtw_warp(
    x: Series,
    y: Series,
    *,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    slack: SlackOption = 0,
    independent_channels: bool = False,
    cost: str | Cost = "sqeuclidean",
    memory_budget: int | None = None,
    x_lengths: ArrayLike | None = None,
    y_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> Array | list[Array]:
    """``x`` on the time axis of ``y``: for each point of ``y``, the mean of those that `dtw_path` matches with it.

    Parameters
    ----------
    $pair
    $warping
    $memory_budget
    $options

    Returns
    -------
    warped : array or list of arrays
        Shaped like ``y``, or ``(B, T, d)`` for a batch against one ``y``, with the channels in the order of ``x``.
        It is NaN on the padding of ``y``, and where ``slack`` leaves a point of ``y`` out.

    Examples
    --------
    >>> from cudtw import dtw_warp
    >>> dtw_warp([0, 4, 6, 0], [0, 0, 0, 5, 0])
    array([0., 0., 0., 5., 0.])
    """
    measure = DTW.of(sakoe_chiba_radius, itakura_max_slope, cost, slack, independent_channels)
    return warped(measure, x, y, Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite, memory_budget))
