// Wide series go through memory: ../tiled_costs.cu fills the store, a sweep reads it, and its backward pass leaves
// the weights from which ../tiled_gradient.cu takes the gradient. The store holds a panel of strips for each pair.
#pragma once
#include "../../common/two_floats.cuh"
#include "matrices.cuh"

// A strip of the panel has `height` rows from its own first one on, so memory follows the band.
template <class T> __device__ inline T* stored_strip(const SweepArguments& job, const Pair& pair, int strip) {
    const Index number = pair.slot(job) * job.store.panel_strips + strip - job.store.first_strip;
    return static_cast<T*>(job.stored_costs) + number * job.store.height * job.store.stride;
}

// How many rows lower a column of a strip is stored. Each lane's lie one below those of the lane before, so a step of
// the sweep reads one row of the store.
__device__ inline int skew_of(const SweepArguments& job, int column) { return column >> job.store.skew_shift; }

template <class Real, bool HAS_LOWS> struct CostOf { using Type = Real; };
template <> struct CostOf<float, true> { using Type = TwoFloats; };

// With HAS_LOWS, a row of costs is followed by what float has rounded off them. The backward pass replaces the costs
// with the weights. Cells past the ends of the series were never written, and cost nothing.
template <class Term, class Number, int K, bool TAIL, bool HAS_LOWS> struct StoredCosts : RowByRow {
    using Real = Number;
    using Cost = typename CostOf<Real, HAS_LOWS>::Type;
    static constexpr int COLUMNS = K, ROW_VALUES = (1 + HAS_LOWS) * K, SIDE_BY_SIDE = PIECE_OF<Real, K>;
    const int rows, columns_left;
    Real* const cells;

    __device__ static int extent(const SweepArguments& job, int length, bool) { return points_extent(job, length); }
    // A lane with no column of its own reads those of the first, which are in the cache.
    __device__ StoredCosts(const SweepArguments& job, const Pair& pair, const Strip& strip)
        : rows(pair.x_length), columns_left(pair.y_length - strip.column),
          cells(stored_strip<Real>(job, pair, strip.number) + (columns_left > 0 ? threadIdx.x * K : 0) +
                (Index(threadIdx.x) - strip.rows.first) * WARP * ROW_VALUES) {}
    __device__ Real* source(int row, int v) const {
        return cells + Index(row) * WARP * ROW_VALUES + v / K * WARP * K + v % K;
    }

    __device__ Real own(int row, const Real* values, int k) const {
        return k >= columns_left || (TAIL && row >= rows) ? 0 : values[k];
    }
    __device__ __forceinline__ void fill(int row, const Real (&values)[ROW_VALUES], Cost (&costs)[K]) const {
#pragma unroll
        for (int k = 0; k < K; ++k) {
            costs[k] = own(row, values, k);
            if constexpr (HAS_LOWS) costs[k].low = own(row, values + K, k);
        }
    }

    struct Gradient : NoRowSums {
        static constexpr bool READS_ROWS = Term::SCALES_BY_COST;
        const StoredCosts& costs;

        __device__ Gradient(const SweepArguments&, const Pair&, const Strip&, const StoredCosts& costs)
            : costs(costs) {}
        __device__ __forceinline__ void add(int row, const Real (&values)[ROW_VALUES], const Real (&derivatives)[K],
                                            RowSums&) const {
            Aligned<Real, K> weights;
#pragma unroll
            for (int k = 0; k < K; ++k) weights.values[k] = Term::FACTOR * Term::weight(derivatives[k], values[k]);
            if (costs.columns_left > 0) *reinterpret_cast<Aligned<Real, K>*>(costs.source(row, 0)) = weights;
        }
    };
};

// A signature's weights, for the last OWN of a lane's points. They are stored as they were before refinement.
template <class Real, class Term, int OWN> struct StoredWeights : NoRowSums {
    const int width;
    Real* const cells;
    const Real factor;

    template <class Points>
    __device__ StoredWeights(const SweepArguments& job, const Pair& pair, const Points& points, int first)
        : width(job.store.width), cells(stored_strip<Real>(job, pair, first / width) + first % width),
          factor(Term::FACTOR * points.gain) {}
    __device__ __forceinline__ void add(int row, const Real*, const Real (&weights)[OWN], RowSums&) const {
        Aligned<Real, OWN> stored;
#pragma unroll
        for (int k = 0; k < OWN; ++k) stored.values[k] = factor * weights[k];
        *reinterpret_cast<Aligned<Real, OWN>*>(cells + Index(row) * width) = stored;
    }
};

// A signature's backward pass reads the Term's sums again, so those are a matrix of their own. It has one more row and
// column than the panel, for the ends of the segments.
template <class Real> struct StaticMatrix {
    __device__ static int stride(const SweepArguments& job) { return job.store.panel_strips * job.store.width + 4; }
    __device__ static int first_column(const SweepArguments& job) {
        return max(int(job.store.first_strip * job.store.width - job.store.lead), 0);
    }
    __device__ static Real* of(const SweepArguments& job, const Pair& pair) {
        return static_cast<Real*>(job.static_matrices) + pair.slot(job) * (job.store.height + 1) * stride(job);
    }
};

// As Points, from that matrix. Past the end of y there are no steps, and its last point repeats.
template <class Real, class Term, int COUNT> struct StoredPoints : RowByRow {
    static constexpr int ROW_VALUES = COUNT, SIDE_BY_SIDE = Term::REACH ? PIECE_OF<Real, COUNT> : 1;
    template <int OWN> using Gradient = StoredWeights<Real, Term, OWN>;
    const Run run;
    const int stride, points_left;
    const Real* const cells;
    const Real gain;

    __device__ StoredPoints(const SweepArguments& job, const Pair& pair, int first, Real gain = 1)
        : run(first, pair.y_length), stride(StaticMatrix<Real>::stride(job)),
          points_left(pair.y_length - Term::REACH - first),
          cells(StaticMatrix<Real>::of(job, pair) + (Term::REACH ? first : run.first) -
                StaticMatrix<Real>::first_column(job)),
          gain(gain) {}

    __device__ const Real* source(int row, int k) const {
        return cells + Index(row) * stride + (Term::REACH ? k : run.offset(k));
    }
    __device__ __forceinline__ void compare(int, const Real* values, Real (&sums)[COUNT]) const {
#pragma unroll
        for (int k = 0; k < COUNT; ++k) sums[k] = !Term::REACH || k < points_left ? gain * values[k] : 0;
    }
};
