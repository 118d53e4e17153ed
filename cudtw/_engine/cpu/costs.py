"""The cost sources on the CPU, twins of kernels/costs/. Each fills one row of a strip for a whole SIMD batch.

`fill` counts rows and columns before any dyadic refinement, and `pull_back` after it.
`costs[k]` belongs to column `begin + k`.
`like` is a vector of the points' type, and `wide` one of the costs'.
"""

from typing import Any

from . import terms
from .cost_types import GivenMatrix
from .increments import INCREMENTS
from .jit import method
from .points import add_alignment, add_slopes, sum_of_terms, term_at
from .vectors import Vector, load, store


class _Source:
    @staticmethod
    def extent(cost: Any, length: int, order: int) -> int:
        return length + cost.free_tail if length > 0 else 0

    @staticmethod
    def interleaved_channels(cost: Any, channels: int) -> int:
        return channels

    @staticmethod
    def prepare(cost: Any, interleaved: Any, lengths: Any, channels: int) -> None:
        """Changes a SIMD batch's copy of the points, once, into what `fill` reads."""

    @staticmethod
    def pull_back(
        cost: Any, simd: Any, like: Vector, i: int, begin: int, end: int, derivatives: Any, kept: Any, sinks: Any
    ) -> None:
        """Adds what a row's derivatives mean for the sinks. It may overwrite them."""
        add_alignment(simd, i, begin, end, derivatives, sinks)


class _Pointwise(_Source):
    @staticmethod
    def fill(
        cost: Any, simd: Any, like: Vector, wide: Vector, i: int, begin: int, end: int, costs: Any, kept: Any
    ) -> None:
        if simd.channels == 1:  # the loop over channels would take a quarter of DTW's time
            for j in range(begin, end):
                store(costs, j - begin, terms.finish(cost, term_at(cost, simd, like, wide, i, j)))
            return
        for j in range(begin, end):
            store(costs, j - begin, terms.finish(cost, sum_of_terms(cost, simd, like, wide, i, j)))

    @staticmethod
    def pull_back(
        cost: Any, simd: Any, like: Vector, i: int, begin: int, end: int, derivatives: Any, kept: Any, sinks: Any
    ) -> None:
        add_alignment(simd, i, begin, end, derivatives, sinks)
        for j in range(begin, end if len(sinks.grad_x) > 0 else begin):
            total = sum_of_terms(cost, simd, like, like, i, j) if terms.scales_by_sum(cost) else like
            store(derivatives, j - begin, terms.weight(cost, load(derivatives, j - begin, like), total))
        add_slopes(cost, simd, like, i, begin, end, derivatives, sinks)


class _GivenMatrix(_Source):
    @staticmethod
    def interleaved_channels(cost: Any, channels: int) -> int:
        return 0

    @staticmethod
    def fill(
        cost: Any, simd: Any, like: Vector, wide: Vector, i: int, begin: int, end: int, costs: Any, kept: Any
    ) -> None:
        lanes = len(simd.rows)
        for lane in range(lanes):
            own_end = simd.y_lengths[lane] if i < simd.x_lengths[lane] else 0
            row = (simd.x_starts[lane] + i) * simd.channels
            for j in range(begin, end):
                costs[(j - begin) * lanes + lane] = simd.x_table[row + j] if j < own_end else 0


_COSTS: dict[type, type] = {**dict.fromkeys(terms.POINTWISE, _Pointwise), GivenMatrix: _GivenMatrix, **INCREMENTS}
prepare = method(_COSTS, "prepare")
interleaved_channels = method(_COSTS, "interleaved_channels")
extent = method(_COSTS, "extent")
fill = method(_COSTS, "fill")
pull_back = method(_COSTS, "pull_back")
