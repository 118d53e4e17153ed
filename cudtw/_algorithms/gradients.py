"""Gradients of one measure within a budget: of each pair, or summed over the pairs that share a series."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from .._core.arrays import Array, by_blocks, by_pair, namespace
from .._core.batch import Batch
from .._core.job import Job, Layout, Sweep
from .._engine.call import Call, require_budget
from .._engine.protocol import Engine, Target, Targets
from .._input.calls import Caller

_PAIR_BYTES = 64  # a pair's value, weight, starts and parameters


class Wanted(NamedTuple):
    x: bool = True
    y: bool = True
    parameters: bool = False
    cells: bool = False  # a network's weights for each cell


class Gradients(NamedTuple):
    """Each is None unless it is wanted. A pair whose value is not finite adds nothing to them."""

    values: Array  # float64, and not weighted
    x: Array = None  # a table like the batch's points, or for matrices, like those
    y: Array = None
    parameters: Array = None  # float64; its last axis has `parameter_count` entries
    cells: Array = None


class Sharing(NamedTuple):
    """Runs of pairs that have their x in common. Each run gets the weighted sum of its gradients."""

    limits: np.ndarray  # run r is the pairs from limits[r] up to limits[r + 1]
    weights: Array  # float64, one for each pair


def least_budget(call: Call, sweep: Sweep, wanted: Wanted) -> int:
    job = call.job(sweep)
    return call.engine.least_workspace(job) + _bytes_besides(job, wanted)


def require_budget_for_all(sweeps: Sequence[tuple[Call, Sweep]], wanted: Wanted) -> None:
    """Before the first of several gradients starts, and with the size that the largest needs."""
    if sweeps:
        call, sweep = max(sweeps, key=lambda sweep: least_budget(sweep[0], sweep[1], wanted))
        require_budget(call.engine, job := call.job(sweep), call.budget, _bytes_besides(job, wanted))


def paired_gradients(call: Call, sweep: Sweep, weights: Array | None, wanted: Wanted) -> Gradients:
    """For two batches of one size."""
    sweep = sweep._replace(rule=sweep.rule.summing()) if wanted.parameters else sweep
    engine, job, xp, budget = call.engine, call.job(sweep), call.engine.xp, call.budget
    require_budget(engine, job, budget)
    x = Target(engine.blank_gradient(job, 0), job.x.starts) if wanted.x else None
    y = Target(engine.blank_gradient(job, 1), job.y.starts) if wanted.y else None
    parameters = xp.zeros((job.x.size, sweep.rule.parameter_count)) if wanted.parameters else None
    values = engine.gradients(job, Targets(x, y, None, parameters, weights), budget)
    call.require_finite(job, values)
    in_x, in_y = (_in_points(call, sweep, side, target and target.points) for side, target in enumerate((x, y)))
    return Gradients(values, in_x, in_y, parameters)


def all_pairs_gradients(call: Call, sweep: Sweep, weights: Array, wanted: Wanted) -> Gradients:
    """The gradients of the weighted sum of all values, from one block of the matrix at a time.

    In a triangle, each pair stands for its mirror image too, so only the sum of `x` and `y` has a meaning.
    """
    engine, job, xp, budget = call.engine, call.job(sweep), call.engine.xp, call.budget
    pair_bytes = _pair_bytes(job, wanted)
    # The rest of the budget is for the sweep. Most selections have few pairs, for which it needs little.
    share = 8 if job.selection is None else 2
    block_pairs = 1 + (budget - require_budget(engine, job, budget, pair_bytes)) // share // pair_bytes
    block_columns = max(min(job.y.size, block_pairs), 1)
    block_rows, is_triangle = block_pairs // block_columns, job.layout is Layout.TRIANGLE
    if is_triangle:
        block_rows = block_columns = math.isqrt(block_pairs)
        diagonal, weights = weights.diagonal(), weights + weights.T
        xp.fill_diagonal(weights, diagonal)

    values, total = xp.empty(job.shape), zeroed_totals(engine, job.x.points.shape, job.y.points.shape, (2,))
    for row in range(0, job.x.size, block_rows):
        for column in range(0, row + 1 if is_triangle else job.y.size, block_columns):
            block = slice(row, row + block_rows), slice(column, column + block_columns)
            layout = job.layout if row == column else Layout.ALL_PAIRS
            selection = job.selection and job.selection.of_block(block)
            part = Job(job.sweep, job.x.take(block[0]), job.y.take(block[1]), layout, selection, job.spread)
            x = _one_for_each_pair(engine, part, part.x) if wanted.x else None
            y = _one_for_each_pair(engine, part, part.y) if wanted.y else None
            in_parameters = xp.zeros((*part.shape, 2)) if wanted.parameters else None
            targets = Targets(x, y, None, in_parameters, xp.ascontiguousarray(weights[block]))
            values[block] = engine.gradients(part, targets, budget - math.prod(part.shape) * pair_bytes)
            if is_triangle and column < row:
                values[block[::-1]] = values[block].T
            for side, target in enumerate((x, y)):
                if target is not None:
                    engine.add_pairs(part, side, target.points, total(side))
            if in_parameters is not None:
                xp.add(total(2), in_parameters.sum(axis=(0, 1)), out=total(2))
    call.require_finite(job, values)
    sum_x, sum_y, parameters = (total(at) if wants else None for at, wants in enumerate(wanted[:3]))
    return Gradients(values, _in_points(call, sweep, 0, sum_x), _in_points(call, sweep, 1, sum_y), parameters)


def zeroed_totals(engine: Engine, *shapes: tuple[int, ...]) -> Callable[[int], Array]:
    """Float64 arrays by number. Each is zeroed when it is first asked for, so that a sweep can be launched before."""
    return cache(lambda number: engine.xp.zeros(shapes[number]))


def alignments(
    call: Call, sweep: Sweep, shape: tuple[int, ...] | None, weights: Array | None = None, parameters: bool = False
) -> tuple[Array, Array, Array]:
    """Each pair's value, its gradient in the costs as (pairs, *shape), and those in the parameters, if wanted."""
    job, xp = call.job(sweep._replace(rule=sweep.rule.summing()) if parameters else sweep), call.engine.xp
    require_budget(call.engine, job, call.budget)
    alignment = None if shape is None else call.engine.blank_alignment(job, shape)
    sums = xp.zeros((job.x.size, sweep.rule.parameter_count)) if parameters else None
    values = call.engine.gradients(job, Targets(None, None, alignment, sums, weights), call.budget)
    call.require_finite(job, values)
    return values, alignment, sums


