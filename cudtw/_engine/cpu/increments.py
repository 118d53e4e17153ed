"""The signature kernel's cost sources on the CPU, twins of kernels/costs/increments.cuh.

A lane's path rests at its last point for the rest of the SIMD batch, so the cells there change nothing.
"""

import math
from typing import Any

from .arithmetic import exp2_near_zero, integer_shift, power_of_two
from .cost_types import GivenIncrements, LinearIncrements, RbfIncrements
from .jit import inlined, inner, method
from .points import add_alignment, add_slopes, sum_of_terms
from .spans import part
from .vectors import Vector, by_precision, full_like, lane_of, load, minimum, store, where


@inner
def _rest(interleaved: Any, lengths: Any, channels: int) -> None:
    point_size = channels * len(lengths)
    for lane in range(len(lengths)):
        for at in range(max(lengths[lane], 1) * point_size + lane, len(interleaved), len(lengths)):
            interleaved[at] = interleaved[at - point_size]


@inlined
def _gather(cost: Any, like: Vector, i: int, segments: int, derivatives: Any, kept: Any) -> bool:
    """Adds a refined row to the even places of `kept`. True if those now hold whole segments' derivatives."""
    order, is_bottom = cost.column_order, (i + 1) >> cost.row_order << cost.row_order == i + 1
    for segment in range(segments):
        total = full_like(like, 0.0) if is_bottom else load(kept, 2 * segment, like)
        for k in range(segment << order, (segment + 1) << order):
            total = load(derivatives, k, like) + total
        store(kept, 2 * segment, total)
    return i >> cost.row_order << cost.row_order == i


class _Increments:
    @staticmethod
    def extent(cost: Any, length: int, order: int) -> int:
        return max(length - 1, 0) << order

    @staticmethod
    def interleaved_channels(cost: Any, channels: int) -> int:
        return channels

    @staticmethod
    def prepare(cost: Any, interleaved: Any, lengths: Any, channels: int) -> None:
        _rest(interleaved, lengths, channels)


class _Linear(_Increments):
    @staticmethod
    def prepare(cost: Any, interleaved: Any, lengths: Any, channels: int) -> None:
        _rest(interleaved, lengths, channels)
        following = part(interleaved, channels * len(lengths), len(interleaved))
        for at in range(len(following)):
            interleaved[at] = following[at] - interleaved[at]

    @staticmethod
    def fill(
        cost: Any, simd: Any, like: Vector, wide: Vector, i: int, begin: int, end: int, costs: Any, kept: Any
    ) -> None:
        for j in range(begin, end):
            store(costs, j - begin, sum_of_terms(cost, simd, like, like, i, j) * cost.gain)

    @staticmethod
    def pull_back(
        cost: Any, simd: Any, like: Vector, i: int, begin: int, end: int, derivatives: Any, kept: Any, sinks: Any
    ) -> None:
        begin, end = begin >> cost.column_order, end >> cost.column_order
        if _gather(cost, like, i, end - begin, derivatives, kept):
            for k in range(end - begin):
                store(derivatives, k, load(kept, 2 * k, like) * cost.gain)
            add_slopes(cost, simd, like, i >> cost.row_order, begin, end, derivatives, sinks)


