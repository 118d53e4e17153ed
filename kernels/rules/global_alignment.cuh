// The global alignment kernel: Z(i,j) = g / (2 - g) * (up + left + diag) with g = exp(-cost / gamma), and the value
// -gamma * log Z. Needs cost >= 0.
//
// Z is held as in PathSum, but its depth starts from ORIGIN units. The low bits of that float then count the units, and
// integers take the place of each power of two. A depth too large for that rounds, by more than they miscount.
// Each step of a path can take up to 1.6 units off, so it may have ORIGIN / 6 of them.
#pragma once
#include "rule.cuh"
#include "smoothing.cuh"

template <class Real> struct GlobalAlignment : RuleDefaults {
    using Number = Each<Real>;
    struct alignas(2 * sizeof(Number)) State {
        Number depth, mantissa;
    };

    __device__ explicit GlobalAlignment(Parameters parameters)
        : GlobalAlignment(usable_gamma<Real>(parameters.gamma)) {}
    __device__ State unreachable() const { return {infinity<Real>(), 1}; }
    __device__ State border(int i, int j) const { return {i < 0 && j < 0 ? origin : infinity<Real>(), 1}; }
    __device__ Each<double> value(State last) const {
        return (as<double>(last.depth) - origin - log2(as<double>(last.mantissa)) * unit) / depth_per_cost;
    }

    template <class Cost> __device__ State step(State up, State left, State diag, Cost given) const {
        const Number cost = as<Real>(given), whole = fma(cost, depth_per_cost, origin);
        // A huge cost leaves only rounding error in this fraction, and an infinite one NaN.
        const Number fraction = exp2_near_zero(fma(cost, -depth_per_cost, whole - origin) * per_unit);
        const Number weight = fraction * reciprocal(2 - halved(fraction, bits_of(whole) - bits_of(origin)));

        const Count least = lesser(lesser(bits_of(up.depth), bits_of(diag.depth)), bits_of(left.depth));
        const auto share = [&](State state) { return halved(state.mantissa, bits_of(state.depth) - least); };
        const Number total = (share(up) + share(diag) + share(left)) * weight;
        const Number gained = from_bits((bits_of(total) >> F::FRACTION_BITS) + (bits_of(origin) - F::BIAS));
        return {from_bits(least) + (whole - gained), mantissa_of(total)};
    }

private:
    using F = Format<Real>;
    using Count = Each<typename F::Bits>;
    static constexpr Real ORIGIN = Real(1.5) * INTEGER_SHIFT<Real>;
    const Real unit, per_unit, depth_per_cost, origin;

    __device__ explicit GlobalAlignment(double gamma)
        : unit(gamma < 1 ? gamma / mantissa_of(gamma) : 1), per_unit(1 / unit), depth_per_cost(unit / (gamma * LN2)),
          origin(ORIGIN * unit) {}

    // A number near 1, halved so many times, or until it no longer counts beside 1.
    __device__ static Number halved(Number number, Count times) {
        return from_bits(bits_of(number) - (lesser(times, Count(F::BIAS / 2)) << F::FRACTION_BITS));
    }
};
