// The backward pass of a paired loss whose gradients are stored: each pair's, times its weight.
#include "job.cuh"

// A dense array in which a pair's entries come in runs.
struct StoredGradient {
    const void* stored;
    void* weighted;
    Index size, run;
};

struct WeighArguments {
    StoredGradient x, y;
    const void *poison, *weights;
    Index pairs, weight_stride;
    double scale;  // of every weight
};

// An invalid pair's gradient becomes NaN, unless its weight is 0.
template <class Real> __global__ void __launch_bounds__(WARP) weigh_pairs(const WeighArguments job) {
    constexpr int WEIGHED_BY_A_LANE = 8;
    const Real* const weights = static_cast<const Real*>(job.weights);
    const auto weigh = [&](const StoredGradient& side) {
        const Index first = Index(blockIdx.x) * WEIGHED_BY_A_LANE * WARP + threadIdx.x;
        if (first >= side.size) return;
        Index pair = first / side.run % job.pairs, place = first % side.run;
        const Index more_pairs = WARP / side.run % job.pairs, more_places = WARP % side.run;
#pragma unroll
        for (int turn = 0; turn < WEIGHED_BY_A_LANE; ++turn) {
            const Index at = first + turn * WARP;
            const Real weight = __ldg(weights + pair * job.weight_stride) * Real(job.scale);
            const Real poison = __ldg(static_cast<const Real*>(job.poison) + pair);
            if (at < side.size) {
                const Real stored = __ldg(static_cast<const Real*>(side.stored) + at);
                static_cast<Real*>(side.weighted)[at] = stored * (poison != 0 && weight != 0 ? poison : weight);
            }
            place += more_places, pair += more_pairs;
            if (place >= side.run) place -= side.run, ++pair;
            if (pair >= job.pairs) pair -= job.pairs;
        }
    };
    weigh(job.x);
    weigh(job.y);
}
