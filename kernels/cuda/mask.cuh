// Which of a lane's K columns the band leaves open in a row.
#pragma once
#include "../common/band.cuh"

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
