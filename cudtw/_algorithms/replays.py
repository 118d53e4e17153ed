"""A job on padded arrays on a GPU, checked, planned and recorded once for each kind of call.

Python would otherwise take longer than the kernels for all but large batches.
"""

import math
from typing import NamedTuple

import numpy as np

from .._core.batch import Batch
from .._core.job import Layout, Measure, Network, Solver, is_matrix
from .._core.limits import is_allowed
from .._engine.call import Call, require_budget
from .._engine.cuda.arguments import BatchArguments, OverflowArguments, ValidationArguments
from .._engine.cuda.costs import real_name
from .._engine.cuda.engine import CudaEngine, validating_warps
from .._engine.cuda.recording import Recording, placeholder
from .._engine.cuda.runtime import Gpu
from .gradients import Wanted, summing


class Addresses(NamedTuple):
    """In the order that a replay takes them. 0 is for what is not there, or not wanted."""

    workspace: int
    values: int
    x: int  # or the matrices
    poison: int = 0
    x_lengths: int = 0
    in_x: int = 0
    y: int = 0
    y_lengths: int = 0  # or the matrices' widths
    in_y: int = 0
    gamma: int = 0
    parameters: int = 0  # of a network
    in_parameters: int = 0  # float64, (pairs, strips, parameters)


ARRAYS = Addresses(*map(placeholder, range(len(Addresses._fields))))


class Padded(NamedTuple):
    dtype: np.dtype
    x_shape: tuple[int, ...]
    y_shape: tuple[int, ...] | None  # None for matrices
    x_is_full: bool = True  # or it has lengths
    y_is_full: bool = True
    layout: Layout = Layout.PAIRED  # any other has no gradients

    @property
    def is_usable(self) -> bool:
        x, y = self.x_shape, self.y_shape or self.x_shape
        if not all(len(shape) == 3 and min(shape) > 0 and is_allowed(shape, self.y_shape is None) for shape in (x, y)):
            return False
        return x[2] == y[2] and (x[0] == y[0] or self.layout is not Layout.PAIRED)


class Replay(NamedTuple):
    recording: Recording
    shape: tuple[int, ...]  # of the values
    parameter_shape: tuple[int, ...]


def recorded(gpu: Gpu, measure: Measure, padded: Padded, wanted: Wanted, budget: int, clears: bool = True) -> Replay:
    """Without `clears`, a matrix's gradient is written only if it is full and its value finite."""
    (count, rows, channels), engine, recording = padded.x_shape, CudaEngine(gpu), Recording(gpu)
    (y_count, columns, *_), on_matrices = padded.y_shape or (count, channels), is_matrix(measure.cost)
    x = Batch.blank(count, rows, channels, padded.dtype, padded.x_is_full)
    y = Batch.blank(y_count, columns, channels, padded.dtype, padded.y_is_full)
    job = Call(engine, x, y, padded.layout).job(summing(measure) if wanted.parameters else measure)
    if any(wanted):
        require_budget(engine, job, budget)
    sweep = engine.prepare(job, any(wanted), budget, extras=on_matrices and wanted.x)

    arguments, rule = sweep.arguments, measure.rule
    arguments.values, arguments.poison = ARRAYS.values, ARRAYS.poison
    arguments.x = BatchArguments(ARRAYS.x, lengths=None if padded.x_is_full else ARRAYS.x_lengths, room=rows)
    arguments.y = BatchArguments(ARRAYS.y, lengths=None if padded.y_is_full else ARRAYS.y_lengths, room=columns)
    arguments.x.series_count, arguments.y.series_count = count, y_count
    if not on_matrices:
        arguments.x.gradient, arguments.y.gradient = ARRAYS.in_x * wanted.x, ARRAYS.in_y * wanted.y
    elif wanted.x:
        arguments.alignment, arguments.alignment_rows, arguments.alignment_columns = ARRAYS.in_x, rows, columns
        if clears:
            recording.clear(ARRAYS.in_x, math.prod(padded.x_shape) * padded.dtype.itemsize)
    parameter_shape = count, sweep.plan.strips, arguments.parameter_count
    if wanted.parameters:
        arguments.parameter_sums = ARRAYS.in_parameters
        recording.clear(ARRAYS.in_parameters, 8 * math.prod(parameter_shape))

    # The value shows NaN or inf if every point or score reaches it. Other steps, and a static kernel, can go round one.
    may_miss = isinstance(rule, Solver)
    if isinstance(rule, Network):
        arguments.gamma, arguments.network.parameters = ARRAYS.gamma, ARRAYS.parameters
        arguments.infinity_sign = -1 if rule.graph.maximises else 1
        may_miss = job.measure.band.limits_cells or not rule.graph.maximises
    widths, sign = (ARRAYS.y_lengths, arguments.infinity_sign) if on_matrices else (None, 0)
    for side in (arguments.x, arguments.y)[: (2 - on_matrices) * may_miss]:
        starts, lengths = (recording.workspace(8 * side.series_count) for _ in range(2))
        record_measuring(recording, side, channels, padded.dtype, starts, lengths, widths, sign)
        side.lengths = lengths
    recording.sweep(sweep)
    if isinstance(rule, Network):
        checked = OverflowArguments(
            arguments.x, arguments.y, channels, on_matrices, arguments.parameter_count, arguments.network,
            ARRAYS.values, ARRAYS.poison,
        )  # fmt: skip
        recording.launch(f"mark_overflows<{real_name(padded.dtype)}>", count, checked)
    return Replay(recording, job.shape, parameter_shape)


def record_measuring(
    recording: Recording,
    side: BatchArguments,
    channels: int,
    dtype: np.dtype,
    starts: int,
    lengths: int,
    widths: int | None = None,
    infinity_sign: int = 0,
) -> None:
    """`Engine.validate_series` for a padded side, into the arrays at `starts` and `lengths`."""
    count, parts = side.series_count, validating_warps(side.room * channels)
    if parts > 1:
        recording.clear(lengths, 8 * count, 0x7F)
    arguments = ValidationArguments(
        side.points, starts, side.room, side.lengths, 0, widths, infinity_sign, channels, parts, lengths
    )
    recording.launch(f"validate_series<{real_name(dtype)}>", count * parts, arguments)
