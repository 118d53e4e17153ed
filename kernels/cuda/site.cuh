// What a rule that knows its cells is told about a lane's part of a strip. rules/rule.cuh lists the words.
#pragma once
#include "grid.cuh"

// A strip's own, or null.
__device__ inline double* parameter_sums_of(const SweepArguments& job, const Pair& pair, const Strip& strip) {
    if (!job.parameter_sums || strip.rows.count == 0) return nullptr;
    return job.parameter_sums + job.parameter_count * (pair.place * job.strips + strip.number);
}

template <int K, bool HAS_BAND> struct Site {
    static constexpr int MOST_COLUMNS = K, columns = K;
    static constexpr bool BANDED = HAS_BAND, IS_ONE_LANE = true;
    const SweepArguments& job;
    const Pair& pair;
    const Strip strip;
    const int n, m;

    __device__ const RuleArguments& tables() const { return job.rule; }
    __device__ double gamma() const { return job.parameters().gamma; }
    __device__ int free_tail() const { return job.free_tail; }
    __device__ Index place() const { return pair.place; }
    __device__ Index x_start() const { return job.x.start(pair.x); }
    __device__ Index y_start() const { return job.y.start(pair.y); }
    __device__ int x_length() const { return pair.x_length; }
    __device__ int y_length() const { return pair.y_length; }
    __device__ int column() const { return strip.column; }
    template <class Real> __device__ Real weight() const { return pair.seed<Real>(job, 1); }
    __device__ __forceinline__ Index find(const CellList& list, int i, int j) const { return list.find(i, j, n, m); }

    template <int COUNT> __device__ __forceinline__ void keep(const double (&sums)[COUNT], const Group& group) const {
        double* const kept = parameter_sums_of(job, pair, strip);
#pragma unroll
        for (int p = 0; p < COUNT; ++p) {
            const double sum = group.sum(sums[p]);
            if (kept && group.is_first()) kept[p] = sum;
        }
    }
};
