// The schedule for many pairs. A block is one warp. Each of its groups takes a pair and does that pair's
// strips in turn, in a workspace of its own.
#include "parts.cuh"

// A group has one seam, in which a strip overwrites only rows that it has received.
// The groups of a warp lie side by side, so their accesses coalesce.
template <class T, Direction DIRECTION, int CHUNK, int AHEAD = 1>
__device__ inline StoredSeams<T, DIRECTION, CHUNK, AHEAD> own_seam(void* workspace, const Group& group, Index height) {
    T* const cells = static_cast<T*>(workspace) + blockIdx.x * height * group.per_warp() + group.place_in_warp();
    return {cells, cells, group.per_warp()};
}

// A warp's first pairs follow from its number, and the rest go by ticket: with a fixed stride, some warps
// would meet the longest series of a ragged batch every time.
template <class Work>
__device__ __forceinline__ void for_each_pair(const SweepArguments& job, const Group& group, Work work) {
#pragma unroll 1
    for (Index turn = blockIdx.x; turn * group.per_warp() < job.pairs_end();) {
        work(Pair(job, turn * group.per_warp() + group.place_in_warp()));
        if (!job.tickets) return;
        turn = gridDim.x + take_ticket(job.tickets);
    }
}

// Returns the last cell's state. `tape_of(strip)` says where to record.
template <class Sweep, bool ALONE = false, class Rule, class Tapes>
__device__ __forceinline__ auto sweep_forward(const SweepArguments& job, const Rule& rule, const Group& group,
                                            const Pair& pair, int strips, Tapes tape_of) {
    using State = typename Rule::State;
    constexpr int CHUNK = ALONE ? 4 : 2;
    auto seam = own_seam<State, FORWARD, CHUNK, ALONE ? CHUNK : 1>(job.seams, group, job.height);
    using Front = typename Sweep::template Front<decltype(seam), decltype(tape_of(0))>;
    State last = rule.border(-1, -1);
#pragma unroll 1
    for (int strip = 0; strip < strips; ++strip) {
        Sweep sweep(job, rule, group, pair, strip);
        Front front(sweep, seam, tape_of(strip));
        sweep.run(front, 0, sweep.template steps<CHUNK>());
        sweep.keep_columns(job, front.tape);
        front.tape.see_last_row(rule, sweep.strip.column, front.latest.row);
        if constexpr (ABANDONS<decltype(front.tape)>) {
            const bool goes_on = strip + 1 < sweep.grid.strips();
            if (goes_on) last = rule.unreachable();
            if (!group.any(goes_on && group.is_last() && front.tape.least <= job.cutoff(true, pair.x, pair.y)))
                strips = 0;
        }
        if (!group.any(sweep.is_last())) continue;
        const State reached = front.last_cell();
        if (sweep.is_last()) last = reached;
    }
    return last;
}

// WARPS is how many must fit on a multiprocessor, which limits the registers of each.
template <class Rule, class Costs, Banding BANDING, bool SEAMS, Keeping KEEPING, int WARPS, bool ALONE>
__global__ void __launch_bounds__(WARP, WARPS) values_in_turn(const SweepArguments job) {
    using Sweep = Sweep<Rule, Costs, BANDING, SEAMS, false>;
    const Group group(job.lanes, ALONE);
    const Rule rule(job.parameters());

    for_each_pair(job, group, [&](const Pair& pair) {
        const int strips = SEAMS ? warp_max(Sweep::grid_of(job, group, pair).strips()) : 1;
        const auto recorder = recorder_for<KEEPING, typename Costs::Real>(job, pair);
        const auto last = sweep_forward<Sweep, ALONE>(job, rule, group, pair, strips, [&](int) { return recorder; });
        if (group.is_first()) pair.report<typename Costs::Real>(job, rule, last);
    });
}

template <class Rule, class Costs, Banding BANDING, int WARPS>
__global__ void __launch_bounds__(WARP, WARPS) paths_in_turn(const SweepArguments job) {
    using Sweep = Sweep<Rule, Costs, BANDING, true, false>;
    const Group group(job.lanes);
    const Rule rule(job.parameters());
    const auto tape_of = [&](int strip) {
        return StepTape<Rule, Costs::COLUMNS>(job.tape, blockIdx.x * job.strips + strip, job.tape_steps);
    };

    for_each_pair(job, group, [&](const Pair& pair) {
        const auto grid = Sweep::grid_of(job, group, pair);
        const auto last = sweep_forward<Sweep>(job, rule, group, pair, warp_max(grid.strips()), tape_of);
        if (group.is_first()) pair.report<typename Costs::Real>(job, rule, last);
        Walk<Rule, Costs::COLUMNS> walk(job, group, pair);
#pragma unroll 1
        for (int strip = grid.strips() - 1; strip >= 0; --strip) walk.cross(tape_of(strip), strip, grid.rows_of(strip));
        group.sync();
    });
}

template <class Rule, class Costs, Banding BANDING, bool EXTRAS, int WARPS>
__global__ void __launch_bounds__(WARP, WARPS) gradients_in_turn(const SweepArguments job) {
    using Sweep = Sweep<Rule, Costs, BANDING, true, false>;
    using Tape = Tape<typename Rule::Record, Costs::COLUMNS>;
    using Sink = Derivatives<Rule, Costs, EXTRAS>;
    constexpr int CHUNK = chunk_for(Tape::BYTES) > 1 ? 2 : 1;
    using Backward = typename Sweep::template Backward<StoredSeams<typename Sink::Carry, BACKWARD, CHUNK>, Tape, Sink>;
    const Group group(job.lanes);
    const Rule rule(job.parameters());
    const auto seam = own_seam<typename Sink::Carry, BACKWARD, CHUNK>(job.back_seams, group, job.height);
    const auto tape_of = [&](int strip) { return Tape(job.tape, blockIdx.x * job.strips + strip, job.tape_steps); };

    for_each_pair(job, group, [&](const Pair& swept) {
        const int strips = warp_max(Sweep::grid_of(job, group, swept).strips());
        const auto last = sweep_forward<Sweep>(job, rule, group, swept, strips, tape_of);
        const double value = rule.value(last), slope = rule.slope(last);
        if (group.is_first()) swept.report<typename Costs::Real>(job, value);
        swept.clear_padded_gradients<typename Costs::Real>(job, group);
        group.sync();
        const Pair pair = swept.given(value);
#pragma unroll 1
        for (int strip = strips - 1; strip >= 0; --strip) {
            Sweep sweep(job, rule, group, pair, strip);
            Sink sink(job, pair, sweep.strip, sweep.costs);
            Backward back(sweep, seam, tape_of(strip), sink, pair.seed<typename Costs::Real>(job, slope));
            sweep.recall_columns(job, back.tape);
            sweep.run(back, 0, sweep.template steps<Backward::CHUNK>());
            sink.finish(group);
            sweep.local_rule.finish(group);
        }
    });
}
