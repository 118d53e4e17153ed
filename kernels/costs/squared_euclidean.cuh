// cost(i,j) = |x[i] - y[j]|^2, from differences: expanding the square fails in float32 at a large offset.
#pragma once
#include "../group.cuh"
#include "points.cuh"

template <class Number, int K, int CHANNELS> struct SquaredEuclidean {
    using Real = Number;
    static constexpr int COLUMNS = K;
    const Points<Real, SquaredDifference, K, CHANNELS> points;

    __device__ static int extent(const SweepArguments&, int length) { return length; }
    __device__ SquaredEuclidean(const SweepArguments& job, const Pair& pair, int column) : points(job, pair, column) {}
    __device__ __forceinline__ void fill(int row, Real (&costs)[K]) const { points.compare(row, costs); }

    // Sums derivative * (x - y) over rows in registers, and over columns by passing it along the group.
    // A backward pass takes at most 8 channels, so wider series go back over the tape several times.
    struct Gradient {
        static constexpr int HELD = CHANNELS == STREAMED || CHANNELS > 8 ? 8 : CHANNELS;
        const int channels, channels_left, columns_left;
        const Index point_stride, x_channel_stride;
        const Real* x;
        Real *x_gradient, *y_gradient;
        Real y[K][HELD], column_sums[K][HELD] = {}, row_sum[HELD] = {};

        __device__ static int channels_of(const SweepArguments& job) {
            return CHANNELS == STREAMED ? job.channels : CHANNELS;
        }
        __device__ static int passes(const SweepArguments& job) {
            return job.x.gradient || job.y.gradient ? (channels_of(job) - 1) / HELD + 1 : 1;
        }

        __device__ __forceinline__ Gradient(const SweepArguments& job, const Pair& pair, int column, int pass)
            : channels(channels_of(job)), channels_left(CHANNELS == HELD ? HELD : channels - pass * HELD),
              columns_left(pair.y_length - column), point_stride(CHANNELS == STREAMED ? 1 : CHANNELS),
              x_channel_stride(channel_stride(job.x)), x(first_value(job.x, pair.x, pass)),
              x_gradient(target(job.x, pair.x, 0, pass)), y_gradient(target(job.y, pair.y, column, pass)) {
            const Real* series = first_value(job.y, pair.y, pass);
            const Run run(column, pair.y_length);
#pragma unroll
            for (int k = 0; k < K; ++k) {
                const Real* point = series + (run.first + run.offset(k)) * point_stride;
#pragma unroll
                for (int c = 0; c < HELD; ++c)
                    y[k][c] = c < channels_left ? __ldg(point + c * channel_stride(job.y)) : 0;
            }
        }

        __device__ __forceinline__ void pass_left(const Group& group) {
            if (!x_gradient) return;
#pragma unroll
            for (int c = 0; c < HELD; ++c) {
                const Real from_right = group.from_right(row_sum[c]);
                row_sum[c] = group.is_last() ? 0 : from_right;
            }
        }

        __device__ __forceinline__ void add(const Group& group, int row, const Real (&derivatives)[K]) {
            // The strips to the right have left their sum in memory. It is asked for before it is needed.
            const bool ends_row = x_gradient && group.is_first();
            Real earlier[HELD];
#pragma unroll
            for (int c = 0; c < HELD; ++c)
                earlier[c] = ends_row && c < channels_left ? x_gradient[Index(row) * channels + c] : 0;
#pragma unroll
            for (int c = 0; c < HELD; ++c) {
                const Real value = c < channels_left ? __ldg(x + row * point_stride + c * x_channel_stride) : 0;
#pragma unroll
                for (int k = 0; k < K; ++k) {
                    row_sum[c] = fma(derivatives[k], value - y[k][c], row_sum[c]);
                    column_sums[k][c] = fma(derivatives[k], value - y[k][c], column_sums[k][c]);
                }
            }
#pragma unroll
            for (int c = 0; c < HELD; ++c) {
                if (ends_row && c < channels_left) x_gradient[Index(row) * channels + c] = earlier[c] + 2 * row_sum[c];
            }
        }

        __device__ __forceinline__ void finish() const {
            if (!y_gradient) return;
#pragma unroll
            for (int k = 0; k < K; ++k) {
#pragma unroll
                for (int c = 0; c < HELD; ++c) {
                    if (k < columns_left && c < channels_left) y_gradient[k * channels + c] = -2 * column_sums[k][c];
                }
            }
        }

    private:
        __device__ static Index channel_stride(const BatchArguments& batch) {
            return CHANNELS == STREAMED ? batch.point_count : 1;
        }
        __device__ const Real* first_value(const BatchArguments& batch, Index series, int pass) const {
            return static_cast<const Real*>(batch.points) + batch.starts[series] * point_stride +
                   pass * HELD * channel_stride(batch);
        }
        __device__ Real* target(const BatchArguments& batch, Index series, int point, int pass) const {
            if (!batch.gradient) return nullptr;
            return static_cast<Real*>(batch.gradient) + (batch.gradient_starts[series] + point) * channels +
                   pass * HELD;
        }
    };
};
