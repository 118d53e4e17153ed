"""The cost sources on the CPU, twins of kernels/costs/. Each fills one row of a strip for a whole tile.

Rows and columns are counted before any dyadic refinement. `costs[k]` belongs to column `begin + k`.
"""

from typing import Any

from .._job import LinearIncrements, RbfIncrements, SquaredEuclidean
from .arithmetic import exp2_near_zero, integer_shift, power_of_two
from .jit import inlined, method
from .vectors import Vector, by_precision, full_like, load, minimum, store


@inlined
def _squared_distance(tile: Any, like: Vector, i: int, j: int) -> Vector:
    channels = tile.channels
    difference = load(tile.x, i * channels, like) - load(tile.y, j * channels, like)
    total = difference * difference
    for c in range(1, channels):
        difference = load(tile.x, i * channels + c, like) - load(tile.y, j * channels + c, like)
        total = difference * difference + total
    return total


class _Source:
    @staticmethod
    def prepare(cost: Any, interleaved: Any, point_size: int) -> None:
        """Changes a tile's copy of the points, once, into what `fill` reads."""


class _SquaredEuclidean(_Source):
    @staticmethod
    def extent(cost: Any, length: int) -> int:
        return length

    @staticmethod
    def fill(cost: Any, tile: Any, like: Vector, i: int, begin: int, end: int, costs: Any, kept: Any) -> None:
        for j in range(begin, end):
            store(costs, j - begin, _squared_distance(tile, like, i, j))

    @staticmethod
    def pull_back(
        cost: Any, tile: Any, like: Vector, i: int, begin: int, end: int, derivatives: Any, grad_x: Any, grad_y: Any
    ) -> None:
        channels = tile.channels
        for c in range(channels):
            x, row_sum = load(tile.x, i * channels + c, like), full_like(like, 0.0)
            for j in range(begin, end):
                at = j * channels + c
                term = 2.0 * load(derivatives, j - begin, like) * (x - load(tile.y, at, like))
                row_sum = row_sum + term
                store(grad_y, at, load(grad_y, at, like) - term)
            store(grad_x, i * channels + c, load(grad_x, i * channels + c, like) + row_sum)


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
    def fill(cost: Any, tile: Any, like: Vector, i: int, begin: int, end: int, costs: Any, kept: Any) -> None:
        channels = tile.channels
        for j in range(begin, end):
            total = load(tile.x, i * channels, like) * load(tile.y, j * channels, like)
            for c in range(1, channels):
                total = load(tile.x, i * channels + c, like) * load(tile.y, j * channels + c, like) + total
            store(costs, j - begin, total * cost.gain)


@inlined
def _rbf(cost: Any, tile: Any, like: Vector, i: int, j: int) -> Vector:
    # The limit keeps the square of an increment a normal number, and the kernel is then 0 to rounding.
    bits = minimum(_squared_distance(tile, like, i, j) * cost.scale, by_precision(like, 36.0, 400.0))
    whole = (bits + integer_shift(like)) - integer_shift(like)
    return exp2_near_zero(whole - bits) * power_of_two(whole, -1.0)


class _RbfIncrements(_Increments):
    @staticmethod
    def fill(cost: Any, tile: Any, like: Vector, i: int, begin: int, end: int, costs: Any, kept: Any) -> None:
        """`kept` holds the static kernel's differences along row `i`, so the first row needs two passes."""
        for row in range(0 if i == 0 else i + 1, i + 2):
            before = _rbf(cost, tile, like, row, begin)
            for j in range(begin, end):
                after = _rbf(cost, tile, like, row, j + 1)
                along_row, before = after - before, after
                store(costs, j - begin, (along_row - load(kept, j - begin, like)) * cost.gain)
                store(kept, j - begin, along_row)


_COSTS: dict[type, type] = {
    SquaredEuclidean: _SquaredEuclidean,
    LinearIncrements: _LinearIncrements,
    RbfIncrements: _RbfIncrements,
}
prepare = method(_COSTS, "prepare")
extent = method(_COSTS, "extent")
fill = method(_COSTS, "fill")
pull_back = method(_COSTS, "pull_back")