def shared_gradients(engine: Engine, job: Job, sharing: Sharing, budget: int) -> tuple[Array, Array]:
    """For a paired job: each pair's value and each run's gradient, (runs, length, d), in float64."""
    xp, length, channels = engine.xp, job.x.longest, job.x.channels
    pair_bytes = length * channels * job.x.dtype.itemsize
    spare = budget - require_budget(engine, job, budget, pair_bytes)
    chunk = 1 + spare // 4 // pair_bytes

    values, sums = xp.empty(job.pair_count), xp.zeros((len(sharing.limits) - 1, length * channels))
    for first in range(0, job.pair_count, chunk):
        count = min(chunk, job.pair_count - first)
        pairs = slice(first, first + count)
        part = job._replace(x=job.x.take(pairs), y=job.y.take(pairs))
        each = _one_for_each_pair(engine, part, job.x)
        values[pairs] = engine.gradients(part, Targets(each), budget - count * pair_bytes)
        limits = np.clip(sharing.limits - first, 0, count)
        sums += engine.sum_rows(each.points.reshape(count, -1), sharing.weights[pairs], limits)
    return values, sums.reshape(-1, length, channels)


def mark_nan(batch: Batch, gradient: Array | None, invalid: Array) -> None:
    """Make these series' gradients NaN: a zero there would pass for a result."""
    if gradient is None or batch.size == 0:
        return
    xp = namespace(gradient)
    if batch.room:
        rows, lengths, invalid = xp.arange(batch.room)[:, None], batch.lengths[:, None, None], invalid[:, None, None]
        gradient = gradient.reshape(batch.size, batch.room, -1)
    else:
        series = xp.searchsorted(batch.starts, rows := xp.arange(len(gradient))[:, None], side="right") - 1
        rows, lengths, invalid = rows - batch.starts[series], batch.lengths[series], invalid[series]
    xp.copyto(gradient, gradient.dtype.type(np.nan), where=invalid & ((lengths <= 0) | (rows < lengths)))


def of_arguments(call: Call, caller: Caller, result: Gradients, invalid: Array) -> tuple[Array, Array]:
    """From those of `Call.with_copies`. One series against a batch gets the gradient of the sum."""
    gradients = []
    for batch, given, gradient in ((call.x, caller.x, result.x), (call.y, caller.y, result.y)):
        if not call.checks:
            mark_nan(batch, gradient, invalid)
        if given.shape[0] != batch.size:
            gradient = gradient.reshape(batch.size, *given.shape[1:]).sum(axis=0, dtype=np.float64)
        gradients.append(gradient)
    return caller.gradients(*gradients)


def mark_nan_matrices(matrices: Array, values: Array) -> None:
    namespace(matrices).copyto(matrices, matrices.dtype.type(np.nan), where=by_pair(np.isnan(values), matrices.ndim))


def mark_nan_in_all_pairs(call: Call, result: Gradients, cotangent: Array) -> Gradients:
    """In the two series and the parameters of each pair with no finite value, unless its weight is 0."""
    invalid = ~np.isfinite(result.values.astype(call.dtype)) & (cotangent != 0)
    mark_nan(call.x, result.x, invalid.any(axis=1))
    mark_nan(call.y, result.y, invalid.any(axis=0))
    if result.parameters is None:
        return result
    return result._replace(parameters=call.engine.xp.where(invalid.any(), np.nan, result.parameters))


def _bytes_besides(job: Job, wanted: Wanted) -> int:
    return 0 if job.layout is Layout.PAIRED else _pair_bytes(job, wanted)


def _pair_bytes(job: Job, wanted: Wanted) -> int:
    points = wanted.x * job.x.longest + wanted.y * job.y.longest
    return _PAIR_BYTES + points * job.x.channels * job.x.dtype.itemsize


def _one_for_each_pair(engine: Engine, job: Job, like: Batch) -> Target:
    points = engine.blank_pairs(job, like)
    return Target(points, engine.xp.arange(0, len(points), like.longest, dtype=np.int64))


def _in_points(call: Call, sweep: Sweep, side: int, gradient: Array | None) -> Array | None:
    """From a gradient in the job's features to one in the call's points, and in their type."""
    if gradient is not None and sweep.features is not None:
        pull_back = partial(sweep.features.pull_back, call.engine.run_routine, side)
        return by_blocks(pull_back, call.dtype, (call.x, call.y)[side].points, gradient)
    return None if gradient is None else gradient.astype(call.dtype, copy=False)
