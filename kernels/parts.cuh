// Everything that a schedule can be put together from.
#pragma once
#include "costs/increments.cuh"
#include "costs/matrices.cuh"
#include "costs/pointwise.cuh"
#include "derivatives.cuh"
#include "rules/goursat.cuh"
#include "rules/hard_min.cuh"
#include "rules/log_sum.cuh"
#include "rules/path_sum.cuh"
#include "rules/penalised.cuh"
#include "sweep.cuh"
