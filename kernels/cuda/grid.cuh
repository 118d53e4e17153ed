// A pair's grid, cut into strips of columns.
#pragma once
#include "job.cuh"
#include "mask.cuh"

enum Direction { BACKWARD = -1, FORWARD = 1 };

// A strip as one lane sees it.
struct Strip {
    int number, column;  // the lane's first
    Rows rows;
};

// SEAMS is false when no grid of the launch is wider than one strip.
template <Banding BANDING, bool SEAMS = true> struct Grid {
    const int n, m, width, margin;
    const Band<BANDING> band;

    __device__ Grid(const SweepArguments& job, int n, int m, int width)
        : n(n), m(m), width(width), margin(job.margin), band(job.radius, job.slope, n, m) {}

    __device__ int strips() const { return n == 0 || m == 0 ? 0 : SEAMS ? (m - 1) / width + 1 : 1; }

    __device__ Rows rows_of(int strip) const {
        if (strip < 0 || strip >= strips()) return {0, 0};
        if (BANDING == NO_BAND) return {0, n};
        // One row early, so that the diagonal step into the strip's first cell crosses the seam too.
        const int first = max(band.first_row(strip * width) - 1 - margin, 0);
        return Rows::between(first, min(band.last_row(min(strip * width + width, m) - 1) + margin, n - 1));
    }
};
