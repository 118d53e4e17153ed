// The sweep: one strip of one grid, forward and backward. It owns the indices; rules own the arithmetic.
//
// Each lane of a group keeps Costs::COLUMNS columns in registers. Rows stream through, with each lane
// one row behind its left neighbour, so a single shuffle per step passes the edge on.
//
// rules/rule.cuh says what a Rule gives.
// A Costs gives Real, Cost, COLUMNS, extent(job, length, of_x), a constructor per strip, the ROW_VALUES addresses
// source(row, v) that a row reads, reach(group, row, direction), which the whole warp calls before each step,
// and fill(row, values, costs); for gradients a Gradient type as well. Unless a lane `is_unaligned`, each SIDE_BY_SIDE
// of those values are one aligned piece of memory.
#pragma once
#include "../rules/rule.cuh"
#include "seams.cuh"
#include "site.cuh"
#include "tape.cuh"

// What a step must test: whether the lane has a row at all, which cells the band closes, or nothing.
enum Care { ROWS, CELLS, NO_CARE };

// With STAGED, what the costs read for each row is copied ahead.
template <class Rule, class Costs, Banding BANDING, bool SEAMS, bool STAGED>
class Sweep {
public:
    using Real = typename Costs::Real;
    using State = typename Rule::State;
    static constexpr int K = Costs::COLUMNS;
    const Grid<BANDING, SEAMS> grid;
    const Strip strip;
    Costs costs;
    typename Rule::template InStrip<Site<K, BANDING != NO_BAND>> local_rule;

    __device__ static Grid<BANDING, SEAMS> grid_of(const SweepArguments& job, const Group& group, const Pair& pair) {
        return {job, Costs::extent(job, pair.x_length, true), Costs::extent(job, pair.y_length, false),
                group.lanes * K};
    }

    __device__ __forceinline__ Sweep(const SweepArguments& job, const Rule& rule, const Group& group, const Pair& pair,
                                     int number)
        : grid(grid_of(job, group, pair)), strip{number, first_column(group, number), grid.rows_of(number)},
          costs(job, pair, strip), local_rule({job, pair, strip, grid.n, grid.m}, grid.band), rule(rule),
          group(group) {}

    __device__ bool is_last() const { return strip.number == grid.strips() - 1; }
    // For all groups of the warp, in whole chunks.
    template <int CHUNK> __device__ int steps() const {
        return (warp_max(strip.rows.count) + group.lanes - 2) / CHUNK * CHUNK + CHUNK;
    }

