// What a lane will read in its next steps, copied to shared memory a chunk of steps at a time.
// A warp that runs alone has no other to hide the latency of global memory behind.
#pragma once
#include "group.cuh"
#include "hardware.cuh"

constexpr int CHUNKS_AHEAD = 2;
constexpr int LONGEST_CHUNK = 8;  // every chunk divides it

// As many steps as keep a warp's shared memory near 18 KiB, for a lane that reads `bytes` in each.
__device__ constexpr int chunk_for(int bytes) {
    return bytes <= 24 ? LONGEST_CHUNK : bytes <= 64 ? 4 : bytes <= 160 ? 2 : 1;
}

// A lane reads PIECES pieces in each step. Chunks are named by their first step.
template <class Piece, int PIECES, int CHUNK> struct Lookahead {
    Piece ring[CHUNKS_AHEAD + 1][CHUNK][PIECES][WARP];
    static_assert(sizeof(ring) <= 40 * 1024, "a block has 48 KiB of shared memory, and seams take some too");

    // `source(step, part)` is an address in global memory. A piece is copied as one or more parts.
    // If a lane's pieces ARE_NEIGHBOURS in memory, they share sectors.
    template <class Part = Piece, bool ARE_NEIGHBOURS = false, class Source>
    __device__ __forceinline__ static void request(int chunk, Source source) {
        constexpr int PARTS = sizeof(Piece) / sizeof(Part);
#pragma unroll
        for (int place = 0; place < CHUNK; ++place) {
#pragma unroll
            for (int part = 0; part < PIECES * PARTS; ++part) {
                copy_async<ARE_NEIGHBOURS>(reinterpret_cast<Part*>(&at(chunk, place, part / PARTS)) + part % PARTS,
                           source(chunk + place, part));
            }
        }
    }

    __device__ __forceinline__ static void read(int chunk, int place, Piece (&pieces)[PIECES]) {
#pragma unroll
        for (int piece = 0; piece < PIECES; ++piece) pieces[piece] = at(chunk, place, piece);
    }

private:
    __device__ static Piece& at(int chunk, int place, int piece) {
        return block_memory<Lookahead>().ring[unsigned(chunk) / CHUNK % (CHUNKS_AHEAD + 1)][place][piece][threadIdx.x];
    }
};
