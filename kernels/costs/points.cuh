// A lane's COUNT points of y, compared with one point of x at a time.
// Few channels stay in registers. CHANNELS = STREAMED reads any number from memory for each row.
#pragma once
#include "../hardware.cuh"
#include "../job.cuh"
#include "terms.cuh"

constexpr int STREAMED = 0;

// What is taken from y is multiplied by `gain`.
template <class Real, class Term, int COUNT, int CHANNELS> struct Points {
    static constexpr int ROW_VALUES = (1 + Term::REACH) * CHANNELS;
    const Real* x;
    Real y[COUNT][CHANNELS];

    __device__ __forceinline__ Points(const SweepArguments& job, const Pair& pair, int first, Real gain = 1)
        : x(static_cast<const Real*>(job.x.points) + job.x.start(pair.x) * CHANNELS) {
        const Run run(first, pair.y_length);
        const Real* points = static_cast<const Real*>(job.y.points) + (job.y.start(pair.y) + run.first) * CHANNELS;
#pragma unroll
        for (int k = 0; k < COUNT; ++k) {
            const Real *point = points + run.offset(k) * CHANNELS,
                       *next = points + run.offset(k + Term::REACH) * CHANNELS;
#pragma unroll
            for (int c = 0; c < CHANNELS; ++c) y[k][c] = gain * Term::of(__ldg(point + c), __ldg(next + c));
        }
    }

    __device__ const Real* source(int row, int v) const { return x + Index(row) * CHANNELS + v; }

    template <class Sum>
    __device__ __forceinline__ void compare(int, const Real (&values)[ROW_VALUES], Sum (&sums)[COUNT]) const {
#pragma unroll
        for (int c = 0; c < CHANNELS; ++c) {
            const Sum value = converted<Sum>(Term::of(values[c], values[Term::REACH * CHANNELS + c]));
#pragma unroll
            for (int k = 0; k < COUNT; ++k) {
                const Sum other = converted<Sum>(y[k][c]);
                sums[k] = c ? Term::add(sums[k], value, other) : Term::first(value, other);
            }
        }
    }
};

// The batches are transposed, so that the lanes of a group read neighbouring addresses.
template <class Real, class Term, int COUNT> struct Points<Real, Term, COUNT, STREAMED> {
    static constexpr int ROW_VALUES = 1;  // unused
    const SweepArguments& job;
    const Run run;
    const Real *x, *y, gain;

    __device__ __forceinline__ Points(const SweepArguments& job, const Pair& pair, int first, Real gain = 1)
        : job(job), run(first, pair.y_length), x(static_cast<const Real*>(job.x.points) + job.x.start(pair.x)),
          y(static_cast<const Real*>(job.y.points) + job.y.start(pair.y) + run.first), gain(gain) {}

    __device__ const Real* source(int row, int) const { return x + row; }

    __device__ __forceinline__ void compare(int row, const Real (&)[ROW_VALUES], Real (&sums)[COUNT]) const {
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
