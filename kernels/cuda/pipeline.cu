// The schedule for few or long pairs. Each strip takes a whole warp, and starts as soon as its neighbour's first
// rows arrive. A launch covers some of the pairs and a panel of their strips, in one direction.
//
// It cannot deadlock, however few warps run at once: strips are handed out by ticket, in the order in which they
// depend on each other, so a warp only ever waits for one that is already running.
#include "parts.cuh"

template <Direction DIRECTION, class Work>
__device__ __forceinline__ void for_each_strip(const SweepArguments& job, Work work) {
    const Index pairs = job.pairs_end() - job.first_pair;
    if (pairs <= 0) return;
#pragma unroll 1
    for (Index ticket; (ticket = take_ticket(job.tickets)) < pairs * job.panel_strips;) {
        const Index rank = ticket / pairs;
        work(Pair(job, job.first_pair + ticket - rank * pairs),
             int(job.first_strip + (DIRECTION == FORWARD ? rank : job.panel_strips - 1 - rank)));
    }
}

// What a strip keeps in place of a tape: the seam on its right, and its wavefront at the start of each stretch.
template <class State, int K> struct Kept {
    const SweepArguments& job;
    const Index task;

    __device__ Kept(const SweepArguments& job, const Pair& pair, int strip)
        : job(job), task(pair.slot(job) * job.strips + strip) {}
    __device__ State* seam() const { return static_cast<State*>(job.kept_seams) + task * job.height; }
    __device__ Checkpoint<State, K>& before(int stretch) const {
        return static_cast<Checkpoint<State, K>*>(
            job.checkpoints)[(task * job.strip_checkpoints + stretch - 1) * WARP + threadIdx.x];
    }

    // Sweeps a stretch again, from its first step `begin` up to `end`, this time with a tape.
    template <int CHUNK, class Sweep, class Tape>
    __device__ __forceinline__ void record(Sweep& sweep, const Tape& tape, int stretch, int begin, int end) const {
        typename Sweep::template Front<StoredSeams<State, FORWARD, CHUNK>, Tape> front(
            sweep, {seam() - job.height, nullptr}, tape, begin);
        if (stretch > 0) front.latest = before(stretch);
        sweep.run(front, begin, end);
    }
};

template <class Costs> constexpr int ROW_BYTES = Costs::ROW_VALUES * sizeof(typename Costs::Real);
// For a multiprocessor. With 0, the assembler saves registers to fit more in. That suits wide strips, which are chosen
// when warps are many, but it would slow a lone warp, and spill a network's state.
template <class Rule, class Costs> constexpr int LEAST_WARPS = Rule::KNOWS_CELLS || Costs::COLUMNS <= 4 ? 1 : 0;

template <class Rule, class Costs, Banding BANDING, Keeping KEEPING>
__global__ void __launch_bounds__(WARP, (LEAST_WARPS<Rule, Costs>)) pipeline_forward(const SweepArguments job) {
    using Sweep = Sweep<Rule, Costs, BANDING, true, true>;
    using State = typename Rule::State;
    using Seams = Relay<State, FORWARD, chunk_for(ROW_BYTES<Costs> + sizeof(State) / WARP)>;
    constexpr int K = Costs::COLUMNS;
    constexpr bool HAS_BACKWARD = KEEPING == TAPE || KEEPING == CHECKPOINTS;
    const Group group(WARP);
    const Rule rule(job.parameters());

    for_each_strip<FORWARD>(job, [&](const Pair& pair, int strip) {
        const int strips = Sweep::grid_of(job, group, pair).strips();
        if (strip == 0 && strips == 0 && group.is_first())
            pair.report<typename Costs::Real>(job, rule, rule.border(-1, -1));
        // The last strip has the longest wait ahead of it.
        if (HAS_BACKWARD && strip == job.strips - 1) pair.clear_padded_gradients<typename Costs::Real>(job, group);
        if (strip >= strips) return;

        Sweep sweep(job, rule, group, pair, strip);
        const Kept<State, K> kept(job, pair, strip);
        const auto tape = [&] {
            if constexpr (KEEPING == STEPS) return StepTape<Rule, K>(job.tape, kept.task, job.tape_steps);
            else if constexpr (KEEPING != TAPE) return recorder_for<KEEPING, typename Costs::Real>(job, pair);
            else return Tape<typename Rule::Record, K>(job.tape, kept.task, job.tape_steps);
        }();
        typename Sweep::template Front<Seams, decltype(tape)> front(
            sweep,
            Seams(job.seams, pair.slot(job), job.most_rows, strip, KEEPING == CHECKPOINTS ? kept.seam() : nullptr),
            tape);
        const int steps = sweep.template steps<LONGEST_CHUNK>();
        if constexpr (KEEPING == CHECKPOINTS) {
            const Stretches stretches(job.tape_steps, strip, sweep.strip.rows.first, steps);
#pragma unroll 1
            for (int stretch = 0; stretch < stretches.count(); ++stretch) {
                if (stretch > 0) kept.before(stretch) = front.latest;
                sweep.run(front, stretches.begin(stretch), stretches.end(stretch));
            }
        } else {
            sweep.run(front, 0, steps);
            sweep.keep_columns(job, tape);
            tape.see_last_row(rule, sweep.strip.column, front.latest.row);
        }
        const State last = front.last_cell();
        if (!sweep.is_last() || !group.is_first()) return;
        pair.report<typename Costs::Real>(job, rule, last);
        if (HAS_BACKWARD && Rule::SCALES_SEED) job.slopes[pair.slot(job)] = rule.slope(last);
    });
}

