// Everything that a schedule can be put together from, but for the rules, which its kernels take as types.
#pragma once
#include "costs/matrices.cuh"
#include "costs/pointwise.cuh"
#include "costs/static_kernels.cuh"
#include "derivatives.cuh"
#include "paths.cuh"
#include "sweep.cuh"
