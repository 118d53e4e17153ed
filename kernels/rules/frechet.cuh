// The discrete Frechet distance: D(i,j) = max(cost, min(up, left, diag)). A Hard is the HardMin whose starts it has.
#pragma once
#include "open_starts.cuh"

template <class Real, class Hard> struct Frechet : Hard {
    using State = Each<Real>;

    __device__ explicit Frechet(Parameters parameters) : Hard(parameters) {}
    __device__ State border(int i, int j) const {
        return where(Hard::border(i, j) == 0, -infinity<Real>(), infinity<Real>());
    }

    template <class... Records>
    __device__ State step(State up, State left, State diag, State cost, Records&... record) const {
        const State best = Hard::least(up, diag, left);
        ((record = Hard::step_to(best, up, left, diag)), ...);
        return fmax(cost, best);
    }
};