// From checkpoints, each warp has a tape of one stretch, and records it just before it goes back over it.
template <class Rule, class Costs, Banding BANDING, Keeping KEEPING, bool EXTRAS>
__global__ void __launch_bounds__(WARP, (LEAST_WARPS<Rule, Costs>)) pipeline_backward(const SweepArguments job) {
    using Sweep = Sweep<Rule, Costs, BANDING, true, true>;
    using State = typename Rule::State;
    using Tape = Tape<typename Rule::Record, Costs::COLUMNS>;
    using Sink = Derivatives<Rule, Costs, EXTRAS>;
    constexpr int CHUNK = chunk_for(ROW_BYTES<Costs> + Tape::BYTES);
    using Seams = Relay<typename Sink::Carry, BACKWARD, CHUNK>;
    const Group group(WARP);
    const Rule rule(job.parameters());

    for_each_strip<BACKWARD>(job, [&](const Pair& swept, int strip) {
        const Pair pair = swept.given(swept.reported<typename Costs::Real>(job));
        if (strip >= Sweep::grid_of(job, group, pair).strips()) return;
        Sweep sweep(job, rule, group, pair, strip);
        Sink sink(job, pair, sweep.strip, sweep.costs);
        const Kept<State, Costs::COLUMNS> kept(job, pair, strip);
        typename Sweep::template Backward<Seams, Tape, Sink> back(
            sweep, Seams(job.back_seams, pair.slot(job), job.most_rows, strip),
            Tape(job.tape, KEEPING == TAPE ? kept.task : blockIdx.x, job.tape_steps), sink,
            pair.seed<typename Costs::Real>(job, Rule::SCALES_SEED ? job.slopes[pair.slot(job)] : 1));
        const int steps = sweep.template steps<LONGEST_CHUNK>();
        if constexpr (KEEPING == CHECKPOINTS) {
            const Stretches stretches(job.tape_steps, strip, sweep.strip.rows.first, steps);
#pragma unroll 1
            for (int stretch = stretches.count() - 1; stretch >= 0; --stretch) {
                const int begin = back.tape.first_step = stretches.begin(stretch), end = stretches.end(stretch);
                kept.template record<CHUNK>(sweep, back.tape, stretch, begin, end);
                sweep.run(back, begin, end);
            }
        } else {
            sweep.recall_columns(job, back.tape);
            sweep.run(back, 0, steps);
        }
        sink.finish(group);
        sweep.local_rule.finish(group);
    });
}

