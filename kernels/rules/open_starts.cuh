// Hard minimums whose paths may start further down the first column, or further along the first row.
#pragma once
#include "hard_min.cuh"

template <class Real, bool SIGNED> struct OpenStarts : HardMin<Real, SIGNED> {
    const int rows, columns;  // that may be skipped

    __device__ explicit OpenStarts(Parameters parameters)
        : HardMin<Real, SIGNED>(parameters), rows(parameters.x_slack), columns(parameters.y_slack) {}
    // A start is entered diagonally.
    __device__ Each<Real> border(int i, int j) const { return i < rows && j < columns ? 0 : infinity<Real>(); }
};

// Each total carries the column where its path started, or -1 if that was below the first row.
template <class Real, bool SIGNED> struct Located : RuleDefaults {
    struct State {
        Each<Real> total;
        Each<int> start;
    };
    static constexpr bool KNOWS_START = true;
    const OpenStarts<Real, SIGNED> plain;

    __device__ explicit Located(Parameters parameters) : plain(parameters) {}
    __device__ State unreachable() const { return {plain.unreachable(), -1}; }
    __device__ State border(int i, int j) const { return {plain.border(i, j), i < 0 ? j + 1 : -1}; }
    __device__ Each<double> value(State last) const { return as<double>(last.total); }

    __device__ State step(State up, State left, State diag, Each<Real> cost) const {
        const Each<Real> best = plain.least(up.total, diag.total, left.total);
        return {cost + best, where(diag.total == best, diag.start, where(up.total == best, up.start, left.start))};
    }
};
