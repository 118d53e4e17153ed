// Runs a routine of ../routines/, with a warp as its lanes.
#include "../routines/bounds.cuh"
#include "../routines/directions.cuh"
#include "../routines/frames.cuh"
#include "../routines/listing.cuh"
#include "../routines/sketches.cuh"
#include "../routines/windows.cuh"
#include "group.cuh"

struct WarpLanes {
    static constexpr int NUMBER = WARP;
    const Index count;

    __device__ bool exist() const { return threadIdx.x < count; }
    template <class T> __device__ T load(const T* first) const {
        return __ldg(first + (exist() ? threadIdx.x : count - 1));
    }
    template <class T> __device__ void store(T* first, T value, Index stride = 1) const {
        if (exist()) first[threadIdx.x * stride] = value;
    }
    template <class Visit> __device__ void each(Visit visit) const {
        if (exist()) visit(threadIdx.x);
    }
    template <class Visit> __device__ static void append(bool flag, unsigned long long* counter, Visit visit) {
        if (flag) visit(threadIdx.x, atomicAdd(counter, 1ull));
    }
    __device__ static double sum(double value) { return Group(WARP).sum(value); }
};

template <class Routine> __global__ void __launch_bounds__(WARP) run_routine(const RoutineArguments<Routine> job) {
    job.template run_share<WarpLanes>(blockIdx.x, gridDim.x);
}
