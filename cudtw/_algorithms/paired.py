"""The tools for paired series, from what a user passes to what they get."""

import numpy as np

from .._core.arrays import Array, Series
from .._core.batch import Batch, number_points
from .._core.limits import MAX_TABLE_CELLS
from .._core.results import PathAndDistance, ValueAndGrad
from .._core.rule import Output
from .._input.calls import Caller, Options, paired
from .losses import broadcast_gradients
from .measure import Measure
from .paths import checked_paths
from .totals import paired_job

_PATH_WORK = 3


def paired_values(measure: Measure, x: Series, y: Series, options: Options, point_work: int = 0) -> Array:
    with paired(x, y, options, measure.work, point_work=point_work) as (call, caller):
        return caller.per_pair(measure.values(call))


def value_and_grad(measure: Measure, x: Series, y: Series, options: Options) -> ValueAndGrad:
    with paired(x, y, options, measure.gradient_work) as (call, caller):
        result = broadcast_gradients(call, measure.loss(call))
        return ValueAndGrad(caller.per_pair(result.values), *caller.gradients(result.x, result.y))


def path_and_distance(measure: Measure, x: Series, y: Series, options: Options) -> PathAndDistance:
    hard = measure.for_paths()
    with paired(x, y, options, _PATH_WORK) as (call, caller):
        _, paths, totals = checked_paths(call, hard)
        channels = call.x.channels
        cells = paths.cells(lambda table: caller.moved(table + hard.margin if hard.margin else table))
        if _has_one_for_each(measure, channels):
            cells = [cells[first : first + channels] for first in range(0, len(cells), channels)]
        distances = measure.finish(totals) if hard is measure else measure.values(call)
        return PathAndDistance(cells[0] if caller.is_single else cells, caller.per_pair(distances))


def accumulated(measure: Measure, x: Series, y: Series, options: Options) -> Array:
    if measure.as_distance() == measure and measure.is_smooth:
        raise ValueError("A divergence has no table of accumulated costs. Leave it out of metric_params.")
    with paired(x, y, options, _PATH_WORK) as (call, caller):
        sweep, xp, (n, m) = measure.sweep(call.dtype), call.engine.xp, (caller.x.shape[1], caller.y.shape[1])
        if sweep.cost.free_tail:
            raise ValueError("free_tail adds cells to the table of accumulated costs. Leave it out of metric_params.")
        if n * m > MAX_TABLE_CELLS:
            raise ValueError(f"x and y give a table of {n * m:,} cells, and the limit is {MAX_TABLE_CELLS:,}.")
        is_usable = ~xp.isnan(measure.totals(call))  # which also explains an overflow
        job = paired_job(measure.compared(call), sweep._replace(output=Output.TABLE), measure.splits_channels)
        rows, columns, first = job.x.longest, job.y.longest, measure.margin
        totals = call.engine.values(job, call.dtype, call.budget)[:, :-1].reshape(-1, rows, columns)
        totals = measure.tabulated(totals, job)
        if (rows, columns) != (n, m):
            around = (0, 0), (first, n - rows - first), (first, m - columns - first)
            totals = xp.pad(totals, around, constant_values=np.inf)
        if _has_one_for_each(measure, call.x.channels):
            totals = totals.reshape(-1, call.x.channels, n, m)
        totals[~is_usable] = np.nan
        return caller.per_pair(totals)


def _has_one_for_each(measure: Measure, channels: int) -> bool:
    """Whether the paths or the tables come with an axis for the channels."""
    return measure.independent_channels or (measure.splits_channels and channels > 1)


def warped(measure: Measure, x: Series, y: Series, options: Options) -> Array | list[Array]:
    with paired(x, y, options, _PATH_WORK) as (call, caller):
        (_, paths, _), series = checked_paths(call, measure.for_paths()), call.paired_up().x
        rooms, by_channel = np.broadcast_to(caller.y.rooms, series.size), measure.independent_channels
        if by_channel:
            series, rooms = series.by_channel(), rooms.repeat(call.x.channels)
        firsts, counts = paths.matches_of_columns(series, rooms)
        means = call.engine.sum_runs(series.points, firsts, counts) / counts[:, None]
        return _like_y(_joined_channels(means, rooms, call.x.channels) if by_channel else means, caller)


def _joined_channels(values: Array, rooms: np.ndarray, channels: int) -> Array:
    """From each channel of each series in turn to a table of points."""
    apart, (series, position) = Batch.packed(values, rooms), number_points(values, rooms[::channels])
    return values[apart.starts.reshape(-1, channels)[series] + position[:, None], 0]


def _like_y(table: Array, caller: Caller) -> Array | list[Array]:
    table, y = caller.array(table), caller.y
    if caller.is_single or not y.is_single:
        return y.shaped_like(table, as_it_came=False)
    return table.reshape(-1, *y.shape[1:])
