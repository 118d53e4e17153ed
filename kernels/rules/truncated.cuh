// The truncated signature kernel of Kiraly and Oberhauser, with r the cell's increment. At each level a cell has
// terms R[a][b], for how often its row and its column repeat at the end of a word, from the level before:
// R'[a][b] = r / (a b) * (R[a-1][b-1] of this cell; for b = 1 the sum of R[a-1][*] over the cells to its left;
//                         for a = 1 that of R[*][b-1] over those above; for both, that of all R up and to the left).
// The state is those running sums. As in Goursat, a level's total is carried as its rise along the row.
// With a `gamma` above 0, the gradient is that of this level alone.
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

    // Something for each level's total or rise, and then for each sum along the row, or along the column.
    static constexpr int SUMS = sums_of(DEPTH) / 2;
    struct Edge {
        Real of[SUMS];
    };
    // The derivatives in r of what the cell adds to those.
    struct Record {
        Real slopes[2 * SUMS - DEPTH];
    };
    static constexpr bool SPLITS_BY_COST = true;

    struct Totals {
        Real of[DEPTH];
    };
    struct FromBelow {
        Real seed;  // which would swallow the small terms of the last column
        Edge edge;

        __device__ __forceinline__ FromBelow operator+(const Totals& diag) const {
            FromBelow sum = *this;
#pragma unroll
            for (int l = 0; l < DEPTH; ++l) sum.edge.of[l] += diag.of[l];
            return sum;
        }
    };
    struct Flow {
        FromBelow up;
        Edge left;
        Totals diag;
        Real cost;
    };
    const int seeded_level;

    __device__ explicit Truncated(Parameters parameters) : seeded_level(parameters.gamma) {}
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
        Record unused;
        return step(up, left, diag, r, unused);
    }

    __device__ __forceinline__ State step(const State& up, const State& left, const State& diag, Real r,
                                          Record& record) const {
        State next;
        Terms terms, slopes;
        add_level<1>(up.sums, left.sums, diag.sums, r, terms, slopes, next.sums, record.slopes);
        return next;
    }

    __device__ __forceinline__ Flow split(const Record& record, const FromBelow& below, const Edge& right,
                                          Real r) const {
        Flow flow = {below, right, {}, 0};
        Terms adjoints;
        split_level<DEPTH>(record.slopes, below, right, r, adjoints, flow);
        return flow;
    }

private:
    using Terms = Real[ORDER][ORDER];
    __device__ static constexpr int count_of(int level) { return level < ORDER ? level : ORDER; }
    __device__ static Real share_of(Real r, int a, int b) { return r * (Real(1) / ((a + 1) * (b + 1))); }

    // Those of each row and of each column, and of all.
    template <int COUNT> struct Sums {
        Real of_row[COUNT], of_column[COUNT], all;

        __device__ __forceinline__ explicit Sums(const Terms& terms) {
#pragma unroll
            for (int a = COUNT - 1; a >= 0; --a) {
#pragma unroll
                for (int b = COUNT - 1; b >= 0; --b) {
                    of_row[a] = b == COUNT - 1 ? terms[a][b] : of_row[a] + terms[a][b];
                    of_column[b] = a == COUNT - 1 ? terms[a][b] : of_column[b] + terms[a][b];
                }
                all = a == COUNT - 1 ? of_row[a] : all + of_row[a];
            }
        }
    };

    template <int LEVEL>
    __device__ __forceinline__ static void add_level(const Real* up, const Real* left, const Real* diag, Real r,
                                                     Terms& terms, Terms& slopes, Real* next, Real* record) {
        constexpr int COUNT = count_of(LEVEL), TOTAL = 2 * LEVEL - 2, BEFORE = sums_of(LEVEL - 1), OWN = sums_of(LEVEL);
#pragma unroll
        for (int a = COUNT - 1; a >= 0; --a) {
#pragma unroll
            for (int b = COUNT - 1; b >= 0; --b) {
                const Real before = a && b      ? terms[a - 1][b - 1]
                                    : a         ? left[BEFORE + 2 * a - 2]
                                    : b         ? up[BEFORE + 2 * b - 1]
                                    : LEVEL > 1 ? diag[TOTAL - 2]
                                                : Real(1);
                terms[a][b] = share_of(r, a, b) * before;
                // A term is a power of r, times what other cells gave.
                slopes[a][b] = share_of(Real(1 + (a < b ? a : b)), a, b) * before;
            }
        }
        const Sums<COUNT> sums(terms), of_slopes(slopes);
        next[TOTAL + 1] = left[TOTAL + 1] + sums.all;
        next[TOTAL] = up[TOTAL] + next[TOTAL + 1];
        record[LEVEL - 1] = of_slopes.all;
        if constexpr (LEVEL < DEPTH) {
#pragma unroll
            for (int at = OWN; at < sums_of(LEVEL + 1); at += 2) {
                const int k = (at - OWN) / 2;
                next[at] = left[at] + sums.of_row[k], next[at + 1] = up[at + 1] + sums.of_column[k];
                record[at - DEPTH] = of_slopes.of_row[k], record[at + 1 - DEPTH] = of_slopes.of_column[k];
            }
            add_level<LEVEL + 1>(up, left, diag, r, terms, slopes, next, record);
        }
    }

    // The transpose of that. `adjoints` has what the level above hands to the terms that it was made from.
    template <int LEVEL>
    __device__ __forceinline__ void split_level(const Real* record, const FromBelow& below, const Edge& right, Real r,
                                                Terms& adjoints, Flow& flow) const {
        constexpr int COUNT = count_of(LEVEL), BEFORE = sums_of(LEVEL - 1) / 2, OWN = sums_of(LEVEL) / 2;
        constexpr int HANDED = LEVEL < DEPTH ? count_of(LEVEL + 1) - 1 : 0;  // rows and columns for the next level
        const Real seed = seeded_level == 0 || seeded_level == LEVEL ? below.seed : Real(0);
        const Real rise = flow.left.of[LEVEL - 1] = right.of[LEVEL - 1] + (below.edge.of[LEVEL - 1] + seed);
        flow.cost = fma(rise, record[LEVEL - 1], flow.cost);
#pragma unroll
        for (int at = OWN; at < OWN + HANDED; ++at)
            flow.cost = fma(right.of[at], record[2 * at - DEPTH],
                            fma(below.edge.of[at], record[2 * at + 1 - DEPTH], flow.cost));
#pragma unroll
        for (int a = 0; a < COUNT; ++a) {
#pragma unroll
            for (int b = 0; b < COUNT; ++b) {
                Real adjoint = rise;
                if (a < HANDED) adjoint += right.of[OWN + a];
                if (b < HANDED) adjoint += below.edge.of[OWN + b];
                if (a < HANDED && b < HANDED) adjoint += adjoints[a][b];
                const Real handed = rounded_product(share_of(r, a, b), adjoint);
                if (a && b) adjoints[a - 1][b - 1] = handed;
                else if (a) flow.left.of[BEFORE + a - 1] += handed;
                else if (b) flow.up.edge.of[BEFORE + b - 1] += handed;
                else if (LEVEL > 1) flow.diag.of[LEVEL - 2] = handed;
            }
        }
        if constexpr (LEVEL > 1) split_level<LEVEL - 1>(record, below, right, r, adjoints, flow);
    }
};
