// Elementary functions for any argument, with no branch, so that they give the same on both devices. Each reduces its
// argument, and sums Taylor's series to within a few roundings.
#pragma once
#include "arithmetic.cuh"

namespace full_range {

[[maybe_unused]] constexpr double PI = 3.14159265358979324;

__device__ constexpr double factorial(int n) {
    double product = 1;
    for (; n > 1; --n) product *= n;
    return product;
}
template <int STRIDE, int FIRST> struct InverseFactorials {
    __device__ static constexpr double at(int k) { return 1 / factorial(STRIDE * k + FIRST); }
};
struct InverseOdds {
    __device__ static constexpr double at(int k) { return 1.0 / (2 * k + 1); }
};

// The sum of Coefficients::at(k) x^k, up to the power that a float or a double needs.
template <class Coefficients, int FOR_FLOAT, int FOR_DOUBLE, int K = 0, class T> __device__ inline T series(T x) {
    constexpr Scalar<T> COEFFICIENT = Coefficients::at(K);
    if constexpr (K == (sizeof(Scalar<T>) == sizeof(float) ? FOR_FLOAT : FOR_DOUBLE)) return COEFFICIENT;
    else return fma(series<Coefficients, FOR_FLOAT, FOR_DOUBLE, K + 1>(x), x, T(COEFFICIENT));
}

// NaN stays NaN.
template <class T> __device__ inline T within(T x, int most) {
    return where(fabs(x) > Scalar<T>(most), copysign(T(Scalar<T>(most)), x), x);
}

template <class T> __device__ inline T two_to_the(T whole) {
    using F = Format<Scalar<T>>;
    return from_bits(bits_of(whole + (INTEGER_SHIFT<Scalar<T>> + F::BIAS)) << F::FRACTION_BITS);
}

// e^x = 2^whole * (1 + rest). The first part of ln 2 is so short that its product is exact.
template <class T> struct Exponential {
    T whole, rest;

    __device__ explicit Exponential(T x) : whole(rint(x * Scalar<T>(1 / LN2))) {
        x = fma(whole, T(Scalar<T>(2.1219444005469058e-4)), fma(whole, T(Scalar<T>(-0.693359375)), x));
        rest = x * series<InverseFactorials<1, 1>, 6, 12>(x);
    }
};

template <class T> __device__ inline T exp(T x) {
    const Exponential<T> power(within(x, Format<Scalar<T>>::BIAS));
    const T half = rint(power.whole / 2);  // two factors reach both ends of the range
    return (1 + power.rest) * two_to_the(half) * two_to_the(power.whole - half);
}

template <class T> __device__ inline T tanh(T x) {
    const Exponential<T> power(2 * within(fabs(x), 20));
    const T scale = two_to_the(power.whole), less_one = fma(scale, power.rest, scale - 1);
    return copysign(less_one / (less_one + 2), x);
}

template <class T> __device__ inline T log(T x) {
    using Real = Scalar<T>;
    constexpr Real GAIN = Real(1ull << 60);  // makes a subnormal number normal
    const Flag is_small = x < 1 / GAIN;
    const T normal = where(is_small, x * GAIN, x), mantissa = mantissa_of(normal);
    const Flag is_high = mantissa > Real(1.41421356);
    const T near_one = where(is_high, mantissa / 2, mantissa), s = (near_one - 1) / (near_one + 1);
    const T whole = exponent_of<Real>(normal) + as<Real>(is_high) - 60 * as<Real>(is_small);
    const T usual = fma(whole, T(Real(LN2)), 2 * s * series<InverseOdds, 4, 10>(s * s));
    return where(x > 0, where(is_finite(x), usual, x), where(x == 0, -infinity<Real>(), not_a_number<Real>()));
}

template <class T> __device__ inline T pow(T base, T power) {
    const T size = exp(power * log(fabs(base)));
    const T of_negative = where(rint(power) == power, where(2 * rint(power / 2) == power, size, -size),
                                not_a_number<Scalar<T>>());
    return where(Flag(power == 0) || Flag(base == 1), Scalar<T>(1), where(base < 0, of_negative, size));
}

// sin(x + QUARTERS * pi / 2). Whole quarter turns are taken off in double.
template <int QUARTERS, class T> __device__ inline T shifted_sine(T x) {
    using Real = Scalar<T>;
    using Wide = Each<double>;
    const Wide wide = as<double>(x), turns = rint(wide * (2 / PI));
    const T rest = within(as<Real>(fma(turns, Wide(-6.123233995736766e-17), fma(turns, Wide(-PI / 2), wide))), 1);
    const Wide quarters = turns + QUARTERS;
    const T quadrant = as<Real>(quarters - 4 * floor(quarters / 4)), square = -rest * rest;
    const T size = where(Flag(quadrant == 1) || Flag(quadrant == 3), series<InverseFactorials<2, 0>, 5, 8>(square),
                         rest * series<InverseFactorials<2, 1>, 4, 8>(square));
    return where(quadrant >= 2, -size, size);
}
template <class T> __device__ inline T sin(T x) { return shifted_sine<0>(x); }
template <class T> __device__ inline T cos(T x) { return shifted_sine<1>(x); }

template <class T> __device__ inline T atan2(T y, T x) {
    using Real = Scalar<T>;
    const Flag is_steep = fabs(y) > fabs(x);
    const T low = where(is_steep, fabs(x), fabs(y)), high = where(is_steep, fabs(y), fabs(x));
    const T ratio = where(low == high, as<Real>(Flag(low > 0)), low / high);
    const Flag is_turned = ratio > Real(0.41421356);  // by an eighth of a turn, so that the series is short
    const T tangent = where(is_turned, (ratio - 1) / (ratio + 1), ratio);
    T angle = fma(tangent, series<InverseOdds, 8, 20>(-tangent * tangent), where(is_turned, Real(PI / 4), 0));
    angle = where(is_steep, Real(PI / 2) - angle, angle);
    return copysign(where(sign_bit(x), Real(PI) - angle, angle), y);
}
template <class T> __device__ inline T asin(T x) { return atan2(x, sqrt((1 - x) * (1 + x))); }

}  // namespace full_range
