// A signature kernel's grid: a cell for each pair of segments, cut into 2^row_order x 2^column_order equal ones.
// SHARED neighbouring columns of a lane lie in one segment: 2^column_order, or K if that divides it.
// With LEAD = 1 both paths start with a segment of no length, so that each point is the end of one.
#pragma once
#include "source.cuh"

template <class Number, int K, int SHARED, bool REFINED, int LEADING> struct Refinement {
    static_assert(K % SHARED == 0, "a lane holds whole runs of columns");
    using Real = Number;
    using Cost = Real;
    static constexpr bool is_unaligned = false;
    static constexpr int COLUMNS = K, SEGMENTS = K / SHARED, LEAD = LEADING;
    const int row_order, first_segment;
    const bool starts_segment;  // a lane that does not lies within the segment of its left neighbour

    __device__ static int extent(const SweepArguments& job, int length, bool of_x) {
        return length > 0 ? (length - 1 + LEAD) << (of_x ? job.row_order : job.column_order) : 0;
    }
    __device__ Refinement(const SweepArguments& job, const Strip& strip)
        : row_order(REFINED ? job.row_order : 0), first_segment(strip.column >> (REFINED ? job.column_order : 0)),
          starts_segment(!REFINED || SEGMENTS > 1 || first_segment << job.column_order == strip.column) {}

    __device__ int segment_of(int row) const { return row >> row_order; }
    __device__ bool is_top(int row) const { return segment_of(row) << row_order == row; }

    __device__ __forceinline__ static void spread(const Real (&increments)[SEGMENTS], Real (&cells)[K]) {
#pragma unroll
        for (int k = 0; k < K; ++k) cells[k] = increments[k / SHARED];
    }

    // The reverse of `spread`: from right to left and then upward, so the cut into lanes changes no bit.
    struct Gathered {
        Real sums[SEGMENTS] = {};

        // True if the sums are now whole, and this lane's to pass on. `partial` travels leftward within a segment.
        __device__ __forceinline__ bool add(const Refinement& cells, int row, const Real (&derivatives)[K],
                                            Real& partial) {
#pragma unroll
            for (int s = 0; s < SEGMENTS; ++s) {
                Real sum = derivatives[s * SHARED + SHARED - 1];
                if (REFINED && SEGMENTS == 1) sum += partial;
#pragma unroll
                for (int k = SHARED - 2; k >= 0; --k) sum += derivatives[s * SHARED + k];
                if (REFINED && SEGMENTS == 1) partial = cells.starts_segment ? 0 : sum;
                sums[s] = cells.is_top(row + 1) ? sum : sums[s] + sum;
            }
            return cells.starts_segment && cells.is_top(row);
        }
    };
};
