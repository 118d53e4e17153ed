// The ways in which a tile adds a slice to its squares. Each gives the type of a Sum, and how it stages a Group.
//
// Tensor cores can only multiply. A sum of products has an error in proportion to the lengths of its factors, so one
// that leaves less than the LEAST_SHARE of those is taken again, `Directly`.
#pragma once
#include "tile.cuh"

// Any term, with no tensor core. If the sum IS_LONG and in float, each slice is summed apart, which keeps its digits.
template <class Number, bool IS_LONG> struct Directly {
    using Sum = Number;
    static constexpr bool BY_SLICES = IS_LONG && sizeof(Sum) < sizeof(double);
    using Quad = Aligned<Sum, QUAD>;
    static constexpr bool MULTIPLIES = false, SCALES = false;
    struct Group {
        Quad quads[QUAD][SQUARE + 2];  // the two more spread a write over the banks
    };

    template <bool> __device__ __forceinline__ static void stage(const Quads<Sum>& values, Group& group) {
        unrolled<2, QUAD>([&](int which, int k) { of_own_row(group, threadIdx.x % QUAD, which).values[k] = values[which][k]; });
    }

    // Of the squares among those bits. `adder(r, c)` gives a function add(which, k, sum, of_tall, of_wide).
    template <class Tile, class Staged, class Adder>
    __device__ __forceinline__ static void multiply(Staged& staged, typename Tile::template Sums<Sum>& sums,
                                                    unsigned squares, Adder adder) {
        unrolled<Tile::TALL, Tile::WIDE>([&](int r, int c) {
            if (!(squares & Tile::bit(r, c))) return;
            const auto add = adder(r, c);
            Quads<Sum> parts;
            unrolled<2, QUAD>([&](int which, int k) { parts[which][k] = BY_SLICES ? 0 : sums[r][c][which][k]; });
            constexpr int TOGETHER = Tile::WARPS == 1 ? QUAD : 1;
#pragma unroll TOGETHER
            for (int quad = 0; quad < QUAD; ++quad) {
                Quad tall[2], wide[QUAD];
                unrolled<2>([&](int which) { tall[which] = of_own_row(staged.tall[Tile::tall_group(r)], quad, which); });
                unrolled<QUAD>([&](int k) { wide[k] = of_own_column(staged.wide[Tile::wide_group(c)], quad, k); });
                unrolled<QUAD>([&](int inner) {
                    unrolled<2, QUAD>([&](int which, int k) {
                        parts[which][k] = add(which, k, parts[which][k], tall[which].values[inner], wide[k].values[inner]);
                    });
                });
            }
            unrolled<2, QUAD>([&](int which, int k) {
                sums[r][c][which][k] = BY_SLICES ? sums[r][c][which][k] + parts[which][k] : parts[which][k];
            });
        });
    }

private:
    __device__ static Quad& of_own_row(Group& group, int quad, int which) {
        return group.quads[quad][which * 8 + threadIdx.x / QUAD];
    }
    __device__ static Quad& of_own_column(Group& group, int quad, int k) {
        return group.quads[quad][k / 2 * 8 + threadIdx.x % QUAD * 2 + k % 2];
    }
};

// A branch for each square would keep their products from overlapping, so there is code for each number of rows.
template <class Arithmetic> struct OnTensorCores {
    static constexpr bool MULTIPLIES = true;

    template <class Tile, int ROWS = Tile::TALL, class Staged, class Sums>
    __device__ __forceinline__ static void multiply(const Tile& tile, const Staged& staged, Sums& sums) {
        if (tile.has_row(ROWS - 1)) Arithmetic::template multiply_rows<ROWS>(tile, staged, sums);
        else if constexpr (ROWS > 1) multiply<Tile, ROWS - 1>(tile, staged, sums);
    }
};

// A product in double has digits to spare for points in float.
struct InDoubles : OnTensorCores<InDoubles> {
    using Sum = double;
    static constexpr bool SCALES = false;
    template <class Real> static constexpr Sum LEAST_SHARE = sizeof(Real) < sizeof(Sum) ? 0x1p-20 : 0x1p-3;
    static constexpr Sum LEAST_SQUARE = 0, MOST_SQUARE = 0x1p1020;  // of a factor's length
    struct Group {
        Aligned<Sum, 2> rows[QUAD][WARP];
    };

