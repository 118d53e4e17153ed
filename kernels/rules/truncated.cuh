// The truncated signature kernel of Kiraly and Oberhauser, with r the cell's increment. At each level a cell has
// terms R[a][b], for how often its row and its column repeat at the end of a word, from the level before:
// R'[a][b] = r / (a b) * (R[a-1][b-1] of this cell; for b = 1 the sum of R[a-1][*] over the cells to its left;
//                         for a = 1 that of R[*][b-1] over those above; for both, that of all R up and to the left).
// The state is those running sums. As in Goursat, a level's total is carried as its rise along the row.
#pragma once
#include "rule.cuh"

template <class Number, int DEPTH, int ORDER> struct Truncated : RuleDefaults {
    using Real = Each<Number>;
    static constexpr int LEVELS = DEPTH + 1;

    // Where a level's sums along the row start, each followed by the one along the column.
    __device__ static constexpr int sums_of(int level) {
        const int growing = level < ORDER ? level : ORDER;
        return 2 * DEPTH + growing * (growing - 1) + 2 * (level - growing) * (ORDER - 1);
    }
    struct State {
        Real sums[sums_of(DEPTH)];  // first each level's total and its rise
    };

    __device__ explicit Truncated(Parameters) {}
    __device__ State unreachable() const { return {}; }
    __device__ State border(int, int) const { return {}; }
    __device__ __forceinline__ Each<double> level(const State& last, int l) const {
        return l ? as<double>(last.sums[2 * l - 2]) : 1;
    }
    __device__ __forceinline__ Each<double> value(const State& last) const {
        Each<double> sum = 0;
#pragma unroll
        for (int l = DEPTH; l >= 0; --l) sum += level(last, l);
        return sum;
    }

    __device__ __forceinline__ State step(const State& up, const State& left, const State& diag, Real r) const {
        State next;
        Real terms[ORDER][ORDER];
        add_level<1>(up.sums, left.sums, diag.sums, r, terms, next.sums);
        return next;
    }

private:
    template <int LEVEL>
    __device__ __forceinline__ static void add_level(const Real* up, const Real* left, const Real* diag, Real r,
                                                     Real (&terms)[ORDER][ORDER], Real* next) {
        constexpr int COUNT = LEVEL < ORDER ? LEVEL : ORDER, TOTAL = 2 * LEVEL - 2;
        constexpr int BEFORE = sums_of(LEVEL - 1), OWN = sums_of(LEVEL);
        Real of_row[COUNT] = {}, of_column[COUNT] = {}, all = 0;
#pragma unroll
        for (int a = COUNT - 1; a >= 0; --a) {
#pragma unroll
            for (int b = COUNT - 1; b >= 0; --b) {
                const Real before = a && b      ? terms[a - 1][b - 1]
                                    : a         ? left[BEFORE + 2 * a - 2]
                                    : b         ? up[BEFORE + 2 * b - 1]
                                    : LEVEL > 1 ? diag[TOTAL - 2]
                                                : Real(1);
                terms[a][b] = r * (Real(1) / ((a + 1) * (b + 1))) * before;
                of_row[a] = b == COUNT - 1 ? terms[a][b] : of_row[a] + terms[a][b];
                of_column[b] = a == COUNT - 1 ? terms[a][b] : of_column[b] + terms[a][b];
            }
            all = a == COUNT - 1 ? of_row[a] : all + of_row[a];
        }
        next[TOTAL + 1] = left[TOTAL + 1] + all;
        next[TOTAL] = up[TOTAL] + next[TOTAL + 1];
        if constexpr (LEVEL < DEPTH) {
#pragma unroll
            for (int at = OWN; at < sums_of(LEVEL + 1); at += 2) {
                next[at] = left[at] + of_row[(at - OWN) / 2];
                next[at + 1] = up[at + 1] + of_column[(at - OWN) / 2];
            }
            add_level<LEVEL + 1>(up, left, diag, r, terms, next);
        }
    }
};
