"""DTW's path, and a series warped along it."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._algorithms.paths import checked_paths
from .._core.arrays import Array, Series
from .._core.batch import Batch, number_points
from .._core.checks import picked
from .._core.results import PathAndDistance
from .._input.calls import Caller, Options, paired
from .._measures.dtw import SlackOption, Warping
from .docs import documented

_REPEATS = 3


@documented
def dtw_path(
    x: Series,
    y: Series,
    *,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    slack: SlackOption = 0,
    independent_channels: bool = False,
    cost: str = "sqeuclidean",
    squared: bool = False,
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
    ``(i, j - 1)``. Of equally good ends it takes the one that leaves out the fewest points.

    Parameters
    ----------
    $pair
    $warping
    $squared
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
    warping = Warping.of(locals())
    with paired(x, y, picked(Options, locals()), _REPEATS) as (call, caller):
        _, paths, totals = checked_paths(call, warping)
        cells, channels = paths.cells(caller.moved), call.x.channels
        if warping.by_channel:
            cells = [cells[first : first + channels] for first in range(0, len(cells), channels)]
        return PathAndDistance(cells[0] if caller.is_single else cells, caller.per_pair(warping.rooted(totals)))


@documented
def dtw_warp(
    x: Series,
    y: Series,
    *,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    slack: SlackOption = 0,
    independent_channels: bool = False,
    cost: str = "sqeuclidean",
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
    warping = Warping.of(locals())
    with paired(x, y, picked(Options, locals()), _REPEATS) as (call, caller):
        _, paths, _ = checked_paths(call, warping)
        series = call.paired_up().x
        rooms = np.broadcast_to(caller.y.rooms, series.size)
        if warping.by_channel:
            series, rooms = series.by_channel(), rooms.repeat(call.x.channels)
        firsts, counts = paths.matches_of_columns(series, rooms)
        means = call.engine.sum_runs(series.points, firsts, counts) / counts[:, None]
        return _like_y(_joined_channels(means, rooms, call.x.channels) if warping.by_channel else means, caller)


def _joined_channels(values: Array, rooms: np.ndarray, channels: int) -> Array:
    """From each channel of each series in turn to a table of points."""
    apart, (series, position) = Batch.packed(values, rooms), number_points(values, rooms[::channels])
    return values[apart.starts.reshape(-1, channels)[series] + position[:, None], 0]


def _like_y(table: Array, caller: Caller) -> Array | list[Array]:
    table, y = caller.array(table), caller.y
    if caller.is_single or not y.is_single:
        return y.shaped_like(table, as_it_came=False)
    return table.reshape(-1, *y.shape[1:])
