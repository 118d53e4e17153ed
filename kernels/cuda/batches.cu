// Small kernels on whole batches. cudtw/_engine/cuda/arguments.py mirrors their arguments.
#include "job.cuh"

struct ValidationArguments {
    const void* points;
    Index* starts;           // one for each series, and if `room` is 0, where the last one ends
    Index room;              // if positive, every series has this many rows, and the kernel writes the starts;
                             // if negative, the stated lengths are known to fit
    const Index* stated;     // the caller's lengths, or null
    Index finds_padding;     // whether a series ends at its NaN padding
    const Index* widths;     // for cost matrices, the columns that count; else null
    Index infinity_sign;     // of the infinity that is allowed, or 0
    Index channels;
    Index parts;             // warps for each series; above 1, `lengths` must start out too large
    Index* lengths;
    double least;            // if positive, a warp whose values are all smaller reports a length of 0
};

// A series' length, or -1 if NaN or inf lies inside it or a stated size does not fit.
template <class Real>
__global__ void __launch_bounds__(WARP) validate_series(const ValidationArguments job) {
    const Index series = blockIdx.x / unsigned(job.parts), part = blockIdx.x % unsigned(job.parts);
    const Index start = job.room > 0 ? series * job.room : job.starts[series];
    const Index room = job.room > 0 ? job.room : job.room < 0 ? job.stated[series] : job.starts[series + 1] - start;
    const Index stated = job.stated ? job.stated[series] : room, width = job.widths ? job.widths[series] : job.channels;
    const bool fits = 0 <= stated && stated <= room && 0 < width && width <= job.channels;
    const Real* values = static_cast<const Real*>(job.points) + start * job.channels;
    const Index size = fits ? stated * job.channels : 0;

    const Real sign = job.infinity_sign, least = job.least;
    const auto is_nan = [&](Index at) { return values[at] != values[at]; };
    Index end = size;
    bool is_invalid = !fits, is_large = job.least == 0;
    const int stride = job.parts * WARP, column_stride = stride % int(job.channels);
    int column = (part * WARP + threadIdx.x) % job.channels;
#pragma unroll 8
    for (Index at = part * WARP + threadIdx.x; at < size; at += stride) {
        const Real value = values[at];
        is_large |= fabs(value) >= least;
        if (!is_finite(value) && !(value * sign > 0) && column < width) {
            // Padding starts with a row and runs to the end. Each NaN checks its neighbours, so no warp needs another.
            is_invalid |= !(job.finds_padding && value != value && (column == 0 || is_nan(at - 1)) &&
                           (at + 1 == size || is_nan(at + 1)));
            if (at < end) end = at;
        }
        column += column_stride - (column + column_stride < job.channels ? 0 : job.channels);
    }
    if (warp_max(is_large) == 0) end = 0;
    const Index found = warp_min(is_invalid ? -1 : end / job.channels);
    if (threadIdx.x > 0) return;
    if (job.parts > 1) atomicMin(job.lengths + series, found);
    else job.lengths[series] = found;
    if (job.room > 0 && part == 0) job.starts[series] = start;
}

struct PackArguments {
    BatchArguments batch;
    Index points, channels, stride;
    Index as_steps;          // whether a point stands for the step to the next
};

// Writes the batch's packed copy as (piece, point), where the points 0, stride, 2 * stride, ... come first,
// then 1, stride + 1, ... It is 0 past the last point and the last channel. A thread for each piece.
template <class Real>
__global__ void __launch_bounds__(WARP) pack_points(const PackArguments job) {
    constexpr int PIECE = 16 / sizeof(Real);
    const Index pieces = (job.channels - 1) / PIECE + 1, number = Index(blockIdx.x) * WARP + threadIdx.x;
    const Index point = number / pieces, piece = number - point * pieces, room = job.batch.packed_points;
    if (point >= room) return;
    Aligned<Real, PIECE> packed = {};
#pragma unroll
    for (int c = 0; c < PIECE; ++c) {
        if (point + job.as_steps >= job.points || piece * PIECE + c >= job.channels) continue;
        const Real* value = static_cast<const Real*>(job.batch.points) + point * job.channels + piece * PIECE + c;
        packed.values[c] = job.as_steps ? value[job.channels] - *value : *value;
    }
    const Index place = piece * room + point % job.stride * (room / job.stride) + point / job.stride;
    static_cast<Aligned<Real, PIECE>*>(job.batch.packed)[place] = packed;
}

struct SizeArguments {
    BatchArguments x, y;
    Index channels;
    double* sizes;           // cudtw._engine.PathSizes: a row for each, with the series of x and then those of y
};

