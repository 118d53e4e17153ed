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
    unsigned x, y;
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
    bool running, waits, vote, verdict;  // the last three at a barrier
    unsigned block;
    double factors[2][LANES][3][4];  // of a tensor core, like the words
    int words[2][LANES];  // two, because a lane posts its next word before the others have read this one
    Lane lanes[LANES];
};

static Warp warps[WARPS_AT_ONCE], *warp;
static unsigned block_warps, launched_bytes;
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
    blockIdx.x = warp->block, threadIdx.y = (warp - warps) % block_warps;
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
    const unsigned places = block_warps > 1 ? block_warps : blocks < WARPS_AT_ONCE ? blocks : WARPS_AT_ONCE;
    for (warp = warps; warp < warps + places; ++warp) {
        warp->running = warp->waits = warp->vote = false;
        for (threadIdx.x = 0; threadIdx.x < LANES; ++threadIdx.x) create(warp->lanes[threadIdx.x]);
    }
    const time_t deadline = time(nullptr) + WATCHDOG_SECONDS;
    for (unsigned started = 0, ended = 0; ended < blocks * block_warps;) {
        warp = warps + draw(places);
        Warp *const first = warp - (warp - warps) % block_warps, *const end = first + block_warps;
        unsigned running = 0, waiting = 0, votes = 0;
        for (Warp* each = first; each < end; ++each)
            running += each->running, waiting += each->waits, votes += each->vote;
        if (running == 0 && started < blocks) {
            for (Warp* each = first; each < end; ++each) {
                each->block = started, each->running = true;
                for (Lane& lane : each->lanes)
                    lane.finished = false, lane.exchanges = 0, lane.copies_done = lane.copies_asked;
            }
            ++started;
        }
        if (waiting > 0 && running < block_warps) return LANES_DIVERGED;
        for (Warp* each = first; waiting == block_warps && each < end; ++each)
            each->waits = each->vote = false, each->verdict = votes > 0;
        if (!warp->running || warp->waits) continue;
        take_turn();
        ended += !warp->running;
        if (time(nullptr) > deadline) return TIMED_OUT;
    }
    return FINISHED;
}

template <class Arguments> Arguments arguments_of(void (*)(Arguments));

template <auto KERNEL>
int launch(unsigned blocks, unsigned warps_of_a_block, unsigned shared_bytes, const void* bytes, size_t size) {
    static decltype(arguments_of(KERNEL)) arguments;
    if (size != sizeof arguments) return -1;
    memcpy(&arguments, bytes, size);
    block_warps = warps_of_a_block, launched_bytes = shared_bytes;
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
inline bool __syncthreads_or(bool holds) {
    emulator::warp->waits = true, emulator::warp->vote |= holds;
    emulator::yield();
    return emulator::warp->verdict;
}
inline void __syncthreads() { __syncthreads_or(false); }
#define __ffs __builtin_ffs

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
    return memories[(emulator::warp - emulator::warps) / emulator::block_warps];
}

inline char* launched_bytes_of_block() {
    alignas(16) static char memories[emulator::WARPS_AT_ONCE][99 * 1024];
    return memories[(emulator::warp - emulator::warps) / emulator::block_warps];
}
template <class T> T& launched_memory() {
    __builtin_assume(sizeof(T) <= emulator::launched_bytes);
    return *reinterpret_cast<T*>(launched_bytes_of_block());
}

template <bool = false, class T> void copy_async(T* shared, const T* global) {
    emulator::Lane& lane = emulator::warp->lanes[threadIdx.x];
    __builtin_assume(size_t(global) % sizeof(T) == 0 && lane.copies_asked - lane.copies_done < emulator::MOST_COPIES);
    memset(shared, 0xff, sizeof(T));
    lane.copies[lane.copies_asked++ % emulator::MOST_COPIES] = {shared, global, sizeof(T), lane.batches};
}

template <class T> void copy_async(T* shared, const T* global, bool exists) {
    static const T zero = 0;
    copy_async(shared, exists ? global : &zero);
}

