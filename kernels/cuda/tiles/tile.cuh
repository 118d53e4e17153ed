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
template <int SIDE, int TALL_SQUARES, int WIDE_SQUARES> struct Tile {
    static constexpr int TALL = TALL_SQUARES, WIDE = WIDE_SQUARES, WARPS = SIDE * SIDE;
    static constexpr int ROWS = SIDE * TALL * SQUARE, COLUMNS = SIDE * WIDE * SQUARE;
    static constexpr int TALL_GROUPS = TALL / SIDE, WIDE_GROUPS = WIDE / SIDE;  // that a warp stages
    static constexpr bool IS_SMALL = WARPS == 1;
    static_assert(TALL % SIDE == 0 && WIDE % SIDE == 0 && TALL * WIDE <= 16, "warps stage alike, and squares are bits");
    template <class T> using Sums = Quads<T>[TALL][WIDE];
    const int rows, columns;

    __device__ static int staged_group(int turn) { return turn * WARPS + threadIdx.y % WARPS; }
    __device__ static int tall_group(int r) { return r * SIDE + threadIdx.y / SIDE % SIDE; }
    __device__ static int wide_group(int c) { return c * SIDE + threadIdx.y % SIDE; }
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

    // A lane's own pieces of a slice, on their way from global memory. Registers are too few to wait for them.
    template <class Piece> struct Inbox {
        Piece* const pieces;

        __device__ Piece& operator[](int number) const { return pieces[number * WARPS * WARP]; }
    };

    // Takes the inner axis from `begin` up to `end`, and calls `multiply(staged)` for each slice that counts. Returns
    // whether any did. A factor starts to copy its PIECES of a slice by fetch(slice, inbox), and gives a group's part
    // by take(turn, inbox, quads). If the tall one IS_SPARSE, that says whether the slice counts.
    template <class Arithmetic, class Tall, class Wide, class Multiply>
    __device__ __forceinline__ bool run(Tall& tall, Wide& wide, int begin, int end, Multiply multiply) const {
        struct Memory {  // whose size cudtw/_engine/cuda/tiles.py gives
            struct {
                typename Arithmetic::Group tall[SIDE * TALL], wide[SIDE * WIDE];
            } staged;
            typename Tall::Piece tall[Tall::PIECES * WARPS * WARP];
            typename Wide::Piece wide[Wide::PIECES * WARPS * WARP];
        };
        Memory& memory = launched_memory<Memory>();
        const int lane = threadIdx.y % WARPS * WARP + threadIdx.x;
        const Inbox<typename Tall::Piece> tall_inbox = {memory.tall + lane};
        const Inbox<typename Wide::Piece> wide_inbox = {memory.wide + lane};
        bool any_counts = false;
        __syncthreads();
        tall.fetch(begin, tall_inbox), wide.fetch(begin, wide_inbox);
#pragma unroll 1
        for (int slice = begin; slice < end; slice += SLICE) {
            commit_copies<0>();
            typename Arithmetic::Part of_tall[TALL_GROUPS], of_wide[WIDE_GROUPS];
            bool counts = take<Arithmetic, true>(tall, tall_inbox, of_tall);
            take<Arithmetic, false>(wide, wide_inbox, of_wide);
            if (slice + SLICE < end) tall.fetch(slice + SLICE, tall_inbox), wide.fetch(slice + SLICE, wide_inbox);
            if constexpr (Tall::IS_SPARSE) counts = __syncthreads_or(counts);
            else __syncthreads();
            if (!counts) continue;
            unrolled<TALL_GROUPS>([&](int turn) { memory.staged.tall[staged_group(turn)].put(of_tall[turn]); });
            unrolled<WIDE_GROUPS>([&](int turn) { memory.staged.wide[staged_group(turn)].put(of_wide[turn]); });
            __syncthreads();
            multiply(memory.staged), any_counts = true;
        }
        return any_counts;
    }

private:
    template <class Arithmetic, bool IS_TALL, class Factor, class Inbox, class Part, int GROUPS>
    __device__ __forceinline__ static bool take(Factor& factor, Inbox inbox, Part (&parts)[GROUPS]) {
        bool counts = false;
        unrolled<GROUPS>([&](int turn) {
            Quads<typename Arithmetic::Sum> values;
            counts |= factor.take(turn, inbox, values);
            parts[turn] = Arithmetic::template part_of<IS_TALL>(values);
        });
        return counts;
    }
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
