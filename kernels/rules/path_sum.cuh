// The sum over paths itself: Z(i,j) = weight(cost) * (up + left + diag), with value -gamma * log Z.
// Soft-DTW's weight is g = exp(-cost / gamma); the global alignment kernel's is g / (2 - g).
//
// Z is held as mantissa * 2^(-depth / unit), so a cell takes one exponential and rounding stays local.
// `unit` is a power of two near gamma and `depth` a whole multiple of it, of about the path's cost:
// no gamma makes it overflow. It is exact as long as Depth can count the units, and then rounds as
// any float does. Gradients therefore take a double. An infinite depth means no path.
#pragma once
#include "../hardware.cuh"
#include "rule.cuh"
#include "smoothing.cuh"

template <class Real, class Depth> struct alignas(2 * sizeof(Real)) ScaledSum {
    Depth depth;
    Real mantissa;
};

// Without padding: checkpoints of these are most of a long pair's memory.
#pragma pack(push, 4)
template <> struct ScaledSum<float, double> {
    double depth;
    float mantissa;
};
#pragma pack(pop)

template <class Real, class Depth, bool GLOBAL_ALIGNMENT> struct PathSum : RuleDefaults {
    using State = ScaledSum<Real, Depth>;
    // The probabilities of the steps up and left. A likely step is left out and recovered as the rest,
    // so adjoint is conserved and a forbidden step gets exactly 0. Minus the diagonal's takes its place.
    struct alignas(2 * sizeof(Real)) Record {
        Real up, left;
    };
    using Flow = Flows<Real>;
    using Surcharge = State;

    const Real unit, per_unit, depth_per_cost;

    __device__ explicit PathSum(Parameters parameters) : PathSum(usable_gamma<Real>(parameters.gamma)) {}
    __device__ State unreachable() const { return {infinity<Depth>(), 1}; }
    __device__ State border(int i, int j) const { return {i < 0 && j < 0 ? 0 : infinity<Depth>(), 1}; }
    __device__ double value(State last) const {
        return (last.depth - log2(double(last.mantissa)) * unit) / depth_per_cost;
    }

    template <class Cost> __device__ State step(State up, State left, State diag, Cost cost) const {
        Record unused;
        return step(up, left, diag, cost, unused);
    }

    // All the digits of the cost count, even if it is wider than Real.
    template <class Cost> __device__ State step(State up, State left, State diag, Cost cost, Record& record) const {
        const Cost own_unit = converted<Cost>(unit), gain = converted<Cost>(depth_per_cost);
        const Cost rounder = Cost(1.5) * INTEGER_SHIFT<Cost> * own_unit, whole = fma(cost, gain, rounder) - rounder;
        // A huge cost leaves only rounding error in this fraction, and an infinite one NaN.
        Real weight = exp2_near_zero(converted<Real>(fma(cost, -gain, whole)) * per_unit);
        if constexpr (GLOBAL_ALIGNMENT) weight *= reciprocal(fma(-weight, power_of_two(-whole, per_unit), Real(2)));

        const Depth least = lesser(lesser(up.depth, diag.depth), left.depth);
        const Real from_up = share(up, least), from_left = share(left, least), from_diag = share(diag, least);
        const Real sum = from_up + from_diag + from_left, total = sum * weight;

        // The sum is at least 1, unless no path leads here.
        const Real scale = reciprocal(sum > 0 ? sum : 1);
        const bool omit_up = from_diag < 1 && from_up >= 1, omit_left = from_diag < 1 && !omit_up;
        record = {(omit_up ? -from_diag : from_up) * scale, (omit_left ? -from_diag : from_left) * scale};
        return {least + converted<Depth>(fma(exponent_of<Cost>(total), -own_unit, whole)), mantissa_of(total)};
    }

    __device__ Flow split(Record record, Real below, Real right) const {
        const Real adjoint = below + right;
        const Real first = fabs(record.up), second = fabs(record.left), rest = 1 - (first + second);
        const bool omit_up = sign_bit(record.up), omit_left = sign_bit(record.left);
        return {rounded_product(adjoint, omit_up ? rest : first), rounded_product(adjoint, omit_left ? rest : second),
                rounded_product(adjoint, omit_up     ? first
                                      : omit_left ? second
                                                  : rest),
                adjoint};
    }

    // The derivative of the cell's soft minimum in gamma: the sum of p log p over its steps.
    __device__ Real gamma_slope(Record record) const {
        const Real first = fabs(record.up), second = fabs(record.left), both = first + second;
        return (first > 0 ? first * log(first) : 0) + (second > 0 ? second * log(second) : 0) +
               (both < 1 ? (1 - both) * log1p(-both) : 0);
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

    __device__ static float lesser(float a, float b) { return fminf(a, b); }
    __device__ static double lesser(double a, double b) { return a < b ? a : b; }
    __device__ Real share(State state, Depth least) const {
        return state.mantissa * power_of_two(converted<Real>(least - state.depth), per_unit);
    }
};
