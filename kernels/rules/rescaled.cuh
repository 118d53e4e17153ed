// A linear rule that cannot overflow: each cell holds its state as a mantissa and a power of two.
// The exponent never falls, since a kernel that has shrunk by cancellation has no digits down there to keep.
// The value is asinh(K), which a double can hold, with K's sign and nearly all of its digits.
#pragma once
#include "rule.cuh"

template <class Rule> struct Rescaled : Rule {
    using Real = typename Rule::Real;
    using Mantissa = typename Rule::State;
    struct State {
        Mantissa mantissa;
        Real exponent;
    };
    struct alignas(2 * sizeof(Real)) Record {
        typename Rule::Record own;
        Each<unsigned> factors;  // a byte for each neighbour: the exponent of the float that it was scaled by
    };
    static constexpr bool SCALES_SEED = true;

    __device__ explicit Rescaled(Parameters parameters) : Rule(parameters) {}
    __device__ State unreachable() const { return {Rule::unreachable(), 0}; }
    __device__ State border(int i, int j) const { return {Rule::border(i, j), 0}; }

    __device__ __forceinline__ Each<double> value(const State& last) const {
        const Each<double> mantissa = Rule::value(last.mantissa), kernel = ldexp(mantissa, as<int>(last.exponent));
        Each<double> result = asinh(kernel);
        if (const Flag overflows = !is_finite(kernel); anywhere(overflows)) {
            const Each<double> size = log(2 * fabs(mantissa)) + as<double>(last.exponent) * LN2;
            result = where(overflows, copysign(size, mantissa), result);
        }
        return where(last.exponent < INTEGER_SHIFT<float>, result, not_a_number<double>());
    }
    // Of a rule that estimates its error.
    __device__ __forceinline__ Each<double> level(const State& last, int l) const {
        if (l == 0) return value(last);
        return Rule::error(last.mantissa) / fmax(exp2(-as<double>(last.exponent)), fabs(Rule::value(last.mantissa)));
    }
    // Of the value in the mantissa.
    __device__ Each<double> slope(const State& last) const {
        return 1 / hypot(exp2(-as<double>(last.exponent)), Rule::value(last.mantissa));
    }

    template <class... Recording>
    __device__ __forceinline__ State step(const State& up, const State& left, const State& diag, Real cost,
                                          Recording&... record) const {
        const Real common = where(up.exponent > left.exponent, up.exponent, left.exponent);
        const Real of_up = scale(up.exponent - common), of_left = scale(left.exponent - common);
        const Real of_diag = scale(diag.exponent - common);
        const Mantissa next = Rule::step(Rule::times(up.mantissa, of_up), Rule::times(left.mantissa, of_left),
                                         Rule::times(diag.mantissa, of_diag), cost, record.own...);
        // The limit keeps the factor a normal number. Inf and NaN stay as they are.
        const Real excess = exponent_of<Scalar<Real>>(Rule::size(next));
        const Real shift = where(excess < 0, Real(0), where(excess < 100, excess, 100));
        const Real shrink = scale(-shift);
        ((record = {Rule::times(record.own, shrink),
                    byte(of_up * shrink) | byte(of_left * shrink) << 8 | byte(of_diag * shrink) << 16}),
         ...);
        return {Rule::times(next, shrink), common + shift};
    }

    template <class Below, class Right>
    __device__ __forceinline__ auto split(const Record& record, Below below, Right right, Real cost) const {
        auto flow = Rule::split(record.own, below, right, cost);
        flow.up = flow.up.times(factor(record.factors));
        flow.left = flow.left.times(factor(record.factors >> 8));
        flow.diag = flow.diag * factor(record.factors >> 16);
        return flow;
    }

private:
    __device__ static Real scale(Real exponent) { return power_of_two(exponent, Real(1)); }
    __device__ static Each<unsigned> byte(Real factor) { return bits_of(converted<float>(factor)) >> 23; }
    __device__ static Real factor(Each<unsigned> byte) {
        return converted<Scalar<Real>>(from_bits((byte & 0xff) << 23));
    }
};
