// The ways in which a tile adds a slice to its squares. Each gives the type of a Sum, and a lane's Part of a Group
// that is staged.
//
// Tensor cores can only multiply. A sum of products has an error in proportion to the lengths of its factors, so one
// that leaves less than the LEAST_SHARE of those is taken again, `Directly`.
#pragma once
#include "tile.cuh"

template <class Sum> struct PlainParts {
    struct Part {
        Quads<Sum> values;
    };
    template <bool> __device__ __forceinline__ static Part part_of(const Quads<Sum>& values) {
        Part part;
        unrolled<2, QUAD>([&](int which, int k) { part.values[which][k] = values[which][k]; });
        return part;
    }
};

// Any term, with no tensor core. If the sum IS_LONG and in float, each slice is summed apart, which keeps its digits.
template <class Number, bool IS_LONG> struct Directly : PlainParts<Number> {
    using Sum = Number;
    static constexpr bool BY_SLICES = IS_LONG && sizeof(Sum) < sizeof(double);
    using Quad = Aligned<Sum, QUAD>;
    static constexpr bool MULTIPLIES = false, SCALES = false;
    struct Group {
        Quad quads[QUAD][SQUARE + 2];  // the two more spread a write over the banks

        __device__ __forceinline__ void put(const typename Directly::Part& part) {
            unrolled<2, QUAD>([&](int which, int k) {
                of_own_row(*this, threadIdx.x % QUAD, which).values[k] = part.values[which][k];
            });
        }
    };

    // Of the squares among those bits. `add(r, c, which, k, sum, of_tall, of_wide)` gives an entry's next sum.
    template <class Tile, class Staged, class Add>
    __device__ __forceinline__ static void multiply(Staged& staged, typename Tile::template Sums<Sum>& sums,
                                                    unsigned squares, Add add) {
        // A small tile takes all its squares at once, so that they share their loads.
        constexpr int ROWS = Tile::IS_SMALL ? Tile::TALL : 1, COLUMNS = Tile::IS_SMALL ? Tile::WIDE : 1;
        unrolled<Tile::TALL / ROWS, Tile::WIDE / COLUMNS>([&](int top, int left) {
            if (!Tile::IS_SMALL && !(squares & Tile::bit(top, left))) return;
            Quads<Sum> parts[ROWS][COLUMNS];
            const auto for_each_entry = [&](auto visit) {
                unrolled<ROWS, COLUMNS>([&](int r, int c) {
                    unrolled<2, QUAD>([&](int which, int k) {
                        visit(r, c, which, k, parts[r][c][which][k], sums[top + r][left + c][which][k]);
                    });
                });
            };
            for_each_entry([](int, int, int, int, Sum& part, Sum sum) { part = BY_SLICES ? 0 : sum; });
#pragma unroll 1
            for (int quad = 0; quad < QUAD; ++quad) {
                Quad tall[ROWS][2], wide[COLUMNS][QUAD];
                unrolled<ROWS, 2>([&](int r, int which) {
                    tall[r][which] = of_own_row(staged.tall[Tile::tall_group(top + r)], quad, which);
                });
                unrolled<COLUMNS, QUAD>([&](int c, int k) {
                    wide[c][k] = of_own_column(staged.wide[Tile::wide_group(left + c)], quad, k);
                });
                unrolled<QUAD>([&](int inner) {
                    for_each_entry([&](int r, int c, int which, int k, Sum& part, Sum) {
                        part = add(top + r, left + c, which, k, part, tall[r][which].values[inner],
                                   wide[c][k].values[inner]);
                    });
                });
            }
            for_each_entry([](int, int, int, int, Sum part, Sum& sum) { sum = BY_SLICES ? sum + part : part; });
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
struct InDoubles : OnTensorCores<InDoubles>, PlainParts<double> {
    using Sum = double;
    static constexpr bool SCALES = false;
    template <class Real> static constexpr Sum LEAST_SHARE = sizeof(Real) < sizeof(Sum) ? 0x1p-20 : 0x1p-3;
    static constexpr Sum LEAST_SQUARE = 0, MOST_SQUARE = 0x1p1020;  // of a factor's length
    struct Group {
        Aligned<Sum, 2> rows[QUAD][WARP];

        __device__ __forceinline__ void put(const Part& part) {
            unrolled<QUAD>([&](int k) { rows[k][threadIdx.x] = {{part.values[0][k], part.values[1][k]}}; });
        }
    };

    template <int ROWS, class Tile, class Staged, class Sums>
    __device__ __forceinline__ static void multiply_rows(const Tile& tile, const Staged& staged, Sums& sums) {
        Aligned<Sum, 2> tall[ROWS][QUAD];
        unrolled<ROWS, QUAD>([&](int r, int k) { tall[r][k] = staged.tall[Tile::tall_group(r)].rows[k][threadIdx.x]; });
        unrolled<Tile::WIDE>([&](int c) {
            if (!tile.has_column(c)) return;
            unrolled<QUAD>([&](int k) {
                const Aligned<Sum, 2> wide = staged.wide[Tile::wide_group(c)].rows[k][threadIdx.x];
                unrolled<ROWS, 2>([&](int r, int half) {
                    multiply_add(tall[r][k].values, wide.values[half], &sums[r][c][0][2 * half],
                                 &sums[r][c][1][2 * half]);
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
    struct Part {
        Words high, low;
    };
    struct Group {
        Words high[WARP], low[WARP];

        __device__ void put(const Part& part) { high[threadIdx.x] = part.high, low[threadIdx.x] = part.low; }
    };

    template <bool IS_TALL> __device__ __forceinline__ static Part part_of(const Quads<Sum>& values) {
        Part part;
        unrolled<2, 2>([&](int which, int pair) {
            const int at = IS_TALL ? 2 * pair + which : 2 * which + pair;
            split_into_halves(values[which] + 2 * pair, part.high.values[at], part.low.values[at]);
        });
        return part;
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
            unrolled<Tile::WIDE>([&](int c) {
                if (!tile.has_column(c)) return;
                const Group& group = staged.wide[Tile::wide_group(c)];
                const Words wide_high = group.high[threadIdx.x], wide_low = group.low[threadIdx.x];
                unrolled<2>([&](int half) {
                    Sum parts[ROWS][2][2] = {};
                    const auto add = [&](const Words* tall, const Words& wide) {
                        unrolled<ROWS>([&](int r) {
                            multiply_add(tall[r].values, wide.values + 2 * half, parts[r][0], parts[r][1]);
                        });
                    };
                    if (IS_REVERSED) add(low, wide_high), add(high, wide_low);
                    else add(high, wide_low), add(low, wide_high);
                    add(high, wide_high);
                    unrolled<ROWS>([&](int r) {
                        unrolled<2, 2>(
                            [&](int which, int k) { sums[r][c][which][2 * half + k] += parts[r][which][k]; });
                    });
                });
            });
        }
    };
};
