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

// A lane's run of points. Those past the series' end repeat its last one, so that padding is never read.
struct Run {
    const int first, following;

    __device__ Run(int wanted, int length) : first(max(min(wanted, length - 1), 0)), following(max(length - 1 - first, 0)) {}
    __device__ int offset(int k) const { return min(k, following); }
};

template <class Real, int COUNT, int CHANNELS> struct Points {
    const Real* x;
    Real y[COUNT][CHANNELS];

    __device__ __forceinline__ Points(const SweepArguments& job, const Pair& pair, int first, int length)
        : x(static_cast<const Real*>(job.x.points) + job.x.starts[pair.x] * CHANNELS) {
        const Run run(first, length);
        const Real* points = static_cast<const Real*>(job.y.points) + (job.y.starts[pair.y] + run.first) * CHANNELS;
#pragma unroll
        for (int k = 0; k < COUNT; ++k) {
#pragma unroll
            for (int c = 0; c < CHANNELS; ++c) y[k][c] = __ldg(points + run.offset(k) * CHANNELS + c);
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
    const Run run;
    const Real *x, *y;

    __device__ __forceinline__ Points(const SweepArguments& job, const Pair& pair, int first, int length)
        : job(job), run(first, length), x(static_cast<const Real*>(job.x.points) + job.x.starts[pair.x]),
          y(static_cast<const Real*>(job.y.points) + job.y.starts[pair.y] + run.first) {}

    template <class Term> __device__ __forceinline__ void compare(int row, Real (&sums)[COUNT]) const {
#pragma unroll
        for (int k = 0; k < COUNT; ++k) sums[k] = 0;
        const Real *x_channel = x + row, *y_channel = y;
#pragma unroll 4
        for (int c = 0; c < int(job.channels); ++c, x_channel += job.x.point_count, y_channel += job.y.point_count) {
            const Real value = __ldg(x_channel);
#pragma unroll
            for (int k = 0; k < COUNT; ++k) sums[k] = Term::add(sums[k], value, __ldg(y_channel + run.offset(k)));
        }
    }
};
