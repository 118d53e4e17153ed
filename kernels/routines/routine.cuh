// A routine is work on whole arrays that is written once for both devices. Its fields take 8 bytes each, and are given
// by Python in their order. Its items form rows, and run(row, first, lanes) does those of one row from `first` on, with
// a lane for each.
//
// A device's Lanes has their NUMBER, and the `count` of items that are left, which may be more or fewer. It gives
// exist(), load(first), store(first, values, stride) and sum(values). A lane without an item loads the last one.
// each(visit) calls visit(lane) for each lane that has one.
// append(flag, counter, visit) calls visit(lane, place) for each flagged lane, with a place that is its own.
#pragma once
#include "../common/arithmetic.cuh"

// For a lane that works through an item on its own.
struct OneLane {
    static constexpr int NUMBER = 1;
    const Index count;

    template <class T> __device__ T load(const T* first) const { return *first; }
    template <class T> __device__ void store(T* first, T value) const { *first = value; }
    template <class Visit> __device__ void each(Visit visit) const { visit(0); }
    __device__ static double sum(double value) { return value; }
};

template <class Routine> struct RoutineArguments {
    Index rows, width;
    Routine routine;

    // One of so many equal shares. Neighbouring items read the same numbers, so a share has no gaps.
    template <class Lanes> __device__ __forceinline__ void run_share(Index share, Index shares) const {
        const Index runs = (width + Lanes::NUMBER - 1) / Lanes::NUMBER, each = (rows * runs + shares - 1) / shares;
        if (runs == 0) return;
        Index row = share * each / runs, first = share * each % runs * Lanes::NUMBER;
        for (Index left = each; left > 0 && row < rows; --left) {
            routine.run(row, first, Lanes{width - first});
            if ((first += Lanes::NUMBER) >= width) first = 0, ++row;
        }
    }
};
