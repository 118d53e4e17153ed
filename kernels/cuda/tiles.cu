// Wide series: their costs, and the gradient that follows from the derivatives in those costs, a tile of
// 32 x 32 for each warp. Both work on differences of points, as the sweep does, so a large offset costs no digits.
// A signature kernel needs only the second: see costs/point_tiles.cuh.
#include "../terms/terms.cuh"
#include "costs/matrices.cuh"
#include "hardware.cuh"

enum : int { TILE = WARP, TILE_ROWS = 8, TILE_COLUMNS = 4 };  // the last two for each lane

// Both factors of a product of tiles, in shared memory. Each is DEPTH lines of TILE values.
template <class Real, int DEPTH> struct Factors {
    using Quad = Aligned<Real, TILE_COLUMNS>;
    // One more quad than a line needs keeps a write across the lines from hitting one bank.
    Quad tall[DEPTH][TILE / TILE_COLUMNS + 1], wide[DEPTH][TILE / TILE_COLUMNS + 1];

    __device__ static int first_row() { return threadIdx.x / (TILE / TILE_COLUMNS) * TILE_ROWS; }
    __device__ static int first_column() { return threadIdx.x % (TILE / TILE_COLUMNS) * TILE_COLUMNS; }
    __device__ static Real& in(Quad* line, int at) { return line[at / TILE_COLUMNS].values[at % TILE_COLUMNS]; }

    // Calls `add(r, c, of_tall, of_wide)` for each of the lane's entries, line by line.
    template <class Add> __device__ __forceinline__ void multiply(Add add) const {
        __syncwarp();
#pragma unroll 4
        for (int line = 0; line < DEPTH; ++line) {
            const Quad* rows = tall[line] + first_row() / TILE_COLUMNS;
            const Quad of_tall[] = {rows[0], rows[1]}, of_wide = wide[line][first_column() / TILE_COLUMNS];
            for_each_entry([&](int r, int c) {
                add(r, c, of_tall[r / TILE_COLUMNS].values[r % TILE_COLUMNS], of_wide.values[c]);
            });
        }
        __syncwarp();
    }

    template <class Visit> __device__ __forceinline__ static void for_each_entry(Visit visit) {
#pragma unroll
        for (int r = 0; r < TILE_ROWS; ++r) {
#pragma unroll
            for (int c = 0; c < TILE_COLUMNS; ++c) visit(r, c);
        }
    }
};

// Takes a block's number apart into its digits.
struct BlockNumber {
    unsigned rest = blockIdx.x;

    __device__ int next(unsigned base) {
        const unsigned digit = rest % base;
        rest /= base;
        return digit;
    }
    __device__ int next_tile(Index extent) { return next((extent - 1) / TILE + 1) * TILE; }
    __device__ Pair pair(const SweepArguments& job) const { return Pair(job, job.first_pair + rest); }
};

// What the Term takes from a tile's points of one series. Padding is never read: points past the end repeat the last
// one.
template <class Term, class Real> struct Window {
    const Run run;
    const int channels;
    const Real* const points;

    __device__ Window(const SweepArguments& job, const Pair& pair, bool of_x, int first)
        : run(first, (of_x ? pair.x_length : pair.y_length) - Term::REACH), channels(job.channels),
          points(static_cast<const Real*>(of_x ? job.x.points : job.y.points) +
                 ((of_x ? job.x.start(pair.x) : job.y.start(pair.y)) + run.first) * channels) {}
    __device__ Real at(int point, int channel) const {
        const Real* value = points + unsigned(run.offset(point) * channels + channel);
        return channel < channels ? Term::of(__ldg(value), __ldg(value + Term::REACH * channels)) : 0;
    }
};

// How many must fit on a multiprocessor, which limits the registers of each.
template <class Real> constexpr int TILE_WARPS = 48 / sizeof(Real);

template <class Term, Banding BANDING>
__device__ inline Grid<BANDING> stored_grid(const SweepArguments& job, const Pair& pair) {
    return {job, points_extent(job, pair.x_length - Term::REACH), points_extent(job, pair.y_length - Term::REACH),
            int(job.store.width)};
}

// Fills the panel's strips to their full width. A block for each tile.
template <class Term, class Real, Banding BANDING>
__global__ void __launch_bounds__(WARP, TILE_WARPS<Real>) tiled_costs(const SweepArguments job) {
    constexpr int SLICE = 16;
    using Factors = Factors<Real, SLICE>;
    BlockNumber block;
    const int left = block.next_tile(job.store.width), top = block.next_tile(job.store.height);
    const int strip = job.store.first_strip + block.next(job.store.panel_strips);
    const Pair pair = block.pair(job);
    const Rows rows = stored_grid<Term, BANDING>(job, pair).rows_of(strip);
    if (top >= rows.count) return;
    const int first_row = rows.first + top, first_column = strip * job.store.width + left;
    const Window<Term, Real> x(job, pair, true, first_row), y(job, pair, false, first_column);

    Factors& factors = block_memory<Factors>();
    Real totals[TILE_ROWS][TILE_COLUMNS] = {}, parts[TILE_ROWS][TILE_COLUMNS] = {};
#pragma unroll 1
    for (int slice = 0; slice < job.channels && first_column < pair.y_length; slice += SLICE) {
        const int line = threadIdx.x % SLICE;
#pragma unroll 8
        for (int turn = 0; turn < SLICE; ++turn) {
            const int point = turn * (TILE / SLICE) + threadIdx.x / SLICE;
            Factors::in(factors.tall[line], point) = x.at(point, slice + line);
            Factors::in(factors.wide[line], point) = y.at(point, slice + line);
        }
        factors.multiply([&](int r, int c, Real a, Real b) { parts[r][c] = Term::add(parts[r][c], a, b); });
        // What rounding takes from one slice goes into the next. A plain sum of 1024 terms would cost a digit.
        Factors::for_each_entry([&](int r, int c) {
            const Real total = totals[r][c] + parts[r][c];
            parts[r][c] = is_finite(total) ? parts[r][c] + (totals[r][c] - total) : 0;
            totals[r][c] = total;
        });
    }

    Real* const cells = stored_strip<Real>(job, pair, strip) + left + Factors::first_column();
#pragma unroll
    for (int r = 0; r < TILE_ROWS; ++r) {
        const int row = Factors::first_row() + r;
        typename Factors::Quad costs;
#pragma unroll
        for (int c = 0; c < TILE_COLUMNS; ++c) {
            const bool is_tail =
                first_row + row >= pair.x_length || first_column + Factors::first_column() + c >= pair.y_length;
            costs.values[c] = is_tail ? 0 : Term::finish(totals[r][c]);
        }
        if (top + row < rows.count)
            *reinterpret_cast<typename Factors::Quad*>(cells + (top + row) * job.store.width) = costs;
    }
}

