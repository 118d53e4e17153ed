// The gradient in wide points, from the weights that the backward pass has left in the store.
// For a point of one series, it is the sum over the other's points of a weight times the Term's slope.
#include "tiles/pairs.cuh"

// The gradient of x takes its sums in runs of so many points of y, and a panel holds whole runs.
// So the cut into strips and panels changes no bit.
enum : int { GRADIENT_RUN = 256 };

// A row for each of the tile's own points.
template <class Real, class Arithmetic, class Tile, Banding BANDING, bool OF_X> struct WeightFactor {
    using Sum = typename Arithmetic::Sum;
    using Piece = Real;
    using Inbox = typename Tile::template Inbox<Piece>;
    static constexpr int GROUPS = Tile::TALL_GROUPS, PIECES = GROUPS * 2 * QUAD;
    static constexpr bool IS_SPARSE = true;  // most of a grid is so far from the likely paths that its adjoint is 0
    const Grid<BANDING>& grid;
    const Real* const strips;  // as if the panel started with the first
    const int height, stride, skew_shift, first, count, end;  // the last of the other's points
    int places[OF_X ? QUAD : 2];                              // of the lane's columns in a square
    Tally<Sum, GROUPS> sums, sizes;

    __device__ __forceinline__ WeightFactor(const SweepArguments& job, const Pair& pair, const Grid<BANDING>& grid,
                                            int first, int count, int end)
        : grid(grid), strips(stored_strip<Real>(job, pair, 0)), height(job.store.height), stride(job.store.stride),
          skew_shift(job.store.skew_shift), first(first), count(count), end(end) {
        unrolled<OF_X ? QUAD : 2>([&](int k) {
            const int column = OF_X ? own_quad() + k : own_row(k);
            places[k] = opaque(skew_of(job, column) * stride + column);
        });
    }

    __device__ __forceinline__ void fetch(int slice, Inbox inbox) const {
        unrolled<GROUPS>([&](int turn) {
            const int group = Tile::staged_group(turn) * SQUARE;
            const int left = OF_X ? slice : first + group, strip = left >> log2_of(grid.width),
                      column = left & grid.width - 1;
            const Rows rows = grid.rows_of(strip);
            const Real* const cells =
                strips + (Index(strip) * height + (column >> skew_shift) - rows.first) * stride + column;
            unrolled<OF_X ? 2 : QUAD>([&](int r) {
                const int row = OF_X ? first + group + own_row(r) : slice + own_quad() + r;
                const bool has_row = rows.contain(row) && row < (OF_X ? first + count : end);
                const Real* const line = opaque(cells + Index(row) * stride);
                unrolled<OF_X ? QUAD : 2>([&](int c) {
                    const bool has_column = OF_X ? own_quad() + c < end - slice : group + own_row(c) < count;
                    copy_async(&inbox[(2 * turn + (OF_X ? r : c)) * QUAD + (OF_X ? c : r)], line + places[c],
                               has_row && has_column);
                });
            });
        });
    }

    __device__ __forceinline__ bool take(int turn, Inbox inbox, Quads<Sum>& values) {
        bool counts = false;
        unrolled<2, QUAD>([&](int which, int k) {
            const Real stored = inbox[(2 * turn + which) * QUAD + k];
            const Sum weight = values[which][k] = converted<Sum>(stored);
            counts |= stored != 0;
            if constexpr (Arithmetic::MULTIPLIES)
                sums.parts[turn][which] += weight, sizes.parts[turn][which] += fabs(weight);
        });
        return counts;
    }
};

// A column for each of the tile's channels of the other series. For products they are centred.
template <class Term, class Real, class Arithmetic, class Tile> struct ChannelFactor {
    using Sum = typename Arithmetic::Sum;
    using Piece = Real;
    using Inbox = typename Tile::template Inbox<Piece>;
    static constexpr int GROUPS = Tile::WIDE_GROUPS, PIECES = GROUPS * 2 * (QUAD + Term::REACH);
    static constexpr bool CENTRES = Arithmetic::MULTIPLIES && Term::IS_DISTANCE;
    const Series<Term, Real>& series;
    int channels[GROUPS][2];
    Sum centres[GROUPS][2];

    __device__ __forceinline__ ChannelFactor(const Series<Term, Real>& series, int first, const Real* centre)
        : series(series) {
        unrolled<GROUPS, 2>([&](int turn, int which) {
            const int channel = first + Tile::staged_group(turn) * SQUARE + own_row(which);
            channels[turn][which] = opaque(min(channel, series.channels - 1));
            if constexpr (CENTRES) centres[turn][which] = converted<Sum>(centre[channels[turn][which]]);
        });
    }

    __device__ __forceinline__ void fetch(int slice, Inbox inbox) const {
        unrolled<QUAD + Term::REACH>([&](int k) {
            const int last = series.count - 1 + Term::REACH;
            const Real* const point =
                opaque(series.points + Index(min(slice + own_quad() + k, last)) * series.channels);
            unrolled<GROUPS, 2>([&](int turn, int which) {
                copy_async(&inbox[place_of(turn, which, k)], point + channels[turn][which]);
            });
        });
    }

    __device__ __forceinline__ bool take(int turn, Inbox inbox, Quads<Sum>& values) const {
        unrolled<2, QUAD>([&](int which, int k) {
            values[which][k] = converted<Sum>(
                Term::of(inbox[place_of(turn, which, k)], inbox[place_of(turn, which, k + Term::REACH)]));
            if constexpr (CENTRES) values[which][k] -= centres[turn][which];
        });
        return true;
    }

private:
    __device__ static int place_of(int turn, int which, int k) { return (k * GROUPS + turn) * 2 + which; }
};

