// Which columns a step takes in a band, and which of those cells are closed.
#pragma once
#include "simd_batch.h"

class Mask {
public:
    Mask(const Job& job, Memory& memory)
        : has_band(job.has_band()), first(memory.own.take<Each<int>>(has_band * job.columns)),
          last(memory.own.take<Each<int>>(has_band * job.columns)) {
        for (Limit& limit : limits) limit.rows = memory.own.take<int>(has_band * job.columns);
    }

    void open(const Strip& strip) {
        columns = strip.simd.columns;
        const int margin = strip.simd.job.margin;
        int leaves_all = 0, enters_all = 0;
        for (int k = 0; has_band && k < columns; ++k) {
            // Cells beyond a grid's last column feed only others of their kind, so they may be open or closed.
            const Flag exists = strip.column + k < strip.simd.m;
            const Each<int> j = min(strip.column + k, strip.simd.m);
            first[k] = strip.band.first_row(j) + strip.delay, last[k] = strip.band.last_row(j) + strip.delay;
            leaves_all = max(leaves_all, __builtin_reduce_max(where(exists, last[k], -1)) + 1 + margin);
            enters_all = max(enters_all, __builtin_reduce_max(where(exists, first[k], 0)));
            limits[BEGIN].rows[k] = leaves_all, limits[OPEN_END].rows[k] = enters_all;
            limits[END].rows[k] = __builtin_reduce_min(where(exists, first[k], NO_ROW)) - margin;
            limits[OPEN_BEGIN].rows[k] = __builtin_reduce_min(where(exists, last[k], NO_ROW)) + 1;
        }
        for (Limit& limit : limits) limit.reached = 0;
    }

    // Those that are in the band, or its margin, in any lane.
    INLINE Run run(int step, int row) {
        if (!has_band) return {step, row, 0, columns};
        for (Limit& limit : limits) {
            while (limit.reached < columns && limit.rows[limit.reached] <= row) ++limit.reached;
            while (limit.reached > 0 && limit.rows[limit.reached - 1] > row) --limit.reached;
        }
        return {step, row, limits[BEGIN].reached, max(limits[BEGIN].reached, limits[END].reached)};
    }

    // Of the latest run.
    INLINE bool is_open(Run run) const {
        return !has_band || (limits[OPEN_BEGIN].reached <= run.begin && limits[OPEN_END].reached >= run.end);
    }
    INLINE Flag is_open(Run run, int k) const { return first[k] <= run.row && run.row <= last[k]; }
    template <class Real> INLINE void close(Run run, Each<Real>* costs) const {
        if (is_open(run)) return;
        const int open_begin = min(max(limits[OPEN_BEGIN].reached, run.begin), run.end);
        const auto mask = [&](int k) { costs[k] = where(is_open(run, k), costs[k], infinity<Real>()); };
        for (int k = run.begin; k < open_begin; ++k) mask(k);
        for (int k = max(limits[OPEN_END].reached, open_begin); k < run.end; ++k) mask(k);
    }

private:
    // For each column, the first lane's row at which that limit passes it. They never decrease.
    struct Limit {
        int* rows;
        int reached;
    };
    enum { BEGIN, OPEN_BEGIN, OPEN_END, END };
    const bool has_band;
    Each<int>*const first, *const last;  // the first lane's rows while each lane's column is open
    Limit limits[4];
    int columns;
};
