// The signature kernel's increments: cost_gain times the static kernel's second difference over a pair of segments.
// Each is cut into 2^row_order x 2^column_order equal cells, and `fill` gives one for each of a lane's segments.
// With LEAD = 1 both paths start with a segment of no length, so that each point is the end of one.
#pragma once
#include "../../terms/radial.cuh"
#include "../site.h"
#include "matrices.h"
#include "points.h"

template <class Number, bool DIFFERENTIATES, int LEAD> struct OnSegments {
    using Real = Number;
    using Cost = Each<Real>;
    static constexpr bool ON_SEGMENTS = true, IS_DIRECT = false;
    const int row_order, column_order, most_segments;
    const bool is_split;  // whether several lanes share a segment
    const ByRow<Real> partial;
    Each<Real>* const gathered;
    int segments;  // of a lane
    Each<int> first_segment;
    Flag starts_segment;

    template <class T> static T extent(const Job&, T length, int order) { return max(length - 1 + LEAD, 0) << order; }

    OnSegments(const Job& job, Memory& memory)
        : row_order(job.row_order), column_order(job.column_order), most_segments(max(job.columns >> column_order, 1)),
          is_split(job.columns >> column_order == 0), partial(job, memory, DIFFERENTIATES && is_split),
          gathered(memory.own.take<Each<Real>>(DIFFERENTIATES * most_segments)) {}

    void open_batch(const SimdBatch&) const { partial.clear(); }
    void open_strip(const Strip& strip) {
        segments = max(strip.simd.columns >> column_order, 1), first_segment = strip.column >> column_order;
        starts_segment = first_segment << column_order == strip.column;
    }

    // Sums the derivatives in each segment's cells. Once those are whole it returns them, in the segment's first lane.
    INLINE Each<Real>* gather(Run run, Each<Real>* derivatives) const {
        if (row_order + column_order == 0) return derivatives;
        const int rows = (1 << row_order) - 1, shared = run.end / segments;
        for (int s = 0; s < segments; ++s) {
            Each<Real> sum = derivatives[s * shared + shared - 1];
            for (int k = shared - 2; k >= 0; --k) sum += derivatives[s * shared + k];
            gathered[s] = (run.row & rows) == rows ? sum : gathered[s] + sum;
        }
        if (run.row & rows) return nullptr;
        if (is_split) {
            const Each<Real> sum = gathered[0] + load<Each<Real>>(partial.at(run.row >> row_order));
            store(partial.at(run.row >> row_order), where(!starts_segment, sum, 0));
            gathered[0] = where(starts_segment, sum, 0);
        }
        return gathered;
    }
};

// For the linear kernel that is the inner product of the two steps. Its gradient is in the steps.
template <class Real, bool DIFFERENTIATES> struct LinearIncrements : OnSegments<Real, DIFFERENTIATES, 0> {
    using Cells = OnSegments<Real, DIFFERENTIATES, 0>;
    Points<Real, ProductOfSteps, DIFFERENTIATES> steps;

    LinearIncrements(const Job& job, Memory& memory) : Cells(job, memory), steps(job, memory, this->most_segments) {}
    void open_batch(const SimdBatch& simd) const { Cells::open_batch(simd), steps.open_batch(simd); }
    void open_strip(const Strip& strip) {
        Cells::open_strip(strip);
        steps.open_strip(strip.simd, this->first_segment, this->segments, strip.simd.job.cost_gain);
    }

    INLINE void fill(const Strip&, Run run, Each<Real>* costs) const {
        steps.template compare<Real>(run.row >> this->row_order, 0, this->segments,
                                     [=](Index s, Each<Real> product) INLINE { costs[s] = product; });
    }

    INLINE void pull_back(const Strip&, Run run, Each<Real>* derivatives) const {
        if (const Each<Real>* sums = this->gather(run, derivatives))
            steps.add(run.row >> this->row_order, 0, this->segments, sums);
    }
    void close_strip(const Strip& strip) const { steps.close_strip(strip.simd, this->starts_segment); }
    void close_batch(const SimdBatch& simd) const { steps.close_batch(simd); }
};

