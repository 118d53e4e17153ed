// The signature kernel's finite differences, with K = 1 on both axes and z the cell's increment:
// K(i,j) = (1 + alpha) * (up + left) - (1 - beta) * diag, where (alpha, beta) is
// SECOND: (z/2 + z^2/12, z^2/12),  NAIVE: (0, z),  MIDPOINT: (z/2, 0).
// Written so, float32 rounds a small z away. The state carries the rise K(i,j) - up along the row instead.
// Taking z/6 as the cost and carrying a third of the rise leaves five instructions.
// Down a smooth path, K + rise can round the same way in every row. A LONG grid spends three more on that.
#pragma once
#include "rule.cuh"

enum Stencil { SECOND, NAIVE, MIDPOINT };

template <class Real, bool LONG> struct alignas(2 * sizeof(Real)) GoursatState {
    Real kernel, third_of_rise;
};
template <class Real> struct GoursatState<Real, true> {
    Real kernel, third_of_rise, lost;
};

template <class Number, Stencil STENCIL, bool LONG> struct Goursat : RuleDefaults {
    using Real = Each<Number>;
    using State = GoursatState<Real, LONG>;
    using Record = Real;  // the derivative of the cell's third of the rise in its cost
    static constexpr bool SPLITS_BY_COST = true;

    // The backward pass sums small terms up each column, and those sums along each row. Terms of unlike size stay apart
    // until they are needed: the seed would swallow the last column's, and a column's sum those in z^2.
    struct FromBelow {
        Real seed, of_column, fresh;

        __device__ FromBelow times(Real factor) const { return {seed * factor, of_column * factor, fresh * factor}; }
        __device__ FromBelow operator+(Real diag) const { return {seed, of_column, fresh + diag}; }
    };
    struct FromRight {
        Real of_row, fresh;

        __device__ FromRight times(Real factor) const { return {of_row * factor, fresh * factor}; }
    };
    using Flow = Flows<Real, FromBelow, FromRight>;

    __device__ explicit Goursat(Parameters) {}
    __device__ State unreachable() const { return {0, 0}; }
    __device__ State border(int, int) const { return {1, 0}; }
    __device__ Each<double> value(State last) const { return as<double>(last.kernel); }

    __device__ State step(State up, State left, State diag, Real sixth) const {
        Record unused;
        return step(up, left, diag, sixth, unused);
    }

    __device__ State step(State up, State left, State diag, Real sixth, Record& record) const {
        const Real sides = up.kernel + left.kernel, all = sides + diag.kernel;
        const Real factor = STENCIL == SECOND ? fma(sixth, all, sides) : STENCIL == NAIVE ? 2 * diag.kernel : sides;
        record = STENCIL == SECOND ? fma(sixth, all, factor) : factor;
        const Real third = fma(sixth, factor, left.third_of_rise);
        State next = {fma(Real(3), third, up.kernel), third};
        if constexpr (LONG) next.kernel = compensated_sum(up.kernel, fma(Real(3), third, up.lost), next.lost);
        return next;
    }

    __device__ Flow split(Record record, FromBelow below, FromRight right, Real sixth) const {
        const Real of_column = below.of_column + (below.fresh + right.fresh);
        const Real third = fma(Real(3), of_column + below.seed, right.of_row);
        const Real once = rounded_product(third, sixth), twice = rounded_product(once, sixth);
        const Real side = STENCIL == SECOND ? once + twice : STENCIL == NAIVE ? Real(0) : once;
        const Real diag = STENCIL == SECOND ? twice : STENCIL == NAIVE ? 2 * once : Real(0);
        return {{below.seed, of_column, side}, {third, side}, diag, rounded_product(third, record)};
    }

    __device__ static Real size(State state) { return fabs(state.kernel); }
    __device__ static Record times(Record record, Real factor) { return record * factor; }
    __device__ static State times(State state, Real factor) {
        state.kernel *= factor, state.third_of_rise *= factor;
        if constexpr (LONG) state.lost *= factor;
        return state;
    }
};
