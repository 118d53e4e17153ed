// The costs between wide points, or the static kernel's sums for a signature, from the series into the store.
#include "tiles/pairs.cuh"

// By their lengths, and then by the first value in which they differ.
template <class Series> __device__ inline bool comes_before(const Series& a, const Series& b, int points) {
    if (a.count != b.count || a.points == b.points) return a.count < b.count;
    const Index size = Index(points) * a.channels;
    for (Index at = threadIdx.x; at - threadIdx.x < size; at += WARP) {
        const auto own = at < size ? a.points[at] : 0, other = at < size ? b.points[at] : 0;
        const int first = warp_min(own == other ? 2 * WARP : 2 * int(threadIdx.x) + (own < other));
        if (first < 2 * WARP) return first % 2;
    }
    return false;
}

// A warp for each pair, which looks at a few points of both series.
template <class Term, class Real> __global__ void __launch_bounds__(WARP) frame_pairs(const SweepArguments job) {
    constexpr int SAMPLES = 4, MOST_EXPONENT = 60;  // so that the product of two scales is a float
    const Pair pair = BlockNumber().pair(job);
    const Series<Term, Real> sides[] = {{job, pair, true}, {job, pair, false}};
    if (sides[0].count <= 0 || sides[1].count <= 0) return;
    Frame<Real>& frame = Frame<Real>::of(job, pair);
    double squares[2][SAMPLES] = {};
#pragma unroll 2
    for (int channel = threadIdx.x; channel < (job.channels + SLICE - 1) / SLICE * SLICE; channel += WARP) {
        Real values[2][SAMPLES], sums[2] = {};
        unrolled<2, SAMPLES>([&](int side, int k) {
            const int point = Index(sides[side].count) * (2 * k + 1) / (2 * SAMPLES);
            sums[side] += values[side][k] = channel < job.channels ? sides[side].at(point, channel) : 0;
        });
        const Real centre = frame.centre()[channel] = Term::IS_DISTANCE ? (sums[0] + sums[1]) / (2 * SAMPLES) : 0;
        unrolled<2, SAMPLES>([&](int side, int k) {
            const double rest = values[side][k] - centre;
            squares[side][k] = fma(rest, rest, squares[side][k]);
        });
    }
    double most[2] = {};
    unrolled<2, SAMPLES>([&](int side, int k) { most[side] = fmax(most[side], Group(WARP).sum(squares[side][k])); });
    const bool is_reversed = comes_before(sides[1], sides[0], pair.x_length);
    if (threadIdx.x > 0) return;
    frame.is_reversed = is_reversed;
    unrolled<2>([&](int side) {
        const double square = Term::IS_DISTANCE ? fmax(most[0], most[1]) : most[side];
        const int exponent = int(exponent_of<double>(square / InHalves::USUAL_SQUARE)) >> 1;
        frame.scales[side] = from_bits(unsigned(Format<float>::BIAS - max(min(exponent, MOST_EXPONENT), -MOST_EXPONENT))
                                       << Format<float>::FRACTION_BITS);
    });
}

