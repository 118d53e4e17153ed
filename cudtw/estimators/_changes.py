"""Changes to each series on its own, made on the device where it lives."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from .._core.arrays import Array, namespace, running_starts
from .._core.batch import Batch
from .._input.given import Given

_BLOCK_VALUES = 2**20

Change = Callable[[Array, np.ndarray], Array]  # of some series, as float64 (B, T, d) padded with NaN, and their numbers


def changed(given: Given, points: Array, change: Change, dtype: np.dtype) -> Array | list[Array]:
    """In the form that was given. The next step knows no names of axes."""
    xp, rooms = namespace(points), given.rooms
    starts, result = running_starts(rooms), xp.empty(points.shape, dtype)
    for series in _like_sizes(rooms, points.shape[1]):
        position = xp.arange(int(rooms[series].max()))
        exists = position < xp.asarray(rooms[series])[:, None]
        rows = (xp.asarray(starts[series])[:, None] + position)[exists]
        padded = xp.full((*exists.shape, points.shape[1]), np.nan)
        padded[exists] = points[rows]
        with np.errstate(invalid="ignore"):
            result[rows] = change(padded, series)[exists]
    return given.shaped_like(result, as_it_came=False)


def _like_sizes(rooms: np.ndarray, channels: int) -> Iterator[np.ndarray]:
    octaves = np.frexp(rooms)[1]
    for octave in np.unique(octaves).tolist():
        alike = np.flatnonzero(octaves == octave)
        yield from np.array_split(alike, min(math.ceil(len(alike) * channels * 2**octave / _BLOCK_VALUES), len(alike)))


def to_unit_range(series: Array) -> Array:
    xp, halves = namespace(series), series / 2  # so that no difference overflows
    lowest, highest = (pick(halves, axis=1, keepdims=True) for pick in (xp.nanmin, xp.nanmax))
    return (halves - lowest) / xp.where(highest > lowest, highest - lowest, 1)


def standardized(series: Array) -> Array:
    xp, unit = namespace(series), to_unit_range(series)
    deviations = unit - xp.nanmean(unit, axis=1, keepdims=True)
    spread = xp.sqrt(xp.nanmean(deviations * deviations, axis=1, keepdims=True))
    return deviations / xp.where(spread > 0, spread, 1)


def without_gaps(given: Given, method: str, series: Array, numbers: np.ndarray) -> Array:
    xp, length = namespace(series), series.shape[1]
    is_known = ~xp.isnan(series)
    for is_bad, cause in ((xp.isinf(series).any(axis=1), "inf"), (~is_known.any(axis=1), "nothing but NaN")):
        if is_bad.any():
            member, channel = divmod(int(is_bad.argmax()), series.shape[2])
            raise ValueError(f"{given.series_name(numbers[member])} has {cause} in channel {channel}.")
    lengths = length - is_known.any(axis=2)[:, ::-1].argmax(axis=1)

    # With all channels laid end to end, a count of the known values so far finds the two around each gap.
    values, is_known = series.transpose(0, 2, 1).ravel(), is_known.transpose(0, 2, 1).ravel()
    at, known, count = xp.arange(len(values)), xp.flatnonzero(is_known), xp.cumsum(is_known)
    before, after = known[xp.maximum(count - 1, 0)], known[xp.minimum(count - is_known, len(known) - 1)]
    before = xp.where(before // length == at // length, before, after)
    after = xp.where(after // length == at // length, after, before)
    share = (at - before) / xp.maximum(after - before, 1) * (after > before)
    share = {"linear": share, "nearest": share > 0.5, "previous": 0}[method]
    filled = xp.where(
        values[before] == values[after], values[before], (1 - share) * values[before] + share * values[after]
    )
    filled = filled.reshape(len(series), -1, length).transpose(0, 2, 1)
    return xp.where((xp.arange(length) < lengths[:, None])[:, :, None], filled, np.nan)


def resampled(batch: Batch, length: int) -> Array:
    result = namespace(batch.points).empty((batch.size, length, batch.channels), batch.dtype)
    for first in range(0, batch.size, step := max(_BLOCK_VALUES // (length * batch.channels), 1)):
        result[first : first + step] = batch.take(slice(first, first + step)).resampled(length)
    return result
