// Numbers in a matrix of the caller's: given costs, and each cell's derivative.
#pragma once
#include "../simd_batch.h"

// The matrix's rows are the points of x, and y gives the number of columns. Outside it, the nearest entry repeats.
template <class Real>
void read_matrix(const SimdBatch& simd, Each<int> row, Each<int> column, int begin, int end, Real* __restrict entries) {
    for (int lane = 0; lane < LANES; ++lane) {
        const int rows = lanes_of(simd.x_length)[lane], columns = lanes_of(simd.y_length)[lane],
                  first = lanes_of(column)[lane];
        const Index start = lanes_of(simd.x_start)[lane] + max(min(lanes_of(row)[lane], rows - 1), 0);
        const Real nothing = 0, *const own = static_cast<const Real*>(simd.job.x.points) + start * simd.job.channels;
        const Real* const from = rows > 0 ? own : &nothing;
        Index k = begin;
        for (; k < min(-first, end); ++k) entries[k * LANES + lane] = from[0];
#pragma unroll 4
        for (const Index stop = min(columns - first, end); k < stop; ++k) entries[k * LANES + lane] = from[first + k];
        for (; k < end; ++k) entries[k * LANES + lane] = from[max(columns - 1, 0)];
    }
}

template <class Real>
void write_alignment(const SimdBatch& simd, Each<int> row, Each<int> column, int begin, int end,
                     const Each<Real>* derivatives) {
    const Job& job = simd.job;
    for_lanes(row < simd.x_length, [&](int lane) {
        const Index start = lanes_of(simd.place)[lane] * job.alignment_rows + lanes_of(row)[lane];
        Real* const cells = static_cast<Real*>(job.alignment) + start * job.alignment_columns + lanes_of(column)[lane];
        const int stop = min(end, lanes_of(simd.y_length)[lane] - lanes_of(column)[lane]);
#pragma unroll 4
        for (Index k = begin; k < stop; ++k) cells[k] = lanes_of(derivatives[k])[lane];
    });
}
