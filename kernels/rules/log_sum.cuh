// Soft-DTW's value in float32: R(i,j) = cost - gamma * log sum exp(-R' / gamma) over up, left and diag.
// Three special functions a cell. R keeps the cost's own units, so no gamma makes it overflow.
// Its rounding grows with R, which only a short pair's value can bear: see PathSum.
#pragma once
#include "rule.cuh"
#include "smoothing.cuh"

struct LogSum : RuleDefaults {
    using State = float;
    using Surcharge = float;
    const float cost_per_bit, bits_per_cost;

    __device__ explicit LogSum(Parameters parameters)
        : cost_per_bit(usable_gamma<float>(parameters.gamma) * LN2), bits_per_cost(1 / cost_per_bit) {}
    __device__ State unreachable() const { return infinity<float>(); }
    __device__ State border(int i, int j) const { return i < 0 && j < 0 ? 0 : unreachable(); }
    __device__ double value(State last) const { return last; }

    __device__ State step(State up, State left, State diag, float cost) const {
        const float low = fminf(up, diag), high = fmaxf(up, diag), best = fminf(low, left);
        // The best one's term is 1. With all three unreachable the others are NaN, which fminf drops.
        const float sum = 1.f + exp2f((best - high) * bits_per_cost) + exp2f(-fabsf(low - left) * bits_per_cost);
        return fmaf(__log2f(fminf(sum, 3.f)), -cost_per_bit, cost + best);
    }

    __device__ Surcharge surcharge_of(double cost) const { return cost; }
    __device__ static State charged(State state, Surcharge surcharge) { return state + surcharge; }
};
