// What a launch is told, and how a number becomes a pair of series.
// cudtw/_engine/cuda/arguments.py mirrors the argument structs. Each field takes 8 bytes, so none is padded.
#pragma once
#include "../common/arguments.cuh"
#include "group.cuh"
#include "pieces.cuh"

struct BatchArguments {
    const void* points;      // (points, channels)
    void* packed;            // the copy that costs/point_tiles.cuh reads, or null
    const Index* starts;     // each series' first point
    const Index* lengths;    // not positive for a series that cannot be used
    Index room;              // if not 0, the rows of a padded batch, which needs no starts, and no lengths if full
    const Index* order;      // all pairs only: the series by length, or null
    Index series_count, packed_points;
    void* gradient;          // (points, channels), or null; zeroed by the caller unless `room` is given
    const Index* gradient_starts;  // for each pair

    __device__ Index start(Index series) const { return room ? series * room : starts[series]; }
    __device__ int length(Index series) const {
        const Index stated = lengths ? lengths[series] : room;
        return stated < 0 || (room && stated > room) ? 0 : stated;
    }
    template <class Real> __device__ Real* gradient_of(Index pair, int point, Index channels) const {
        if (!gradient) return nullptr;
        return static_cast<Real*>(gradient) + ((room ? pair * room : gradient_starts[pair]) + point) * channels;
    }
};

// Costs or their derivatives in memory, for costs/store.cuh: a panel of strips for each pair of a launch.
// These are the sweep's own strips, except that a refined grid is stored as it was before.
struct StoreArguments {
    Index width, stride, height, most_rows;
    Index skew_shift;  // of a column in its strip, which gives its lane; 31 if the rows are not skewed
    Index lead;        // as in costs/refinement.cuh
    Index longest_direct;  // of a pair that takes no products, so that it has the bits of costs/point_tiles.cuh
    Index first_strip, panel_strips;
};

struct SweepArguments : Request {
    BatchArguments x, y;
    Index* listed;  // if not null, only some pairs count: how many, and then their numbers
    const double *gamma, *penalty, *cost_scale;  // if not null, these stand in for the given ones

    Index lanes, width;      // of a strip
    Index most_rows;         // of a grid
    Index height;            // the most rows that a strip can have
    Index strips;            // the most strips that a pair can have
    Index tape_steps;        // of a strip, or of a stretch between checkpoints
    Index strip_checkpoints;
    Index first_pair, first_strip, panel_strips;  // what a launch of a pipeline covers
    Index ahead, walking_warps;  // the stretches of each strip that are recorded ahead, whose tapes follow the warps'
    StoreArguments store;

    unsigned long long* tickets;  // a zeroed counter; in turn, null if there is a warp for every pair
    void *seams, *back_seams, *tape, *kept_seams, *checkpoints, *stored_costs, *static_matrices, *frames;
    double* slopes;               // of each pair's value in its last cell, on their way to a pipeline's backward pass

    __device__ Index pairs_end() const { return listed && *listed < pair_count ? *listed : pair_count; }
    __device__ Parameters parameters() const {
        return {gamma ? *gamma : given.gamma, penalty ? *penalty : given.penalty, given.x_slack, given.y_slack};
    }
};

// The rows or columns that a series gives a grid with a cell for each pair of points.
__device__ inline int points_extent(const SweepArguments& job, int length) {
    return length > 0 ? length + int(job.free_tail) : 0;
}

// A lane's run of points. Those outside the series repeat its nearest one, so that padding is never read.
struct Run {
    const int first, following, early;

    __device__ Run(int wanted, int length)
        : first(max(min(wanted, length - 1), 0)), following(max(length - 1 - first, 0)), early(wanted < 0) {}
    // At most one point is early.
    __device__ int offset(int k) const { return min(k > 0 ? k - early : 0, following); }
};

struct Pair {
    Index number;            // among those that are swept
    Index x, y;
    Index place;             // among the results
    int x_length, y_length;  // both 0 if there is nothing to sweep

