// Around CTC's sweep: the costs of its grid, and the results from the visits to that grid.
// A length or a label that does not fit makes its pair's value NaN.
#include "job.cuh"

struct LabelArguments {
    const void* log_probs;  // (frames, pairs, classes)
    const Index *labels, *frame_counts, *label_counts;
    double* values;
    void* gradient;         // like log_probs, or null
    void* costs;            // the grids, and after the sweep their visits
    Index *rows, *columns;
    Index* links;           // for each label: twice the place where it comes next, plus 1 at its first place
    bool* open_columns;     // whether a step may skip the blank before each
    const double* totals;   // from the sweep
    Index frames, pairs, classes, most_labels, label_room, total_labels, blank, divides, zero_infinity;
    Index stride;           // of a grid's rows
    Index is_flat;          // whether the targets lie end to end; if not, each has `label_room`
};

constexpr int LABELLED_ROWS = 4;  // for each warp

struct Labelled {
    const Index blocks, pair, block, rows, columns;
    const Index* labels;
    Index frames, count;
    bool is_usable, is_too_long;

    __device__ explicit Labelled(const LabelArguments& job)
        : blocks((job.frames + 1) / LABELLED_ROWS + 1), pair(blockIdx.x / blocks), block(blockIdx.x % blocks),
          rows(job.frames + 2), columns(job.stride), frames(job.frame_counts[pair]),
          count(job.label_counts[pair]) {
        double before = 0;
        for (Index other = threadIdx.x; job.is_flat && other < pair; other += WARP) before += job.label_counts[other];
        const Index start = job.is_flat ? Index(fmin(Group(WARP).sum(before), 0x1p60)) : pair * job.label_room;
        is_usable = 0 <= frames && frames <= job.frames && 0 <= count && count <= job.label_room && 0 <= start &&
                    start + count <= job.total_labels;
        is_too_long = count > frames;
        labels = job.labels + start;
        if (!is_usable || is_too_long) frames = count = 0;
    }
};

template <class Real> __global__ void __launch_bounds__(WARP) label_costs(const LabelArguments job) {
    const Labelled own(job);
    const auto is_valid = [&](Index label) { return 0 <= label && label < job.classes && label != job.blank; };
    if (own.block == 0 && threadIdx.x == 0) {
        job.rows[own.pair] = own.is_usable ? own.frames + 2 : 0;
        job.columns[own.pair] = 2 * own.count + 1;
    }
    for (Index j = threadIdx.x; j <= 2 * own.count; j += WARP) {
        const Index label = j % 2 ? own.labels[j / 2] : job.blank;
        if (own.block == 0)
            job.open_columns[own.pair * own.columns + j] = j % 2 && j > 1 && label != own.labels[j / 2 - 1];
#pragma unroll
        for (int r = 0; r < LABELLED_ROWS; ++r) {
            const Index row = own.block * LABELLED_ROWS + r, at = ((row - 1) * job.pairs + own.pair) * job.classes;
            Real cost = j % 2 && !is_valid(label) ? not_a_number<Real>() : own.is_too_long ? infinity<Real>() : 0;
            if (cost == 0 && 0 < row && row <= own.frames)
                cost = -__ldg(static_cast<const Real*>(job.log_probs) + at + label);
            if (row < own.frames + 2)
                static_cast<Real*>(job.costs)[(own.pair * own.rows + row) * own.columns + j] = cost;
        }
    }
    for (Index u = own.block * WARP + threadIdx.x; u < own.count; u += own.blocks * WARP) {
        Index before = u - 1, next = u + 1;
        while (before >= 0 && own.labels[before] != own.labels[u]) --before;
        while (next < own.count && own.labels[next] != own.labels[u]) ++next;
        job.links[own.pair * job.most_labels + u] = 2 * next + (before < 0 && is_valid(own.labels[u]));
    }
}

// A label's first place sums all its places, in order, so the result has the same bits on every run.
template <class Real> __global__ void __launch_bounds__(WARP) label_results(const LabelArguments job) {
    const Labelled own(job);
    const double total = job.totals[own.pair], scale = job.divides && own.count > 0 ? 1.0 / own.count : 1;
    if (own.block == 0 && threadIdx.x == 0)
        job.values[own.pair] = job.zero_infinity && total == infinity<double>() ? 0 : total * scale;
    const Index *links = job.links + own.pair * job.most_labels, first = own.block * LABELLED_ROWS;
    for (Index frame = first; job.gradient && frame < first + LABELLED_ROWS && frame < job.frames; ++frame) {
        const Real* visits = static_cast<const Real*>(job.costs) + (own.pair * own.rows + frame + 1) * own.columns;
        Real* gradient = static_cast<Real*>(job.gradient) + (frame * job.pairs + own.pair) * job.classes;
        for (Index label = threadIdx.x; label < job.classes; label += WARP) gradient[label] = 0;
        if (frame >= own.frames || !is_finite(total)) continue;
        __syncwarp();
        double blanks = 0;
        for (Index u = threadIdx.x; u <= own.count; u += WARP) {
            blanks -= visits[2 * u];
            if (u == own.count || links[u] % 2 == 0) continue;
            double sum = 0;
            for (Index place = u; place < own.count; place = links[place] / 2) sum -= visits[2 * place + 1];
            gradient[own.labels[u]] = sum * scale;
        }
        blanks = Group(WARP).sum(blanks);
        if (threadIdx.x == 0) gradient[job.blank] = blanks * scale;
    }
}