// Some points and channels of the gradient. Its methods add the share of the other's points from `begin` up to `end`.
template <class Term, class Real, class Tile, Banding BANDING, bool OF_X> struct GradientTile : Tile {
    const SweepArguments& job;
    const Pair& pair;
    const Grid<BANDING>& grid;
    const Series<Term, Real> own, other;
    const int first_point, first_channel;

    // Each of a lane's quads is one bit of a word.
    __device__ static constexpr unsigned bit(int r, int c, int which) { return Tile::bit(r, c) << 16 * which; }

    // Leaves out the quads for which a product will not do, and returns them.
    template <class Arithmetic> __device__ __forceinline__ unsigned add_products(int begin, int end) const {
        using Sum = typename Arithmetic::Sum;
        const Real* const centre = Frame<Real>::of(job, pair).centre();
        WeightFactor<Real, Arithmetic, Tile, BANDING, OF_X> tall(job, pair, grid, first_point, this->rows, end);
        ChannelFactor<Term, Real, Arithmetic, Tile> wide(other, first_channel, centre);
        typename Tile::template Sums<Sum> products = {};
        const auto multiply = [&](const auto& staged) { Arithmetic::multiply(*this, staged, products); };
        if (!this->template run<Arithmetic>(tall, wide, begin / SLICE * SLICE, end, multiply)) return 0;

        struct Totals {
            Sum sums[Tile::ROWS], sizes[Tile::ROWS];
        };
        Totals& totals = block_memory<Totals>();
        const auto same = [](Sum sum) { return sum; };
        tall.sums.template share<Tile>(totals.sums, same), tall.sizes.template share<Tile>(totals.sizes, same);
        __syncthreads();
        unsigned unsure = 0;
        add_quads([&](int r, int c, int which, Real (&gains)[QUAD]) {
            const int row = Tile::row_of(r, which);
            Real values[QUAD];
            read_own(r, c, which, values);
            Sum size = 0, left = 0;
            unrolled<QUAD>([&](int k) {
                Sum value = 0;
                if constexpr (Term::IS_DISTANCE)
                    value = converted<Sum>(values[k]) - converted<Sum>(centre[channel_of(c, k)]);
                const Sum gain = Term::slopes(rounded_product(value, totals.sums[row]), products[r][c][which][k]).in_x;
                gains[k] = converted<Real>(gain);
                if (Tile::column_of(c) + k < this->columns) size += fabs(value), left += fabs(gain);
            });
            if (!Term::IS_DISTANCE) return true;
            const bool is_sure =
                left >= size * totals.sizes[row] * Arithmetic::template LEAST_SHARE<Real> && is_finite(left);
            if (!is_sure) unsure |= bit(r, c, which);
            return is_sure;
        });
        return unsure;
    }

    __device__ __forceinline__ void add_directly(int begin, int end, unsigned quads) const {
        using Arithmetic = Directly<Real, false>;
        WeightFactor<Real, Arithmetic, Tile, BANDING, OF_X> tall(job, pair, grid, first_point, this->rows, end);
        ChannelFactor<Term, Real, Arithmetic, Tile> wide(other, first_channel, nullptr);
        typename Tile::template Sums<Real> sums = {};
        const unsigned squares = Group(WARP).all_bits(quads | quads >> 16);
        typename Tile::template Sums<Real> values;
        unrolled<Tile::TALL, Tile::WIDE>([&](int r, int c) {
            unrolled<2>([&](int which) { read_own(r, c, which, values[r][c][which]); });
        });
        const auto add = [&](int r, int c, int which, int k, Real sum, Real weight, Real value) {
            return fma(weight, Term::slopes(values[r][c][which][k], value).in_x, sum);
        };
        const auto multiply = [&](auto& staged) { Arithmetic::template multiply<Tile>(staged, sums, squares, add); };
        if (!this->template run<Arithmetic>(tall, wide, begin / SLICE * SLICE, end, multiply)) return;
        add_quads([&](int r, int c, int which, Real (&gains)[QUAD]) {
            unrolled<QUAD>([&](int k) { gains[k] = sums[r][c][which][k]; });
            return (quads & bit(r, c, which)) != 0;
        });
    }

    __device__ int channel_of(int c, int k) const {
        return min(first_channel + Tile::column_of(c) + k, own.channels - 1);
    }
    __device__ __forceinline__ void read_own(int r, int c, int which, Real (&values)[QUAD]) const {
        unrolled<QUAD>([&](int k) { values[k] = own.at(first_point + Tile::row_of(r, which), channel_of(c, k)); });
    }

    // `gains_of(r, c, which, gains)` says whether to add them.
    template <class Gains> __device__ __forceinline__ void add_quads(Gains gains_of) const {
        Real* const gradient = (OF_X ? job.x : job.y).template gradient_of<Real>(pair.place, first_point, own.channels);
        unrolled<Tile::TALL, 2>([&](int r, int which) {
            if (Tile::row_of(r, which) >= this->rows) return;
            Real* const row = gradient + Tile::row_of(r, which) * own.channels;
            Real before[Tile::WIDE][QUAD], gains[Tile::WIDE][QUAD];
            bool counts[Tile::WIDE];
            unrolled<Tile::WIDE, QUAD>([&](int c, int k) { before[c][k] = row[channel_of(c, k)]; });
            unrolled<Tile::WIDE>(
                [&](int c) { counts[c] = Tile::column_of(c) < this->columns && gains_of(r, c, which, gains[c]); });
            unrolled<Tile::WIDE, QUAD>([&](int c, int k) {
                if (counts[c] && Tile::column_of(c) + k < this->columns)
                    row[channel_of(c, k)] = before[c][k] + gains[c][k];
            });
        });
    }
};

