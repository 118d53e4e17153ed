"""Runs jobs on the CPU: hands runs of pairs to threads, which sweep them with the GIL released."""

import functools
import math
import os
import platform
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from types import ModuleType
from typing import Any

import numpy as np

from ..._core.arrays import Array, running_starts, to_host
from ..._core.batch import Batch
from ..._core.job import Job, Layout
from ..._core.labels import LabelGrid, LabelledFrames
from ..._core.rungs import Attempt, Cut, Demand, Standing
from ..._core.threads import helpers
from ..protocol import Extents, Target, Targets, Transform, Walks
from . import labels, ladder, transforms
from . import plan as planning
from .blocks import Block, blocks
from .cost_types import typed
from .overflow import mark_overflows
from .path_sizes import path_sizes

_LONG_STRETCH = 64
_MOST_THREADS = 256  # unless there are more cores


class CpuEngine:
    xp: ModuleType = np
    gpu: int | None = None
    block_work, block_entries = 2.0**35, 2**18  # a step of a progress bar; Ctrl-C is noticed inside a block too
    double_work, small_job_values = 4, 0

    def __init__(self, n_jobs: int | None = None) -> None:
        self._n_jobs = n_jobs or -1

    def description(self) -> str:
        return f"{platform.machine()}, threads: {self._threads()}, vectors: {8 * planning.register_bytes()} bits"

    def activated(self) -> AbstractContextManager[object]:
        return nullcontext()

    def copying(self, way: str) -> AbstractContextManager[object]:
        return nullcontext()

    def delay_copies(self, way: str) -> None:
        pass

    def milestone(self) -> Callable[[], object]:
        return lambda: None

    def put(self, array: Array) -> Array:
        return to_host(array)

    def validate_series(self, points: Array, extents: Extents) -> tuple[Array, Array]:
        rooms, lengths, finds_padding, widths, first, infinity_sign, least = extents
        if first is None:
            rooms = np.full(len(points) // rooms, rooms, np.int64) if isinstance(rooms, int) else rooms
            first = running_starts(rooms)[:-1]
        lengths = rooms if lengths is None else lengths
        finite = np.isfinite(points)
        if infinity_sign != 0 and not finite.all():
            finite |= points == infinity_sign * np.inf
        if finite.all():
            return first, lengths * _reach(points, first, least) if least > 0 else lengths
        if widths is not None:
            finite |= np.arange(points.shape[1]) >= np.repeat(widths, rooms)[:, None]
        if finds_padding:
            end_if_last = np.where(np.isnan(points).all(axis=1), 0, np.arange(1, len(points) + 1))
            lengths = np.maximum(np.maximum.reduceat(end_if_last, first) - first, 0)
        bad_before = running_starts(~finite.all(axis=1))
        return first, np.where(bad_before[first + np.maximum(lengths, 0)] == bad_before[first], lengths, -1)

    def path_sizes(self, x: Batch, y: Batch) -> Array:
        of_x = path_sizes(x)
        return np.hstack([of_x, of_x if y is x else path_sizes(y)])

    def transformed(self, batch: Batch, transform: Transform) -> Batch:
        return transforms.transformed(batch, transform)

    def pull_back(self, batch: Batch, transform: Transform, paths: Batch, gradient: Array) -> Array:
        return transforms.pull_back(batch, transform, paths, gradient)

    def sum_rows(self, rows: Array, weights: Array, limits: np.ndarray) -> Array:
        sums = np.zeros((len(limits) - 1, rows.shape[1]))
        for run in np.flatnonzero(np.diff(limits)):
            members = slice(limits[run], limits[run + 1])
            sums[run] = np.einsum("p,pw->w", weights[members], rows[members])
        return sums

    def sum_runs(self, points: Array, firsts: Array, counts: Array) -> Array:
        sums, limits = np.zeros((len(firsts), points.shape[1])), running_starts(counts)
        members = points[np.arange(limits[-1]) + np.repeat(firsts - limits[:-1], counts)]
        sums[counts > 0] = np.add.reduceat(members, limits[:-1][counts > 0], dtype=np.float64)
        return sums

    def blank_gradient(self, job: Job, side: int) -> Array:
        return np.zeros((job.x, job.y)[side].points.shape, job.x.dtype)

    def blank_alignment(self, job: Job, shape: tuple[int, ...]) -> Array:
        return np.zeros((job.x.size, *shape), job.x.dtype)

    def blank_pairs(self, job: Job, like: Batch) -> Array:
        return np.zeros((math.prod(job.shape) * like.longest, like.channels), like.dtype)

    def add_pairs(self, job: Job, side: int, each: Array, total: Array) -> None:
        batch = (job.x, job.y)[side]
        sums = each.reshape(*job.shape, batch.longest, batch.channels).sum(axis=1 - side, dtype=np.float64)
        series, position = np.nonzero(np.arange(batch.longest) < batch.lengths[:, None])
        total[batch.starts[series] + position] += sums[series, position]

    def mark_overflows(self, job: Job, values: Array) -> None:
        mark_overflows(job, values)

    def label_grid(self, labelled: LabelledFrames) -> LabelGrid:
        return labels.grid(labelled)

    def label_results(
        self, labelled: LabelledFrames, grid: LabelGrid, totals: Array, gradient: bool
    ) -> tuple[Array, Array]:
        return labels.results(labelled, grid, totals, gradient)

    def judge(self, demand: Demand, attempt: Attempt, standing: Standing) -> None:
        ladder.judge(demand, attempt, standing)

    def cut_steps(self, batch: Batch, path_lengths: Array) -> Cut:
        return ladder.cut_steps(batch, path_lengths)

    def values(self, job: Job, dtype: np.dtype, budget: int) -> Array:
        from .reports import blank_parts, finished
        from .schedules import sweep_values

        values, inputs = np.empty(job.shape + job.parts, dtype), (job.x.channels, _input(job.x), _input(job.y))

        def task(plan: planning.Plan, halt: np.ndarray, in_x: np.ndarray, in_y: np.ndarray) -> None:
            results, parts = np.empty(len(in_x)), blank_parts(job, len(in_x))
            shape = *_lanes(job, plan, dtype == np.float64), plan.width
            sweep_values(*_compiled_sweep(job, plan, False), *shape, halt, *inputs, in_x, in_y, results, parts)
            if parts is not None:
                results = finished(job, parts, results)
            with np.errstate(over="ignore"):
                values[in_x if job.layout is Layout.PAIRED else (in_x, in_y)] = results
                if job.layout is Layout.TRIANGLE:
                    values[in_y, in_x] = results

        for block in blocks(job):
            _run(task, block, self._planned(planning.plan_values, block.job, budget))
        return values

    def least_workspace(self, job: Job) -> int:
        return max((planning.least_workspace(block.job) for block in blocks(job)), default=0)

    def gradients(self, job: Job, targets: Targets, budget: int) -> Array:
        from .schedules import sweep_gradients

        values, inputs = np.empty(job.shape), (job.x.channels, _input(job.x), _input(job.y))
        count = job.sweep.rule.parameter_count
        alignment = np.empty((0, 0, 0), job.x.dtype) if targets.alignment is None else targets.alignment
        parameters = np.empty((0, count)) if targets.parameters is None else targets.parameters.reshape(-1, count)
        outputs = (_output(targets.x, job.x), _output(targets.y, job.x), alignment, parameters)

        def task(plan: planning.Plan, halt: np.ndarray, in_x: np.ndarray, in_y: np.ndarray) -> None:
            places = in_x if job.layout is Layout.PAIRED else in_x * job.y.size + in_y
            weights = np.ones(len(places), job.x.dtype) if targets.weights is None else targets.weights.flat[places]
            results, shape = np.empty(len(places)), (*_lanes(job, plan, True), plan.width, plan.recompute)
            sweep = _compiled_sweep(job, plan, True)
            sweep_gradients(*sweep, *shape, halt, *inputs, in_x, in_y, places, weights, results, *outputs)
            values.flat[places] = results
            if job.layout is Layout.TRIANGLE:
                values[in_y, in_x] = results

        for block in blocks(job):
            _run(task, block, self._planned(planning.plan_gradients, block.job, budget))
        return values

    def paths(self, job: Job, walks: Walks, budget: int) -> Array:
        from .schedules import sweep_paths

        values, inputs = np.empty(job.shape), (job.x.channels, _input(job.x), _input(job.y))

        def task(plan: planning.Plan, halt: np.ndarray, pairs: np.ndarray, _: np.ndarray) -> None:
            results, shape = np.empty(len(pairs)), (*_lanes(job, plan, False), plan.width, plan.recompute)
            own = walks.cursors[pairs].astype(np.int64), walks.starts[pairs], walks.spans
            sweep_paths(*_compiled_sweep(job, plan, True), *shape, halt, *inputs, pairs, pairs, results, *own)
            values[pairs] = results

        for block in blocks(job):
            _run(task, block, self._planned(planning.plan_gradients, block.job, budget))
        return values

    def _planned(self, plan_for: Callable[[Job, int, int], planning.Plan], job: Job, budget: int) -> planning.Plan:
        """Counting the cores takes an import, which a short job that has no use for a second one is spared."""
        plan = plan_for(job, 2, budget)
        return plan if plan.threads == 1 and not plan.has_long_tasks else plan_for(job, self._threads(), budget)

    def _threads(self) -> int:
        cores = _cores()
        return min(self._n_jobs, max(cores, _MOST_THREADS)) if self._n_jobs > 0 else max(cores + 1 + self._n_jobs, 1)


def _reach(points: np.ndarray, first: np.ndarray, least: float) -> np.ndarray:
    """Whether each series has a value of that size among its first points."""
    return np.array([np.abs(points[start : start + _LONG_STRETCH]).max() >= least for start in first])


@functools.cache
def _cores() -> int:
    """Within a container's quota. joblib sets the variable in its workers, so that they do not oversubscribe."""
    from joblib import cpu_count
    from numba import config

    return config.NUMBA_NUM_THREADS if os.environ.get("NUMBA_NUM_THREADS") else cpu_count()


def _compiled_sweep(job: Job, plan: planning.Plan, has_backward: bool) -> tuple[Any, ...]:
    from .rules import constants_of

    band = job.sweep.band if job.sweep.band.limits_cells else None  # so that its code is not compiled
    return constants_of(job.sweep, job.x.dtype, plan.lanes, has_backward), typed(job.sweep.cost), band


def _input(batch: Batch) -> tuple[np.ndarray, ...]:
    # Always aligned and read-only, or Numba would compile everything again for input that differs in those.
    points = (batch.points if batch.points.flags.aligned else batch.points.copy()).reshape(-1).view()
    points.flags.writeable = False
    return points, batch.starts, batch.lengths


def _output(target: Target | None, like: Batch) -> tuple[np.ndarray, ...]:
    if target is None:
        return np.empty(0, like.dtype), like.starts
    return target.points.reshape(-1), target.starts.reshape(-1)


def _lanes(job: Job, plan: planning.Plan, exact: bool) -> tuple[tuple[np.floating, ...], ...]:
    wide = np.float64 if job.sweep.rule.takes_double_costs(exact) else job.x.dtype.type
    return (job.x.dtype.type(0),) * plan.lanes, (wide(0),) * plan.lanes


def _run(task: Callable[..., None], block: Block, plan: planning.Plan) -> None:
    pairs = block.job.pair_count
    firsts, lock, halt = iter(range(0, pairs, plan.task_pairs)), threading.Lock(), np.zeros(1, bool)

    def work() -> None:
        try:
            while not halt[0]:
                with lock:
                    first = next(firsts, None)
                if first is None:
                    return
                task(plan, halt, *block.pairs(first, min(first + plan.task_pairs, pairs)))
        except BaseException:
            halt[0] = True
            raise

    # Only this thread hears Ctrl-C, and not while it is in compiled code.
    helper_count = plan.threads - (not plan.has_long_tasks)
    if helper_count == 0:
        return work()
    with helpers(helper_count) as submit:
        try:
            shares = [submit(work) for _ in range(helper_count)]
            if not plan.has_long_tasks:
                work()
            for share in shares:
                share.result()
        finally:
            halt[0] = True
