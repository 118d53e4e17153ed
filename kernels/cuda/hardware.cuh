// What C++ cannot say: shared memory, copies into it that the warp does not wait for, wide loads, bit masks and plain
// conversions. The tests' emulator has its own.
#pragma once

#ifdef __CUDACC__
// One T for the block, which is one warp.
template <class T> __device__ inline T& block_memory() {
    __shared__ T memory;
    return memory;
}

// Before Ampere the copy is done at once.
template <class T> __device__ inline void copy_async(T* shared, const T* global) {
#if __CUDA_ARCH__ >= 800
    const unsigned to = __cvta_generic_to_shared(shared);
    if constexpr (sizeof(T) == 16)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(global) : "memory");
    else asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(to), "l"(global), "n"(sizeof(T)) : "memory");
#else
    *shared = *global;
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

// A cast would take two more instructions, to flush subnormals to zero.
template <class To, class From> __device__ inline To converted(From value) {
    To result = value;
    if constexpr (sizeof(To) < sizeof(From)) asm("cvt.rn.f32.f64 %0, %1;" : "=f"(result) : "d"(value));
    if constexpr (sizeof(To) > sizeof(From)) asm("cvt.f64.f32 %0, %1;" : "=d"(result) : "f"(value));
    return result;
}
#endif
