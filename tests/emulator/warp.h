// Runs the unchanged CUDA source on the host. A lane is a fibre, and a shuffle is a switch to the next lane.
// Lanes take their turns in a random order and warps are interleaved at random, so a missing __syncwarp or a
// workspace that two warps share gives wrong numbers.
#include <setjmp.h>
#include <ucontext.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __builtin_assume(condition) ((condition) ? void() : emulator::fail(emulator::FALSE_ASSUMPTION))

struct Dimension {
    unsigned x;
};
static Dimension threadIdx, blockIdx, gridDim;

namespace emulator {

enum Outcome { FINISHED, LANES_DIVERGED, FALSE_ASSUMPTION, TIMED_OUT };
constexpr int LANES = 32, WARPS_AT_ONCE = 4, STACK_BYTES = 1 << 16, WATCHDOG_SECONDS = 300;

constexpr int MOST_COPIES = 1024;

struct Copy {
    void* to;
    const void* from;
    unsigned size, batch;
};

struct Lane {
    Copy copies[MOST_COPIES];  // a ring of those under way
    unsigned copies_asked, copies_done, batches;
    jmp_buf resume;
    bool finished;
    unsigned exchanges;
    alignas(16) char stack[STACK_BYTES];
};

struct Warp {
    bool running;
    unsigned block;
    int words[2][LANES];  // two, because a lane posts its next word before the others have read this one
    Lane lanes[LANES];
};

static Warp warps[WARPS_AT_ONCE], *warp;
static jmp_buf scheduler, abandon;
static void (*body)();
static unsigned long long seed = 1;

inline unsigned draw(unsigned below) {
    return ((seed = seed * 6364136223846793005ull + 1442695040888963407ull) >> 33) % below;
}
inline void fail(Outcome outcome) { _longjmp(abandon, outcome); }

__attribute__((noinline)) static void yield() {
    if (!_setjmp(warp->lanes[threadIdx.x].resume)) _longjmp(scheduler, 1);
}

inline int exchange(int word, unsigned source) {
    int* words = warp->words[warp->lanes[threadIdx.x].exchanges++ % 2];
    words[threadIdx.x] = word;
    yield();
    return words[source];
}

static void fibre() {
    for (;;) {
        yield();
        body();
        warp->lanes[threadIdx.x].finished = true;
    }
}

// setcontext makes a system call, so it only gets each fibre onto its stack.
__attribute__((noinline)) static void create(Lane& lane) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {lane.stack, 0, STACK_BYTES};
    makecontext(&context, fibre, 0);
    if (!_setjmp(scheduler)) setcontext(&context);
}

__attribute__((noinline)) static void resume(Lane& lane) {
    if (!_setjmp(scheduler)) _longjmp(lane.resume, 1);
}

// Every lane runs to its next exchange.
static void take_turn() {
    const unsigned first = draw(LANES), stride = 2 * draw(LANES / 2) + 1;
    int finished = 0;
    blockIdx.x = warp->block;
    for (unsigned turn = 0; turn < LANES; ++turn) {
        threadIdx.x = (first + turn * stride) % LANES;
        resume(warp->lanes[threadIdx.x]);
        finished += warp->lanes[threadIdx.x].finished;
    }
    if (finished % LANES != 0) fail(LANES_DIVERGED);
    warp->running = finished == 0;
}

static int run(unsigned blocks, void (*kernel)()) {
    if (const int outcome = _setjmp(abandon)) return outcome;
    body = kernel;
    gridDim.x = blocks;
    const unsigned places = blocks < WARPS_AT_ONCE ? blocks : WARPS_AT_ONCE;
    for (warp = warps; warp < warps + places; ++warp) {
        warp->running = false;
        for (threadIdx.x = 0; threadIdx.x < LANES; ++threadIdx.x) create(warp->lanes[threadIdx.x]);
    }
    const time_t deadline = time(nullptr) + WATCHDOG_SECONDS;
    for (unsigned started = 0, ended = 0; ended < blocks;) {
        warp = warps + draw(places);
        if (!warp->running) {
            if (started == blocks) continue;
            warp->block = started++;
            for (Lane& lane : warp->lanes)
                lane.finished = false, lane.exchanges = 0, lane.copies_done = lane.copies_asked;
        }
        take_turn();
        ended += !warp->running;
        if (time(nullptr) > deadline) return TIMED_OUT;
    }
    return FINISHED;
}

template <class Arguments> Arguments arguments_of(void (*)(Arguments));

template <auto KERNEL> int launch(unsigned blocks, const void* bytes, size_t size) {
    static decltype(arguments_of(KERNEL)) arguments;
    if (size != sizeof arguments) return -1;
    memcpy(&arguments, bytes, size);
    return run(blocks, [] { KERNEL(arguments); });
}

