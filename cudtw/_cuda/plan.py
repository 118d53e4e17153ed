"""Chooses how a job is cut up: lanes for a pair, columns for a lane, and the workspace that follows.

A plan depends on the job and the device's fixed properties alone, so a call gives the same bits every time.
"""

import functools
from typing import NamedTuple

import numpy as np

from .._job import Cost, Job, extents
from .catalogue import CudaRule, cost_name, cost_registers, cost_slots, cuda_rule, suits
from .runtime import WARP

LANES = (4, 8, 16, 32)
# Few shapes, so that few kernels get compiled. The lanes are chosen at run time.
VALUE_COLUMNS = (2, 4, 8, 12, 16, 20, 24, 32)
GRADIENT_COLUMNS = (2, 4, 8)

_COLUMN_REGISTERS = 100  # with the fixed ones, this leaves about four warps to each scheduler
_SCHEDULERS = 4
_WARPS_TO_FILL_A_SCHEDULER = 3
_ROW_SLOTS, _SEAM_SLOTS, _GUARD_SLOTS, _BAND_SLOTS = 12, 12, 2, 3
_LENGTH_SAMPLES = 16


class Plan(NamedTuple):
    kernel: str
    lanes: int
    height: int
    strips: int
    # For one warp:
    seam_bytes: int
    mass_seam_bytes: int = 0
    strip_tape_bytes: int = 0

    def warps_for(self, pairs: int) -> int:
        return -(-pairs * self.lanes // WARP)

    def warp_bytes(self, taped_strips: int) -> int:
        return self.seam_bytes + self.mass_seam_bytes + taped_strips * self.strip_tape_bytes


class _Outline(NamedTuple):
    """All that the choice of a shape depends on."""

    rule: CudaRule
    cost: Cost
    cost_type: type  # costs are tuples, which compare equal whatever their type
    dtype: np.dtype
    channels: int
    gradients: bool
    pairs: int
    rows: int
    columns: tuple[int, ...]  # typical ones
    band_rows: int | None  # about the rows of a band in one column
    schedulers: int


def plan_values(job: Job, multiprocessors: int) -> Plan:
    return _plan(job, *_ranked_shapes(_outline(job, multiprocessors, gradients=False))[0], gradients=False)


def plan_gradients(job: Job, multiprocessors: int, budget: int) -> Plan:
    """The fastest plan of which at least one warp fits the budget."""
    plans = (_plan(job, *shape, gradients=True) for shape in _ranked_shapes(_outline(job, multiprocessors, True)))
    return next(plan for plan in plans if plan.warp_bytes(taped_strips=1) <= budget)


def least_workspace(job: Job, multiprocessors: int) -> int:
    """Narrower groups mean more pairs in a warp, so only whole-warp shapes can take the least memory."""
    shapes = _ranked_shapes(_outline(job, multiprocessors, gradients=True))
    return min(_plan(job, *shape, gradients=True).warp_bytes(1) for shape in shapes if shape[0] == LANES[-1])


def _plan(job: Job, lanes: int, columns: int, gradients: bool) -> Plan:
    dtype, width, groups = job.x.dtype, lanes * columns, WARP // lanes
    rule = cuda_rule(job.measure.rule, dtype, gradients)
    height, strips = job.strip_height(width), -(-job.most_columns // width)
    types = f"{rule.name}, {cost_name(job.measure.cost, dtype, job.x.channels, columns)}"
    banded = str(job.measure.band.limits_cells).lower()
    if not gradients:
        seam_bytes = groups * 2 * height * rule.state_bytes if strips > 1 else 0
        return Plan(f"sweep_values<{types}, {banded}, {str(strips > 1).lower()}>", lanes, height, strips, seam_bytes)
    return Plan(
        f"sweep_gradients<{types}, {banded}>",
        lanes,
        height,
        strips,
        seam_bytes=groups * strips * height * rule.state_bytes,
        mass_seam_bytes=groups * 2 * height * dtype.itemsize,
        strip_tape_bytes=(height + lanes - 1) * columns * WARP * rule.record_bytes,
    )


def _outline(job: Job, multiprocessors: int, gradients: bool) -> _Outline:
    rule, cost, band = job.measure
    columns = np.sort(job.y.bounds)[:: -max(job.y.size // _LENGTH_SAMPLES, 1)]
    return _Outline(
        cuda_rule(rule, job.x.dtype, gradients),
        cost._replace(scale=1.0),
        type(cost),
        job.x.dtype,
        job.x.channels,
        gradients,
        job.pair_count,
        int(extents(cost, job.x.bounds).sum()) // max(job.x.size, 1),
        tuple(extents(cost, columns).tolist()),
        job.strip_height(0) if band.limits_cells else None,
        multiprocessors * _SCHEDULERS,
    )


@functools.lru_cache(maxsize=256)
def _ranked_shapes(job: _Outline) -> list[tuple[int, int]]:
    """The (lanes, columns) that fit the registers, fastest first."""
    choices = [
        columns for columns in (GRADIENT_COLUMNS if job.gradients else VALUE_COLUMNS) if suits(job.cost, columns)
    ]
    fitting = [columns for columns in choices if _registers(job, columns) <= _COLUMN_REGISTERS] or [choices[0]]
    return sorted(((lanes, columns) for lanes in LANES for columns in fitting), key=lambda shape: _time(job, *shape))


def _registers(job: _Outline, columns: int) -> int:
    per_column = job.rule.registers + (0 if job.band_rows is None else 2)
    registers = columns * per_column + cost_registers(job.cost, job.dtype, job.channels, columns)
    if job.gradients:
        # The way back holds its points of y, their sums, the mass and two rows of records.
        return max(registers, columns * (2 * min(job.channels, 8) + 5) * (job.dtype.itemsize // 4))
    return registers


def _time(job: _Outline, lanes: int, columns: int) -> float:
    """A model in issue slots. It weighs padding and each row's fixed work against having enough warps."""
    width, banded = lanes * columns, job.band_rows is not None
    strips = [-(-extent // width) for extent in job.columns] or [0]
    rows = job.rows if job.band_rows is None else min(job.rows, job.band_rows + width)
    row_slots = columns * (job.rule.slots + banded * _BAND_SLOTS) + _ROW_SLOTS + (max(strips) > 1) * _SEAM_SLOTS
    row_slots += cost_slots(job.cost, job.dtype, job.channels, columns)
    guarded_rows = rows + lanes if banded else 2 * lanes
    # Loading a strip's columns takes about as long as three rows.
    strip_slots = (rows + lanes + 2) * row_slots + guarded_rows * columns * _GUARD_SLOTS
    rounds = max(job.pairs * lanes / WARP / job.schedulers, _WARPS_TO_FILL_A_SCHEDULER)
    return sum(strips) * strip_slots * rounds
