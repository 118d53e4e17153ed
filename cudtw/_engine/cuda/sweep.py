"""Records the launches of one job. Their arguments have names here, such as "x.points", and addresses only later."""

import enum
from dataclasses import replace
from typing import Any

from ..._core.arrays import FLOAT64
from ..._core.job import Job, Sweep
from ..._core.rule import NO_TABLES, real_name
from ..arguments import fill_request, set_field, table_fields
from . import in_turn, pipeline
from .arguments import BlankArguments, ListArguments, OverflowArguments, SweepArguments
from .launches import Recording, placeholder
from .packing import pack
from .plan import plan_gradients, plan_values
from .runtime import WARP, Gpu, Strided
from .tracing import Tracing

_INDEX_BYTES = 8
_OF_A_SIDE = "points", "starts", "lengths", "room", "order", "gradient", "gradient_starts"
_USUAL_ARGUMENTS = "values", "values_are_double", "mask", *(f"{side}.{name}" for side in "xy" for name in _OF_A_SIDE)
_PARAMETERS = ("gamma", 1.0, "gamma"), ("penalty", 1.0, "penalty"), ("parameters", (), "rule.parameters")


class Task(enum.IntEnum):
    VALUES = enum.auto()  # and paths
    EXACT_VALUES = enum.auto()
    GRADIENTS = enum.auto()
    OVERFLOWS = enum.auto()  # of values that a sweep has left


def without_parameter_arrays(sweep: Sweep) -> tuple[Sweep, dict[str, Any]]:
    """A hashable sweep that takes the same kernels, and the arguments that stand in for its numbers."""
    rule: Any = sweep.rule
    named: dict[str, Any] = {}
    for name, stand_in, argument in _PARAMETERS:
        if not isinstance(value := getattr(rule, name), (float, tuple)):
            named[argument], rule = value, replace(rule, **{name: stand_in})
    if (tables := rule.tables) is not NO_TABLES:
        rule = replace(rule, tables=NO_TABLES)
        named |= table_fields(tables)
    if not isinstance(sweep.cost.scale, float):
        named["cost_scale"], sweep = sweep.cost.scale, sweep._replace(cost=sweep.cost._replace(scale=1.0))
    return sweep if rule is sweep.rule else sweep._replace(rule=rule), named


def record_sweep(
    gpu: Gpu, job: Job, task: Task, budget: int, others: tuple[str, ...], kinds: tuple[Any, ...]
) -> Recording:
    """For a job without arrays. Each of the usual arguments, and then of these others, is None, a number or an
    Ellipsis, which stands for an array. The launch takes the addresses of those.
    """
    given = {name: kind for name, kind in zip((*_USUAL_ARGUMENTS, *others), kinds, strict=True) if kind is not None}
    arrays = [name for name, kind in given.items() if kind is ...]
    recording, arguments = Tracing(gpu, len(arrays)), _arguments(job)
    named = given | {name: placeholder(buffer) for buffer, name in enumerate(arrays)}
    mask, is_covered = named.pop("mask", None), named.pop("covers_alignment", False)
    for path, value in named.items():
        set_field(arguments, path, value)
    real = real_name(job.x.dtype)
    if task is Task.OVERFLOWS:
        overflows = OverflowArguments(arguments, job.sweep.cost.kind.is_matrix)
        recording.launch(f"mark_overflows<{real}>", job.pair_count, overflows)
        return recording

    if task is Task.GRADIENTS:
        plan = plan_gradients(job, gpu.properties, budget, extras="alignment" in named or "parameter_sums" in named)
    else:
        plan = plan_values(job, gpu.properties, task is Task.EXACT_VALUES, budget)
    for name in ("lanes", "width", "most_rows", "height", "strips", "tape_steps"):
        setattr(arguments, name, getattr(plan, name))
    recording.cycles = plan.time
    if "parameter_sums" in named:
        by_strip = recording.zeros((*job.shape, plan.strips, arguments.parameter_count))
        arguments.parameter_sums = recording.address(by_strip)
    if plan.packing:
        pack(recording, job, plan.packing, arguments)
    if mask is not None:
        recording.clear(listed := recording.scratch(_INDEX_BYTES * (1 + job.pair_count)), _INDEX_BYTES)
        listing = ListArguments(arguments, mask, listed, job.pair_count)
        listing.job.pair_count, arguments.listed = job.layout_pairs, listed
        recording.launch("list_pairs<unsigned long long>", -(-job.layout_pairs // WARP), listing)
    (pipeline if plan.launch_pairs > 0 else in_turn).launch(recording, plan, arguments)
    if "parameter_sums" in named:
        sums = Strided.dense((*job.shape, arguments.parameter_count), FLOAT64)
        recording.deliver(by_strip.sum(axis=-2), arrays.index("parameter_sums"), sums)
    if is_covered:  # but for the pairs that had no backward pass
        size = arguments.alignment_rows * arguments.alignment_columns
        blank = BlankArguments(arguments.values, job.pair_count, size, arguments.alignment)
        recording.launch(f"clear_selected<{real}, double>", job.pair_count, blank)
    return recording


def _arguments(job: Job) -> SweepArguments:
    arguments = SweepArguments()
    fill_request(arguments, job)
    arguments.x.series_count, arguments.y.series_count = job.x.size, job.y.size
    return arguments