    // The forward pass, from the step `begin`. Any but the first needs `latest` set from a checkpoint.
    template <class Seams, class Recorder> struct Front {
        static constexpr Direction DIRECTION = FORWARD;
        static constexpr int CHUNK = Seams::CHUNK;
        static constexpr bool LOOKS_AHEAD = STAGED;
        // Beside other rules a mask costs too little to repay one more loop.
        static constexpr bool SKIPS_MASKS = BANDING != NO_BAND && Rule::IS_BRIEF && !STAGED;
        Sweep& sweep;
        Seams seams;
        const Recorder tape;
        Checkpoint<State, K> latest;
        const Mask<BANDING, K> mask;

        __device__ __forceinline__ Front(Sweep& sweep, Seams given, Recorder tape, int begin = 0)
            : sweep(sweep), seams(given), tape(tape), mask(sweep.grid.band, sweep.strip.column) {
            const Strip& strip = sweep.strip;
            seams.open(sweep.group, strip.rows, sweep.grid.rows_of(SEAMS ? strip.number - 1 : -1),
                       SEAMS && strip.number + 1 < sweep.grid.strips(), strip.rows.first + begin, *this);
            latest.corner = above(strip.column - 1);
#pragma unroll
            for (int k = 0; k < K; ++k) latest.row[k] = above(strip.column + k);
            if constexpr (Rule::EDITS) sweep.local_rule.begin_at(max(sweep.row_at(begin), strip.rows.first));
        }

        __device__ State above(int j) const {
            return sweep.strip.rows.first == 0 ? sweep.border(-1, j) : sweep.rule.unreachable();
        }
        __device__ State outside(int i) const {
            __builtin_assume(i >= 0);  // so that a rule's border folds to constants
            return sweep.strip.number > 0 ? sweep.rule.unreachable() : sweep.border(i, -1);
        }
        __device__ void leaves(int, State) const {}
        __device__ __forceinline__ void request(int chunk) const { sweep.template request_rows<CHUNK>(chunk); }

        template <Care CARE> __device__ __forceinline__ void advance(int chunk, int place) {
            // A shuffle that is not used would stay as a branch.
            constexpr int SPARED = SPARES_LAST_ROW && CARE != ROWS ? Rule::LAST_ROW_BYTES : 0;
            State left = sweep.group.template from_left<SPARED>(latest.row[K - 1]);
            const int i = sweep.row_at(chunk + place);
            sweep.costs.reach(sweep.group, i, DIRECTION);
            if (CARE == ROWS && !sweep.strip.rows.contain(i)) return;
            __builtin_assume(i >= 0);
            const State edge = seams.take(place, i, *this);
            if (sweep.group.is_first()) left = edge;

            Real values[Costs::ROW_VALUES];
            typename Costs::Cost cost[K];
            sweep.template read_row<CHUNK>(chunk, place, values);
            sweep.costs.fill(i, values, cost);
            if constexpr (MAY_FAIL<Costs>) note_failure<CARE>(i, cost);
            if constexpr (Rule::EDITS) sweep.local_rule.enter(i);
            State diag = latest.corner;
            latest.corner = left;
            typename Recorder::Record records[K];
#pragma unroll
            for (int k = 0; k < K; ++k) {
                const bool is_closed = BANDING != NO_BAND && CARE != NO_CARE && !mask.is_open(i, k);
                if (is_closed && !Rule::IS_BRIEF) cost[k] = infinity<typename Costs::Cost>();
                const Place at = place_of<CARE>(i, k);
                if constexpr (Recorder::RECORDS) left = sweep.step(at, latest.row[k], left, diag, cost[k], records[k]);
                else left = sweep.step(at, latest.row[k], left, diag, cost[k]);
                // Its cost stays fused into the step, so a cell has the same bits with and without a mask.
                // A sum, unlike a choice, also spares the pipe that takes the minimums.
                if constexpr (Rule::EDITS) left = where(is_closed, sweep.rule.unreachable(), left);
                else if constexpr (Rule::IS_BRIEF)
                    if (is_closed) left += sweep.rule.unreachable();
                diag = latest.row[k];
                latest.row[k] = left;
            }
            tape.write(chunk + place, records);
            tape.see(sweep.rule, i, sweep.strip.column, latest.row);
            seams.give(sweep.group, place, i, left, *this);
        }

        // In a closed cell a NaN is only put out of the way.
        template <Care CARE, class Cost> __device__ __forceinline__ void note_failure(int i, Cost (&cost)[K]) const {
            Cost sum = 0;  // which is twice as fast as comparing each
#pragma unroll
            for (int k = 0; k < K; ++k) {
                if (CARE != NO_CARE && !mask.is_open(i, k)) cost[k] = 0;
                sum = k > 0 ? sum + cost[k] : cost[k];
            }
            if (sum != sum) *sweep.costs.failure = true;
        }

        // Of the whole grid, if this is its last strip. Columns past its end feed only cells further right.
        __device__ __forceinline__ State last_cell() const {
            const int m = sweep.grid.m;
            const State last = sweep.group.from_lane(sweep.reportable(pick(latest.row, (m - 1) % K)),
                                                     (m - 1) / K & (sweep.group.lanes - 1));
            const Rows rows = sweep.strip.rows;
            return rows.count > 0 && rows.last() == sweep.grid.n - 1 ? last : sweep.rule.unreachable();
        }
    };

