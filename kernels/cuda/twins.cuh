// Two best local alignments at once, in the halves of a word: of a sequence of x and of its shorter twin, against y.
// Hopper adds and compares such pairs of 16-bit integers in one instruction, so this is for a GPU alone.
#pragma once
#include "../rules/rule.cuh"
#include "costs/letters.cuh"

// As BestAffine where any total reopens a gap. Scores are bytes, and totals start from FLOOR, so that adding a gap
// borrows nothing from the other half. A total passes 32,767 only after the best has come within a score of that.
// The value is the twin's best times 2^16, plus the first one's.
struct BestTwins : RuleDefaults {
    static constexpr bool KNOWS_CELLS = true, KEEPS_VALUE = true;
    static constexpr unsigned BOTH = 0x10001, FLOOR = 1024 * BOTH;
    struct alignas(16) State {
        unsigned total, across, down, best;
    };

    __device__ explicit BestTwins(Parameters) {}
    __device__ static State unreachable() { return {FLOOR, 0, 0, FLOOR}; }
    __device__ static State border(int, int) { return unreachable(); }
    __device__ double value(const State& last) const { return last.best - FLOOR; }

    template <class Site> class InStrip {
    public:
        template <class Band>
        __device__ InStrip(const Site& site, const Band&)
            : open(int(site.tables().given[0]) * BOTH), extend((int(site.tables().given[1]) & 0xffff) * BOTH) {}
        __device__ State reportable(const State&) const { return {0, 0, 0, best}; }

        __device__ __forceinline__ State step(Place place, const State& up, const State& left, const State& diag,
                                              unsigned scores) const {
            const unsigned early = max_of_halves(add_halves(diag.total, scores), up.down);
            const unsigned total = max_of_halves(max_of_halves(early, FLOOR), left.across), opened = total + open;
            best = max_of_halves(place.k == 0 ? max_of_halves(best, left.best) : best, total);
            return {total, max_of_halves(add_halves(left.across, extend), opened),
                    max_of_halves(add_halves(up.down, extend), opened), best};
        }

    private:
        const unsigned open, extend;
        mutable unsigned best = FLOOR;
    };
};

// The rule's `scores` have so many ROWS, and its `x_notes` give the start and the length of each twin.
// A lane keeps each letter's scores against its own columns, so it reads them in wide pieces, with no bank conflict.
template <int ROWS> struct TwinLetters {
    template <class Number, int K, bool> struct Source : RowByRow {
        using Real = Number;
        using Cost = unsigned;
        static constexpr int COLUMNS = K, ROW_VALUES = 2, WORDS = (K + 3) / 4, PIECE = PIECE_OF<unsigned, WORDS>;
        using Piece = Aligned<unsigned, PIECE>;
        struct Profile {
            Piece pieces[ROWS][WORDS / PIECE][WARP];
        };
        const Real *const x, *const twin;
        const int twin_length;

        __device__ static int extent(const SweepArguments&, int length, bool) { return length; }
        __device__ __forceinline__ Source(const SweepArguments& job, const Pair& pair, const Strip& strip)
            : x(static_cast<const Real*>(job.x.points) + job.x.start(pair.x)),
              twin(static_cast<const Real*>(job.x.points) + static_cast<const Index*>(job.rule.x_notes)[2 * pair.x]),
              twin_length(static_cast<const Index*>(job.rule.x_notes)[2 * pair.x + 1]) {
            const Letters<Real, K> y(job, pair, strip, job.rule.columns - 1);
            const unsigned char* row = static_cast<const unsigned char*>(job.rule.scores);
#pragma unroll 1
            for (int letter = 0; letter < ROWS; ++letter, row += job.rule.columns) {
                Piece own[WORDS / PIECE] = {};
#pragma unroll
                for (int k = 0; k < K; ++k)
                    own[k / 4 / PIECE].values[k / 4 % PIECE] |= __ldg(row + y.letters[k]) << k % 4 * 8;
#pragma unroll
                for (int p = 0; p < WORDS / PIECE; ++p) block_memory<Profile>().pieces[letter][p][threadIdx.x] = own[p];
            }
        }
        __device__ const Real* source(int row, int v) const { return v ? twin + min(row, twin_length - 1) : x + row; }

        // Past its end, the twin has the last letter, which scores nothing.
        __device__ __forceinline__ void fill(int row, const Real (&values)[2], Cost (&costs)[K]) const {
            const int letter = int(values[0]), other = row < twin_length ? int(values[1]) : ROWS - 1;
#pragma unroll
            for (int p = 0; p < WORDS / PIECE; ++p) {
                const Piece first = block_memory<Profile>().pieces[letter][p][threadIdx.x],
                            second = block_memory<Profile>().pieces[other][p][threadIdx.x];
#pragma unroll
                for (int k = 4 * PIECE * p; k < 4 * PIECE * (p + 1) && k < K; ++k)
                    costs[k] = halves_of_bytes(first.values[k / 4 % PIECE], second.values[k / 4 % PIECE], k % 4);
            }
        }
    };
};
