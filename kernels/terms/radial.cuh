// Static kernels of the distance between two points. Each gives its value `of(t)` and its derivative `slope(t, value)`
// in t = log2(e) |a - b|^2 / rbf_scale, which may be infinite. Both pass a NaN on.
#pragma once
#include "../common/arithmetic.cuh"

struct Rbf {
    static constexpr bool SLOPE_NEEDS_DISTANCE = false;

    template <class Real> __device__ static Real of(Real t) { return exp2(-t); }
    template <class Real> __device__ static Real slope(Real, Real value) { return Scalar<Real>(-LN2) * value; }
};

// Of the order TWICE / 2, which is 3/2 or 5/2. At this scale it would tend to Rbf as that order grew.
template <int TWICE> struct Matern {
    static constexpr bool SLOPE_NEEDS_DISTANCE = true;

    template <class Real> __device__ static Real of(Real t) {
        const Real r = radius(t);
        return (TWICE == 3 ? 1 + r : fma(fma(r, Real(1) / 3, Real(1)), r, Real(1))) * decay(r);
    }
    template <class Real> __device__ static Real slope(Real t, Real) {
        const Real r = radius(t);
        return Scalar<Real>(-TWICE * LN2) * (TWICE == 3 ? Real(1) : (1 + r) * (Real(1) / 3)) * decay(r);
    }

private:
    template <class Real> __device__ static Real radius(Real t) {
        constexpr Scalar<Real> FAR = 0x1p20;  // where the kernel is 0
        return sqrt(where(t > FAR, Real(FAR), t) * Scalar<Real>(2 * TWICE * LN2));
    }
    template <class Real> __device__ static Real decay(Real r) { return exp2(r * Scalar<Real>(-1 / LN2)); }
};
