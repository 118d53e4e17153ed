// A signature solver that also estimates its error, relative to max(1, |K|). It reports that as its second level.
//
// The error obeys the kernel's own equation, with each cell's truncation and rounding as a source. So a cheaper
// solver, the probe, carries it along, and shows how far the rest of the grid magnifies it: a kernel that grows and
// then cancels keeps the errors of its growth. The sources are sizes, which cannot cancel as the errors may.
// The constants are checked by benchmarks/signature_accuracy.py.
#pragma once
#include "legendre.cuh"
#include "power_series.cuh"

template <class Rule, class Probe = void> struct Estimated;

template <class Real> constexpr Real EPSILON = 1 / INTEGER_SHIFT<Real>;

// Its probe is the naive stencil, and counts at its peak. That is cautious, as suits a rule for easy pairs.
// It needs few digits, so it is in float whatever the solution's type.
template <class Number> struct Estimated<Legendre<Number>> : RuleDefaults {
    using Real = Each<Number>;
    using Rough = Each<float>;
    using Rule = Legendre<Number>;
    struct alignas(16) alignas(Real) State {
        typename Rule::State solution;
        Rough probe, probe_rise;
        Rough peak[sizeof(Number) == 8 ? 4 : 1];  // the first alone counts. Padding would be copied byte by byte.
    };
    static constexpr int LEVELS = 2;
    static constexpr bool ESTIMATES = true;
    const Rule rule;

    __device__ explicit Estimated(Parameters parameters) : rule(parameters) {}
    __device__ State unreachable() const { return {}; }
    __device__ State border(int i, int j) const { return {rule.border(i, j)}; }
    __device__ Each<double> value(const State& last) const { return rule.value(last.solution); }
    __device__ Each<double> level(const State& last, int l) const {
        const Rough size = size_of(last.solution.corner);
        const Rough error = UNIT * (last.peak[0] + fabs(last.probe));  // the peak alone would lose a NaN
        const Rough relative = where(size < LARGEST, error / fmax(size, Rough(1)), infinity<float>());
        return l == 0 ? value(last) : as<double>(relative);
    }
    __device__ static State reportable(const State& last) {
        return {Rule::reportable(last.solution), last.probe, 0, {last.peak[0]}};
    }

    __device__ __forceinline__ State step(const State& up, const State& left, const State& diag, Real z) const {
        // The terms that the rule leaves out are products of z and of derivatives, each `pace` times the one before.
        const Rough size = fmax(size_of(diag.solution.corner), Rough(1)), r = converted<float>(z);
        const Rough steeper = fmax(size_of(up.solution.lower.rise), size_of(left.solution.right.rise));
        const Rough rises = fma(fabs(r), size, steeper), pace = rises * reciprocal(size);
        const Rough share = fma(fma(fabs(r), Rough(6), pace * pace), pace * fabs(r), ROUNDING);
        const Rough rise = fma(r, diag.probe, fma(rises, share, left.probe_rise)), probe = up.probe + rise;
        return {rule.step(up.solution, left.solution, diag.solution, z), probe, rise,
                {fmax(fmax(up.peak[0], fabs(probe)), left.peak[0])}};
    }

private:
    static constexpr float UNIT = 1.f / 1024, ROUNDING = EPSILON<Number> / 16 / UNIT;  // UNIT is the probe's
    static constexpr float LARGEST = 0x1p64;  // leaves float32 room for a reciprocal, and for a gradient

    __device__ static Rough size_of(Real number) { return fabs(converted<float>(number)); }
};

// Its probes are series of a lower degree. Where the kernel oscillates, the sources' shares of the value have both
// signs, and their sizes can add up to nothing. So a second probe takes the truncation with its own sign, and the
// rounding with a random one, as the errors do. The estimate also counts the largest sum of sources along a path.
template <class Number, int DEGREE, class Probe>
struct Estimated<PowerSeries<Number, DEGREE, true>, Probe> : RuleDefaults {
    using Real = Each<Number>;
    using Rule = PowerSeries<Number, DEGREE, true>;
    using Rough = Scalar<typename Probe::Real>;
    struct State {
        typename Rule::State solution;
        typename Probe::State of_sizes, of_signs;
        Real sources;
    };
    using Record = char;  // gradients are the plain rule's
    static constexpr int LEVELS = 2;
    static constexpr bool ESTIMATES = true;
    const Rule rule;
    const Probe probe;

