// Costs that are looked up. The points of y are letters: whole numbers, which name columns of a table.
#pragma once
#include "source.cuh"

template <class Number, int K> struct Letters : RowByRow {
    using Real = Number;
    using Cost = Real;
    static constexpr int COLUMNS = K;
    int letters[K];

    __device__ static int extent(const SweepArguments& job, int length, bool) { return points_extent(job, length); }
    // Columns past the end get the letter `beyond`.
    __device__ __forceinline__ Letters(const SweepArguments& job, const Pair& pair, const Strip& strip, int beyond) {
        const Real* const y = static_cast<const Real*>(job.y.points) + job.y.start(pair.y) + strip.column;
#pragma unroll
        for (int k = 0; k < K; ++k) letters[k] = k < pair.y_length - strip.column ? int(__ldg(y + k)) : beyond;
    }
};

// The letters of x name the rows of the rule's `scores`, whose last row and column are the zeros of a free tail.
// A table of FEW letters is copied to shared memory, where the lanes that read one row never wait for each other.
template <bool FEW, class Real, int K, bool TAIL> struct Substitution : Letters<Real, K> {
    static constexpr int ROW_VALUES = 1;
    struct Copy {
        Real scores[WARP][WARP + 5];  // which spreads the entries over the banks, with one for each of DNA's
    };
    const Real *const x, *const scores;
    const int rows, last_letter, stride;

    __device__ __forceinline__ Substitution(const SweepArguments& job, const Pair& pair, const Strip& strip)
        : Letters<Real, K>(job, pair, strip, job.rule.columns - 1),
          x(static_cast<const Real*>(job.x.points) + job.x.start(pair.x)),
          scores(static_cast<const Real*>(job.rule.scores)), rows(pair.x_length), last_letter(job.rule.rows - 1),
          stride(job.rule.columns) {
        if constexpr (FEW) {
            __syncwarp();
            for (int row = 0; row <= last_letter && int(threadIdx.x) < stride; ++row)
                block_memory<Copy>().scores[row][threadIdx.x] = __ldg(scores + row * stride + threadIdx.x);
            __syncwarp();
        }
    }
    __device__ const Real* source(int row, int) const { return x + (TAIL ? min(row, rows - 1) : row); }

    template <class T> __device__ __forceinline__ void fill(int row, const Real (&values)[1], T (&costs)[K]) const {
        const int letter = TAIL && row >= rows ? last_letter : int(values[0]);
#pragma unroll
        for (int k = 0; k < K; ++k) {
            if constexpr (FEW) costs[k] = block_memory<Copy>().scores[letter][this->letters[k]];
            else costs[k] = __ldg(scores + Index(letter) * stride + this->letters[k]);
        }
    }
};
template <class Real, int K, bool TAIL> using FewLetters = Substitution<true, Real, K, TAIL>;
template <class Real, int K, bool TAIL> using ManyLetters = Substitution<false, Real, K, TAIL>;

// The points of x are themselves the rows of the table.
template <class Real, int K, bool> struct Emissions : Letters<Real, K> {
    static constexpr int ROW_VALUES = K;
    const Real* const x;
    const int stride;

    __device__ __forceinline__ Emissions(const SweepArguments& job, const Pair& pair, const Strip& strip)
        : Letters<Real, K>(job, pair, strip, 0),
          x(static_cast<const Real*>(job.x.points) + job.x.start(pair.x) * job.channels), stride(job.channels) {}
    __device__ const Real* source(int row, int k) const { return x + Index(row) * stride + this->letters[k]; }

    __device__ __forceinline__ static void fill(int, const Real (&values)[K], Real (&costs)[K]) {
#pragma unroll
        for (int k = 0; k < K; ++k) costs[k] = values[k];
    }
};
