"""Costs that are a sum over the channels of two points. The twins of kernels/costs/terms.cuh.

cost = finish(sum of term(x, y)), and its derivative in a channel is weight(1, that sum) * slopes(x, y).
"""

from typing import Any

from .cost_types import (
    Euclidean,
    HalfSquaredEuclidean,
    LinearIncrements,
    Manhattan,
    NegativeDot,
    RbfIncrements,
    SquaredEuclidean,
)
from .jit import method
from .vectors import Vector, full_like, magnitude, square_root, where


class _Sum:
    @staticmethod
    def finish(cost: Any, total: Vector) -> Vector:
        return total

    @staticmethod
    def scales_by_sum(cost: Any) -> bool:
        return False

    @staticmethod
    def weight(cost: Any, derivative: Vector, total: Vector) -> Vector:
        return derivative


class _Squares(_Sum):
    @staticmethod
    def term(cost: Any, x: Vector, y: Vector) -> Vector:
        return (x - y) * (x - y)

    @staticmethod
    def slopes(cost: Any, x: Vector, y: Vector) -> tuple[Vector, Vector]:
        return x - y, y - x


class _SquaredEuclidean(_Squares):
    @staticmethod
    def weight(cost: Any, derivative: Vector, total: Vector) -> Vector:
        return 2.0 * derivative


class _HalfSquaredEuclidean(_Squares):
    @staticmethod
    def finish(cost: Any, total: Vector) -> Vector:
        return 0.5 * total


class _Euclidean(_Squares):
    @staticmethod
    def finish(cost: Any, total: Vector) -> Vector:
        return square_root(total)

    @staticmethod
    def scales_by_sum(cost: Any) -> bool:
        return True

    @staticmethod
    def weight(cost: Any, derivative: Vector, total: Vector) -> Vector:
        return where(total == 0.0, 0.0, derivative / square_root(total))


class _Manhattan(_Sum):
    @staticmethod
    def term(cost: Any, x: Vector, y: Vector) -> Vector:
        return magnitude(x - y)

    @staticmethod
    def slopes(cost: Any, x: Vector, y: Vector) -> tuple[Vector, Vector]:
        sign = where(y < x, 1.0, where(x < y, full_like(x, -1.0), 0.0))
        return sign, 0.0 - sign


class _NegativeDot(_Sum):
    @staticmethod
    def term(cost: Any, x: Vector, y: Vector) -> Vector:
        return x * y

    @staticmethod
    def finish(cost: Any, total: Vector) -> Vector:
        return 0.0 - total

    @staticmethod
    def slopes(cost: Any, x: Vector, y: Vector) -> tuple[Vector, Vector]:
        return 0.0 - y, 0.0 - x


class _Product:
    @staticmethod
    def term(cost: Any, x: Vector, y: Vector) -> Vector:
        return x * y

    @staticmethod
    def slopes(cost: Any, x: Vector, y: Vector) -> tuple[Vector, Vector]:
        return y, x


POINTWISE: dict[type, type] = {
    SquaredEuclidean: _SquaredEuclidean,
    HalfSquaredEuclidean: _HalfSquaredEuclidean,
    Euclidean: _Euclidean,
    Manhattan: _Manhattan,
    NegativeDot: _NegativeDot,
}
_TERMS = POINTWISE | {LinearIncrements: _Product, RbfIncrements: _Squares}
term = method(_TERMS, "term")
finish = method(POINTWISE, "finish")
scales_by_sum = method(POINTWISE, "scales_by_sum")
weight = method(POINTWISE, "weight")
slopes = method(_TERMS, "slopes")
