// The signature kernel's second-order stencil, with K = 1 on both axes and z the cell's increment:
// K(i,j) = (1 + z/2 + z^2/12) * (up + left) - (1 - z^2/12) * diag.
// Written so, float32 rounds a small z away. The state carries rise = K(i,j) - up along the row instead.
#pragma once

template <class Real> struct Goursat {
    struct alignas(2 * sizeof(Real)) State {
        Real kernel, rise;
    };

    __device__ explicit Goursat(const double*) {}
    __device__ State unreachable() const { return {0, 0}; }
    __device__ State border(int, int) const { return {1, 0}; }
    __device__ double value(State last) const { return last.kernel; }

    __device__ State step(State up, State left, State diag, Real z) const {
        const Real sides = up.kernel + left.kernel;
        const Real rise = fma(z, fma(z * Real(1.0 / 12), sides + diag.kernel, Real(0.5) * sides), left.rise);
        return {up.kernel + rise, rise};
    }
};
