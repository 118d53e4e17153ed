"""A SIMD batch is as many pairs as a vector has lanes, with their points interleaved and swept as one grid."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from ..._core.band import Band, row_limits
from . import costs
from .jit import inner
from .spans import Span, empty, part, zeros

register_jitable(row_limits)


class SimdBatch(NamedTuple):
    x: Span  # (point, channel, lane), as the cost source prepares them; finite beyond a lane's own length
    y: Span
    x_table: Span  # the batch's own points, flat
    x_series: Span  # of the lanes that have one
    x_starts: Span  # of each lane's series in it
    x_lengths: Span  # 0 where there is nothing to sweep
    y_lengths: Span
    channels: int
    rows: Span  # of each lane's grid, likewise
    columns: Span
    n: int  # of the whole SIMD batch
    m: int
    # The rest are empty without a band. These four cover the bands of all lanes:
    first_rows: Span  # for each column
    last_rows: Span
    begins: Span  # for each row
    ends: Span
    lane_limits: Span  # (column, first or last row, lane); empty if those say it all


@inner
def _interleave(heap: Span, batch: Any, series: Span, channels: int, lanes: int) -> Span:
    values, starts, lengths = batch
    longest = 0
    for lane in range(len(series)):
        longest = max(longest, lengths[series[lane]])
    interleaved = zeros(heap, (longest + 1) * channels * lanes, values)  # with room for a free tail
    for lane in range(len(series)):
        first = starts[series[lane]] * channels
        for at in range(lengths[series[lane]] * channels):
            interleaved[at * lanes + lane] = values[first + at]
    return interleaved


@inner
def scatter(interleaved: Span, target: Any, places: Span, weights: Span, lengths: Span, channels: int) -> None:
    """The reverse of interleaving, with a weight for each lane. `target` is (flat points, starts)."""
    (values, starts), lanes = target, len(lengths)
    for lane in range(len(places) if len(values) > 0 else 0):
        first, weight = starts[places[lane]] * channels, weights[lane]
        for at in range(lengths[lane] * channels if weight != 0 else 0):
            values[first + at] = weight * interleaved[at * lanes + lane]


@inner
def _band_tables(heap: Span, band: Band, rows: Span, columns: Span, n: int, m: int) -> Any:
    lanes, uniform = len(rows), band.margin == 0
    for lane in range(lanes):
        uniform &= rows[lane] == 0 or (rows[lane] == n and columns[lane] == m)

    first_rows, last_rows = empty(heap, m, rows), empty(heap, m, rows)
    lane_limits = empty(heap, 0 if uniform else m * 2 * lanes, 0.0)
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

    begins, ends = empty(heap, n, rows), empty(heap, n, rows)
    begin = end = 0
    for i in range(n):
        while begin < m and last_rows[begin] < i:
            begin += 1
        while end < m and first_rows[end] <= i:
            end += 1
        begins[i], ends[i] = begin, end
    return first_rows, last_rows, begins, ends, lane_limits


@inner
def load_simd_batch(
    heap: Span, cost: Any, band: Band | None, x: Any, y: Any, x_series: Span, y_series: Span, channels: int, lanes: int
) -> SimdBatch:
    """`x` and `y` are (flat points, starts, lengths)."""
    rows, columns, x_starts = empty(heap, lanes, 0), empty(heap, lanes, 0), empty(heap, lanes, 0)
    x_lengths, y_lengths, n, m = empty(heap, lanes, 0), empty(heap, lanes, 0), 0, 0
    for lane in range(lanes):
        lengths = (x[2][x_series[lane]], y[2][y_series[lane]]) if lane < len(x_series) else (0, 0)
        own_n, own_m = costs.extent(cost, lengths[0], cost.row_order), costs.extent(cost, lengths[1], cost.column_order)
        rows[lane], columns[lane] = (own_n, own_m) if own_n > 0 and own_m > 0 else (0, 0)
        x_lengths[lane], y_lengths[lane] = lengths if rows[lane] > 0 else (0, 0)
        x_starts[lane] = x[1][x_series[lane]] if lane < len(x_series) else 0
        n, m = max(n, rows[lane]), max(m, columns[lane])
    held = costs.interleaved_channels(cost, channels)
    x_points, y_points = _interleave(heap, x, x_series, held, lanes), _interleave(heap, y, y_series, held, lanes)
    costs.prepare(cost, x_points, x_lengths, held)
    costs.prepare(cost, y_points, y_lengths, held)
    if band is None:
        none = part(rows, 0, 0)
        tables = none, none, none, none, empty(heap, 0, 0.0)
    else:
        tables = _band_tables(heap, band, rows, columns, np.int64(n), np.int64(m))  # or it is compiled for a literal 0
    return SimdBatch(
        x_points, y_points, x[0], x_series, x_starts, x_lengths, y_lengths, channels, rows, columns, n, m, *tables
    )
