"""The sweep on the CPU: one strip of one SIMD batch, in both passes. It owns the indices; rules own the arithmetic.

Strips keep a row in the first-level cache, and their seams are the checkpoints of a gradient, as on the GPU.
"""

from typing import Any, NamedTuple

import numpy as np

from . import costs, reports, rules
from .jit import inlined, inner
from .runs import Run
from .simd_batches import SimdBatch
from .spans import Span
from .vectors import Vector, as_double, full_like, load, store, where


class Strip(NamedTuple):
    begin: int  # columns
    end: int
    first: int  # rows
    stop: int


class RowBuffers(NamedTuple):
    front: Span  # the states of the latest row, after that of the column to the strip's left
    below: Span  # the same for adjoint in the backward pass
    costs: Span
    derivatives: Span  # in the costs; in the forward pass, the rule's own
    kept: Span  # the cost source's own: two rows, which are zero at the start of the backward pass
    seeds: Span  # one for each lane
    halt: Span  # a strip of a refined grid can take minutes, so each row looks at this


class Sinks(NamedTuple):
    """What the backward pass fills. Those that are not wanted are empty."""

    grad_x: Span  # interleaved
    grad_y: Span
    alignment: np.ndarray  # (place, row, column)
    parameters: np.ndarray  # (place, parameter)
    places: Span  # of each lane
    weights: Span
    halves: Span  # for each point of x, what a static kernel's strip leaves for the next


@inner
def strip_of(simd: SimdBatch, number: int, width: int) -> Strip:
    begin, end = number * width, min(number * width + width, simd.m)
    if number < 0 or begin >= simd.m:
        return Strip(begin, begin, 0, 0)
    if len(simd.first_rows) == 0:
        return Strip(begin, end, 0, simd.n)
    # One row early, so that the diagonal step into the strip's first cell crosses the seam too.
    return Strip(begin, end, max(simd.first_rows[begin] - 1, 0), simd.last_rows[end - 1] + 1)


@inlined
def _columns_in_row(simd: SimdBatch, strip: Strip, i: int) -> tuple[int, int]:
    if len(simd.begins) == 0:
        return strip.begin, strip.end
    begin = max(strip.begin, simd.begins[i])
    return begin, max(min(strip.end, simd.ends[i]), begin)


@inlined
def _ends_here(simd: SimdBatch, lane: int, i: int, begin: int, end: int) -> bool:
    return simd.rows[lane] == i + 1 and begin < simd.columns[lane] <= end


@inlined
def _first_ending_row(simd: SimdBatch, strip: Strip) -> int:
    """No lane has its last cell in this strip above that row."""
    first = simd.n
    for lane in range(len(simd.rows)):
        if strip.begin < simd.columns[lane] <= strip.end:
            first = min(first, simd.rows[lane] - 1)
    return first


@inner
def _clear_tail(simd: SimdBatch, i: int, begin: int, end: int, row: Span) -> None:
    """Zeroes each lane's last row and last column."""
    lanes = len(simd.rows)
    for lane in range(lanes):
        last = simd.columns[lane] - 1
        for j in range(begin if i == simd.rows[lane] - 1 else max(last, begin), min(last + 1, end)):
            row[(j - begin) * lanes + lane] = 0