    // The backward pass. It moves adjoint from the last cell, which gets `seed`, along the recorded steps,
    // and hands each cell's derivative in its cost to the sink.
    template <class Seams, class Recorder, class Sink> struct Backward {
        using Adjoint = decltype(Rule::Flow::up);
        using Diagonal = decltype(Rule::Flow::diag);
        using Carry = typename Sink::Carry;
        static constexpr Direction DIRECTION = BACKWARD;
        static constexpr int CHUNK = Seams::CHUNK;
        static constexpr bool LOOKS_AHEAD = true, SKIPS_MASKS = false;
        Sweep& sweep;
        Seams seams;
        Recorder tape;
        Sink& sink;
        const Rows continued;  // in the strip to the left
        Adjoint below[K];
        Diagonal to_corner{};
        Carry carry{};

        __device__ __forceinline__ Backward(Sweep& sweep, Seams given, Recorder tape, Sink& sink, Real seed)
            : sweep(sweep), seams(given), tape(tape), sink(sink),
              continued(sweep.grid.rows_of(sweep.strip.number - 1)) {
            const Strip& strip = sweep.strip;
            seams.open(sweep.group, strip.rows, sweep.grid.rows_of(strip.number + 1), strip.number > 0,
                       strip.rows.last(), *this);
#pragma unroll
            for (int k = 0; k < K; ++k) below[k] = Adjoint{k == sweep.grid.m - 1 - strip.column ? seed : 0};
        }

        __device__ Carry outside(int) const { return {}; }
        __device__ void leaves(int i, const Carry& last) const {
            if (!continued.contain(i)) sink.end_row(i, last);
        }
        __device__ __forceinline__ void request(int chunk) const {
            tape.template request<CHUNK>(chunk);
            if constexpr (Sink::READS_ROWS || Rule::SPLITS_BY_COST) sweep.template request_rows<CHUNK>(chunk);
        }

        // Every cell adds up its adjoint in the same order, so the cut into lanes and strips changes no bit.
        template <Care CARE> __device__ __forceinline__ void advance(int chunk, int place) {
            const Carry from_right = sweep.group.from_right(carry);
            const int i = sweep.row_at(chunk + place);
            sweep.costs.reach(sweep.group, i, DIRECTION);
            if (CARE == ROWS && !sweep.strip.rows.contain(i)) return;
            const Carry edge = seams.take(place, i, *this);
            carry = from_right;
            if (sweep.group.is_last()) carry = edge;

            typename Rule::Record records[K];
            tape.template read<CHUNK>(chunk, place, records);
            Real values[Costs::ROW_VALUES] = {}, derivatives[K], cost[K];
            Diagonal diag{};
            if constexpr (Rule::SPLITS_BY_COST) {
                sweep.template read_row<CHUNK>(chunk, place, values);
                sweep.costs.fill(i, values, cost);
            }
            below[K - 1] = below[K - 1] + carry.diag;
#pragma unroll
            for (int k = K - 1; k >= 0; --k) {
                typename Rule::Flow flow;
                const Place at = place_of<CARE>(i, k);
                if constexpr (Rule::SPLITS_BY_COST) flow = sweep.split(at, records[k], below[k], carry.left, cost[k]);
                else flow = sweep.split(at, records[k], below[k], carry.left);
                sink.see(sweep.rule, records[k], flow);
                below[k] = k == K - 1 ? flow.up : flow.up + diag;
                carry.left = flow.left;
                diag = flow.diag;
                derivatives[k] = flow.cost;
            }
            carry.diag = to_corner;
            to_corner = diag;
            if constexpr (Sink::READS_ROWS && !Rule::SPLITS_BY_COST)
                sweep.template read_row<CHUNK>(chunk, place, values);
            sink.add(i, values, derivatives, carry);
            seams.give(sweep.group, place, i, carry, *this);
        }
    };

