// How floating-point numbers are laid out. Neither compiler has standard headers.
#pragma once

using Index = long long;
constexpr double LN2 = 0.69314718055994531;

template <class Real> struct Format;
template <> struct Format<float> {
    using Bits = unsigned;
    static constexpr int FRACTION_BITS = 23, BIAS = 127;
};
template <> struct Format<double> {
    using Bits = unsigned long long;
    static constexpr int FRACTION_BITS = 52, BIAS = 1023;
};

// Adding this to a small whole number leaves that number in the low bits of the sum.
template <class Real> constexpr Real INTEGER_SHIFT = Real(1ull << Format<Real>::FRACTION_BITS);
