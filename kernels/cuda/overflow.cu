// An infinite value of a graph means that there is no path, unless a total or a cost has overflowed.
// cudtw/_engine/cpu/overflow.py is this kernel's twin.
#include "job.cuh"

struct OverflowArguments {
    SweepArguments job;  // paired, with values in float64 as a sweep has left them
    Index on_matrices;
};

// A power of two above the warp's finite values in the first `width` columns of a table, and above `least`.
template <class T> __device__ double bound_on(double least, const T* table, Index rows, Index columns, Index width) {
    int exponent = 0;
    for (Index at = threadIdx.x; table && at < rows * width; at += WARP) {
        const double value = table[at / width * columns + at % width];
        if (is_finite(value)) exponent = max(exponent, int(bits_of(fabs(value)) >> 52));
    }
    return fmax(least, from_bits(Format<double>::Bits(warp_max(exponent) + 1) << 52));
}

// Makes the infinite values NaN whose inputs are large enough for that. A warp for each pair.
template <class Real> __global__ void __launch_bounds__(WARP) mark_overflows(const OverflowArguments given) {
    const SweepArguments& job = given.job;
    const Index pair = blockIdx.x;
    double& value = static_cast<double*>(job.values)[pair];
    if (fabs(value) != infinity<double>()) return;

    const Index n = job.x.length(pair), m = job.y.length(pair), channels = job.channels;
    const auto points = [&](const BatchArguments& side) {
        return static_cast<const Real*>(side.points) + side.start(pair) * channels;
    };
    double cost = bound_on(1, points(job.x), n, channels, given.on_matrices ? m : channels);
    if (!given.on_matrices) cost = bound_on(cost, points(job.y), m, channels, channels), cost *= 4 * channels * cost;

    const RuleArguments& tables = job.rule;
    double weight = bound_on(1, tables.parameters, 1, 0, job.parameter_count - 1);
    weight = bound_on(weight, tables.given, 1, 0, job.parameter_count - 1);
    weight = bound_on(weight, tables.starts.weights, 1, 0, tables.starts.count);
    weight = bound_on(weight, tables.ends.weights, 1, 0, tables.ends.count);
    if (const Real* cells = static_cast<const Real*>(tables.weights)) {
        const Index row = tables.columns * tables.slots;
        weight = bound_on(weight, cells + pair * tables.rows * row, n, row, m * tables.slots);
    }

    // Totals are doubles in either type, but the costs of wide series are not.
    const bool fits = is_finite((cost + 1) * weight * (n + m + 2)) && (given.on_matrices || is_finite(Real(cost)));
    if (!fits && threadIdx.x == 0) value = not_a_number<double>();
}
