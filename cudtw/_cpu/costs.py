"""The cost sources on the CPU, twins of kernels/costs/. Each fills one row of a strip for a whole tile.

Rows and columns are counted before any dyadic refinement. `costs[k]` belongs to column `begin + k`.
`like` is a vector of the points' type, and `wide` one of the costs'.
"""

from typing import Any

from .._job import GivenMatrix, LinearIncrements, RbfIncrements
from . import terms
from .arithmetic import exp2_near_zero, integer_shift, power_of_two
from .jit import inlined, method
from .vectors import Vector, by_precision, converted, full_like, load, minimum, store


@inlined
def _term(cost: Any, tile: Any, like: Vector, wide: Vector, in_x: int, in_y: int) -> Vector:
    return terms.term(cost, converted(load(tile.x, in_x, like), wide), converted(load(tile.y, in_y, like), wide))


@inlined
def _sum_of_terms(cost: Any, tile: Any, like: Vector, wide: Vector, i: int, j: int) -> Vector:
    in_x, in_y = i * tile.channels, j * tile.channels
    total = _term(cost, tile, like, wide, in_x, in_y)
    for c in range(1, tile.channels):
        total = _term(cost, tile, like, wide, in_x + c, in_y + c) + total
    return total


class _Source:
    @staticmethod
    def extent(cost: Any, length: int) -> int:
        return length + cost.free_tail if length > 0 else 0

    @staticmethod
    def interleaved_channels(cost: Any, channels: int) -> int:
        return channels

    @staticmethod
    def prepare(cost: Any, interleaved: Any, point_size: int) -> None:
        """Changes a tile's copy of the points, once, into what `fill` reads."""

    @staticmethod
    def pull_back(
        cost: Any, tile: Any, like: Vector, i: int, begin: int, end: int, derivatives: Any, grad_x: Any, grad_y: Any
    ) -> None:
        """Adds what a row's derivatives mean for the points. It may overwrite them."""


class _Pointwise(_Source):
    @staticmethod
    def fill(
        cost: Any, tile: Any, like: Vector, wide: Vector, i: int, begin: int, end: int, costs: Any, kept: Any
    ) -> None:
        for j in range(begin, end):
            store(costs, j - begin, terms.finish(cost, _sum_of_terms(cost, tile, like, wide, i, j)))

    @staticmethod
    def pull_back(
        cost: Any, tile: Any, like: Vector, i: int, begin: int, end: int, derivatives: Any, grad_x: Any, grad_y: Any
    ) -> None:
        for j in range(begin, end):
            total = _sum_of_terms(cost, tile, like, like, i, j) if terms.weighs_by_sum(cost) else like
            store(derivatives, j - begin, terms.weight(cost, load(derivatives, j - begin, like), total))
        channels = tile.channels
        for c in range(channels):
            x, row_sum = load(tile.x, i * channels + c, like), full_like(like, 0.0)
            for j in range(begin, end):
                at, weight = j * channels + c, load(derivatives, j - begin, like)
                in_x, in_y = terms.slopes(cost, x, load(tile.y, at, like))
                row_sum = weight * in_x + row_sum
                store(grad_y, at, weight * in_y + load(grad_y, at, like))
            store(grad_x, i * channels + c, load(grad_x, i * channels + c, like) + row_sum)


class _GivenMatrix(_Source):
    @staticmethod
    def interleaved_channels(cost: Any, channels: int) -> int:
        return 0

    @staticmethod
    def fill(
        cost: Any, tile: Any, like: Vector, wide: Vector, i: int, begin: int, end: int, costs: Any, kept: Any
    ) -> None:
        lanes = len(tile.rows)
        for lane in range(lanes):
            own_end = tile.columns[lane] if i < tile.rows[lane] else 0
            row = (tile.x_starts[lane] + i) * tile.channels
            for j in range(begin, end):
                costs[(j - begin) * lanes + lane] = tile.x_table[row + j] if j < own_end else 0


class _Increments(_Source):
    @staticmethod
    def extent(cost: Any, length: int) -> int:
        return max(length - 1, 0) << cost.dyadic_order


class _LinearIncrements(_Increments):
    @staticmethod
    def prepare(cost: Any, interleaved: Any, point_size: int) -> None:
        following = interleaved[point_size:]
        for at in range(len(following)):
            interleaved[at] = following[at] - interleaved[at]

    @staticmethod
    def fill(
        cost: Any, tile: Any, like: Vector, wide: Vector, i: int, begin: int, end: int, costs: Any, kept: Any
    ) -> None:
        channels = tile.channels
        for j in range(begin, end):
            total = load(tile.x, i * channels, like) * load(tile.y, j * channels, like)
            for c in range(1, channels):
                total = load(tile.x, i * channels + c, like) * load(tile.y, j * channels + c, like) + total
            store(costs, j - begin, total * cost.gain)


@inlined
def _rbf(cost: Any, tile: Any, like: Vector, i: int, j: int) -> Vector:
    # The limit keeps the square of an increment a normal number, and the kernel is then 0 to rounding.
    bits = minimum(_sum_of_terms(cost, tile, like, like, i, j) * cost.scale, by_precision(like, 36.0, 400.0))
    whole = (bits + integer_shift(like)) - integer_shift(like)
    return exp2_near_zero(whole - bits) * power_of_two(whole, -1.0)


class _RbfIncrements(_Increments):
    @staticmethod
    def fill(
        cost: Any, tile: Any, like: Vector, wide: Vector, i: int, begin: int, end: int, costs: Any, kept: Any
    ) -> None:
        """`kept` holds the static kernel's differences along row `i`, so the first row needs two passes."""
        for row in range(0 if i == 0 else i + 1, i + 2):
            before = _rbf(cost, tile, like, row, begin)
            for j in range(begin, end):
                after = _rbf(cost, tile, like, row, j + 1)
                along_row, before = after - before, after
                store(costs, j - begin, (along_row - load(kept, j - begin, like)) * cost.gain)
                store(kept, j - begin, along_row)


_COSTS: dict[type, type] = {
    **dict.fromkeys(terms.POINTWISE, _Pointwise),
    GivenMatrix: _GivenMatrix,
    LinearIncrements: _LinearIncrements,
    RbfIncrements: _RbfIncrements,
}
prepare = method(_COSTS, "prepare")
interleaved_channels = method(_COSTS, "interleaved_channels")
extent = method(_COSTS, "extent")
fill = method(_COSTS, "fill")
pull_back = method(_COSTS, "pull_back")
