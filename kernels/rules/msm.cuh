// Move-split-merge: a move costs |x[i] - y[j]|, and a split or a merge c, plus the distance from the new point to the
// interval between the one before it and the other series' point. The cost is x[i] - y[j], and a note a point's rise.
#pragma once
#include "edit_min.cuh"

template <class Real> struct MoveSplitMerge : EditDefaults<Real> {
    using Number = Each<Real>;
    static constexpr int NOTES = 1;
    struct Point {
        Number sign, size;  // of its rise
    };

    __device__ static Point point(Number rise) { return {where(rise < 0, Real(-1), 1), fabs(rise)}; }
    template <class Cell> __device__ ByStep<Number> steps(ByStep<Number> from, const Cell& cell) const {
        const Real c = this->parameter;
        return {from.up + c + outside(cell.x, cell.cost), from.left + c + outside(cell.y, -cell.cost),
                from.diag + fabs(cell.cost)};
    }

private:
    // A point is outside that interval only if it lies on one side of both ends, and then by the lesser distance.
    __device__ static Number outside(Point point, Number above_other) {
        return from_zero_to(point.size, point.sign * above_other);
    }
};
