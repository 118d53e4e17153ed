// The words in which rules and terms are written, for a CPU: Each<T> is a vector of LANES cells.
// cuda/lanes.cuh has the same words for a GPU, and common/arithmetic.cuh says how to use them.
// Vector types have no namespace, so all this must be declared before the rules.
#pragma once
#include "../common/format.cuh"

#define INLINE __attribute__((always_inline))
#define __device__ INLINE
#define __forceinline__ inline

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && LANES <= 64, "a lane is a bit of a word, from the lowest");

template <class T> using Each = T __attribute__((ext_vector_type(LANES)));

template <class T> struct Shape {
    using Element = T;
    template <class Other> using With = Other;
};
template <class T> struct Shape<Each<T>> {
    using Element = T;
    template <class Other> using With = Each<Other>;
};
template <class T> using Scalar = typename Shape<T>::Element;
template <class Other, class T> using ShapedLike = typename Shape<T>::template With<Other>;
template <class T> constexpr bool IS_VECTOR = !__is_same(T, Scalar<T>);

// Indexing a vector by a variable would load and store all of it.
template <class T> INLINE inline T* lanes_of(Each<T>& vector) { return reinterpret_cast<T*>(&vector); }
template <class T> INLINE inline const T* lanes_of(const Each<T>& vector) {
    return reinterpret_cast<const T*>(&vector);
}

// At any address.
template <class T> INLINE inline T load(const void* at) {
    T value;
    __builtin_memcpy(&value, at, sizeof value);
    return value;
}
template <class T> INLINE inline void store(void* at, T value) { __builtin_memcpy(at, &value, sizeof value); }
template <class T> INLINE inline T __ldg(const T* at) { return *at; }

template <class To, class From> INLINE inline auto as(From value) {
    if constexpr (IS_VECTOR<From>) return __builtin_convertvector(value, Each<To>);
    else return To(value);
}
template <class To, class From> INLINE inline auto converted(From value) { return as<To>(value); }

// A comparison's mask is as wide as its operands, and rules mix widths.
struct Flag {
    Each<int> mask;

    Flag() = default;
    INLINE Flag(bool holds) : mask(-int(holds)) {}
    template <class T> INLINE Flag(Each<T> comparison) : mask(as<int>(comparison)) {}
    INLINE friend Flag operator&&(Flag a, Flag b) { return a.mask & b.mask; }
    INLINE friend Flag operator||(Flag a, Flag b) { return a.mask | b.mask; }
    INLINE Flag operator!() const { return ~mask; }
};

using LaneBits = unsigned _BitInt(LANES);
INLINE inline LaneBits lane_bits(Flag flag) { return __builtin_bit_cast(LaneBits, as<bool>(flag.mask < 0)); }
INLINE inline bool anywhere(Flag flag) { return lane_bits(flag) != 0; }

template <class Visit> INLINE inline void for_lanes(Flag flag, Visit visit) {
    for (unsigned long long left = lane_bits(flag); left; left &= left - 1) visit(__builtin_ctzll(left));
}

// Calls `visit` on each vector in a state, with the same one in another.
template <class T, class Visit> INLINE inline void for_fields(T& state, const T& other, Visit visit) {
    if constexpr (IS_VECTOR<T>) {
        visit(state, other);
    } else if constexpr (__is_array(T)) {
#pragma unroll 20
        for (int at = 0; at < __array_extent(T, 0); ++at) for_fields(state[at], other[at], visit);
    } else {
        auto& [... fields] = state;
        auto& [... others] = other;
        (for_fields(fields, others, visit), ...);
    }
}

template <class T, class U> INLINE inline auto where(Flag flag, T yes, U no) {
    if constexpr (__is_arithmetic(T)) {
        return where(flag, Each<T>(yes), no);
    } else {
        T result = no;
        for_fields(result, yes, [&](auto& field, auto wanted) INLINE {
            field = as<Scalar<decltype(wanted < wanted)>>(flag.mask) < 0 ? wanted : field;
        });
        return result;
    }
}
template <class To> INLINE inline Each<To> as(Flag flag) { return where(flag, To(1), 0); }

template <class T> INLINE inline Each<T> gather(Flag flag, const T* table, Each<Index> at) {
    Each<T> values = 0;
    for_lanes(flag, [&](int lane) { lanes_of(values)[lane] = table[lanes_of(at)[lane]]; });
    return values;
}
INLINE inline auto gather(Flag flag, const bool* table, Each<Index> at) {
    return gather(flag, reinterpret_cast<const unsigned char*>(table), at);
}
template <class T> INLINE inline void scatter(Flag flag, T* table, Each<Index> at, Each<T> values) {
    for_lanes(flag, [&](int lane) { table[lanes_of(at)[lane]] = lanes_of(values)[lane]; });
}

template <class T> INLINE inline auto bits_of(T value) {
    return __builtin_bit_cast(ShapedLike<typename Format<Scalar<T>>::Bits, T>, value);
}
template <class T> INLINE inline auto from_bits(T bits) {
    if constexpr (sizeof(Scalar<T>) == sizeof(float)) return __builtin_bit_cast(ShapedLike<float, T>, bits);
    else return __builtin_bit_cast(ShapedLike<double, T>, bits);
}
template <class T> INLINE inline Flag sign_bit(T value) {
    return __builtin_bit_cast(decltype(value < value), value) < 0;
}

#include "math.h"
