// The steps between the sweeps of the signature solver "auto". cudtw/_core/rungs.py says what their arrays hold,
// and cudtw/_engine/cpu/ladder.py has their twins.
#include "job.cuh"

struct JudgedSide {
    const Index* lengths;
    const double *path_lengths, *signals, *own_values;
    const signed char* own_rungs;
    Index count;
};

struct JudgeArguments {
    JudgedSide x, y;
    Index pairs, is_paired, prefixes;
    double limit, aim, roundings, least_aim, magnification;
    const double* cost_scale;
    const bool* skipped;
    Index normalizes;
    // The attempt:
    const double* found;
    const bool* swept;
    Index rung, is_rescaled, is_series, most_points;
    double epsilon, trust;
    // The standing:
    double *values, *errors;
    signed char* rungs;
    bool *pending, *may_be_rounding;
};

// The logarithm of max(1, |kernel|), from its inverse hyperbolic sine.
__device__ inline double log_size(double value) { return fmax(fabs(value) + log(-expm1(-2 * fabs(value))) - LN2, 0.0); }

// A thread for each pair, or a warp if it has many values.
template <class Rung> __global__ void __launch_bounds__(WARP) judge_pairs(const JudgeArguments job) {
    constexpr Rung UNSOLVED = -1;
    const Group group(job.prefixes > 1 ? WARP : 1);
    const Index pair = Index(blockIdx.x) * group.per_warp() + group.place_in_warp();
    if (pair >= job.pairs || (job.swept && !job.swept[pair])) return;
    const Index x = job.is_paired ? pair % job.x.count : pair / job.y.count, y = pair % job.y.count;
    const Index points = job.x.lengths[x] > job.y.lengths[y] ? job.x.lengths[x] : job.y.lengths[y];
    double roundings = job.roundings + points;
    if (job.x.path_lengths) roundings += rounded_product(job.x.path_lengths[x], job.y.path_lengths[y]);

    const double* found = job.found + 2 * job.prefixes * pair;
    const double before = job.rung > 0 ? job.errors[pair] : 0;
    double error = 0;
    const auto see = [&](double other) { error = !(other <= error) && error == error ? other : error; };
    for (Index at = group.lane; at < job.prefixes; at += group.lanes) see(found[2 * at + 1]);
    for (int gap = 1; gap < group.lanes; gap *= 2) see(group.from_lane(error, group.lane ^ gap));
    const double rounding = rounded_product(roundings, job.epsilon);
    error += rounding;
    const bool may_be_rounding = error <= job.trust + job.magnification * rounding;
    bool is_trusted = error <= job.trust, is_wanted = job.x.lengths[x] > 0 && job.y.lengths[y] > 0;
    if (job.cost_scale) is_trusted &= *job.cost_scale > 0x1p-60 && *job.cost_scale < 0x1p60;
    const auto value_at = [&](Index at) {
        if (job.normalizes == job.is_rescaled) return found[2 * at];
        return job.normalizes ? asinh(found[2 * at]) : at == 0 && job.prefixes > 1 ? 1 : sinh(found[2 * at]);
    };
    if (job.is_rescaled) is_wanted &= is_finite(found[2 * job.prefixes - 2]);  // or no cut would do
    if (job.normalizes && !job.is_rescaled) is_trusted &= fabs(found[0]) < 0x1p512;
    if (job.x.own_values) {
        const Rung of_x = job.x.own_rungs[x], of_y = job.y.own_rungs[y];
        error *= exp(log_size(value_at(0)) - (log_size(job.x.own_values[x]) + log_size(job.y.own_values[y])) / 2);
        is_trusted |= job.is_series && job.rung >= of_x && job.rung >= of_y && error >= 0;
        is_wanted &= of_x != UNSOLVED && of_y != UNSOLVED;
    }
    if (!is_trusted) error = infinity<double>();

    const bool is_better = job.rung == 0 || error < before;
    for (Index at = group.lane; is_better && at < job.prefixes; at += group.lanes)
        job.values[job.prefixes * pair + at] = error <= job.limit ? value_at(at) : not_a_number<double>();
    if (!group.is_first()) return;
    if (is_better) {
        const bool is_solved = error <= job.limit && is_finite(value_at(job.prefixes - 1));
        job.errors[pair] = error, job.rungs[pair] = is_solved ? job.rung : UNSOLVED;
    }
    const double signal = job.x.signals ? job.x.signals[x] * job.y.signals[y] : 1;
    const double aim = fmin(fmax(job.aim * signal, job.least_aim * roundings), job.limit);
    is_wanted &= points <= job.most_points && !(job.skipped && job.skipped[pair]);
    job.pending[pair] = is_wanted && job.errors[pair] > aim;
    job.may_be_rounding[pair] = job.pending[pair] && may_be_rounding;
}

struct CutArguments {
    BatchArguments whole;
    Index channels, spare_points;
    const double* path_lengths;
    void* points;
    const Index* starts;
    Index *lengths, *firsts, *pieces;
};

// A warp for each path, and a lane for each of its steps in turn.
template <class Real> __global__ void __launch_bounds__(WARP) cut_steps(const CutArguments job) {
    const Index path = blockIdx.x, start = job.whole.start(path), length = job.whole.length(path);
    const Real* const whole = static_cast<const Real*>(job.whole.points) + start * job.channels;
    Real* const cut = static_cast<Real*>(job.points) + job.starts[path] * job.channels;
    const Group lanes(WARP);
    int count = 0;
    for (Index first = 0; first < length; first += WARP) {
        const Index at = first + threadIdx.x;
        const Real *point = whole + at * job.channels, *next = at + 1 < length ? point + job.channels : point;
        double square = 0;
        for (Index c = 0; at < length && c < job.channels; ++c)
            square = fma(next[c] - point[c], next[c] - point[c], square);
        const double share = sqrt(square) / job.path_lengths[path];
        // The last point is a piece of its own.
        const int pieces = at < length ? 1 + int(share <= 2 ? share * (job.spare_points + length / 2 - 0.5) : 0) : 0;
        int end = pieces;
        for (unsigned gap = 1; gap < WARP; gap *= 2) {
            const int before = lanes.from_lane(end, threadIdx.x < gap ? 0 : threadIdx.x - gap);
            if (threadIdx.x >= gap) end += before;
        }
        const Index place = count + end - pieces;
        for (int piece = 0; piece < pieces; ++piece) {
            Real* const own = cut + (place + piece) * job.channels;
            for (Index c = 0; c < job.channels; ++c)
                own[c] = fma(Real(piece) / pieces, next[c] - point[c], point[c] - whole[c]);
        }
        if (at + 1 < length) job.firsts[start + at] = job.starts[path] + place, job.pieces[start + at] = pieces;
        count += lanes.from_lane(end, WARP - 1);
    }
    if (threadIdx.x == 0) job.lengths[path] = count;
}
