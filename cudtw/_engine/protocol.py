"""What an engine can do with a job, and the arrays that it fills."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from types import ModuleType
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._core.arrays import Array, namespace
from .._core.batch import Batch
from .._core.job import Job
from .._core.labels import LabelGrid, LabelledFrames
from .._core.rule import Output
from .._core.rungs import Attempt, Cut, Demand, Standing


class Target(NamedTuple):
    """Where the gradients in one side's series go. No two pairs may share rows."""

    points: Array  # (N, d)
    starts: Array  # int64, in the job's shape


class Targets(NamedTuple):
    """Blank arrays that receive the derivatives of each pair's value, times that pair's weight."""

    x: Target | None = None
    y: Target | None = None
    alignment: Array | None = None  # (pairs, rows, columns)
    parameters: Array | None = None  # float64, the job's shape and then `parameter_count`
    weights: Array | None = None  # in the job's shape and type; by default 1

    def named(self) -> dict[str, Any]:
        """All but the two sides, as the fields of a sweep's arguments on either device."""
        named = {"weights": self.weights, "parameter_sums": self.parameters, "alignment": self.alignment}
        if self.alignment is not None:
            named["alignment_rows"], named["alignment_columns"] = self.alignment.shape[1:]
        return named


class Walks(NamedTuple):
    """Where the walks back along paths start, and what they fill."""

    cursors: Array  # int32, (pairs, 3): the row and the column, and that column plus 1; used up
    spans: Array  # int32, (N, 2), zeroed: the first column that a path takes in a row, and the one after its last
    starts: Array  # int64: each pair's first row in the spans

    def named(self) -> dict[str, Any]:
        return {"cursors": self.cursors, "spans": self.spans, "span_starts": self.starts}


def blank_values(xp: ModuleType, job: Job, dtype: np.dtype) -> Array:
    """With the parts that a sweep does not write."""
    values = xp.empty(job.shape + job.parts, dtype)
    if job.sweep.output is Output.PREFIXES:
        values.fill(0 if job.sweep.rule.estimates else np.nan)
        values.reshape(*job.shape, math.prod(job.parts))[..., 0] = 1
    elif job.sweep.output is Output.PREFIX_TABLE:
        values.fill(0)
    elif job.sweep.output in (Output.ENDS, Output.MATCHES, Output.LEAST_END, Output.TABLE, Output.UNLESS_FAR):
        values.fill(np.inf)
    return values


def blank_failures(xp: ModuleType, job: Job) -> Array | None:
    """In which a sweep marks the pairs that have a cost of NaN, if there can be any."""
    return None if job.sweep.cost.kind.formula is None else xp.zeros(job.shape, bool)


def mark_failures(values: Array, failures: Array | None) -> None:
    if failures is not None:
        by_part = failures[(..., *[None] * (values.ndim - failures.ndim))]
        namespace(values).copyto(values, values.dtype.type(np.nan), where=by_part)


class Extents(NamedTuple):
    """What is known of where series end."""

    rooms: int | np.ndarray  # the rows that each takes
    stated: Array | None = None  # lengths
    finds_padding: bool = False  # whether trailing rows of NaN are cut off
    widths: Array | None = None  # int64, for cost matrices: the columns that count
    starts: Array | None = None  # of series that were validated before: then `stated` has their lengths, and no rooms
    infinity_sign: int = 0  # of the infinity that is allowed
    least: float = 0  # a series of smaller values has length 0, and so may one with a long stretch of them


class PathSizes(NamedTuple):
    """Distances, one for each series."""

    step: Array  # the longest
    reach: Array  # from the first point to the farthest
    # The length without small wiggles, as the mean of two estimates that fail on different paths: from the first
    # point to the last by way of the worst other one, and the chord plus twice the longest retreat towards the first.
    detour: Array
    chord: Array  # from the first point to the last
    length: Array  # of all steps together


class Transform(NamedTuple):
    """Makes more of a path visible to its signature: lead-lag, then a time channel, then a basepoint."""

    lead_lag: bool = False
    end_time: float | None = None  # None for no time channel
    basepoint: bool = False

    @property
    def is_identity(self) -> bool:
        return not (self.lead_lag or self.basepoint) and self.end_time is None

    def lengths(self, given: np.ndarray) -> np.ndarray:
        return (2 * given - 1 if self.lead_lag else given) + self.basepoint

    def channels(self, given: int) -> int:
        return given * (1 + self.lead_lag) + (self.end_time is not None)


