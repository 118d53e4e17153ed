// DTW with other steps. A step is a chain of hops between neighbours, each of which pays a share of the cost of the
// cell that it enters. A cell holds its own total, and those of the steps that are passing through. A path pays the
// cost of its first cell once. Ties go to the step that is listed first.
#pragma once
#include "graph.cuh"
#include "open_starts.cuh"

// From a node of that neighbour. The last hop of a step has its MOVES back, a byte for each: 16 * rows + columns.
template <Source SOURCE, int NODE, int SIXTHS, unsigned BACK = 0> struct Hop {
    static constexpr unsigned MOVES = BACK;

    template <class State, class Number>
    __device__ __forceinline__ static Number total(const State& up, const State& left, const State& diag, Number cost) {
        const Number before = (SOURCE == Source::UP ? up : SOURCE == Source::LEFT ? left : diag).of[NODE];
        constexpr Scalar<Number> WEIGHT = SIXTHS / 6.0;
        return SIXTHS == 0 ? before : fma(cost, Number(WEIGHT), before);
    }
};
template <class...> struct Hops {};

// A start is recorded as the step numbered START. If it ENTERS_BY_STEPS, an open start may also be part of a step.
template <class Real, bool ENTERS_BY_STEPS, int START, class Passing, class Last> struct StepPattern;
template <class Real, bool ENTERS_BY_STEPS, int START, class... Passing, class... Last>
struct StepPattern<Real, ENTERS_BY_STEPS, START, Hops<Passing...>, Hops<Last...>> : RuleDefaults {
    using Number = Each<Real>;
    using Record = Each<Step>;
    static constexpr int TOTAL = 0, ORIGIN = 1, NODES = 2 + sizeof...(Passing);
    static constexpr int STEPS = sizeof...(Last) + (START == sizeof...(Last));
    struct State {
        Number of[NODES];
    };
    const OpenStarts<Real, true> starts;

    __device__ explicit StepPattern(Parameters parameters) : starts(parameters) {}
    __device__ __forceinline__ static State unreachable() {
        return {{infinity<Real>(), infinity<Real>(), (Passing(), infinity<Real>())...}};
    }
    __device__ __forceinline__ State border(int i, int j) const {
        State state = unreachable();
        state.of[ORIGIN] = starts.border(i, j);
        if (ENTERS_BY_STEPS && starts.rows + starts.columns > 0) state.of[TOTAL] = state.of[ORIGIN];
        return state;
    }
    __device__ Each<double> value(const State& last) const { return as<double>(last.of[TOTAL]); }

    template <class... Records>
    __device__ __forceinline__ State step(const State& up, const State& left, const State& diag, Number cost,
                                          Records&... record) const {
        Number best = diag.of[ORIGIN] + cost;
        Record taken = START;
        Step number = 0;
        const auto consider = [&](Number total) {
            taken = where(total < best, number++, taken), best = lesser(total, best);
        };
        (consider(Last::total(up, left, diag, cost)), ...);
        ((record = taken), ...);
        return {{best, infinity<Real>(), Passing::total(up, left, diag, cost)...}};
    }

    template <class Listing> __device__ __forceinline__ static void retrace(Step step, Cursor& at, Listing list) {
        unsigned moves = 0x11, number = 0;
        ((moves = step == number++ ? Last::MOVES : moves), ...);
        for (; moves && at.row >= 0; moves >>= 8) go_back(at, moves >> 4 & 15, moves & 15, true, list);
    }
};
