// The signature kernel's increments: cost_gain times the static kernel's second difference over a pair of segments.
// `Cells` is a Refinement. The points of few channels are held in registers, and others come in tiles.
#pragma once
#include "point_tiles.cuh"
#include "refinement.cuh"

// What a row hands leftward besides the sums for its point of x.
template <class Real, class Sums> struct IncrementSums : Sums {
    Real partial, change;
};

// For the linear kernel that is the inner product of the two steps, which a large offset does not disturb.
// Its gradient is in the steps.
template <class Cells, int CHANNELS> struct LinearIncrements : Cells {
    using Real = typename Cells::Real;
    using Steps = typename PointsFor<Real, ProductOfSteps, Cells::SEGMENTS, Cells::SEGMENTS, CHANNELS>::Type;
    static constexpr int K = Cells::COLUMNS, SEGMENTS = Cells::SEGMENTS, ROW_VALUES = Steps::ROW_VALUES;
    static constexpr int SIDE_BY_SIDE = Steps::SIDE_BY_SIDE;
    Steps steps;

    __device__ __forceinline__ LinearIncrements(const SweepArguments& job, const Pair& pair, const Strip& strip)
        : Cells(job, strip), steps(job, pair, this->first_segment, job.cost_gain) {}

    __device__ const Real* source(int row, int v) const { return steps.source(this->segment_of(row), v); }
    __device__ __forceinline__ void reach(const Group& group, int row, Direction direction) {
        steps.reach(group, this->segment_of(row), this->segment_of(row), direction);
    }

    __device__ __forceinline__ void fill(int row, const Real (&values)[ROW_VALUES], Real (&cells)[K]) const {
        Real increments[SEGMENTS];
        steps.compare(this->segment_of(row), values, increments);
        this->spread(increments, cells);
    }

    struct Gradient {
        static constexpr bool READS_ROWS = true;
        using Sums = typename Steps::template Gradient<SEGMENTS>;
        using RowSums = IncrementSums<Real, typename Sums::RowSums>;
        const LinearIncrements& costs;
        Sums sums;
        typename Cells::Gathered gathered;

        __device__ __forceinline__ Gradient(const SweepArguments& job, const Pair& pair, const Strip&,
                                            const LinearIncrements& costs)
            : costs(costs), sums(job, pair, costs.steps, costs.first_segment) {}

        __device__ __forceinline__ void add(int row, const Real (&values)[ROW_VALUES], const Real (&derivatives)[K],
                                            RowSums& of_row) {
            if (gathered.add(costs, row, derivatives, of_row.partial))
                sums.add(costs.segment_of(row), values, gathered.sums, of_row);
        }
        __device__ __forceinline__ void end_row(int row, const RowSums& of_row) const {
            if (costs.is_top(row)) sums.end_row(costs.segment_of(row), of_row);
        }
        __device__ __forceinline__ void finish(const Group&) const {
            if (costs.starts_segment) sums.finish();
        }
    };
};

// For any other, `Kernel` gives a row of the static kernel at the ends of the lane's segments.
// A value keeps the differences along the row before. A gradient has a LEAD, so that each cell owns one pair of
// points, and computes both rows each time, so that it can start anywhere and go either way.
template <class Cells, class Kernel> struct StaticIncrements : Cells {
    using Real = typename Cells::Real;
    static constexpr int K = Cells::COLUMNS, SEGMENTS = Cells::SEGMENTS, LEAD = Cells::LEAD;
    static constexpr int ROW_VALUES = (1 + LEAD) * Kernel::ROW_VALUES, SIDE_BY_SIDE = Kernel::SIDE_BY_SIDE;
    Kernel kernel;
    const Real gain;
    Real previous[SEGMENTS];

    __device__ __forceinline__ StaticIncrements(const SweepArguments& job, const Pair& pair, const Strip& strip)
        : Cells(job, strip), kernel(job, pair, this->first_segment - LEAD), gain(job.cost_gain) {
        if constexpr (!LEAD) {
            Real values[ROW_VALUES];
#pragma unroll
            for (int v = 0; v < ROW_VALUES; ++v) values[v] = __ldg(kernel.source(0, v));
            kernel.reach(Group(WARP), 0, 0, FORWARD);
            differences(0, values, previous);
        }
    }

    __device__ const Real* source(int row, int v) const {
        return kernel.source(v < Kernel::ROW_VALUES ? end_of(row) : start_of(row), v % Kernel::ROW_VALUES);
    }
    __device__ __forceinline__ void reach(const Group& group, int row, Direction direction) {
        kernel.reach(group, end_of(row) - LEAD, end_of(row), direction);
    }

    __device__ __forceinline__ void fill(int row, const Real (&values)[ROW_VALUES], Real (&cells)[K]) {
        Real current[SEGMENTS], increments[SEGMENTS];
        differences(end_of(row), values, current);
        if constexpr (LEAD) differences(start_of(row), values + Kernel::ROW_VALUES, previous);
#pragma unroll
        for (int k = 0; k < SEGMENTS; ++k) {
            increments[k] = gain * (current[k] - previous[k]);
            if (!LEAD && this->is_top(row + 1)) previous[k] = current[k];
        }
        this->spread(increments, cells);
    }

    // The derivative in the static kernel at a cell's points is the second difference of those in the increments.
    struct Gradient {
        static constexpr bool READS_ROWS = true;
        using Sums = typename Kernel::Gradient;
        using RowSums = IncrementSums<Real, typename Sums::RowSums>;
        const StaticIncrements& costs;
        Sums sums;
        typename Cells::Gathered gathered;
        Real below[SEGMENTS] = {};

        __device__ __forceinline__ Gradient(const SweepArguments& job, const Pair& pair, const Strip& strip,
                                            const StaticIncrements& costs)
            : costs(costs), sums(job, pair, strip, costs.kernel, costs.first_segment) {}

        __device__ __forceinline__ void add(int row, const Real (&values)[ROW_VALUES], const Real (&derivatives)[K],
                                            RowSums& of_row) {
            if (!gathered.add(costs, row, derivatives, of_row.partial)) return;
            const int point = costs.end_of(row);
            Real weights[SEGMENTS];
#pragma unroll
            for (int k = SEGMENTS - 1; k >= 0; --k) {
                const Real own = point > 0 && costs.first_segment + k > 0 ? gathered.sums[k] : 0,
                           change = own - below[k];
                weights[k] = costs.gain * (change - of_row.change);
                below[k] = own;
                of_row.change = change;
            }
            sums.add(point, values, weights, of_row);
        }
        __device__ __forceinline__ void end_row(int row, const RowSums& of_row) const {
            if (costs.is_top(row)) sums.end_row(costs.end_of(row), of_row);
        }
        __device__ __forceinline__ void finish(const Group& group) const { sums.finish(group, costs.starts_segment); }
    };

private:
    __device__ int end_of(int row) const { return this->segment_of(row) + 1 - LEAD; }
    __device__ int start_of(int row) const { return max(end_of(row) - 1, 0); }

    __device__ __forceinline__ void differences(int point, const Real* values, Real (&along_row)[SEGMENTS]) const {
        Real ends[SEGMENTS + 1];
        kernel.fill(point, values, ends);
#pragma unroll
        for (int k = 0; k < SEGMENTS; ++k) along_row[k] = ends[k + 1] - ends[k];
    }
};
