// Floating-point pieces that the rules share. Bare NVRTC has no standard headers.
#pragma once

using Index = long long;

template <class Real> struct Format;

template <> struct Format<float> {
    using Bits = unsigned;
    static constexpr int FRACTION_BITS = 23, BIAS = 127;
    __device__ static Bits bits(float value) { return __float_as_uint(value); }
    __device__ static float real(Bits bits) { return __uint_as_float(bits); }
};

template <> struct Format<double> {
    using Bits = unsigned long long;
    static constexpr int FRACTION_BITS = 52, BIAS = 1023;
    __device__ static Bits bits(double value) { return __double_as_longlong(value); }
    __device__ static double real(Bits bits) { return __longlong_as_double(bits); }
};

template <class Real> __device__ inline Real infinity() { return __uint_as_float(0x7f800000u); }
template <class Real> __device__ inline Real not_a_number() { return __uint_as_float(0x7fc00000u); }
template <class Real> __device__ inline bool is_finite(Real value) { return fabs(value) < infinity<Real>(); }

template <class Real> __device__ inline bool sign_bit(Real value) {
    return Format<Real>::bits(value) >> (8 * sizeof(Real) - 1);
}

__device__ inline float reciprocal(float value) { return __fdividef(1.f, value); }
__device__ inline double reciprocal(double value) { return 1.0 / value; }

// Adding this to a small whole number leaves that number in the low bits of the sum.
template <class Real> constexpr Real INTEGER_SHIFT = Real(1ull << Format<Real>::FRACTION_BITS);

// 2^(a * b) for a whole product <= 0. It is 0 below the normal range, and for NaN.
template <class Real> __device__ inline Real power_of_two(Real a, Real b) {
    using F = Format<Real>;
    const Real biased = fmax(fma(a, b, INTEGER_SHIFT<Real> + F::BIAS), INTEGER_SHIFT<Real>);
    return F::real(F::bits(biased) << F::FRACTION_BITS);
}

// A positive value is mantissa_of(value) * 2^exponent_of(value), with the mantissa in [1, 2).
template <class Real> __device__ inline Real mantissa_of(Real value) {
    using F = Format<Real>;
    constexpr typename F::Bits FRACTION = (typename F::Bits(1) << F::FRACTION_BITS) - 1;
    return F::real((F::bits(value) & FRACTION) | F::bits(Real(1)));
}

template <class Real> __device__ inline Real exponent_of(Real value) {
    using F = Format<Real>;
    const auto shifted = (F::bits(value) >> F::FRACTION_BITS) | F::bits(INTEGER_SHIFT<Real>);
    return F::real(shifted) - (INTEGER_SHIFT<Real> + F::BIAS);
}