template <int PENDING> void commit_copies() {
    emulator::Lane& lane = emulator::warp->lanes[threadIdx.x];
    for (++lane.batches; lane.copies_done != lane.copies_asked; ++lane.copies_done) {
        const emulator::Copy& copy = lane.copies[lane.copies_done % emulator::MOST_COPIES];
        if (lane.batches - copy.batch <= PENDING) break;
        memcpy(copy.to, copy.from, copy.size);
    }
}

inline unsigned of_halves(short low, short high) { return (low & 0xffff) | unsigned(high) << 16; }
inline unsigned add_halves(unsigned a, unsigned b) { return of_halves(a + b, (a >> 16) + (b >> 16)); }
inline unsigned max_of_halves(unsigned a, unsigned b) {
    return of_halves(max(short(a), short(b)), max(short(a >> 16), short(b >> 16)));
}
inline unsigned halves_of_bytes(unsigned low, unsigned high, int byte) {
    return of_halves((signed char)(low >> 8 * byte), (signed char)(high >> 8 * byte));
}

template <class T> T opaque(T value) { return value; }
inline void prefetch(const void*) {}
template <class To, class From> To converted(From value) { return value; }

namespace emulator {

inline double from_half(unsigned bits) {
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const double size = exponent == 31 ? INFINITY : ldexp(fraction + (exponent ? 1024 : 0), max(exponent, 1) - 25);
    return bits & 0x8000 ? -size : size;
}
inline unsigned to_half(float value) {
    if (!(fabs(value) < 65520)) return 0x7c00;
    const int exponent = max(value == 0 ? -14 : ilogb(value), -14);
    return (value < 0) << 15 | ((exponent + 14 << 10) + int(rint(ldexp(fabs(value), 10 - exponent))));
}

// Each lane has so many numbers along the inner axis, of two rows and of a column.
template <class T, class Round> void multiply(const double (&own)[3][4], int count, T* upper, T* lower, Round rounded) {
    auto& factors = warp->factors[warp->lanes[threadIdx.x].exchanges % 2];
    memcpy(factors[threadIdx.x], own, sizeof own);
    exchange(0, 0);
    for (int at = 0; at < 4; ++at) {
        T& result = (at < 2 ? upper : lower)[at % 2];
        double sum = result;
        for (int t = 0; t < 4; ++t) {
            const double *row = factors[threadIdx.x / 4 * 4 + t][at / 2];
            const double *column = factors[(threadIdx.x % 4 * 2 + at % 2) * 4 + t][2];
            for (int k = 0; k < count; ++k) sum = fma(row[k], column[k], sum);
        }
        result = rounded(sum);
    }
}

}  // namespace emulator

inline void split_into_halves(const float* values, unsigned& high, unsigned& low) {
    using namespace emulator;
    high = to_half(values[0]) | to_half(values[1]) << 16;
    low = to_half(values[0] - from_half(high & 0xffff)) | to_half(values[1] - from_half(high >> 16)) << 16;
}

// As a tensor core does, it rounds toward 0.
inline void multiply_add(const unsigned* tall, const unsigned* wide, float* upper, float* lower) {
    double own[3][4];
    for (int k = 0; k < 4; ++k) {
        const unsigned words[] = {tall[k / 2 * 2], tall[k / 2 * 2 + 1], wide[k / 2]};
        for (int line = 0; line < 3; ++line) own[line][k] = emulator::from_half(words[line] >> k % 2 * 16 & 0xffff);
    }
    emulator::multiply(own, 4, upper, lower,
                       [](double sum) { return fabs(float(sum)) > fabs(sum) ? nextafterf(sum, 0) : float(sum); });
}
inline void multiply_add(const double* tall, double wide, double* upper, double* lower) {
    emulator::multiply({{tall[0]}, {tall[1]}, {wide}}, 1, upper, lower, [](double sum) { return sum; });
}
