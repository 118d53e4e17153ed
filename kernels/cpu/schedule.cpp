// The schedule: a team takes SIMD batch after SIMD batch by ticket, and goes out over its strips and back again.
//
// The includer defines LANES, REGISTER_BYTES, RULE, COSTS, IS_WIDE, TASK, JOB_BYTES and PART. Part 0 has the entry
// points and the plain forward pass. A path adds part 1, which records, and a gradient also part 2, so that they
// compile side by side.
#include "costs/increments.h"
#include "costs/letters.h"
#include "costs/pointwise.h"
#include "paths.h"
#include "runtime.h"
#include "sweep.h"

template <class Rule, class Costs, Task WANTED> struct Schedule {
    using Real = typename Costs::Real;
    static constexpr bool RETURNS = WANTED == PATHS || WANTED == GRADIENTS;

    // What the members of a team tell each other.
    struct Board {
        Index first_pair;
        double values[LANES], slopes[LANES];
    };
    struct NoBackward {
        NoBackward(Sweep<Rule, Costs>&, Memory&) {}
    };
    static auto tape_at(char* cells) {
        if constexpr (WANTED == PATHS) return StepTape<Rule>{{}, reinterpret_cast<StepTape<Rule>::Cell*>(cells)};
        else return Tape<typename Rule::Record>{{}, reinterpret_cast<typename Rule::Record*>(cells)};
    }
    static auto backward_pass(Sweep<Rule, Costs>& sweep, Memory& memory) {
        if constexpr (WANTED == GRADIENTS) return Backward<Rule, Costs>(sweep, memory);
        else return NoBackward(sweep, memory);
    }
    static Index bytes_of_tape(const Job& job) {
        if constexpr (RETURNS)
            return (job.most_steps() + Rule::RECORDS_COLUMNS) * job.columns * sizeof *tape_at(nullptr).cells;
        else return 0;
    }

    const Job& job;
    Sweep<Rule, Costs> sweep;
    Forward<Rule, Costs> forward;
    decltype(backward_pass(sweep, *static_cast<Memory*>(nullptr))) backward;
    Board& board;
    const Index tape_bytes;
    char* const tapes;
    SimdBatch simd;

    Schedule(const Job& job, Memory& memory, int member)
        : job(job),
          sweep(job, memory, member),
          forward(sweep, memory),
          backward(backward_pass(sweep, memory)),
          board(*memory.shared.take<Board>(1)),
          tape_bytes(bytes_of_tape(job)),
          tapes(memory.own.take<char>(tape_bytes * (job.recomputes ? 1 : (job.strips - 1) / job.members + 1))),
          simd(job) {}

    void cross(const Strip& strip) {
        if constexpr (WANTED == PREFIXES) forward.cross(strip, Prefixes<Real, false>{}, false);
        else if constexpr (WANTED == PREFIX_TABLE) forward.cross(strip, Prefixes<Real, true>{}, false);
        else if constexpr (WANTED == ENDS) forward.cross(strip, Ends{}, false);
        else if constexpr (WANTED == LEAST_END) forward.cross(strip, LeastEnd{}, false);
        else if constexpr (WANTED == TABLE) forward.cross(strip, Table<Real>{}, false);
        else forward.cross(strip, NoTape{}, false);
    }
    void record(const Strip& strip, bool is_again);
    void cross_back(const Strip& strip, Each<Real> seeds);

    // False if the plan has left too little room.
    bool run() {
        Team& team = sweep.team;
        for (;;) {
            if (team.leads()) {
                board.first_pair = __atomic_fetch_add(job.tickets, simd.pairs, __ATOMIC_RELAXED);
                if (!take_batch()) return false;
                if (board.first_pair < job.pair_count) sweep.costs.open_batch(simd);
            }
            team.meet();
            if (team.is_halted() || board.first_pair >= job.pair_count) return true;
            if (!team.leads()) take_batch();
            if constexpr (WANTED == UNLESS_FAR) go_out_while_near();
            else go_out();
            if constexpr (RETURNS) go_back();
        }
    }

private:
    bool take_batch() {
        simd.take<Costs>(board.first_pair);
        bool fits = simd.strips <= job.strips && __builtin_reduce_max(simd.x_length) <= job.x.longest;
        const AnyBand band(simd);
        for (int number = 0; number < simd.strips; ++number) fits &= rows_of(simd, band, number).count <= job.height;
        return fits;
    }

    char* tape_of(const Strip& strip) const {
        return tapes + (job.recomputes ? 0 : strip.number / job.members * tape_bytes);
    }
    // A member's last strip is still on its tape when the backward pass gets there.
    bool is_taped_later(const Strip& strip) const { return job.recomputes && strip.number + job.members < simd.strips; }

    void go_out() {
        Team& team = sweep.team;
        for (int number = 0; number < simd.strips && !team.is_halted(); ++number) {
            team.next_visit();
            if (!team.takes(number)) continue;
            const Strip strip(simd, number);
            sweep.open(strip);
            if (!RETURNS || is_taped_later(strip)) cross(strip);
            else if constexpr (RETURNS) record(strip, false);
            if (number > 0) team.follow(number - 1, Team::DONE);
            team.publish(Team::DONE);
            report_ends(strip);
        }
        team.meet();
    }

    // For pairs with cutoffs. One thread does all their strips, since each decides on the rows of the next.
    void go_out_while_near() {
        const Each<Real> cutoffs = as<Real>(job.cutoff(simd.exists, simd.x, simd.y));
        Rows swept{0, 0}, live{0, 0};
        for (int number = 0; number < simd.strips && (number == 0 || live.count > 0); ++number) {
            Strip strip(simd, number);
            if (number > 0) {
                strip.previous = Rows::between(swept.first, live.last());
                strip.rows = Rows::between(max(strip.rows.first, live.first), strip.rows.last());
            }
            swept = strip.rows, live = {0, 0};
            const Flag hands_on = simd.position == int(job.group - 1) && strip.last_k() >= simd.columns;
            const LiveRows<Real> finder{{}, where(strip.last_k() >= 0, cutoffs, -infinity<Real>()), hands_on, live};
            sweep.open(strip);
            forward.cross(strip, finder, false);
            // Beyond a cutoff, a total may have lost its best path.
            const Flag is_far = as<Real>(sweep.rule.value(forward.last)) > cutoffs;
            forward.last = where(is_far, sweep.rule.unreachable(), forward.last);
            report_ends(strip);
        }
    }

    void report_ends(const Strip& strip) {
        const Flag ends = simd.exists && (strip.has_last_column() || (simd.m == 0 && strip.column == 0));
        if (!anywhere(ends)) return;
        report<Real>(simd, ends, job.value_count, sweep.rule, forward.last);
        if constexpr (WANTED == GRADIENTS) {
            scatter(ends, board.values, pair_of_lanes(), sweep.rule.value(forward.last));
            scatter(ends, board.slopes, pair_of_lanes(), sweep.rule.slope(forward.last));
        }
    }
    Each<Index> pair_of_lanes() const {
        Each<Index> pairs;
        for (int lane = 0; lane < LANES; ++lane) lanes_of(pairs)[lane] = lane & (simd.pairs - 1);
        return pairs;
    }

    void go_back() {
        Team& team = sweep.team;
        Each<Real> seeds = 0;
        if constexpr (WANTED == GRADIENTS) {
            simd.keep(is_finite(gather(simd.exists, board.values, pair_of_lanes())));
            seeds =
                as<Real>(as<double>(weights_of<Real>(simd)) * gather(simd.is_kept(), board.slopes, pair_of_lanes()));
        }
        for (int number = simd.strips - 1; number >= 0 && !team.is_halted(); --number) {
            team.next_visit();
            if (!team.takes(number)) continue;
            Strip strip(simd, number);
            if (WANTED == PATHS && is_taped_later(strip)) strip.rows = down_to_walks(strip);
            if (is_taped_later(strip) || WANTED == GRADIENTS) sweep.open(strip);
            if (is_taped_later(strip)) record(strip, true);
            if constexpr (WANTED == GRADIENTS) {
                cross_back(strip, seeds);
            } else {
                if (number + 1 < simd.strips) team.follow(number + 1, Team::DONE);
                if (!team.is_halted()) tape_at(tape_of(strip)).walk(strip);
            }
            team.publish(Team::DONE);
        }
        team.meet();
        if constexpr (WANTED == GRADIENTS) {
            if (team.leads()) sweep.costs.close_batch(simd);
        }
    }
};

static_assert(sizeof(Job) == JOB_BYTES, "Python mirrors this struct");
using Chosen = Schedule<RULE, COSTS, TASK>;
template <> void Chosen::record(const Strip&, bool);
template <> void Chosen::cross_back(const Strip&, Each<Chosen::Real>);

#if PART == 0
// Into `sizes`, the bytes that a team shares, and those of each member.
EXPORT void measure(const Job* job, Index* sizes) {
    Memory memory;
    const Chosen schedule(*job, memory, 0);
    sizes[0] = memory.shared.used, sizes[1] = memory.own.used;
}

EXPORT int sweep(const Job* job, void* shared, void* own, int member) {
    // A brief rule multiplies nothing, so only tiny input gives it subnormals, and those count.
    const FlushingToZero flushing(!RULE::IS_BRIEF);
    Memory memory{Arena(shared), Arena(own)};
    return Chosen(*job, memory, member).run();
}
#elif PART == 1
template <> void Chosen::record(const Strip& strip, bool is_again) {
    forward.cross(strip, tape_at(tape_of(strip)), is_again);
}
#else
template <> void Chosen::cross_back(const Strip& strip, Each<Real> seeds) {
    backward.cross(strip, tape_at(tape_of(strip)).cells, seeds);
}
#endif
