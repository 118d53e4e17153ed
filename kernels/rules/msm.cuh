// Move-split-merge: a move costs |x[i] - y[j]|, and a split or a merge c, plus the distance from the new point to the
// interval between the one before it and the other series' point. The cost is x[i] - y[j], and a note a point's rise.
#pragma once
#include "edit_min.cuh"

template <class Real> struct MoveSplitMerge : EditDefaults<Real> {
    using Number = Each<Real>;
    static constexpr int NOTES = 1;
    struct Point {
        Number sign, most;  // of its rise; and c plus the size of that
    };

    __device__ Point point(Number rise) const { return {where(rise < 0, Real(-1), 1), fabs(rise) + this->parameter}; }
    template <class Cell> __device__ ByStep<Number> steps(ByStep<Number> from, const Cell& cell) const {
        return {from.up + split(cell.x, cell.cost), from.left + split(cell.y, -cell.cost), from.diag + fabs(cell.cost)};
    }

private:
    // A point is outside that interval only if it lies on one side of both ends, and then by the lesser distance.
    __device__ Number split(Point point, Number above_other) const {
        const Number c = this->parameter;
        return lesser(fmax(fma(point.sign, above_other, c), c), point.most);
    }
};
