"""Runs jobs on a GPU: allocates what the plan needs, fills in the arguments and launches."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from ..._core.arrays import FLOAT64, Array, running_starts, unless_on
from ..._core.batch import Batch
from ..._core.job import Job, Layout
from ..._core.labels import LabelGrid, LabelledFrames
from ..._core.limits import MAX_LENGTH
from ..._core.rule import real_name
from ..._core.rungs import Attempt, Cut, Demand, Standing
from ..arguments import cutoff_fields, routine_arguments
from ..protocol import (
    Extents,
    PathSizes,
    Target,
    Targets,
    Transform,
    Walks,
    blank_failures,
    blank_values,
    mark_failures,
)
from . import labels, ladder, transforms
from . import plan as planning
from .arguments import (
    AddArguments,
    BlankArguments,
    RunArguments,
    SizeArguments,
    SumArguments,
    ValidationArguments,
)
from .costs import is_aligned
from .launches import prepared
from .lifetimes import unpinned
from .memory import Memory
from .runtime import WARP, Device
from .sweep import Task, record_sweep, without_parameter_arrays

_VALUES_VALIDATED_BY_A_WARP = 2**12
_LONGEST_SERIAL_SUM = 512  # rows: one thread adds up each entry
_BLOCK_WORK = 2e9  # for each multiprocessor: well under a second, so that Ctrl-C is noticed
_BLOCK_ENTRIES = 2**22
_SMALL_JOB_VALUES = 2048  # for each multiprocessor
_LEAST_PRUNED_WORK = 3e8  # for each multiprocessor: several milliseconds
_LEAST_PRUNED_SIDE = 32  # a series takes as long to sketch and to seed as about so many of its pairs to sweep
_MOST_QUEUED_CYCLES = 2**29  # about a quarter of a second


def validating_warps(values: int) -> int:
    """The warps that search a series of so many."""
    return max(values // _VALUES_VALIDATED_BY_A_WARP, 1)


class CudaEngine:
    """For one call. If that `may_wait`, it does so after long sweeps, since a later copy would ignore Ctrl-C."""

    def __init__(self, device: Device, may_wait: bool = False) -> None:
        self._device, self._gpu, self.xp = device, device.gpu, device.xp
        self._may_wait, self._queued_cycles = may_wait, 0.0
        self.gpu: int | None = device.gpu.index
        self.block_work, self.block_entries = _BLOCK_WORK * device.gpu.properties.multiprocessors, _BLOCK_ENTRIES
        self.double_work = 2 * device.gpu.properties.double_slowness
        self.small_job_values = _SMALL_JOB_VALUES * device.gpu.properties.multiprocessors
        self.least_pruned_work = _LEAST_PRUNED_WORK * device.gpu.properties.multiprocessors
        self.least_pruned_side = _LEAST_PRUNED_SIDE
        self.has_paired_integers = device.gpu.properties.generation in (9, 10)  # others take several instructions

    def cached_values(self) -> int:
        return MAX_LENGTH  # a launch costs more than a miss

    def description(self) -> str:
        return self._gpu.description()

    def activated(self) -> AbstractContextManager[object]:
        return self._gpu.activated()

    def copying(self, way: str) -> AbstractContextManager[object]:
        return self._gpu.copying(way)

    def delay_copies(self, way: str) -> None:
        self._gpu.delay_copies(way)

    def milestone(self) -> Callable[[], object]:
        return self._gpu.milestone()

    def put(self, array: Array) -> Array:
        return self.xp.asarray(unless_on(self.gpu, array if self._may_wait else unpinned(array)))

    def validate_series(self, points: Array, extents: Extents) -> tuple[Array, Array]:
        (rooms, stated, finds_padding, widths, starts, infinity_sign, least), memory = extents, Memory(self._device)
        if starts is not None:
            room, count = -1, len(starts)
        elif isinstance(rooms, int):
            room, count = rooms, len(points) // rooms
            starts = self.xp.empty(count, np.int64)
        else:
            room, count = 0, len(rooms)
            starts = self.put(running_starts(rooms))[:-1]
        if stated is not None:
            stated = self.xp.ascontiguousarray(self.put(stated), np.int64)
        parts = validating_warps(points.size // max(count, 1))
        lengths = self.xp.empty(count, np.int64) if parts == 1 else self.xp.full(count, len(points), np.int64)
        arguments = ValidationArguments(
            memory(points), memory(starts), room, memory(stated), finds_padding, memory(widths), infinity_sign,
            points.shape[1], parts, memory(lengths), least,
        )  # fmt: skip
        self._device.launch(f"validate_series<{real_name(points.dtype)}>", count * parts, arguments)
        return starts, lengths

    def path_sizes(self, x: Batch, y: Batch) -> Array:
        sizes, memory = self.xp.empty((len(PathSizes._fields), x.size + y.size)), Memory(self._device)
        arguments = SizeArguments(memory.series(x), memory.series(y), x.channels, memory(sizes))
        self._device.launch(f"path_sizes<{real_name(x.dtype)}>", sizes.shape[1], arguments)
        return sizes

    def transformed(self, batch: Batch, transform: Transform) -> Batch:
        return transforms.transformed(self._device, batch, transform)

    def pull_back(self, batch: Batch, transform: Transform, paths: Batch, gradient: Array) -> Array:
        return transforms.pull_back(self._device, batch, transform, paths, gradient)

    def sum_rows(self, rows: Array, weights: Array, limits: np.ndarray) -> Array:
        if np.diff(limits).max(initial=0) > _LONGEST_SERIAL_SUM:
            pieces = np.union1d(limits, np.arange(limits[0], limits[-1], _LONGEST_SERIAL_SUM))
            rows, limits = self.sum_rows(rows, weights, pieces), np.searchsorted(pieces, limits)
            weights = self.xp.ones(len(rows))
        sums, memory = self.xp.empty((len(limits) - 1, rows.shape[1])), Memory(self._device)
        local_limits = self.put(limits.astype(np.int64))
        arguments = SumArguments(memory(rows), memory(weights), memory(local_limits), *sums.shape, memory(sums))
        self._device.launch(f"sum_rows<{real_name(rows.dtype)}>", -(-sums.size // WARP), arguments)
        return sums

    def run_routine(self, name: str, rows: int, width: int, **fields: Array | int | float) -> None:
        kernel, arguments = (
            f"run_routine<{name}>",
            routine_arguments((rows, width, *fields.values()), self._device.address),
        )
        self._device.launch(kernel, min(rows * -(-width // WARP), self._gpu.resident_warps(kernel)), arguments)

    def sum_runs(self, points: Array, firsts: Array, counts: Array) -> Array:
        sums, memory = self.xp.empty((len(firsts), points.shape[1])), Memory(self._device)
        arguments = RunArguments(memory(points), memory(firsts), memory(counts), *sums.shape, memory(sums))
        self._device.launch(f"sum_runs<{real_name(points.dtype)}>", -(-sums.size // WARP), arguments)
        return sums

    def blank_gradient(self, job: Job, side: int) -> Array:
        batch = (job.x, job.y)[side]
        return (self.xp.empty if _room(job, batch, True) else self.xp.zeros)(batch.points.shape, batch.dtype)

    def blank_alignment(self, job: Job, shape: tuple[int, ...]) -> Array:
        return (self.xp.empty if _covers(job, shape) else self.xp.zeros)((job.x.size, *shape), job.x.dtype)

    def blank_pairs(self, job: Job, like: Batch) -> Array:
        pairs, memory = math.prod(job.shape), Memory(self._device)
        allocate = self.xp.zeros if job.selection is None else self.xp.empty
        points = allocate((pairs * like.longest, like.channels), like.dtype)
        if job.selection is not None:
            kernel = f"clear_selected<{real_name(like.dtype)}, bool>"
            arguments = BlankArguments(memory(job.selection.mask), pairs, like.longest * like.channels, memory(points))
            self._device.launch(kernel, min(pairs, self._gpu.resident_warps(kernel)), arguments)
        return points

    def add_pairs(self, job: Job, side: int, each: Array, total: Array) -> None:
        batch, memory, strides = (job.x, job.y)[side], Memory(self._device), (job.y.size, 1)
        arguments = AddArguments(
            memory.series(batch), memory(each), memory(job.selection and job.selection.mask), batch.longest,
            batch.channels, job.shape[1 - side], strides[side], strides[1 - side], memory(total),
        )  # fmt: skip
        warps = batch.size * -(-batch.longest * batch.channels // WARP)
        self._device.launch(f"add_pairs<{real_name(each.dtype)}>", warps, arguments)

    def mark_overflows(self, job: Job, values: Array) -> None:
        self._run(job, Task.OVERFLOWS, 0, values)

    def label_grid(self, labelled: LabelledFrames) -> LabelGrid:
        return labels.grid(self._device, labelled)

    def label_results(
        self, labelled: LabelledFrames, grid: LabelGrid, totals: Array, gradient: bool
    ) -> tuple[Array, Array]:
        return labels.results(self._device, labelled, grid, totals, gradient)

    def judge(self, demand: Demand, attempt: Attempt, standing: Standing) -> None:
        ladder.judge(self._device, demand, attempt, standing)

    def cut_steps(self, batch: Batch, path_lengths: Array) -> Cut:
        return ladder.cut_steps(self._device, batch, path_lengths)

    def values(self, job: Job, dtype: np.dtype, budget: int) -> Array:
        values = blank_values(self.xp, job, dtype)
        self._run(job, Task.EXACT_VALUES if dtype == FLOAT64 else Task.VALUES, budget, values)
        return values

    def least_workspace(self, job: Job) -> int:
        return planning.least_workspace(
            job.without_arrays(without_parameter_arrays(job.sweep)[0]), self._gpu.properties
        )

    def gradients(self, job: Job, targets: Targets, budget: int) -> Array:
        named = targets.named()
        if targets.alignment is not None:
            named["covers_alignment"] = _covers(job, targets.alignment.shape[1:])
        self._run(job, Task.GRADIENTS, budget, values := self.xp.empty(job.shape), named, targets[:2])
        return values

    def paths(self, job: Job, walks: Walks, budget: int) -> Array:
        self._run(job, Task.VALUES, budget, values := self.xp.empty(job.shape), walks.named())
        return values

    def _run(
        self, job: Job, task: Task, budget: int, values: Array, outputs: Any = (), targets: Any = (None, None)
    ) -> None:
        if job.pair_count == 0:
            return
        device, (sweep, named) = self._device, without_parameter_arrays(job.sweep)
        named.update(outputs, failures=blank_failures(self.xp, job), **cutoff_fields(job))
        of_x = self._side(job, job.x, targets[0])
        of_y = of_x if job.y is job.x and targets[1] is targets[0] else self._side(job, job.y, targets[1])
        arguments = (
            values,
            values.dtype.itemsize == 8,
            job.selection and job.selection.mask,
            *of_x,
            *of_y,
            *named.values(),
        )
        kinds = tuple([each if each is None or isinstance(each, int) else ... for each in arguments])
        launch = prepared(self._gpu, record_sweep, job.without_arrays(sweep), task, budget, tuple(named), kinds)
        addresses = [device.address(each) for each, kind in zip(arguments, kinds, strict=True) if kind is ...]
        launch(device, device.current_stream(), device.allocate, addresses)
        mark_failures(values, named["failures"])
        self._queued_cycles += launch.cycles
        device.count(launch.cycles)
        if self._may_wait and self._queued_cycles > _MOST_QUEUED_CYCLES:
            self._queued_cycles = 0.0
            self._gpu.wait()

    def _side(self, job: Job, batch: Batch, target: Target | None) -> tuple[Any, ...]:
        """In the order that `record_sweep` names them."""
        points, room, order = batch.points, _room(job, batch, target is not None), None
        if not is_aligned(self._device.misalignment(points), batch.channels * batch.dtype.itemsize):
            points = points.copy()
        if job.layout is not Layout.PAIRED and batch.exact and batch.shortest < batch.longest:
            # A warp takes as long as its longest pair, so like lengths go together.
            order = self.put(np.argsort(-batch.bounds, kind="stable"))
        gradient, gradient_starts = target or (None, None)
        if room == 0:
            return points, batch.starts, batch.lengths, 0, order, gradient, gradient_starts
        if job.sweep.cost.kind.is_matrix and batch is job.y:
            room = batch.channels  # it gives only the widths
        return points, None, batch.listed_lengths, room, order, gradient, None


def _room(job: Job, batch: Batch, has_gradient: bool) -> int:
    """With one, a kernel needs no starts. It also takes each pair's gradient to have that room, and clears it."""
    return 0 if has_gradient and (job.layout is not Layout.PAIRED or job.selection is not None) else batch.room


def _covers(job: Job, shape: tuple[int, ...]) -> bool:
    """Whether a backward pass writes every cell of alignments of this shape."""
    is_full = job.x.listed_lengths is job.y.listed_lengths is None and shape == (job.x.longest, job.y.longest)
    return is_full and not (job.sweep.band.limits_cells or job.selection or job.sweep.cost.kind.on_segments)