    // What a rule records once for each column goes in the last step of a whole tape, in which no lane has a row.
    template <class Tape>
    __device__ __forceinline__ void keep_columns(const SweepArguments& job, const Tape& tape) const {
        if constexpr (Rule::RECORDS_COLUMNS && Tape::RECORDS) tape.write(job.tape_steps - 1, local_rule.column_records);
    }
    template <class Tape> __device__ __forceinline__ void recall_columns(const SweepArguments& job, const Tape& tape) {
        if constexpr (Rule::RECORDS_COLUMNS) tape.read_now(job.tape_steps - 1, local_rule.column_records);
    }

    // Takes a Front or a Backward through the steps from `begin` up to `end`, which are whole chunks.
    template <class Pass> __device__ __forceinline__ void run(Pass& pass, int begin, int end) const {
        constexpr int CHUNK = Pass::CHUNK, STRIDE = Pass::DIRECTION * CHUNK;
        const Rows chunks = Rows::between(begin, end - CHUNK);
        // In the steady chunks every lane is busy, so rows are not tested.
        const Rows steady = Rows::between(max(begin, group.lanes - 1),
                                          min(end, warp_min(strip.rows.count) - SPARES_LAST_ROW) - CHUNK);
        const Rows open = Pass::SKIPS_MASKS ? open_chunks<CHUNK>(steady) : Rows{0, 0};
        int chunk = Pass::DIRECTION == FORWARD ? chunks.first : chunks.last();
#pragma unroll 1
        for (int ahead = 0; Pass::LOOKS_AHEAD && ahead < CHUNKS_AHEAD; ++ahead)
            look_ahead(pass, chunks, chunk + ahead * STRIDE);
#pragma unroll 1
        while (chunks.contain(chunk)) {
#pragma unroll 1
            for (; HAS_STEADY_LOOP && steady.contain(chunk) && !open.contain(chunk); chunk += STRIDE)
                take_chunk<CELLS>(pass, chunks, chunk);
            if constexpr (Pass::SKIPS_MASKS) {
#pragma unroll 1
                for (; open.contain(chunk); chunk += STRIDE) take_chunk<NO_CARE>(pass, chunks, chunk);
                if (steady.contain(chunk)) continue;
            }
            if (!chunks.contain(chunk)) break;
            take_chunk<ROWS>(pass, chunks, chunk);
            chunk += STRIDE;
        }
        if (SEAMS) group.sync();
    }

private:
    const Rule& rule;
    const Group& group;

    // Beside a larger state, testing the rows costs nothing, and a second loop would take seconds to compile.
    static constexpr bool HAS_STEADY_LOOP = sizeof(State) <= 256;
    // Whether the steady chunks leave out the last row.
    static constexpr bool SPARES_LAST_ROW = Rule::RECORDS_COLUMNS && BANDING == NO_BAND;

    template <Care CARE> __device__ __forceinline__ static Place place_of(int i, int k) {
        return {i, k, CARE == ROWS || !SPARES_LAST_ROW};
    }
    __device__ __forceinline__ State border(int i, int j) const {
        if constexpr (Rule::EDITS) return local_rule.border(rule, i, j);
        else return rule.border(i, j);
    }
    __device__ __forceinline__ State reportable(const State& last) const {
        if constexpr (Rule::KEEPS_VALUE) return local_rule.reportable(last);
        else return Rule::reportable(last);
    }
    template <class... Cell> __device__ __forceinline__ State step(Place place, Cell&&... cell) const {
        if constexpr (Rule::KNOWS_CELLS) return local_rule.step(place, cell...);
        else if constexpr (Rule::ALTERNATES) return rule.step(cell..., place.k);
        else return rule.step(cell...);
    }
    template <class... Cell> __device__ __forceinline__ auto split(Place place, const Cell&... cell) {
        if constexpr (Rule::KNOWS_CELLS) return local_rule.split(place, cell...);
        else return rule.split(cell...);
    }

    __device__ static int first_column(const Group& group, int strip) {
        const int column = (strip * group.lanes + group.lane) * K;
        __builtin_assume(column >= 0);
        return column;
    }
    __device__ int row_at(int step) const { return strip.rows.first + step - group.lane; }

