"""The compiled entry points: SIMD batch after SIMD batch, and in each SIMD batch strip after strip.

`x` and `y` are (flat points, starts, lengths). `lanes` and `wide_lanes` are tuples of zeros that give their types to
the vectors of points and of costs. Another thread may set `halt[0]`, and the work is then abandoned.
"""

from typing import Any

import numpy as np

from ..._core.band import Band
from . import rules
from .jit import entry_point, inlined, inner
from .simd_batches import SimdBatch, load_simd_batch, scatter
from .spans import Span, borrowed, empty, part, release, zeros
from .sweep import RowBuffers, Sinks, Strip, backward, forward, strip_of
from .vectors import size_of, zero_vector

_ADJOINT_FIELDS = 4  # at most, unless adjoint has the size of a state
_IN_TURN = np.int64(2)  # seams: one is read while the next is written. Numba would compile again for a literal.


@inlined
def _bytes(heap: Span, size: int) -> Span:
    return empty(heap, size, np.uint8(0))


@inner
def _row_buffers(heap: Span, halt: Span, width: int, lanes: Any, wide_lanes: Any, state_size: int) -> RowBuffers:
    count, size = (width + 1) * len(lanes), size_of(zero_vector(lanes))
    return RowBuffers(
        _bytes(heap, (width + 1) * state_size),
        zeros(heap, max(_ADJOINT_FIELDS, -(-state_size // size)) * count, lanes[0]),
        zeros(heap, count, wide_lanes[0]),
        zeros(heap, count, lanes[0]),
        zeros(heap, 2 * count, lanes[0]),
        empty(heap, len(lanes), 0.0),
        halt,
    )


@inner
def _before_sweep(
    simd: SimdBatch, x: Any, y: Any, x_series: Any, y_series: Any, of_empty_grid: float, values: Any
) -> None:
    """The values that stand if the sweep never reaches a lane's last cell."""
    for lane in range(len(values)):
        is_usable = x[2][x_series[lane]] > 0 and y[2][y_series[lane]] > 0
        values[lane] = np.nan if not is_usable else np.inf if simd.rows[lane] > 0 else of_empty_grid


@inner
def _slot(memory: Span, number: int, slots: int) -> Span:
    size = len(memory) // slots
    return part(memory, (number + slots) % slots * size, size)


@inner
def _tape(tapes: Span, number: int, slots: int, is_recorded_later: bool) -> Span:
    """An empty one takes no records."""
    return part(_slot(tapes, number, slots), 0, 0 if is_recorded_later else len(tapes))


@inner
def _highest_strip(simd: SimdBatch, width: int) -> int:
    height = 0
    for number in range(-(-simd.m // width)):
        strip = strip_of(simd, number, width)
        height = max(height, strip.stop - strip.first)
    return height


@entry_point
def sweep_values(
    heap: Any,
    rule: Any,
    cost: Any,
    band: Band | None,
    lanes: tuple[Any, ...],
    wide_lanes: tuple[Any, ...],
    width: int,
    halt: np.ndarray,
    channels: int,
    x: Any,
    y: Any,
    x_series: np.ndarray,
    y_series: np.ndarray,
    values: np.ndarray,
    parts: Any,
) -> None:
    heap, rule, x, y = borrowed((heap, rule, x, y))
    like, wide = zero_vector(lanes), zero_vector(wide_lanes)
    origin = rules.border(rule, like, wide, -1, -1)
    buffers = _row_buffers(heap, borrowed(halt), width, lanes, wide_lanes, size_of(origin))
    lasting = heap[0]
    for first in range(0, len(values), len(lanes)):
        release(heap, lasting)
        in_x, in_y = part(borrowed(x_series), first, len(lanes)), part(borrowed(y_series), first, len(lanes))
        results = part(borrowed(values), first, len(lanes))
        simd = load_simd_batch(heap, cost, band, x, y, in_x, in_y, channels, np.int64(len(lanes)))
        _before_sweep(simd, x, y, in_x, in_y, np.float64(rules.value(rule, origin, 0)), results)
        seams = _bytes(heap, _IN_TURN * _highest_strip(simd, width) * size_of(origin))
        if parts is not None:
            parts.first_pair[0] = first
        for number in range(-(-simd.m // width)):
            if halt[0]:
                return
            previous, strip = strip_of(simd, number - 1, width), strip_of(simd, number, width)
            seam_in, seam_out = _slot(seams, number - 1, _IN_TURN), _slot(seams, number, _IN_TURN)
            forward(rule, cost, simd, like, wide, previous, strip, buffers, seam_in, seam_out, None, results, parts)


@inner
def _walk(strip: Strip, tape: Span, lanes: int, cursors: np.ndarray, starts: np.ndarray, spans: Any) -> None:
    """Takes each lane's path back through the strip, along the records of `rules._Traced`."""
    width, record_bytes = strip.end - strip.begin, -(-lanes // 4)
    for lane in range(len(starts)):
        i, j, stop = cursors[lane, 0], cursors[lane, 1], cursors[lane, 2]
        while strip.first <= i < strip.stop and strip.begin <= j < strip.end:
            record, second = ((i - strip.first) * width + j - strip.begin) * record_bytes, lanes + lane
            is_diagonal = tape[record + (lane >> 3)] >> (lane & 7) & 1
            if is_diagonal or tape[record + (second >> 3)] >> (second & 7) & 1:
                spans[starts[lane] + i, 0], spans[starts[lane] + i, 1] = j, stop
                i, j, stop = i - 1, j - is_diagonal, j - is_diagonal + 1
            else:
                j -= 1
        cursors[lane, 0], cursors[lane, 1], cursors[lane, 2] = i, j, stop


@inner
def _down_to_walks(strip: Strip, cursors: np.ndarray) -> Strip:
    """Without the rows that every walk has left behind."""
    stop = strip.first
    for lane in range(len(cursors)):
        if cursors[lane, 1] >= strip.begin:
            stop = max(stop, min(cursors[lane, 0] + 1, strip.stop))
    return Strip(strip.begin, strip.end, strip.first, stop)


@entry_point
def sweep_paths(
    heap: Any,
    rule: Any,
    cost: Any,
    band: Band | None,
    lanes: tuple[Any, ...],
    wide_lanes: tuple[Any, ...],
    width: int,
    recompute: bool,
    halt: np.ndarray,
    channels: int,
    x: Any,
    y: Any,
    x_series: np.ndarray,
    y_series: np.ndarray,
    values: np.ndarray,
    cursors: np.ndarray,
    span_starts: np.ndarray,
    spans: np.ndarray,
) -> None:
    """Forward and backward as `sweep_gradients` goes, but along one path."""
    heap, rule, x, y = borrowed((heap, rule, x, y))
    like, wide = zero_vector(lanes), zero_vector(wide_lanes)
    buffers = _row_buffers(heap, borrowed(halt), width, lanes, wide_lanes, size_of(like))
    lasting = heap[0]
    for first in range(0, len(values), len(lanes)):
        release(heap, lasting)
        in_x, in_y = part(borrowed(x_series), first, len(lanes)), part(borrowed(y_series), first, len(lanes))
        results = part(borrowed(values), first, len(lanes))
        simd = load_simd_batch(heap, cost, band, x, y, in_x, in_y, channels, np.int64(len(lanes)))
        _before_sweep(simd, x, y, in_x, in_y, np.float64(0), results)
        strips, height = -(-simd.m // width), _highest_strip(simd, width)
        taped, seams = 1 if recompute else strips, _bytes(heap, strips * height * size_of(like))
        tapes = _bytes(heap, taped * height * width * size_of(rules.blank_record(rule, buffers, like, wide)))
        stop = first + len(lanes)
        for visit in range(2 * strips - 1):
            if halt[0]:
                return
            number = strips - 1 - abs(strips - 1 - visit)
            previous, strip = strip_of(simd, number - 1, width), strip_of(simd, number, width)
            strip = strip if visit < strips else _down_to_walks(strip, cursors[first:stop])
            tape = _tape(tapes, number, taped, recompute and visit < strips - 1)
            if visit < strips or recompute:
                seam_in, seam_out = _slot(seams, number - 1, strips), _slot(seams, number, strips)
                forward(rule, cost, simd, like, wide, previous, strip, buffers, seam_in, seam_out, tape, results, None)
            if visit >= strips - 1:
                _walk(strip, tape, len(lanes), cursors[first:stop], span_starts[first:stop], spans)


@entry_point
def sweep_gradients(
    heap: Any,
    rule: Any,
    cost: Any,
    band: Band | None,
    lanes: tuple[Any, ...],
    wide_lanes: tuple[Any, ...],
    width: int,
    recompute: bool,
    halt: np.ndarray,
    channels: int,
    x: Any,
    y: Any,
    x_series: np.ndarray,
    y_series: np.ndarray,
    places: np.ndarray,
    weights: np.ndarray,
    values: np.ndarray,
    x_target: Any,
    y_target: Any,
    alignment: np.ndarray,
    parameters: np.ndarray,
) -> None:
    """Out over the strips and back again. If the tape holds one strip only, the backward pass sweeps each once more."""
    heap, rule, x, y = borrowed((heap, rule, x, y))
    like, wide = zero_vector(lanes), zero_vector(wide_lanes)
    origin = rules.border(rule, like, wide, -1, -1)
    buffers = _row_buffers(heap, borrowed(halt), width, lanes, wide_lanes, size_of(origin))
    record = rules.blank_record(rule, buffers, origin, wide)
    wants_gradient = len(x_target[0]) > 0 or len(y_target[0]) > 0
    lasting = heap[0]
    for first in range(0, len(values), len(lanes)):
        release(heap, lasting)
        in_x, in_y = part(borrowed(x_series), first, len(lanes)), part(borrowed(y_series), first, len(lanes))
        results = part(borrowed(values), first, len(lanes))
        simd = load_simd_batch(heap, cost, band, x, y, in_x, in_y, channels, np.int64(len(lanes)))
        _before_sweep(simd, x, y, in_x, in_y, np.float64(rules.value(rule, origin, 0)), results)
        strips, height = -(-simd.m // width), _highest_strip(simd, width)
        taped = 1 if recompute else strips
        seams = _bytes(heap, strips * height * size_of(origin))
        adjoint_seams = _bytes(heap, _IN_TURN * height * size_of(rules.no_adjoint(rule, like)))
        tapes = _bytes(heap, taped * height * width * size_of(record))
        grad_x = zeros(heap, len(simd.x) * wants_gradient, simd.x)
        grad_y = zeros(heap, len(simd.y) * wants_gradient, simd.y)
        own = part(borrowed(places), first, len(lanes)), part(borrowed(weights), first, len(lanes))
        halves = zeros(heap, ((simd.n >> cost.row_order) + 1) * len(lanes), simd.x)
        sinks = Sinks(grad_x, grad_y, alignment, parameters, own[0], own[1], halves)

        for visit in range(2 * strips - 1):
            if halt[0]:
                return
            number = strips - 1 - abs(strips - 1 - visit)
            strip, tape = strip_of(simd, number, width), _tape(tapes, number, taped, recompute and visit < strips - 1)
            if visit < strips or recompute:
                previous = strip_of(simd, number - 1, width)
                seam_in, seam_out = _slot(seams, number - 1, strips), _slot(seams, number, strips)
                forward(rule, cost, simd, like, wide, previous, strip, buffers, seam_in, seam_out, tape, results, None)
            for lane in range(len(results) if visit == strips - 1 else 0):
                if not abs(results[lane]) < np.inf:
                    sinks.weights[lane] = 0
            if visit >= strips - 1:
                following = strip_of(simd, number + 1, width)
                adjoint_in, adjoint_out = (
                    _slot(adjoint_seams, number + 1, _IN_TURN),
                    _slot(adjoint_seams, number, _IN_TURN),
                )
                backward(
                    rule,
                    cost,
                    simd,
                    like,
                    wide,
                    record,
                    following,
                    strip,
                    buffers,
                    adjoint_in,
                    adjoint_out,
                    tape,
                    results,
                    sinks,
                )
        scatter(grad_x, borrowed(x_target), sinks.places, sinks.weights, simd.x_lengths, channels)
        scatter(grad_y, borrowed(y_target), sinks.places, sinks.weights, simd.y_lengths, channels)
