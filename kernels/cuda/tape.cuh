// What the forward pass leaves for the backward pass: every cell's record, or checkpoints from which to record them
// again.
#pragma once
#include "lookahead.cuh"
#include "recorders.cuh"

// One strip's records by step, cut into pieces so that a warp's accesses coalesce.
template <class Recorded, int COLUMNS> struct Tape : NoTape {
    using Record = Recorded;
    static constexpr bool RECORDS = true;
    static constexpr int BYTES = sizeof(Record) * COLUMNS, PIECE_BYTES = BYTES <= 4 ? 4 : BYTES <= 8 ? 8 : 16;
    static constexpr int PIECES = (BYTES - 1) / PIECE_BYTES + 1;
    static constexpr bool IS_COPIED_AHEAD = BYTES <= 384;  // or shared memory would not hold it
    struct alignas(PIECE_BYTES) Piece {
        int words[PIECE_BYTES / 4];
    };
    Piece* pieces;
    int first_step = 0;

    // The tape of this number, in a workspace of tapes of `steps` steps each.
    __device__ Tape(void* workspace, Index number, Index steps)
        : pieces(static_cast<Piece*>(workspace) + number * steps * PIECES * WARP + threadIdx.x) {}

    __device__ __forceinline__ void write(int step, const Record (&records)[COLUMNS]) const {
        Piece cut[PIECES] = {};
        memcpy(cut, records, BYTES);
#pragma unroll
        for (int piece = 0; piece < PIECES; ++piece) *at(step, piece) = cut[piece];
    }

    template <int CHUNK> __device__ __forceinline__ void request(int chunk) const {
        if constexpr (IS_COPIED_AHEAD) {
            const Piece* first = at(chunk, 0);
            Lookahead<Piece, PIECES, CHUNK>::request(
                chunk, [&](int step, int piece) { return first + ((step - chunk) * PIECES + piece) * WARP; });
        }
    }

    template <int CHUNK> __device__ __forceinline__ void read(int chunk, int place, Record (&records)[COLUMNS]) const {
        if constexpr (IS_COPIED_AHEAD) {
            Piece cut[PIECES];
            Lookahead<Piece, PIECES, CHUNK>::read(chunk, place, cut);
            memcpy(records, cut, BYTES);
        } else {
            read_now(chunk + place, records);
        }
    }

    __device__ __forceinline__ void read_now(int step, Record (&records)[COLUMNS]) const {
        Piece cut[PIECES];
#pragma unroll
        for (int piece = 0; piece < PIECES; ++piece) cut[piece] = *at(step, piece);
        memcpy(records, cut, BYTES);
    }

private:
    __device__ Piece* at(int step, int piece) const {
        return pieces + (Index(step - first_step) * PIECES + piece) * WARP;
    }
};

// A lane's part of the wavefront: the states of its latest row, and of the cell to their left.
// With the seam, that is all it takes to go on from there: the cost source of a gradient keeps no state.
template <class State, int COLUMNS> struct Checkpoint {
    State row[COLUMNS], corner;

    // A plain assignment of packed states becomes a loop, which takes them out of the registers.
    __device__ __forceinline__ void operator=(const Checkpoint& other) {
#pragma unroll
        for (int k = 0; k < COLUMNS; ++k) row[k] = other.row[k];
        corner = other.corner;
    }
};

// A strip's steps, cut into stretches that each start at a checkpoint. The cuts follow the wavefront from strip
// to strip, so that all strips record at the same time. Level cuts would make each wait for its neighbour's.
struct Stretches {
    int length, phase, steps;

    __device__ Stretches(int length, int strip, int first_row, int steps)
        : length(length), steps(steps),
          phase((first_row / LONGEST_CHUNK * LONGEST_CHUNK + Index(strip) * (WARP + LONGEST_CHUNK)) % length) {}
    __device__ int holding(int step) const { return (step + phase) / length; }
    __device__ int count() const { return holding(steps - 1) + 1; }
    __device__ int begin(int stretch) const { return max(stretch * length - phase, 0); }
    __device__ int end(int stretch) const { return min(begin(stretch + 1), steps); }
};
