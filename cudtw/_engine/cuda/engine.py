"""Runs jobs on a GPU: allocates what the plan needs, fills in the arguments and launches."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from ctypes import Structure

import numpy as np

from ..._core.arrays import Array, running_starts, unless_on
from ..._core.batch import Batch
from ..._core.graph import Tables
from ..._core.job import Job, Layout, Network, Output, estimates, is_matrix
from ..._core.rungs import Attempt, Cut, Demand, Standing
from ..protocol import Extents, PathSizes, Target, Targets, Transform, Walks
from . import ladder, transforms
from . import plan as planning
from .arguments import (
    AddArguments,
    BatchArguments,
    BlankArguments,
    CellList,
    NetworkArguments,
    OverflowArguments,
    RunArguments,
    SizeArguments,
    SumArguments,
    ValidationArguments,
)
from .blueprint import Plan
from .costs import is_aligned, real_name
from .lifetimes import unpinned
from .memory import Memory
from .runtime import WARP, Gpu
from .sweep import Sweep

_VALUES_VALIDATED_BY_A_WARP = 2**12
_LONGEST_SERIAL_SUM = 512  # rows: one thread adds up each entry
_BLOCK_WORK = 2e9  # for each multiprocessor: well under a second, so that Ctrl-C is noticed
_BLOCK_ENTRIES = 2**22
_MOST_QUEUED_CYCLES = 2**29  # about a quarter of a second
_TABLE_ARRAYS = Tables._fields[Tables._fields.index("weights") :]


def validating_warps(values: int) -> int:
    """The warps that search a series of so many."""
    return max(values // _VALUES_VALIDATED_BY_A_WARP, 1)


class CudaEngine:
    """For one call. If that `may_wait`, it does so after long sweeps, since a later copy would ignore Ctrl-C."""

    def __init__(self, device: Gpu, may_wait: bool = False) -> None:
        self._device, self.xp = device, device.xp
        self._may_wait, self._queued_cycles = may_wait, 0.0
        self.gpu: int | None = device.index
        self.block_work, self.block_entries = _BLOCK_WORK * device.properties.multiprocessors, _BLOCK_ENTRIES
        self.double_work = 2 * device.properties.double_slowness

    def description(self) -> str:
        return self._device.description()

    def activated(self) -> AbstractContextManager[object]:
        return self._device.activated()

    def copying(self, way: str) -> AbstractContextManager[object]:
        return self._device.copying(way)

    def delay_copies(self, way: str) -> None:
        self._device.delay_copies(way)

    def milestone(self) -> Callable[[], object]:
        return self._device.milestone()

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
        self._launch(f"validate_series<{real_name(points.dtype)}>", count * parts, arguments)
        return starts, lengths

    def path_sizes(self, x: Batch, y: Batch) -> Array:
        sizes, memory = self.xp.empty((len(PathSizes._fields), x.size + y.size)), Memory(self._device)
        arguments = SizeArguments(memory.series(x), memory.series(y), x.channels, memory(sizes))
        self._launch(f"path_sizes<{real_name(x.dtype)}>", sizes.shape[1], arguments)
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
        self._launch(f"sum_rows<{real_name(rows.dtype)}>", -(-sums.size // WARP), arguments)
        return sums

    def sum_runs(self, points: Array, firsts: Array, counts: Array) -> Array:
        sums, memory = self.xp.empty((len(firsts), points.shape[1])), Memory(self._device)
        arguments = RunArguments(memory(points), memory(firsts), memory(counts), *sums.shape, memory(sums))
        self._launch(f"sum_runs<{real_name(points.dtype)}>", -(-sums.size // WARP), arguments)
        return sums

    def blank_pairs(self, job: Job, like: Batch) -> Array:
        pairs, memory = math.prod(job.shape), Memory(self._device)
        allocate = self.xp.zeros if job.selection is None else self.xp.empty
        points = allocate((pairs * like.longest, like.channels), like.dtype)
        if job.selection is not None:
            kernel = f"clear_selected<{real_name(like.dtype)}>"
            arguments = BlankArguments(memory(job.selection.mask), pairs, like.longest * like.channels, memory(points))
            self._launch(kernel, min(pairs, self._device.resident_warps(kernel)), arguments)
        return points

    def add_pairs(self, job: Job, side: int, each: Array, total: Array) -> None:
        batch, memory, strides = (job.x, job.y)[side], Memory(self._device), (job.y.size, 1)
        arguments = AddArguments(
            memory.series(batch), memory(each), memory(job.selection and job.selection.mask), batch.longest,
            batch.channels, job.shape[1 - side], strides[side], strides[1 - side], memory(total),
        )  # fmt: skip
        warps = batch.size * -(-batch.longest * batch.channels // WARP)
        self._launch(f"add_pairs<{real_name(each.dtype)}>", warps, arguments)

    def mark_overflows(self, job: Job, values: Array) -> None:
        rule, memory = job.measure.rule, Memory(self._device)
        assert isinstance(rule, Network)
        arguments = OverflowArguments(
            memory.series(job.x), memory.series(job.y), job.x.channels, is_matrix(job.measure.cost),
            rule.graph.parameter_count, values=memory(values), values_are_double=True,
        )  # fmt: skip
        if isinstance(rule.parameters, tuple):
            arguments.network.given[: len(rule.parameters)] = rule.parameters
        _point_at_tables(arguments.network, rule, memory)
        self._launch(f"mark_overflows<{real_name(job.x.dtype)}>", job.pair_count, arguments)

    def judge(self, demand: Demand, attempt: Attempt, standing: Standing) -> None:
        ladder.judge(self._device, demand, attempt, standing)

    def cut_steps(self, batch: Batch, path_lengths: Array) -> Cut:
        return ladder.cut_steps(self._device, batch, path_lengths)

    def values(self, job: Job, dtype: np.dtype, budget: int) -> Array:
        values = self.xp.empty(job.shape + job.parts, dtype)
        if job.measure.output is Output.PREFIXES:
            values.fill(0 if estimates(job.measure.rule) else np.nan)
            values.reshape(*job.shape, math.prod(job.parts))[..., 0] = 1
        elif job.measure.output in (Output.ENDS, Output.MATCHES):
            values.fill(np.inf)
        if job.pair_count > 0:
            plan = planning.plan_values(job, self._device.properties, dtype == np.float64, budget)
            self._sweep(job, plan, values, Targets())
        return values

    def least_workspace(self, job: Job) -> int:
        return planning.least_workspace(job, self._device.properties)

    def gradients(self, job: Job, targets: Targets, budget: int) -> Array:
        values = self.xp.empty(job.shape)
        if job.pair_count > 0:
            extras = targets.alignment is not None or targets.parameters is not None
            self._sweep(job, planning.plan_gradients(job, self._device.properties, budget, extras), values, targets)
        return values

    def paths(self, job: Job, walks: Walks, budget: int) -> Array:
        values = self.xp.empty(job.shape)
        if job.pair_count > 0:
            plan = planning.plan_values(job, self._device.properties, budget=budget)
            self._sweep(job, plan, values, Targets(), walks)
        return values

    def prepare(self, job: Job, gradients: bool, budget: int, extras: bool = False) -> Sweep:
        """For arrays of the caller's own."""
        if gradients:
            return Sweep.of(job, planning.plan_gradients(job, self._device.properties, budget, extras))
        return Sweep.of(job, planning.plan_values(job, self._device.properties, budget=budget))

    def _sweep(self, job: Job, plan: Plan, values: Array, targets: Targets, walks: Walks | None = None) -> None:
        sweep, memory = Sweep.of(job, plan), Memory(self._device)
        arguments, is_same = sweep.arguments, job.y is job.x and targets.y is targets.x
        arguments.x = self._batch_arguments(job, job.x, targets.x, memory)
        arguments.y = arguments.x if is_same else self._batch_arguments(job, job.y, targets.y, memory)
        arguments.values, arguments.values_are_double = memory(values), values.dtype == np.float64
        arguments.weights = memory(targets.weights)
        if walks is not None:
            arguments.cursors, arguments.spans, arguments.span_starts = map(memory, walks)
        parameters = {name: getattr(job.measure.rule, name, 0.0) for name in ("gamma", "penalty")}
        for name, parameter in (*parameters.items(), ("cost_scale", job.measure.cost.scale)):
            if not isinstance(parameter, float):
                setattr(arguments, name, memory(parameter))
        if isinstance(job.measure.rule, Network):
            _point_at_tables(arguments.network, job.measure.rule, memory)
        if targets.alignment is not None:
            arguments.alignment = memory(targets.alignment)
            arguments.alignment_rows, arguments.alignment_columns = targets.alignment.shape[1:]
        by_strip = (
            None if targets.parameters is None else self.xp.zeros((*job.shape, plan.strips, arguments.parameter_count))
        )
        arguments.parameter_sums = memory(by_strip)
        sweep.launch(self._device, memory, lambda size: self.xp.empty(size, np.uint8))
        if by_strip is not None:
            by_strip.sum(axis=-2, out=targets.parameters)
        self._queued_cycles += plan.time
        if self._may_wait and self._queued_cycles > _MOST_QUEUED_CYCLES:
            self._queued_cycles = 0.0
            self._device.wait()

    def _batch_arguments(self, job: Job, batch: Batch, target: Target | None, memory: Memory) -> BatchArguments:
        arguments = memory.series(batch)
        if not is_aligned(arguments.points or 0, batch.channels * batch.dtype.itemsize):
            arguments.points = memory(batch.points.copy())
        if job.layout is not Layout.PAIRED and batch.exact and batch.shortest < batch.longest:
            # A warp takes as long as its longest pair, so like lengths go together.
            arguments.order = memory(self.put(np.argsort(-batch.bounds, kind="stable")))
        if target is not None:
            arguments.gradient, arguments.gradient_starts = memory(target.points), memory(target.starts)
        return arguments

    def _launch(self, kernel: str, warps: int, arguments: Structure) -> None:
        if warps > 0:
            self._device.launch(kernel, warps, arguments)


def _point_at_tables(arguments: NetworkArguments, rule: Network, memory: Memory) -> None:
    tables = rule.tables
    arguments.rows, arguments.columns, arguments.slots = tables.shape
    if not isinstance(rule.parameters, tuple):
        arguments.parameters = memory(rule.parameters)
    for name, cells in (("starts", tables.starts), ("ends", tables.ends)):
        if cells is not None:
            setattr(arguments, name, CellList(*map(memory, cells), len(cells.row_starts) // 2, len(cells.columns)))
    for name in _TABLE_ARRAYS:
        if (array := getattr(tables, name)) is not None:
            setattr(arguments, name, memory(array))
