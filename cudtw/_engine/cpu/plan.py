"""Chooses how a job is cut up on the CPU: lanes in a vector, columns in a strip, and threads."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

from ..._core.job import Job
from ..._core.rule import CpuRule, Output

_ROW_BYTES = 8192  # of one vector for each column of a strip; three or four such rows share the first-level cache
_POINT_BYTES = 2**18  # of a strip's points of y, which should stay in the second-level cache
_CELLS_WORTH_A_THREAD = 2e6
_CELLS_WORTH_ONE_LANE = 2**14  # below this, idle lanes cost microseconds, and compiling for one takes seconds
_CELLS_WORTH_FEWER_LANES = 2**19  # likewise
_CELLS_IN_A_TASK = 1e8  # a fraction of a second, so that Ctrl-C is noticed
_MOST_BATCHES_IN_A_TASK = 2048
_DESK_BYTES = 2048  # of a network, for each lane
_LEAST_VALUE_BYTES = 2**26  # values may always take so many, since compiling for one lane takes seconds
_MOST_TAPE_BYTES = 2**25  # a larger tape is mapped afresh for each SIMD batch, which costs more than recomputing


class Plan(NamedTuple):
    lanes: int
    width: int
    threads: int
    task_pairs: int
    has_long_tasks: bool
    recompute: bool = False


def plan_values(job: Job, threads: int, budget: int) -> Plan:
    lanes, fewer = _full_lanes(job, False), _full_lanes(job, True)
    if _is_one_long_pair(job):
        lanes = 1
    elif job.pair_count <= fewer and job.most_rows * job.most_columns > _CELLS_WORTH_FEWER_LANES:
        lanes = fewer
    # Each lane, even an idle one, holds a copy of its points and two seams.
    lane_bytes = _point_bytes(job) + 16 * _traits(job).state_size * job.most_rows
    lanes, threads = _fitted(job, lanes, threads, max(budget, _LEAST_VALUE_BYTES), lambda lanes: lanes * lane_bytes)
    return _plan(job, lanes, _cached_width(job, False), threads, False)


def plan_gradients(job: Job, threads: int, budget: int) -> Plan:
    """Of paths too."""
    # Neither the lanes, nor the threads, nor recomputing changes a bit of the result.
    lanes = 1 if _is_one_long_pair(job) else _full_lanes(job, True)
    lanes, threads = _fitted(job, lanes, threads, budget, lambda lanes: _batch_bytes(job, lanes, recompute=True))
    plan = _plan(job, lanes, _gradient_width(job), threads, True)
    recompute = _batch_bytes(job, lanes, recompute=False) > min(budget // plan.threads, _MOST_TAPE_BYTES)
    return plan._replace(recompute=recompute)


def least_workspace(job: Job) -> int:
    return _batch_bytes(job, 1, recompute=True)


def _fitted(job: Job, lanes: int, threads: int, budget: int, batch_bytes: Callable[[int], int]) -> tuple[int, int]:
    """Where a SIMD batch is too large, the lanes are halved until it fits, and few are idle."""
    if batch_bytes(lanes) > budget:
        while lanes > 1 and (batch_bytes(lanes) > budget or lanes // 2 * threads >= job.pair_count):
            lanes //= 2
    return lanes, min(threads, budget // batch_bytes(lanes))


def _is_one_long_pair(job: Job) -> bool:
    return job.pair_count == 1 and job.most_rows * job.most_columns * job.cell_channels > _CELLS_WORTH_ONE_LANE


def _plan(job: Job, lanes: int, width: int, threads: int, has_backward: bool) -> Plan:
    batches = -(-job.pair_count // lanes)
    batch_cells = job.strip_height(width) * job.most_columns * _full_lanes(job, has_backward)
    batch_cells *= job.cell_channels + _traits(job).state_size ** 2 // 8
    threads = max(min(threads, batches, int(batches * batch_cells / _CELLS_WORTH_A_THREAD)), 1)
    # Several tasks for each thread even out ragged work.
    task_batches = min(batches // (4 * threads) if threads > 1 else batches, int(_CELLS_IN_A_TASK / batch_cells))
    return Plan(
        lanes,
        width,
        threads,
        lanes * max(min(task_batches, _MOST_BATCHES_IN_A_TASK), 1),
        batch_cells > _CELLS_IN_A_TASK,
    )


@functools.cache
def register_bytes() -> int:
    from llvmlite import binding

    return 64 if binding.get_host_cpu_features().get("avx512f") else 32


def _full_lanes(job: Job, has_backward: bool) -> int:
    # Each cell waits for its left neighbour, and a vector of several registers fills that wait. Long rules need fewer.
    return _traits(job, has_backward).registers * register_bytes() // job.x.dtype.itemsize


def _traits(job: Job, has_backward: bool = True) -> CpuRule:
    return job.sweep.rule.on_cpu(job.x.dtype.itemsize, has_backward)


def _cached_width(job: Job, has_backward: bool) -> int:
    """A whole number of the paths' segments, if they are refined."""
    columns = min(_ROW_BYTES, _POINT_BYTES // job.cell_channels) // (
        _full_lanes(job, has_backward) * job.x.dtype.itemsize
    )
    columns, order = columns * 2 // _traits(job).state_size, job.sweep.cost.column_order
    return min(max(columns >> order, 16) << order, job.most_columns)


def _gradient_width(job: Job) -> int:
    """At the square root of the columns, one strip's tape and all the seams take about equal memory."""
    order = job.sweep.cost.column_order
    return max(_cached_width(job, True), math.isqrt(job.most_columns) >> order << order)


def _point_bytes(job: Job) -> int:
    return (job.x.longest + job.y.longest + 4) * job.cell_channels * job.x.dtype.itemsize


def _batch_bytes(job: Job, lanes: int, recompute: bool) -> int:
    """A bound on what `sweep_gradients` or `sweep_paths` allocates."""
    width, size, band = _gradient_width(job), job.x.dtype.itemsize, job.sweep.band
    strips, height = -(-job.most_columns // width), job.strip_height(width)
    n = job.most_rows
    if lanes > 1 and band.limits_cells and (job.x.shortest < job.x.longest or job.y.shortest < job.y.longest):
        height = min(2 * height, n) if band.slope == 0 else n  # a SIMD batch spans the bands of all its lanes
    _, state, _, record, adjoint, is_heavy = _traits(job)
    tape = (1 if recompute else strips) * width * record * size
    if job.sweep.output is Output.PATH:
        tape, state, adjoint = -(-(1 if recompute else strips) * width * -(-lanes // 4) // lanes), size, 0
    points = 2 * _point_bytes(job) + (job.x.longest + 2) * size
    rows = (width + 1) * (16 + 10 * size) + is_heavy * (2 * (width + 3) * state + _DESK_BYTES)
    tables = 16 * (n + (lanes + 1) * job.most_columns) if band.limits_cells else 0
    return lanes * (height * (tape + strips * state + 2 * adjoint * size) + points + rows) + tables
