// What a launch is told, and how a number becomes a pair of series.
// cudtw/_cuda/arguments.py mirrors the argument structs. Each field takes 8 bytes, so none is padded.
#pragma once
#include "arithmetic.cuh"
#include "group.cuh"

struct BatchArguments {
    const void* points;      // (point_count, channels), or its transpose when the channels are streamed
    const Index* starts;     // each series' first point
    const Index* lengths;    // not positive for a series that cannot be used
    Index room;              // if not 0, the rows of a padded batch, which needs no starts, and no lengths if full
    const Index* order;      // all pairs only: the series by length, or null
    Index series_count, point_count;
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

enum Layout : Index { PAIRED, ALL_PAIRS, TRIANGLE };

struct Parameters {
    double gamma, penalty;
};

struct SweepArguments {
    BatchArguments x, y;
    Index channels;
    Layout layout;
    Index pair_count;        // for a pipeline, where the launch's pairs end
    Parameters given;
    const double *gamma, *penalty;  // if not null, these stand in for the given ones
    double cost_scale, cost_gain;
    Index dyadic_order;
    Index free_tail;
    Index radius;            // negative for no Sakoe-Chiba band
    double slope;            // 0 for no Itakura band

    Index lanes, width;      // of a strip
    Index most_rows;         // of a grid
    Index height;            // the most rows that a strip can have
    Index strips;            // the most strips that a pair can have
    Index tape_steps;        // of a strip, or of a stretch between checkpoints
    Index strip_checkpoints;
    Index first_pair, first_strip, panel_strips;  // what a launch of a pipeline covers

    unsigned long long* tickets;  // a zeroed counter; in turn, null if there is a warp for every pair
    void *seams, *back_seams, *tape, *kept_seams, *checkpoints, *stored_costs;

    void* values;
    Index values_are_double;
    void* poison;            // if not null, gets 0 for a finite value; any other becomes NaN, in both arrays
    const void* weights;     // of each pair's derivatives, or null for 1
    double* parameter_sums;  // (pairs, strips, 2), zeroed, or null
    void* alignment;         // (pairs, alignment_rows, alignment_columns), zeroed, or null
    Index alignment_rows, alignment_columns;

    __device__ Parameters parameters() const {
        return {gamma ? *gamma : given.gamma, penalty ? *penalty : given.penalty};
    }
};

// The rows or columns that a series gives a grid with a cell for each pair of points.
__device__ inline int points_extent(const SweepArguments& job, int length) {
    return length > 0 ? length + int(job.free_tail) : 0;
}

// A lane's run of points. Those past the series' end repeat its last one, so that padding is never read.
struct Run {
    const int first, following;

    __device__ Run(int wanted, int length)
        : first(max(min(wanted, length - 1), 0)), following(max(length - 1 - first, 0)) {}
    __device__ int offset(int k) const { return min(k, following); }
};

struct Pair {
    Index number;
    Index x, y;
    Index place;             // among the results
    int x_length, y_length;  // both 0 if there is nothing to sweep

    __device__ Pair(const SweepArguments& job, Index number) : number(number), x(0), y(0) {
        const bool exists = number < job.pair_count;
        if (exists) locate(job);
        place = job.layout == PAIRED ? x : x * job.y.series_count + y;
        x_length = job.x.length(x);
        y_length = job.y.length(y);
        if (!exists || x_length == 0 || y_length == 0) x_length = y_length = 0;
    }

    template <class Real> __device__ void report(const SweepArguments& job, double value) const {
        if (number >= job.pair_count) return;
        if (x_length == 0) value = not_a_number<double>();
        if (job.poison) value += static_cast<Real*>(job.poison)[place] = Real(value) * 0;
        store<Real>(job, place, value);
        if (job.layout == TRIANGLE) store<Real>(job, y * job.y.series_count + x, value);
    }

    template <class Real> __device__ double reported(const SweepArguments& job) const {
        return job.values_are_double ? static_cast<double*>(job.values)[place] : static_cast<Real*>(job.values)[place];
    }

    // The pair as the way back sees it: without a finite value there is nothing to sweep.
    __device__ Pair given(double value) const {
        Pair pair = *this;
        if (!is_finite(value)) pair.x_length = pair.y_length = 0;
        return pair;
    }

    // The mass that the way back starts with.
    template <class Real> __device__ Real seed(const SweepArguments& job) const {
        return job.weights ? static_cast<const Real*>(job.weights)[place] : 1;
    }

    // That spares a small call one launch.
    template <class Real> __device__ void clear_padded_gradients(const SweepArguments& job, const Group& group) const {
        if (number >= job.pair_count) return;
        clear(job.x.gradient_of<Real>(place, 0, job.channels), job.x.room * job.channels, group);
        clear(job.y.gradient_of<Real>(place, 0, job.channels), job.y.room * job.channels, group);
    }

    // In the workspace of a pipeline.
    __device__ Index slot(const SweepArguments& job) const { return number - job.first_pair; }

private:
    // Neighbouring pairs share x, whose rows are then read once for the whole warp.
    __device__ void locate(const SweepArguments& job) {
        x = y = number;
        if (job.layout == ALL_PAIRS) {
            x = number / job.y.series_count;
            y = number - x * job.y.series_count;
        } else if (job.layout == TRIANGLE) {
            x = Index((sqrt(8.0 * number + 1) - 1) / 2);
            x -= x * (x + 1) / 2 > number;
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
