// Everything that a schedule can be put together from, but for the rules in ../rules/.
#pragma once
#include "costs/letters.cuh"
#include "costs/matrices.cuh"
#include "costs/pointwise.cuh"
#include "costs/static_kernels.cuh"
#include "derivatives.cuh"
#include "log_sum.cuh"
#include "paths.cuh"
#include "sweep.cuh"
#include "twins.cuh"
