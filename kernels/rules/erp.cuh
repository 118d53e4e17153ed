// Edit distance with real penalty: a match costs d(x[i], y[j]). The notes are the cost of a gap opposite that point,
// and the sum of those so far.
#pragma once
#include "edit_min.cuh"

template <class Real> struct RealPenalty : EditDefaults<Real> {
    using Number = Each<Real>;
    static constexpr int NOTES = 2;
    static constexpr bool HAS_BORDER = true, HAS_GAPS = true;

    __device__ static Number border(int, Number gaps) { return gaps; }
    template <class Cell> __device__ static ByStep<Number> steps(ByStep<Number> from, const Cell& cell) {
        return {from.up + cell.x, from.left + cell.y, from.diag + cell.cost};
    }
};
