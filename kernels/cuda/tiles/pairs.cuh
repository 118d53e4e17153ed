// What the tiled kernels know of a pair: its points, its grid in the store, and its frame.
#pragma once
#include "../../terms/terms.cuh"
#include "../costs/store.cuh"
#include "arithmetic.cuh"

// Takes a block's number apart into its digits.
struct BlockNumber {
    unsigned rest = blockIdx.x;

    __device__ int next(unsigned base) {
        const unsigned digit = rest % base;
        rest /= base;
        return digit;
    }
    __device__ int next_tile(Index extent, int tile) { return next((extent - 1) / tile + 1) * tile; }
    // A launch's whole rows of a matrix go column by column, so that their series stay in the cache.
    __device__ Pair pair(const SweepArguments& job) const {
        const unsigned columns = job.y.series_count, rows = unsigned(job.pair_count - job.first_pair) / columns;
        return Pair(job, job.first_pair + (rest < rows * columns ? rest % rows * columns + rest / rows : rest));
    }
};

// What the Term takes from the points of one series. Padding is never read: points past the end repeat the last one.
template <class Term, class Real> struct Series {
    const int count, channels;
    const Real* const points;

    __device__ Series(const SweepArguments& job, const Pair& pair, bool of_x)
        : count((of_x ? pair.x_length : pair.y_length) - Term::REACH), channels(job.channels),
          points(static_cast<const Real*>(of_x ? job.x.points : job.y.points) +
                 (of_x ? job.x.start(pair.x) : job.y.start(pair.y)) * channels) {}
    __device__ const Real* address(int point) const { return points + Index(min(point, count - 1)) * channels; }
    __device__ Real at(int point, int channel) const {
        const Real* const value = address(point) + channel;
        return Term::of(__ldg(value), __ldg(value + Term::REACH * channels));
    }
};

template <class Term, Banding BANDING>
__device__ inline Grid<BANDING> stored_grid(const SweepArguments& job, const Pair& pair) {
    return {job, points_extent(job, pair.x_length - Term::REACH), points_extent(job, pair.y_length - Term::REACH),
            int(job.store.width)};
}

// The centre and the scales at which a pair's points are multiplied. They depend on that pair alone, and treat its
// two series alike. They change no result beyond rounding, but with poor ones few products could be used.
template <class Real> struct alignas(16) Frame {
    float scales[2];  // of x and y, as powers of two
    int is_reversed;  // whether y comes before x, in an order of all series

    __device__ static Frame& of(const SweepArguments& job, const Pair& pair) {
        const Index bytes = sizeof(Frame) + (job.channels + SLICE - 1) / SLICE * SLICE * sizeof(Real);
        return *reinterpret_cast<Frame*>(static_cast<char*>(job.frames) + pair.slot(job) * bytes);
    }
    // In whole slices.
    __device__ Real* centre() { return reinterpret_cast<Real*>(this + 1); }
};
