// cost(i,j) = Term of x[i] and y[j], computed in the sweep. Only values take theirs IN_TILES.
// With TAIL, the grid has one more row and column, which cost nothing.
//
// Soft gradients take costs in double. Where two distant paths compete, the rounding of a thousand float costs
// adds up, and at gamma 0.01 it can shift the odds between them by 1e-4.
#pragma once
#include "../../rules/rule.cuh"
#include "point_tiles.cuh"

template <class Term, class Number, int K, int CHANNELS, bool TAIL, class Sum> struct Pointwise : RowByRow {
    using Real = Number;
    using Cost = Sum;
    using Points = typename PointsFor<Real, Term, K, K, CHANNELS>::Type;
    static constexpr int COLUMNS = K, ROW_VALUES = Points::ROW_VALUES, SIDE_BY_SIDE = Points::SIDE_BY_SIDE;
    Points points;
    const int rows, columns_left;
    bool* const failure;

    __device__ static int extent(const SweepArguments& job, int length, bool) {
        return TAIL ? points_extent(job, length) : length;
    }
    __device__ __forceinline__ Pointwise(const SweepArguments& job, const Pair& pair, const Strip& strip)
        : points(job, pair, strip.column), rows(pair.x_length), columns_left(pair.y_length - strip.column),
          failure(job.failures + pair.place) {}

    __device__ const Real* source(int row, int v) const { return points.source(point_of(row), v); }
    __device__ __forceinline__ void reach(const Group& group, int row, Direction direction) {
        points.reach(group, row, row, direction);
    }
    __device__ int point_of(int row) const { return TAIL ? min(row, rows - 1) : row; }
    __device__ bool is_tail(int row, int k) const { return TAIL && (row >= rows || k >= columns_left); }

    template <class T> __device__ __forceinline__ void fill(int row, const Real (&x)[ROW_VALUES], T (&costs)[K]) const {
        points.compare(point_of(row), x, costs);
#pragma unroll
        for (int k = 0; k < K; ++k) costs[k] = is_tail(row, k) ? 0 : Term::finish(costs[k]);
    }

    using Sums = typename Points::template Gradient<K>;
    struct Gradient : Sums {
        static constexpr bool READS_ROWS = true;
        using RowSums = typename Sums::RowSums;
        const Pointwise& costs;

        __device__ __forceinline__ Gradient(const SweepArguments& job, const Pair& pair, const Strip& strip,
                                            const Pointwise& costs)
            : Sums(job, pair, costs.points, strip.column), costs(costs) {}

        __device__ __forceinline__ void add(int row, const Real (&x)[ROW_VALUES], const Real (&derivatives)[K],
                                            RowSums& of_row) {
            Real weights[K];
            costs.fill(row, x, weights);
#pragma unroll
            for (int k = 0; k < K; ++k)
                weights[k] = costs.is_tail(row, k) ? 0 : Term::weight(derivatives[k], weights[k]);
            Sums::add(row, x, weights, of_row);
        }
        __device__ __forceinline__ void end_row(int row, const RowSums& of_row) const {
            if (!TAIL || row < costs.rows) Sums::end_row(row, of_row);
        }
        __device__ __forceinline__ void finish(const Group&) const { Sums::finish(); }
    };
};

template <class Term, class Number, int K, int CHANNELS, bool TAIL, class Sum>
constexpr bool MAY_FAIL<Pointwise<Term, Number, K, CHANNELS, TAIL, Sum>> = Term::FORMULA_CHANNELS > 0;
