// What the forward pass keeps besides its value. A recorder hears of each row's records and states.
#pragma once
#include "job.cuh"

enum Keeping { NOTHING, TAPE, CHECKPOINTS, PREFIXES, PREFIX_TABLE, ENDS, LEAST_END, STEPS, TABLE, LEAST_EDGE };

struct NoTape {
    using Record = char;
    static constexpr bool RECORDS = false;
    __device__ void write(int, const Record*) const {}
    template <class... Ignored> __device__ void see(const Ignored&...) const {}
    template <class... Ignored> __device__ void see_last_row(const Ignored&...) const {}  // of a strip, after its sweep
};

// The value after equally many segments of both paths, which must have one length. In a TABLE, after any numbers.
template <class Real, bool TABLE> struct Prefixes : NoTape {
    const SweepArguments& job;
    const Pair& pair;

    __device__ Prefixes(const SweepArguments& job, const Pair& pair) : job(job), pair(pair) {}

    template <class Rule, int K>
    __device__ __forceinline__ void see(const Rule& rule, int i, int column,
                                        const typename Rule::State (&row)[K]) const {
        const int segments = (i + 1) >> job.row_order, order = job.column_order;
        if (segments << job.row_order != i + 1) return;
        if constexpr (TABLE) {
#pragma unroll 1
            for (int stop = column + 1; stop <= min(column + K, (pair.y_length - 1) << order); ++stop) {
                if (stop >> order << order == stop)
                    report(rule, segments * job.table_columns + (stop >> order), pick(row, stop - 1 - column));
            }
        } else {
            const int wanted = (segments << order) - 1 - column;
            if (wanted >= 0 && wanted < K) report(rule, segments, pick(row, wanted));
        }
    }

private:
    template <class Rule>
    __device__ __forceinline__ void report(const Rule& rule, int place, const typename Rule::State& state) const {
        if constexpr (Rule::ESTIMATES) {
            for (int l = 0; l < Rule::LEVELS; ++l)
                pair.report_part<Real>(job, place * Rule::LEVELS + l, rule.level(state, l));
        } else {
            pair.report_part<Real>(job, place, rule.value(state));
        }
    }
};

// The totals of the cells where a path may end, in the order of cudtw._core.job.Output.ENDS. The values are doubles.
struct Ends : NoTape {
    double* const corner;
    const int last_row, last_column, x_reach, y_reach;

    __device__ Ends(const SweepArguments& job, const Pair& pair)
        : corner(static_cast<double*>(job.values) + pair.place * job.value_count + job.y_reach),
          last_row(pair.x_length - 1), last_column(pair.y_length - 1), x_reach(job.x_reach), y_reach(job.y_reach) {}

    template <class Rule, int K>
    __device__ __forceinline__ void see(const Rule& rule, int i, int column,
                                        const typename Rule::State (&row)[K]) const {
        const int above = last_row - i, last = last_column - column;
        if (above > x_reach || last < 0 || last - y_reach >= K) return;
        if (above > 0) {
            if (last < K) report(rule, corner + above, pick(row, last));
            return;
        }
#pragma unroll
        for (int k = 0; k < K; ++k) {
            if (unsigned(last - k) <= unsigned(y_reach)) report(rule, corner - last + k, row[k]);
        }
    }

private:
    template <class Rule>
    __device__ __forceinline__ void report(const Rule& rule, double* place, const typename Rule::State& end) const {
        *place = rule.value(end);
        if constexpr (Rule::KNOWS_START) place[x_reach + y_reach + 1] = end.start;
    }
};

// The least of those in the last row, without a band. Totals that are not negative order as their bits do.
struct LeastEnd : NoTape {
    Index* const place;
    const int last_column, y_reach;

    __device__ LeastEnd(const SweepArguments& job, const Pair& pair)
        : place(static_cast<Index*>(job.values) + pair.place * job.value_count),
          last_column(pair.y_length - 1), y_reach(job.y_reach) {}

    template <class Rule, int K>
    __device__ __forceinline__ void see_last_row(const Rule& rule, int column,
                                                 const typename Rule::State (&row)[K]) const {
        if (column > last_column) return;
        auto least = rule.unreachable();
#pragma unroll
        for (int k = 0; k < K; ++k) {
            if (unsigned(last_column - column - k) <= unsigned(y_reach)) least = lesser(row[k], least);
        }
        atomicMin(place, Index(bits_of(rule.value(least))));
    }
};

// Every cell's total, as in cudtw._core.rule.Output.TABLE.
template <class Real> struct Table : NoTape {
    Real* const cells;
    const Index stride;
    const int columns;

    __device__ Table(const SweepArguments& job, const Pair& pair)
        : cells(static_cast<Real*>(job.values) + pair.place * job.value_count), stride(job.table_columns),
          columns(pair.y_length) {}

    template <class Rule, int K>
    __device__ __forceinline__ void see(const Rule& rule, int i, int column,
                                        const typename Rule::State (&row)[K]) const {
#pragma unroll
        for (int k = 0; k < K; ++k) {
            if (column + k < columns) cells[i * stride + column + k] = rule.value(row[k]);
        }
    }
};

// The least total in a lane's last column of one strip.
template <class Real> struct LeastEdge : NoTape {
    mutable Real least = infinity<Real>();

    template <class Rule, int K>
    __device__ __forceinline__ void see(const Rule& rule, int, int, const typename Rule::State (&row)[K]) const {
        least = lesser(Real(rule.value(row[K - 1])), least);
    }
};
template <class Recorder> constexpr bool ABANDONS = false;
template <class Real> constexpr bool ABANDONS<const LeastEdge<Real>> = true;

// For a Keeping without a tape.
template <Keeping KEEPING, class Real> __device__ auto recorder_for(const SweepArguments& job, const Pair& pair) {
    if constexpr (KEEPING == PREFIXES || KEEPING == PREFIX_TABLE)
        return Prefixes<Real, KEEPING == PREFIX_TABLE>(job, pair);
    else if constexpr (KEEPING == ENDS) return Ends(job, pair);
    else if constexpr (KEEPING == LEAST_END) return LeastEnd(job, pair);
    else if constexpr (KEEPING == TABLE) return Table<Real>(job, pair);
    else if constexpr (KEEPING == LEAST_EDGE) return LeastEdge<Real>{};
    else return NoTape{};
}
