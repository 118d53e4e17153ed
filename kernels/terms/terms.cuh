// Costs that are a sum over the channels of two points. Each is symmetric in them.
//
// cost = finish(first(x, y), then add(sum, x, y) for each further channel), and its derivative in a channel is
// FACTOR * weight(1, cost) * slopes(x, y). Distances come from differences: expanding the square fails in float32
// at a large offset.
#pragma once
#include "../common/arithmetic.cuh"

template <class Real> struct Slopes {
    Real in_x, in_y;
};

struct SumOfTerms {
    static constexpr int REACH = 0, FACTOR = 1;
    static constexpr bool SCALES_BY_COST = false;
    static constexpr bool IS_DISTANCE = false;  // whether the sum is the squared distance
    static constexpr int FORMULA_CHANNELS = 0;  // if it is no sum, but takes whole points, as in formula.cuh
    // What is taken from a point and the one after it.
    template <class Real> __device__ static Real of(Real point, Real) { return point; }
    template <class Real> __device__ static Real finish(Real sum) { return sum; }
    template <class Real> __device__ static Real weight(Real derivative, Real) { return derivative; }
};

struct SquaredEuclidean : SumOfTerms {
    static constexpr int FACTOR = 2;
    static constexpr bool IS_DISTANCE = true;
    template <class Real> __device__ static Real first(Real x, Real y) { return (x - y) * (x - y); }
    template <class Real> __device__ static Real add(Real sum, Real x, Real y) { return fma(x - y, x - y, sum); }
    template <class Real> __device__ static Slopes<Real> slopes(Real x, Real y) { return {x - y, -(x - y)}; }
};

struct HalfSquaredEuclidean : SquaredEuclidean {
    static constexpr int FACTOR = 1;
    template <class Real> __device__ static Real finish(Real sum) { return sum / 2; }
};

// Between equal points its gradient is 0, as is that of the next.
struct Euclidean : SquaredEuclidean {
    static constexpr int FACTOR = 1;
    static constexpr bool SCALES_BY_COST = true;
    template <class Real> __device__ static Real finish(Real sum) { return sqrt(sum); }
    template <class Real> __device__ static Real weight(Real derivative, Real cost) {
        return where(cost > 0, derivative * (1 / cost), 0);
    }
};

struct Manhattan : SumOfTerms {
    template <class Real> __device__ static Real first(Real x, Real y) { return fabs(x - y); }
    template <class Real> __device__ static Real add(Real sum, Real x, Real y) { return sum + fabs(x - y); }
    template <class Real> __device__ static Slopes<Real> slopes(Real x, Real y) {
        const Real sign = as<Scalar<Real>>(Flag(x > y)) - as<Scalar<Real>>(Flag(x < y));
        return {sign, -sign};
    }
};

// Of one channel, for a rule that needs the sign. It alone is not symmetric, and has no gradient.
struct Difference : SumOfTerms {
    template <class Real> __device__ static Real first(Real x, Real y) { return x - y; }
    template <class Real> __device__ static Real add(Real sum, Real x, Real y) { return sum + (x - y); }
};

struct NegativeDot : SumOfTerms {
    template <class Real> __device__ static Real first(Real x, Real y) { return -x * y; }
    template <class Real> __device__ static Real add(Real sum, Real x, Real y) { return fma(-x, y, sum); }
    template <class Real> __device__ static Slopes<Real> slopes(Real x, Real y) { return {-y, -x}; }
};

struct ProductOfSteps : SumOfTerms {
    static constexpr int REACH = 1;
    template <class Real> __device__ static Real of(Real point, Real next) { return next - point; }
    template <class Real> __device__ static Real first(Real x, Real y) { return x * y; }
    template <class Real> __device__ static Real add(Real sum, Real x, Real y) { return fma(x, y, sum); }
    template <class Real> __device__ static Slopes<Real> slopes(Real x, Real y) { return {y, x}; }
};
