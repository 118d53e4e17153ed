// Running summaries of a flat table, in which a point's successor lies `stride` further on. Each has one row of items.
#pragma once
#include "routine.cuh"

// The least and the greatest of the values at 0, step, 2 step ... and `last`.
template <class Real> struct Extremes {
    const Real *lows, *highs;
    Index step, last;
    Real *least, *greatest;

    template <class Lanes> __device__ __forceinline__ void run(Index, Index first, Lanes lanes) const {
        Each<Real> low = lanes.load(lows + first + last), high = lanes.load(highs + first + last);
#pragma unroll 8
        for (Index at = 0; at < last; at += step)
            low = fmin(low, lanes.load(lows + first + at)), high = fmax(high, lanes.load(highs + first + at));
        lanes.store(least + first, low), lanes.store(greatest + first, high);
    }
};

// Over the segment of so many points that starts at each: the means of the points and of their envelope. The latter
// lean outwards by more than rounding can take.
template <class Given, class Real> struct SegmentMeans {
    const Given *points, *lows, *highs;
    Index stride, segment;
    double lean;
    Real *means, *low_means, *high_means;
    double* squares;  // of the points' deviations from their mean, or null

    template <class Lanes> __device__ __forceinline__ void run(Index, Index first, Lanes lanes) const {
        const auto read = [&](const Given* table, Index k) {
            return converted<double>(lanes.load(table + first + k * stride));
        };
        const double share = 1.0 / segment;
        Each<double> mean = 0, low_mean = 0, high_mean = 0, sum = 0;
#pragma unroll 4
        for (Index k = 0; k < segment; ++k) {
            const Each<double> low = read(lows, k), high = read(highs, k);
            mean += share * read(points, k);
            low_mean += share * (low - lean * fabs(low)), high_mean += share * (high + lean * fabs(high));
        }
        lanes.store(means + first, converted<Real>(mean));
        lanes.store(low_means + first, converted<Real>(low_mean));
        lanes.store(high_means + first, converted<Real>(high_mean));
        if (!squares) return;
#pragma unroll 4
        for (Index k = 0; k < segment; ++k) sum += (read(points, k) - mean) * (read(points, k) - mean);
        lanes.store(squares + first, sum);
    }
};

// Of the window that starts at each point, from its segments: the mean, and one over the deviation. That is 0 where the
// variance is too near the ends of the range to be trusted. Nothing is carried along, so no error builds up.
template <class Given> struct WindowMoments {
    const Given* points;
    const double *means, *squares;
    Index segment, length;
    double *centres, *scales;

    template <class Lanes> __device__ __forceinline__ void run(Index, Index first, Lanes lanes) const {
        const Index whole = length - length % segment;
        const Each<double> anchor = lanes.load(means + first);
        Each<double> sum = 0, between = 0, within = 0;
#pragma unroll 8
        for (Index at = 0; at < whole; at += segment) {
            const Each<double> rise = lanes.load(means + first + at) - anchor;
            sum += rise, between += rise * rise, within += lanes.load(squares + first + at);
        }
        sum *= double(segment), within += double(segment) * between;
        for (Index at = whole; at < length; ++at) {
            const Each<double> rise = converted<double>(lanes.load(points + first + at)) - anchor;
            sum += rise, within += rise * rise;
        }
        const double share = 1.0 / length;
        const Each<double> mean = share * sum, variance = share * within - mean * mean;
        const Flag is_trusted = Flag(variance > 0x1p-900) && Flag(variance < 0x1p900);
        lanes.store(centres + first, anchor + mean);
        lanes.store(scales + first, where(is_trusted, 1 / sqrt(variance), 0.0));
    }
};