    __device__ explicit Estimated(Parameters parameters) : rule(parameters), probe(parameters) {}
    __device__ State unreachable() const { return {}; }
    __device__ State border(int i, int j) const { return {rule.border(i, j)}; }
    __device__ __forceinline__ Each<double> value(const State& last) const { return rule.value(last.solution); }
    __device__ __forceinline__ Each<double> error(const State& last) const {
        return MARGIN * fma(as<double>(extent(last.of_sizes) + extent(last.of_signs)), UNIT, last.sources);
    }
    __device__ __forceinline__ Each<double> level(const State& last, int l) const {
        return l == 0 ? value(last) : error(last) / fmax(fabs(value(last)), 1.0);
    }

    __device__ __forceinline__ State step(const State& up, const State& left, const State& diag, Real r) const {
        const Each<Rough> rough = converted<Rough>(r);
        State next = {rule.step(up.solution, left.solution, diag.solution, r),
                      probe.step(up.of_sizes, left.of_sizes, diag.of_sizes, rough),
                      probe.step(up.of_signs, left.of_signs, diag.of_signs, rough)};
        const typename Rule::Powers powers(r);
        const Source right = source_of(left.solution.right, up.solution.lower, powers.of),
                     lower = source_of(up.solution.lower, left.solution.right, powers.of);
        const Real gained = right.gained + lower.gained, kept = right.kept + lower.kept;
        // The gains of equal steps round alike. What an edge keeps rounds at random, and counts as noise alone.
        const Real size = fma(gained, EPSILON<Number> / 4, fabs(right.left_out) + fabs(lower.left_out));
        const Real noise = where(r != 0, 16 * EPSILON<Number> * with_random_sign(gained + kept), 0);
        const Each<Rough> of_size = in_units(size), of_noise = in_units(noise);
        const Each<Rough> with_sign = in_units((right.left_out + lower.left_out) + noise);
        next.of_sizes.right[1] += of_size, next.of_sizes.lower[1] += of_size;
        next.of_signs.right[1] += with_sign, next.of_signs.lower[1] += with_sign;
        next.of_signs.right[0] += of_noise, next.of_signs.lower[0] += of_noise;
        next.sources = fmax(up.sources, left.sources) + size;
        return next;
    }

    __device__ static Real size(const State& state) { return Rule::size(state.solution); }
    __device__ __forceinline__ static State times(const State& state, Real factor) {
        return {Rule::times(state.solution, factor), Probe::times(state.of_sizes, factor),
                Probe::times(state.of_signs, factor), state.sources * factor};
    }

private:
    using Edge = typename Rule::Edge;
    static constexpr Number MARGIN = 8;
    static constexpr Number UNIT = 0x1p40;  // of the probes. Float then holds each error that counts, up to 1e50.

    __device__ static Each<Rough> in_units(Real source) { return converted<Rough>(rounded_product(source, 1 / UNIT)); }
    __device__ __forceinline__ static Each<Rough> extent(const typename Probe::State& last) {
        return Probe::template integral<true>(last.right, 0) + Probe::template integral<true>(last.lower, 0);
    }

    // That of a low bit. The last would be even too often, as ties are rounded.
    __device__ static Real with_random_sign(Real size) {
        return copysign(size, from_bits(bits_of(size) << (8 * sizeof(Number) - 9)));
    }

    // Of one new edge: the first term that is left out, and the sizes of what it gains and what it keeps.
    struct Source {
        Real left_out, gained, kept;
    };
    __device__ __forceinline__ static Source source_of(const Edge& opposite, const Edge& adjacent,
                                                       const typename Rule::PowersOf& powers) {
        Real sum = rounded_product(powers[DEGREE + 1], Rule::integral(adjacent, DEGREE + 1)), size = fabs(sum);
#pragma unroll
        for (int k = 1; k <= DEGREE; ++k) {
            sum = fma(opposite[k], powers[DEGREE + 1 - k], sum);
            size = fma(fabs(opposite[k]), fabs(powers[DEGREE + 1 - k]), size);
        }
        return {copysign(rounded_product(size, typename Rule::Powers(1).of[DEGREE + 1]), sum),
                rounded_product(fabs(powers[1]), Rule::template integral<true>(adjacent, 0)),
                Rule::template integral<true>(opposite, 0, 1)};
    }
};
