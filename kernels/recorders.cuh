// What the way out keeps besides its value. A recorder hears of each row's records and states.
#pragma once
#include "job.cuh"

enum Keeping { NOTHING, TAPE, CHECKPOINTS, PREFIXES };

struct NoTape {
    using Record = char;
    static constexpr bool RECORDS = false;
    __device__ void write(int, const Record*) const {}
    template <class... Ignored> __device__ void see(const Ignored&...) const {}
};

// The value after equally many segments of both paths, which must have one length.
template <class Real> struct Prefixes : NoTape {
    const SweepArguments& job;
    const Pair& pair;

    __device__ Prefixes(const SweepArguments& job, const Pair& pair) : job(job), pair(pair) {}

    template <class Rule, int K>
    __device__ __forceinline__ void see(const Rule& rule, int i, int column,
                                        const typename Rule::State (&row)[K]) const {
        const int segments = (i + 1) >> job.row_order, wanted = (segments << job.column_order) - 1 - column;
        if (segments << job.row_order != i + 1 || wanted < 0 || wanted >= K) return;
        pair.report_part<Real>(job, segments, rule.value(pick(row, wanted)));
    }
};

// For a Keeping without a tape.
template <Keeping KEEPING, class Real> __device__ auto recorder_for(const SweepArguments& job, const Pair& pair) {
    if constexpr (KEEPING == PREFIXES) return Prefixes<Real>(job, pair);
    else return NoTape{};
}