    // Those of the steady chunks in which no lane of the warp has a closed cell.
    template <int CHUNK> __device__ __forceinline__ Rows open_chunks(Rows steady) const {
        const int last = max(grid.m - 1, 0), step = -row_at(0);
        const int begin = warp_max(grid.band.first_row(min(strip.column + K - 1, last)) + step);
        const int end = warp_min(grid.band.last_row(min(strip.column, last)) + step + 1);
        return Rows::between(max(begin, steady.first), min(end - CHUNK, steady.last()));
    }

    template <class Pass> __device__ __forceinline__ static void look_ahead(Pass& pass, Rows chunks, int chunk) {
        if (chunks.contain(chunk)) pass.request(chunk);
        commit_copies<CHUNKS_AHEAD>();
    }

    template <Care CARE, class Pass>
    __device__ __forceinline__ void take_chunk(Pass& pass, Rows chunks, int chunk) const {
        constexpr int CHUNK = Pass::CHUNK;
        if constexpr (Pass::LOOKS_AHEAD) look_ahead(pass, chunks, chunk + CHUNKS_AHEAD * Pass::DIRECTION * CHUNK);
        pass.seams.receive(group, chunk, pass);
        // Several steps at a time let a row's states alternate between two sets of registers, which saves a move
        // for each cell, and let the next step's costs be computed while this one waits.
        // A lone warp is fastest with a whole chunk at a time, unless that is a lot of code.
        constexpr int MOST = STAGED && K > 4 ? 2 : Rule::KNOWS_CELLS ? 4 : LONGEST_CHUNK;
        constexpr int TOGETHER = CARE == ROWS || sizeof(State) > 32 ? 1 : MOST;
#pragma unroll TOGETHER
        for (int turn = 0; turn < CHUNK; ++turn)
            pass.template advance<CARE>(chunk, Pass::DIRECTION == FORWARD ? turn : CHUNK - 1 - turn);
        pass.seams.send(group, chunk, pass);
    }

    // Each lane reads a row of its own, so every access is a transaction, however wide.
    static constexpr int WIDTH = Costs::SIDE_BY_SIDE, PIECES = Costs::ROW_VALUES / WIDTH;
    using Piece = Aligned<Real, WIDTH>;

    __device__ const Piece* piece_at(int row, int piece) const {
        return reinterpret_cast<const Piece*>(costs.source(row, piece * WIDTH));
    }

    template <int CHUNK> __device__ __forceinline__ void request_rows(int chunk) const {
        if constexpr (STAGED) {
            using Ring = Lookahead<Piece, PIECES, CHUNK>;
            const auto row = [&](int step) { return max(min(row_at(step), strip.rows.last()), strip.rows.first); };
            const auto piece = [&](int step, int p) { return piece_at(row(step), p); };
            if (!costs.is_unaligned) Ring::template request<Piece, (PIECES > 1)>(chunk, piece);
            else Ring::template request<Real>(chunk, [&](int step, int v) { return costs.source(row(step), v); });
        }
    }

    template <int CHUNK>
    __device__ __forceinline__ void read_row(int chunk, int place, Real (&values)[Costs::ROW_VALUES]) const {
        Piece pieces[PIECES];
        if constexpr (STAGED) {
            Lookahead<Piece, PIECES, CHUNK>::read(chunk, place, pieces);
        } else if (!costs.is_unaligned) {
#pragma unroll
            for (int p = 0; p < PIECES; ++p) pieces[p] = read_only(piece_at(row_at(chunk + place), p));
        } else {
#pragma unroll
            for (int v = 0; v < Costs::ROW_VALUES; ++v)
                pieces[v / WIDTH].values[v % WIDTH] = __ldg(costs.source(row_at(chunk + place), v));
        }
#pragma unroll
        for (int v = 0; v < Costs::ROW_VALUES; ++v) values[v] = pieces[v / WIDTH].values[v % WIDTH];
    }
};
