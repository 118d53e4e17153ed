"""Runs jobs on the CPU: hands runs of pairs to threads, which sweep them with the GIL released."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from types import ModuleType
from typing import Any

import numpy as np

from .._arrays import Array, running_starts, to_host
from .._batch import Batch
from .._job import Extents, Job, Layout, Output, Target, Targets, parameter_count, takes_double_costs
from . import plan as planning
from .blocks import Block, blocks
from .path_sizes import path_sizes


class CpuEngine:
    xp: ModuleType = np
    gpu: int | None = None

    def __init__(self, n_jobs: int | None = None) -> None:
        self._n_jobs = n_jobs or -1

    def activated(self) -> AbstractContextManager[object]:
        return nullcontext()

    def put(self, array: Array) -> Array:
        return to_host(array)

    def measure_series(self, points: Array, extents: Extents) -> tuple[Array, Array]:
        rooms, lengths, finds_padding, widths, first, infinity_sign = extents
        if first is None:
            rooms = np.full(len(points) // rooms, rooms, np.int64) if isinstance(rooms, int) else rooms
            first = running_starts(rooms)[:-1]
        lengths = rooms if lengths is None else lengths
        finite = np.isfinite(points)
        if infinity_sign != 0 and not finite.all():
            finite |= points == infinity_sign * np.inf
        if finite.all():
            return first, lengths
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

    def sum_rows(self, rows: Array, weights: Array, limits: np.ndarray) -> Array:
        sums = np.zeros((len(limits) - 1, rows.shape[1]))
        for run in np.flatnonzero(np.diff(limits)):
            members = slice(limits[run], limits[run + 1])
            sums[run] = np.einsum("p,pw->w", weights[members], rows[members])
        return sums

    def values(self, job: Job, dtype: np.dtype, budget: int) -> Array:
        from .schedules import sweep_values
        from .sweep import Parts

        values, inputs = np.empty(job.shape + job.parts, dtype), (job.x.channels, _input(job.x), _input(job.y))

        def task(plan: planning.Plan, in_x: np.ndarray, in_y: np.ndarray) -> None:
            results, parts = np.empty(len(in_x)), None
            if job.parts:
                # As for a path of one point.
                parts = Parts(np.eye(1, job.parts[0]).repeat(len(in_x), axis=0), job.measure.output is Output.LEVELS)
            lanes = _lanes(job, plan, dtype == np.float64)
            sweep_values(*_compiled_measure(job, plan, False), *lanes, plan.width, *inputs, in_x, in_y, results, parts)
            if parts is not None:
                results = np.where(np.isnan(results)[:, None], np.nan, parts.values)
            with np.errstate(over="ignore"):
                values[in_x if job.layout is Layout.PAIRED else (in_x, in_y)] = results
                if job.layout is Layout.TRIANGLE:
                    values[in_y, in_x] = results

        for block in blocks(job):
            _run(task, block, planning.plan_values(block.job, self._threads()))
        return values

    def least_workspace(self, job: Job) -> int:
        return max((planning.least_workspace(block.job) for block in blocks(job)), default=0)

    def gradients(self, job: Job, targets: Targets, budget: int) -> Array:
        from .schedules import sweep_gradients

        values, inputs = np.empty(job.shape), (job.x.channels, _input(job.x), _input(job.y))
        count = parameter_count(job.measure.rule)
        alignment = np.empty((0, 0, 0), job.x.dtype) if targets.alignment is None else targets.alignment
        parameters = np.empty((0, count)) if targets.parameters is None else targets.parameters.reshape(-1, count)
        outputs = (_output(targets.x, job.x), _output(targets.y, job.x), alignment, parameters)

        def task(plan: planning.Plan, in_x: np.ndarray, in_y: np.ndarray) -> None:
            places = in_x if job.layout is Layout.PAIRED else in_x * job.y.size + in_y
            weights = np.ones(len(places), job.x.dtype) if targets.weights is None else targets.weights.flat[places]
            results, shape = np.empty(len(places)), (*_lanes(job, plan, True), plan.width, plan.recompute)
            measure = _compiled_measure(job, plan, True)
            sweep_gradients(*measure, *shape, *inputs, in_x, in_y, places, weights, results, *outputs)
            values.flat[places] = results
            if job.layout is Layout.TRIANGLE:
                values[in_y, in_x] = results

        for block in blocks(job):
            _run(task, block, planning.plan_gradients(block.job, self._threads(), budget))
        return values

    def _threads(self) -> int:
        from numba import config

        # joblib lowers this setting in its workers, so that nested parallel work does not oversubscribe.
        return self._n_jobs if self._n_jobs > 0 else max(config.NUMBA_NUM_THREADS + 1 + self._n_jobs, 1)


def _compiled_measure(job: Job, plan: planning.Plan, goes_back: bool) -> tuple[Any, ...]:
    from .rules import constants_of

    return constants_of(job.measure.rule, job.x.dtype, plan.lanes, goes_back), job.measure.cost, job.measure.band


def _input(batch: Batch) -> tuple[np.ndarray, ...]:
    # Always read-only, or Numba would compile everything again for input that is.
    points = batch.points.reshape(-1).view()
    points.flags.writeable = False
    return points, batch.starts, batch.lengths


def _output(target: Target | None, like: Batch) -> tuple[np.ndarray, ...]:
    if target is None:
        return np.empty(0, like.dtype), like.starts
    return target.points.reshape(-1), target.starts.reshape(-1)


def _lanes(job: Job, plan: planning.Plan, exact: bool) -> tuple[tuple[np.floating, ...], ...]:
    wide = np.float64 if takes_double_costs(job.measure.rule, exact) else job.x.dtype.type
    return (job.x.dtype.type(0),) * plan.lanes, (wide(0),) * plan.lanes


def _run(task: Callable[[planning.Plan, np.ndarray, np.ndarray], None], block: Block, plan: planning.Plan) -> None:
    pairs = block.job.pair_count
    firsts, lock, stop = iter(range(0, pairs, plan.task_pairs)), threading.Lock(), threading.Event()

    def work() -> None:
        try:
            while not stop.is_set():
                with lock:
                    first = next(firsts, None)
                if first is None:
                    return
                task(plan, *block.pairs(first, min(first + plan.task_pairs, pairs)))
        finally:
            stop.set()  # after an error or Ctrl-C too, the others finish the task in hand and no more

    if plan.threads == 1:
        return work()
    # The threads end with the call, so a later fork inherits none.
    with ThreadPoolExecutor(plan.threads - 1) as pool:
        helpers = [pool.submit(work) for _ in range(plan.threads - 1)]
        work()
    for helper in helpers:
        helper.result()
