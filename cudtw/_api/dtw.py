"""DTW's distance."""

from numpy.typing import ArrayLike, DTypeLike

from .._algorithms.paired import paired_values
from .._algorithms.pairwise.matrix import all_pairs_matrix
from .._core.arrays import Array, Series
from .._input.calls import Options
from .._input.replays import recordable
from .._measures.dtw import DTW
from .._measures.families import SlackOption
from .._measures.patterns import StepsOption
from .cost import Cost
from .docs import documented


@recordable
@documented
def dtw(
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
    x_lengths: ArrayLike | None = None,
    y_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> Array:
    """Dynamic time warping: ``sqrt(min over paths of sum |x[i] - y[j]|^2)`` (Sakoe and Chiba, 1978).

    With any other ``cost`` it is the least sum of that cost along a path, with no root.

    Parameters
    ----------
    $pair
    $warping
    $squared
    $pattern
    $options

    Returns
    -------
    distance : scalar, or array of shape (B,) if either argument is a batch

    Examples
    --------
    >>> from cudtw import dtw
    >>> float(dtw([0, 0, 3], [0, 5]))
    2.0
    """
    measure = DTW.of(
        sakoe_chiba_radius, itakura_max_slope, cost, slack, independent_channels, squared, steps, divide_by
    )
    return paired_values(measure, x, y, Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite))


@recordable
@documented
def cdist_dtw(
    X: Series,
    Y: Series | None = None,
    *,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    slack: SlackOption = 0,
    independent_channels: bool = False,
    cost: str | Cost = "sqeuclidean",
    squared: bool = False,
    steps: StepsOption | None = None,
    divide_by: str | None = None,
    out: Array | None = None,
    progress: bool = False,
    x_lengths: ArrayLike | None = None,
    y_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> Array:
    """`dtw` between every series of ``X`` and every series of ``Y``.

    Parameters
    ----------
    $collection
    $second_collection
    $warping
    $squared
    $pattern
    $out
    $progress
    $options

    Returns
    -------
    distances : array of shape (len(X), len(Y))

    Examples
    --------
    >>> from cudtw import cdist_dtw
    >>> cdist_dtw([[0, 0, 3], [0, 5]])
    array([[0., 2.],
           [2., 0.]])
    """
    measure = DTW.of(
        sakoe_chiba_radius, itakura_max_slope, cost, slack, independent_channels, squared, steps, divide_by
    )
    return all_pairs_matrix(
        measure, X, Y, Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite), out, progress
    )