template <class To, class From> To bit_cast(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

}  // namespace emulator

inline int __shfl_sync(unsigned, int word, int lane, int width) {
    return emulator::exchange(word, threadIdx.x / width * width + unsigned(lane) % width);
}
inline int __shfl_up_sync(unsigned, int word, unsigned gap, int width) {
    return emulator::exchange(word, threadIdx.x % width >= gap ? threadIdx.x - gap : threadIdx.x);
}
inline int __shfl_down_sync(unsigned, int word, unsigned gap, int width) {
    return emulator::exchange(word, threadIdx.x % width + gap < unsigned(width) ? threadIdx.x + gap : threadIdx.x);
}
inline int __shfl_xor_sync(unsigned, int word, int mask) { return emulator::exchange(word, threadIdx.x ^ mask); }
inline bool __any_sync(unsigned, bool holds) {
    const int* words = emulator::warp->words[emulator::warp->lanes[threadIdx.x].exchanges % 2];
    emulator::exchange(holds, 0);
    for (int lane = 0; lane < emulator::LANES; ++lane) holds |= words[lane];
    return holds;
}
inline int __reduce_max_sync(unsigned, int value) {
    const int* words = emulator::warp->words[emulator::warp->lanes[threadIdx.x].exchanges % 2];
    emulator::exchange(value, 0);
    for (int lane = 0; lane < emulator::LANES; ++lane) value = words[lane] > value ? words[lane] : value;
    return value;
}
inline void __syncwarp() { emulator::exchange(0, 0); }

template <class T> T atomicAdd(T* at, T step) { return (*at += step) - step; }
template <class T> void atomicMin(T* at, T value) { *at = value < *at ? value : *at; }
inline int min(int a, int b) { return a < b ? a : b; }
inline int max(int a, int b) { return a > b ? a : b; }
template <class T> T __ldg(const T* at) { return *at; }
template <class T> T read_only(const T* at) {
    __builtin_assume(size_t(at) % sizeof(T) == 0);
    return *at;
}
inline float __fdividef(float a, float b) { return a / b; }
#define __log2f log2f
inline float __saturatef(float a) { return a > 0 ? std::fmin(a, 1.f) : 0; }
inline unsigned run_of_bits(unsigned first, unsigned count) {
    return first < 32 ? (count < 32 ? (1u << count) - 1 : ~0u) << first : 0;
}
inline float __fmul_rn(float a, float b) { return a * b; }
inline double __dmul_rn(double a, double b) { return a * b; }
#define __float_as_int emulator::bit_cast<int, float>
#define __int_as_float emulator::bit_cast<float, int>
#define __float_as_uint emulator::bit_cast<unsigned, float>
#define __uint_as_float emulator::bit_cast<float, unsigned>
inline int __double2hiint(double a) { return emulator::bit_cast<long long>(a) >> 32; }
inline int __double2loint(double a) { return emulator::bit_cast<long long>(a); }
inline double __hiloint2double(unsigned high, unsigned low) {
    return emulator::bit_cast<double>((unsigned long long)high << 32 | low);
}
#define __double_as_longlong emulator::bit_cast<long long, double>
#define __longlong_as_double emulator::bit_cast<double, long long>

// What kernels/cuda/hardware.cuh gives a GPU. A copy lands as late as it may, and its target holds NaN until then.
template <class T> T& block_memory() {
    static_assert(sizeof(T) <= 48 * 1024);
    static T memories[emulator::WARPS_AT_ONCE];
    return memories[emulator::warp - emulator::warps];
}

template <class T> void copy_async(T* shared, const T* global) {
    emulator::Lane& lane = emulator::warp->lanes[threadIdx.x];
    __builtin_assume(size_t(global) % sizeof(T) == 0 && lane.copies_asked - lane.copies_done < emulator::MOST_COPIES);
    memset(shared, 0xff, sizeof(T));
    lane.copies[lane.copies_asked++ % emulator::MOST_COPIES] = {shared, global, sizeof(T), lane.batches};
}

template <int PENDING> void commit_copies() {
    emulator::Lane& lane = emulator::warp->lanes[threadIdx.x];
    for (++lane.batches; lane.copies_done != lane.copies_asked; ++lane.copies_done) {
        const emulator::Copy& copy = lane.copies[lane.copies_done % emulator::MOST_COPIES];
        if (lane.batches - copy.batch <= PENDING) break;
        memcpy(copy.to, copy.from, copy.size);
    }
}

template <class To, class From> To converted(From value) { return value; }
