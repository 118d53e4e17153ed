// Points as unit vectors, for the cosine cost, and the gradient through that. The arithmetic is in float64.
#pragma once
#include "routine.cuh"

// The channels of one point, in runs of these lanes.
template <class Lanes, class Real> struct UnitVector {
    const Real* const point;
    const Index channels;
    double scale = 1, norm;  // a power of two, which keeps the squares in range, and the norm after that

    __device__ __forceinline__ UnitVector(const Real* point, Index channels) : point(point), channels(channels) {
        if constexpr (sizeof(Real) == sizeof(double)) {
            const double reach = sum([](Lanes, Index, auto value) { return fabs(value * 0x1p-32); }) + 0x1p-1000;
            scale = mantissa_of(reach) / reach;
        }
        norm = sqrt(sum([](Lanes, Index, auto value) { return value * value; }));
    }

    // Calls `visit(lanes, first channel, scaled values)`.
    template <class Visit> __device__ __forceinline__ void for_runs(Visit visit) const {
#pragma unroll 8
        for (Index at = 0; at < channels; at += Lanes::NUMBER) {
            const Lanes lanes{channels - at};
            visit(lanes, at, converted<double>(lanes.load(point + at)) * scale);
        }
    }
    template <class Term> __device__ __forceinline__ double sum(Term term) const {
        decltype(converted<double>(Lanes{1}.load(point))) sums = 0;
        for_runs([&](Lanes lanes, Index at, auto value) {
            if constexpr (Lanes::NUMBER == 1) sums += term(lanes, at, value);
            else sums += where(lanes.exist(), term(lanes, at, value), 0.0);
        });
        return Lanes::sum(sums);
    }
};

// With `in_rows`, each row is a point, whose channels the lanes share. Otherwise the points are the items of one row.
template <class Own> struct ForPoints {
    template <class Lanes> __device__ __forceinline__ void run(Index row, Index first, Lanes lanes) const {
        const Own& own = static_cast<const Own&>(*this);
        if (own.in_rows) own.template take<Lanes>(row);
        else lanes.each([&](int lane) { own.template take<OneLane>(first + lane); });
    }
};

// A zero vector points along one of the further channels, which is that of its side.
template <class Real> struct UnitVectors : ForPoints<UnitVectors<Real>> {
    const Real* points;
    Real* features;
    Index in_rows, channels, feature_count, side;

    template <class Lanes> __device__ __forceinline__ void take(Index number) const {
        const UnitVector<Lanes, Real> vector(points + number * channels, channels);
        const double norm = vector.norm == 0 ? 1 : vector.norm;
        Real* const own = features + number * feature_count;
        vector.for_runs(
            [&](Lanes lanes, Index at, auto value) { lanes.store(own + at, converted<Real>(value / norm)); });
        Lanes{1}.each([&](int) {
            for (Index at = channels; at < feature_count; ++at) own[at] = vector.norm == 0 && at == channels + side;
        });
    }
};

// The part of each gradient that lies across its point, over that one's norm. Padding may hold anything, and gets 0.
template <class Real, class Given> struct AcrossVectors : ForPoints<AcrossVectors<Real, Given>> {
    const Real* points;
    const Given* gradients;
    Real* results;
    Index in_rows, channels, feature_count;

    template <class Lanes> __device__ __forceinline__ void take(Index number) const {
        const UnitVector<Lanes, Real> vector(points + number * channels, channels);
        const auto given = [&](Lanes lanes, Index at) {
            return converted<double>(lanes.load(gradients + number * feature_count + at));
        };
        const double along = vector.sum([&](Lanes lanes, Index at, auto value) { return given(lanes, at) * value; });
        const double per_norm = 1 / vector.norm, share = along * per_norm * per_norm;
        const bool counts = vector.norm > 0 && is_finite(vector.norm) && channels > 1;
        vector.for_runs([&](Lanes lanes, Index at, auto value) {
            const auto across = (given(lanes, at) - value * share) * per_norm * vector.scale;
            lanes.store(results + number * channels + at, converted<Real>(counts ? across : decltype(across)(0)));
        });
    }
};
