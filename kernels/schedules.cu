// The kernels, which say who sweeps which strip and when. A block is one warp. Each of its groups
// takes a pair and does that pair's strips in turn, in a workspace of its own.
#include "sweep.cuh"
#include "costs/increments.cuh"
#include "costs/squared_euclidean.cuh"
#include "rules/goursat.cuh"
#include "rules/hard_min.cuh"
#include "rules/log_sum.cuh"
#include "rules/path_sum.cuh"

// A group's ring of seams. Strip s writes slot s, modulo their number.
template <class T> struct Seams {
    T* cells;
    Index slots, height;

    __device__ Seams(void* workspace, const Group& group, Index slots, Index height) : slots(slots), height(height) {
        cells = static_cast<T*>(workspace) +
                (Index(blockIdx.x) * group.per_warp() + group.place_in_warp()) * slots * height;
    }
    __device__ T* of(int strip) const { return cells + (strip + int(slots)) % int(slots) * height; }
};

// A warp's first pairs follow from its number, and the rest go by ticket: with a fixed stride, some warps
// would meet the longest series of a ragged batch every time.
template <class Work>
__device__ __forceinline__ void for_each_pair(const SweepArguments& job, const Group& group, Work work) {
#pragma unroll 1
    for (Index turn = blockIdx.x; turn * group.per_warp() < job.pair_count;) {
        work(Pair(job, turn * group.per_warp() + group.place_in_warp()));
        if (!job.tickets) return;
        turn = gridDim.x + Group(WARP).from_lane(threadIdx.x == 0 ? atomicAdd(job.tickets, 1ull) : 0, 0);
    }
}

// WARPS is how many must fit on a multiprocessor, which limits the registers of each.
template <class Rule, class Costs, bool BANDED, bool SEAMS, int WARPS>
__global__ void __launch_bounds__(WARP, WARPS) sweep_values(const SweepArguments job) {
    using State = typename Rule::State;
    const Group group(job.lanes);
    const Rule rule(job.rule);
    const Seams<State> seams(job.seams, group, 2, job.height);

    for_each_pair(job, group, [&](const Pair& pair) {
        const Sweep<Rule, Costs, BANDED, SEAMS> sweep(job, rule, group, pair);
        const int strips = SEAMS ? group.warp_max(sweep.strips()) : 1;
        State last = rule.border(-1, -1);
#pragma unroll 1
        for (int strip = 0; strip < strips; ++strip) {
            const State reached = sweep.forward(strip, seams.of(strip - 1), seams.of(strip), NoTape{});
            if (strip == sweep.strips() - 1) last = reached;
        }
        if (group.is_first()) pair.report<typename Costs::Real>(job, rule.value(last));
    });
}

// Hands each cell's derivative to the cost's gradient, and stores it if the alignment is wanted.
template <class Costs> struct Derivatives : Costs::Gradient {
    using Real = typename Costs::Real;
    Real* alignment;
    const Index stride;
    const int columns_left;

    __device__ Derivatives(const SweepArguments& job, const Pair& pair, int column, int pass)
        : Costs::Gradient(job, pair, column, pass), alignment(nullptr), stride(job.alignment_columns),
          columns_left(pair.y_length - column) {
        if (job.alignment)
            alignment = static_cast<Real*>(job.alignment) + pair.number * job.alignment_rows * stride + column;
    }

    __device__ __forceinline__ void add(const Group& group, int row, const Real (&derivatives)[Costs::COLUMNS]) {
        Costs::Gradient::add(group, row, derivatives);
        if (!alignment) return;
#pragma unroll
        for (int k = 0; k < Costs::COLUMNS; ++k) {
            if (k < columns_left) alignment[row * stride + k] = derivatives[k];
        }
    }
};

// Out over the strips and back again. Every seam is kept, so when the tape holds a single strip,
// the way back can sweep each strip forward once more, to the same bits.
template <class Rule, class Costs, bool BANDED, int WARPS>
__global__ void __launch_bounds__(WARP, WARPS) sweep_gradients(const SweepArguments job) {
    using State = typename Rule::State;
    using Mass = typename Rule::Mass;
    using Record = typename Rule::Record;
    constexpr int K = Costs::COLUMNS;
    const Group group(job.lanes);
    const Rule rule(job.rule);
    const Seams<State> seams(job.seams, group, job.strips, job.height);
    const Seams<Mass> mass_seams(job.mass_seams, group, 2, job.height);
    const Index strip_records = (job.height + group.lanes - 1) * K * WARP;
    Record* const records =
        static_cast<Record*>(job.tape) + blockIdx.x * job.taped_strips * strip_records + threadIdx.x;
    const bool recompute = job.taped_strips < job.strips;

    for_each_pair(job, group, [&](const Pair& pair) {
        const Sweep<Rule, Costs, BANDED, true> sweep(job, rule, group, pair);
        const int turn = group.warp_max(sweep.strips()) - 1;
        double value = 0;
#pragma unroll 1
        for (int visit = 0; visit <= 2 * turn; ++visit) {
            const int strip = turn - abs(turn - visit);
            const Tape<Record, K> tape{records + (recompute ? 0 : strip * strip_records), !recompute || visit >= turn};
            if (visit <= turn || recompute) {
                const State reached = sweep.forward(strip, seams.of(strip - 1), seams.of(strip), tape);
                if (strip == sweep.strips() - 1) value = rule.value(reached);
            }
            if (visit < turn) continue;
            const Mass seed = is_finite(value) ? 1 : 0;
#pragma unroll 1
            for (int pass = 0; pass < Costs::Gradient::passes(job); ++pass) {
                Derivatives<Costs> sink(job, pair, sweep.first_column(strip), pass);
                sweep.backward(strip, seed, mass_seams.of(strip + 1), mass_seams.of(strip), tape, sink);
                sink.finish();
            }
        }
        if (group.is_first()) pair.report<typename Costs::Real>(job, value);
    });
}
