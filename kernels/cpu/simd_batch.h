// The pairs that are swept together, and a strip of their grids.
//
// A group of lanes shares each pair, as on a GPU: a lane takes a run of columns, and is behind its left neighbour.
// The lanes of one position in their groups lie side by side, so passing an edge on shifts a vector by that many.
#pragma once
#include "../common/band.cuh"
#include "job.h"

constexpr int NO_ROW = 1 << 30;

struct SimdBatch {
    const Job& job;
    const int pairs;  // that there is room for; lane p is the first of pair p
    Each<int> position;
    Flag exists;
    Each<Index> x, y, place, x_start, y_start;
    Each<int> x_length, y_length;  // not positive if there is nothing to sweep
    Each<int> n, m;                // of each grid
    int most_rows, columns, strips;

    explicit SimdBatch(const Job& job) : job(job), pairs(job.pairs_at_once()) {
        for (int lane = 0; lane < LANES; ++lane) lanes_of(position)[lane] = lane / pairs;
    }

    template <class Costs> void take(Index first_pair) {
        Each<int> found = 0;
        x = y = x_start = y_start = 0, x_length = y_length = 0;
        for (int pair = 0; pair < pairs && first_pair + pair < job.pair_count; ++pair) {
            const auto [in_x, in_y] = locate(job.selected ? job.selected[first_pair + pair] : first_pair + pair);
            for (int lane = pair; lane < LANES; lane += pairs) {
                lanes_of(found)[lane] = 1, lanes_of(x)[lane] = in_x, lanes_of(y)[lane] = in_y;
                lanes_of(x_start)[lane] = job.x.starts[in_x], lanes_of(x_length)[lane] = job.x.lengths[in_x];
                lanes_of(y_start)[lane] = job.y.starts[in_y], lanes_of(y_length)[lane] = job.y.lengths[in_y];
            }
        }
        exists = found != 0;
        place = job.layout == PAIRED ? x : x * job.row_places + y;
        keep(x_length > 0 && y_length > 0);
        n = Costs::extent(job, x_length, job.row_order), m = Costs::extent(job, y_length, job.column_order);
        const Flag has_cells = x_length > 0 && n > 0 && m > 0;
        n = where(has_cells, n, 0), m = where(has_cells, m, 0);
        most_rows = __builtin_reduce_max(n);

        // The strips are of even width, and a lane's columns are whole segments of a refined path, or lie in one.
        const int most_columns = max(__builtin_reduce_max(m), 1),
                  piece = min(Index(1) << job.column_order, job.columns);
        const auto parts = [&](Index size) { return int((most_columns - 1) / (job.group * size) + 1); };
        columns = parts(Index(parts(job.columns)) * piece) * piece;
        strips = parts(columns);
    }

    void keep(Flag lanes) { x_length = where(lanes, x_length, -1), y_length = where(lanes, y_length, -1); }
    Flag is_kept() const { return x_length > 0; }

private:
    struct Series {
        Index x, y;
    };
    Series locate(Index number) const {
        Index in_x = number, in_y = number;
        if (job.layout == ALL_PAIRS) in_x = number / job.y.count, in_y = number % job.y.count;
        if (job.layout == TRIANGLE) in_x = row_in_triangle(number), in_y = number - in_x * (in_x + 1) / 2;
        return {job.x.series ? job.x.series[in_x] : in_x, job.y.series ? job.y.series[in_y] : in_y};
    }
};

// Each lane's band, of either kind or none.
struct AnyBand {
    const Job& job;
    const Band<SAKOE_CHIBA> straight;
    const Band<ITAKURA> slanted;

    explicit AnyBand(const SimdBatch& simd)
        : job(simd.job), straight(job.radius >= 0 ? job.radius : NO_ROW, 0, simd.n, simd.m),
          slanted(0, job.slope, max(simd.n, 1), job.slope > 0 ? max(simd.m, 1) : 0) {}
    Each<int> first_row(Each<int> j) const { return job.slope > 0 ? slanted.first_row(j) : straight.first_row(j); }
    Each<int> last_row(Each<int> j) const { return job.slope > 0 ? slanted.last_row(j) : straight.last_row(j); }
};

// The rows that any pair of the batch needs in a strip.
inline Rows rows_of(const SimdBatch& simd, const AnyBand& band, int strip) {
    const int width = simd.job.group * simd.columns, column = strip * width, margin = simd.job.margin;
    if (strip < 0 || strip >= simd.strips) return {0, 0};
    if (!simd.job.has_band()) return {0, simd.most_rows};
    const Flag reaches = column < simd.m;
    const int first = __builtin_reduce_min(where(reaches, band.first_row(column), NO_ROW));
    const int last = __builtin_reduce_max(where(reaches, band.last_row(min(column + width, simd.m) - 1), -1));
    // One row early, so that the diagonal step into the strip's first cell crosses the seam too.
    return Rows::between(max(first - 1 - margin, 0), min(last + margin, simd.most_rows - 1));
}

struct Strip {
    const SimdBatch& simd;
    const AnyBand band;
    const int number, first_column, lag, ramp;  // the last is the steps until every lane has started
    Rows rows, previous;  // the latter of the strip before, as far as its seam is read
    const Each<int> column, delay;  // each lane's first, and its steps behind the first lane

    Strip(const SimdBatch& simd, int number)
        : simd(simd), band(simd), number(number), first_column(number * simd.job.group * simd.columns),
          lag(simd.job.lag()), ramp((simd.job.group - 1) * lag), rows(rows_of(simd, band, number)),
          previous(rows_of(simd, band, number - 1)),
          column(first_column + simd.position * simd.columns), delay(simd.position * lag) {}

    int steps() const { return rows.count > 0 ? rows.count + ramp : 0; }
    // Each lane's, or NO_ROW.
    INLINE Each<int> row_at(int step) const {
        return where(delay <= step && step - delay < rows.count, rows.first + step - delay, NO_ROW);
    }
    // Of the grid's last column among each lane's, and whether the lane has it.
    INLINE Each<int> last_k() const { return simd.m - 1 - column; }
    INLINE Flag has_last_column() const { return last_k() >= 0 && last_k() < simd.columns; }
};

// The columns of each lane that one step takes.
struct Run {
    int step, row;  // the first lane's
    int begin, end;
};

// Calls `visit(k, lanes)` for each column k that some of the flagged lanes name.
template <class Visit> INLINE inline void for_columns(Flag flag, Each<int> named, Visit visit) {
    while (const unsigned long long left = lane_bits(flag)) {
        const int k = lanes_of(named)[__builtin_ctzll(left)];
        visit(k, flag && named == k);
        flag = flag && named != k;
    }
}
