// What cost sources have in common. The top of ../sweep.cuh says what each must add.
#pragma once
#include "../site.cuh"

// For a source that has all it needs in a row's values.
struct RowByRow {
    static constexpr int SIDE_BY_SIDE = 1;
    static constexpr bool is_unaligned = false;
    __device__ void reach(const Group&, int, Direction) const {}
    __device__ void reach(const Group&, int, int, Direction) const {}
};

// For a gradient that sums nothing in the sweep.
struct NoRowSums {
    struct RowSums {};
    __device__ void end_row(int, const RowSums&) const {}
    template <class... Ignored> __device__ void finish(const Ignored&...) const {}
};