// A tile's points of one series, as a factor. For products they are put into the pair's frame.
template <class Term, class Real, class Arithmetic, class Tile, bool IS_TALL> struct PointFactor {
    using Sum = typename Arithmetic::Sum;
    static constexpr bool IS_SPARSE = false, CENTRES = Arithmetic::MULTIPLIES && Term::IS_DISTANCE;
    static constexpr int GROUPS = IS_TALL ? Tile::TALL_GROUPS : Tile::WIDE_GROUPS;
    static constexpr int PIECE = PIECE_OF<Real, QUAD>, PARTS = QUAD / PIECE;
    static constexpr int PIECES = (1 + Term::REACH) * GROUPS * 2 * PARTS;
    using Piece = Aligned<Real, PIECE>;
    using Inbox = typename Tile::template Inbox<Piece>;
    const Real *const points, *const centre;
    const int channels;
    const Sum scale;
    unsigned offsets[GROUPS][2];  // of the lane's points
    Piece middle[PARTS] = {};
    Tally<Sum, GROUPS> squares;

    __device__ __forceinline__ PointFactor(const Series<Term, Real>& series, int first, const Real* centre = nullptr,
                                           Sum scale = 1)
        : points(series.address(first)), centre(centre), channels(series.channels), scale(scale) {
        unrolled<GROUPS, 2>([&](int turn, int which) {
            const int point = min(Tile::staged_group(turn) * SQUARE + own_row(which), series.count - 1 - first);
            offsets[turn][which] = opaque(point * channels + own_quad());
        });
    }

    __device__ __forceinline__ void fetch(int slice, Inbox inbox) {
        const auto copy_piece = [](Piece& to, const Real* from, int = 0) {
            copy_async<(PARTS + Term::REACH > 1)>(&to, reinterpret_cast<const Piece*>(from));
        };
        const auto for_each_piece = [&](auto copy) {
            unrolled<1 + Term::REACH, PARTS>([&](int next, int p) {
                const Real* const first = opaque(points + (slice + next * channels));
                unrolled<GROUPS, 2>([&](int turn, int which) {
                    copy(inbox[place_of(next, turn, which) + p], first + offsets[turn][which] + p * PIECE, p);
                });
            });
        };
        if constexpr (CENTRES) {
            unrolled<PARTS>(
                [&](int p) { middle[p] = read_only(reinterpret_cast<const Piece*>(centre + slice + own_quad()) + p); });
        }
        if (channels % PIECE == 0 && slice + SLICE <= channels) return for_each_piece(copy_piece);
        for_each_piece([&](Piece& to, const Real* from, int p) {
            unrolled<PIECE>(
                [&](int k) { copy_async(to.values + k, from + k, own_quad() + p * PIECE + k < channels - slice); });
        });
    }

    __device__ __forceinline__ bool take(int turn, Inbox inbox, Quads<Sum>& values) {
        unrolled<2, PARTS>([&](int which, int p) {
            const Piece own = inbox[place_of(0, turn, which) + p], next = inbox[place_of(Term::REACH, turn, which) + p];
            unrolled<PIECE>([&](int k) {
                Sum& value = values[which][p * PIECE + k] = converted<Sum>(Term::of(own.values[k], next.values[k]));
                const Sum shift = converted<Sum>(middle[p].values[k]);
                if constexpr (Arithmetic::SCALES) value = fma(value, scale, -rounded_product(shift, scale));
                else if constexpr (CENTRES) value -= shift;
                if constexpr (Arithmetic::MULTIPLIES)
                    squares.parts[turn][which] = fma(value, value, squares.parts[turn][which]);
            });
        });
        return true;
    }

    // The points' squared lengths times `unit`, with NaN for those that the arithmetic cannot take.
    __device__ __forceinline__ void share(Sum* sums, Sum unit) const {
        squares.template share<Tile>(sums, [&](Sum square) {
            const bool fits = square >= Arithmetic::LEAST_SQUARE && square <= Arithmetic::MOST_SQUARE;
            return fits && is_finite(8 * (square * unit)) ? square * unit : not_a_number<Sum>();
        });
    }

private:
    __device__ static int place_of(int next, int turn, int which) {
        return ((next * GROUPS + turn) * 2 + which) * PARTS;
    }
};

