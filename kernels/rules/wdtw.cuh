// Weighted DTW: each cost is divided by 1 + exp(-g (|i - j| - max(n, m) / 2)).
#pragma once
#include "../common/functions.cuh"
#include "edit_min.cuh"

template <class Real> struct LogisticWeights : EditDefaults<Real> {
    using Number = Each<Real>;
    static constexpr bool HAS_DIAGONALS = true;

    __device__ Number on_diagonal(Number skew) const {
        return 1 / (1 + full_range::exp((as<Real>(max(this->n, this->m)) / 2 - skew) * this->parameter));
    }
    template <class Cell> __device__ static ByStep<Number> steps(ByStep<Number> from, const Cell& cell) {
        const auto paid = [&](Number total) { return fma(cell.cost, cell.diagonal, total); };
        return {paid(from.up), paid(from.left), paid(from.diag)};
    }
};
