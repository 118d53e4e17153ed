// The sum over paths itself: Z(i,j) = weight(cost) * (up + left + diag), with value -gamma * log Z.
// Soft-DTW's weight is g = exp(-cost / gamma); the global alignment kernel's is g / (2 - g).
//
// Z is held as mantissa * 2^(-depth / unit), so a cell takes one exponential and rounding stays local.
// `unit` is a power of two near gamma and `depth` a whole multiple of it, of about the path's cost:
// no gamma makes it overflow. It is exact as long as Depth can count the units, and then rounds as
// any float does. Gradients therefore take a double. An infinite depth means no path.
#pragma once
#include "../arithmetic.cuh"
#include "flow.cuh"

template <class Real, class Depth, bool GLOBAL_ALIGNMENT> struct PathSum {
    struct alignas(2 * sizeof(Depth)) State {
        Depth depth;
        Real mantissa;
    };
    // The probabilities of the steps up and left. A likely step is left out and recovered as the rest,
    // so mass is conserved and a forbidden step gets exactly 0. Minus the diagonal's takes its place.
    struct alignas(2 * sizeof(Real)) Record {
        Real up, left;
    };
    using Mass = Real;

    const Real unit, per_unit, depth_per_cost;

    __device__ explicit PathSum(const double* parameters)
        : unit(parameters[0]), per_unit(1 / parameters[0]), depth_per_cost(parameters[1]) {}
    __device__ State unreachable() const { return {infinity<Depth>(), 1}; }
    __device__ State border(int i, int j) const { return {i < 0 && j < 0 ? 0 : infinity<Depth>(), 1}; }
    __device__ double value(State last) const {
        return (last.depth - log2(double(last.mantissa)) * unit) / depth_per_cost;
    }

    __device__ State step(State up, State left, State diag, Real cost) const {
        Record unused;
        return step(up, left, diag, cost, unused);
    }

    __device__ State step(State up, State left, State diag, Real cost, Record& record) const {
        const Real rounder = Real(1.5) * INTEGER_SHIFT<Real> * unit;
        const Real whole = fma(cost, depth_per_cost, rounder) - rounder;
        // A huge cost leaves only rounding error in this fraction, and an infinite one NaN.
        Real weight = exp2_near_zero(fma(cost, -depth_per_cost, whole) * per_unit);
        if (GLOBAL_ALIGNMENT) weight *= reciprocal(fma(-weight, power_of_two(-whole, per_unit), Real(2)));

        const Depth least = lesser(lesser(up.depth, diag.depth), left.depth);
        const Real from_up = share(up, least), from_left = share(left, least), from_diag = share(diag, least);
        const Real sum = from_up + from_diag + from_left, total = sum * weight;

        // The sum is at least 1, unless no path leads here.
        const Real scale = reciprocal(sum > 0 ? sum : 1);
        const bool omit_up = from_diag < 1 && from_up >= 1, omit_left = from_diag < 1 && !omit_up;
        record = {(omit_up ? -from_diag : from_up) * scale, (omit_left ? -from_diag : from_left) * scale};
        return {least + fma(exponent_of(total), -unit, whole), mantissa_of(total)};
    }

    __device__ Flow<Mass> split(Record record, Mass mass) const {
        const Real first = fabs(record.up), second = fabs(record.left), rest = 1 - (first + second);
        const bool omit_up = sign_bit(record.up), omit_left = sign_bit(record.left);
        return {mass * (omit_up ? rest : first), mass * (omit_left ? rest : second),
                mass * (omit_up ? first : omit_left ? second : rest), mass};
    }

private:
    __device__ static Depth lesser(Depth a, Depth b) { return a < b ? a : b; }
    __device__ Real share(State state, Depth least) const {
        return state.mantissa * power_of_two(Real(least - state.depth), per_unit);
    }
};
