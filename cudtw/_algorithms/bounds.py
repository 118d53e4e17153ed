"""Lower bounds on DTW's totals for all pairs, from sketches. kernels/routines/bounds.cuh says why they hold."""

import math
from typing import NamedTuple

import numpy as np

from .._core.arrays import FLOAT64, Array
from .._core.batch import Batch
from .._core.job import Sweep
from .._core.rule import flag_name, real_name
from .._engine.protocol import Engine
from .pairwise.sources import room_for

_SEGMENTS = 32  # of a series, at most
_SHORTEST_SEGMENT = 4  # or in a narrow band, a bound would take nearly as long as a sweep
_MOST_STEPS = 32  # of one pass for an envelope
_ROWS = 4  # the series of x that share the loads of one of y
_BYTES_FOR_A_VALUE = 512  # while it is sketched, which leaves most of the budget to the pairs
_POINT_CELLS = 40
_ROW_PADDING = 16  # series. An odd number of these spreads a sketch's rows over the cache


class Sketch(NamedTuple):
    """Of series of one length: for each segment of each channel, the mean of its points and of their envelope."""

    tables: Array  # (3, ...), with the numbers of consecutive series side by side
    channel_stride: int
    segment_stride: int
    size: int
    length: int
    channels: int
    moments: Array = None  # (2, ...), by which each is still to be z-normalised


def has_bounds(sweep: Sweep) -> bool:
    """Of one that is prunable."""
    return sweep.rule.sums_costs and sweep.cost.kind.is_convex


def sketch_work(length: int) -> int:
    """Of one channel of one series, in cells of a sweep."""
    return length * (_POINT_CELLS + _segment(length))


