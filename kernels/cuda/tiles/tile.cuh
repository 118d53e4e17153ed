// A block's tile of a matrix product, or of a like sum over the inner axis of two factors, one tall and one wide.
//
// The tile is made of squares, which its warps take in turn along both sides. For each SLICE of the inner axis, they
// stage both factors in shared memory, a group of SQUARE rows or columns at a time, and then add to their squares.
// An entry's bits depend on neither the shape of the tile nor its place in it.
#pragma once
#include "../../common/arithmetic.cuh"
#include "../group.cuh"
#include "../hardware.cuh"
#include "../pieces.cuh"

constexpr int SQUARE = 16, QUAD = 4;

// A lane has a quad of each of two rows: of a square's entries, and of a group's slice. Tensor cores want it so.
template <class T> using Quads = T[2][QUAD];
__device__ inline int own_quad() { return threadIdx.x % QUAD * QUAD; }
__device__ inline int own_row(int which) { return threadIdx.x / 8 * 4 + threadIdx.x / QUAD % 2 + 2 * which; }

template <int COUNT, class Visit> __device__ __forceinline__ void unrolled(Visit visit) {
#pragma unroll
    for (int at = 0; at < COUNT; ++at) visit(at);
}
template <int OUTER, int INNER, class Visit> __device__ __forceinline__ void unrolled(Visit visit) {
    unrolled<OUTER * INNER>([&](int at) { visit(at / INNER, at % INNER); });
}

// SIDE x SIDE warps have TALL x WIDE squares each. Only the first `rows` x `columns` entries count.
template <class WidestSum, int WARPS_A_SIDE, int TALL_SQUARES, int WIDE_SQUARES> struct Tile {
    static constexpr int SIDE = WARPS_A_SIDE, TALL = TALL_SQUARES, WIDE = WIDE_SQUARES, WARPS = SIDE * SIDE;
    static constexpr int ROWS = SIDE * TALL * SQUARE, COLUMNS = SIDE * WIDE * SQUARE;
    static constexpr int TALL_GROUPS = TALL / SIDE, WIDE_GROUPS = WIDE / SIDE;  // that a warp stages
    static_assert(TALL % SIDE == 0 && WIDE % SIDE == 0 && TALL * WIDE <= 16, "warps stage alike, and squares are bits");
    template <class T> using Sums = Quads<T>[TALL][WIDE];
    const int rows, columns;

    __device__ static int warp() { return WARPS > 1 ? threadIdx.y : 0; }
    __device__ static int staged_group(int turn) { return turn * WARPS + warp(); }
    __device__ static int tall_group(int r) { return r * SIDE + warp() / SIDE; }
    __device__ static int wide_group(int c) { return c * SIDE + warp() % SIDE; }
    __device__ static int row_of(int r, int which) { return tall_group(r) * SQUARE + own_row(which); }
    __device__ static int column_of(int c) { return wide_group(c) * SQUARE + own_quad(); }
    __device__ static constexpr unsigned bit(int r, int c) { return 1u << r * WIDE + c; }

    __device__ bool has_row(int r) const { return tall_group(r) * SQUARE < rows; }
    __device__ bool has_column(int c) const { return wide_group(c) * SQUARE < columns; }
    __device__ __forceinline__ unsigned squares() const {
        unsigned bits = 0;
        unrolled<TALL, WIDE>([&](int r, int c) { bits |= has_row(r) && has_column(c) ? bit(r, c) : 0; });
        return bits;
    }

    // Takes the inner axis from `begin` up to `end`, and calls `multiply(staged)` for each slice.
    // A factor starts to copy a slice to its `Fetched` by fetch(slice), and gives a group's part by take(turn, quads).
    // If the tall one IS_SPARSE, that says whether any is not 0.
    template <class Arithmetic, class Tall, class Wide, class Multiply>
    __device__ __forceinline__ void run(Tall& tall, Wide& wide, int begin, int end, Multiply multiply) const {
        using Staged = Slice<typename Arithmetic::Group>;
        static_assert(sizeof(Staged) <= sizeof(Room));
        Staged& staged = reinterpret_cast<Staged&>(block_memory<Room>());
#pragma unroll 1
        for (int slice = begin - SLICE; slice < end; slice += SLICE) {
            bool counts = false;
            if (slice >= begin) {
                commit_copies<0>();
                __syncthreads();
                counts = stage<Arithmetic, true, TALL_GROUPS>(tall, rows, staged.tall);
                stage<Arithmetic, false, WIDE_GROUPS>(wide, columns, staged.wide);
            }
            if (slice + SLICE < end) tall.fetch(slice + SLICE), wide.fetch(slice + SLICE);
            if constexpr (Tall::IS_SPARSE) counts = __syncthreads_or(counts);
            else __syncthreads(), counts = slice >= begin;
            if (counts) multiply(staged);
        }
    }

private:
    template <class Staged> struct Slice {
        Staged tall[SIDE * TALL], wide[SIDE * WIDE];
    };
    // Each arithmetic of a kernel stages in the same memory.
    struct alignas(16) Room {
        char bytes[SIDE * (TALL + WIDE) * (SQUARE + 2) * SLICE * sizeof(WidestSum)];
    };

    template <class Arithmetic, bool IS_TALL, int GROUPS, class Factor>
    __device__ __forceinline__ static bool stage(Factor& factor, int extent, typename Arithmetic::Group* groups) {
        bool counts = false;
        unrolled<GROUPS>([&](int turn) {
            if (staged_group(turn) * SQUARE >= extent) return;
            Quads<typename Arithmetic::Sum> values;
            counts |= factor.take(turn, values);
            Arithmetic::template stage<IS_TALL>(values, groups[staged_group(turn)]);
        });
        return counts;
    }
};

// So many pieces for each thread, on their way from global memory. Registers are too few to wait for them.
template <class Piece, int COUNT, class Tile, bool IS_TALL> struct Fetched {
    Piece pieces[COUNT][Tile::WARPS][WARP];

    __device__ static Piece& at(int number) { return block_memory<Fetched>().pieces[number][Tile::warp()][threadIdx.x]; }
};

// A number for each of a tile's rows or columns, which the lanes that stage them sum over the inner axis.
template <class T, int GROUPS> struct Tally {
    T parts[GROUPS][2] = {};

    // To be read after a barrier.
    template <class Tile, class Change> __device__ __forceinline__ void share(T* sums, Change change) const {
        const Group quads(QUAD);
        unrolled<GROUPS, 2>([&](int turn, int which) {
            const T sum = change(quads.sum(parts[turn][which]));
            if (quads.is_first()) sums[Tile::staged_group(turn) * SQUARE + own_row(which)] = sum;
        });
    }
};
