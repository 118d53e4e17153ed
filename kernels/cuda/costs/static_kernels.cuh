// The static kernels of StaticIncrements, between a point of x and the SEGMENTS + 1 points of y from `first` on.
// Their gradients take the derivatives in all but the first of those.
#pragma once
#include "../../terms/radial.cuh"
#include "../alignment.cuh"
#include "increments.cuh"
#include "matrices.cuh"

// A Profile of cost_scale * |a - b|^2.
template <class Profile, class Cells, int CHANNELS> struct RadialKernel
    : PointsFor<typename Cells::Real, SquaredEuclidean, Cells::SEGMENTS + 1, Cells::SEGMENTS, CHANNELS>::Type {
    using Real = typename Cells::Real;
    static constexpr int SEGMENTS = Cells::SEGMENTS;
    using Points = typename PointsFor<Real, SquaredEuclidean, SEGMENTS + 1, SEGMENTS, CHANNELS>::Type;
    const Real scale;

    __device__ __forceinline__ RadialKernel(const SweepArguments& job, const Pair& pair, int first)
        : Points(job, pair, first), scale(job.cost_scale ? *job.cost_scale : job.given_cost_scale) {}

    __device__ __forceinline__ void fill(int point, const Real* values, Real (&kernel)[SEGMENTS + 1]) const {
        this->compare(point, values, kernel);
#pragma unroll
        for (int k = 0; k <= SEGMENTS; ++k) kernel[k] = Profile::of(scale * kernel[k]);
    }

    struct Gradient : Points::template Gradient<SEGMENTS> {
        using Sums = typename Points::template Gradient<SEGMENTS>;
        const RadialKernel& kernel;
        double* const parameter_sums;
        double in_scale = 0;

        __device__ __forceinline__ Gradient(const SweepArguments& job, const Pair& pair, const Strip& strip,
                                            const RadialKernel& kernel, int first)
            : Sums(job, pair, kernel, first), kernel(kernel), parameter_sums(parameter_sums_of(job, pair, strip)) {}

        __device__ __forceinline__ void add(int point, const Real* values, Real (&weights)[SEGMENTS],
                                            typename Sums::RowSums& of_row) {
            Real distances[SEGMENTS + 1], sum = 0;
            kernel.compare(point, values, distances);
#pragma unroll
            for (int k = 0; k < SEGMENTS; ++k) {
                const Real t = kernel.scale * distances[k + 1],
                           in_exponent = weights[k] * Profile::slope(t, Profile::of(t));
                if (in_exponent != 0) sum = fma(in_exponent, distances[k + 1], sum);  // a distance may be infinite
                weights[k] = in_exponent * kernel.scale;
            }
            in_scale += sum;
            Sums::add(point, values, weights, of_row);
        }
        __device__ __forceinline__ void finish(const Group& group, bool owns_points) const {
            if (owns_points) Sums::finish();
            const double sum = group.sum(in_scale);
            if (parameter_sums && group.is_first()) parameter_sums[0] = sum;
        }
    };
};

// The caller's matrix. Its gradient is the alignment.
template <class Cells> struct GivenKernel : MatrixRows<typename Cells::Real> {
    using Real = typename Cells::Real;
    static constexpr int SEGMENTS = Cells::SEGMENTS, ROW_VALUES = SEGMENTS + 1;

    __device__ GivenKernel(const SweepArguments& job, const Pair& pair, int first)
        : MatrixRows<Real>(job, pair, first) {}

    __device__ __forceinline__ static void fill(int, const Real* values, Real (&kernel)[ROW_VALUES]) {
#pragma unroll
        for (int k = 0; k < ROW_VALUES; ++k) kernel[k] = values[k];
    }

    struct Gradient : NoRowSums {
        const AlignmentColumns<Real, SEGMENTS> alignment;

        __device__ Gradient(const SweepArguments& job, const Pair& pair, const Strip&, const GivenKernel&, int first)
            : alignment(job, pair, first) {}
        __device__ __forceinline__ void add(int point, const Real*, const Real (&weights)[SEGMENTS], RowSums&) const {
            alignment.store(point, weights);
        }
    };
};

template <class Profile> struct Radial {
    template <class Cells, int CHANNELS>
    using Increments = StaticIncrements<Cells, RadialKernel<Profile, Cells, CHANNELS>>;
};
template <class Cells> using GivenIncrements = StaticIncrements<Cells, GivenKernel<Cells>>;
