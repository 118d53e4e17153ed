// Soft-DTW as the sum over paths itself: Z(i,j) = exp(-cost / gamma) * (up + left + diag), with value -gamma * log Z.
//
// Z is held as mantissa * 2^(-depth / unit), so a cell takes one exponential and rounding stays local.
// `unit` is a power of two near gamma and `depth` a whole multiple of it, of about the path's cost:
// no gamma makes it overflow. It is exact as long as Depth can count the units, and then rounds as
// any float does. Gradients therefore take a double. An infinite depth means no path.
#pragma once
#include "../common/two_floats.cuh"
#include "rule.cuh"
#include "smoothing.cuh"

template <class Real, class Depth> struct alignas(2 * sizeof(Real)) ScaledSum {
    Depth depth;
    Real mantissa;
};

// Without padding: checkpoints of these are most of a long pair's memory.
#pragma pack(push, 4)
template <> struct ScaledSum<Each<float>, Each<double>> {
    Each<double> depth;
    Each<float> mantissa;
};
#pragma pack(pop)

template <class Real, class Depth> struct PathSum : RuleDefaults {
    using Number = Each<Real>;
    using State = ScaledSum<Number, Each<Depth>>;
    // The probabilities of the steps up and left. A likely step is left out and recovered as the rest,
    // so adjoint is conserved and a forbidden step gets exactly 0. Minus the diagonal's takes its place.
    struct alignas(2 * sizeof(Number)) Record {
        Number up, left;
    };
    using Flow = Flows<Number>;
    using Surcharge = ScaledSum<Real, Depth>;

    const Real unit, per_unit, depth_per_cost;

    __device__ explicit PathSum(Parameters parameters) : PathSum(usable_gamma<Real>(parameters.gamma)) {}
    __device__ State unreachable() const { return {infinity<Depth>(), 1}; }
    __device__ State border(int i, int j) const { return {i < 0 && j < 0 ? 0 : infinity<Depth>(), 1}; }
    __device__ Each<double> value(State last) const {
        return (as<double>(last.depth) - log2(as<double>(last.mantissa)) * unit) / depth_per_cost;
    }

    template <class Cost> __device__ State step(State up, State left, State diag, Cost cost) const {
        Record unused;
        return step(up, left, diag, cost, unused);
    }

    __device__ State step(State up, State left, State diag, TwoFloats cost, Record& record) const {
        return step(up, left, diag, cost.high, record, cost.low);
    }

    // All the digits of the cost count, even if it is wider than Real, or has a `low` part.
    template <class Cost, class... Low>
    __device__ State step(State up, State left, State diag, Cost cost, Record& record, Low... low) const {
        using Wide = Scalar<Cost>;
        const Wide own_unit = converted<Wide>(unit), gain = converted<Wide>(depth_per_cost);
        const Wide rounder = Wide(1.5) * INTEGER_SHIFT<Wide> * own_unit;
        const Cost whole = fma(cost, gain, rounder) - rounder;
        // A huge cost leaves only rounding error in this fraction, and an infinite one NaN.
        Cost fraction = fma(cost, -gain, whole);
        ((fraction = fma(low, -gain, fraction)), ...);
        const Number weight = exp2_near_zero(converted<Real>(fraction) * per_unit);

        const Each<Depth> least = lesser(lesser(up.depth, diag.depth), left.depth);
        const Number from_up = share(up, least), from_left = share(left, least), from_diag = share(diag, least);
        const Number sum = from_up + from_diag + from_left, total = sum * weight;

        // The sum is at least 1, unless no path leads here.
        const Number scale = reciprocal(where(sum > 0, sum, 1));
        const Flag omit_up = from_diag < 1 && from_up >= 1, omit_left = from_diag < 1 && !omit_up;
        record = {where(omit_up, -from_diag, from_up) * scale, where(omit_left, -from_diag, from_left) * scale};
        return {least + converted<Depth>(fma(exponent_of<Wide>(total), -own_unit, whole)), mantissa_of(total)};
    }

    __device__ Flow split(Record record, Number below, Number right) const {
        const Number adjoint = below + right;
        const Number first = fabs(record.up), second = fabs(record.left), rest = 1 - (first + second);
        const Flag omit_up = sign_bit(record.up), omit_left = sign_bit(record.left);
        return {rounded_product(adjoint, where(omit_up, rest, first)),
                rounded_product(adjoint, where(omit_left, rest, second)),
                rounded_product(adjoint, where(omit_up, first, where(omit_left, second, rest))), adjoint};
    }

    // The derivative of the cell's soft minimum in gamma: the sum of p log p over its steps.
    __device__ Number gamma_slope(Record record) const {
        const Number first = fabs(record.up), second = fabs(record.left), both = first + second;
        return where(first > 0, first * log(first), 0) + where(second > 0, second * log(second), 0) +
               where(both < 1, (1 - both) * log1p(-both), 0);
    }

    // exp(-cost / gamma) as a state, so that it can multiply one.
    __device__ Surcharge surcharge_of(double cost) const {
        const double depth = cost * depth_per_cost, units = depth * per_unit;
        if (!(fabs(units) < INTEGER_SHIFT<double>)) return {Depth(depth), 1};
        return {Depth(ceil(units) * unit), Real(exp2(ceil(units) - units))};
    }
    __device__ static State charged(State state, Surcharge surcharge) {
        return {state.depth + surcharge.depth, rounded_product(state.mantissa, surcharge.mantissa)};
    }

private:
    __device__ explicit PathSum(double gamma)
        : unit(gamma < 1 ? gamma / mantissa_of(gamma) : 1), per_unit(1 / unit), depth_per_cost(unit / (gamma * LN2)) {}

    __device__ Number share(State state, Each<Depth> least) const {
        return state.mantissa * power_of_two(converted<Real>(least - state.depth), per_unit);
    }
};
