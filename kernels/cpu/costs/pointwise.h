// Cost sources with a cell for each pair of points. The top of ../sweep.h says what a source gives.
// With a free tail, the grid has one more row and column, which cost nothing.
#pragma once
#include "../../rules/rule.cuh"
#include "matrices.h"
#include "points.h"

struct OnPoints {
    static constexpr bool ON_SEGMENTS = false, IS_DIRECT = false;

    template <class T> static T extent(const Job& job, T length, int) { return length + int(job.free_tail); }

    template <class Real> INLINE static void clear_tail(const Strip& strip, Run run, Each<Real>* row) {
        if (!strip.simd.job.free_tail) return;
        const Each<int> own =
            where(strip.row_at(run.step) < strip.simd.x_length, strip.simd.y_length - strip.column, 0);
        for (int k = max(run.begin, __builtin_reduce_min(own)); k < run.end; ++k) row[k] = where(k < own, row[k], 0);
    }

    template <class Real> INLINE static void align(const Strip& strip, Run run, const Each<Real>* derivatives) {
        if (strip.simd.job.alignment)
            write_alignment(strip.simd, strip.row_at(run.step), strip.column, run.begin, run.end, derivatives);
    }
};

// cost(i,j) = Term of x[i] and y[j]. cuda/costs/pointwise.cuh says why a Sum may be wider than the points.
template <class Term, class Number, class Sum, bool DIFFERENTIATES> struct Pointwise : OnPoints {
    using Real = Number;
    using Cost = Each<Sum>;
    static constexpr bool IS_DIRECT = true;
    Points<Real, Term, DIFFERENTIATES> points;

    Pointwise(const Job& job, Memory& memory) : points(job, memory, job.columns) {}
    void open_batch(const SimdBatch& simd) const { points.open_batch(simd); }
    void open_strip(const Strip& strip) { points.open_strip(strip.simd, strip.column, strip.simd.columns); }

    bool is_direct(const Job& job) const { return points.is_one_term() && !job.free_tail; }
    INLINE auto direct(Run run) const {
        return [terms = points.template first_terms<Sum>(run.row)](Index k) INLINE { return Term::finish(terms(k)); };
    }

    INLINE void fill(const Strip& strip, Run run, Cost* costs) const {
        points.template compare<Sum>(run.row, run.begin, run.end,
                                     [=](Index k, Cost sum) INLINE { costs[k] = Term::finish(sum); });
        clear_tail(strip, run, costs);
    }

    INLINE void pull_back(const Strip& strip, Run run, Each<Real>* derivatives) const {
        align(strip, run, derivatives);
        if constexpr (Term::SCALES_BY_COST) {
            points.template compare<Real>(run.row, run.begin, run.end, [=](Index k, Each<Real> sum) INLINE {
                derivatives[k] = Term::weight(derivatives[k], Term::finish(sum));
            });
        }
        clear_tail(strip, run, derivatives);
        points.add(run.row, run.begin, run.end, derivatives);
    }
    void close_strip(const Strip& strip) const { points.close_strip(strip.simd); }
    void close_batch(const SimdBatch& simd) const { points.close_batch(simd); }
};

template <class Term, class Number, class Sum, bool DIFFERENTIATES>
constexpr bool MAY_FAIL<Pointwise<Term, Number, Sum, DIFFERENTIATES>> = Term::FORMULA_CHANNELS > 0;

// Its gradient is the alignment.
template <class Number, bool> struct GivenMatrix : OnPoints {
    using Real = Number;
    using Cost = Each<Real>;

    GivenMatrix(const Job&, Memory&) {}
    void open_batch(const SimdBatch&) const {}
    void open_strip(const Strip&) const {}

    INLINE void fill(const Strip& strip, Run run, Cost* costs) const {
        read_matrix(strip.simd, run.row - strip.delay, strip.column, run.begin, run.end, lanes_of(*costs));
        clear_tail(strip, run, costs);
    }

    INLINE void pull_back(const Strip& strip, Run run, Each<Real>* derivatives) const {
        align(strip, run, derivatives);
    }
    void close_strip(const Strip&) const {}
    void close_batch(const SimdBatch&) const {}
};