@inner
def forward(
    rule: Any,
    cost: Any,
    simd: SimdBatch,
    like: Vector,
    wide: Vector,
    previous: Strip,
    strip: Strip,
    buffers: RowBuffers,
    seam_in: Span,
    seam_out: Span,
    tape: Span | None,
    values: Span,
    parts: Any,
) -> None:
    """Sets the values of the lanes whose grids end in this strip."""
    front, row_costs, row_order, order = buffers.front, buffers.costs, cost.row_order, cost.column_order
    width, nowhere, ending = (
        strip.end - strip.begin,
        rules.unreachable(rule, like, wide),
        _first_ending_row(simd, strip),
    )
    bordered = _columns_in_row(simd, strip, strip.first)[1] if strip.first == 0 < strip.stop else -1
    for j in range(strip.begin - 1, strip.end):
        store(front, j + 1 - strip.begin, rules.border(rule, like, wide, -1, j) if j < bordered else nowhere)

    for i in range(strip.first, strip.stop):
        if buffers.halt[0]:
            return
        begin, end = _columns_in_row(simd, strip, i)
        if i >> row_order << row_order == i:
            costs.fill(cost, simd, like, wide, i >> row_order, begin >> order, end >> order, row_costs, buffers.kept)
        if cost.free_tail:
            _clear_tail(simd, i, begin, end, row_costs)
        if len(simd.lane_limits) > 0:
            row = full_like(as_double(like), i)
            for j in range(begin, end):
                first, last = load(simd.lane_limits, j, (row, row))
                store(
                    row_costs,
                    j - begin,
                    where((row >= first) & (last >= row), load(row_costs, j - begin, wide), np.inf),
                )

        left, offset = nowhere, begin - strip.begin
        if begin == 0:
            left = rules.border(rule, like, wide, i, -1)
        elif offset == 0 and i < previous.stop:
            left = load(seam_in, i - previous.first, nowhere)
        run = Run(i, begin, end, offset, (i - strip.first) * width + offset)
        rules.step_run(rule, simd, run, order, left, wide, buffers, tape)
        if strip.end < simd.m:
            store(seam_out, i - strip.first, load(front, width, nowhere))

        for lane in range(len(values) if i >= ending else 0):
            if _ends_here(simd, lane, i, begin, end):
                last = load(front, simd.columns[lane] - strip.begin, nowhere)
                values[lane] = rules.value(rule, last, lane)
                if tape is not None:
                    buffers.seeds[lane] = rules.slope(rule, last, lane)
        if parts is not None:
            reports.after_row(parts, rule, cost, simd, run, front, nowhere)


@inner
def backward(
    rule: Any,
    cost: Any,
    simd: SimdBatch,
    like: Vector,
    wide: Vector,
    record_like: Vector,
    following: Strip,
    strip: Strip,
    buffers: RowBuffers,
    seam_in: Span,
    seam_out: Span,
    tape: Span,
    values: Span,
    sinks: Sinks,
) -> None:
    """Moves adjoint from each lane's last cell back along the recorded steps."""
    below, derivatives = buffers.below, buffers.derivatives
    width, zero, ending = strip.end - strip.begin, rules.no_adjoint(rule, like), _first_ending_row(simd, strip)
    for k in range(width + 1):
        store(below, k, zero)
        store(buffers.kept, k, (full_like(like, 0.0), full_like(like, 0.0)))

    for i in range(strip.stop - 1, strip.first - 1, -1):
        if buffers.halt[0]:
            return
        begin, end = _columns_in_row(simd, strip, i)
        for lane in range(len(values) if i >= ending else 0):
            if _ends_here(simd, lane, i, begin, end) and abs(values[lane]) < np.inf:
                rules.seed(rule, like, below, simd.columns[lane] - strip.begin, lane, buffers.seeds[lane])

        right, offset = zero, begin - strip.begin
        if end == strip.end and following.first <= i < following.stop:
            right = load(seam_in, i - following.first, zero)
        if rules.splits_by_cost(rule):
            costs.fill(cost, simd, like, wide, i, begin, end, buffers.costs, buffers.kept)
        run = Run(i, begin, end, offset, (i - strip.first) * width + offset)
        leftward = rules.split_run(rule, simd, run, right, like, record_like, buffers, tape, sinks)
        store(seam_out, i - strip.first, leftward if offset == 0 else zero)
        if cost.free_tail:
            _clear_tail(simd, i, begin, end, derivatives)
        costs.pull_back(cost, simd, like, i, begin, end, derivatives, buffers.kept, sinks)
