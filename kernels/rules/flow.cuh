#pragma once

// Where a cell's mass goes on the way back, and the derivative in that cell's cost.
template <class Mass, class Real = Mass> struct Flow {
    Mass up, left, diag;
    Real cost;
};
