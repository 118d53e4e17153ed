// A lane's COUNT points of y, compared with one point of x at a time.
// Few channels stay in registers. CHANNELS = STREAMED reads any number from memory for each row.
#pragma once
#include "../job.cuh"

constexpr int STREAMED = 0;

// A Term says what is taken from a point and the one after it, and how two such values add to a sum.
struct SquaredDifference {
    static constexpr int REACH = 0;
    template <class Real> __device__ static Real of(Real point, Real) { return point; }
    template <class Real> __device__ static Real first(Real x, Real y) { return (x - y) * (x - y); }
    template <class Real> __device__ static Real add(Real sum, Real x, Real y) { return fma(x - y, x - y, sum); }
};

struct ProductOfSteps {
    static constexpr int REACH = 1;
    template <class Real> __device__ static Real of(Real point, Real next) { return next - point; }
    template <class Real> __device__ static Real first(Real x, Real y) { return x * y; }
    template <class Real> __device__ static Real add(Real sum, Real x, Real y) { return fma(x, y, sum); }
};

// A lane's run of points. Those past the series' end repeat its last one, so that padding is never read.
struct Run {
    const int first, following;

    __device__ Run(int wanted, int length)
        : first(max(min(wanted, length - 1), 0)), following(max(length - 1 - first, 0)) {}
    __device__ int offset(int k) const { return min(k, following); }
};

// What is taken from y is multiplied by `gain`.
template <class Real, class Term, int COUNT, int CHANNELS> struct Points {
    const Real* x;
    Real y[COUNT][CHANNELS];

    __device__ __forceinline__ Points(const SweepArguments& job, const Pair& pair, int first, Real gain = 1)
        : x(static_cast<const Real*>(job.x.points) + job.x.starts[pair.x] * CHANNELS) {
        const Run run(first, pair.y_length);
        const Real* points = static_cast<const Real*>(job.y.points) + (job.y.starts[pair.y] + run.first) * CHANNELS;
#pragma unroll
        for (int k = 0; k < COUNT; ++k) {
            const Real *point = points + run.offset(k) * CHANNELS,
                       *next = points + run.offset(k + Term::REACH) * CHANNELS;
#pragma unroll
            for (int c = 0; c < CHANNELS; ++c) y[k][c] = gain * Term::of(__ldg(point + c), __ldg(next + c));
        }
    }

    __device__ __forceinline__ void compare(int row, Real (&sums)[COUNT]) const {
        const Real* point = x + Index(row) * CHANNELS;
#pragma unroll
        for (int c = 0; c < CHANNELS; ++c) {
            const Real value = Term::of(__ldg(point + c), __ldg(point + Term::REACH * CHANNELS + c));
#pragma unroll
            for (int k = 0; k < COUNT; ++k)
                sums[k] = c ? Term::add(sums[k], value, y[k][c]) : Term::first(value, y[k][c]);
        }
    }
};

// The batches are transposed, so that the lanes of a group read neighbouring addresses.
template <class Real, class Term, int COUNT> struct Points<Real, Term, COUNT, STREAMED> {
    const SweepArguments& job;
    const Run run;
    const Real *x, *y, gain;

    __device__ __forceinline__ Points(const SweepArguments& job, const Pair& pair, int first, Real gain = 1)
        : job(job), run(first, pair.y_length), x(static_cast<const Real*>(job.x.points) + job.x.starts[pair.x]),
          y(static_cast<const Real*>(job.y.points) + job.y.starts[pair.y] + run.first), gain(gain) {}

    __device__ __forceinline__ void compare(int row, Real (&sums)[COUNT]) const {
#pragma unroll
        for (int k = 0; k < COUNT; ++k) sums[k] = 0;
        const Real *in_x = x + row, *in_y = y;
#pragma unroll 4
        for (int c = 0; c < int(job.channels); ++c, in_x += job.x.point_count, in_y += job.y.point_count) {
            const Real value = Term::of(__ldg(in_x), __ldg(in_x + Term::REACH));
#pragma unroll
            for (int k = 0; k < COUNT; ++k) {
                const Real other = Term::of(__ldg(in_y + run.offset(k)), __ldg(in_y + run.offset(k + Term::REACH)));
                sums[k] = Term::add(sums[k], value, gain * other);
            }
        }
    }
};
