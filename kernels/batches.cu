// Small kernels on whole batches. cudtw/_cuda/arguments.py mirrors their arguments.
#include "arithmetic.cuh"
#include "group.cuh"

struct MeasureArguments {
    const void* points;
    Index* starts;           // one for each series, and unless `room` is given, where the last one ends
    Index room;              // if not 0, every series has this many rows, and the kernel writes the starts
    const Index* stated;     // the caller's lengths, or null to end each series at its NaN padding
    Index channels;
    Index* lengths;
};

// One warp finds one series' length: -1 if NaN or inf lies inside it, or the stated length does not fit.
template <class Real>
__global__ void __launch_bounds__(WARP) measure_series(const MeasureArguments job) {
    const Index series = blockIdx.x, start = job.room ? series * job.room : job.starts[series];
    const Index room = job.room ? job.room : job.starts[series + 1] - start;
    const Index stated = job.stated ? job.stated[series] : room;
    const bool fits = 0 <= stated && stated <= room;
    const Real* values = static_cast<const Real*>(job.points) + start * job.channels;
    const Index size = fits ? stated * job.channels : 0;

    Index end = 0, first_bad = size;
#pragma unroll 4
    for (Index at = threadIdx.x; at < size; at += WARP) {
        const Real value = values[at];
        if (value == value) end = at + 1;
        if (!is_finite(value) && at < first_bad) first_bad = at;
    }
    const Group lane(1);
    const int unpadded = lane.warp_max((end + job.channels - 1) / job.channels);
    const int first_bad_point = lane.warp_min(first_bad / job.channels);
    const Index length = job.stated ? stated : unpadded;
    if (threadIdx.x > 0) return;
    job.lengths[series] = fits && first_bad_point >= length ? length : -1;
    if (job.room) job.starts[series] = start;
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
