// The signature kernel as a power series in each cell, with r its increment. A cell gets the solution along its
// left and upper edges as the derivatives P[k] and Q[k] at their common corner, and hands on
// P'[a] = sum over 1 <= k <= a of P[k] r^(a-k) / (a-k)!  +  r^a * sum over k of Q[k] / (a+k)!,  and Q' likewise.
// Each sum takes its small terms first.
//
// P[0] and Q[0] are both the value at that corner. Their difference obeys an equation of its own, and can grow where
// the kernel does not, as between a path and its mirror image. With ONE_CORNER, a cell starts from their mean.
// A series that is ROUGH needs few digits, and does not make up for its roundings.
#pragma once
#include "rule.cuh"

template <class Number, int DEGREE, bool ONE_CORNER, bool ROUGH = false> struct PowerSeries : RuleDefaults {
    using Real = Each<Number>;
    using Edge = Real[DEGREE + 1 + !ROUGH];  // and last, what rounding has taken from the first
    using PowersOf = Real[DEGREE + 2];
    static constexpr int LOST = DEGREE + 1;
    struct State {
        Edge right, lower;
    };
    // The derivatives of both edges in r. Their first entries have none.
    struct Record {
        Real right[DEGREE], lower[DEGREE];
    };
    static constexpr bool SPLITS_BY_COST = true;

    struct FromRight {
        Real edge[DEGREE + 1];

        __device__ __forceinline__ FromRight times(Real factor) const {
            FromRight result;
#pragma unroll
            for (int a = 0; a <= DEGREE; ++a) result.edge[a] = rounded_product(edge[a], factor);
            return result;
        }
    };
    struct FromBelow {
        Real seed;
        FromRight lower;

        __device__ __forceinline__ FromBelow times(Real factor) const { return {seed * factor, lower.times(factor)}; }
        __device__ __forceinline__ FromBelow operator+(Real) const { return *this; }  // no cell reads its diagonal
    };
    using Flow = Flows<Real, FromBelow, FromRight>;

    __device__ explicit PowerSeries(Parameters) {}
    __device__ State unreachable() const { return {}; }
    __device__ State border(int, int) const { return {{1}, {1}}; }
    __device__ __forceinline__ Each<double> value(const State& last) const {
        return (as<double>(integral(last.right, 0)) + as<double>(integral(last.lower, 0))) / 2;
    }

    __device__ __forceinline__ State step(const State& up, const State& left, const State& diag, Real r) const {
        Record unused;
        return step(up, left, diag, r, unused);
    }

    __device__ __forceinline__ State step(State up, State left, const State&, Real r, Record& record) const {
        const Powers powers(r);
        if constexpr (ONE_CORNER) {
            Real &first = up.lower[0], &second = left.right[0];
            const Real mean = (first + second) / 2;
            // A corner's rounding would travel down the diagonal, and be magnified wherever the kernel grows there.
            if constexpr (!ROUGH) {
                const Real lost = up.lower[LOST] + left.right[LOST];
                up.lower[LOST] = left.right[LOST] = (((first - mean) + (second - mean)) + lost) / 2;
            }
            first = second = mean;
        }
        State next;
        cross(left.right, up.lower, powers.of, next.right, record.right);
        cross(up.lower, left.right, powers.of, next.lower, record.lower);
        return next;
    }

    __device__ __forceinline__ Flow split(const Record& record, FromBelow below, FromRight right, Real r) const {
        const Powers powers(r), at_one(1);
        Real in_r = 0;
#pragma unroll
        for (int a = DEGREE; a >= 0; --a) {
            right.edge[a] = fma(below.seed, at_one.of[a] / 2, right.edge[a]);
            below.lower.edge[a] = fma(below.seed, at_one.of[a] / 2, below.lower.edge[a]);
            if (a > 0)
                in_r = fma(right.edge[a], record.right[a - 1], fma(below.lower.edge[a], record.lower[a - 1], in_r));
        }
        Flow flow = {{0, uncross(below.lower, right, powers.of)}, uncross(right, below.lower, powers.of), 0, in_r};
        Real &first = flow.up.lower.edge[0], &second = flow.left.edge[0];
        if constexpr (ONE_CORNER) first = second = (first + second) / 2;
        return flow;
    }

    __device__ static Real size(const State& state) { return fabs(state.right[0]) + fabs(state.lower[0]); }
    __device__ __forceinline__ static State times(State state, Real factor) {
#pragma unroll
        for (int a = 0; a <= LOST - ROUGH; ++a) state.right[a] *= factor, state.lower[a] *= factor;
        return state;
    }
    __device__ __forceinline__ static Record times(Record record, Real factor) {
#pragma unroll
        for (int a = 0; a < DEGREE; ++a) record.right[a] *= factor, record.lower[a] *= factor;
        return record;
    }

    // r^a / a!, up to the first that the series leaves out.
    struct Powers {
        PowersOf of;

        __device__ __forceinline__ explicit Powers(Real r) : of{1} {
#pragma unroll
            for (int a = 1; a <= DEGREE + 1; ++a) of[a] = of[a - 1] * (r * (Real(1) / a));
        }
    };

    // The sum of edge[k] * (a+first)! / (a+k)! from k = first on, or that of the terms' sizes.
    template <bool SIZES = false>
    __device__ __forceinline__ static Real integral(const Edge& edge, int a, int first = 0) {
        const auto term = [&](int k) { return SIZES ? fabs(edge[k]) : edge[k]; };
        Real sum = term(DEGREE);
#pragma unroll
        for (int k = DEGREE - 1; k >= 0; --k) {
            if (k >= first) sum = fma(sum, Real(1) / (a + k + 1), term(k));
        }
        return sum;
    }

private:
    __device__ __forceinline__ static void cross(const Edge& opposite, const Edge& adjacent, const PowersOf& powers,
                                                 Edge& result, Real (&slopes)[DEGREE]) {
        if constexpr (ROUGH) result[0] = integral(adjacent, 0);
        else result[0] = compensated_sum(adjacent[0], integral(adjacent, 0, 1) + adjacent[LOST], result[LOST]);
#pragma unroll
        for (int a = 1; a <= DEGREE; ++a) {
            const Real across = integral(adjacent, a);
            result[a] = powers[a] * across;
#pragma unroll
            for (int k = 1; k <= DEGREE; ++k) {
                if (k <= a) result[a] = fma(opposite[k], powers[a - k], result[a]);
            }
            // Each power's derivative is the one before, so this is nearly the entry before.
            slopes[a - 1] = a > 1 ? fma(powers[a - 1], across - integral(adjacent, a - 1), result[a - 1]) : across;
        }
    }

    // The transpose of `cross`: the adjoint of an edge, from those of the edge opposite it and of the other one.
    __device__ __forceinline__ static FromRight uncross(const FromRight& opposite, const FromRight& other,
                                                        const PowersOf& powers) {
        const Powers at_one(1);
        FromRight result;
#pragma unroll
        for (int k = 0; k <= DEGREE; ++k) {
            Real sum = rounded_product(other.edge[DEGREE], powers[DEGREE]);
#pragma unroll
            for (int a = DEGREE - 1; a >= 0; --a)
                sum = fma(sum, Real(a + 1) / (a + k + 1), rounded_product(other.edge[a], powers[a]));
            sum = rounded_product(sum, at_one.of[k]);
#pragma unroll
            for (int a = DEGREE; a > 0; --a) {
                if (k > 0 && a >= k) sum = fma(opposite.edge[a], powers[a - k], sum);
            }
            result.edge[k] = sum;
        }
        return result;
    }
};
