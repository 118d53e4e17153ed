// Time warp edit distance: a match costs d(x[i], y[j]) + d(x[i-1], y[j-1]) + 2 nu |i - j|. A note is the cost of
// deleting that point.
#pragma once
#include "edit_min.cuh"

template <class Real> struct TimeWarpEdit : EditDefaults<Real> {
    using Number = Each<Real>;
    static constexpr int NOTES = 1;
    static constexpr bool HAS_DIAGONALS = true, PAYS_COST_TWICE = true;

    __device__ Number on_diagonal(Number skew) const { return rounded_product(2 * this->parameter, skew); }
    template <class Cell> __device__ static ByStep<Number> steps(ByStep<Number> from, const Cell& cell) {
        return {from.up + cell.x, from.left + cell.y, from.diag + (cell.cost + cell.diagonal)};
    }
};
