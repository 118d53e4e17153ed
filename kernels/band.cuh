// The rows that a band allows in each column of an n x m grid. Both limits never decrease.
// cudtw/_band.py holds the same formulas.
#pragma once
#include "job.cuh"

struct Rows {
    int first, count;

    __device__ static Rows between(int first, int last) { return {first, max(last - first + 1, 0)}; }
    __device__ int last() const { return first + count - 1; }
    __device__ bool contain(int row) const { return unsigned(row - first) < unsigned(count); }
};

struct Band {
    int n, m, radius;
    double steep, shallow;

    __device__ Band(const SweepArguments& job, int n, int m) : n(n), m(m), radius(job.radius), steep(0), shallow(0) {
        if (job.slope > 0 && m > 0) {
            steep = job.slope * (double(n) / m);
            shallow = 1 / job.slope * (double(n) / m);
        }
    }

    __device__ int first_row(int column) const {
        if (radius >= 0) return max(column - max(m - n, 0) - radius, 0);
        const double hundredths = fmax(from_start(shallow, column), from_end(steep, column));
        return int(fmax(ceil(hundredths / 100), 0.0));
    }

    __device__ int last_row(int column) const {
        if (radius >= 0) return column + min(max(n - m, 0) + radius, n - 1 - column);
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