template <class Real>
__global__ void __launch_bounds__(WARP) path_sizes(const SizeArguments job) {
    const bool of_x = blockIdx.x < job.x.series_count;
    const BatchArguments batch = of_x ? job.x : job.y;
    const Index series = blockIdx.x - (of_x ? 0 : job.x.series_count), last = batch.length(series) - 1;
    const Real* points = static_cast<const Real*>(batch.points) + batch.start(series) * job.channels;
    const Group lanes(WARP);
    double step = 0, reach = 0, detour = 0, retreat = 0, chord = 0, length = 0;
    // Lanes past the end repeat the last point, since all of them must shuffle.
    for (Index first = 1; first <= last; first += WARP) {
        const Index at = first + threadIdx.x < last ? first + threadIdx.x : last, others[] = {at - 1, 0, last};
        double squares[3] = {};
#pragma unroll 4
        for (Index c = 0; c < job.channels; ++c) {
            for (int other = 0; other < 3; ++other) {
                const double change = double(points[at * job.channels + c]) - points[others[other] * job.channels + c];
                squares[other] = fma(change, change, squares[other]);
            }
        }
        const double from_first = sqrt(squares[1]);
        double so_far = fmax(reach, from_first);
        for (unsigned gap = 1; gap < WARP; gap *= 2)
            so_far = fmax(so_far, lanes.from_lane(so_far, threadIdx.x < gap ? 0 : threadIdx.x - gap));
        reach = lanes.from_lane(so_far, WARP - 1);
        if (first + threadIdx.x <= last) length += sqrt(squares[0]);
        step = fmax(step, squares[0]), retreat = fmax(retreat, so_far - from_first);
        detour = fmax(detour, from_first + sqrt(squares[2]));
        chord = lanes.from_lane(from_first, WARP - 1);
    }
    const auto largest = [&](double size) {
        for (int gap = 1; gap < WARP; gap *= 2) size = fmax(size, lanes.from_lane(size, threadIdx.x ^ gap));
        return size;
    };
    step = largest(step), detour = largest(detour), retreat = largest(retreat);
    const double sizes[] = {sqrt(step), reach, (detour + chord) / 2 + retreat, chord, lanes.sum(length)};
    if (threadIdx.x > 0) return;
    for (int row = 0; row < 5; ++row)
        job.sizes[row * (job.x.series_count + job.y.series_count) + blockIdx.x] = sizes[row];
}

struct SumArguments {
    const void* rows;        // (rows, width)
    const double* weights;
    const Index* limits;     // sum s takes the rows from limits[s] up to limits[s + 1]
    Index sum_count, width;
    double* sums;
};

// One thread adds up one entry, in order, so that the result has the same bits on every run.
template <class Real>
__global__ void __launch_bounds__(WARP) sum_rows(const SumArguments job) {
    const Index entry = Index(blockIdx.x) * WARP + threadIdx.x;
    if (entry >= job.sum_count * job.width) return;
    const Index sum = entry / job.width, end = job.limits[sum + 1];
    const Real* column = static_cast<const Real*>(job.rows) + entry % job.width;
    double total = 0;
#pragma unroll 8
    for (Index row = job.limits[sum]; row < end; ++row) total += job.weights[row] * column[row * job.width];
    job.sums[entry] = total;
}

struct RunArguments {
    const void* points;
    const Index *firsts, *counts;
    Index run_count, channels;
    double* sums;
};

template <class Real>
__global__ void __launch_bounds__(WARP) sum_runs(const RunArguments job) {
    const Index entry = Index(blockIdx.x) * WARP + threadIdx.x, run = entry / job.channels;
    if (run >= job.run_count) return;
    const Real* values = static_cast<const Real*>(job.points) + job.firsts[run] * job.channels + entry % job.channels;
    double total = 0;
    for (Index point = 0; point < job.counts[run]; ++point) total += values[point * job.channels];
    job.sums[entry] = total;
}

struct AddArguments {
    BatchArguments batch;
    const void* each;        // (pairs, rows, channels)
    const bool* mask;        // of the pairs that count, or null
    Index rows, channels, others, own_stride, other_stride;  // the last two in pairs
    double* total;           // like the batch's points
};

// Adds to each series the gradients of its pairs. One thread adds up one entry, in order.
template <class Real>
__global__ void __launch_bounds__(WARP) add_pairs(const AddArguments job) {
    const Index size = job.rows * job.channels, warps = (size - 1) / WARP + 1;  // for each series
    const Index series = blockIdx.x / warps, at = blockIdx.x % warps * WARP + threadIdx.x;
    bool has_pairs = !job.mask;
    for (Index other = threadIdx.x; job.mask && other < job.others; other += WARP)
        has_pairs |= job.mask[series * job.own_stride + other * job.other_stride];
    if (!Group(WARP).any(has_pairs) || at >= job.batch.length(series) * job.channels) return;
    double sum = 0;
#pragma unroll 16
    for (Index other = 0; other < job.others; ++other) {
        const Index pair = series * job.own_stride + other * job.other_stride;
        sum += !job.mask || job.mask[pair] ? __ldg(static_cast<const Real*>(job.each) + pair * size + at) : 0;
    }
    job.total[job.batch.start(series) * job.channels + at] += sum;
}
