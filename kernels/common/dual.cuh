// A number with its derivative along one direction. A sweep on these gives second derivatives.
#pragma once
#include "arithmetic.cuh"

template <class Real> struct Dual {
    Real value, tangent;

    Dual() = default;
    __device__ Dual(Real value, Real tangent = 0) : value(value), tangent(tangent) {}

    __device__ friend Dual operator-(Dual a) { return {-a.value, -a.tangent}; }
    __device__ friend Dual operator+(Dual a, Dual b) { return {a.value + b.value, a.tangent + b.tangent}; }
    __device__ friend Dual operator-(Dual a, Dual b) { return {a.value - b.value, a.tangent - b.tangent}; }
    __device__ friend Dual operator*(Dual a, Dual b) {
        return {a.value * b.value, fma(a.tangent, b.value, a.value * b.tangent)};
    }
    __device__ friend Flag operator<(Dual a, Dual b) { return a.value < b.value; }
};

template <class Real, bool DUAL> struct NumberOf {
    using Type = Real;
    __device__ static Type with(Real value, Real) { return value; }
};
template <class Real> struct NumberOf<Real, true> {
    using Type = Dual<Real>;
    __device__ static Type with(Real value, Real tangent) { return {value, tangent}; }
};

template <class Real> __device__ inline Real plain(Real number) { return number; }
template <class Real> __device__ inline Real plain(Dual<Real> number) { return number.value; }

// What a sweep reports: of a dual, the derivative.
template <class Real> __device__ inline Real outcome(Real number) { return number; }
template <class Real> __device__ inline Real outcome(Dual<Real> number) { return number.tangent; }

template <class To, class Real> __device__ inline Each<To> resized(Real number) { return converted<To>(number); }
template <class To, class Real> __device__ inline Dual<Each<To>> resized(Dual<Real> number) {
    return {converted<To>(number.value), converted<To>(number.tangent)};
}

template <class Real> __device__ inline Dual<Real> reciprocal(Dual<Real> number) {
    const Real inverse = reciprocal(number.value);
    return {inverse, -number.tangent * inverse * inverse};
}

template <class Real> __device__ inline Dual<Real> exponential(Dual<Real> number) {
    const Real power = exponential(number.value);
    return {power, power * Real(LN2) * number.tangent};
}

template <class Real> __device__ inline Dual<Real> logarithm(Dual<Real> number) {
    return {logarithm(number.value), number.tangent * reciprocal(number.value) * Real(1 / LN2)};
}

template <class Real> __device__ inline Dual<Real> below_infinity(Dual<Real> number) {
    return {below_infinity(number.value), number.tangent};
}
