// DTW: D(i,j) = cost + min(up, left, diag). Needs cost >= 0 unless SIGNED. +inf means no path.
// Ties go to the diagonal, and then up.
#pragma once
#include "rule.cuh"

enum class Step : unsigned char { DIAG, UP, LEFT };

template <class Real, bool SIGNED> struct HardMin : RuleDefaults {
    using State = Real;
    using Flow = Flows<Real>;
    using Surcharge = Real;
    using Record = Step;
    static constexpr bool IS_BRIEF = true;

    __device__ explicit HardMin(Parameters) {}
    __device__ State unreachable() const { return infinity<Real>(); }
    __device__ State border(int i, int j) const { return i < 0 && j < 0 ? 0 : unreachable(); }
    __device__ double value(State last) const { return last; }

    __device__ State step(State up, State left, State diag, Real cost) const { return cost + least(up, diag, left); }

    __device__ State step(State up, State left, State diag, Real cost, Record& record) const {
        const Real best = least(up, diag, left);
        record = diag == best ? Step::DIAG : up == best ? Step::UP : left == best ? Step::LEFT : Step::DIAG;
        return cost + best;
    }

    __device__ Flow split(Record record, Real below, Real right) const {
        const Real adjoint = below + right;
        const auto share = [&](Step step) { return record == step ? adjoint : 0; };
        return {share(Step::UP), share(Step::LEFT), share(Step::DIAG), adjoint};
    }
    __device__ Real gamma_slope(Record) const { return 0; }

    __device__ Surcharge surcharge_of(double cost) const { return cost; }
    __device__ static State charged(State state, Surcharge surcharge) { return state + surcharge; }

    // Floats that are not negative order as integers do, and Hopper takes three integers at once.
    __device__ static float least(float a, float b, float c) {
        if (SIGNED) return fminf(fminf(a, b), c);
        return __int_as_float(min(min(__float_as_int(a), __float_as_int(b)), __float_as_int(c)));
    }
    __device__ static double least(double a, double b, double c) {
        const double first = a < b ? a : b;
        return first < c ? first : c;
    }
};
