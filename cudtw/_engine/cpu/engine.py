"""The engine for the CPU. Its sweeps are compiled, and the rest is NumPy."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from types import ModuleType
from typing import Any, cast

import numpy as np

from ..._core.arrays import Array, running_starts, to_host
from ..._core.batch import Batch
from ..._core.job import Job
from ..._core.labels import LabelGrid, LabelledFrames
from ..._core.rungs import Attempt, Cut, Demand, Standing
from ..protocol import Extents, Targets, Transform, Walks, blank_values
from . import labels, ladder, transforms
from .compiler import this_machine
from .kernel import Kernel
from .overflow import mark_overflows
from .path_sizes import path_sizes
from .routines import run_routine
from .sweep import least_workspace, sweep, thread_count

_LONG_STRETCH = 64
_CACHED_VALUES = 2**17  # for each thread. More would need fresh pages for every table


class CpuEngine:
    xp: ModuleType = np
    gpu: int | None = None
    block_work, block_entries = 2.0**35, 2**18  # a step of a progress bar; Ctrl-C is noticed inside a block too
    double_work, small_job_values = 4, 0
    least_pruned_work, least_pruned_side = 2.0**28, 0
    has_paired_integers = False

    def __init__(self, n_jobs: int | None = None) -> None:
        self._n_jobs = n_jobs or -1

    def cached_values(self) -> int:
        return _CACHED_VALUES * thread_count(self._n_jobs)

    def description(self) -> str:
        machine, threads = this_machine(), thread_count(self._n_jobs)
        return f"{machine.architecture}, threads: {threads}, vectors: {8 * machine.register_bytes} bits"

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
        rooms, lengths, finds_padding, widths, first, infinity_sign, least = cast(Any, extents)
        if first is None:
            rooms = np.full(len(points) // rooms, rooms, np.int64) if isinstance(rooms, int) else rooms
            first = running_starts(rooms)[:-1]
            lengths = rooms if lengths is None else np.where((lengths >= 0) & (lengths <= rooms), lengths, -1)
        if widths is not None:
            lengths = np.where((widths > 0) & (widths <= points.shape[1]), lengths, -1)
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

    def run_routine(self, name: str, rows: int, width: int, **fields: Array | int | float) -> None:
        run_routine(name, rows, width, fields.values(), self._n_jobs)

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
        values = blank_values(np, job, dtype)
        sweep(Kernel.of(job, dtype == np.float64), job, self._n_jobs, budget, values, {})
        return values

    def least_workspace(self, job: Job) -> int:
        return least_workspace(job)

    def gradients(self, job: Job, targets: Targets, budget: int) -> Array:
        values, outputs = np.empty(job.shape), targets.named()
        for side, target in zip("xy", targets[:2], strict=True):
            outputs[f"{side}.gradient"], outputs[f"{side}.gradient_starts"] = target or (None, None)
        sweep(Kernel.of(job, True, has_gradients=True), job, self._n_jobs, budget, values, outputs)
        return values

    def paths(self, job: Job, walks: Walks, budget: int) -> Array:
        sweep(Kernel.of(job, False), job, self._n_jobs, budget, values := np.empty(job.shape), walks.named())
        return values


def _reach(points: np.ndarray, first: np.ndarray, least: float) -> np.ndarray:
    """Whether each series has a value of that size among its first points."""
    return np.array([np.abs(points[start : start + _LONG_STRETCH]).max() >= least for start in first])
