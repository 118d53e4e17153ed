// How a lane reads memory, and keeps arrays in registers.
#pragma once

constexpr int SECTOR_BYTES = 32;           // the least that the second-level cache takes at once
[[maybe_unused]] constexpr int SLICE = 16;  // channels of a wide point that are summed at a time

// The widest access that divides so many values.
template <class Real, int COUNT> constexpr int PIECE_OF = (COUNT & -COUNT) * sizeof(Real) < 16 ? COUNT & -COUNT
                                                                                               : 16 / sizeof(Real);

// Values that are read or written in as few accesses as possible.
template <class Real, int COUNT> struct alignas(PIECE_OF<Real, COUNT> * sizeof(Real)) Aligned {
    Real values[COUNT];
};

// Of a power of two.
__device__ inline int log2_of(int power) { return __ffs(power) - 1; }

// An index that is known only at run time would take the array out of the registers.
template <class T, int COUNT> __device__ __forceinline__ T pick(const T (&values)[COUNT], int index) {
    T picked = values[0];
#pragma unroll
    for (int k = 1; k < COUNT; ++k) {
        if (k <= index) picked = values[k];
    }
    return picked;
}
