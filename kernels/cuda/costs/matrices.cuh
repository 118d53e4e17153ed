// Costs that are read from a user's matrix.
#pragma once
#include "source.cuh"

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
template <class Number, int K, bool TAIL> struct GivenMatrix : MatrixRows<Number> {
    using Real = Number;
    using Cost = Real;
    static constexpr int COLUMNS = K, ROW_VALUES = K, SIDE_BY_SIDE = PIECE_OF<Real, K>;
    const int rows, columns_left;
    const bool is_unaligned;

    __device__ static int extent(const SweepArguments& job, int length, bool) { return points_extent(job, length); }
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

    struct Gradient : NoRowSums {
        static constexpr bool READS_ROWS = false;
        template <class... Ignored> __device__ Gradient(const Ignored&...) {}
        __device__ void add(int, const Real (&)[K], const Real (&)[K], RowSums&) const {}
    };
};
