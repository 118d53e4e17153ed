// How the backward pass stores each cell's derivative, if the job has room for them.
#pragma once
#include "grid.cuh"
#include "hardware.cuh"

// A lane's COUNT columns. No store needs a branch, which would keep steps from overlapping.
template <class Real, int COUNT> struct AlignmentColumns {
    using Run = Aligned<Real, COUNT>;

    __device__ AlignmentColumns(const SweepArguments& job, const Pair& pair, int column)
        : cells(static_cast<Real*>(job.alignment) + pair.place * job.alignment_rows * job.alignment_columns + column),
          stride(job.alignment_columns) {
        const int inside = job.alignment ? pair.y_length - column : 0;
        const bool is_whole = inside >= COUNT && (Index(cells) | stride * sizeof(Real)) % alignof(Run) == 0;
        whole_rows = is_whole ? pair.x_length : 0;
#pragma unroll
        for (int k = 0; k < COUNT; ++k) single_rows[k] = !is_whole && k < inside ? pair.x_length : 0;
    }

    __device__ __forceinline__ void store(int row, const Real (&derivatives)[COUNT]) const {
        Run run, *const at = reinterpret_cast<Run*>(cells + Index(row) * stride);
#pragma unroll
        for (int k = 0; k < COUNT; ++k) run.values[k] = derivatives[k];
        if (row < whole_rows) *at = run;
#pragma unroll
        for (int k = 0; k < COUNT; ++k) {
            if (row < single_rows[k]) reinterpret_cast<Real*>(at)[k] = derivatives[k];
        }
    }

private:
    Real* const cells;
    const int stride;
    int whole_rows, single_rows[COUNT];
};

// Each lane is in a row of its own, and a store of part of a sector is slow. Here the lanes that share a sector hold
// their rows back until the leftmost of them gets there.
template <class Real, int COUNT> struct AlignmentSectors {
    __device__ AlignmentSectors(const SweepArguments& job, const Pair& pair, const Strip& strip)
        : columns(job, pair, strip.column), rows(strip.rows), delay(unsigned(strip.column) / COUNT % LANES) {}

    // For each of the strip's rows, from the last up.
    __device__ __forceinline__ void store(int row, const Real (&derivatives)[COUNT]) const {
        if constexpr (LANES == 1) {
            columns.store(row, derivatives);
        } else {
            Run run;
#pragma unroll
            for (int k = 0; k < COUNT; ++k) run.values[k] = derivatives[k];
            held(row) = run;
            release(row + delay);
        }
    }

    __device__ __forceinline__ void finish() const {
#pragma unroll 1
        for (int row = rows.first; row < rows.first + delay; ++row) release(row);
    }

private:
    using Run = Aligned<Real, COUNT>;
    static constexpr int LANES = SECTOR_BYTES % sizeof(Run) == 0 ? SECTOR_BYTES / sizeof(Run) : 1;
    struct Held {
        Run runs[LANES][WARP];
    };
    const AlignmentColumns<Real, COUNT> columns;
    const Rows rows;
    const int delay;

    __device__ static Run& held(int row) { return block_memory<Held>().runs[unsigned(row) % LANES][threadIdx.x]; }
    __device__ __forceinline__ void release(int row) const {
        constexpr int NO_ROW = 0x7fffffff;
        const Run run = held(row);
        columns.store(row <= rows.last() ? row : NO_ROW, run.values);
    }
};
