// The sweep: one strip of one grid, forward and backward. It owns the indices; rules own the arithmetic.
//
// Each lane of a group keeps Costs::COLUMNS columns in registers. Rows stream through, with each lane
// one row behind its left neighbour, so a single shuffle per row passes the edge on.
//
// A Rule gives  State, unreachable(), border(i, j), step(up, left, diag, cost) and value(state);
// for gradients Record, Mass, step(up, left, diag, cost, record) and split(record, mass) as well.
// A Costs gives Real, COLUMNS, extent(job, length), a constructor per strip and fill(row, costs);
// for gradients a Gradient type as well.
#pragma once
#include "band.cuh"
#include "group.cuh"

// The last column of a strip, stored for the strip that follows it.
template <class T> struct Seam {
    T* cells;
    Rows rows;

    __device__ T read(int row, T outside) const { return rows.contain(row) ? cells[row - rows.first] : outside; }
    __device__ void write(int row, T value) const { cells[row - rows.first] = value; }
};

// A lane's records of one strip, laid out so that a warp's accesses coalesce.
template <class Record, int COLUMNS> struct Tape {
    static constexpr bool RECORDS = true;
    Record* records;
    bool wanted;

    __device__ Record& at(int step, int k) const { return records[(Index(step) * COLUMNS + k) * WARP]; }
};

struct NoTape {
    static constexpr bool RECORDS = false;
};

// SEAMS is false when no grid of the launch is wider than one strip.
template <class Rule, class Costs, bool BANDED, bool SEAMS>
class Sweep {
public:
    using Real = typename Costs::Real;
    using State = typename Rule::State;
    static constexpr int K = Costs::COLUMNS;

    __device__ Sweep(const SweepArguments& job, const Rule& rule, const Group& group, const Pair& pair)
        : job(job), rule(rule), group(group), pair(pair),
          n(Costs::extent(job, pair.x_length)), m(Costs::extent(job, pair.y_length)),
          width(group.lanes * K), band(job, n, m) {}

    __device__ int strips() const { return n == 0 || m == 0 ? 0 : SEAMS ? (m - 1) / width + 1 : 1; }
    __device__ int first_column(int strip) const {
        const int column = strip * width + group.lane * K;
        __builtin_assume(column >= 0);  // so that a rule's border folds to constants
        return column;
    }

    __device__ Rows rows_of(int strip) const {
        if (strip < 0 || strip >= strips()) return {0, 0};
        if (!BANDED) return {0, n};
        // One row early, so that the diagonal step into the strip's first cell crosses the seam too.
        const int first = max(band.first_row(strip * width) - 1, 0);
        return Rows::between(first, band.last_row(min(strip * width + width, m) - 1));
    }

    // Returns the state of the grid's last cell, if this is its last strip.
    template <class Recorder>
    __device__ __forceinline__ State forward(int strip, State* seam_in, State* seam_out, Recorder tape) const {
        Front<Recorder> front(*this, strip, seam_in, seam_out, tape);
        const int steps = steps_for(front.rows);
        // In the steady rows every lane is busy, so rows are not tested. Taking two at a time lets a
        // row's states alternate between two sets of registers, which saves a move for each cell.
        constexpr bool STEADY = !Recorder::RECORDS;
        const int steady_end = STEADY ? group.warp_min(front.rows.count) : 0;
#pragma unroll 1
        for (int step = 0; step < steps; ++step) {
            if (STEADY && step == group.lanes - 1) {
#pragma unroll 1
                for (; step + 2 <= steady_end; step += 2) {
                    front.template advance<false>(step);
                    front.template advance<false>(step + 1);
                }
            }
            front.template advance<true>(step);
        }
        if (SEAMS) group.sync();
        return front.last_cell();
    }