// One tile of the store. For a signature it holds the Term's sums as they are.
template <class Term, class Real, class Tile, bool HAS_LOWS> struct CostTile : Tile {
    const Series<Term, Real> x, y;
    const int first_row, first_column, width, skew_shift;
    Real* const cells;

    // Where a lane's quad is stored. A sweep's lane may have only two of its columns.
    struct Place {
        Real *first, *second;
        int width;
        bool is_whole;

        __device__ bool holds_number(int k) const { return at(k) == at(k); }
        template <class Sum> __device__ __forceinline__ void write(int k, Sum cost) const {
            const Real high = at(k) = converted<Real>(cost);
            if constexpr (HAS_LOWS) (&at(k))[width] = low_part(cost, high);
        }
        template <class Sum> __device__ __forceinline__ void write(const Sum (&costs)[QUAD]) const {
            Aligned<Real, QUAD> parts[2];
            unrolled<QUAD>([&](int k) {
                parts[1].values[k] = low_part(costs[k], parts[0].values[k] = converted<Real>(costs[k]));
            });
            unrolled<1 + HAS_LOWS>([&](int low) {
                using Half = Aligned<Real, QUAD / 2>;
                const Real* const own = parts[low].values;
                if (sizeof(parts[0]) == 16 && is_whole) {
                    *reinterpret_cast<Aligned<Real, QUAD>*>(first + low * width) = parts[low];
                } else {
                    *reinterpret_cast<Half*>(first + low * width) = {{own[0], own[1]}};
                    *reinterpret_cast<Half*>(second + low * width) = {{own[2], own[3]}};
                }
            });
        }

    private:
        __device__ Real& at(int k) const { return (k < QUAD / 2 ? first : second)[k % 2]; }
        template <class Sum> __device__ static Real low_part(Sum cost, Real high) {
            return HAS_LOWS && is_finite(high) ? converted<Real>(cost - converted<Sum>(high)) : 0;
        }
    };

    // Stores NaN where a product will not do, and returns the squares that have one.
    template <class Arithmetic> __device__ __forceinline__ unsigned fill_by_products(Frame<Real>& frame) const {
        using Sum = typename Arithmetic::Sum;
        const Sum x_scale = Arithmetic::SCALES ? frame.scales[0] : 1,
                  y_scale = Arithmetic::SCALES ? frame.scales[1] : 1;
        PointFactor<Term, Real, Arithmetic, Tile, true> tall(x, first_row, frame.centre(), x_scale);
        PointFactor<Term, Real, Arithmetic, Tile, false> wide(y, first_column, frame.centre(), y_scale);
        typename Tile::template Sums<Sum> products = {};
        const bool is_reversed = frame.is_reversed;
        this->template run<Arithmetic>(tall, wide, 0, x.channels, [&](const auto& staged) {
            if constexpr (!Arithmetic::SCALES) Arithmetic::multiply(*this, staged, products);
            else if (is_reversed) Arithmetic::template Ordered<true>::multiply(*this, staged, products);
            else Arithmetic::template Ordered<false>::multiply(*this, staged, products);
        });

        struct alignas(16) Squares {
            Sum of_x[Tile::ROWS], of_y[Tile::COLUMNS];
        };
        Squares& squares = block_memory<Squares>();
        const Sum unit = 1 / (x_scale * y_scale);
        tall.share(squares.of_x, unit), wide.share(squares.of_y, unit);
        __syncthreads();
        unsigned unsure = 0;
        for_each_quad(~0u, [&](int r, int c, int which, Place place) {
            const Sum of_x = squares.of_x[Tile::row_of(r, which)];
            const auto of_y = reinterpret_cast<const Aligned<Sum, QUAD>&>(squares.of_y[Tile::column_of(c)]);
            Sum costs[QUAD];
            bool are_sure[QUAD];
            unrolled<QUAD>([&](int k) {
                const Sum both = of_x + of_y.values[k], product = products[r][c][which][k];
                const Sum sum = Term::IS_DISTANCE ? fma(product, -2 * unit, both) : Term::first(product, unit);
                are_sure[k] = Term::IS_DISTANCE ? sum >= both * Arithmetic::template LEAST_SHARE<Real> : both >= 0;
                costs[k] = Term::finish(sum);
            });
            if (!(are_sure[0] & are_sure[1] & are_sure[2] & are_sure[3])) {
                unsure = opaque(unsure | Tile::bit(r, c));
                unrolled<QUAD>([&](int k) { costs[k] = are_sure[k] ? costs[k] : not_a_number<Sum>(); });
            }
            place.write(costs);
        });
        return Group(WARP).all_bits(unsure);
    }

    // Of those squares, and if it `mends` them, only of their NaNs.
    template <class Arithmetic> __device__ __forceinline__ void fill_directly(unsigned squares, bool mends) const {
        using Sum = typename Arithmetic::Sum;
        PointFactor<Term, Real, Arithmetic, Tile, true> tall(x, first_row);
        PointFactor<Term, Real, Arithmetic, Tile, false> wide(y, first_column);
        typename Tile::template Sums<Sum> sums = {};
        this->template run<Arithmetic>(tall, wide, 0, x.channels, [&](auto& staged) {
            Arithmetic::template multiply<Tile>(staged, sums, squares, [](int, int, int, int, Sum sum, Sum a, Sum b) {
                return Term::add(sum, a, b);
            });
        });
        for_each_quad(squares, [&](int r, int c, int which, Place place) {
            Sum costs[QUAD];
            unrolled<QUAD>([&](int k) { costs[k] = Term::finish(sums[r][c][which][k]); });
            if (!mends) return place.write(costs);
            unrolled<QUAD>([&](int k) {
                if (!place.holds_number(k)) place.write(k, costs[k]);
            });
        });
    }

    template <class Visit> __device__ __forceinline__ void for_each_quad(unsigned squares, Visit visit) const {
        const int stride = width * (1 + HAS_LOWS), to_second = opaque((QUAD / 2 >> skew_shift) * stride + QUAD / 2);
        unrolled<Tile::WIDE>([&](int c) {
            const int column = Tile::column_of(c);
            if (column >= this->columns) return;
            Real* const top = opaque(cells + ((column >> skew_shift) * stride + column));
            unrolled<Tile::TALL, 2>([&](int r, int which) {
                if (!(squares & Tile::bit(r, c)) || Tile::row_of(r, which) >= this->rows) return;
                Real* const first = top + Index(Tile::row_of(r, which)) * stride;
                visit(r, c, which, Place{first, first + to_second, width, skew_shift > 1});
            });
        });
    }
};

