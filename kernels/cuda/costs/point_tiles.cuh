// Points with any number of channels: a lane compares its COUNT points of y with the next ROWS of x at once, as one
// tile of a matrix product, and keeps the sums in shared memory. So each value that it loads serves many cells,
// and no cost goes through global memory.
//
// Its sums have the bits of those that ../tiles/arithmetic.cuh takes Directly, BY_SLICES or not.
//
// It reads the batches' `packed` copies, which hold what the Term takes from each point, as (piece, point).
// In y, every STRIDE-th point lies side by side, so that neighbouring lanes read neighbouring addresses.
#pragma once
#include "../hardware.cuh"
#include "points.cuh"
#include "store.cuh"

constexpr int MOST_TILE_ROWS = 16;  // so many points must follow the last one of x

template <class Real, class Term, int COUNT, int STRIDE, bool BY_SLICES> struct PointTiles {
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

    template <int OWN> using Gradient = StoredWeights<Real, Term, OWN>;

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
        const int channels = job.channels, slice = BY_SLICES ? SLICE : channels;
#pragma unroll 1
        for (int first = 0; first == 0 || (BY_SLICES && first < channels); first += slice) {
            Real sums[ROWS][COUNT] = {};
            add_channels(x, y, min(slice, channels - first), sums);
#pragma unroll
            for (int k = 0; k < COUNT; ++k) {
                // Past the end of y there are no steps, and its last point repeats.
                const bool exists = !Term::REACH || k < points_left;
#pragma unroll
                for (int r = 0; r < ROWS; ++r) {
                    Real& total = block_memory<Tile>().sums[r][k][threadIdx.x];
                    total = (exists ? gain * sums[r][k] : 0) + (BY_SLICES && first > 0 ? total : Real(-0.0));
                }
            }
        }
    }

    __device__ __forceinline__ void add_channels(const Piece*& x, const Piece* (&y)[COUNT], int count,
                                                 Real (&sums)[ROWS][COUNT]) const {
#pragma unroll 1
        for (; count > 0; count -= PIECE, x += job.x.packed_points) {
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
    }
};

constexpr int IN_TILES = 0, IN_SLICED_TILES = -1, STORED = -2;  // as the number of channels

template <class Real, class Term, int COUNT, int STRIDE, int CHANNELS> struct PointsFor {
    using Type = Points<Real, Term, COUNT, CHANNELS>;
};
template <class Real, class Term, int COUNT, int STRIDE> struct PointsFor<Real, Term, COUNT, STRIDE, IN_TILES> {
    using Type = PointTiles<Real, Term, COUNT, STRIDE, false>;
};
template <class Real, class Term, int COUNT, int STRIDE> struct PointsFor<Real, Term, COUNT, STRIDE, IN_SLICED_TILES> {
    using Type = PointTiles<Real, Term, COUNT, STRIDE, true>;
};
template <class Real, class Term, int COUNT, int STRIDE> struct PointsFor<Real, Term, COUNT, STRIDE, STORED> {
    using Type = StoredPoints<Real, Term, COUNT>;
};
