// The signature kernel as a power series in each cell, with r its increment. A cell gets the solution along its
// left and upper edges as the derivatives P[k] and Q[k] at their common corner, and hands on
// P'[a] = sum over 1 <= k <= a of P[k] r^(a-k) / (a-k)!  +  r^a * sum over k of Q[k] / (a+k)!,  and Q' likewise.
// Each sum takes its small terms first.
#pragma once
#include "rule.cuh"

template <class Number, int DEGREE> struct PowerSeries : RuleDefaults {
    using Real = Number;
    using Edge = Real[DEGREE + 2];  // and last, what rounding has taken from the first
    static constexpr int LOST = DEGREE + 1;
    struct State {
        Edge right, lower;
    };

    __device__ explicit PowerSeries(Parameters) {}
    __device__ State unreachable() const { return {}; }
    __device__ State border(int, int) const { return {{1}, {1}}; }
    __device__ __forceinline__ double value(const State& last) const {
        return (double(integral(last.right, 0)) + integral(last.lower, 0)) / 2;
    }

    __device__ __forceinline__ State step(const State& up, const State& left, const State&, Real r) const {
        Edge powers = {1};  // r^a / a!
#pragma unroll
        for (int a = 1; a <= DEGREE; ++a) powers[a] = powers[a - 1] * (r * (Real(1) / a));
        State next;
        cross(left.right, up.lower, powers, next.right);
        cross(up.lower, left.right, powers, next.lower);
        return next;
    }

    __device__ static Real size(const State& state) { return fabs(state.right[0]) + fabs(state.lower[0]); }
    __device__ __forceinline__ static State times(State state, Real factor) {
#pragma unroll
        for (int a = 0; a <= LOST; ++a) state.right[a] *= factor, state.lower[a] *= factor;
        return state;
    }

private:
    // The sum of edge[k] * (a+first)! / (a+k)! from k = first on.
    __device__ __forceinline__ static Real integral(const Edge& edge, int a, int first = 0) {
        Real sum = edge[DEGREE];
#pragma unroll
        for (int k = DEGREE - 1; k >= 0; --k) {
            if (k >= first) sum = fma(sum, Real(1) / (a + k + 1), edge[k]);
        }
        return sum;
    }

    __device__ __forceinline__ static void cross(const Edge& opposite, const Edge& adjacent, const Edge& powers,
                                                 Edge& result) {
        result[0] = compensated_sum(adjacent[0], integral(adjacent, 0, 1) + adjacent[LOST], result[LOST]);
#pragma unroll
        for (int a = 1; a <= DEGREE; ++a) {
            result[a] = powers[a] * integral(adjacent, a);
#pragma unroll
            for (int k = 1; k <= DEGREE; ++k) {
                if (k <= a) result[a] = fma(opposite[k], powers[a - k], result[a]);
            }
        }
    }
};
