"""Runs jobs on a GPU: allocates what the plan needs, fills in the arguments and launches."""

from contextlib import AbstractContextManager

import numpy as np

from .._arrays import Array, running_starts
from .._batch import Batch
from .._job import DEFAULT_MEMORY_BUDGET, Job, Layout, Targets
from . import plan as planning
from .arguments import BatchArguments, MeasureArguments, SumArguments, SweepArguments
from .catalogue import STREAMED, held_channels, real_name
from .runtime import WARP, Gpu

_MOST_BLOCKS = 2**31 - 1


class CudaEngine:
    def __init__(self, device: Gpu) -> None:
        self._device, self.xp = device, device.xp
        self.gpu: int | None = device.index

    def activated(self) -> AbstractContextManager[object]:
        return self._device.activated()

    def put(self, array: Array) -> Array:
        return self.xp.asarray(array)

    def measure_series(self, points: Array, rooms: int | np.ndarray, stated: Array | None) -> tuple[Array, Array]:
        if isinstance(rooms, int):
            room, count = rooms, len(points) // rooms
            starts = self.xp.empty(count, np.int64)
        else:
            room, count = 0, len(rooms)
            starts = self.put(running_starts(rooms))[:-1]
        if stated is not None:
            stated = self.xp.ascontiguousarray(self.put(stated), np.int64)
        lengths, memory = self.xp.empty(count, np.int64), _Memory(self._device)
        arguments = MeasureArguments(
            memory(points), memory(starts), room, memory(stated), points.shape[1], memory(lengths)
        )
        self._launch(f"measure_series<{real_name(points.dtype)}>", count, arguments)
        return starts, lengths

    def sum_rows(self, rows: Array, weights: Array, limits: np.ndarray) -> Array:
        sums, memory = self.xp.empty((len(limits) - 1, rows.shape[1])), _Memory(self._device)
        local_limits = self.put(limits.astype(np.int64))
        arguments = SumArguments(memory(rows), memory(weights), memory(local_limits), *sums.shape, memory(sums))
        self._launch(f"sum_rows<{real_name(rows.dtype)}>", -(-sums.size // WARP), arguments)
        return sums

    def values(self, job: Job, dtype: np.dtype) -> Array:
        values = self.xp.empty(job.shape, dtype)
        if job.pair_count > 0:
            plan = planning.plan_values(job, self._device.multiprocessors)
            warps = min(plan.warps_for(job.pair_count), _MOST_BLOCKS)
            if plan.seam_bytes > 0:
                affordable = max(DEFAULT_MEMORY_BUDGET // plan.seam_bytes, 1)
                warps = min(warps, self._device.resident_warps(plan.kernel), affordable)
            self._sweep(job, plan, warps, 0, values, Targets())
        return values

    def least_workspace(self, job: Job) -> int:
        return planning.least_workspace(job, self._device.multiprocessors)

    def gradients(self, job: Job, targets: Targets, budget: int) -> Array:
        values = self.xp.empty(job.shape)
        if job.pair_count > 0:
            plan = planning.plan_gradients(job, self._device.multiprocessors, budget)
            wanted = min(plan.warps_for(job.pair_count), self._device.resident_warps(plan.kernel))
            whole, recomputing = (min(wanted, budget // plan.warp_bytes(strips)) for strips in (plan.strips, 1))
            # Recomputing is about half as much work again, so it must let that many more warps run.
            if 3 * whole >= 2 * recomputing:
                self._sweep(job, plan, whole, plan.strips, values, targets)
            else:
                self._sweep(job, plan, recomputing, 1, values, targets)
        return values

    def _sweep(
        self, job: Job, plan: planning.Plan, warps: int, taped_strips: int, values: Array, targets: Targets
    ) -> None:
        rule, cost, band = job.measure
        memory = _Memory(self._device)
        x = self._batch_arguments(job.x, job.layout, targets.x, memory)
        is_same = job.y is job.x and targets.y is targets.x
        arguments = SweepArguments(
            x=x,
            y=x if is_same else self._batch_arguments(job.y, job.layout, targets.y, memory),
            channels=job.x.channels,
            layout=job.layout,
            pair_count=job.pair_count,
            rule=tuple(rule),
            cost_scale=cost.scale,
            cost_gain=cost.gain,
            dyadic_order=cost.dyadic_order,
            radius=band.radius,
            slope=band.slope,
            lanes=plan.lanes,
            height=plan.height,
            strips=plan.strips,
            taped_strips=taped_strips,
            seams=memory.workspace(warps * plan.seam_bytes),
            mass_seams=memory.workspace(warps * plan.mass_seam_bytes),
            tape=memory.workspace(warps * taped_strips * plan.strip_tape_bytes),
            values=memory(values),
            values_are_double=values.dtype == np.float64,
        )
        if warps < plan.warps_for(job.pair_count):
            arguments.tickets = memory(self.xp.zeros(1, np.uint64))
        if targets.alignment is not None:
            arguments.alignment = memory(targets.alignment)
            arguments.alignment_rows, arguments.alignment_columns = targets.alignment.shape[1:]
        self._launch(plan.kernel, warps, arguments)

    def _batch_arguments(self, batch: Batch, layout: Layout, target: Batch | None, memory: "_Memory") -> BatchArguments:
        points = (
            self.xp.ascontiguousarray(batch.points.T) if held_channels(batch.channels) == STREAMED else batch.points
        )
        arguments = BatchArguments(memory(points), memory(batch.starts), memory(batch.lengths))
        arguments.series_count, arguments.point_count = batch.size, len(batch.points)
        if layout is not Layout.PAIRED and batch.exact and batch.shortest < batch.longest:
            # A warp takes as long as its longest pair, so like lengths go together.
            arguments.order = memory(self.put(np.argsort(-batch.bounds, kind="stable")))
        if target is not None:
            arguments.gradient, arguments.gradient_starts = memory(target.points), memory(target.starts)
        return arguments

    def _launch(self, kernel: str, warps: int, arguments: SweepArguments | MeasureArguments | SumArguments) -> None:
        if warps > 0:
            self._device.launch(kernel, warps, arguments)


class _Memory:
    """Gives the addresses of contiguous arrays, and keeps them alive until the launch is in the stream."""

    def __init__(self, device: Gpu) -> None:
        self._device = device
        self._arrays: list[Array] = []

    def __call__(self, array: Array | None) -> int | None:
        if array is None:
            return None
        self._arrays.append(array)
        return self._device.address(array)

    def workspace(self, size: int) -> int | None:
        return self(self._device.workspace(size)) if size > 0 else None
