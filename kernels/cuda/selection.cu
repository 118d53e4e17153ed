// For a job that sweeps only some of its pairs, which the host need not know.
#include "job.cuh"

// Fills `listed`, whose count must be zeroed. Its order changes from run to run, but no result depends on that.
struct ListArguments {
    SweepArguments job;  // of all the pairs
    const bool* mask;    // in the shape of the values
    Index* listed;
    Index most;  // that it has room for. A recorded call may have assumed too few, and is then done again.
};

// These kernels are templates, like all others, so that they are compiled only when they are asked for.
template <class Count> __global__ void __launch_bounds__(WARP) list_pairs(const ListArguments list) {
    const Pair pair(list.job, Index(blockIdx.x) * WARP + threadIdx.x);
    if (pair.number >= list.job.pair_count || !list.mask[pair.place]) return;
    const Index place = atomicAdd(reinterpret_cast<Count*>(list.listed), Count(1));
    if (place < list.most) list.listed[1 + place] = pair.number;
}

// Zeroes the words of a pipeline's launch, unless no listed pair is left for it.
struct ClearArguments {
    const Index* listed;
    Index first_pair;
    void* words;
    Index word_count;
};

template <class Word> __global__ void __launch_bounds__(WARP) clear_if_listed(const ClearArguments job) {
    if (*job.listed <= job.first_pair) return;
    for (Index at = Index(blockIdx.x) * WARP + threadIdx.x; at < job.word_count; at += Index(gridDim.x) * WARP)
        static_cast<Word*>(job.words)[at] = 0;
}

// Zeroes the `size` values that each selected pair has. A warp takes one pair at a time.
struct BlankArguments {
    const void* marks;  // one for each pair
    Index pairs, size;
    void* values;
};

__device__ inline bool selects(bool mark) { return mark; }
__device__ inline bool selects(double value) { return !is_finite(value); }  // it has had no backward pass

template <class Real, class Mark> __global__ void __launch_bounds__(WARP) clear_selected(const BlankArguments job) {
    for (Index pair = blockIdx.x; pair < job.pairs; pair += gridDim.x) {
        if (!selects(static_cast<const Mark*>(job.marks)[pair])) continue;
        Real* const own = static_cast<Real*>(job.values) + pair * job.size;
        for (Index at = threadIdx.x; at < job.size; at += WARP) own[at] = 0;
    }
}
