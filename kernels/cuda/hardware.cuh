// What C++ cannot say: shared memory, copies into it that the warp does not wait for, wide loads, bit masks, plain
// conversions and tensor cores. The tests' emulator has its own.
#pragma once
#include "../common/format.cuh"

#ifdef __CUDACC__
// One T for the block, which in a sweep is one warp.
template <class T> __device__ inline T& block_memory() {
    __shared__ T memory;
    return memory;
}

// The block's other shared memory, whose size the launch gives, and which may be more than 48 KiB.
template <class T> __device__ inline T& launched_memory() {
    extern __shared__ __align__(16) char launched_bytes[];
    return *reinterpret_cast<T*>(launched_bytes);
}

// Before Ampere the copy is done at once. If the rest of its sector IS_WANTED too, that stays in the first-level cache.
template <bool IS_WANTED = false, class T> __device__ inline void copy_async(T* shared, const T* global) {
#if __CUDA_ARCH__ >= 800
    const unsigned to = __cvta_generic_to_shared(shared);
    if constexpr (sizeof(T) == 16 && !IS_WANTED)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(global) : "memory");
    else asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(to), "l"(global), "n"(sizeof(T)) : "memory");
#else
    *shared = *global;
#endif
}

// Of 4 or 8 bytes. Unless it `exists`, it gives 0 and reads nothing.
template <class T> __device__ inline void copy_async(T* shared, const T* global, bool exists) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(unsigned(__cvta_generic_to_shared(shared))),
                 "l"(global), "n"(sizeof(T)), "r"(exists ? unsigned(sizeof(T)) : 0) : "memory");
#else
    *shared = exists ? *global : 0;
#endif
}

// Closes a batch of a lane's copies, and waits until at most PENDING of its batches are under way.
template <int PENDING> __device__ inline void commit_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group; cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
#endif
}

// Of 4, 8 or 16 bytes that the kernel never writes.
template <class T> __device__ inline T read_only(const T* at) {
    const auto words = [&] {
        if constexpr (sizeof(T) == 16) return __ldg(reinterpret_cast<const float4*>(at));
        else if constexpr (sizeof(T) == 8) return __ldg(reinterpret_cast<const float2*>(at));
        else return __ldg(reinterpret_cast<const float*>(at));
    }();
    T value;
    memcpy(&value, &words, sizeof(T));
    return value;
}

// Those of the bits from `first` on that a word has.
__device__ inline unsigned run_of_bits(unsigned first, unsigned count) {
#if __CUDA_ARCH__ >= 700
    unsigned bits;
    asm("bmsk.clamp.b32 %0, %1, %2;" : "=r"(bits) : "r"(first), "r"(count));
    return bits;
#else
    return first >= 32 ? 0 : (count >= 32 ? ~0u : (1u << count) - 1) << first;
#endif
}

// The same number or address, of which the compiler knows nothing. So it cannot take apart the sums that gave it.
template <class T> __device__ inline T opaque(T value) {
    asm volatile("" : "+r"(value));
    return value;
}
template <class T> __device__ inline T* opaque(T* global) {
    asm volatile("" : "+l"(global));
    __builtin_assume(__isGlobal(global));
    return global;
}

// Into the first-level cache, which the instruction of that name does not reach.
template <class T> __device__ inline void prefetch(const T* global) {
    struct Ignored {
        int words[32];
    };
    copy_async(block_memory<Ignored>().words + threadIdx.x, reinterpret_cast<const int*>(Index(global) & -4));
}

// A cast would take two more instructions, to flush subnormals to zero.
template <class To, class From> __device__ inline To converted(From value) {
    To result = value;
    if constexpr (sizeof(To) < sizeof(From)) asm("cvt.rn.f32.f64 %0, %1;" : "=f"(result) : "d"(value));
    if constexpr (sizeof(To) > sizeof(From)) asm("cvt.f64.f32 %0, %1;" : "=d"(result) : "f"(value));
    return result;
}

// Of the two signed 16-bit integers in a word, from Hopper on. The assembler fuses these in twos.
__device__ inline unsigned add_halves(unsigned a, unsigned b) {
    asm("add.s16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}
__device__ inline unsigned max_of_halves(unsigned a, unsigned b) {
    asm("max.s16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}
// From the same signed byte of each word.
__device__ inline unsigned halves_of_bytes(unsigned low, unsigned high, int byte) {
    asm("prmt.b32 %0, %0, %1, %2;" : "+r"(low) : "r"(high), "r"(0xc480 + 0x1111 * byte));
    return low;
}

// The rest is for Ampere and later. Two floats become the words of their high halves and of their low ones.
__device__ inline void split_into_halves(const float* values, unsigned& high, unsigned& low) {
    float first, second;
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(high) : "f"(values[0]), "f"(values[1]));
    asm("{.reg .f16 a, b; mov.b32 {a, b}, %2; cvt.f32.f16 %0, a; cvt.f32.f16 %1, b;}"
        : "=f"(first), "=f"(second) : "r"(high));
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(low) : "f"(values[0] - first), "f"(values[1] - second));
}

// A warp adds a product of 16 rows and 8 columns. Lane 4 g + t gives the t-th quarter of the inner axis, for the rows
// g and g + 8 in turn and for the column g. It has the sums of those rows in the columns 2 t and 2 t + 1.
// The inner axis has 16 halves, or 4 doubles.
__device__ inline void multiply_add(const unsigned* tall, const unsigned* wide, float* upper, float* lower) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])
        : "r"(tall[0]), "r"(tall[1]), "r"(tall[2]), "r"(tall[3]), "r"(wide[0]), "r"(wide[1]));
}
__device__ inline void multiply_add(const double* tall, double wide, double* upper, double* lower) {
#if __CUDA_ARCH__ >= 900
    asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+d"(upper[0]), "+d"(upper[1]), "+d"(lower[0]), "+d"(lower[1]) : "d"(tall[0]), "d"(tall[1]), "d"(wide));
#else
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%4}, {%6}, {%0, %1};"
        "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%2, %3}, {%5}, {%6}, {%2, %3};"
        : "+d"(upper[0]), "+d"(upper[1]), "+d"(lower[0]), "+d"(lower[1]) : "d"(tall[0]), "d"(tall[1]), "d"(wide));
#endif
}
#endif