    __device__ Pair(const SweepArguments& job, Index wanted)
        : number(job.listed && wanted >= *job.listed ? job.pair_count : wanted), x(0), y(0) {
        const bool exists = number < job.pair_count;
        if (exists) locate(job, job.listed ? job.listed[1 + number] : number);
        place = job.layout == PAIRED ? x : x * job.y.series_count + y;
        x_length = job.x.length(x);
        y_length = job.y.length(y);
        if (!exists || x_length == 0 || y_length == 0) x_length = y_length = 0;
    }

    template <class Real> __device__ void report(const SweepArguments& job, double value) const {
        if (number >= job.pair_count) return;
        if (x_length == 0) value = not_a_number<double>();
        report_part<Real>(job, job.value_count - 1, value);
    }

    template <class Real, class Rule>
    __device__ __forceinline__ void report(const SweepArguments& job, const Rule& rule,
                                           const typename Rule::State& last) const {
        if constexpr (Rule::LEVELS > 0) {
            if (job.reports_levels && number < job.pair_count) {
                const int first = job.value_count - Rule::LEVELS;
#pragma unroll
                for (int l = 0; l < Rule::LEVELS; ++l)
                    report_part<Real>(job, first + l, x_length ? rule.level(last, l) : not_a_number<double>());
                return;
            }
        }
        report<Real>(job, rule.value(last));
    }

    template <class Real> __device__ void report_part(const SweepArguments& job, int part, double value) const {
        store<Real>(job, place * job.value_count + part, value);
        if (job.layout == TRIANGLE) store<Real>(job, (y * job.y.series_count + x) * job.value_count + part, value);
    }

    template <class Real> __device__ double reported(const SweepArguments& job) const {
        return job.values_are_double ? static_cast<double*>(job.values)[place] : static_cast<Real*>(job.values)[place];
    }

    // The pair as the backward pass sees it: without a finite value there is nothing to sweep.
    __device__ Pair given(double value) const {
        Pair pair = *this;
        if (!is_finite(value)) pair.x_length = pair.y_length = 0;
        return pair;
    }

    // The adjoint that the backward pass starts with.
    template <class Real> __device__ Real seed(const SweepArguments& job, double slope) const {
        return x_length == 0 ? 0 : job.weights ? static_cast<const Real*>(job.weights)[place] * slope : slope;
    }

    // Clearing them here spares a small call one launch.
    template <class Real> __device__ void clear_padded_gradients(const SweepArguments& job, const Group& group) const {
        if (number >= job.pair_count) return;
        clear(job.x.gradient_of<Real>(place, 0, job.channels), job.x.room * job.channels, group);
        clear(job.y.gradient_of<Real>(place, 0, job.channels), job.y.room * job.channels, group);
    }

    // In the workspace of a pipeline.
    __device__ Index slot(const SweepArguments& job) const { return number - job.first_pair; }

private:
    // Neighbouring pairs share the series that is read again and again: x, or for tiles of points, y.
    __device__ void locate(const SweepArguments& job, Index number) {
        x = y = number;
        if (job.layout == ALL_PAIRS && job.y.packed) {
            y = number / job.x.series_count;
            x = number - y * job.x.series_count;
        } else if (job.layout == ALL_PAIRS) {
            x = number / job.y.series_count;
            y = number - x * job.y.series_count;
        } else if (job.layout == TRIANGLE) {
            x = row_in_triangle(number);
            y = number - x * (x + 1) / 2;
        }
        if (job.x.order) x = job.x.order[x];
        if (job.y.order) y = job.y.order[y];
    }

    template <class Real> __device__ static void clear(Real* values, Index count, const Group& group) {
        for (Index at = group.lane; values && at < count; at += group.lanes) values[at] = 0;
    }

    template <class Real> __device__ static void store(const SweepArguments& job, Index at, double value) {
        if (job.values_are_double) static_cast<double*>(job.values)[at] = value;
        else static_cast<Real*>(job.values)[at] = Real(value);
    }
};