class Engine(Protocol):
    """A device that sweeps grids. A pair with an unusable series gives NaN, and one with no path +inf.

    A pair that a job's selection leaves out has any value, and leaves its targets alone.
    """

    xp: ModuleType
    gpu: int | None  # its number, or None for the CPU
    block_work: float  # the cells times channels, in float32, of one block of a large matrix
    block_entries: int  # and its most entries
    double_work: int  # of a cell in float64
    small_job_values: int  # up to so many in its series, a paired job leaves most of the device idle
    least_pruned_work: float  # cells times channels, below which pruning takes longer than it can save
    least_pruned_side: int  # likewise, the series on the shorter side of a block
    has_paired_integers: bool  # whether it can run kernels/cuda/twins.cuh

    def cached_values(self) -> int:
        """Of a recording: so many are best taken through several routines at a time."""

    def description(self) -> str:
        """Of the hardware, for a user."""

    def activated(self) -> AbstractContextManager[object]:
        """The context that all other calls, and all work on this engine's arrays, need."""

    def copying(self, way: str) -> AbstractContextManager[object]:
        """`activated`, for a thread that copies "in" or "out" while others sweep. Its work is done when this ends."""

    def delay_copies(self, way: str) -> None:
        """Later copies start only after the work that this thread has asked for. The host does not wait."""

    def milestone(self) -> Callable[[], object]:
        """A function that waits, in any thread, for the work that this one has asked for so far."""

    def put(self, array: Array) -> Array:
        """The array on this device, copied only if it is elsewhere."""

    def validate_series(self, points: Array, extents: Extents) -> tuple[Array, Array]:
        """Starts and lengths. A length is -1 if NaN or inf lies inside the series, or a stated size does not fit."""

    def path_sizes(self, x: Batch, y: Batch) -> Array:
        """The rows of `PathSizes`, in float64, with the series of x and then those of y."""

    def transformed(self, batch: Batch, transform: Transform) -> Batch:
        """With a table of points of its own."""

    def pull_back(self, batch: Batch, transform: Transform, paths: Batch, gradient: Array) -> Array:
        """From a gradient in the transformed `paths` to one in the batch's points. Its series must not overlap."""

    def values(self, job: Job, dtype: np.dtype, budget: int) -> Array:
        """Each pair's value, in an array of the job's shape and parts. In float64 it is as exact as `gradients`'.

        Workspace goes over `budget` only as far as one pair's length demands.
        """

    def least_workspace(self, job: Job) -> int:
        """The smallest budget that `gradients`, or for a path `paths`, can keep to."""

    def gradients(self, job: Job, targets: Targets, budget: int) -> Array:
        """Fill the targets, using at most `budget` bytes of workspace, and return the values in float64.

        A pair whose value is not finite leaves its targets at zero. A triangle fills those of either (x, y) or (y, x).
        """

    def paths(self, job: Job, walks: Walks, budget: int) -> Array:
        """Fill the spans of a paired job within `budget`, and return the values in float64.

        Ties go to the diagonal, and then up. From a cell that no path reaches, the spans mean nothing.
        """

    def run_routine(self, name: str, rows: int, width: int, **fields: Array | int | float) -> None:
        """Runs a type of kernels/routines/ on so many rows of items. The fields are its own, in their order."""

    def sum_runs(self, points: Array, firsts: Array, counts: Array) -> Array:
        """Float64 sums of the runs of points that start at `firsts`. They may overlap, or be empty."""

    def sum_rows(self, rows: Array, weights: Array, limits: np.ndarray) -> Array:
        """Weighted float64 sums of the runs of rows between `limits`, with the same bits every time."""

    def blank_gradient(self, job: Job, side: int) -> Array:
        """A target for a paired job, like that side's points. It is zeroed, unless the sweep will do that."""

    def blank_alignment(self, job: Job, shape: tuple[int, ...]) -> Array:
        """Likewise, as (pairs, *shape)."""

    def blank_pairs(self, job: Job, like: Batch) -> Array:
        """For each pair, `like.longest` points. Those of the pairs that the job takes are zeroed."""

    def add_pairs(self, job: Job, side: int, each: Array, total: Array) -> None:
        """Adds up the gradients that all pairs have for one side's series, in a float64 table like its points."""

    def mark_overflows(self, job: Job, values: Array) -> None:
        """For a network's paired job: makes NaN of the infinite float64 values that need not mean having no path."""

    def label_grid(self, labelled: LabelledFrames) -> LabelGrid: ...

    def label_results(
        self, labelled: LabelledFrames, grid: LabelGrid, totals: Array, gradient: bool
    ) -> tuple[Array, Array]:
        """Each pair's loss in float64, and if it is wanted, the gradient in `log_probs` from the grid's visits."""

    def judge(self, demand: Demand, attempt: Attempt, standing: Standing) -> None:
        """Takes the attempt's values where they are better, and marks the pairs that must go on."""

    def cut_steps(self, batch: Batch, path_lengths: Array) -> Cut:
        """Of float64 paths."""
