"""An open call: batches on one engine, on which a family runs its measures."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from .._core.arrays import FLOAT64, Array, by_blocks, most_marked, to_host, unless_usual
from .._core.band import Band
from .._core.batch import Batch
from .._core.checks import whole_number
from .._core.cost import Features
from .._core.job import DEFAULT_MEMORY_BUDGET, Cutoffs, Job, Layout, Selection, Spread, Sweep
from .._core.rule import Output
from .protocol import Engine, Extents

NAN_COST = (
    "cost gives NaN for some of the points, as 0 / 0 does, or sqrt, log or asin outside its domain. "
    "Guard that part of the expression with fmin, fmax or ?:."
)
_BLOCK_ENTRIES = 2**22
_FEW_VALUES = 2**13  # are checked sooner on the host
_SMALL_RESULT = 1e-8  # tiny series give no more, even by a cost that is not squared


def as_budget(memory_budget: int | None) -> int:
    return DEFAULT_MEMORY_BUDGET if memory_budget is None else whole_number(memory_budget, "memory_budget", least=1)


def require_memory(subject: str, needed: int, budget: int, other_remedy: str = "") -> None:
    if needed > budget:
        raise MemoryError(
            f"{subject} needs {needed:,} bytes ({needed / 2**20:,.1f} MiB) of working memory, "
            f"but memory_budget is {budget:,}. Raise memory_budget{other_remedy}."
        )


class Learnt(NamedTuple):
    """Arrays on the engine that stand in for a measure's own numbers. A GPU's are never read back."""

    smoothing: Array = None  # a float64 scalar, for gamma, the temperature or rbf_scale
    penalty: Array = None  # likewise for warp_penalty, or a vector for all of a graph's other parameters
    cells: Array = None  # the weights of each cell's steps


class Call(NamedTuple):
    engine: Engine
    x: Batch
    y: Batch
    layout: Layout  # if paired, a batch of one stands against each series of the other
    checks: bool = True
    budget: int = DEFAULT_MEMORY_BUDGET  # bytes of workspace
    origin: tuple[int, int] = (0, 0)  # the numbers of the first series, if this is a block
    selection: Selection | None = None
    is_tiny: Callable[[], bool] = bool  # `are_tiny`, of the whole arguments
    validate: Callable[[], object] = bool  # inputs whose validation was put off until a result is not finite
    spread: Spread | None = None
    learnt: Learnt = Learnt()
    is_training: bool = False  # then a value must agree with its gradient's, and an overflow gives NaN
    cutoffs: Cutoffs | None = None  # beyond which a pair may be abandoned

    @property
    def dtype(self) -> np.dtype:
        return self.x.dtype

    @property
    def matrix_shape(self) -> tuple[int, int]:
        """Of each pair, if x holds matrices."""
        return len(self.x.points) // max(self.x.size, 1), self.x.channels

    def mapped(self, change: Callable[[Batch], Batch]) -> "Call":
        x = change(self.x)
        return self._replace(x=x, y=x if self.y is self.x else change(self.y))

    def widened(self) -> "Call":
        return self.mapped(lambda batch: batch.astype(FLOAT64))

    def paired_up(self) -> "Call":
        """With a series that stands against a whole batch repeated."""
        x, y = self.x, self.y
        if self.layout is not Layout.PAIRED or x.size == y.size:
            return self
        return (
            self._replace(x=x.take(np.zeros(y.size, int)))
            if x.size == 1
            else self._replace(y=y.take(np.zeros(x.size, int)))
        )

    def with_copies(self) -> "Call":
        """Likewise, but each with points of its own, so that it can have a gradient of its own."""
        count = self.y.size if self.x.size == 1 else self.x.size
        if self.x.size == self.y.size:
            return self
        return self.mapped(lambda batch: batch if batch.size == count else batch.repeated(count))

    def job(self, sweep: Sweep) -> Job:
        call, layout = self, self.layout
        if sweep.band.radius >= max(self.x.longest, self.y.longest):
            sweep = sweep._replace(band=Band())
        if (features := sweep.features) is not None:
            call = self._replace(x=self._featured(self.x, 0, features), y=self._featured(self.y, 1, features))
        x, y = call.paired_up()[1:3]
        if (cheaper := sweep.cost.kind.univariate) is not None and x.channels == 1:
            sweep = sweep._replace(cost=sweep.cost._replace(kind=cheaper))
        if (rule := sweep.rule.for_series(x, y)) is not sweep.rule:
            sweep = sweep._replace(rule=rule)
        if layout is Layout.TRIANGLE and not sweep.is_symmetric:
            layout = Layout.ALL_PAIRS
        if self.cutoffs is not None:
            sweep = sweep._replace(output=Output.UNLESS_FAR)
        job = Job(sweep, x, y, layout, self.selection, self.spread, self.cutoffs)
        if sweep.band.slope > 0 and x.exact and y.exact and job.pair_count > 0:
            for n, m in _most_unequal_lengths(job):
                sweep.band.require_path(n, m, sweep.cost.free_tail)
        return job

    def _featured(self, batch: Batch, side: int, features: Features) -> Batch:
        points = by_blocks(partial(features.of, self.engine.run_routine, side), batch.dtype, batch.points)
        extents = Extents(batch.room, batch.listed_lengths, starts=batch.listed_starts)
        _, lengths = self.engine.validate_series(points, extents)
        if self.checks and (found := unless_usual(lengths, lambda each: each.min(initial=1) > 0)) is not None:
            series = self.series_name(side, (found <= 0).argmax())
            raise ValueError(f"This cost needs {features.domain}, but {series} has others.")
        return batch._replace(points=points).with_lengths(lengths)

    def values(self, sweep: Sweep, dtype: np.dtype | None = None) -> Array:
        """Wide totals are in float64, where a total that is too large for the call's type is still no infinity."""
        job = self.job(sweep)
        wide = FLOAT64 if sweep.rule.has_wide_totals else dtype
        values = self.engine.values(job, wide or self.dtype, self.budget)
        self.require_finite(job, values, dtype)
        return values

    def are_finite(self, values: Array) -> bool:
        return self._size_of(values) >= 0

    def _size_of(self, values: Array) -> int:
        """Negative unless they are finite, and 0 if all may be small. CuPy's reductions compile for seconds."""
        summary, size_of = values, cast(Any, _size_of_values)
        if values.size > _FEW_VALUES:
            as_series = self.engine.xp.ascontiguousarray(values).reshape(-1, 1)
            summary, size_of = (
                self.engine.validate_series(as_series, Extents(values.size, least=_SMALL_RESULT))[1],
                np.ndarray.item,
            )
        return 1 if (found := unless_usual(summary, lambda each: size_of(each) > 0)) is None else size_of(found)

    def require_finite(self, job: Job, values: Array, dtype: np.dtype | None = None) -> None:
        """Explain a value that is not finite, or will not be in the result's type, or has underflowed."""
        if not self.checks:
            return
        if (size := self._size_of(results := values.astype(dtype or self.dtype, copy=False))) == 0:
            self.require_no_underflow(job.sweep)
        if size >= 0:
            return
        self.validate()
        finite = self.engine.xp.isfinite(results)
        if (sign := job.sweep.rule.infinity_sign) and job.layout is Layout.PAIRED:
            self.engine.mark_overflows(job, values)
            finite |= values == sign * np.inf  # there is no path
            if finite.all():
                return
        pair = np.unravel_index(int(finite.argmin()), finite.shape)
        (n, m), cost = (int(job.x.bounds[pair[0]]), int(job.y.bounds[pair[-1]])), job.sweep.cost
        job.sweep.band.require_path(n, m, cost.free_tail)
        subject, overflows = f"The result at {self.place_of(pair)}", f"overflows {self.dtype}"
        if cost.kind.formula is not None and np.isnan(values[pair]):
            raise ValueError(f"{subject} is NaN: {NAN_COST}")
        if job.sweep.rule.may_lack_path:
            raise ValueError(
                f"{subject} is infinite: these steps leave no path between series of lengths {n} and {m}, unless its "
                f"total {overflows}. Use other steps, a wider band or slack, or resample the series."
            )
        if cost.kind.formula is not None:
            raise OverflowError(f"{subject} is infinite: cost forbids a cell of every path, or the total {overflows}.")
        remedy = self._remedy(f"Scale the {'costs' if cost.kind.is_matrix else 'series'} down")
        raise OverflowError(f"{subject} {overflows}. {remedy}")

    def require_no_underflow(self, sweep: Sweep) -> None:
        if sweep.cost.kind.is_pointwise and sweep.cost.kind.multiplies and sweep.features is None and self.is_tiny():
            raise OverflowError(
                f"Every value of the series is below {_least_scale(self.dtype):.0e}, so their costs underflow "
                f"{self.dtype}. {self._remedy('Scale the series up')}"
            )

    def _remedy(self, scaling: str) -> str:
        return scaling + (', or pass dtype="float64".' if self.dtype == np.float32 else ".")

    def series_name(self, side: int, number: Any) -> str:
        return f"series {self.origin[side] + number} of {('xy' if self.layout is Layout.PAIRED else 'XY')[side]}"

    def place_of(self, pair: tuple[Any, ...]) -> list[int]:
        """In the whole result."""
        return [first + int(index) for first, index in zip(self.origin, pair, strict=False)]

    def with_self_values(self, sweep: Sweep, dtype: np.dtype | None = None) -> tuple[Array, Array, Array]:
        """`f(x, y)` for each pair, and `f(x, x)` and `f(y, y)` for each series, computed in `dtype`."""
        cross = self.values(sweep, dtype)
        if self.layout is Layout.TRIANGLE:
            return cross, (own := cross.diagonal().copy()), own
        return cross, self.with_itself(self.x).values(sweep, dtype), self.with_itself(self.y).values(sweep, dtype)

    def combined(self, combine: Callable[..., Array], cross: Array, of_x: Array, of_y: Array) -> Array:
        """Those three, for each pair. A matrix is overwritten."""
        if self.layout is Layout.PAIRED:
            return combine(cross, of_x, of_y)
        # A few rows at a time, so that temporaries stay small beside a large matrix.
        rows = max(_BLOCK_ENTRIES // max(self.y.size, 1), 1)
        for first in range(0, self.x.size, rows):
            block = slice(first, first + rows)
            cross[block] = combine(cross[block], of_x[block, None], of_y)
        return cross

    def cotangent(self, weights: Array) -> Array:
        """One weight for each of all pairs, on the engine."""
        if weights.shape != (shape := (self.x.size, self.y.size)):
            raise ValueError(f"cotangent must have shape {shape}, one entry for each pair, but has {weights.shape}.")
        weights = self.engine.put(weights).astype(self.dtype, copy=False)
        if self.checks and not np.isfinite(weights).all():
            raise ValueError(f"cotangent contains NaN or inf (as {self.dtype}).")
        return weights

    def with_itself(self, batch: Batch) -> "Call":
        return self._replace(x=batch, y=batch, layout=Layout.PAIRED, origin=(self.origin[batch is not self.x],) * 2)

    def square(self, batch: Batch) -> "Call":
        return self._replace(x=batch, y=batch, layout=Layout.TRIANGLE)


def _size_of_values(values: np.ndarray) -> int:
    largest = float(np.abs(values).max(initial=0))
    return largest >= _SMALL_RESULT if largest < math.inf else -1


def selected(mask: Array, may_wait: bool, is_rare: bool = False) -> Selection | None:
    """None if the mask is known to be empty."""
    if not may_wait:
        return Selection(mask, mask.size, is_rare)
    return Selection(mask, most) if (most := most_marked(mask)) > 0 else None


def are_tiny(batches: Iterable[Batch]) -> bool:
    """Whether their values, which are not all 0, are so small that products of two underflow."""
    largest = 0.0
    for batch in batches:
        for whole in (False, True):  # the first points mostly settle it
            points = batch.compacted().points if whole else batch.points[batch.starts]
            # On the host, since a GPU reads subnormal numbers as 0.
            if (largest := max(largest, float(np.abs(to_host(points)).max(initial=0)))) >= _least_scale(batch.dtype):
                return False
    return largest > 0


def _least_scale(dtype: np.dtype) -> float:
    """At which differences of a thousandth of it still have squares."""
    return 2**10 * math.sqrt(np.finfo(dtype).tiny)


def _most_unequal_lengths(job: Job) -> set[tuple[int, int]]:
    if job.layout is not Layout.PAIRED:
        return {(job.x.longest, job.y.shortest), (job.x.shortest, job.y.longest)}
    ratios = job.x.bounds / job.y.bounds
    return {(int(job.x.bounds[pair]), int(job.y.bounds[pair])) for pair in (ratios.argmin(), ratios.argmax())}


def require_budget(engine: Engine, job: Job, budget: int, besides: int = 0) -> int:
    """The least memory that the job's gradients or paths take, or a refusal if that is over the budget."""
    needed = engine.least_workspace(job) + besides
    remedy = "a narrower band" if job.sweep.band.limits_cells else "a band"
    if job.sweep.cost.kind.on_segments:
        remedy = "a lower dyadic_order" if job.sweep.cost.row_order + job.sweep.cost.column_order else "shorter paths"
    if job.sweep.cost.kind.looks_up:
        remedy = "shorter sequences"
    require_memory(
        "This path" if job.sweep.output is Output.PATH else "This gradient", needed, budget, f", or use {remedy}"
    )
    return needed