// For any other, `Kernel` gives a row of the static kernel at the ends of a lane's segments.
// A gradient has a LEAD, so that each cell owns one pair of points.
template <class Real, bool LEAD, class Kernel> struct StaticIncrements : OnSegments<Real, LEAD, LEAD> {
    using Cells = OnSegments<Real, LEAD, LEAD>;
    Kernel kernel;
    const Real gain;
    const ByRow<Real> changes;
    Each<Real>*const rows[2], *const below, *const weights;
    int held[2];  // the points of x whose rows those are

    StaticIncrements(const Job& job, Memory& memory)
        : Cells(job, memory),
          kernel(job, memory, this->most_segments + 1),
          gain(job.cost_gain),
          changes(job, memory, LEAD),
          rows{row(memory), row(memory)},
          below(row(memory)),
          weights(row(memory)) {}
    void open_batch(const SimdBatch& simd) const { Cells::open_batch(simd), kernel.open_batch(simd), changes.clear(); }
    void open_strip(const Strip& strip) {
        Cells::open_strip(strip);
        kernel.open_strip(strip.simd, this->first_segment - int(LEAD), this->segments + 1);
        held[0] = held[1] = NO_ROW;
        clear(below, this->segments);
    }

    INLINE void fill(const Strip& strip, Run run, Each<Real>* costs) {
        const int end = end_of(run);
#pragma nounroll
        for (int point = end - 1; point <= end; ++point) {
            if (held[point & 1] != point) kernel.fill(strip.simd, held[point & 1] = point, rows[point & 1]);
        }
        const Each<Real>*const current = rows[end & 1], *const previous = rows[~end & 1];
        for (int s = 0; s < this->segments; ++s)
            costs[s] = gain * ((current[s + 1] - current[s]) - (previous[s + 1] - previous[s]));
    }

    // The derivative in the static kernel at a cell's points is the second difference of those in the increments.
    INLINE void pull_back(const Strip& strip, Run run, Each<Real>* derivatives) {
        const Each<Real>* const sums = this->gather(run, derivatives);
        if (!sums) return;
        const int point = end_of(run);
        const Each<Real> given = load<Each<Real>>(changes.at(point));
        Each<Real> on_right = given;
        for (int s = this->segments - 1; s >= 0; --s) {
            const Each<Real> own = where(point > strip.simd.position && this->first_segment + s > 0, sums[s], 0);
            const Each<Real> change = where(this->starts_segment, own - below[s], given);
            weights[s + 1] = gain * (change - on_right);
            below[s] = own, on_right = change;
        }
        store(changes.at(point), on_right);
        kernel.add(strip.simd, point, this->starts_segment, rows[point & 1], weights);
    }
    void close_strip(const Strip& strip) const { kernel.close_strip(strip.simd, this->starts_segment); }
    void close_batch(const SimdBatch& simd) const { kernel.close_batch(simd); }

private:
    Each<Real>* row(Memory& memory) const { return memory.own.take<Each<Real>>(this->most_segments + 1); }
    int end_of(Run run) const { return (run.row >> this->row_order) + 1 - LEAD; }
};

// Static kernels, between a point of x and `count` points of y. Their gradients leave out the first of those.
template <class Profile, class Real, bool DIFFERENTIATES>
struct RadialKernel : Points<Real, SquaredEuclidean, DIFFERENTIATES> {
    using Distances = Points<Real, SquaredEuclidean, DIFFERENTIATES>;
    const Real scale;
    int count;
    Each<double> in_scale;

    RadialKernel(const Job& job, Memory& memory, Index most)
        : Distances(job, memory, most), scale(job.given_cost_scale) {}
    void open_strip(const SimdBatch& simd, Each<int> first, int points) {
        Distances::open_strip(simd, first, count = points);
        in_scale = 0;
    }

    INLINE void fill(const SimdBatch&, int point, Each<Real>* kernel) const {
        this->template compare<Real>(point, 0, count,
                                     [=](Index k, Each<Real> distance) INLINE { kernel[k] = distance; });
        for (int k = 0; k < count; ++k) kernel[k] = Profile::of(scale * kernel[k]);
    }

    INLINE void add(const SimdBatch& simd, int point, Flag, const Each<Real>* kernel, Each<Real>* weights) {
        const auto weigh = [&](Index k, Each<Real> distance) INLINE {
            const Each<Real> weight = weights[k] * Profile::slope(scale * distance, kernel[k]);
            if (simd.job.parameter_sums)
                in_scale += as<double>(where(weight != 0, weight * distance, 0));  // a distance may be infinite
            weights[k] = weight * scale;
        };
        if (Profile::SLOPE_NEEDS_DISTANCE || simd.job.parameter_sums)
            this->template compare<Real>(point, 1, count, weigh);
        else for (int k = 1; k < count; ++k) weigh(k, 0);
        Distances::add(point, 1, count, weights);
    }
    void close_strip(const SimdBatch& simd, Flag owners) const {
        Distances::close_strip(simd, owners, 1);
        add_to_parameter(simd, 0, in_scale);
    }
};

// The caller's matrix. Its gradient is the alignment.
template <class Real> struct GivenKernel {
    Each<int> first;
    int count;

    GivenKernel(const Job&, Memory&, Index) {}
    void open_batch(const SimdBatch&) const {}
    void open_strip(const SimdBatch&, Each<int> first_point, int points) { first = first_point, count = points; }

    void fill(const SimdBatch& simd, int point, Each<Real>* kernel) const {
        read_matrix(simd, point - simd.position, first, 0, count, lanes_of(*kernel));
    }

    void add(const SimdBatch& simd, int point, Flag owners, const Each<Real>*, const Each<Real>* weights) const {
        const Each<int> row = where(owners && point >= simd.position, point - simd.position, NO_ROW);
        if (simd.job.alignment) write_alignment(simd, row, first, 1, count, weights);
    }
    void close_strip(const SimdBatch&, Flag) const {}
    void close_batch(const SimdBatch&) const {}
};

template <class Profile> struct Radial {
    template <class Real, bool DIFFERENTIATES>
    using Increments = StaticIncrements<Real, DIFFERENTIATES, RadialKernel<Profile, Real, DIFFERENTIATES>>;
};
template <class Real, bool DIFFERENTIATES>
using GivenIncrements = StaticIncrements<Real, DIFFERENTIATES, GivenKernel<Real>>;