// The last strip of the panel that starts no lower than this row, or else the panel's first.
template <Banding BANDING>
__device__ inline int last_strip_above(const SweepArguments& job, const Grid<BANDING>& grid, int row) {
    int low = job.store.first_strip, high = min(int(job.store.first_strip + job.store.panel_strips), grid.strips()) - 1;
    while (BANDING != NO_BAND && low < high) {
        const int middle = (low + high + 1) / 2;
        if (grid.rows_of(middle).first <= row) low = middle;
        else high = middle - 1;
    }
    return max(low, high);
}

// Adds the panel's share to the gradient of x or y. A block for each tile of points and channels.
// Each entry is one running sum in a fixed order, so the cut into strips and panels changes no bit.
template <class Term, class Real, Banding BANDING, bool OF_X>
__global__ void __launch_bounds__(WARP, TILE_WARPS<Real>) tiled_gradient(const SweepArguments job) {
    using Factors = Factors<Real, TILE>;
    BlockNumber block;
    const int first_channel = block.next_tile(job.channels), lane = threadIdx.x;
    const int first_point =
        OF_X ? block.next_tile(job.store.most_rows)
             : job.store.first_strip * job.store.width + block.next_tile(job.store.panel_strips * job.store.width);
    const Pair pair = block.pair(job);
    const int x_count = pair.x_length - Term::REACH, y_count = pair.y_length - Term::REACH;
    const int length = OF_X ? x_count : y_count;
    if (first_point >= length || !is_finite(pair.reported<Real>(job))) return;
    const Window<Term, Real> own(job, pair, OF_X, first_point);
    const Grid<BANDING> grid = stored_grid<Term, BANDING>(job, pair);

    const int point = first_point + Factors::first_row(), channel = first_channel + Factors::first_column();
    Real* const gradient = (OF_X ? job.x : job.y).template gradient_of<Real>(pair.place, point, job.channels) + channel;
    const auto exists = [&](int r, int c) { return point + r < length && channel + c < own.channels; };
    Real values[TILE_ROWS][TILE_COLUMNS], sums[TILE_ROWS][TILE_COLUMNS];
    Factors::for_each_entry([&](int r, int c) {
        values[r][c] = own.at(Factors::first_row() + r, channel + c);
        sums[r][c] = exists(r, c) ? gradient[Index(r) * own.channels + c] : 0;
    });

    Factors& factors = block_memory<Factors>();
    const auto add_tile = [&](int strip, Rows rows, int top, int left) {
        const Index row = top - rows.first + weight_offset<Real>(job, lane);
        const Real* cells = stored_strip<Real>(job, pair, strip) + (row - strip) * grid.width + left + lane;
        bool has_adjoint = false;
#pragma unroll 16
        for (int r = 0; r < TILE; ++r) {
            const bool counts = rows.contain(top + r) && top + r < x_count && left + lane < y_count;
            const Real weight = counts ? __ldg(cells + r * grid.width) : 0;
            (OF_X ? Factors::in(factors.tall[TILE - 1 - lane], r) : Factors::in(factors.tall[r], lane)) = weight;
            has_adjoint |= weight != 0;
        }
        // Most of a grid is so far from the likely paths that its adjoint is exactly 0.
        if (!Group(WARP).any(has_adjoint)) return;
        const Window<Term, Real> other(job, pair, !OF_X, OF_X ? left : top);
#pragma unroll 16
        for (int r = 0; r < TILE; ++r)
            Factors::in(factors.wide[r], lane) = other.at(OF_X ? TILE - 1 - r : r, first_channel + lane);
        factors.multiply([&](int r, int c, Real weight, Real value) {
            sums[r][c] = fma(weight, Term::slopes(values[r][c], value).in_x, sums[r][c]);
        });
    };

    if constexpr (OF_X) {
#pragma unroll 1
        for (int strip = last_strip_above(job, grid, first_point + TILE - 1); strip >= job.store.first_strip; --strip) {
            const Rows rows = grid.rows_of(strip);
            if (rows.last() < first_point) break;
#pragma unroll 1
            for (int left = grid.width - TILE; left >= 0; left -= TILE)
                add_tile(strip, rows, first_point, strip * grid.width + left);
        }
    } else {
        const int strip = first_point / grid.width;
        const Rows rows = grid.rows_of(strip);
#pragma unroll 1
        for (int top = rows.first; top <= rows.last(); top += TILE) add_tile(strip, rows, top, first_point);
    }
    Factors::for_each_entry([&](int r, int c) {
        if (exists(r, c)) gradient[Index(r) * own.channels + c] = sums[r][c];
    });
}
