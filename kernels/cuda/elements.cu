// Arithmetic on whole arrays, for the steps around a sweep. A term is a type, so one kernel computes all of it.
// cudtw/_engine/cuda/elements.py writes those types.
#include "job.cuh"

constexpr int MOST_AXES = 4, MOST_OPERANDS = 12;
using Indices = Index[MOST_AXES + 1];  // the fastest axis first, and the one that is reduced last

struct Operand {
    void* data;
    Index first;  // of a position
    Indices strides;

    __device__ Index offset(const Indices& at) const {
        Index sum = first;
#pragma unroll
        for (int axis = 0; axis <= MOST_AXES; ++axis) sum += at[axis] * strides[axis];
        return sum;
    }
};

struct ElementArguments {
    Operand result, operands[MOST_OPERANDS];
    double constants[MOST_OPERANDS];
    Indices sizes;
    Index count, lanes;  // of the result's elements, and for each of them

    __device__ void locate(Index element, Indices& at) const {
#pragma unroll
        for (int axis = 0; axis < MOST_AXES; ++axis) {
            const Index rest = element < sizes[axis] ? 0 : element / sizes[axis];
            at[axis] = element - rest * sizes[axis], element = rest;
        }
        at[MOST_AXES] = 0;
    }
};

// NumPy's names, and its results for NaN.
enum class Operation {
    copy, negative, absolute, invert, sqrt, exp, expm1, log, log1p, cosh, tanh, arcsinh, isfinite, isinf, isnan,
    add, subtract, multiply, divide, power, hypot, copysign, maximum, minimum, bitwise_and, bitwise_or,
    equal, not_equal, less, less_equal, greater, greater_equal, where
};

template <Operation OP, class T> __device__ __forceinline__ auto apply(T a) {
    if constexpr (OP == Operation::copy) return a;
    if constexpr (OP == Operation::negative) return -a;
    if constexpr (OP == Operation::absolute) return a <= 0 ? 0 - a : a;
    if constexpr (OP == Operation::invert) return !a;
    if constexpr (OP == Operation::sqrt) return sqrt(a);
    if constexpr (OP == Operation::exp) return exp(a);
    if constexpr (OP == Operation::expm1) return expm1(a);
    if constexpr (OP == Operation::log) return log(a);
    if constexpr (OP == Operation::log1p) return log1p(a);
    if constexpr (OP == Operation::cosh) return cosh(a);
    if constexpr (OP == Operation::tanh) return tanh(a);
    if constexpr (OP == Operation::arcsinh) return asinh(a);
    if constexpr (OP == Operation::isfinite) return is_finite<double>(a);
    if constexpr (OP == Operation::isinf) return a == a && !is_finite<double>(a);
    if constexpr (OP == Operation::isnan) return a != a;
}

template <Operation OP, class T> __device__ __forceinline__ auto apply(T a, T b) {
    if constexpr (OP == Operation::add) return a + b;
    if constexpr (OP == Operation::subtract) return a - b;
    // Never fused with a sum, so that it rounds as it would in a kernel of its own.
    if constexpr (OP == Operation::multiply && T(0.5) != T(1) && T(0.5) != T(0)) return rounded_product(a, b);
    else if constexpr (OP == Operation::multiply) return a * b;
    if constexpr (OP == Operation::divide) return a / b;
    if constexpr (OP == Operation::power) return b == 2 ? a * a : T(pow(double(a), double(b)));
    if constexpr (OP == Operation::hypot) return hypot(a, b);
    if constexpr (OP == Operation::copysign) return copysign(a, b);
    if constexpr (OP == Operation::maximum) return a > b || a != a ? a : b;
    if constexpr (OP == Operation::minimum) return a < b || a != a ? a : b;
    if constexpr (OP == Operation::bitwise_and) return a & b;
    if constexpr (OP == Operation::bitwise_or) return a | b;
    if constexpr (OP == Operation::equal) return a == b;
    if constexpr (OP == Operation::not_equal) return a != b;
    if constexpr (OP == Operation::less) return a < b;
    if constexpr (OP == Operation::less_equal) return a <= b;
    if constexpr (OP == Operation::greater) return a > b;
    if constexpr (OP == Operation::greater_equal) return a >= b;
}

template <class T, int NUMBER> struct Stored {
    __device__ __forceinline__ static T at(const ElementArguments& job, const Indices& at) {
        return static_cast<const T*>(job.operands[NUMBER].data)[job.operands[NUMBER].offset(at)];
    }
};

template <class T, int NUMBER> struct Position {
    __device__ __forceinline__ static T at(const ElementArguments& job, const Indices& at) {
        return job.operands[NUMBER].offset(at);
    }
};

template <class T, int NUMBER> struct Constant {
    __device__ __forceinline__ static T at(const ElementArguments& job, const Indices&) {
        return job.constants[NUMBER];
    }
};

template <class T, Operation OP, class Loop, class First, class... Rest> struct Applied {
    __device__ __forceinline__ static T at(const ElementArguments& job, const Indices& at) {
        if constexpr (OP == Operation::where) {
            const Loop choices[] = {Loop(Rest::at(job, at))...};
            return First::at(job, at) ? choices[0] : choices[1];
        } else return apply<OP>(Loop(First::at(job, at)), Loop(Rest::at(job, at))...);
    }
};

// A reduction is in float64, in an order that depends on its length alone.
template <class T, Operation REDUCTION, class Term>
__global__ void __launch_bounds__(WARP) compute_elements(const ElementArguments job) {
    T* const result = static_cast<T*>(job.result.data);
    Indices at;
    if constexpr (REDUCTION == Operation::copy) {
        constexpr int AT_ONCE = 4;  // so that their loads overlap
        for (Index first = Index(blockIdx.x) * AT_ONCE * WARP + threadIdx.x; first < job.count;
             first += Index(gridDim.x) * AT_ONCE * WARP) {
            T values[AT_ONCE];
            Index offsets[AT_ONCE];
#pragma unroll
            for (int k = 0; k < AT_ONCE; ++k) {
                job.locate(first + k * WARP < job.count ? first + k * WARP : first, at);
                values[k] = Term::at(job, at), offsets[k] = job.result.offset(at);
            }
#pragma unroll
            for (int k = 0; k < AT_ONCE; ++k) result[offsets[k]] = values[k];
        }
    } else {
        const Group group(job.lanes);
        for (Index element = Index(blockIdx.x) * group.per_warp() + group.place_in_warp(); element < job.count;
             element += Index(gridDim.x) * group.per_warp()) {
            double total = REDUCTION == Operation::add ? 0 : -infinity<double>();
            job.locate(element, at);
            for (at[MOST_AXES] = group.lane; at[MOST_AXES] < job.sizes[MOST_AXES]; at[MOST_AXES] += group.lanes)
                total = apply<REDUCTION>(total, double(Term::at(job, at)));
            for (int apart = group.lanes / 2; apart > 0; apart /= 2)
                total = apply<REDUCTION>(total, group.from_lane(total, group.lane ^ apart));
            if (group.is_first()) result[job.result.offset(at)] = total;
        }
    }
}
