// The signature kernel to fourth order, with z the cell's increment. Along each edge of a cell, the solution's
// derivative is held as its first two Legendre coefficients: rise + 6 * bend * (2 s - 1). With u the first corner,
// and R and B the sums of the rises and the bends of the upper and left edges,
// each rise gains  z (u + R/2 - B) + z^2 (u + R/3 - B + z u / 9) / 4,
// each bend gains  z^2 (u + R/3 - B + z u / 9) / 24  +  (z/12 + z^2/144) * its own edge's rise.
#pragma once
#include "rule.cuh"

template <class Number> struct Legendre : RuleDefaults {
    using Real = Each<Number>;
    struct Edge {
        Real rise, bend;
    };
    struct State {
        Real corner;
        Edge lower, right;
    };
    // The derivatives of the gains in z.
    struct Record {
        Real rises, lower_bend, right_bend;
    };
    static constexpr bool SPLITS_BY_COST = true;

    struct FromBelow {
        Real corner;
        Edge edge;

        __device__ FromBelow operator+(Real diag) const { return {corner + diag, edge}; }
    };
    using Flow = Flows<Real, FromBelow, Edge>;

    __device__ explicit Legendre(Parameters) {}
    __device__ State unreachable() const { return {}; }
    __device__ State border(int, int) const { return {1}; }
    __device__ Each<double> value(const State& last) const { return as<double>(last.corner); }
    __device__ static State reportable(const State& last) { return {last.corner}; }

    __device__ __forceinline__ State step(const State& up, const State& left, const State& diag, Real z) const {
        Record unused;
        return step(up, left, diag, z, unused);
    }

    __device__ __forceinline__ State step(const State& up, const State& left, const State& diag, Real z,
                                          Record& record) const {
        const Edge f = up.lower, g = left.right;
        const Real u = diag.corner, rises = f.rise + g.rise, ninth = rounded_product(z, NINTH);
        const Real first = fma(rises, HALF, u) - (f.bend + g.bend);
        const Real second = fma(ninth, u, fma(rises, -SIXTH, first));
        const Real curved = rounded_product(rounded_product(z, QUARTER), second), mean = first + curved;
        const Real sixth = rounded_product(z, SIXTH), own = of_own_rise(z);

        const Real slope = rounded_product(z, fma(ninth, rounded_product(u, QUARTER), rounded_product(second, HALF)));
        const Real of_own = fma(z, Real(1) / 72, Real(1) / 12);
        record = {first + slope, fma(of_own, f.rise, rounded_product(slope, SIXTH)),
                  fma(of_own, g.rise, rounded_product(slope, SIXTH))};
        return {u + fma(z, mean, rises),
                {fma(z, mean, f.rise), fma(own, f.rise, fma(sixth, curved, f.bend))},
                {fma(z, mean, g.rise), fma(own, g.rise, fma(sixth, curved, g.bend))}};
    }

    __device__ __forceinline__ Flow split(Record record, FromBelow below, Edge g, Real z) const {
        const Edge f = below.edge;
        const Real gains = (f.rise + g.rise) + below.corner, own = of_own_rise(z);
        const Real second =
            rounded_product(rounded_product(rounded_product(z, QUARTER), z), fma(f.bend + g.bend, SIXTH, gains));
        const Real first = fma(z, gains, second), rises = fma(second, -SIXTH, fma(first, HALF, below.corner));
        return {{0, {f.rise + fma(own, f.bend, rises), f.bend - first}},
                {g.rise + fma(own, g.bend, rises), g.bend - first},
                below.corner + fma(rounded_product(z, NINTH), second, first),
                fma(gains, record.rises, fma(f.bend, record.lower_bend, rounded_product(g.bend, record.right_bend)))};
    }

private:
    static constexpr Number HALF = 0.5, QUARTER = 0.25, SIXTH = Number(1) / 6, NINTH = Number(1) / 9;
    __device__ static Real of_own_rise(Real z) { return rounded_product(z, fma(z, Real(1) / 144, Real(1) / 12)); }
};
