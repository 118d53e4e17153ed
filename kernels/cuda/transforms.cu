// Lead-lag, then a time channel, then a basepoint. cudtw/_engine/cpu/transforms.py has the twins.
#include "job.cuh"

// Each series takes `parts` warps, and each of their threads some of its values in turn.
struct TransformArguments {
    BatchArguments given;
    Index *starts, *lengths;  // of the transformed paths
    Index channels, transformed_channels, lead_lag, basepoint, parts;
    double end_time;
    const void* source;
    void* target;

    __device__ Index series() const { return blockIdx.x / unsigned(parts); }
    __device__ Index first_value() const { return Index(blockIdx.x % unsigned(parts)) * WARP + threadIdx.x; }
};

template <class Real> __global__ void __launch_bounds__(WARP) transform_paths(const TransformArguments job) {
    const Index series = job.series(), length = job.given.length(series), width = job.transformed_channels;
    const Index steps = (length - 1) * (1 + job.lead_lag), points = length > 0 ? job.basepoint + steps + 1 : 0;
    const Real* const given = static_cast<const Real*>(job.source) + job.given.start(series) * job.channels;
    Real* const path = static_cast<Real*>(job.target) + job.starts[series] * width;
    for (Index at = job.first_value(); at < points * width; at += job.parts * WARP) {
        const Index step = at / width - job.basepoint, channel = at % width, leads = channel >= job.channels;
        if (step < 0) path[at] = 0;
        else if (channel == job.channels << job.lead_lag) path[at] = step * job.end_time / (steps > 0 ? steps : 1);
        else path[at] = given[(((step + leads) >> job.lead_lag) - leads) * job.channels + channel];
    }
    if (job.first_value() == 0) job.lengths[series] = points;
}

// From a gradient in the transformed points to one in the given points.
template <class Real> __global__ void __launch_bounds__(WARP) pull_back_paths(const TransformArguments job) {
    const Index series = job.series(), length = job.given.length(series), width = job.transformed_channels;
    const Real* const path = static_cast<const Real*>(job.source) + (job.starts[series] + job.basepoint) * width;
    Real* const given = static_cast<Real*>(job.target) + job.given.start(series) * job.channels;
    for (Index at = job.first_value(); at < length * job.channels; at += job.parts * WARP) {
        const Index point = at / job.channels;
        const Real* const lagging = path + (point << job.lead_lag) * width + at % job.channels;
        Real total = *lagging;
        if (job.lead_lag) {
            const Real* const leading = lagging + job.channels;
            // A point also leads one step before, and lags one step after.
            total += *leading + (point > 0 ? leading[-width] : 0);
            total += point + 1 < length ? lagging[width] : 0;
        }
        given[at] = total;
    }
}
