// cost(i,j) = Term of x[i] and y[j], for series of few channels.
// With TAIL, the grid has one more row and column, which cost nothing.
//
// Soft gradients take costs in double. Where two distant paths compete, the rounding of a thousand float costs
// adds up, and at gamma 0.01 it can shift the odds between them by 1e-4.
#pragma once
#include "../grid.cuh"
#include "points.cuh"

template <class Term, class Number, int K, int CHANNELS, bool TAIL, class Sum> struct Pointwise {
    using Real = Number;
    using Cost = Sum;
    static constexpr int COLUMNS = K, ROW_VALUES = CHANNELS;
    const Points<Real, Term, K, CHANNELS> points;
    const int rows, columns_left;

    __device__ static int extent(const SweepArguments& job, int length) {
        return TAIL ? points_extent(job, length) : length;
    }
    __device__ __forceinline__ Pointwise(const SweepArguments& job, const Pair& pair, const Strip& strip)
        : points(job, pair, strip.column), rows(pair.x_length), columns_left(pair.y_length - strip.column) {}

    __device__ const Real* source(int row, int v) const { return points.source(TAIL ? min(row, rows - 1) : row, v); }
    __device__ bool is_tail(int row, int k) const { return TAIL && (row >= rows || k >= columns_left); }

    template <class T> __device__ __forceinline__ void fill(int row, const Real (&x)[CHANNELS], T (&costs)[K]) const {
        points.compare(row, x, costs);
#pragma unroll
        for (int k = 0; k < K; ++k) costs[k] = is_tail(row, k) ? 0 : Term::finish(costs[k]);
    }

    // Sums over rows stay in registers. Sums over columns travel leftward with the mass.
    struct Gradient {
        static constexpr bool READS_ROWS = true;
        struct RowSums {
            Real sums[CHANNELS];
        };
        const Pointwise& costs;
        Real *const x_gradient, *const y_gradient;
        Real column_sums[K][CHANNELS] = {};

        __device__ __forceinline__ Gradient(const SweepArguments& job, const Pair& pair, const Strip& strip,
                                            const Pointwise& costs)
            : costs(costs), x_gradient(job.x.gradient_of<Real>(pair.place, 0, CHANNELS)),
              y_gradient(job.y.gradient_of<Real>(pair.place, strip.column, CHANNELS)) {}

        __device__ __forceinline__ void add(int row, const Real (&x)[CHANNELS], const Real (&derivatives)[K],
                                            RowSums& of_row) {
            Real cost[K];
            costs.fill(row, x, cost);
#pragma unroll
            for (int k = K - 1; k >= 0; --k) {
                const Real weight = costs.is_tail(row, k) ? 0 : Term::weight(derivatives[k], cost[k]);
#pragma unroll
                for (int c = 0; c < CHANNELS; ++c) {
                    const Slopes<Real> slopes = Term::slopes(x[c], costs.points.y[k][c]);
                    of_row.sums[c] = fma(weight, slopes.in_x, of_row.sums[c]);
                    column_sums[k][c] = fma(weight, slopes.in_y, column_sums[k][c]);
                }
            }
        }

        __device__ __forceinline__ void end_row(int row, const RowSums& of_row) const {
            if (!x_gradient || (TAIL && row >= costs.rows)) return;
#pragma unroll
            for (int c = 0; c < CHANNELS; ++c) x_gradient[Index(row) * CHANNELS + c] = Term::FACTOR * of_row.sums[c];
        }

        __device__ __forceinline__ void finish() const {
            if (!y_gradient) return;
#pragma unroll
            for (int k = 0; k < K; ++k) {
#pragma unroll
                for (int c = 0; c < CHANNELS; ++c) {
                    if (k < costs.columns_left) y_gradient[k * CHANNELS + c] = Term::FACTOR * column_sums[k][c];
                }
            }
        }
    };
};
