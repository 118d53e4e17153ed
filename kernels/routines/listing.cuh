// Lists the columns of a matrix that have an entry within its row's cutoff, in any order. It has one row of items.
#pragma once
#include "routine.cuh"

template <class Real> struct ListColumns {
    const Real* matrix;
    Index rows, columns;
    const double* cutoffs;
    const Index* labels;        // of the columns, or null for their numbers
    unsigned long long* count;  // zeroed
    Index* listed_labels;
    Real* listed;  // (columns, rows)

    template <class Lanes> __device__ __forceinline__ void run(Index, Index first, Lanes lanes) const {
        Flag is_near = false;
#pragma unroll 4
        for (Index row = 0; row < rows; ++row)
            is_near = Flag(converted<double>(lanes.load(matrix + row * columns + first)) <= cutoffs[row]) || is_near;
        lanes.append(is_near && lanes.exist(), count, [&](int lane, Index place) {
            listed_labels[place] = labels ? labels[first + lane] : first + lane;
            for (Index row = 0; row < rows; ++row) listed[place * rows + row] = matrix[row * columns + first + lane];
        });
    }
};
