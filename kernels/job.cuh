// What a launch is told, and how a number becomes a pair of series.
// cudtw/_cuda/arguments.py mirrors the argument structs. Each field takes 8 bytes, so none is padded.
#pragma once
#include "arithmetic.cuh"

struct BatchArguments {
    const void* points;      // (point_count, channels), or its transpose when the channels are streamed
    const Index* starts;     // each series' first point
    const Index* lengths;    // not positive for a series that cannot be used
    const Index* order;      // all pairs only: the series by length, or null
    Index series_count, point_count;
    void* gradient;          // (points, channels), zeroed by the caller, or null
    const Index* gradient_starts;
};

enum Layout : Index { PAIRED, ALL_PAIRS, TRIANGLE };

struct SweepArguments {
    BatchArguments x, y;
    Index channels;
    Layout layout;
    Index pair_count;
    double rule[2];
    double cost_scale, cost_gain;
    Index dyadic_order;
    Index radius;            // negative for no Sakoe-Chiba band
    double slope;            // 0 for no Itakura band
    Index lanes;
    Index height;            // the most rows that a strip can have
    Index strips;            // the most strips that a pair can have
    Index taped_strips;      // `strips`, or 1 to recompute each strip from its seam
    unsigned long long* tickets;  // a zeroed counter, or null if there is a warp for every pair
    void* seams;
    void* mass_seams;
    void* tape;
    void* values;
    Index values_are_double;
    void* alignment;         // (pair_count, alignment_rows, alignment_columns), zeroed, or null
    Index alignment_rows, alignment_columns;
};

struct Pair {
    Index number;
    Index x, y;
    int x_length, y_length;  // both 0 if there is nothing to sweep

    __device__ Pair(const SweepArguments& job, Index number) : number(number), x(0), y(0) {
        const bool exists = number < job.pair_count;
        if (exists) locate(job);
        x_length = job.x.lengths[x];
        y_length = job.y.lengths[y];
        if (!exists || x_length <= 0 || y_length <= 0) x_length = y_length = 0;
    }

    template <class Real> __device__ void report(const SweepArguments& job, double value) const {
        if (number >= job.pair_count) return;
        if (x_length == 0) value = not_a_number<double>();
        store<Real>(job, job.layout == PAIRED ? number : x * job.y.series_count + y, value);
        if (job.layout == TRIANGLE) store<Real>(job, y * job.y.series_count + x, value);
    }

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

    template <class Real> __device__ static void store(const SweepArguments& job, Index at, double value) {
        if (job.values_are_double) static_cast<double*>(job.values)[at] = value;
        else static_cast<Real*>(job.values)[at] = Real(value);
    }
};
