// Floating-point pieces that the rules share.
//
// All of common/, rules/ and terms/ is compiled for both devices, after that device's own cuda/lanes.cuh or
// cpu/lanes.h. A number that differs from cell to cell is an Each<T>, which on a CPU is a vector. So:
//   a condition on it is a Flag, and chooses by where(flag, yes, no), which has the type of `yes`;
//   it changes type by as<T>(), or between float and double by converted<T>(). A cast would reinterpret its bits;
//   it indexes a table by gather() and scatter();
//   it starts from a constant by `=` or (). Each<T>{1} would set the first lane alone.
#pragma once
#include "format.cuh"

template <class Real> __device__ inline Real infinity() { return from_bits(0x7f800000u); }
template <class Real> __device__ inline Real not_a_number() { return from_bits(0x7fc00000u); }
template <class Real> __device__ inline auto is_finite(Real value) { return fabs(value) < infinity<Scalar<Real>>(); }

// A running sum that also keeps what rounding has taken from it, and gives that back with the next term.
template <class Real> __device__ inline Real compensated_sum(Real sum, Real term_and_lost, Real& lost) {
    const Real next = sum + term_and_lost;
    lost = term_and_lost - (next - sum);
    return next;
}

// A positive value is mantissa_of(value) * 2^exponent_of(value), with the mantissa in [1, 2).
template <class Real> __device__ inline Real mantissa_of(Real value) {
    using F = Format<Scalar<Real>>;
    constexpr typename F::Bits FRACTION = (typename F::Bits(1) << F::FRACTION_BITS) - 1;
    return from_bits((bits_of(value) & FRACTION) | bits_of(Scalar<Real>(1)));
}

template <class Result, class Real> __device__ inline Each<Result> exponent_of(Real value) {
    using F = Format<Scalar<Real>>;
    const auto biased = as<typename Format<Result>::Bits>(bits_of(value) >> F::FRACTION_BITS);
    return from_bits(biased | bits_of(INTEGER_SHIFT<Result>)) - (INTEGER_SHIFT<Result> + F::BIAS);
}