def sketch_series(engine: Engine, batch: Batch, sweep: Sweep, budget: int) -> Sketch:
    """They must all have the longest length."""
    xp, length, channels, segment = engine.xp, batch.longest, batch.channels, _segment(batch.longest)
    room = (-(-batch.size // _ROW_PADDING) | 1) * _ROW_PADDING
    tables, starts = xp.zeros((3, channels, length // segment, room), batch.dtype), batch.starts
    radius = _radius(sweep, length)
    times = engine.put(np.arange(-radius, length + radius).clip(0, length - 1)[:, None])
    values = int(min(engine.block_entries, room_for(budget, _BYTES_FOR_A_VALUE)))
    for first in range(0, batch.size, step := max(values // (len(times) * channels), 1)):
        padded = batch.points.take(times + starts[first : first + step], axis=0).transpose(2, 0, 1)
        running = _running_means(engine, xp.ascontiguousarray(padded), radius, length, batch.dtype)[0]
        tables[..., first : first + padded.shape[2]] = running[:3, :, : length - segment + 1 : segment]
    return Sketch(tables.reshape(3, -1), tables.shape[2] * room, room, batch.size, length, channels)


def sketch_windows(engine: Engine, points: Array, length: int, sweep: Sweep, normalize: bool) -> Sketch:
    """Of every window of a recording, which is (channels, points). Neighbours share their numbers."""
    dtype, segment, radius = FLOAT64 if normalize else points.dtype, _segment(length), _radius(sweep, length)
    padded = engine.xp.empty((len(points), points.shape[1] + 2 * radius), points.dtype)
    padded[:, :radius], padded[:, radius : radius + points.shape[1]] = points[:, :1], points
    padded[:, radius + points.shape[1] :] = points[:, -1:]
    running, flat = _running_means(engine, padded[:, :, None], radius, length, dtype, normalize)
    tables, moments = running.reshape(len(running), -1), None
    if normalize:
        moments = engine.xp.empty((2, tables.shape[1]))
        engine.run_routine(
            f"WindowMoments<{real_name(points.dtype)}>", 1, len(flat) - length + 1, points=flat, means=tables[0],
            squares=tables[3], segment=segment, length=length, centres=moments[0], scales=moments[1],
        )  # fmt: skip
    return Sketch(tables[:3], running.shape[2], segment, points.shape[1] - length + 1, length, len(points), moments)


def lower_bounds(engine: Engine, x: Sketch, y: Sketch, sweep: Sweep) -> Array:
    """They are finite, and hold for the totals as they are rounded. x must be of series."""
    dtype, segment, rows = x.tables[0].dtype, _segment(x.length), 1 if x.size == 1 else _ROWS
    bounds, number, values = engine.xp.empty((x.size, y.size), dtype), np.finfo(dtype), x.length * x.channels
    centres, scales = (None, None) if y.moments is None else y.moments
    types = real_name(dtype), sweep.cost.kind.name, rows, real_name(y.tables[0].dtype), flag_name(y.moments is not None)
    largest_score = math.sqrt(x.length)
    engine.run_routine(
        f"LowerBounds<{', '.join(map(str, types))}>", -(-x.size // rows), y.size, **_fields("x", x), **_fields("y", y),
        centres=centres, scales=scales, x_count=x.size, channels=x.channels, segments=x.length // segment,
        blur=largest_score * 2.0**-20, offset_blur=largest_score * (segment + 8) * 2.0**-50,
        gain=segment * math.exp(-(2 * values + 16) * float(number.eps)), underflow=4 * values * float(number.tiny),
        largest=float(number.max), bounds=bounds, row_stride=y.size,
    )  # fmt: skip
    return bounds


def without_envelope(sketch: Sketch) -> Sketch:
    """Its bounds are those for radius 0, and so a rough distance without warping."""
    return sketch._replace(tables=[sketch.tables[0]] * 3)


def running_extremes(engine: Engine, values: Array, count: int, stride: int) -> Array:
    """Of a flat array: the least and the greatest of so many values, `stride` apart, from each that has them all."""
    extremes, covered = (values, values), 1
    while covered < count:
        reach, (lows, highs) = min(covered * _MOST_STEPS, count), extremes
        extremes = engine.xp.empty((2, len(values) - (reach - 1) * stride), values.dtype)
        engine.run_routine(
            f"Extremes<{real_name(values.dtype)}>", 1, len(extremes[0]), lows=lows, highs=highs, step=covered * stride,
            last=(reach - covered) * stride, least=extremes[0], greatest=extremes[1],
        )  # fmt: skip
        covered = reach
    return extremes


def _segment(length: int) -> int:
    """The points that are left over at the end add nothing to a bound."""
    return min(max(-(-length // _SEGMENTS), _SHORTEST_SEGMENT), length)


def _radius(sweep: Sweep, length: int) -> int:
    """An Itakura band has the envelope of none."""
    return length - 1 if sweep.band.radius < 0 else min(sweep.band.radius, length - 1)


def _fields(side: str, sketch: Sketch) -> dict[str, Array | int]:
    fields = zip(("means", "lows", "highs", "channels", "segments"), (*sketch.tables, *sketch[1:3]), strict=True)
    return {f"{side}_{name}": field for name, field in fields}


def _running_means(
    engine: Engine, padded: Array, radius: int, length: int, dtype: np.dtype, with_squares: bool = False
) -> tuple[Array, Array]:
    """The tables of a segment at every time; and the points, flat and in step with them.

    They come as (channels, time, series), with each end repeated `radius` times. The routines run on from one channel
    into the next, and nothing reads what they give there.
    """
    xp, stride, segment = engine.xp, padded.shape[2], _segment(length)
    lows, highs = running_extremes(engine, padded.ravel(), 2 * radius + 1, stride)
    flat, tables = padded.ravel()[radius * stride :][: len(lows)], xp.empty((3 + with_squares, *padded.shape), dtype)
    engine.run_routine(
        f"SegmentMeans<{real_name(padded.dtype)}, {real_name(dtype)}>", 1, len(flat) - (segment - 1) * stride,
        points=flat, lows=lows, highs=highs, stride=stride, segment=segment,
        lean=4 * float(np.finfo(dtype).eps) + 2 * segment * float(np.finfo(FLOAT64).eps),
        means=tables[0], low_means=tables[1], high_means=tables[2], squares=tables[3] if with_squares else None,
    )  # fmt: skip
    return tables, flat
