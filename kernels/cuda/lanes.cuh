// The words in which rules and terms are written, for a GPU: a thread computes one cell, so Each<T> is T.
// cpu/lanes.h has the same words for vectors, and common/arithmetic.cuh says how to use them.
#pragma once
#include "../common/format.cuh"
#include "hardware.cuh"

template <class T> using Each = T;
template <class T> using Scalar = T;
using Flag = bool;

template <class T, class U> __device__ __forceinline__ T where(bool flag, T yes, U no) { return flag ? yes : T(no); }
template <class To, class From> __device__ __forceinline__ To as(From value) { return To(value); }
__device__ __forceinline__ bool anywhere(bool flag) { return flag; }

// Of a table that the kernel never writes.
template <class T> __device__ __forceinline__ T gather(bool flag, const T* table, Index at) {
    if constexpr (sizeof(T) == 1) return flag && table[at];
    else return flag ? __ldg(table + at) : 0;
}
template <class T> __device__ __forceinline__ void scatter(bool flag, T* table, Index at, T value) {
    if (flag) table[at] = value;
}

__device__ inline unsigned bits_of(float value) { return __float_as_uint(value); }
__device__ inline unsigned long long bits_of(double value) { return __double_as_longlong(value); }
__device__ inline float from_bits(unsigned bits) { return __uint_as_float(bits); }
__device__ inline double from_bits(unsigned long long bits) { return __longlong_as_double(bits); }
template <class Real> __device__ inline bool sign_bit(Real value) { return bits_of(value) >> (8 * sizeof(Real) - 1); }

// Never fused into a following sum, so its bits do not depend on the code around it.
__device__ inline float rounded_product(float a, float b) { return __fmul_rn(a, b); }
__device__ inline double rounded_product(double a, double b) { return __dmul_rn(a, b); }

__device__ inline float lesser(float a, float b) { return fminf(a, b); }
__device__ inline double lesser(double a, double b) { return a < b ? a : b; }
__device__ inline unsigned lesser(unsigned a, unsigned b) { return a < b ? a : b; }
__device__ inline unsigned long long lesser(unsigned long long a, unsigned long long b) { return a < b ? a : b; }
__device__ inline float greater_of(float a, float b) { return fmaxf(a, b); }
__device__ inline double greater_of(double a, double b) { return a > b ? a : b; }

// As C's fmin, it passes over a NaN.
template <class Real> __device__ inline Real lesser_number(Real a, Real b) { return fmin(a, b); }

// Floats that are not negative order as integers do, and Hopper takes three integers at once.
__device__ inline float least_unsigned(float a, float b, float c) {
    return __int_as_float(min(min(__float_as_int(a), __float_as_int(b)), __float_as_int(c)));
}
__device__ inline double least_unsigned(double a, double b, double c) { return lesser(lesser(a, b), c); }
// Likewise. Of two negative numbers it gives either.
__device__ inline float greater_unsigned(float a, float b) {
    return __int_as_float(max(__float_as_int(a), __float_as_int(b)));
}
__device__ inline double greater_unsigned(double a, double b) { return greater_of(a, b); }

// The nearest value in that range. As integers, that takes Hopper one instruction.
__device__ inline float from_zero_to(float most, float value) {
    return __int_as_float(max(min(__float_as_int(value), __float_as_int(most)), 0));
}
__device__ inline double from_zero_to(double most, double value) { return value > 0 ? lesser(value, most) : 0; }

// A finite number in place of +inf. Its upper word alone takes one instruction.
__device__ inline double below_infinity(double number) {
    return __hiloint2double(min(__double2hiint(number), 0x7fefffff), __double2loint(number));
}

// Of a value near 1.
__device__ inline float reciprocal(float value) { return __fdividef(1.f, value); }
__device__ inline double reciprocal(double value) {
    const double guess = reciprocal(float(value)), error = fma(-value, guess, 1.0);
    return fma(fma(error, error, error), guess, guess);
}

// 2^(a * b) for a whole product <= 0. It is 0 below the normal range, and for NaN.
__device__ inline float power_of_two(float a, float b) {
    constexpr float SHIFT = INTEGER_SHIFT<float>;
    return from_bits(bits_of(fmaxf(fmaf(a, b, SHIFT + 127), SHIFT)) << 23);
}

// No fmax here: ptxas 13.0 can miscompile a double's maximum of which only the low word is used.
__device__ inline double power_of_two(double a, double b) {
    using F = Format<double>;
    const F::Bits biased = bits_of(fma(a, b, INTEGER_SHIFT<double> + F::BIAS));
    return from_bits(biased >> 32 == bits_of(INTEGER_SHIFT<double>) >> 32 ? biased << F::FRACTION_BITS : 0);
}

// 2^f, accurate on [-1/2, 1/2], and between 1/2 and 2 for any other f, NaN included.
__device__ inline float exp2_near_zero(float f) { return exp2f(fminf(fmaxf(f, -1.f), 1.f)); }

// Taylor's series: the library's exp2 has branches, which keep the cells of a row from overlapping.
template <int POWER = 0> __device__ inline double exp2_near_zero(double f, double coefficient = 1) {
    if constexpr (POWER == 0) f = fabs(f) <= 1 ? f : 0;
    if constexpr (POWER == 13) return coefficient;
    else return fma(exp2_near_zero<POWER + 1>(f, coefficient * LN2 / (POWER + 1)), f, coefficient);
}

// Of a number <= 0, and in base 2, as the hardware's is.
__device__ inline float exponential(float number) { return exp2f(number); }
__device__ inline double exponential(double number) { return exp2(number); }

// Of a value near 1, in base 2.
__device__ inline float logarithm(float number) { return __log2f(number); }
__device__ inline double logarithm(double number) { return log2(number); }
