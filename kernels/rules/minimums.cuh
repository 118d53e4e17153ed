// The smooth minimums of COUNT candidates. Each takes their leads, z = (least - candidate) / unit <= 0, of which the
// first is the least one's own, so it never sees how large they are. All pass NaN on.
#pragma once
#include "../common/dual.cuh"

enum class Minimum { HARD, SOFT, SMOOTH, SPARSE };

// The unit of a lead, in gammas.
template <Minimum MINIMUM> constexpr double LEAD_UNIT = MINIMUM == Minimum::SPARSE ? 1 : LN2;

template <class Number, int COUNT> struct Choice {
    Number excess;         // the minimum is least + unit * excess
    Number shares[COUNT];  // its derivatives in the candidates
    Number in_gamma;
};

// Soft: -log2 sum 2^z. Smooth: the mean of -z under the soft one's shares.
template <Minimum MINIMUM, class Number, int COUNT>
__device__ __forceinline__ Choice<Number, COUNT> exponential_choice(const Number (&leads)[COUNT]) {
    Choice<Number, COUNT> choice;
    Number sum = 1, mean = -0.f, variance = -0.f;
#pragma unroll
    for (int c = 1; c < COUNT; ++c) sum = sum + (choice.shares[c] = exponential(leads[c]));
    const Number scale = choice.shares[0] = reciprocal(sum), unit = LEAD_UNIT<MINIMUM>;
#pragma unroll
    for (int c = 1; c < COUNT; ++c) mean = mean + (choice.shares[c] = choice.shares[c] * scale) * leads[c];
    if constexpr (MINIMUM == Minimum::SOFT) {
        choice.excess = -logarithm(sum);
        choice.in_gamma = unit * (mean + choice.excess);
    } else {
#pragma unroll
        for (int c = 0; c < COUNT; ++c) {
            const Number apart = unit * (leads[c] - mean), pull = choice.shares[c] * apart;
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
            const Flag counts = other != c && !Flag(leads[other] < leads[c]);
            sum = where(counts, sum + leads[other], sum), count = where(counts, count + 1, count);
        }
        const Number proposed = sum * Number(reciprocal(count));
        threshold = where(threshold < proposed, proposed, threshold);
    }
    Choice<Number, COUNT> choice;
#pragma unroll
    for (int c = 0; c < COUNT; ++c) {
        const Number share = choice.shares[c] = where(threshold < leads[c], leads[c] - threshold, 0);
        mean = mean + share * leads[c], squares = squares + share * share;
    }
    choice.in_gamma = squares * Number(0.5f);
    choice.excess = choice.in_gamma - mean;
    return choice;
}

// How a node's choice is made and taped. Totals are doubles, so that leads keep their digits on any length of path.
// cudtw/_measures/alignment/network.py counts the same records.
//
// Each candidate after the first challenges the least so far. Only the losers of those rounds need a lead.
template <Minimum MINIMUM, class Real, bool DUAL, bool SUMS> struct Chooser {
    using Number = typename NumberOf<Each<Real>, DUAL>::Type;
    using Total = typename NumberOf<Each<double>, DUAL>::Type;
    Number unit, per_unit;
    // As in PathSum, the largest share is recovered as the rest. Each loser's is taped, negated if the challenger won.
    static constexpr bool OMITS = !DUAL && MINIMUM != Minimum::SMOOTH;
    template <int COUNT> static constexpr int RECORDED = MINIMUM == Minimum::HARD ? 1 : COUNT - OMITS + SUMS;
    static constexpr Real FIRST_IS_CLOSED = OMITS ? -0.f : 0;  // what a record then starts with

    __device__ static Chooser of(double gamma, Each<double> tangent) {
        using Totals = NumberOf<Each<double>, DUAL>;
        const double unit = gamma * LEAD_UNIT<MINIMUM>;
        return {resized<Real>(Totals::with(unit, tangent * LEAD_UNIT<MINIMUM>)),
                resized<Real>(Totals::with(1 / unit, -tangent / gamma / unit))};
    }

    template <int COUNT> __device__ __forceinline__ Total least(const Total* candidates, Number* record) const {
        Total best = candidates[0], losers[COUNT];
        Flag won[COUNT];
        Each<int> chosen = 0;
#pragma unroll
        for (int c = 1; c < COUNT; ++c) {
            const Flag is_nan = MINIMUM == Minimum::HARD && plain(candidates[c]) != plain(candidates[c]);
            won[c] = candidates[c] < best || is_nan;
            losers[c] = where(won[c], best, candidates[c]);
            best = where(won[c], candidates[c], best), chosen = where(won[c], c, chosen);
        }
        if constexpr (COUNT > 1 && MINIMUM == Minimum::HARD) record[0] = as<Real>(chosen);
        if constexpr (COUNT == 1 || MINIMUM == Minimum::HARD) {
            return best;
        } else {
            Number leads[COUNT] = {0};
#pragma unroll
            for (int c = 1; c < COUNT; ++c) {
                leads[c] = resized<Real>(below_infinity(best) - losers[c]) * per_unit;
                if (BOUNDS_LEADS) leads[c] = where(leads[c] < Number(NO_SHARE), Number(NO_SHARE), leads[c]);
            }
            Choice<Number, COUNT> choice;
            if constexpr (MINIMUM == Minimum::SPARSE) choice = sparse_choice(leads);
            else choice = exponential_choice<MINIMUM>(leads);
            if constexpr (OMITS) {
#pragma unroll
                for (int c = 1; c < COUNT; ++c) record[c - 1] = where(won[c], -choice.shares[c], choice.shares[c]);
            } else in_order(choice.shares, won, record);
            if constexpr (SUMS) record[COUNT - OMITS] = choice.in_gamma;
            return best + resized<double>(unit * choice.excess);
        }
    }

    // Returns the derivative in gamma, if it was taped.
    template <int COUNT> __device__ __forceinline__ static Number recall(const Number* record, Number* shares) {
        if constexpr (COUNT == 1 || MINIMUM == Minimum::HARD) {
#pragma unroll
            for (int c = 0; c < COUNT; ++c) shares[c] = as<Real>(Flag(COUNT == 1 || plain(record[0]) == Real(c)));
            return 0;
        } else {
            if constexpr (OMITS) {
                Each<Real> by_round[COUNT], others = -0.f;
                Flag won[COUNT];
#pragma unroll
                for (int c = 1; c < COUNT; ++c)
                    won[c] = sign_bit(record[c - 1]), others += by_round[c] = fabs(record[c - 1]);
                by_round[0] = 1 - others;
                in_order(by_round, won, shares);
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
    static constexpr Real NO_SHARE = MINIMUM == Minimum::SPARSE ? -2 : -2000;

    // From the winner's share and then each loser's, to the candidates' own order.
    template <int COUNT>
    __device__ __forceinline__ static void in_order(const Number (&by_round)[COUNT], const Flag (&won)[COUNT],
                                                    Number* shares) {
        Number held = by_round[0];
#pragma unroll
        for (int c = COUNT - 1; c > 0; --c) {
            shares[c] = where(won[c], held, by_round[c]);
            held = where(won[c], by_round[c], held);
        }
        shares[0] = held;
    }
};
