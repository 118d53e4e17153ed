"""Scales by the values around each point. The series are float64 (B, T, d), padded with NaN."""

from collections.abc import Callable

import numpy as np

from .._algorithms.bounds import running_extremes
from .._core.arrays import Array, namespace
from .._engine.protocol import Engine

_BLOCK_VALUES = 2**20

# From the points that some windows cover, marks for those that exist, and the window: the middle of each, scaled.
Scaling = Callable[[Engine, Array, Array, int], Array]


def rolled(scaling: Scaling, engine: Engine, window: int, series: Array) -> Array:
    """The window of point t starts at t - window // 2, and is cut off at the ends of its series."""
    xp, (count, length, channels) = namespace(series), series.shape
    window, lasts = min(window, 2 * length), (~xp.isnan(series[:, :, :1])).sum(axis=1) - 1
    result, step = xp.empty_like(series), max(_BLOCK_VALUES // (count * channels * window), 1) * window
    for first in range(0, length, step):
        size = min(step, length - first)
        times = xp.arange((-(-size // window) + 1) * window) + (first - window // 2)
        nearest = xp.minimum(xp.maximum(times, 0), lasts)
        points = series[xp.arange(count)[:, None], nearest]
        result[:, first : first + size] = scaling(engine, points, (nearest == times)[:, :, None], window)[:, :size]
    return xp.where(xp.isnan(series), np.nan, result)


def standardized_middles(engine: Engine, points: Array, exist: Array, window: int) -> Array:
    """The windows that start in one run of that many points all have its last. So their sums are of the differences
    from that point, and each is a sum to the end of one run and one from the start of the next. Nothing is subtracted
    from a sum, so an offset or an earlier spike leaves no error behind.
    """
    xp, (count, _, channels) = engine.xp, points.shape
    runs, exist = points.reshape(count, -1, window, channels) / 2, exist.reshape(count, -1, window, 1)
    anchors = runs[:, :-1, -1:]
    tails, heads = (runs[:, :-1] - anchors) * exist[:, :-1], (runs[:, 1:] - anchors) * exist[:, 1:]
    # Squares then cannot overflow. They underflow only beside a value that is 1e300 times as far away.
    reach = xp.maximum(abs(tails).max(axis=2, keepdims=True), abs(heads).max(axis=2, keepdims=True))
    unit = 2.0**480 / xp.maximum(reach, 2.0**-540)

    def sums(of_tails: Array, of_heads: Array) -> Array:
        totals = xp.cumsum(of_tails[:, :, ::-1], axis=2)[:, :, ::-1]
        totals[:, :, 1:] += xp.cumsum(of_heads[:, :, :-1], axis=2)
        return totals

    tails, heads, sizes = tails * unit, heads * unit, xp.maximum(sums(exist[:, :-1], exist[:, 1:]), 1)
    means = sums(tails, heads) / sizes
    spread = xp.sqrt(xp.maximum(sums(tails * tails, heads * heads) / sizes - means * means, 0))
    middles = xp.concatenate([tails[:, :, window // 2 :], heads[:, :, : window // 2]], axis=2)
    return ((middles - means) / xp.where(spread > 0, spread, np.inf)).reshape(count, -1, channels)


def unit_range_middles(engine: Engine, points: Array, exist: Array, window: int) -> Array:
    """A point that does not exist repeats an end, which is in the window anyway."""
    xp, (count, length, channels), halves = engine.xp, points.shape, points / 2
    by_time = xp.ascontiguousarray(halves.transpose(1, 0, 2)).ravel()
    lowest, highest = (
        each.reshape(-1, count, channels).transpose(1, 0, 2)
        for each in running_extremes(engine, by_time, window, count * channels)
    )
    middles = halves[:, window // 2 :][:, : length - window + 1]
    return (middles - lowest) / xp.where(highest > lowest, highest - lowest, 1)
