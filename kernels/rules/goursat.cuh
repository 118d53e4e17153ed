// The signature kernel's second-order stencil, with K = 1 on both axes and z the cell's increment:
// K(i,j) = (1 + z/2 + z^2/12) * (up + left) - (1 - z^2/12) * diag.
// Written so, float32 rounds a small z away. The state carries the rise K(i,j) - up along the row instead.
// Taking z/6 as the cost and carrying a third of the rise leaves five instructions.
#pragma once
#include "../job.cuh"

template <class Real> struct Goursat {
    struct alignas(2 * sizeof(Real)) State {
        Real kernel, third_of_rise;
    };

    __device__ explicit Goursat(Parameters) {}
    __device__ State unreachable() const { return {0, 0}; }
    __device__ State border(int, int) const { return {1, 0}; }
    __device__ double value(State last) const { return last.kernel; }

    __device__ State step(State up, State left, State diag, Real sixth) const {
        const Real sides = up.kernel + left.kernel;
        const Real third = fma(sixth, fma(sixth, sides + diag.kernel, sides), left.third_of_rise);
        return {fma(Real(3), third, up.kernel), third};
    }
};
