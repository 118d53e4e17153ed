#pragma once
#include "../common/arithmetic.cuh"

// Gamma within the range of cudtw._core.rule.gamma_range, or NaN. One that lives on the device has not been checked.
template <class Real> __device__ inline double usable_gamma(double gamma) {
    constexpr double TINY = sizeof(Real) == sizeof(float) ? 0x1p-126 : 0x1p-1022, LEAST = 0x1p26 * TINY;
    return !(0 <= gamma && gamma <= 0x1p-4 / TINY) ? not_a_number<double>() : gamma < LEAST ? LEAST : gamma;
}
