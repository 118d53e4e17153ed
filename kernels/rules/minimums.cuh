// The smooth minimums of COUNT candidates. Each takes their leads, z = (least - candidate) / gamma <= 0,
// so it never sees how large they are. All pass NaN on.
#pragma once
#include "../dual.cuh"

enum class Minimum { HARD, SOFT, SMOOTH, SPARSE };

template <class Number, int COUNT> struct Choice {
    Number excess;         // the minimum is least + gamma * excess
    Number shares[COUNT];  // its derivatives in the candidates
    Number in_gamma;
};

// Soft: -log sum exp(z). Smooth: the mean of -z under the soft one's shares.
template <Minimum MINIMUM, class Number, int COUNT>
__device__ __forceinline__ Choice<Number, COUNT> exponential_choice(const Number (&leads)[COUNT]) {
    Choice<Number, COUNT> choice;
    Number sum = -0.f, mean = -0.f, variance = -0.f;
#pragma unroll
    for (int c = 0; c < COUNT; ++c) sum = sum + (choice.shares[c] = exponential(leads[c]));
    if (sum < Number(1)) sum = 1;  // no candidate is finite
    const Number scale = reciprocal(sum);
#pragma unroll
    for (int c = 0; c < COUNT; ++c) mean = mean + (choice.shares[c] = choice.shares[c] * scale) * leads[c];
    if constexpr (MINIMUM == Minimum::SOFT) {
        choice.excess = -logarithm(sum);
        choice.in_gamma = mean + choice.excess;
    } else {
#pragma unroll
        for (int c = 0; c < COUNT; ++c) {
            const Number apart = leads[c] - mean, pull = choice.shares[c] * apart;
            variance = variance + pull * apart;
            choice.shares[c] = choice.shares[c] + pull;
        }
        choice.excess = -mean, choice.in_gamma = variance;
    }
    return choice;
}

// The shares are max(z - threshold, 0) and add up to 1. Each set of the best candidates proposes a threshold,
// and the highest is right, so nothing is sorted.
template <class Number, int COUNT>
__device__ __forceinline__ Choice<Number, COUNT> sparse_choice(const Number (&leads)[COUNT]) {
    Number threshold = -2.f, mean = -0.f, squares = -1.f;
#pragma unroll
    for (int c = 0; c < COUNT; ++c) {
        Number sum = leads[c] - Number(1);
        decltype(plain(sum)) count = 1;
#pragma unroll
        for (int other = 0; other < COUNT; ++other) {
            if (other != c && !(leads[other] < leads[c])) sum = sum + leads[other], ++count;
        }
        const Number proposed = sum * Number(reciprocal(count));
        if (threshold < proposed) threshold = proposed;
    }
    Choice<Number, COUNT> choice;
#pragma unroll
    for (int c = 0; c < COUNT; ++c) {
        const Number share = choice.shares[c] = threshold < leads[c] ? leads[c] - threshold : Number(0);
        mean = mean + share * leads[c], squares = squares + share * share;
    }
    choice.in_gamma = squares * Number(0.5f);
    choice.excess = choice.in_gamma - mean;
    return choice;
}

// How a node's choice is made and taped. Totals are doubles, so that leads keep their digits on any length of path.
// cudtw/_cuda/networks.py counts the same records.
template <Minimum MINIMUM, class Real, bool DUAL, bool SUMS> struct Chooser {
    using Number = typename NumberOf<Real, DUAL>::Type;
    using Total = typename NumberOf<double, DUAL>::Type;
    Number gamma, per_gamma;
    // As in PathSum, the largest share is recovered as the rest, and minus the last one takes its place.
    static constexpr bool OMITS = !DUAL && MINIMUM != Minimum::SMOOTH;
    template <int COUNT> static constexpr int RECORDED = MINIMUM == Minimum::HARD ? 1 : COUNT - OMITS + SUMS;

    template <int COUNT> __device__ __forceinline__ Total least(const Total* candidates, Number* record) const {
        Total best = candidates[0];
        int chosen = 0;
#pragma unroll
        for (int c = 1; c < COUNT; ++c) {
            const bool is_nan = MINIMUM == Minimum::HARD && plain(candidates[c]) != plain(candidates[c]);
            if (candidates[c] < best || is_nan) best = candidates[c], chosen = c;
        }
        if constexpr (COUNT > 1 && MINIMUM == Minimum::HARD) record[0] = Real(chosen);
        if constexpr (COUNT == 1 || MINIMUM == Minimum::HARD) {
            return best;
        } else {
            const Total base = plain(best) == infinity<double>() ? Total(0) : best;
            Number leads[COUNT];
#pragma unroll
            for (int c = 0; c < COUNT; ++c) {
                leads[c] = resized<Real>(base - candidates[c]) * per_gamma;
                if (BOUNDS_LEADS && leads[c] < Number(NO_SHARE)) leads[c] = NO_SHARE;
            }
            Choice<Number, COUNT> choice;
            if constexpr (MINIMUM == Minimum::SPARSE) choice = sparse_choice(leads);
            else choice = exponential_choice<MINIMUM>(leads);
#pragma unroll
            for (int c = 0; c < COUNT - OMITS; ++c)
                record[c] = OMITS && c == chosen ? -choice.shares[COUNT - 1] : choice.shares[c];
            if constexpr (SUMS) record[COUNT - OMITS] = choice.in_gamma;
            return best + resized<double>(gamma * choice.excess);
        }
    }

    // Returns the derivative in gamma, if it was taped.
    template <int COUNT> __device__ __forceinline__ static Number recall(const Number* record, Number* shares) {
        if constexpr (COUNT == 1 || MINIMUM == Minimum::HARD) {
#pragma unroll
            for (int c = 0; c < COUNT; ++c) shares[c] = Real(COUNT == 1 || plain(record[0]) == c);
            return 0;
        } else {
            if constexpr (OMITS) {
                Real others = -0.f;
#pragma unroll
                for (int c = 0; c < COUNT - 1; ++c) others += fabs(record[c]);
                const Real rest = shares[COUNT - 1] = 1 - others;
#pragma unroll
                for (int c = 0; c < COUNT - 1; ++c) {
                    shares[c] = sign_bit(record[c]) ? rest : record[c];
                    if (sign_bit(record[c])) shares[COUNT - 1] = -record[c];
                }
            } else {
#pragma unroll
                for (int c = 0; c < COUNT; ++c) shares[c] = record[c];
            }
            return SUMS ? record[COUNT - OMITS] : Number(0);
        }
    }

private:
    // A share of 0 times an infinite lead would be NaN.
    static constexpr bool BOUNDS_LEADS = DUAL || SUMS || MINIMUM != Minimum::SOFT;
    static constexpr Real NO_SHARE = MINIMUM == Minimum::SPARSE ? -2 : -1000;
};
