// A lane's COUNT points of y in registers, compared with one point of x at a time.
#pragma once
#include "../../terms/formula.cuh"
#include "source.cuh"

// What is taken from y is multiplied by `gain`. A table of points must be aligned for their pieces.
template <class Real, class Term, int COUNT, int CHANNELS> struct Points : RowByRow {
    static constexpr int ROW_VALUES = (1 + Term::REACH) * CHANNELS, SIDE_BY_SIDE = PIECE_OF<Real, CHANNELS>;
    const Real* x;
    const Real gain;
    const double* const parameters;
    Real y[COUNT][CHANNELS];

    __device__ __forceinline__ Points(const SweepArguments& job, const Pair& pair, int first, Real gain = 1)
        : x(static_cast<const Real*>(job.x.points) + job.x.start(pair.x) * CHANNELS), gain(gain),
          parameters(Term::FORMULA_CHANNELS > 0 ? job.cost_parameters : nullptr) {
        const Run run(first, pair.y_length);
        using Piece = Aligned<Real, SIDE_BY_SIDE>;
        constexpr int PIECES = CHANNELS / SIDE_BY_SIDE;
        const Piece* points = static_cast<const Piece*>(job.y.points) + (job.y.start(pair.y) + run.first) * PIECES;
#pragma unroll
        for (int k = 0; k < COUNT; ++k) {
#pragma unroll
            for (int p = 0; p < PIECES; ++p) {
                const Piece own = read_only(points + run.offset(k) * PIECES + p),
                            next = read_only(points + run.offset(k + Term::REACH) * PIECES + p);
#pragma unroll
                for (int c = 0; c < SIDE_BY_SIDE; ++c)
                    y[k][p * SIDE_BY_SIDE + c] = gain * Term::of(own.values[c], next.values[c]);
            }
        }
    }

    __device__ const Real* source(int row, int v) const { return x + Index(row) * CHANNELS + v; }
    __device__ static Real of_x(const Real* values, int c) {
        return Term::of(values[c], values[Term::REACH * CHANNELS + c]);
    }

    __device__ __forceinline__ auto reader(const Real* values, int k) const {
        return [this, values, k](int side, int c) { return side ? y[k][c] : values[c]; };
    }

    template <class Sum> __device__ __forceinline__ void compare(int, const Real* values, Sum (&sums)[COUNT]) const {
        if constexpr (Term::FORMULA_CHANNELS > 0) {
#pragma unroll
            for (int k = 0; k < COUNT; ++k) sums[k] = Term::template cost<Sum>(parameters, reader(values, k));
        } else {
#pragma unroll
            for (int c = 0; c < CHANNELS; ++c) {
                const Sum value = converted<Sum>(of_x(values, c));
#pragma unroll
                for (int k = 0; k < COUNT; ++k) {
                    const Sum other = converted<Sum>(y[k][c]);
                    sums[k] = c ? Term::add(sums[k], value, other) : Term::first(value, other);
                }
            }
        }
    }

    // From the derivatives in the sums for the last OWN points, of which the first has the number `first`.
    // Sums over rows stay in registers. Sums over columns travel leftward with the adjoint.
    template <int OWN> struct Gradient {
        struct RowSums {
            Real sums[CHANNELS];
        };
        const Points& points;
        Real *const x_gradient, *const y_gradient;
        const int points_left;
        Real column_sums[OWN][CHANNELS] = {};

        __device__ __forceinline__ Gradient(const SweepArguments& job, const Pair& pair, const Points& points,
                                            int first)
            : points(points), x_gradient(job.x.gradient_of<Real>(pair.place, 0, CHANNELS)),
              y_gradient(job.y.gradient_of<Real>(pair.place, first, CHANNELS)),
              points_left(pair.y_length - Term::REACH - first) {}

        __device__ __forceinline__ void add(int, const Real* values, const Real (&weights)[OWN], RowSums& of_row) {
#pragma unroll
            for (int k = OWN - 1; k >= 0; --k) {
#pragma unroll
                for (int c = 0; c < CHANNELS; ++c) {
                    if constexpr (Term::FORMULA_CHANNELS > 0) {
                        const auto read = points.reader(values, k);
                        of_row.sums[c] += Term::template slope<Real>(points.parameters, read, 0, c, weights[k]);
                        column_sums[k][c] += Term::template slope<Real>(points.parameters, read, 1, c, weights[k]);
                    } else {
                        const Slopes<Real> slopes = Term::slopes(of_x(values, c), points.y[COUNT - OWN + k][c]);
                        of_row.sums[c] = fma(weights[k], slopes.in_x, of_row.sums[c]);
                        column_sums[k][c] = fma(weights[k], slopes.in_y, column_sums[k][c]);
                    }
                }
            }
        }

        __device__ __forceinline__ void end_row(int row, const RowSums& of_row) const {
            if (!x_gradient) return;
#pragma unroll
            for (int c = 0; c < CHANNELS; ++c) x_gradient[Index(row) * CHANNELS + c] = Term::FACTOR * of_row.sums[c];
        }

        __device__ __forceinline__ void finish() const {
            if (!y_gradient) return;
#pragma unroll
            for (int k = 0; k < OWN; ++k) {
#pragma unroll
                for (int c = 0; c < CHANNELS; ++c) {
                    if (k < points_left) y_gradient[k * CHANNELS + c] = Term::FACTOR * points.gain * column_sums[k][c];
                }
            }
        }
    };
};
