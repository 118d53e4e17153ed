// Lower bounds on DTW's totals between series of one length. A row is ROWS series of x, and an item one of y.
//
// A path matches each point with one within the band, which lies inside the other series' envelope. So the total is at
// least the cost of the points' gaps to that envelope (Keogh and Ratanamahatana, 2005), either way round. For a convex
// cost, that still holds of the means over segments (Zhu and Shasha, 2003).
#pragma once
#include "../terms/terms.cuh"
#include "routine.cuh"

// Each number of a series lies beside that of the next.
template <class Real> struct Sketch {
    const Real *means, *lows, *highs;
    Index channel_stride, segment_stride;
};

// If SCALED, y holds the windows of a recording, which are z-normalised here.
template <class Real, class Term, int ROWS, class OfY, bool SCALED> struct LowerBounds {
    Sketch<Real> x;  // with room for whole rows
    Sketch<OfY> y;
    const double *centres, *scales;
    Index x_count, channels, segments;
    double blur, offset_blur;  // how far a normalised value may be off: always, and for each deviation of its offset
    double gain, underflow, largest;
    Real* bounds;
    Index row_stride;

    template <class Lanes> __device__ __forceinline__ void run(Index row, Index first, Lanes lanes) const {
        Each<Real> of_y[ROWS] = {}, of_x[ROWS] = {};
        Flag is_trusted = true;
        for (Index c = 0; c < channels; ++c) {
            Index in_x = c * x.channel_stride + row * ROWS, in_y = c * y.channel_stride + first;
            Each<double> scale = 1, shift = 0;
            Each<Real> slack = 0;
            if constexpr (SCALED) {
                scale = lanes.load(scales + in_y), shift = -scale * lanes.load(centres + in_y);
                const Each<double> error = blur + offset_blur * fabs(shift);
                slack = converted<Real>(error), is_trusted = is_trusted && Flag(scale > 0) && Flag(error < 1);
            }
            const auto read = [&](const OfY* table, int side) {
                if constexpr (!SCALED) return lanes.load(table + in_y);
                else return converted<Real>(fma(lanes.load(table + in_y), scale, shift)) + Real(side) * slack;
            };
#pragma unroll 4
            for (int s = 0; s < int(segments); ++s, in_x += x.segment_stride, in_y += y.segment_stride) {
                const Each<Real> below = read(y.means, -1), above = SCALED ? below + 2 * slack : below;
                const Each<Real> low = read(y.lows, -1), high = read(y.highs, 1);
#pragma unroll
                for (int r = 0; r < ROWS; ++r) {
                    const Real mean = __ldg(x.means + in_x + r);
                    add_gap(of_y[r], below - __ldg(x.highs + in_x + r), __ldg(x.lows + in_x + r) - above);
                    add_gap(of_x[r], mean - high, low - mean);
                }
            }
        }
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            const Each<Real> sum = fmin(Real(gain) * fmax(of_y[r], of_x[r]), Real(largest)) - Real(underflow);
            const Each<Real> bound = where(is_trusted && Flag(sum > 0), Term::finish(sum), 0);
            if (row * ROWS + r < x_count) lanes.store(bounds + (row * ROWS + r) * row_stride + first, bound);
        }
    }

private:
    __device__ __forceinline__ static void add_gap(Each<Real>& sum, Each<Real> over, Each<Real> under) {
        sum = Term::add(sum, fmax(fmax(over, under), Real(0)), Each<Real>(0));
    }
};
