// How a strip's edge reaches its neighbour: rightward in the forward pass, leftward in the backward pass.
//
// A pass opens its seams with the rows of its own strip and of the one it receives from. For each chunk of steps
// it calls receive, then take and give in each step, then send. `pass.outside(row)` stands in for rows that the
// neighbour lacks, and `pass.leaves(row, value)` hears, in one lane, of each row that reaches the far side.
// What `take` returns counts in the receiving lane only.
#pragma once
#include "grid.cuh"
#include "lookahead.cuh"

template <Direction DIRECTION> __device__ inline bool receives(const Group& group) {
    return DIRECTION == FORWARD ? group.is_first() : group.is_last();
}

// From a strip that is finished, through plain memory in which rows lie `stride` apart. `out` may be null.
// It reads so many rows AHEAD, to hide the load's latency.
template <class T, Direction DIRECTION, int STEPS, int AHEAD = 1> struct StoredSeams {
    static constexpr int CHUNK = STEPS;
    const T* in;
    T* out;
    int stride;  // in bytes, and in the pass's direction
    Rows from;
    bool writes;
    T next[AHEAD];

    __device__ StoredSeams(const T* in, T* out, int stride = 1)
        : in(in), out(out), stride(DIRECTION * stride * int(sizeof(T))) {}

    template <class Pass>
    __device__ void open(const Group& group, Rows own_rows, Rows from_rows, bool sends, int row, const Pass& pass) {
        from = receives<DIRECTION>(group) ? from_rows : Rows{0, 0};
        writes = sends && out && receives<Direction(-DIRECTION)>(group);
        move(in, DIRECTION * (row - from.first));
        move(out, DIRECTION * (row - own_rows.first));
#pragma unroll
        for (int ahead = 0; ahead < AHEAD; ++ahead) next[ahead] = read(row + ahead * DIRECTION, pass);
    }
    template <class Pass> __device__ void receive(const Group&, int, const Pass&) {}
    template <class Pass> __device__ void send(const Group&, int, const Pass&) {}

    template <class Pass> __device__ T take(int, int row, const Pass& pass) {
        const T value = next[0];
#pragma unroll
        for (int ahead = 1; ahead < AHEAD; ++ahead) next[ahead - 1] = next[ahead];
        next[AHEAD - 1] = read(row + AHEAD * DIRECTION, pass);
        return value;
    }
    template <class Pass> __device__ void give(const Group& group, int, int row, T value, const Pass& pass) {
        if (writes) *out = value;
        move(out, 1);
        if (receives<Direction(-DIRECTION)>(group)) pass.leaves(row, value);
    }

private:
    template <class Cell> __device__ void move(Cell*& cell, int rows) const {
        cell = (Cell*)((const char*)cell + Index(rows) * stride);
    }
    template <class Pass> __device__ T read(int row, const Pass& pass) {
        const T value = from.contain(row) ? *in : pass.outside(row);
        move(in, 1);
        return value;
    }
};

// From a strip that another warp may still be sweeping. Each 32-bit word of a value travels in one 64-bit store
// with the number of its strip, so the reader knows it when it sees it, and neither side needs a fence.
// All strips of a pair share one zeroed column of such words: a strip overwrites only rows that it has received.
// So no strip ever waits for one that comes after it.
template <class T, Direction DIRECTION, int STEPS> struct Relay {
    static constexpr int CHUNK = STEPS, WORDS = sizeof(T) / sizeof(unsigned);
    using Tagged = unsigned long long;

    // `kept`, if not null, gets a plain copy of what is sent.
    __device__ Relay(void* workspace, Index pair, Index rows, int strip, T* kept = nullptr)
        : column(static_cast<Tagged*>(workspace) + pair * rows * WORDS), tag(strip + 1), kept(kept) {}

    template <class Pass> __device__ void open(const Group&, Rows own_rows, Rows from_rows, bool sends, int,
                                               const Pass&) {
        own = own_rows;
        incoming = Rows::between(max(own.first, from_rows.first), min(own.last(), from_rows.last()));
        has_neighbour = sends;
    }

    template <class Pass> __device__ __forceinline__ void receive(const Group& group, int chunk, const Pass& pass) {
        const int row = row_of<DIRECTION>(chunk);
        while (group.any(carries(incoming, row) && !has_arrived())) fetch(row);
        unsigned words[WORDS];
#pragma unroll
        for (int word = 0; word < WORDS; ++word) words[word] = unsigned(fetched[word]);
        T value;
        memcpy(&value, words, sizeof(T));
        if (threadIdx.x < CHUNK) boxes().in[threadIdx.x] = incoming.contain(row) ? value : pass.outside(max(row, 0));
        fetch(row + DIRECTION * CHUNK);
        group.sync();
    }

    template <class Pass> __device__ T take(int place, int, const Pass&) const { return boxes().in[place]; }
    // A branch here would keep the compiler from overlapping steps.
    template <class Pass> __device__ void give(const Group& group, int place, int, T value, const Pass&) const {
        (receives<Direction(-DIRECTION)>(group) ? boxes().out : boxes().ignored)[place] = value;
    }

    template <class Pass> __device__ __forceinline__ void send(const Group& group, int chunk, const Pass& pass) const {
        group.sync();
        const int row = row_of<Direction(-DIRECTION)>(chunk);
        if (!carries(own, row)) return;
        const T value = boxes().out[threadIdx.x];
        pass.leaves(row, value);
        if (!has_neighbour) return;
        unsigned words[WORDS];
        memcpy(words, &value, sizeof(T));
#pragma unroll
        for (int word = 0; word < WORDS; ++word) column[Index(row) * WORDS + word] = Tagged(tag) << 32 | words[word];
        if (kept) kept[row - own.first] = value;
    }

private:
    struct Boxes {
        T in[CHUNK], out[CHUNK], ignored[CHUNK];
    };
    volatile Tagged* const column;
    const int tag;
    T* const kept;
    Rows own, incoming;
    bool has_neighbour;
    Tagged fetched[WORDS] = {};

    __device__ static Boxes& boxes() { return block_memory<Boxes>(); }

    // The first CHUNK lanes each carry one of the rows that the lane at this side sweeps in a chunk.
    template <Direction SIDE> __device__ int row_of(int chunk) const {
        return own.first + chunk + int(threadIdx.x) - (SIDE == FORWARD ? 0 : WARP - 1);
    }
    __device__ static bool carries(Rows rows, int row) { return threadIdx.x < CHUNK && rows.contain(row); }

    __device__ __forceinline__ void fetch(int row) {
        if (!carries(incoming, row)) return;
#pragma unroll
        for (int word = 0; word < WORDS; ++word) fetched[word] = column[Index(row) * WORDS + word];
    }
    __device__ __forceinline__ bool has_arrived() const {
        bool all = true;
#pragma unroll
        for (int word = 0; word < WORDS; ++word) all &= int(fetched[word] >> 32) == tag - DIRECTION;
        return all;
    }
};
