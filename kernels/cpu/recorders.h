// What the forward pass reports and keeps. A recorder hears of each cell's record, and of each run's states.
#pragma once
#include "simd_batch.h"

// One part of the flagged lanes' results.
template <class Real> void report(const SimdBatch& simd, Flag lanes, Each<int> part, Each<double> values) {
    const Job& job = simd.job;
    values = where(simd.is_kept(), values, not_a_number<double>());
    for (int mirrors = 0; mirrors <= job.mirrors; ++mirrors) {
        const Each<Index> at =
            (mirrors ? simd.y * job.row_places + simd.x : simd.place) * job.value_count + as<Index>(part);
        if (job.values_are_double) scatter(lanes, static_cast<double*>(job.values), at, values);
        else scatter(lanes, static_cast<Real*>(job.values), at, as<Real>(values));
    }
}

// A state's value, or its levels, as the parts before `stop`.
template <class Real, class Rule>
void report(const SimdBatch& simd, Flag lanes, Each<int> stop, const Rule& rule, const typename Rule::State& state) {
    if constexpr (Rule::LEVELS > 0) {
        if (simd.job.reports_levels) {
            for (int l = 0; l < Rule::LEVELS; ++l)
                report<Real>(simd, lanes, stop - Rule::LEVELS + l, rule.level(state, l));
            return;
        }
    }
    report<Real>(simd, lanes, stop - 1, rule.value(state));
}

struct NoTape {
    static constexpr bool RECORDS = false, STOPS = false;
    template <class... Ignored> void see(const Ignored&...) const {}
};

// One strip's records, by step.
template <class Record> struct Tape : NoTape {
    using Cell = Record;
    static constexpr bool RECORDS = true;
    Record* const cells;

    INLINE static Cell packed(const Record& record) { return record; }
};

// The value after equally many segments of both paths, which must have one length. In a TABLE, after any numbers.
template <class Real, bool TABLE> struct Prefixes : NoTape {
    template <class Rule>
    void see(const Rule& rule, const Strip& strip, Run run, const typename Rule::State* row) const {
        const Job& job = strip.simd.job;
        if ((run.row + 1) % (1 << job.row_order) != 0) return;
        const Each<int> i = strip.row_at(run.step), segments = (i + 1) >> int(job.row_order);
        const auto report_as = [&](Each<int> place, int k, Flag lanes) {
            report<Real>(strip.simd, lanes, (place + 1) * (Rule::ESTIMATES ? Rule::LEVELS : 1), rule, row[k]);
        };
        const int order = job.column_order;
        if constexpr (TABLE) {
            for (int k = 0; k < run.end; ++k) {
                const Each<int> stop = strip.column + k + 1;
                const Flag lanes = i < strip.simd.n && stop <= strip.simd.m && (stop >> order << order) == stop;
                if (anywhere(lanes)) report_as(segments * int(job.table_columns) + (stop >> order), k, lanes);
            }
        } else {
            const Each<int> wanted = (segments << order) - 1 - strip.column;
            for_columns(i < strip.simd.n && wanted >= 0 && wanted < run.end, wanted,
                        [&](int k, Flag lanes) { report_as(segments, k, lanes); });
        }
    }
};

// The totals of the cells where a path may end, in the order of cudtw._core.rule.Output.ENDS. The values are doubles.
struct Ends : NoTape {
    template <class Rule>
    INLINE void see(const Rule& rule, const Strip& strip, Run run, const typename Rule::State* row) const {
        const SimdBatch& simd = strip.simd;
        const int x_reach = simd.job.x_reach, y_reach = simd.job.y_reach;
        const Each<int> above = simd.n - 1 - strip.row_at(run.step), last = strip.last_k();
        if (!anywhere(above >= 0 && above <= x_reach)) return;
        const Each<Index> corner = simd.place * simd.job.value_count + y_reach;
        const auto report = [&](int k, Flag lanes) INLINE {
            double* const values = static_cast<double*>(simd.job.values);
            const Each<Index> at = corner + as<Index>(above - last + k);
            scatter(lanes, values, at, rule.value(row[k]));
            if constexpr (Rule::KNOWS_START)
                scatter(lanes, values + x_reach + y_reach + 1, at, as<double>(row[k].start));
        };
        for_columns(above > 0 && above <= x_reach && last >= run.begin && last < run.end, last, report);
        if (!anywhere(above == 0)) return;
        for (int k = run.begin; k < run.end; ++k) report(k, above == 0 && k <= last && last - k <= y_reach);
    }
};

// The least of those in the last row. Totals that are not negative order as their bits do.
struct LeastEnd : NoTape {
    template <class Rule>
    INLINE void see(const Rule& rule, const Strip& strip, Run run, const typename Rule::State* row) const {
        const SimdBatch& simd = strip.simd;
        const Flag is_last_row = strip.row_at(run.step) == simd.n - 1;
        if (!anywhere(is_last_row)) return;
        const Each<int> last = strip.last_k();
        Each<double> least = infinity<double>();
        for (int k = run.begin; k < run.end; ++k)
            least = where(k <= last && last - k <= int(simd.job.y_reach), lesser(rule.value(row[k]), least), least);
        Index* const values = static_cast<Index*>(simd.job.values);
        for_lanes(is_last_row, [&](int lane) {
            Index* const place = values + lanes_of(simd.place)[lane] * simd.job.value_count;
            __atomic_fetch_min(place, Index(bits_of(lanes_of(least)[lane])), __ATOMIC_RELAXED);
        });
    }
};

// Every cell's total, as in cudtw._core.rule.Output.TABLE.
template <class Real> struct Table : NoTape {
    template <class Rule>
    INLINE void see(const Rule& rule, const Strip& strip, Run run, const typename Rule::State* row) const {
        const SimdBatch& simd = strip.simd;
        const Each<int> i = strip.row_at(run.step);
        const Each<Index> first =
            simd.place * simd.job.value_count + as<Index>(i) * simd.job.table_columns + as<Index>(strip.column);
        for (int k = run.begin; k < run.end; ++k) {
            scatter(i < simd.n && strip.column + k < simd.m, static_cast<Real*>(simd.job.values), first + k,
                    as<Real>(rule.value(row[k])));
        }
    }
};

// Finds the rows in which a strip's last column is within some pair's cutoff, since the next needs no others, and ends
// the strip when no more can follow (Silva and Batista, 2016). That leaves every total within a cutoff as it was.
template <class Real> struct LiveRows : NoTape {
    static constexpr bool STOPS = true;
    const Each<Real> cutoffs;
    const Flag hands_on;
    Rows& live;

    template <class Rule>
    INLINE void see(const Rule& rule, const Strip& strip, Run run, const typename Rule::State* row) const {
        const int number = run.row - strip.ramp;
        if (run.step >= strip.ramp && anywhere(hands_on && is_within(rule, row[strip.simd.columns - 1])))
            live = Rows::between(live.count > 0 ? live.first : number, number);
    }

    template <class Rule>
    INLINE bool is_over(const Rule& rule, const Strip& strip, Run run, const typename Rule::State* row) const {
        if (run.row - strip.ramp <= strip.previous.last()) return false;
        for (int k = run.end - 1; k >= run.begin - 1; --k) {
            if (anywhere(is_within(rule, row[k]))) return false;
        }
        return true;
    }

private:
    template <class Rule> INLINE Flag is_within(const Rule& rule, const typename Rule::State& state) const {
        return as<Real>(rule.value(state)) <= cutoffs;
    }
};
