// Edit distance on real sequences: a gap counts 1, and so does a pair of points that are more than epsilon apart.
#pragma once
#include "edit_min.cuh"

template <class Real> struct RealEdits : EditDefaults<Real> {
    using Number = Each<Real>;
    static constexpr bool HAS_BORDER = true, HAS_GAPS = true;

    __device__ static Number border(int points, Number) { return Real(points); }
    template <class Cell> __device__ ByStep<Number> steps(ByStep<Number> from, const Cell& cell) const {
        return {from.up + 1, from.left + 1, from.diag + as<Real>(Flag(cell.cost > this->parameter))};
    }
};
