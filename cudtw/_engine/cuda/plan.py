"""Chooses how a job is cut up: the schedule, lanes for a pair, columns for a lane, and the workspace that follows.

A plan depends on the job and the device's fixed properties alone, so a call gives the same bits every time.
"""

import functools
import itertools
from collections.abc import Iterator

from ..._core.job import DEFAULT_MEMORY_BUDGET, Job
from ..._core.rule import Output
from . import in_turn, pipeline
from .blueprint import Plan
from .outline import Outline
from .runtime import Properties

SCHEDULES = (in_turn.plans, pipeline.plans)
LANES = (1, 2, 4, 8, 16, 32)
# Few shapes, so that few kernels get compiled. The lanes are chosen at run time.
VALUE_COLUMNS = (2, 4, 8, 12, 16, 20, 24, 32)
GRADIENT_COLUMNS = (2, 4, 6, 8, 10)
PATH_COLUMNS = (4, 8, 16)
HEAVY_COLUMNS = (1, 2, 4)

_COLUMN_REGISTERS = 160  # with the fixed ones, this leaves two warps to each scheduler
_RECORDING_REGISTERS = 16  # more, if the backward pass sweeps forward too
_MOST_COLUMN_REGISTERS = 200  # a last resort, because wider strips leave fewer seams to keep as checkpoints
_RARE_SHARE = 2**-12  # of its time that a rare selection is charged
_RARE_BUDGET = 2**29  # that it makes do with, unless that is far slower
_STEP_WORD_BITS = 32  # as in kernels/cuda/paths.cuh
_SPILLING = 3  # times as slow


def plan_values(job: Job, gpu: Properties, exact: bool = False, budget: int = DEFAULT_MEMORY_BUDGET) -> Plan:
    """Of paths too. A value is never refused: the least that it takes is in proportion to its length."""
    outline = _without_gradients(job, gpu, exact)
    return _fastest(outline, max(budget, _least_bytes(outline)))


def plan_gradients(job: Job, gpu: Properties, budget: int, extras: bool = False) -> Plan:
    """The budget must be at least `least_workspace`."""
    return _fastest(Outline.of(job, gpu, _widths(GRADIENT_COLUMNS + HEAVY_COLUMNS), True, True, extras), budget)


@functools.lru_cache(maxsize=256)
def least_workspace(job: Job, gpu: Properties) -> int:
    if job.sweep.output is Output.PATH:
        return _least_bytes(_without_gradients(job, gpu, False))
    return _least_bytes(Outline.of(job, gpu, _widths(GRADIENT_COLUMNS + HEAVY_COLUMNS), True, True, False))


def _without_gradients(job: Job, gpu: Properties, exact: bool) -> Outline:
    return Outline.of(job, gpu, _widths(VALUE_COLUMNS + HEAVY_COLUMNS), False, exact, False)


def _widths(column_counts: tuple[int, ...]) -> Iterator[int]:
    yield from sorted({lanes * columns for lanes in LANES for columns in column_counts})


@functools.lru_cache(maxsize=256)
def _fastest(job: Outline, budget: int) -> Plan:
    if not job.is_rare:
        return min(_fitting(job, budget), key=lambda plan: plan.time)
    # A rare selection always pays for its launches and its memory, but seldom for its pairs.
    prices = (
        (plan.launch_time + job.memory_cycles(size) + _RARE_SHARE * plan.time, plan)
        for size in (min(budget, _RARE_BUDGET), budget)
        for plan in _fitting(job, size)
    )
    return min(prices, key=lambda priced: priced[0])[1]


def _fitting(job: Outline, budget: int) -> Iterator[Plan]:
    return (plan for plan in _plans(job, budget) if plan.least_bytes <= budget)


@functools.lru_cache(maxsize=256)
def _least_bytes(job: Outline) -> int:
    return min(plan.least_bytes for plan in _plans(job, DEFAULT_MEMORY_BUDGET))


def _plans(job: Outline, budget: int) -> Iterator[Plan]:
    for variant in job.variants():
        yield from _shapes(variant, budget)


def _shapes(job: Outline, budget: int) -> Iterator[Plan]:
    counts = HEAVY_COLUMNS if job.rule.is_heavy else GRADIENT_COLUMNS if job.gradients else VALUE_COLUMNS
    counts = PATH_COLUMNS if job.paths else counts
    most = min(job.rule.most_columns, _STEP_WORD_BITS // job.rule.step_bits) if job.paths else job.rule.most_columns
    choices = [count for count in counts if job.cost.suits(count) and count <= most]
    for columns, lanes, schedule in itertools.product(choices, LANES, SCHEDULES):
        for plan in schedule(job, lanes, columns, budget):
            records_again = plan.strip_checkpoints > 0
            registers = job.registers(columns) + records_again * _RECORDING_REGISTERS
            if columns == choices[0] or registers <= _COLUMN_REGISTERS:
                yield plan
            elif records_again and job.registers(columns) <= _MOST_COLUMN_REGISTERS:
                yield plan._replace(time=plan.time * _SPILLING)