    template <bool> __device__ __forceinline__ static void stage(const Quads<Sum>& values, Group& group) {
        unrolled<QUAD>([&](int k) { group.rows[k][threadIdx.x] = {{values[0][k], values[1][k]}}; });
    }

    template <int ROWS, class Tile, class Staged, class Sums>
    __device__ __forceinline__ static void multiply_rows(const Tile& tile, const Staged& staged, Sums& sums) {
        Aligned<Sum, 2> tall[ROWS][QUAD];
        unrolled<ROWS, QUAD>([&](int r, int k) { tall[r][k] = staged.tall[Tile::tall_group(r)].rows[k][threadIdx.x]; });
        unrolled<Tile::WIDE>([&](int c) {
            if (!tile.has_column(c)) return;
            unrolled<QUAD>([&](int k) {
                const Aligned<Sum, 2> wide = staged.wide[Tile::wide_group(c)].rows[k][threadIdx.x];
                unrolled<ROWS, 2>([&](int r, int half) {
                    multiply_add(tall[r][k].values, wide.values[half], &sums[r][c][0][2 * half], &sums[r][c][1][2 * half]);
                });
            });
        });
    }
};

// A float is the sum of two halves, and three products of those are as accurate as one of floats.
// Tensor cores round toward 0, so they sum only one slice. Their narrow range needs the factors scaled.
struct InHalves {
    using Sum = float;
    static constexpr bool MULTIPLIES = true, SCALES = true;
    template <class Real> static constexpr Sum LEAST_SHARE = 0x1p-3f;
    static constexpr Sum LEAST_SQUARE = 0x1p2f, USUAL_SQUARE = 0x1p21f, MOST_SQUARE = 0x1p31f;
    using Words = Aligned<unsigned, QUAD>;
    struct Group {
        Words high[WARP], low[WARP];
    };

    template <bool IS_TALL> __device__ __forceinline__ static void stage(const Quads<Sum>& values, Group& group) {
        Words high, low;
        unrolled<2, 2>([&](int which, int pair) {
            const int at = IS_TALL ? 2 * pair + which : 2 * which + pair;
            split_into_halves(values[which] + 2 * pair, high.values[at], low.values[at]);
        });
        group.high[threadIdx.x] = high, group.low[threadIdx.x] = low;
    }

    // The order of the two mixed products rounds. With the other one, x against y has the bits of y against x.
    template <bool IS_REVERSED> struct Ordered : OnTensorCores<Ordered<IS_REVERSED>> {
        template <int ROWS, class Tile, class Staged, class Sums>
        __device__ __forceinline__ static void multiply_rows(const Tile& tile, const Staged& staged, Sums& sums) {
            Words high[ROWS], low[ROWS];
            unrolled<ROWS>([&](int r) {
                const Group& group = staged.tall[Tile::tall_group(r)];
                high[r] = group.high[threadIdx.x], low[r] = group.low[threadIdx.x];
            });
            Words next_high = staged.wide[Tile::wide_group(0)].high[threadIdx.x];
            Words next_low = staged.wide[Tile::wide_group(0)].low[threadIdx.x];
            unrolled<Tile::WIDE>([&](int c) {
                if (!tile.has_column(c)) return;
                const Words wide_high = next_high, wide_low = next_low;
                if (c + 1 < Tile::WIDE) {
                    const Group& group = staged.wide[Tile::wide_group(c + 1)];
                    next_high = group.high[threadIdx.x], next_low = group.low[threadIdx.x];
                }
                Quads<Sum> parts[ROWS] = {};
                const auto add = [&](const Words* tall, const Words& wide) {
                    unrolled<2, ROWS>([&](int half, int r) {
                        multiply_add(tall[r].values, wide.values + 2 * half, parts[r][0] + 2 * half, parts[r][1] + 2 * half);
                    });
                };
                if (IS_REVERSED) add(low, wide_high), add(high, wide_low);
                else add(high, wide_low), add(low, wide_high);
                add(high, wide_high);
                unrolled<ROWS>([&](int r) {
                    unrolled<2, QUAD>([&](int which, int k) { sums[r][c][which][k] += parts[r][which][k]; });
                });
            });
        }
    };
};
