// The signature kernel's increments: cost_gain times the static kernel's second difference over a pair of
// segments, repeated in each of the 4^dyadic_order cells into which that pair is refined.
// SHARED neighbouring columns of a lane lie in one segment: 2^dyadic_order, or K if that divides it.
#pragma once
#include "../grid.cuh"
#include "points.cuh"

template <class Number, int K, int SHARED> struct Refinement {
    static_assert(K % SHARED == 0, "a lane holds whole runs of columns");
    using Real = Number;
    using Cost = Real;
    static constexpr int COLUMNS = K, SEGMENTS = K / SHARED;
    const int order;

    __device__ static int extent(const SweepArguments& job, int length) {
        return max(length - 1, 0) << job.dyadic_order;
    }
    __device__ explicit Refinement(const SweepArguments& job) : order(SHARED == 1 ? 0 : job.dyadic_order) {}

    __device__ __forceinline__ static void spread(const Real (&increments)[SEGMENTS], Real (&cells)[K]) {
#pragma unroll
        for (int k = 0; k < K; ++k) cells[k] = increments[k / SHARED];
    }
};

// For the linear kernel that is the inner product of the two steps, which a large offset does not disturb.
template <class Real, int K, int CHANNELS, int SHARED> struct LinearIncrements : Refinement<Real, K, SHARED> {
    static constexpr int SEGMENTS = K / SHARED;
    const Points<Real, ProductOfSteps, SEGMENTS, CHANNELS> steps;
    static constexpr int ROW_VALUES = decltype(steps)::ROW_VALUES;

    __device__ LinearIncrements(const SweepArguments& job, const Pair& pair, const Strip& strip)
        : Refinement<Real, K, SHARED>(job), steps(job, pair, strip.column >> this->order, job.cost_gain) {}

    __device__ const Real* source(int row, int v) const { return steps.source(row >> this->order, v); }

    __device__ __forceinline__ void fill(int row, const Real (&values)[ROW_VALUES], Real (&cells)[K]) const {
        Real increments[SEGMENTS];
        steps.compare(row >> this->order, values, increments);
        this->spread(increments, cells);
    }
};

// The static kernel is 2^(-cost_scale * |a - b|^2). Its differences along the previous row are kept.
template <class Real, int K, int CHANNELS, int SHARED> struct RbfIncrements : Refinement<Real, K, SHARED> {
    static constexpr int SEGMENTS = K / SHARED;
    const Points<Real, SquaredEuclidean, SEGMENTS + 1, CHANNELS> points;
    static constexpr int ROW_VALUES = decltype(points)::ROW_VALUES;
    const Real scale, gain;
    Real previous[SEGMENTS];

    __device__ __forceinline__ RbfIncrements(const SweepArguments& job, const Pair& pair, const Strip& strip)
        : Refinement<Real, K, SHARED>(job), points(job, pair, strip.column >> this->order), scale(job.cost_scale),
          gain(job.cost_gain) {
        Real values[ROW_VALUES];
#pragma unroll
        for (int v = 0; v < ROW_VALUES; ++v) values[v] = __ldg(points.source(0, v));
        differences(0, values, previous);
    }

    __device__ const Real* source(int row, int v) const { return points.source((row >> this->order) + 1, v); }

    __device__ __forceinline__ void fill(int row, const Real (&values)[ROW_VALUES], Real (&cells)[K]) {
        const int segment = row >> this->order;
        const bool leaves_segment = (row + 1) >> this->order != segment;
        Real current[SEGMENTS], increments[SEGMENTS];
        differences(segment + 1, values, current);
#pragma unroll
        for (int k = 0; k < SEGMENTS; ++k) {
            increments[k] = gain * (current[k] - previous[k]);
            if (SHARED == 1 || leaves_segment) previous[k] = current[k];
        }
        this->spread(increments, cells);
    }

private:
    __device__ __forceinline__ void differences(int point, const Real (&values)[ROW_VALUES],
                                                Real (&along_row)[SEGMENTS]) const {
        Real kernel[SEGMENTS + 1];
        points.compare(point, values, kernel);
#pragma unroll
        for (int k = 0; k <= SEGMENTS; ++k) kernel[k] = exp2(-scale * kernel[k]);
#pragma unroll
        for (int k = 0; k < SEGMENTS; ++k) along_row[k] = kernel[k + 1] - kernel[k];
    }
};
