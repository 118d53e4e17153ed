// The rows that a band allows in each column of an n x m grid. Both limits never decrease.
// cudtw/_core/band.py holds the same formulas.
#pragma once
#include "hardware.cuh"
#include "job.cuh"

struct Rows {
    int first, count;

    __device__ static Rows between(int first, int last) { return {first, max(last - first + 1, 0)}; }
    __device__ int last() const { return first + count - 1; }
    __device__ bool contain(int row) const { return unsigned(row - first) < unsigned(count); }
};

enum Banding { NO_BAND, SAKOE_CHIBA, ITAKURA };

template <Banding BANDING> struct Band {
    int n, m, radius;
    double steep, shallow;

    __device__ Band(const SweepArguments& job, int n, int m) : n(n), m(m), radius(job.radius), steep(0), shallow(0) {
        if (BANDING == ITAKURA && m > 0) {
            steep = job.slope * (double(n) / m);
            shallow = 1 / job.slope * (double(n) / m);
        }
    }

    // How far a Sakoe-Chiba band reaches from the main diagonal.
    __device__ int above() const { return max(m - n, 0) + radius; }
    __device__ int below() const { return max(n - m, 0) + radius; }

    __device__ int first_row(int column) const {
        if (BANDING != ITAKURA) return max(column - above(), 0);
        const double hundredths = fmax(from_start(shallow, column), from_end(steep, column));
        return int(fmax(ceil(hundredths / 100), 0.0));
    }

    __device__ int last_row(int column) const {
        if (BANDING != ITAKURA) return column + min(below(), n - 1 - column);
        const double hundredths = fmin(from_start(steep, column), from_end(shallow, column));
        return int(fmin(floor(hundredths / 100), n - 1.0));
    }

private:
    // Itakura's lines are rounded to hundredths, as in tslearn. A fused multiply-add could round a tie the other way.
    __device__ static double from_start(double slope, int column) { return rint(slope * column * 100); }
    __device__ double from_end(double slope, int column) const {
        return rint((n - 1 - __dmul_rn(slope, m - 1) + __dmul_rn(slope, column)) * 100);
    }
};

// Which of a lane's K columns the band leaves open in a row.
template <Banding BANDING, int K> struct Mask {
    Rows allowed[K];

    __device__ __forceinline__ Mask(const Band<BANDING>& band, int column) {
#pragma unroll
        for (int k = 0; k < K; ++k) allowed[k] = Rows::between(band.first_row(column + k), band.last_row(column + k));
    }
    __device__ bool is_open(int row, int k) const { return BANDING == NO_BAND || allowed[k].contain(row); }
};

// A row's bits take a few instructions, and no register for each column.
template <int K> struct Mask<SAKOE_CHIBA, K> {
    const int first, stop;  // of the open columns in row 0, from the lane's first

    __device__ Mask(const Band<SAKOE_CHIBA>& band, int column)
        : first(-band.below() - column), stop(band.above() + 1 - column) {}
    __device__ bool is_open(int row, int k) const {
        const int lowest = max(first + row, 0);
        return run_of_bits(lowest, max(stop + row - lowest, 0)) & 1u << k;
    }
};
