// A best path: the tape of a few bits a cell that the forward pass leaves, and the walk back along it.
#pragma once
#include "../rules/hard_min.cuh"
#include "recorders.h"

template <class Rule> struct StepTape : NoTape {
    static constexpr int BITS = STEP_BITS<Rule>;
    struct Cell {
        LaneBits bits[BITS];
    };
    static constexpr bool RECORDS = true;
    Cell* const cells;

    INLINE static Cell packed(Each<Step> steps) {
        Cell cell;
#pragma unroll
        for (int bit = 0; bit < BITS; ++bit) cell.bits[bit] = lane_bits((steps & Step(1 << bit)) != 0);
        return cell;
    }

    // It never leaves the strip's rows, even where no path exists and the steps mean nothing.
    void walk(const Strip& strip) const {
        const SimdBatch& simd = strip.simd;
        const int columns = simd.columns, width = simd.job.group * columns;
        for_lanes(simd.is_kept() && simd.position == 0, [&](int pair) {
            const Index place = lanes_of(simd.place)[pair];
            Span* const spans = simd.job.spans + simd.job.span_starts[place];
            Cursor at = simd.job.cursors[place];
            while (strip.rows.contain(at.row) && unsigned(at.column - strip.first_column) < unsigned(width)) {
                const int position = (at.column - strip.first_column) / columns, lane = position * simd.pairs + pair;
                const Index step = at.row - strip.rows.first + position;
                const Cell cell = cells[step * columns + (at.column - strip.first_column) % columns];
                Step taken = 0;
#pragma unroll
                for (int bit = 0; bit < BITS; ++bit) taken |= Step(cell.bits[bit] >> lane & 1) << bit;
                Rule::retrace(taken, at, [&](int row, Span span) { spans[row] = span; });
            }
            simd.job.cursors[place] = at;
        });
    }
};

// Without the rows that every walk has left behind. Another thread may be walking, but cursors only ever go back.
inline Rows down_to_walks(const Strip& strip) {
    int last = -1;
    for_lanes(strip.simd.is_kept() && strip.simd.position == 0, [&](int pair) {
        const volatile Cursor& at = strip.simd.job.cursors[lanes_of(strip.simd.place)[pair]];
        if (at.column >= strip.first_column) last = max(last, int(at.row));
    });
    return Rows::between(strip.rows.first, min(last, strip.rows.last()));
}