// A block for each tile of each of the panel's strips, or for a signature, of its one matrix.
template <class Term, class Real, bool HAS_LOWS, class Arithmetic, class Tile, Banding BANDING, bool ON_SEGMENTS,
          int BLOCKS>
__global__ void __launch_bounds__(Tile::WARPS * WARP, BLOCKS) tiled_costs(const SweepArguments job) {
    BlockNumber block;
    const int width = ON_SEGMENTS ? StaticMatrix<Real>::stride(job) : job.store.width;
    const int left = block.next_tile(width, Tile::COLUMNS);
    const int top = block.next_tile(ON_SEGMENTS ? job.store.height + 1 : job.height, Tile::ROWS);
    const int strip = job.store.first_strip + block.next(ON_SEGMENTS ? 1 : job.store.panel_strips);
    const Pair pair = block.pair(job);
    const Series<Term, Real> x(job, pair, true), y(job, pair, false);
    const Rows rows = stored_grid<Term, BANDING>(job, pair).rows_of(ON_SEGMENTS ? 0 : strip);
    const int first_row = rows.first + top;
    const int first_column = (ON_SEGMENTS ? StaticMatrix<Real>::first_column(job) : strip * width) + left;
    const Tile tile = {min(min(rows.count - top, x.count - first_row), Tile::ROWS),
                       min(min(width - left, y.count - first_column), Tile::COLUMNS)};
    if (tile.rows <= 0 || tile.columns <= 0) return;
    Real* const cells = ON_SEGMENTS ? StaticMatrix<Real>::of(job, pair) : stored_strip<Real>(job, pair, strip);
    Real* const corner = cells + Index(top + skew_of(job, left)) * width * (1 + HAS_LOWS) + left;
    const CostTile<Term, Real, Tile, HAS_LOWS> costs = {
        tile, x, y, first_row, first_column, width, int(job.store.skew_shift), corner};

    if constexpr (Arithmetic::MULTIPLIES) {
        const bool multiplies = ON_SEGMENTS || max(x.count, y.count) > job.store.longest_direct;
        const unsigned rest =
            multiplies ? costs.template fill_by_products<Arithmetic>(Frame<Real>::of(job, pair)) : tile.squares();
        if (__syncthreads_or(rest))
            costs.template fill_directly<Directly<typename Arithmetic::Sum, true>>(rest, multiplies);
    } else {
        costs.template fill_directly<Arithmetic>(tile.squares(), false);
    }
}
