// A best path: the tape of a few bits a cell that the forward pass leaves, and the walk back along it.
#pragma once
#include "../rules/hard_min.cuh"
#include "grid.cuh"
#include "recorders.cuh"

template <int BYTES> struct Unsigned { using Type = unsigned; };
template <> struct Unsigned<1> { using Type = unsigned char; };
template <> struct Unsigned<2> { using Type = unsigned short; };

// One strip's steps, with one word for each lane and row.
template <class Rule, int K> struct StepTape : NoTape {
    static constexpr int BITS = STEP_BITS<Rule>;
    static_assert(K * BITS <= 32, "a lane's row must fit into one word");
    using Record = Step;
    using Word = typename Unsigned<(K * BITS + 7) / 8>::Type;
    static constexpr bool RECORDS = true;
    Word* words;
    int first_step = 0;

    __device__ StepTape(void* workspace, Index number, Index steps)
        : words(static_cast<Word*>(workspace) + number * steps * WARP) {}

    __device__ __forceinline__ void write(int step, const Step (&steps)[K]) const {
        unsigned word = 0;
#pragma unroll
        for (int k = 0; k < K; ++k) word |= unsigned(steps[k]) << BITS * k;
        at(step, threadIdx.x) = word;
    }
    __device__ Step read(int step, int thread, int k) const { return at(step, thread) >> BITS * k & (1 << BITS) - 1; }
    __device__ void fetch(int step, int thread) const { prefetch(&at(max(step, first_step), thread)); }

private:
    __device__ Word& at(int step, int thread) const { return words[Index(step - first_step) * WARP + thread]; }
};

// All lanes of a group walk together, so each knows where the walk is. It never leaves the rows that are on the
// tape, even where no path exists and the steps mean nothing.
template <class Rule, int K> class Walk {
    Cursor& saved;
    Cursor at;
    Span* const spans;
    const Group& group;

    __device__ int column_in(int strip) const { return at.column - strip * group.lanes * K; }

public:
    __device__ Walk(const SweepArguments& job, const Group& group, const Pair& pair)
        : saved(job.cursors[pair.place]), at(saved), spans(job.spans + job.span_starts[pair.place]), group(group) {}

    // The step in which this strip swept the walk's cell, or -1 if that lies elsewhere.
    __device__ int step_in(int strip, Rows rows) const {
        const bool is_inside = rows.contain(at.row) && unsigned(column_in(strip)) < unsigned(group.lanes * K);
        return is_inside ? at.row - rows.first + column_in(strip) / K : -1;
    }

    __device__ __forceinline__ void cross(const StepTape<Rule, K>& tape, int strip, Rows rows) {
#pragma unroll 1
        for (int step, fetched = 1 << 30; (step = step_in(strip, rows)) >= tape.first_step;) {
            const int column = column_in(strip), thread = threadIdx.x - group.lane + column / K;
            // Each step waits for the one before, so the lanes bring the next ones into the cache.
            if (step <= fetched) tape.fetch(step - group.lane, thread), fetched = step - group.lanes / 2;
            const Step taken = tape.read(step, thread, column % K);
            Rule::retrace(taken, at, [&](int row, Span span) {
                if (group.is_first()) spans[row] = span;
            });
        }
    }

    // For a later launch.
    __device__ void save() const {
        group.sync();
        if (group.is_first()) saved = at;
    }
};
