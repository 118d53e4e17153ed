// Costs that are read from memory: a user's matrix, or what tiles.cu has computed for wide series.
#pragma once
#include "source.cuh"

template <class Number, int K> struct ReadCosts {
    using Real = Number;
    using Cost = Real;
    static constexpr int COLUMNS = K, ROW_VALUES = K;

    __device__ static int extent(const SweepArguments& job, int length, bool) { return points_extent(job, length); }
    __device__ __forceinline__ static void fill(int, const Real (&values)[K], Real (&costs)[K]) {
#pragma unroll
        for (int k = 0; k < K; ++k) costs[k] = values[k];
    }

    struct Gradient : NoRowSums {
        static constexpr bool READS_ROWS = false;
        template <class... Ignored> __device__ Gradient(const Ignored&...) {}
        __device__ void add(int, const Real (&)[K], const Real (&)[K], RowSums&) const {}
    };
};

// The matrix's rows are the points of x, and y gives the number of columns.
template <class Real> struct MatrixRows : RowByRow {
    const Run columns;
    const int stride;
    const Real* const cells;

    __device__ MatrixRows(const SweepArguments& job, const Pair& pair, int first)
        : columns(first, pair.y_length), stride(job.channels),
          cells(static_cast<const Real*>(job.x.points) + job.x.start(pair.x) * job.channels + columns.first) {}
    __device__ const Real* source(int row, int k) const { return cells + Index(row) * stride + columns.offset(k); }
};

// Its gradient is the alignment. With TAIL, the grid has one more row and column, which cost nothing.
template <class Real, int K, bool TAIL> struct GivenMatrix : ReadCosts<Real, K>, MatrixRows<Real> {
    static constexpr int SIDE_BY_SIDE = PIECE_OF<Real, K>;
    const int rows, columns_left;
    const bool is_unaligned;

    __device__ GivenMatrix(const SweepArguments& job, const Pair& pair, const Strip& strip)
        : MatrixRows<Real>(job, pair, strip.column), rows(pair.x_length), columns_left(pair.y_length - strip.column),
          is_unaligned(columns_left < K || (Index(this->cells) / sizeof(Real) | this->stride) % SIDE_BY_SIDE != 0) {}
    __device__ const Real* source(int row, int k) const {
        return MatrixRows<Real>::source(TAIL ? min(row, rows - 1) : row, k);
    }
    __device__ __forceinline__ void fill(int row, const Real (&values)[K], Real (&costs)[K]) const {
#pragma unroll
        for (int k = 0; k < K; ++k) costs[k] = TAIL && (row >= rows || k >= columns_left) ? 0 : values[k];
    }
};

// A strip of the panel has height x width cells from its own first row on, so memory follows the band.
template <class Real> __device__ inline Real* stored_strip(const SweepArguments& job, const Pair& pair, int strip) {
    const Index number = pair.slot(job) * job.store.panel_strips + strip - job.store.first_strip;
    return static_cast<Real*>(job.stored_costs) + number * job.store.height * job.store.width;
}

// How many rows below its cost a column's weight lies.
template <class Real> __device__ inline int weight_offset(const SweepArguments& job, int column) {
    return column * sizeof(Real) % SECTOR_BYTES * int(job.store.skew) / SECTOR_BYTES;
}

// The backward pass replaces the costs with the weights that the tiled gradient needs. It skews them as the lanes' rows
// are skewed, so that a step writes whole sectors; the costs that they overwrite have been used.
template <class Term, class Real, int K> struct StoredCosts : ReadCosts<Real, K>, RowByRow {
    static constexpr int SIDE_BY_SIDE = PIECE_OF<Real, K>;
    Real* const cells;

    __device__ StoredCosts(const SweepArguments& job, const Pair& pair, const Strip& strip)
        : cells(stored_strip<Real>(job, pair, strip.number) + threadIdx.x * K - Index(strip.rows.first) * WARP * K) {}
    __device__ Real* source(int row, int k) const { return cells + Index(row) * WARP * K + k; }

    struct Gradient : ReadCosts<Real, K>::Gradient {
        static constexpr bool READS_ROWS = Term::SCALES_BY_COST;
        Real* const cells;

        __device__ Gradient(const SweepArguments& job, const Pair&, const Strip& strip, const StoredCosts& costs)
            : cells(costs.source(weight_offset<Real>(job, strip.column), 0)) {}
        __device__ __forceinline__ void add(int row, const Real (&values)[K], const Real (&derivatives)[K],
                                            typename Gradient::RowSums&) const {
            Aligned<Real, K> weights;
#pragma unroll
            for (int k = 0; k < K; ++k) weights.values[k] = Term::FACTOR * Term::weight(derivatives[k], values[k]);
            *reinterpret_cast<Aligned<Real, K>*>(cells + Index(row) * WARP * K) = weights;
        }
    };
};
