// A SIMD batch's points, laid out for the lanes, compared by a term; and the gradient of that.
#pragma once
#include "../../terms/formula.cuh"
#include "../simd_batch.h"

// Numbers for each row of each pair, which a team shares. The rows run backwards, so that one load gives each lane
// its own. A sum along a row is handed from lane to lane in here, so the cut into lanes and strips changes no bit.
template <class Real> struct ByRow {
    const int pairs;
    const Index top, stride, planes;
    Real* const numbers;

    // There is a row for each point of x, and for those beyond both its ends that the lanes of a group reach.
    // An odd stride spreads the planes over the cache.
    ByRow(const Job& job, Memory& memory, Index planes)
        : pairs(job.pairs_at_once()), top(last_row(job, job.x.longest)), stride(((top + 1 + job.group) | 1) * pairs),
          planes(planes), numbers(memory.shared.take<Real>(planes * stride)) {}
    static Index last_row(const Job& job, Index length) { return length - 1 + job.free_tail + job.group - 1; }
    INLINE Real* at(int row, Index plane = 0) const { return numbers + plane * stride + (top - row) * pairs; }
    void clear() const { __builtin_memset(numbers, 0, planes * stride * sizeof(Real)); }
};

template <class Real, class Term, bool DIFFERENTIATES> class Points {
public:
    // A lane holds at most `count` points of y.
    Points(const Job& job, Memory& memory, Index count)
        : job(job),
          channels(job.channels),
          stride(count | (count >= MOST_TOGETHER)),
          wants_gradient(DIFFERENTIATES && (job.x.gradient || job.y.gradient)),
          x(job, memory, channels),
          in_x(job, memory, wants_gradient * channels),
          y(memory.own.take<Each<Real>>(channels * stride + MOST_TOGETHER)),
          in_y(memory.own.take<Each<Real>>(wants_gradient * channels * stride)),
          kept(memory.own.take<Each<double>>((ROWS > 1) * ROWS * count)) {}

    void open_batch(const SimdBatch& simd) const {
        in_x.clear();
        if (simd.most_rows == 0) return;
        // One vector holds a group's rows. The last may overlap the one before.
        const int group = job.group, last = x.last_row(job, __builtin_reduce_max(simd.x_length));
        copy(job.x, simd.x_start, simd.x_length, {-1 - simd.position, group, last / group + 1}, 1, x.at(-1), -LANES,
             x.stride);
        copy(job.x, simd.x_start, simd.x_length, {last - simd.position, group, 1}, 1, x.at(last), 0, x.stride);
    }

    // What is taken from y is multiplied by `gain`.
    void open_strip(const SimdBatch& simd, Each<int> first, int count, Real given_gain = 1) {
        first_point = first, points = count, gain = given_gain, kept_bytes = 0;
        copy(job.y, simd.y_start, simd.y_length, {first, 1, count}, gain, lanes_of(*y), LANES, stride * LANES);
        for (Index c = 0; c < channels; ++c) clear(y + c * stride + count, stride - count);
        clear(y + channels * stride, MOST_TOGETHER);  // `compare` reads on, and leftovers could be subnormal
        clear(in_y, wants_gradient * channels * stride);
    }

    bool is_one_term() const { return FORMULA_CHANNELS > 0 || channels == 1; }
    // For those: a function of k, which is cheap enough to go into the rule's own loop.
    template <class Sum> INLINE auto first_terms(int row) const {
        if constexpr (FORMULA_CHANNELS > 0) {
            return [cells = formula_row(row)](Index k) INLINE {
                return Term::template cost<Sum>(cells.parameters, cells.reader(k));
            };
        } else {
            const Each<Sum> own = as<Sum>(load<Each<Real>>(x.at(row)));
            return [own, y = y](Index k) INLINE { return Term::first(own, as<Sum>(y[k])); };
        }
    }

    // Calls `take(k, sum)`.
    template <class Sum, class Take> INLINE void compare(int row, int begin, int end, Take take) const {
        if (is_one_term()) {
            const auto terms = first_terms<Sum>(row);
            for (int k = begin; k < end; ++k) take(k, terms(k));
            return;
        }
        if constexpr (ROWS > 1) {
            const int first = row - (row + 1) % ROWS;  // rows start at -1
            Each<Sum>* const sums = reinterpret_cast<Each<Sum>*>(kept);
            if (first != kept_row || sizeof(Sum) != kept_bytes) {
                sum_rows<Sum>(first, 0, points,
                              [=, this](int r, Index k, Each<Sum> sum) INLINE { sums[r * points + k] = sum; });
                kept_row = first, kept_bytes = sizeof(Sum);
            }
            for (int k = begin; k < end; ++k) take(k, sums[(row - first) * points + k]);
        } else if constexpr (FORMULA_CHANNELS == 0) {
            sum_rows<Sum>(row, begin, end, [=](int, Index k, Each<Sum> sum) INLINE { take(k, sum); });
        }
    }

    // From the derivatives in those sums.
    INLINE void add(int row, int begin, int end, const Each<Real>* weights) const {
        if (!wants_gradient) return;
        constexpr int TOGETHER = FORMULA_CHANNELS ?: REGISTER_BYTES * 4 / sizeof(Each<Real>);
        Index c = 0;
        for (; TOGETHER > 1 && c + TOGETHER <= channels; c += TOGETHER)
            add_slopes<TOGETHER>(row, c, begin, end, weights);
        for (; FORMULA_CHANNELS <= 1 && c < channels; ++c) add_slopes<1>(row, c, begin, end, weights);
    }

    // The flagged lanes own their points from the `first` on.
    void close_strip(const SimdBatch& simd, Flag owners = true, int first = 0) const {
        for_lanes(owners && simd.is_kept() && Flag(job.y.gradient != nullptr), [&](int lane) {
            const int point = lanes_of(first_point)[lane];
            Real* const gradient = gradient_of(job.y, simd, lane) + Index(point) * channels;
            const int stop = min(points, lanes_of(simd.y_length)[lane] - Term::REACH - point);
            for (Index k = first; k < stop; ++k) {
                for (Index c = 0; c < channels; ++c)
                    gradient[k * channels + c] = Term::FACTOR * gain * lanes_of(in_y[c * stride + k])[lane];
            }
        });
    }

    void close_batch(const SimdBatch& simd) const {
        for_lanes(simd.position == 0 && simd.is_kept() && Flag(job.x.gradient != nullptr), [&](int pair) {
            Real* gradient = gradient_of(job.x, simd, pair);
            for (int row = 0; row < lanes_of(simd.x_length)[pair] - Term::REACH; ++row) {
                for (Index c = 0; c < channels; ++c) *gradient++ = Term::FACTOR * in_x.at(row, c)[pair];
            }
        });
    }

private:
    struct Sequence {
        Each<int> first;
        int step, count;
    };
    static constexpr int MOST_TOGETHER = 8, FORMULA_CHANNELS = Term::FORMULA_CHANNELS;
    // Wide points outgrow the first-level cache, so a few rows share each load of y, and their sums are kept.
    static constexpr int ROWS = IS_WIDE && FORMULA_CHANNELS == 0 ? 3 : 1;
    // Copies, which the compiler can keep in registers while a row is written.
    struct FormulaRow {
        double parameters[sizeof(Job::cost_parameters) / sizeof(double)];
        Each<Real> x[FORMULA_CHANNELS + 1];
        const Each<Real>* y;
        Index stride;

        INLINE auto reader(Index k) const {
            return [this, k](int side, int c) INLINE { return side ? y[c * stride + k] : x[c]; };
        }
    };
    const Job& job;
    const Index channels, stride;  // between the channels of y
    const bool wants_gradient;
    const ByRow<Real> x, in_x;
    Each<Real>*const y, *const in_y;
    Each<double>* const kept;
    mutable int kept_row = 0, kept_bytes = 0;
    Each<int> first_point;
    int points;
    Real gain;

    INLINE FormulaRow formula_row(int row) const {
        FormulaRow cells = {.y = y, .stride = stride};
        __builtin_memcpy(cells.parameters, job.cost_parameters, sizeof cells.parameters);
#pragma unroll
        for (int c = 0; c < FORMULA_CHANNELS; ++c) cells.x[c] = load<Each<Real>>(x.at(row, c));
        return cells;
    }

    // Points outside a series repeat its nearest one, so that padding is never read.
    void copy(const Side& side, const Each<Index>& start, const Each<int>& length, Sequence wanted, Real factor,
              Real* to, Index to_next_point, Index to_next_channel) const {
        // A few points of one lane at a time: the series of all lanes may fall into one set of the cache.
        constexpr int CHUNK = 16;
        Each<Index> places[1 + Term::REACH][CHUNK];
        for (int done = 0; done < wanted.count; done += CHUNK) {
            const int count = min(wanted.count - done, CHUNK);
            for (int k = 0; k < count; ++k) {
                for (int reach = 0; reach <= Term::REACH; ++reach) {
                    const Each<int> point = wanted.first + (done + k) * wanted.step + reach;
                    places[reach][k] = (start + as<Index>(max(min(point, length - 1), 0))) * channels;
                }
            }
            for (Index c = 0; c < channels; ++c) {
                const Real* const from = static_cast<const Real*>(side.points) + c;
                Real* const chunk = to + done * to_next_point + c * to_next_channel;
                for (int k = 0; anywhere(length <= 0) && k < count; ++k)
                    store(chunk + k * to_next_point, Each<Real>(0));
                for_lanes(length > 0, [=, &places](int lane) INLINE {
#pragma unroll 4
                    for (Index k = 0; k < count; ++k) {
                        const Real own = from[lanes_of(places[0][k])[lane]],
                                   next = from[lanes_of(places[Term::REACH][k])[lane]];
                        chunk[k * to_next_point + lane] = factor * Term::of(own, next);
                    }
                });
            }
        }
    }

    // Of ROWS rows. Several columns at once share the loads of x, and fill each other's waits.
    template <class Sum, class Take> INLINE void sum_rows(int row, Index begin, Index end, Take take) const {
        constexpr int REGISTERS = ROWS > 1 && REGISTER_BYTES < 64 ? MOST_TOGETHER / 2 : MOST_TOGETHER;
        constexpr int COUNT = (REGISTERS * REGISTER_BYTES - 1) / sizeof(Each<Sum>) + 1, ALL = ROWS * COUNT;
        // A long sum in float would lose digits, so its blocks are added up in double.
        constexpr Index BLOCK = sizeof(Sum) < sizeof(double) ? 64 : 1 << 30;
        const Real* rows[ROWS];
        for (int r = 0; r < ROWS; ++r) rows[r] = x.at(r > 0 ? min(row + r, int(x.top)) : row);
        for (Index first = begin; first < end; first += COUNT) {
            const Each<Real>* others = y + first;
            Index plane = 0;
            Each<Sum> sums[ALL];
            Each<double> totals[ALL];
            const auto next_channel = [&](auto term) INLINE {
#pragma unroll
                for (int at = 0; at < ALL; ++at) {
                    const Each<Sum> own = as<Sum>(load<Each<Real>>(rows[at % ROWS] + plane));
                    sums[at] = term(sums[at], own, as<Sum>(others[at / ROWS]));
                }
                plane += x.stride, others += stride;
            };
            for (Index start = 0; start < channels; start += BLOCK) {
                next_channel([](const Each<Sum>&, Each<Sum> a, Each<Sum> b) INLINE { return Term::first(a, b); });
                for (Index left = min(channels - start, BLOCK); --left > 0;)
                    next_channel([](Each<Sum> sum, Each<Sum> a, Each<Sum> b) INLINE { return Term::add(sum, a, b); });
                if (sizeof(Sum) == sizeof(double) || !IS_WIDE || channels <= BLOCK) break;
#pragma unroll
                for (int at = 0; at < ALL; ++at)
                    sums[at] =
                        as<Sum>(totals[at] = start > 0 ? totals[at] + as<double>(sums[at]) : as<double>(sums[at]));
            }
#pragma unroll
            for (int at = 0; at < ALL; ++at) {
                if (first + at / ROWS < end) take(at % ROWS, first + at / ROWS, sums[at]);
            }
        }
    }

    template <int COUNT>
    INLINE void add_slopes(int row, Index first, Index begin, Index end, const Each<Real>* weights) const {
        const Index stride = this->stride;
        const Each<Real>* const others = y + first * stride;
        Each<Real>* const of_columns = in_y + first * stride;
        Each<Real> own[COUNT], of_row[COUNT];
#pragma unroll
        for (int c = 0; c < COUNT; ++c)
            own[c] = load<Each<Real>>(x.at(row, first + c)), of_row[c] = load<Each<Real>>(in_x.at(row, first + c));
        [[maybe_unused]] const FormulaRow cells = formula_row(row);
        for (Index k = end - 1; k >= begin; --k) {
            const Each<Real> weight = weights[k];
#pragma unroll
            for (int c = 0; c < COUNT; ++c) {
                Each<Real>& of_column = of_columns[c * stride + k];
                if constexpr (FORMULA_CHANNELS > 0) {
                    of_row[c] += Term::template slope<Real>(cells.parameters, cells.reader(k), 0, c, weight);
                    of_column += Term::template slope<Real>(cells.parameters, cells.reader(k), 1, c, weight);
                } else {
                    const Slopes<Each<Real>> slopes = Term::slopes(own[c], others[c * stride + k]);
                    of_row[c] = fma(weight, slopes.in_x, of_row[c]);
                    of_column = fma(weight, slopes.in_y, of_column);
                }
            }
        }
#pragma unroll
        for (int c = 0; c < COUNT; ++c) store(in_x.at(row, first + c), of_row[c]);
    }

    Real* gradient_of(const Side& side, const SimdBatch& simd, int lane) const {
        return static_cast<Real*>(side.gradient) + side.gradient_starts[lanes_of(simd.place)[lane]] * channels;
    }
};
