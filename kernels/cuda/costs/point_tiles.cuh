// Points with any number of channels: a lane compares its COUNT points of y with the next ROWS of x at once, as one
// tile of a matrix product, and keeps the sums in shared memory. So each value that it loads serves many cells,
// and no cost goes through global memory.
//
// It reads the batches' `packed` copies, which hold what the Term takes from each point, as (piece, point).
// In y, every STRIDE-th point lies side by side, so that neighbouring lanes read neighbouring addresses.
#pragma once
#include "../hardware.cuh"
#include "matrices.cuh"
#include "points.cuh"

constexpr int MOST_TILE_ROWS = 16;  // so many points must follow the last one of x

template <class Real, class Term, int COUNT, int STRIDE> struct PointTiles {
    static constexpr int ROW_VALUES = 1, SIDE_BY_SIDE = 1;  // unused
    static constexpr int FITTING = 256 / sizeof(Real) / COUNT,
                         ROWS = FITTING < MOST_TILE_ROWS ? FITTING : MOST_TILE_ROWS;
    static constexpr int PIECE = 16 / sizeof(Real);
    using Piece = Aligned<Real, PIECE>;
    struct Tile {
        Real sums[ROWS][COUNT][WARP];
    };
    const SweepArguments& job;
    const Run run;
    const Index x_start, y_start;
    const int last_row, points_left;
    const Real gain;
    int top = -ROWS;

    __device__ PointTiles(const SweepArguments& job, const Pair& pair, int first, Real gain = 1)
        : job(job), run(first, pair.y_length - Term::REACH), x_start(job.x.start(pair.x)),
          y_start(job.y.start(pair.y) + run.first), last_row(max(pair.x_length - Term::REACH - 1, 0)),
          points_left(pair.y_length - Term::REACH - first), gain(gain) {}

    __device__ const Real* source(int, int) const { return static_cast<const Real*>(job.x.points); }

    // All lanes move on together, so that the warp stays in step.
    __device__ __forceinline__ void reach(const Group& group, int first, int last, Direction direction) {
        first = min(max(first, 0), last_row), last = min(max(last, 0), last_row);
        if (!group.any(first < top || last >= top + ROWS)) return;
        top = direction == FORWARD ? first : max(last - ROWS + 1, 0);
        compute();
    }

    __device__ __forceinline__ void compare(int row, const Real*, Real (&sums)[COUNT]) const {
#pragma unroll
        for (int k = 0; k < COUNT; ++k) sums[k] = block_memory<Tile>().sums[row - top][k][threadIdx.x];
    }

    // Stores the derivatives in the sums for the last OWN points, from which tiles.cu takes the gradient.
    template <int OWN> struct Gradient : NoRowSums {
        const int width;
        Real* const cells;
        const Real factor;

        __device__ Gradient(const SweepArguments& job, const Pair& pair, const PointTiles& points, int first)
            : width(job.store.width), cells(stored_strip<Real>(job, pair, first / width) + first % width),
              factor(Term::FACTOR * points.gain) {}
        __device__ __forceinline__ void add(int row, const Real*, const Real (&weights)[OWN], RowSums&) const {
            Aligned<Real, OWN> stored;
#pragma unroll
            for (int k = 0; k < OWN; ++k) stored.values[k] = factor * weights[k];
            *reinterpret_cast<Aligned<Real, OWN>*>(cells + Index(row) * width) = stored;
        }
    };

private:
    __device__ __forceinline__ void compute() const {
        const Piece* x = static_cast<const Piece*>(job.x.packed) + x_start + top;
        const Piece* y[COUNT];
#pragma unroll
        for (int k = 0; k < COUNT; ++k) {
            const unsigned long long point = y_start + run.offset(k);
            y[k] = static_cast<const Piece*>(job.y.packed) + point % STRIDE * (job.y.packed_points / STRIDE) +
                   point / STRIDE;
        }
        Real sums[ROWS][COUNT] = {};
#pragma unroll 1
        for (int channel = 0; channel < int(job.channels); channel += PIECE, x += job.x.packed_points) {
            Piece of_y[COUNT];
#pragma unroll
            for (int k = 0; k < COUNT; ++k) of_y[k] = *y[k], y[k] += job.y.packed_points;
#pragma unroll
            for (int r = 0; r < ROWS; ++r) {
                const Piece of_x = x[r];
#pragma unroll
                for (int c = 0; c < PIECE; ++c) {
#pragma unroll
                    for (int k = 0; k < COUNT; ++k)
                        sums[r][k] = Term::add(sums[r][k], of_x.values[c], of_y[k].values[c]);
                }
            }
        }
#pragma unroll
        for (int k = 0; k < COUNT; ++k) {
            // Past the end of y there are no steps, and its last point repeats.
            const bool exists = !Term::REACH || k < points_left;
#pragma unroll
            for (int r = 0; r < ROWS; ++r)
                block_memory<Tile>().sums[r][k][threadIdx.x] = exists ? gain * sums[r][k] : 0;
        }
    }
};

constexpr int IN_TILES = 0;  // as the number of channels

template <class Real, class Term, int COUNT, int STRIDE, int CHANNELS> struct PointsFor {
    using Type = Points<Real, Term, COUNT, CHANNELS>;
};
template <class Real, class Term, int COUNT, int STRIDE> struct PointsFor<Real, Term, COUNT, STRIDE, IN_TILES> {
    using Type = PointTiles<Real, Term, COUNT, STRIDE>;
};
