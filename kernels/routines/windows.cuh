// Copies windows out of a recording, and z-normalises each channel of each. A row is one channel of one window.
//
// The mean and the deviation come from the window's own points, less the first of them, in float64. So equal windows
// give equal bits wherever they lie, an offset loses nothing, and a constant window gives exactly 0.
#pragma once
#include "routine.cuh"

template <class Given, class Real> struct CopyWindows {
    const Given* points;  // (channels, points)
    Index point_count, channels, length, normalizes;
    const Index* starts;
    Real* windows;  // (windows, length, channels)

    template <class Lanes> __device__ __forceinline__ void run(Index row, Index, Lanes) const {
        const Index window = channels == 1 ? row : row / channels, channel = row - window * channels;
        const Given* const from = points + channel * point_count + starts[window];
        Real* const to = windows + window * length * channels + channel;
        const auto each_run = [&](auto visit) {
#pragma unroll 4
            for (Index at = 0; at < length; at += Lanes::NUMBER) {
                const Lanes lanes{length - at};
                visit(lanes, at, converted<double>(lanes.load(from + at)));
            }
        };
        const auto write = [&](auto change) {
            each_run([&](Lanes lanes, Index at, Each<double> value) {
                lanes.store(to + at * channels, converted<Real>(change(value)), channels);
            });
        };
        if (!normalizes) return write([](Each<double> value) { return value; });

        // Both factors are powers of two, which change no digit, and keep differences and their squares in range.
        constexpr double SMALL = 0x1p-32, LEAST_REACH = 0x1p-1000;
        const double first = SMALL * from[0];
        Each<double> sizes = 0, sums = 0, squares = 0;
        each_run([&](Lanes, Index, Each<double> value) { sizes += fabs(SMALL * value - first); });
        const double reach = Lanes::sum(sizes) + LEAST_REACH, unit = mantissa_of(reach) / reach;
        const auto rise = [&](Each<double> value) { return (SMALL * value - first) * unit; };
        each_run([&](Lanes lanes, Index, Each<double> value) {
            const Each<double> own = where(lanes.exist(), rise(value), 0.0);
            sums += own, squares += own * own;
        });
        const double mean = Lanes::sum(sums) / length, variance = Lanes::sum(squares) / length - mean * mean;
        const double scale = variance > 0 ? 1 / sqrt(variance) : 0;
        write([&](Each<double> value) { return (rise(value) - mean) * scale; });
    }
};
