"""Chooses how a job is cut up: lanes for a pair, columns for a lane, and the workspace that follows.

A plan depends on the job and the device's fixed properties alone, so a call gives the same bits every time.
"""

import functools
from typing import NamedTuple

import numpy as np

from .._job import Cost, Job, extent
from .catalogue import CudaRule, cost_name, cost_registers, cost_slots, cuda_rule, suits
from .runtime import WARP

LANES = (4, 8, 16, 32)
# Few shapes, so that few kernels get compiled. The lanes are chosen at run time.
VALUE_COLUMNS = (2, 4, 8, 12, 16, 20, 24, 32)
GRADIENT_COLUMNS = (2, 4, 8)

_COLUMN_REGISTERS = 104  # with the fixed ones, this leaves three warps to each scheduler
_LIGHT_REGISTERS = 84  # up to here, the inner loop still fits when a fourth is demanded
_SCHEDULERS = 4
_WARPS_TO_FILL_A_SCHEDULER = 3
# Issue slots for each row, and for each column of a row.
_ROW_SLOTS, _SEAM_SLOTS, _ROW_SUM_SLOTS = 12, 24, 200
_GUARD_SLOTS, _BAND_SLOTS = 2, 4


class Shape(NamedTuple):
    lanes: int
    columns: int
    kernel: str  # to be formatted with `seams`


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
    mean_x_length: int
    y_lengths: tuple[int, ...]
    band_rows: int | None  # about the rows of a band in one column
    schedulers: int


def plan_values(job: Job, multiprocessors: int) -> Plan:
    outline = _outline(job, multiprocessors, gradients=False)
    return _plan(job, outline, _ranked_shapes(outline)[0])


def plan_gradients(job: Job, multiprocessors: int, budget: int) -> Plan:
    """The fastest plan of which at least one warp fits the budget."""
    outline = _outline(job, multiprocessors, gradients=True)
    plans = (_plan(job, outline, shape) for shape in _ranked_shapes(outline))
    return next(plan for plan in plans if plan.warp_bytes(taped_strips=1) <= budget)


def least_workspace(job: Job, multiprocessors: int) -> int:
    """For one pair at a time, which takes a whole warp."""
    outline = _outline(job, multiprocessors, gradients=True)
    shapes = (shape for shape in _ranked_shapes(outline) if shape.lanes == LANES[-1])
    return min(_plan(job, outline, shape).warp_bytes(taped_strips=1) for shape in shapes)


def _plan(job: Job, outline: _Outline, shape: Shape) -> Plan:
    width, groups, rule = shape.lanes * shape.columns, WARP // shape.lanes, outline.rule
    height, strips = job.strip_height(width), -(-job.most_columns // width)
    kernel = shape.kernel.format(seams=str(strips > 1).lower())
    if not outline.gradients:
        return Plan(kernel, shape.lanes, height, strips, groups * 2 * height * rule.state_bytes if strips > 1 else 0)
    return Plan(
        kernel,
        shape.lanes,
        height,
        strips,
        seam_bytes=groups * strips * height * rule.state_bytes,
        mass_seam_bytes=groups * 2 * height * outline.dtype.itemsize,
        strip_tape_bytes=(height + shape.lanes - 1) * shape.columns * WARP * rule.record_bytes,
    )


def _outline(job: Job, multiprocessors: int, gradients: bool) -> _Outline:
    (rule, cost, band), dtype = job.measure, job.x.dtype
    return _Outline(
        cuda_rule(rule, dtype, gradients),
        type(cost)(1.0, 1.0, cost.dyadic_order),
        type(cost),
        dtype,
        job.x.channels,
        gradients,
        job.pair_count,
        job.x.summary.total // max(job.x.size, 1),
        job.y.summary.typical,
        job.strip_height(0) if band.limits_cells else None,
        multiprocessors * _SCHEDULERS,
    )


@functools.lru_cache(maxsize=256)
def _ranked_shapes(job: _Outline) -> list[Shape]:
    """The shapes that fit the registers, fastest first."""
    choices = [count for count in (GRADIENT_COLUMNS if job.gradients else VALUE_COLUMNS) if suits(job.cost, count)]
    fitting = [columns for columns in choices if _registers(job, columns) <= _COLUMN_REGISTERS] or choices[:1]
    shapes = [Shape(lanes, columns, _kernel(job, columns)) for lanes in LANES for columns in fitting]
    return sorted(shapes, key=lambda shape: _time(job, shape.lanes, shape.columns))


def _kernel(job: _Outline, columns: int) -> str:
    types = f"{job.rule.name}, {cost_name(job.cost, job.dtype, job.channels, columns)}"
    banded = str(job.band_rows is not None).lower()
    is_light = job.dtype == np.float32 and _registers(job, columns) <= _LIGHT_REGISTERS
    warps = 4 * _SCHEDULERS if is_light else 1
    if job.gradients:
        return f"sweep_gradients<{types}, {banded}, {warps}>"
    return f"sweep_values<{types}, {banded}, {{seams}}, {warps}>"


def _registers(job: _Outline, columns: int) -> int:
    per_column = job.rule.registers + (0 if job.band_rows is None else 2)
    registers = columns * per_column + cost_registers(job.cost, job.dtype, job.channels, columns)
    if job.gradients:
        # The way back holds its points of y, their sums, the mass and two rows of records.
        return max(
            registers, (columns * (2 * min(job.channels, 8) + 5) + 3 * min(job.channels, 8)) * (job.dtype.itemsize // 4)
        )
    return registers


def _time(job: _Outline, lanes: int, columns: int) -> float:
    """A model in issue slots. It weighs padding and each row's fixed work against having enough warps."""
    width, banded = lanes * columns, job.band_rows is not None
    strips = [-(-extent(job.cost, length) // width) for length in job.y_lengths]
    rows = extent(job.cost, job.mean_x_length)
    if job.band_rows is not None:
        rows = min(rows, job.band_rows + width)
    row_slots = _ROW_SLOTS + (max(strips) > 1) * _SEAM_SLOTS + columns * (job.rule.slots + banded * _BAND_SLOTS)
    row_slots += cost_slots(job.cost, job.dtype, job.channels, columns)
    if job.gradients:
        # Each group of a warp adds its rows' sums to memory of its own.
        row_slots += _ROW_SUM_SLOTS * WARP // lanes
    # Loading a strip's columns takes about as long as three rows.
    strip_slots = (rows + lanes + 2) * row_slots + 2 * lanes * columns * _GUARD_SLOTS
    rounds = max(job.pairs * lanes / WARP / job.schedulers, _WARPS_TO_FILL_A_SCHEDULER)
    return sum(strips) * strip_slots * rounds
