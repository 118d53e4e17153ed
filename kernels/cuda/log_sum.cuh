// Soft-DTW's value in float32: R(i,j) = cost - gamma * log sum exp(-R' / gamma) over up, left and diag.
// That takes three special functions, whose unit would bind, so every other column has a polynomial for one of them.
// R keeps the cost's own units, so no gamma makes it overflow.
// Its rounding grows with R, which only a short pair's value can bear: see PathSum.
// Without that unit PathSum is the faster, so this rule is for a GPU alone.
#pragma once
#include "../rules/rule.cuh"
#include "../rules/smoothing.cuh"

struct LogSum : RuleDefaults {
    using State = float;
    using Surcharge = float;
    static constexpr bool IS_BRIEF = true, ALTERNATES = true;
    const float cost_per_bit, bits_per_cost;

    __device__ explicit LogSum(Parameters parameters)
        : cost_per_bit(usable_gamma<float>(parameters.gamma) * LN2), bits_per_cost(1 / cost_per_bit) {}
    __device__ State unreachable() const { return infinity<float>(); }
    __device__ State border(int i, int j) const { return i < 0 && j < 0 ? 0 : unreachable(); }
    __device__ double value(State last) const { return last; }

    __device__ State step(State up, State left, State diag, float cost, int column) const {
        const float low = fminf(up, diag), high = fmaxf(up, diag), best = fminf(low, left);
        // The best one's term is 1. With all three unreachable the others are NaN, which fminf drops.
        const float two = column % 2 == 1 ? one_plus_exp2((high - best) * (bits_per_cost / MOST_BITS))
                                          : 1.f + exp2f((best - high) * bits_per_cost);
        const float sum = two + exp2f(-fabsf(low - left) * bits_per_cost);
        return fmaf(__log2f(fminf(sum, 3.f)), -cost_per_bit, cost + best);
    }

    __device__ Surcharge surcharge_of(double cost) const { return cost; }
    __device__ static State charged(State state, Surcharge surcharge) { return state + surcharge; }

private:
    static constexpr float MOST_BITS = 32;  // a smaller term is lost beside 1

    // 1 + 2^(-MOST_BITS * share), without a special function.
    __device__ static float one_plus_exp2(float share) {
        constexpr float SHIFT = INTEGER_SHIFT<float> + Format<float>::BIAS;
        share = __saturatef(share);
        const float shifted = fmaf(share, -MOST_BITS, SHIFT), f = fmaf(share, -MOST_BITS, SHIFT - shifted);
        // The polynomial of least relative error on [-1/2, 1/2], which is 1e-7.
        const float tail = fmaf(fmaf(0.00132647274f, f, 0.00967151297f), f, 0.0555073375f);
        const float power = fmaf(fmaf(fmaf(tail, f, 0.240222421f), f, 0.693146978f), f, 1.f);
        return fmaf(power, __uint_as_float(__float_as_uint(shifted) << Format<float>::FRACTION_BITS), 1.f);
    }
};
