// What rules have in common. The top of sweep.cuh says what each must add.
#pragma once
#include "../job.cuh"

// Where a cell's adjoint goes in the backward pass, and the derivative in that cell's cost.
template <class Real, class Up = Real, class Left = Real> struct Flows {
    Up up;
    Left left;
    Real diag, cost;
};

struct RuleDefaults {
    static constexpr bool SPLITS_BY_COST = false;  // whether `split` takes the cell's cost as well
    static constexpr bool SCALES_SEED = false;     // whether `slope` is other than 1
    static constexpr int LEVELS = 0;               // terms of the value that `level(last, l)` can report
    static constexpr bool ESTIMATES = false;       // whether those are the value and its error instead
    static constexpr bool KNOWS_START = false;     // whether a state has the `start` of its path
    static constexpr bool IS_BRIEF = false;        // whether a step is a few instructions, beside which a mask counts
    static constexpr bool ALTERNATES = false;      // whether `step` takes the lane's column last
    // Whether it must know where a cell is. Then `step` and `split` are those of its InStrip, and take its Place first.
    static constexpr bool KNOWS_CELLS = false;
    // Whether that has `column_records` too, for the backward pass. Without a band, they are from the last row.
    static constexpr bool RECORDS_COLUMNS = false;
    static constexpr int LAST_ROW_BYTES = 0;  // at the end of a state, which only that row then takes from the left
    template <int K, bool BANDED> struct InStrip {
        template <class... Ignored> __device__ InStrip(const Ignored&...) {}
        __device__ void finish(const Group&) const {}
    };

    // What is reported of the last cell. A field that this clears need not stay in a register for each column.
    template <class State> __device__ static const State& reportable(const State& last) { return last; }
    // Of the value in the last cell's state. The backward pass starts from it.
    template <class State> __device__ double slope(const State&) const { return 1; }
};
