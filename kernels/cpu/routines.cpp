// Runs a routine of ../routines/, with a vector as its lanes. The includer defines LANES, ROUTINE and JOB_BYTES.
#include "../routines/bounds.cuh"
#include "../routines/directions.cuh"
#include "../routines/frames.cuh"
#include "../routines/listing.cuh"
#include "../routines/sketches.cuh"
#include "../routines/windows.cuh"
#include "runtime.h"

struct VectorLanes {
    static constexpr int NUMBER = LANES;
    const Index count;

    INLINE Flag exist() const {
        Each<Index> numbers;
#pragma unroll
        for (int lane = 0; lane < LANES; ++lane) numbers[lane] = lane;
        return numbers < count;
    }
    template <class T> INLINE Each<T> load(const T* first) const {
        if (__builtin_expect(count >= LANES, true)) return ::load<Each<T>>(first);
        Each<T> values;
        for (Index lane = 0; lane < LANES; ++lane) lanes_of(values)[lane] = first[min(lane, count - 1)];
        return values;
    }
    template <class T> INLINE void store(T* first, Each<T> values, Index stride = 1) const {
        if (count >= LANES && stride == 1) return ::store(first, values);
        const Each<T> copy = values;
        for (Index lane = 0; lane < min(count, LANES); ++lane) first[lane * stride] = lanes_of(copy)[lane];
    }
    template <class Visit> INLINE void each(Visit visit) const { for_lanes(exist(), visit); }
    template <class Visit> INLINE static void append(Flag flag, unsigned long long* counter, Visit visit) {
        if (!anywhere(flag)) return;
        Index place = __atomic_fetch_add(counter, __builtin_popcountll(lane_bits(flag)), __ATOMIC_RELAXED);
        for_lanes(flag, [&](int lane) { visit(lane, place++); });
    }
    INLINE static double sum(Each<double> values) {
        double total = 0;
#pragma unroll
        for (int lane = 0; lane < LANES; ++lane) total += values[lane];
        return total;
    }
};

static_assert(sizeof(RoutineArguments<ROUTINE>) == JOB_BYTES, "Python gives each field");

EXPORT void run_routine(const RoutineArguments<ROUTINE>* job, Index share, Index shares) {
    const auto own = *job;  // which no store can change
    own.run_share<VectorLanes>(share, shares);
}
