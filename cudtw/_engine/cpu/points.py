"""A SIMD batch's points, compared by a cost's term, and the gradient of that."""

from typing import Any

from . import terms
from .jit import inlined
from .vectors import Vector, converted, full_like, load, store


@inlined
def term_at(cost: Any, simd: Any, like: Vector, wide: Vector, in_x: int, in_y: int) -> Vector:
    return terms.term(cost, converted(load(simd.x, in_x, like), wide), converted(load(simd.y, in_y, like), wide))


@inlined
def sum_of_terms(cost: Any, simd: Any, like: Vector, wide: Vector, i: int, j: int) -> Vector:
    in_x, in_y = i * simd.channels, j * simd.channels
    total = term_at(cost, simd, like, wide, in_x, in_y)
    for c in range(1, simd.channels):
        total = term_at(cost, simd, like, wide, in_x + c, in_y + c) + total
    return total


@inlined
def add_slopes(cost: Any, simd: Any, like: Vector, i: int, begin: int, end: int, weights: Any, sinks: Any) -> None:
    """Adds the gradient of a row's sums of terms, each times its weight."""
    channels, grad_x, grad_y = simd.channels, sinks.grad_x, sinks.grad_y
    for c in range(channels if len(grad_x) > 0 else 0):
        x, row_sum = load(simd.x, i * channels + c, like), full_like(like, 0.0)
        for j in range(begin, end):
            at, weight = j * channels + c, load(weights, j - begin, like)
            in_x, in_y = terms.slopes(cost, x, load(simd.y, at, like))
            row_sum = weight * in_x + row_sum
            store(grad_y, at, weight * in_y + load(grad_y, at, like))
        store(grad_x, i * channels + c, load(grad_x, i * channels + c, like) + row_sum)


@inlined
def add_alignment(simd: Any, i: int, begin: int, end: int, derivatives: Any, sinks: Any) -> None:
    lanes = len(simd.rows)
    for lane in range(len(sinks.places) if len(sinks.alignment) > 0 else 0):
        own_end = simd.y_lengths[lane] if i < simd.x_lengths[lane] and sinks.weights[lane] != 0 else 0
        for j in range(begin, min(end, own_end)):
            sinks.alignment[sinks.places[lane], i, j] += sinks.weights[lane] * derivatives[(j - begin) * lanes + lane]
