// The signature kernel to fourth order, with z the cell's increment. Along each edge of a cell, the solution's
// derivative is held as its first two Legendre coefficients: rise + 6 * bend * (2 s - 1). With u the first corner,
// and R and B the sums of the rises and the bends of the upper and left edges,
// each rise gains  z (u + R/2 - B) + z^2 (u + R/3 - B + z u / 9) / 4,
// each bend gains  z^2 (u + R/3 - B + z u / 9) / 24  +  (z/12 + z^2/144) * its own edge's rise.
// A state holds 24 times each bend, which spares two products. Adjoints are those of the bends themselves.
#pragma once
#include "rule.cuh"

// A gradient waits for its tape, and the bends give a thousandth of it or less. So in float they keep 8 bits each.
template <class Number> struct Bends {
    Each<Number> of_lower, of_right;

    __device__ static Bends of(Each<Number> lower, Each<Number> right) { return {lower, right}; }
    __device__ Each<Number> lower() const { return of_lower; }
    __device__ Each<Number> right() const { return of_right; }
};
template <> struct Bends<float> {
    Each<unsigned> halves;

    __device__ static Bends of(Each<float> lower, Each<float> right) {
        return {(bits_of(lower) + 0x8000u) >> 16 | ((bits_of(right) + 0x8000u) & 0xffff0000u)};
    }
    __device__ Each<float> lower() const { return from_bits(halves << 16); }
    __device__ Each<float> right() const { return from_bits(halves & 0xffff0000u); }
};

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
        Real rises;
        Bends<Number> bends;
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
        const Real first = fma(f.bend + g.bend, Real(-1) / 24, fma(rises, HALF, u));
        const Real curved = rounded_product(z, fma(ninth, u, fma(rises, -SIXTH, first))),
                   mean = fma(curved, QUARTER, first);
        const Real own = rounded_product(z, fma(z, SIXTH, Real(2)));

        const Real twice = fma(rounded_product(z, HALF), rounded_product(ninth, u), curved);
        const Real shared = rounded_product(twice, Real(1) / 12), of_own = fma(z, Real(1) / 72, Real(1) / 12);
        record = {fma(twice, HALF, first), Bends<Number>::of(fma(of_own, f.rise, shared), fma(of_own, g.rise, shared))};
        return {u + fma(z, mean, rises),
                {fma(z, mean, f.rise), fma(own, f.rise, fma(z, curved, f.bend))},
                {fma(z, mean, g.rise), fma(own, g.rise, fma(z, curved, g.bend))}};
    }

    __device__ __forceinline__ Flow split(Record record, FromBelow below, Edge g, Real z) const {
        const Edge f = below.edge;
        const Real gains = (f.rise + g.rise) + below.corner, own = of_own_rise(z);
        const Real second =
            rounded_product(rounded_product(rounded_product(z, QUARTER), z), fma(f.bend + g.bend, SIXTH, gains));
        const Real first = fma(z, gains, second), rises = fma(second, -SIXTH, fma(first, HALF, below.corner));
        return {
            {0, {f.rise + fma(own, f.bend, rises), f.bend - first}},
            {g.rise + fma(own, g.bend, rises), g.bend - first},
            below.corner + fma(rounded_product(z, NINTH), second, first),
            fma(gains, record.rises, fma(f.bend, record.bends.lower(), rounded_product(g.bend, record.bends.right())))};
    }

private:
    static constexpr Number HALF = 0.5, QUARTER = 0.25, SIXTH = Number(1) / 6, NINTH = Number(1) / 9;
    __device__ static Real of_own_rise(Real z) { return rounded_product(z, fma(z, Real(1) / 144, Real(1) / 12)); }
};
