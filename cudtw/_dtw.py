"""Dynamic time warping."""

from numpy.typing import ArrayLike, DTypeLike

from ._arrays import Array, Series
from ._band import as_band
from ._call import Call, Options, all_pairs, paired
from ._checks import flag
from ._costs import as_cost
from ._docs import documented
from ._job import HardMin, Measure, SquaredEuclidean


@documented
def dtw(
    x: Series,
    y: Series,
    *,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    cost: str = "sqeuclidean",
    squared: bool = False,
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
    $band
    $cost
    $squared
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
    measure = _measure(cost, sakoe_chiba_radius, itakura_max_slope)
    with paired(x, y, Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite)) as (call, caller):
        return caller.per_pair(_distances(call, measure, flag(squared, "squared")))


@documented
def cdist_dtw(
    X: Series,
    Y: Series | None = None,
    *,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    cost: str = "sqeuclidean",
    squared: bool = False,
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
    $band
    $cost
    $squared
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
    measure = _measure(cost, sakoe_chiba_radius, itakura_max_slope)
    with all_pairs(X, Y, Options(x_lengths, y_lengths, dtype, device, n_jobs, check_finite)) as (call, caller):
        return caller.array(_distances(call, measure, flag(squared, "squared")))


def _measure(cost: str, radius: int | None, slope: float | None) -> Measure:
    source, features = as_cost(cost)
    return Measure(HardMin(), source, as_band(radius, slope), features)


def _distances(call: Call, measure: Measure, squared: bool) -> Array:
    totals = call.values(measure)
    is_rooted = isinstance(measure.cost, SquaredEuclidean) and not squared
    return call.engine.xp.sqrt(totals, out=totals) if is_rooted else totals
