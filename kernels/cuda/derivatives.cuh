// The sink of the backward pass. It feeds the cost's gradient, and with EXTRAS also stores each cell's derivative
// and sums those in the rule's parameters, if the job has room for them.
#pragma once
#include "alignment.cuh"
#include "costs/source.cuh"

template <class Rule, class Costs, bool EXTRAS> struct Derivatives : Costs::Gradient {
    using Real = typename Costs::Real;
    using Gradient = typename Costs::Gradient;
    static constexpr int K = Costs::COLUMNS;
    static constexpr bool SUMS = EXTRAS && !Rule::KNOWS_CELLS;  // such a rule keeps its own

    // What a row hands to the lane on its left: its sums so far, and the adjoint from this row and the one below.
    struct Carry : Gradient::RowSums {
        decltype(Rule::Flow::left) left;
        decltype(Rule::Flow::diag) diag;
    };

    __device__ __forceinline__ Derivatives(const SweepArguments& job, const Pair& pair, const Strip& strip,
                                           const Costs& costs)
        : Gradient(job, pair, strip, costs), job(job), pair(pair), strip(strip), alignment(job, pair, strip) {}

    template <class Record, class Flow> __device__ __forceinline__ void see(const Rule& rule, Record record,
                                                                            Flow flow) {
        if constexpr (SUMS) {
            if (!job.parameter_sums) return;
            in_gamma += flow.cost * rule.gamma_slope(record);
            in_penalty += flow.up + flow.left;
        }
    }

    __device__ __forceinline__ void add(int row, const Real (&values)[Costs::ROW_VALUES], const Real (&derivatives)[K],
                                        Carry& carry) {
        Gradient::add(row, values, derivatives, carry);
        if constexpr (EXTRAS) alignment.store(row, derivatives);
    }

    __device__ __forceinline__ void finish(const Group& group) const {
        Gradient::finish(group);
        if constexpr (EXTRAS) alignment.finish();
        if (!SUMS || !job.parameter_sums) return;
        const double gamma_sum = group.sum(in_gamma), penalty_sum = group.sum(in_penalty);
        double* const sums = parameter_sums_of(job, pair, strip);
        if (!sums || !group.is_first()) return;
        sums[0] = gamma_sum;
        sums[1] = penalty_sum;
    }

private:
    const SweepArguments& job;
    const Pair& pair;
    const Strip& strip;
    const AlignmentSectors<Real, K> alignment;
    double in_gamma = 0, in_penalty = 0;
};
