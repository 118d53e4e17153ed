// A lane's COUNT points of y, compared with one point of x at a time.
// Few channels stay in registers. CHANNELS = STREAMED reads any number from memory for each row.
#pragma once
#include "../job.cuh"

constexpr int STREAMED = 0;

struct SquaredDifference {
    template <class Real> __device__ static Real first(Real x, Real y) { return (x - y) * (x - y); }
    template <class Real> __device__ static Real add(Real sum, Real x, Real y) { return fma(x - y, x - y, sum); }
};

struct Product {
    template <class Real> __device__ static Real first(Real x, Real y) { return x * y; }
    template <class Real> __device__ static Real add(Real sum, Real x, Real y) { return fma(x, y, sum); }
};

// Points past the series' end repeat its last one, so that padding is never read.
__device__ inline int within(int point, int length) { return max(min(point, length - 1), 0); }

template <class Real, int COUNT, int CHANNELS> struct Points {
    const Real* x;
    Real y[COUNT][CHANNELS];

    __device__ __forceinline__ Points(const SweepArguments& job, const Pair& pair, int first, int length)
        : x(static_cast<const Real*>(job.x.points) + job.x.starts[pair.x] * CHANNELS) {
        const Real* series = static_cast<const Real*>(job.y.points) + job.y.starts[pair.y] * CHANNELS;
#pragma unroll
        for (int k = 0; k < COUNT; ++k) {
#pragma unroll
            for (int c = 0; c < CHANNELS; ++c) y[k][c] = __ldg(series + Index(within(first + k, length)) * CHANNELS + c);
        }
    }

    template <class Term> __device__ __forceinline__ void compare(int row, Real (&sums)[COUNT]) const {
#pragma unroll
        for (int c = 0; c < CHANNELS; ++c) {
            const Real value = __ldg(x + Index(row) * CHANNELS + c);
#pragma unroll
            for (int k = 0; k < COUNT; ++k) sums[k] = c ? Term::add(sums[k], value, y[k][c]) : Term::first(value, y[k][c]);
        }
    }
};

// The batches are transposed, so that the lanes of a group read neighbouring addresses.
template <class Real, int COUNT> struct Points<Real, COUNT, STREAMED> {
    const SweepArguments& job;
    const Real *x, *y;
    int columns[COUNT];

    __device__ __forceinline__ Points(const SweepArguments& job, const Pair& pair, int first, int length)
        : job(job), x(static_cast<const Real*>(job.x.points) + job.x.starts[pair.x]),
          y(static_cast<const Real*>(job.y.points) + job.y.starts[pair.y]) {
#pragma unroll
        for (int k = 0; k < COUNT; ++k) columns[k] = within(first + k, length);
    }

    template <class Term> __device__ __forceinline__ void compare(int row, Real (&sums)[COUNT]) const {
#pragma unroll
        for (int k = 0; k < COUNT; ++k) sums[k] = 0;
        const Real *x_channel = x + row, *y_channel = y;
#pragma unroll 4
        for (int c = 0; c < int(job.channels); ++c, x_channel += job.x.point_count, y_channel += job.y.point_count) {
            const Real value = __ldg(x_channel);
#pragma unroll
            for (int k = 0; k < COUNT; ++k) sums[k] = Term::add(sums[k], value, __ldg(y_channel + columns[k]));
        }
    }
};
