// The rows that a band allows in each column of an n x m grid. Both limits never decrease.
// cudtw/_core/band.py holds the same formulas.
#pragma once
#include "arithmetic.cuh"

struct Rows {
    int first, count;

    __device__ static Rows between(int first, int last) { return {first, max(last - first + 1, 0)}; }
    __device__ int last() const { return first + count - 1; }
    __device__ bool contain(int row) const { return unsigned(row - first) < unsigned(count); }
};

enum Banding { NO_BAND, SAKOE_CHIBA, ITAKURA };

template <Banding BANDING> struct Band {
    Each<int> n, m;
    int radius;
    Each<double> steep, shallow;

    __device__ Band(int radius, double slope, Each<int> n, Each<int> m)
        : n(n), m(m), radius(radius), steep(0), shallow(0) {
        if (BANDING == ITAKURA && anywhere(m > 0)) {
            steep = slope * (as<double>(n) / as<double>(m));
            shallow = 1 / slope * (as<double>(n) / as<double>(m));
        }
    }

    // How far a Sakoe-Chiba band reaches from the main diagonal.
    __device__ Each<int> above() const { return max(m - n, 0) + radius; }
    __device__ Each<int> below() const { return max(n - m, 0) + radius; }

    __device__ Each<int> first_row(Each<int> column) const {
        if (BANDING != ITAKURA) return max(column - above(), 0);
        const Each<double> hundredths = fmax(from_start(shallow, column), from_end(steep, column));
        return as<int>(fmax(ceil(hundredths / 100), 0.0));
    }

    __device__ Each<int> last_row(Each<int> column) const {
        if (BANDING != ITAKURA) return column + min(below(), n - 1 - column);
        const Each<double> hundredths = fmin(from_start(steep, column), from_end(shallow, column));
        return as<int>(fmin(floor(hundredths / 100), as<double>(n) - 1));
    }

private:
    // Itakura's lines are rounded to hundredths, as in tslearn. A fused multiply-add could round a tie the other way.
    __device__ static Each<double> from_start(Each<double> slope, Each<int> column) {
        return rint(slope * as<double>(column) * 100);
    }
    __device__ Each<double> from_end(Each<double> slope, Each<int> column) const {
        const Each<double> start = as<double>(n - 1) - rounded_product(slope, as<double>(m - 1));
        return rint((start + rounded_product(slope, as<double>(column))) * 100);
    }
};
