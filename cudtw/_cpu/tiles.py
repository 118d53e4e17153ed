"""A tile is as many pairs as a vector has lanes, with their points interleaved and swept as one grid."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from .._band import Band, row_limits
from . import costs
from .jit import allocating, inner

register_jitable(row_limits)


class Tile(NamedTuple):
    x: np.ndarray  # (point, channel, lane), as the cost source prepares them; finite beyond a lane's own length
    y: np.ndarray
    x_table: np.ndarray  # the batch's own points, flat
    x_series: np.ndarray  # of the lanes that have one
    x_starts: np.ndarray  # of each lane's series in it
    x_lengths: np.ndarray  # 0 where there is nothing to sweep
    y_lengths: np.ndarray
    channels: int
    rows: np.ndarray  # of each lane's grid, likewise
    columns: np.ndarray
    n: int  # of the whole tile
    m: int
    # The rest are empty without a band. These four cover the bands of all lanes:
    first_rows: np.ndarray  # for each column
    last_rows: np.ndarray
    begins: np.ndarray  # for each row
    ends: np.ndarray
    lane_limits: np.ndarray  # (column, first or last row, lane); empty if those say it all


@allocating
def aligned_bytes(size: int) -> np.ndarray:
    """Uninitialised memory in which no vector straddles a cache line."""
    raw = np.empty(size + 64, np.uint8)
    skip = (64 - np.int64(raw.ctypes.data) % 64) % 64
    return raw[skip : skip + size]


@allocating
def zeros(count: int, like: np.ndarray) -> np.ndarray:
    array = aligned_bytes(count * like.itemsize).view(like.dtype)
    for at in range(count):
        array[at] = 0
    return array


@allocating
def _interleave(batch: Any, series: np.ndarray, channels: int, lanes: int) -> np.ndarray:
    values, starts, lengths = batch
    longest = 0
    for index in series:
        longest = max(longest, lengths[index])
    interleaved = zeros((longest + 1) * channels * lanes, values)  # with room for a free tail
    for lane, index in enumerate(series):
        first = starts[index] * channels
        for at in range(lengths[index] * channels):
            interleaved[np.uintp(at * lanes + lane)] = values[np.uintp(first + at)]
    return interleaved


@inner
def scatter(
    interleaved: np.ndarray,
    target: Any,
    places: np.ndarray,
    weights: np.ndarray,
    lengths: np.ndarray,
    channels: int,
) -> None:
    """The reverse of interleaving, with a weight for each lane. `target` is (flat points, starts)."""
    (values, starts), lanes = target, len(lengths)
    for lane, place in enumerate(places if len(values) > 0 else places[:0]):
        first, weight = starts[place] * channels, weights[lane]
        for at in range(lengths[lane] * channels if weight != 0 else 0):
            values[np.uintp(first + at)] = weight * interleaved[np.uintp(at * lanes + lane)]


@allocating
def _band_tables(band: Band, rows: np.ndarray, columns: np.ndarray, n: int, m: int) -> Any:
    lanes, uniform = len(rows), band.margin == 0
    if band.radius < 0 and band.slope == 0:
        n = m = 0
    for lane in range(lanes):
        uniform &= rows[lane] == 0 or (rows[lane] == n and columns[lane] == m)

    first_rows, last_rows = np.empty(m, np.int64), np.empty(m, np.int64)
    lane_limits = np.empty(0 if uniform else m * 2 * lanes)
    highest = -1
    for j in range(m):
        lowest = n
        for lane in range(1 if uniform else lanes):
            own_n, own_m = (n, m) if uniform else (rows[lane], columns[lane])
            first, last = row_limits(band, own_n, own_m, j) if j < own_m else (float(n), -1.0)
            lowest, highest = min(lowest, int(first)), max(highest, int(last))
            if not uniform:
                lane_limits[2 * j * lanes + lane], lane_limits[(2 * j + 1) * lanes + lane] = first, last
        first_rows[j], last_rows[j] = max(lowest - band.margin, 0), min(highest + band.margin, n - 1)

    begins, ends = np.empty(n, np.int64), np.empty(n, np.int64)
    begin = end = 0
    for i in range(n):
        while begin < m and last_rows[begin] < i:
            begin += 1
        while end < m and first_rows[end] <= i:
            end += 1
        begins[i], ends[i] = begin, end
    return first_rows, last_rows, begins, ends, lane_limits


@allocating
def load_tile(
    cost: Any, band: Band, x: Any, y: Any, x_series: np.ndarray, y_series: np.ndarray, channels: int, lanes: int
) -> Tile:
    """`x` and `y` are (flat points, starts, lengths)."""
    rows, columns, x_starts = np.empty(lanes, np.int64), np.empty(lanes, np.int64), np.empty(lanes, np.int64)
    x_lengths, y_lengths, n, m = np.empty(lanes, np.int64), np.empty(lanes, np.int64), 0, 0
    for lane in range(lanes):
        lengths = (x[2][x_series[lane]], y[2][y_series[lane]]) if lane < len(x_series) else (0, 0)
        own_n, own_m = costs.extent(cost, lengths[0], cost.row_order), costs.extent(cost, lengths[1], cost.column_order)
        rows[lane], columns[lane] = (own_n, own_m) if own_n > 0 and own_m > 0 else (0, 0)
        x_lengths[lane], y_lengths[lane] = lengths if rows[lane] > 0 else (0, 0)
        x_starts[lane] = x[1][x_series[lane]] if lane < len(x_series) else 0
        n, m = max(n, rows[lane]), max(m, columns[lane])
    held = costs.interleaved_channels(cost, channels)
    x_points, y_points = _interleave(x, x_series, held, lanes), _interleave(y, y_series, held, lanes)
    costs.prepare(cost, x_points, x_lengths, held)
    costs.prepare(cost, y_points, y_lengths, held)
    tables = _band_tables(band, rows, columns, np.int64(n), np.int64(m))  # or it is compiled for a literal 0 too
    return Tile(
        x_points, y_points, x[0], x_series, x_starts, x_lengths, y_lengths, channels, rows, columns, n, m, *tables
    )