    // Moves mass from the last cell, which gets `seed`, back along the recorded steps.
    // Each cell's derivative in its cost goes to `sink`.
    template <class Mass, class Record, class Sink>
    __device__ __forceinline__ void backward(int strip, Mass seed, Mass* seam_in, Mass* seam_out,
                                             Tape<Record, K> tape, Sink& sink) const {
        const Rows rows = rows_of(strip);
        const Seam<Mass> in{seam_in, rows_of(strip + 1)}, out{seam_out, rows};
        Mass below[K], to_left{}, to_corner{};
        Record ahead[K] = {};
#pragma unroll
        for (int k = 0; k < K; ++k) below[k] = k == m - 1 - first_column(strip) ? seed : Mass{};

        // The first turn only fetches: the tape is read a row ahead, to hide its latency.
#pragma unroll 1
        for (int step = steps_for(rows); step >= 0; --step) {
            const int i = rows.first + step - group.lane;
            Record records[K];
#pragma unroll
            for (int k = 0; k < K; ++k) {
                records[k] = ahead[k];
                if (rows.contain(i - 1)) ahead[k] = tape.at(step - 1, k);
            }
            Mass right = group.from_right(to_left), diag{};
            sink.pass_left(group);
            if (!rows.contain(i)) continue;
            if (group.is_last()) right = in.read(i, Mass{});

            Real derivatives[K];
#pragma unroll
            for (int k = K - 1; k >= 0; --k) {
                const auto flow = rule.split(records[k], below[k] + right);
                below[k] = flow.up + diag;
                right = flow.left;
                diag = flow.diag;
                derivatives[k] = flow.cost;
            }
            to_left = right + to_corner;
            to_corner = diag;
            if (group.is_first() && strip > 0) out.write(i, to_left);
            sink.add(group, i, derivatives);
        }
        group.sync();
    }

private:
    const SweepArguments& job;
    const Rule& rule;
    const Group& group;
    const Pair& pair;
    const int n, m, width;
    const Band band;

    __device__ int steps_for(Rows rows) const { return group.warp_max(rows.count) + group.lanes - 1; }

    // A lane's part of the wavefront: its latest row of one strip.
    template <class Recorder> struct Front {
        const Sweep& sweep;
        const int strip, column;
        const Rows rows;
        const Seam<State> in, out;
        const bool writes_seam;
        const Recorder tape;
        Costs costs;
        State row[K], corner, next_edge;
        Rows allowed[BANDED ? K : 1];

        __device__ __forceinline__ Front(const Sweep& sweep, int strip, State* seam_in, State* seam_out, Recorder tape)
            : sweep(sweep), strip(strip), column(sweep.first_column(strip)), rows(sweep.rows_of(strip)),
              in{seam_in, sweep.rows_of(SEAMS && sweep.group.is_first() ? strip - 1 : -1)}, out{seam_out, rows},
              writes_seam(SEAMS && sweep.group.is_last() && strip + 1 < sweep.strips()), tape(tape),
              costs(sweep.job, sweep.pair, column), corner(above(column - 1)), next_edge(edge(rows.first)) {
#pragma unroll
            for (int k = 0; k < K; ++k) {
                row[k] = above(column + k);
                if constexpr (BANDED) {
                    allowed[k] = Rows::between(sweep.band.first_row(column + k), sweep.band.last_row(column + k));
                }
            }
        }

        __device__ State above(int j) const {
            return rows.first == 0 ? sweep.rule.border(-1, j) : sweep.rule.unreachable();
        }

        // What lies to the left of the strip. Only the first lane's seam has rows.
        __device__ State edge(int i) const {
            __builtin_assume(i >= 0);
            return in.read(i, strip > 0 ? sweep.rule.unreachable() : sweep.rule.border(i, -1));
        }

        template <bool GUARDED> __device__ __forceinline__ void advance(int step) {
            const Rule& rule = sweep.rule;
            State left = sweep.group.from_left(row[K - 1]);
            const int i = rows.first + step - sweep.group.lane;
            if (GUARDED && !rows.contain(i)) return;
            __builtin_assume(i >= 0);
            if (sweep.group.is_first()) left = next_edge;
            next_edge = edge(i + 1);  // a row ahead, to hide the load's latency

            Real cost[K];
            costs.fill(i, cost);
            State diag = corner;
            corner = left;
#pragma unroll
            for (int k = 0; k < K; ++k) {
                if constexpr (BANDED) cost[k] = allowed[k].contain(i) ? cost[k] : infinity<Real>();
                if constexpr (Recorder::RECORDS) {
                    typename Rule::Record record;
                    left = rule.step(row[k], left, diag, cost[k], record);
                    if (tape.wanted) tape.at(step, k) = record;
                } else {
                    left = rule.step(row[k], left, diag, cost[k]);
                }
                diag = row[k];
                row[k] = left;
            }
            if (writes_seam) out.write(i, left);
        }

        // Columns past the grid's end were computed too, but feed only cells further right.
        __device__ __forceinline__ State last_cell() const {
            const int place = (sweep.m - 1) % K;
            State last = row[0];
#pragma unroll
            for (int k = 1; k < K; ++k) {
                if (k <= place) last = row[k];
            }
            last = sweep.group.from_lane(last, (sweep.m - 1) / K & (sweep.group.lanes - 1));
            return rows.count > 0 && rows.last() == sweep.n - 1 ? last : sweep.rule.unreachable();
        }
    };
};
