// A user's cost, as the type that cudtw/_measures/formula/ makes of its expression. Both devices run these same
// operations, in which a condition is a number that is 0 or 1. On dual numbers they give the gradient.
#pragma once
#include "../common/dual.cuh"
#include "../common/functions.cuh"
#include "terms.cuh"

namespace formula {

// An operation gives its value by `of`, and its derivatives by `slope` or `slopes`, which are also told that value.
struct Negative {
    template <class T> __device__ static T of(T u) { return -u; }
    template <class T> __device__ static T slope(T, T) { return -1; }
};
struct Fabs {
    template <class T> __device__ static T of(T u) { return fabs(u); }
    template <class T> __device__ static T slope(T u, T) { return Manhattan::slopes(u, T(0)).in_x; }
};
struct Sqrt {
    template <class T> __device__ static T of(T u) { return sqrt(u); }
    template <class T> __device__ static T slope(T, T value) { return 1 / (2 * value); }
};
struct Exp {
    template <class T> __device__ static T of(T u) { return full_range::exp(u); }
    template <class T> __device__ static T slope(T, T value) { return value; }
};
struct Log {
    template <class T> __device__ static T of(T u) { return full_range::log(u); }
    template <class T> __device__ static T slope(T u, T) { return 1 / u; }
};
struct Sin {
    template <class T> __device__ static T of(T u) { return full_range::sin(u); }
    template <class T> __device__ static T slope(T u, T) { return full_range::cos(u); }
};
struct Cos {
    template <class T> __device__ static T of(T u) { return full_range::cos(u); }
    template <class T> __device__ static T slope(T u, T) { return -full_range::sin(u); }
};
struct Asin {
    template <class T> __device__ static T of(T u) { return full_range::asin(u); }
    template <class T> __device__ static T slope(T u, T) { return 1 / sqrt((1 - u) * (1 + u)); }
};
struct Tanh {
    template <class T> __device__ static T of(T u) { return full_range::tanh(u); }
    template <class T> __device__ static T slope(T, T value) { return (1 - value) * (1 + value); }
};
// pow with a small whole number as its exponent.
template <int POWER> struct Raised {
    template <class T> __device__ static T of(T u) {
        if constexpr (POWER == 0) return 1;
        else if constexpr (POWER % 2 == 0) return Raised<POWER / 2>::of(u * u);
        else return u * Raised<POWER - 1>::of(u);
    }
    template <class T> __device__ static T slope(T u, T) { return Scalar<T>(POWER) * Raised<POWER - 1>::of(u); }
};

struct Add {
    template <class T> __device__ static T of(T u, T v) { return u + v; }
    template <class T> __device__ static Slopes<T> slopes(T, T, T) { return {T(1), T(1)}; }
};
struct Subtract {
    template <class T> __device__ static T of(T u, T v) { return u - v; }
    template <class T> __device__ static Slopes<T> slopes(T, T, T) { return {T(1), T(-1)}; }
};
// Never fused: a GPU alone would then find that u * v - v * u is not 0.
struct Multiply {
    template <class T> __device__ static T of(T u, T v) { return rounded_product(u, v); }
    template <class T> __device__ static Slopes<T> slopes(T u, T v, T) { return {v, u}; }
};
struct Divide {
    template <class T> __device__ static T of(T u, T v) { return u / v; }
    template <class T> __device__ static Slopes<T> slopes(T, T v, T value) { return {1 / v, -value / v}; }
};
struct Pow {
    template <class T> __device__ static T of(T u, T v) { return full_range::pow(u, v); }
    template <class T> __device__ static Slopes<T> slopes(T u, T v, T value) {
        return {where(v == 0, v, v * full_range::pow(u, v - 1)), where(value == 0, value, value * full_range::log(u))};
    }
};
struct Atan2 {
    template <class T> __device__ static T of(T u, T v) { return full_range::atan2(u, v); }
    template <class T> __device__ static Slopes<T> slopes(T u, T v, T) {
        const T square = u * u + v * v, scale = where(square > 0, 1 / square, 0);
        return {v * scale, -u * scale};
    }
};
struct OneOfTwo {
    template <class T> __device__ static Slopes<T> slopes(T u, T, T value) {
        return {as<Scalar<T>>(Flag(u == value)), as<Scalar<T>>(Flag(u != value))};
    }
};
struct Fmin : OneOfTwo {
    template <class T> __device__ static T of(T u, T v) { return lesser_number(u, v); }
};
struct Fmax : OneOfTwo {
    template <class T> __device__ static T of(T u, T v) { return -lesser_number(-u, -v); }
};
struct Comparison {
    template <class T> __device__ static Slopes<T> slopes(T, T, T) { return {T(0), T(0)}; }
};
struct Less : Comparison {
    template <class T> __device__ static T of(T u, T v) { return as<Scalar<T>>(Flag(u < v)); }
};
struct LessEqual : Comparison {
    template <class T> __device__ static T of(T u, T v) { return as<Scalar<T>>(Flag(u <= v)); }
};
struct Equal : Comparison {
    template <class T> __device__ static T of(T u, T v) { return as<Scalar<T>>(Flag(u == v)); }
};
struct Where {};

// 0 times anything is 0 here, so a root has no gradient between equal points, and a cell off all paths adds nothing.
template <class T> __device__ inline T chained(T first, T second) {
    return where(Flag(first != 0) && Flag(second != 0), first * second, 0);
}

template <class Operation, class... T> __device__ inline auto applied(Operation, T... operands) {
    return Operation::of(operands...);
}
template <class Operation, class T> __device__ inline Dual<T> applied(Operation, Dual<T> u) {
    const T value = Operation::of(u.value);
    return {value, chained(u.tangent, Operation::slope(u.value, value))};
}
template <class Operation, class T> __device__ inline Dual<T> applied(Operation, Dual<T> u, Dual<T> v) {
    const T value = Operation::of(u.value, v.value);
    const Slopes<T> slopes = Operation::slopes(u.value, v.value, value);
    return {value, chained(u.tangent, slopes.in_x) + chained(v.tangent, slopes.in_y)};
}
template <class T> __device__ inline T applied(Where, T condition, T yes, T no) {
    return where(plain(condition) != 0, yes, no);
}

// Each part of an expression gives its value `at` two points.
template <class Operation, class... Operands> struct Call {
    template <class Points> __device__ __forceinline__ static auto at(const Points& points) {
        return applied(Operation(), Operands::at(points)...);
    }
};
template <int SIDE, int CHANNEL> struct Channel {
    template <class Points> __device__ __forceinline__ static auto at(const Points& points) {
        return points.number(points.read(SIDE, CHANNEL), points.varied == 2 * CHANNEL + SIDE);
    }
};
template <int NUMBER> struct Parameter {
    template <class Points> __device__ __forceinline__ static auto at(const Points& points) {
        return points.number(points.parameters[NUMBER], false);
    }
};
template <unsigned long long BITS> struct Literal {
    template <class Points> __device__ __forceinline__ static auto at(const Points& points) {
        return points.constant(from_bits(BITS));
    }
};

// `read(side, channel)` gives them. A dual's tangent is along the `varied` one, which the compiler knows.
template <class Real, bool DUAL, class Read> struct TwoPoints {
    const double* parameters;
    Read read;
    int varied;

    template <class T> __device__ static auto number(T value, bool is_varied) {
        return NumberOf<Each<Real>, DUAL>::with(converted<Real>(value), Real(is_varied));
    }
    __device__ static auto constant(double value) { return NumberOf<Each<Real>, DUAL>::with(Real(value), 0); }
};

}  // namespace formula

template <class Expression, int COUNT> struct Formula : SumOfTerms {
    static constexpr int FORMULA_CHANNELS = COUNT;

    template <class Real, class Read>
    __device__ __forceinline__ static Each<Real> cost(const double* parameters, Read read) {
        return Expression::at(formula::TwoPoints<Real, false, Read>{parameters, read, -1});
    }
    // Times the derivative in that cost.
    template <class Real, class Read>
    __device__ __forceinline__ static Each<Real> slope(const double* parameters, Read read, int side, int channel,
                                                       Each<Real> weight) {
        const formula::TwoPoints<Real, true, Read> points = {parameters, read, 2 * channel + side};
        return formula::chained(weight, Expression::at(points).tangent);
    }
};