// The stretches that are recorded before a walk crosses a panel: in each strip, so many from the walk's row upward.
template <class Rule, int K> struct Ahead {
    const SweepArguments& job;
    const Index first_tape;
    const int lowest;

    __device__ Ahead(const SweepArguments& job, const Pair& pair, int strip, Rows rows, const Stretches& stretches)
        : job(job),
          first_tape(job.walking_warps + (pair.slot(job) * job.panel_strips + strip - job.first_strip) * job.ahead),
          lowest(stretches.holding(max(min(job.cursors[pair.place].row, rows.last()) - rows.first, 0) + WARP - 1)) {}
    __device__ bool has(int stretch) const { return unsigned(lowest - stretch) < unsigned(job.ahead); }
    __device__ StepTape<Rule, K> tape(int stretch) const {
        return {job.tape, first_tape + lowest - stretch, job.tape_steps};
    }
};

// A warp for each of those.
template <class Rule, class Costs, Banding BANDING, Keeping>
__global__ void __launch_bounds__(WARP) pipeline_record(const SweepArguments job) {
    constexpr int K = Costs::COLUMNS;
    const Group group(WARP);
    const Rule rule(job.parameters());
    const Pair pair(job, job.first_pair + blockIdx.x / job.ahead / job.panel_strips);
    const int strip = job.first_strip + blockIdx.x / job.ahead % job.panel_strips;
    if (strip >= Sweep<Rule, Costs, BANDING, true, true>::grid_of(job, group, pair).strips()) return;
    Sweep<Rule, Costs, BANDING, true, true> sweep(job, rule, group, pair, strip);
    const Stretches stretches(job.tape_steps, strip, sweep.strip.rows.first, sweep.template steps<LONGEST_CHUNK>());
    const Ahead<Rule, K> ahead(job, pair, strip, sweep.strip.rows, stretches);
    const int stretch = ahead.lowest - blockIdx.x % job.ahead;
    if (stretch < 0 || sweep.strip.rows.count == 0) return;
    StepTape<Rule, K> tape = ahead.tape(stretch);
    tape.first_step = stretches.begin(stretch);
    Kept<typename Rule::State, K>(job, pair, strip)
        .template record<chunk_for(ROW_BYTES<Costs>)>(sweep, tape, stretch, tape.first_step, stretches.end(stretch));
}

// One warp walks a pair's path back through the panel. From checkpoints, it records the stretches that it lacks.
template <class Rule, class Costs, Banding BANDING, Keeping KEEPING>
__global__ void __launch_bounds__(WARP) pipeline_walk(const SweepArguments job) {
    using Sweep = Sweep<Rule, Costs, BANDING, true, true>;
    constexpr int K = Costs::COLUMNS, CHUNK = chunk_for(ROW_BYTES<Costs>);
    const Group group(WARP);
    const Rule rule(job.parameters());

#pragma unroll 1
    for (Index number; (number = job.first_pair + take_ticket(job.tickets)) < job.pair_count;) {
        const Pair pair(job, number);
        const auto grid = Sweep::grid_of(job, group, pair);
        Walk<Rule, K> walk(job, group, pair);
#pragma unroll 1
        for (int strip = job.first_strip + job.panel_strips - 1; strip >= job.first_strip; --strip) {
            const Rows rows = grid.rows_of(strip);
            if (walk.step_in(strip, rows) < 0) continue;
            const Kept<typename Rule::State, K> kept(job, pair, strip);
            const StepTape<Rule, K> own(job.tape, KEEPING == STEPS ? kept.task : blockIdx.x, job.tape_steps);
            if constexpr (KEEPING == STEPS) {
                walk.cross(own, strip, rows);
            } else {
                Sweep sweep(job, rule, group, pair, strip);
                const Stretches stretches(job.tape_steps, strip, rows.first, sweep.template steps<LONGEST_CHUNK>());
                const Ahead<Rule, K> ahead(job, pair, strip, rows, stretches);
#pragma unroll 1
                for (int step; (step = walk.step_in(strip, rows)) >= 0;) {
                    const int stretch = stretches.holding(step);
                    StepTape<Rule, K> tape = ahead.has(stretch) ? ahead.tape(stretch) : own;
                    const int begin = tape.first_step = stretches.begin(stretch);
                    if (!ahead.has(stretch))
                        kept.template record<CHUNK>(sweep, tape, stretch, begin, (step / CHUNK + 1) * CHUNK);
                    walk.cross(tape, strip, rows);
                    group.sync();
                }
            }
        }
        walk.save();
    }
}