// The first of the panel's strips, or the one after them, for which `holds(rows)`. So it does for all later ones.
template <Banding BANDING, class Holds>
__device__ inline int first_strip_with(const SweepArguments& job, const Grid<BANDING>& grid, Holds holds) {
    int low = job.store.first_strip, high = min(int(low + job.store.panel_strips), grid.strips());
    while (low < high) {
        const int middle = (low + high) / 2;
        if (holds(grid.rows_of(middle))) high = middle;
        else low = middle + 1;
    }
    return low;
}

// Adds the panel's share to the gradient of x or y. A block for each tile of points and channels.
template <class Term, class Real, class Arithmetic, class Tile, Banding BANDING, bool OF_X, int BLOCKS>
__global__ void __launch_bounds__(Tile::WARPS * WARP, BLOCKS) tiled_gradient(const SweepArguments job) {
    BlockNumber block;
    const int first_channel = block.next_tile(job.channels, Tile::COLUMNS);
    const int panel_start = job.store.first_strip * job.store.width,
              panel_width = job.store.panel_strips * job.store.width;
    const int first_point = OF_X ? block.next_tile(job.store.most_rows, Tile::ROWS)
                                 : panel_start + block.next_tile(panel_width, Tile::ROWS);
    const Pair pair = block.pair(job);
    const Series<Term, Real> own(job, pair, OF_X), other(job, pair, !OF_X);
    const Tile tile = {min(own.count - first_point, Tile::ROWS), min(own.channels - first_channel, Tile::COLUMNS)};
    if (tile.rows <= 0 || other.count <= 0 || !is_finite(pair.reported<Real>(job))) return;
    const Grid<BANDING> grid = stored_grid<Term, BANDING>(job, pair);
    // What the compiler worked out before the loop would take the registers of the sums.
    const auto gradient = [&] {
        const Tile own_tile = {opaque(tile.rows), opaque(tile.columns)};
        return GradientTile<Term, Real, Tile, BANDING, OF_X>{
            own_tile, job, pair, grid, own, other, opaque(first_point), opaque(first_channel)};
    };

    const int last_point = first_point + tile.rows - 1;
    int begin, end;
    if constexpr (OF_X) {
        begin = first_strip_with(job, grid, [&](Rows rows) { return rows.last() >= first_point; }) * grid.width;
        end = first_strip_with(job, grid, [&](Rows rows) { return rows.first > last_point; }) * grid.width;
    } else {
        begin = grid.rows_of(first_point / grid.width).first, end = grid.rows_of(last_point / grid.width).last() + 1;
    }
    end = min(end, other.count);
#pragma unroll 1
    while (begin < end) {
        const int start = OF_X ? max((end - 1) / GRADIENT_RUN * GRADIENT_RUN, begin) : begin;
        unsigned quads = tile.squares() * 0x10001;
        if constexpr (Arithmetic::MULTIPLIES) quads = gradient().template add_products<Arithmetic>(start, end);
        if constexpr (!Arithmetic::MULTIPLIES || Term::IS_DISTANCE) {
            if (__syncthreads_or(quads)) gradient().add_directly(start, end, quads);
        }
        end = start;
    }
}
