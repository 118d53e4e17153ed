// Longest common subsequence, of points that are at most epsilon apart. A total counts the points of the shorter
// series that have no match yet, so that it is a minimum, and never negative.
#pragma once
#include "edit_min.cuh"

template <class Real> struct CommonSubsequence : EditDefaults<Real> {
    using Number = Each<Real>;
    static constexpr bool HAS_BORDER = true, HAS_GAPS = true;

    __device__ Number border(int, Number) const { return as<Real>(min(this->n, this->m)); }
    __device__ Flag pairs_points(Number cost) const { return cost <= this->parameter; }
    template <class Cell> __device__ ByStep<Number> steps(ByStep<Number> from, const Cell& cell) const {
        return {from.up, from.left, from.diag - as<Real>(pairs_points(cell.cost))};
    }
};
