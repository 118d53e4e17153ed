// The lanes of a warp that share one pair. Every shuffle of the engine is here.
// The groups of a warp stay in step, so all 32 lanes must reach each call.
#pragma once

constexpr int WARP = 32;
constexpr unsigned ALL = 0xffffffffu;

__device__ inline int warp_max(int value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
    for (int gap = 1; gap < WARP; gap *= 2) value = max(value, __shfl_xor_sync(ALL, value, gap));
    return value;
#else
    return __reduce_max_sync(ALL, value);
#endif
}
__device__ inline int warp_min(int value) { return -warp_max(-value); }

struct Group {
    int lanes, lane;
    bool is_alone;

    // The width is a run-time value: it costs a shuffle nothing, and saves compiling each.
    // A lane that is known to be alone waits for no shuffle, so it can work on several rows at once.
    __device__ explicit Group(int given, bool is_alone = false)
        : lanes(is_alone ? 1 : given), lane(threadIdx.x & (lanes - 1)), is_alone(is_alone) {}

    __device__ bool is_first() const { return lane == 0; }
    __device__ bool is_last() const { return lane == lanes - 1; }
    __device__ int per_warp() const { return WARP / lanes; }
    __device__ int place_in_warp() const { return threadIdx.x / lanes; }

    // A lane with no such neighbour gets its own value back.
    // So it does for the bytes at the value's end that are SPARED.
    template <int SPARED = 0, class T> __device__ T from_left(T value) const {
        const auto shuffle = [&](int word) { return __shfl_up_sync(ALL, word, 1, lanes); };
        return is_alone ? value : by_word<SPARED>(value, shuffle);
    }
    template <class T> __device__ T from_right(T value) const {
        return by_word(value, [&](int word) { return __shfl_down_sync(ALL, word, 1, lanes); });
    }
    template <class T> __device__ T from_lane(T value, int source) const {
        return by_word(value, [&](int word) { return __shfl_sync(ALL, word, source, lanes); });
    }

    // Over the whole warp.
    __device__ bool any(bool holds) const { return __any_sync(ALL, holds); }

    template <class T> __device__ T sum(T value) const {
        for (int gap = 1; gap < lanes; gap *= 2)
            value += by_word(value, [&](int word) { return __shfl_xor_sync(ALL, word, gap); });
        return value;
    }
    __device__ unsigned all_bits(unsigned bits) const {
        for (int gap = 1; gap < lanes; gap *= 2) bits |= __shfl_xor_sync(ALL, int(bits), gap);
        return bits;
    }

    // Makes what one lane has stored visible to the others.
    __device__ void sync() const { __syncwarp(); }

private:
    template <int SPARED = 0, class T, class Shuffle> __device__ static T by_word(T value, Shuffle shuffle) {
        static_assert(sizeof(T) % sizeof(int) == 0, "a shuffle moves whole words");
#pragma unroll
        for (int at = 0; at < sizeof(T) - SPARED; at += sizeof(int)) {
            int word;
            memcpy(&word, reinterpret_cast<char*>(&value) + at, sizeof word);
            word = shuffle(word);
            memcpy(reinterpret_cast<char*>(&value) + at, &word, sizeof word);
        }
        return value;
    }
};

// The next number of a zeroed counter, for the whole warp.
__device__ inline long long take_ticket(unsigned long long* counter) {
    return Group(WARP).from_lane(threadIdx.x == 0 ? atomicAdd(counter, 1ull) : 0, 0);
}
