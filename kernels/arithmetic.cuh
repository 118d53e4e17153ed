// Floating-point pieces that the rules share. Bare NVRTC has no standard headers.
#pragma once

using Index = long long;
constexpr double LN2 = 0.69314718055994531;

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

// Never fused into a following sum, so its bits do not depend on the code around it.
__device__ inline float rounded_product(float a, float b) { return __fmul_rn(a, b); }
__device__ inline double rounded_product(double a, double b) { return __dmul_rn(a, b); }

// A running sum that also keeps what rounding has taken from it, and gives that back with the next term.
template <class Real> __device__ inline Real compensated_sum(Real sum, Real term_and_lost, Real& lost) {
    const Real next = sum + term_and_lost;
    lost = term_and_lost - (next - sum);
    return next;
}

constexpr int SECTOR_BYTES = 32;  // the least that the second-level cache takes at once

// The widest access that divides so many values.
template <class Real, int COUNT> constexpr int PIECE_OF = (COUNT & -COUNT) * sizeof(Real) < 16 ? COUNT & -COUNT
                                                                                               : 16 / sizeof(Real);

// Values that are read or written in as few accesses as possible.
template <class Real, int COUNT> struct alignas(PIECE_OF<Real, COUNT> * sizeof(Real)) Aligned {
    Real values[COUNT];
};

// An index that is known only at run time would take the array out of the registers.
template <class T, int COUNT> __device__ __forceinline__ T pick(const T (&values)[COUNT], int index) {
    T picked = values[0];
#pragma unroll
    for (int k = 1; k < COUNT; ++k) {
        if (k <= index) picked = values[k];
    }
    return picked;
}

// Of a value near 1.
__device__ inline float reciprocal(float value) { return __fdividef(1.f, value); }
__device__ inline double reciprocal(double value) {
    const double guess = reciprocal(float(value)), error = fma(-value, guess, 1.0);
    return fma(fma(error, error, error), guess, guess);
}

// Adding this to a small whole number leaves that number in the low bits of the sum.
template <class Real> constexpr Real INTEGER_SHIFT = Real(1ull << Format<Real>::FRACTION_BITS);

// 2^(a * b) for a whole product <= 0. It is 0 below the normal range, and for NaN.
__device__ inline float power_of_two(float a, float b) {
    constexpr float SHIFT = INTEGER_SHIFT<float>;
    return __uint_as_float(__float_as_uint(fmaxf(fmaf(a, b, SHIFT + 127), SHIFT)) << 23);
}

// No fmax here: ptxas 13.0 can miscompile a double's maximum of which only the low word is used.
__device__ inline double power_of_two(double a, double b) {
    using F = Format<double>;
    const F::Bits biased = F::bits(fma(a, b, INTEGER_SHIFT<double> + F::BIAS));
    return F::real(biased >> 32 == F::bits(INTEGER_SHIFT<double>) >> 32 ? biased << F::FRACTION_BITS : 0);
}

// 2^f, accurate on [-1/2, 1/2], and between 1/2 and 2 for any other f, NaN included.
__device__ inline float exp2_near_zero(float f) { return exp2f(fminf(fmaxf(f, -1.f), 1.f)); }

// Taylor's series: the library's exp2 has branches, which keep the cells of a row from overlapping.
template <int POWER = 0> __device__ inline double exp2_near_zero(double f, double coefficient = 1) {
    if constexpr (POWER == 0) f = fabs(f) <= 1 ? f : 0;
    if constexpr (POWER == 13) return coefficient;
    else return fma(exp2_near_zero<POWER + 1>(f, coefficient * LN2 / (POWER + 1)), f, coefficient);
}

// A positive value is mantissa_of(value) * 2^exponent_of(value), with the mantissa in [1, 2).
template <class Real> __device__ inline Real mantissa_of(Real value) {
    using F = Format<Real>;
    constexpr typename F::Bits FRACTION = (typename F::Bits(1) << F::FRACTION_BITS) - 1;
    return F::real((F::bits(value) & FRACTION) | F::bits(Real(1)));
}

template <class Result, class Real> __device__ inline Result exponent_of(Real value) {
    using F = Format<Real>;
    using R = Format<Result>;
    const auto shifted = (F::bits(value) >> F::FRACTION_BITS) | R::bits(INTEGER_SHIFT<Result>);
    return R::real(shifted) - (INTEGER_SHIFT<Result> + F::BIAS);
}
