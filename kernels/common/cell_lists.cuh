// Cells that a user lists, as starts or ends.
#pragma once
#include "arithmetic.cuh"

// Sorted by row and then by column. A negative one counts from the grid's end.
struct CellList {
    const Index* row_starts;  // of the rows from -rows on
    const Index* columns;
    const double* weights;
    Index rows, count;

    // The place in the list of a cell of an n x m grid, or -1.
    __device__ __forceinline__ Index find(int i, int j, int n, int m) const {
        const Index *row = row_starts + rows + i, *from_end = row - n;
        const Index first = __ldg(row), stop = __ldg(row + 1), other = __ldg(from_end), end = __ldg(from_end + 1);
        if (j >= m || (first == stop && other == end)) return -1;
#pragma unroll 1
        for (int form = 0; form < 4; ++form) {
            const Index found = search(form < 2 ? first : other, form < 2 ? stop : end, form % 2 ? j - m : j);
            if (found >= 0) return found;
        }
        return -1;
    }

private:
    __device__ __forceinline__ Index search(Index first, Index stop, int column) const {
        while (first < stop) {
            const Index middle = (first + stop) >> 1, listed = __ldg(columns + middle);
            if (listed == column) return middle;
            if (listed < column) first = middle + 1;
            else stop = middle;
        }
        return -1;
    }
};
