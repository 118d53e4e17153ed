// What a rule that knows its cells is told about a strip. rules/rule.cuh lists the words.
#pragma once
#include "simd_batch.h"

// Adds each lane's sum to its pair's derivative in a parameter.
inline void add_to_parameter(const SimdBatch& simd, int parameter, Each<double> sums) {
    if (!simd.job.parameter_sums) return;
    for_lanes(simd.is_kept(), [&](int lane) {
        simd.job.parameter_sums[lanes_of(simd.place)[lane] * simd.job.parameter_count + parameter] +=
            lanes_of(sums)[lane];
    });
}

template <class Real> Each<Real> weights_of(const SimdBatch& simd) {
    const Real* const weights = static_cast<const Real*>(simd.job.weights);
    return weights ? gather(simd.is_kept(), weights, simd.place) : as<Real>(simd.is_kept());
}

struct Site {
    static constexpr int MOST_COLUMNS = 64;
    static constexpr bool BANDED = true;  // as far as the compiler knows
    static constexpr bool IS_ONE_LANE = false;
    const Strip& strip;
    const SimdBatch& simd = strip.simd;
    const int columns = simd.columns;
    const Each<int> n = simd.n, m = simd.m;

    const RuleArguments& tables() const { return simd.job.rule; }
    double gamma() const { return simd.job.given.gamma; }
    int free_tail() const { return simd.job.free_tail; }
    INLINE Each<Index> place() const { return simd.place; }
    INLINE Each<Index> x_start() const { return simd.x_start; }
    INLINE Each<Index> y_start() const { return simd.y_start; }
    INLINE Each<int> x_length() const { return simd.x_length; }
    INLINE Each<int> y_length() const { return simd.y_length; }
    INLINE Each<int> column() const { return strip.column; }
    template <class Real> Each<Real> weight() const { return weights_of<Real>(simd); }

    Each<Index> find(const CellList& list, Each<int> i, Each<int> j) const {
        Each<Index> found = -1;
        for_lanes(i < n, [&](int lane) {
            lanes_of(found)[lane] =
                list.find(lanes_of(i)[lane], lanes_of(j)[lane], lanes_of(n)[lane], lanes_of(m)[lane]);
        });
        return found;
    }

    template <int COUNT> void keep(const Each<double> (&sums)[COUNT]) const {
        for (int p = 0; p < COUNT; ++p) add_to_parameter(simd, p, sums[p]);
    }
};