class _Static(_Increments):
    """A subclass has `kernel_row`, which gives the static kernel at the points from `begin` up to `end`,
    and `pull_back_row`, which takes the derivatives in those."""

    @staticmethod
    def fill(
        cost: Any, simd: Any, like: Vector, wide: Vector, i: int, begin: int, end: int, costs: Any, kept: Any
    ) -> None:
        """`kept` holds the static kernel's differences along row `i`, so the first row needs two passes."""
        for row in range(0 if i == 0 else i + 1, i + 2):
            _kernel_row(cost, simd, like, row, begin, end + 1, costs)
            for k in range(end - begin):
                along_row = load(costs, k + 1, like) - load(costs, k, like)
                store(costs, k, (along_row - load(kept, k, like)) * cost.gain)
                store(kept, k, along_row)

    @staticmethod
    def pull_back(
        cost: Any, simd: Any, like: Vector, i: int, begin: int, end: int, derivatives: Any, kept: Any, sinks: Any
    ) -> None:
        """The odd places of `kept` hold the segments below. The first row takes a second pass, with none above it."""
        begin, end, segment = begin >> cost.column_order, end >> cost.column_order, i >> cost.row_order
        if not _gather(cost, like, i, end - begin, derivatives, kept):
            return
        zero = full_like(like, 0.0)
        for row in range(segment + 1, segment if segment > 0 else -1, -1):
            before = zero
            for k in range(end - begin):
                own, below = load(kept, k, (like, like))
                store(derivatives, k, (before - (own - below)) * cost.gain)
                store(kept, k, (zero, own))
                before = own - below
            # A point between two strips is the left one's. Summed apart, its two halves would cancel badly.
            store(derivatives, end - begin, before * cost.gain + load(sinks.halves, row, like))
            if begin > 0:
                store(sinks.halves, row, load(derivatives, 0, like))
                store(derivatives, 0, zero)
            _pull_back_row(cost, simd, like, row, begin, end + 1, derivatives, sinks)


@inlined
def _most_bits(like: Vector) -> float:
    """It keeps the square of an increment a normal number, and the kernel is then 0 to rounding."""
    return by_precision(like, 36.0, 400.0)


@inlined
def _rbf(cost: Any, distance: Vector) -> Vector:
    bits = minimum(distance * cost.scale, _most_bits(distance))
    whole = (bits + integer_shift(distance)) - integer_shift(distance)
    return exp2_near_zero(whole - bits) * power_of_two(whole, -1.0)


class _Rbf(_Static):
    @staticmethod
    def kernel_row(cost: Any, simd: Any, like: Vector, i: int, begin: int, end: int, row: Any) -> None:
        for j in range(begin, end):
            store(row, j - begin, _rbf(cost, sum_of_terms(cost, simd, like, like, i, j)))

    @staticmethod
    def pull_back_row(cost: Any, simd: Any, like: Vector, i: int, begin: int, end: int, row: Any, sinks: Any) -> None:
        in_scale = full_like(like, 0.0)
        for j in range(begin, end):
            distance = sum_of_terms(cost, simd, like, like, i, j)
            is_near = distance * cost.scale < _most_bits(like)
            in_exponent = where(is_near, load(row, j - begin, like) * _rbf(cost, distance) * -math.log(2), 0.0)
            in_scale = in_exponent * where(is_near, distance, 0.0) + in_scale
            store(row, j - begin, in_exponent * cost.scale * 2.0)
        add_slopes(cost, simd, like, i, begin, end, row, sinks)
        for lane in range(len(sinks.places) if len(sinks.parameters) > 0 else 0):
            if sinks.weights[lane] != 0:
                sinks.parameters[sinks.places[lane], 0] += sinks.weights[lane] * lane_of(in_scale, lane)


class _Given(_Static):
    @staticmethod
    def interleaved_channels(cost: Any, channels: int) -> int:
        return 0

    @staticmethod
    def kernel_row(cost: Any, simd: Any, like: Vector, i: int, begin: int, end: int, row: Any) -> None:
        lanes = len(simd.rows)
        for lane in range(lanes):
            first, last = (
                (simd.x_starts[lane] + min(i, simd.x_lengths[lane] - 1)) * simd.channels,
                simd.y_lengths[lane] - 1,
            )
            for j in range(begin, end):
                row[(j - begin) * lanes + lane] = simd.x_table[first + min(j, last)] if last >= 0 else 0

    @staticmethod
    def pull_back_row(cost: Any, simd: Any, like: Vector, i: int, begin: int, end: int, row: Any, sinks: Any) -> None:
        add_alignment(simd, i, begin, end, row, sinks)


INCREMENTS: dict[type, type] = {LinearIncrements: _Linear, RbfIncrements: _Rbf, GivenIncrements: _Given}
_kernel_row = method(INCREMENTS, "kernel_row")
_pull_back_row = method(INCREMENTS, "pull_back_row")
