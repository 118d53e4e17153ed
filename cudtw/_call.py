"""An open call: batches on one engine, on which a family runs its measures."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ._arrays import Array, by_blocks, namespace, on_gpu, to_host
from ._band import Band
from ._batch import Batch
from ._checks import whole_number
from ._engine import Engine, Extents
from ._job import DEFAULT_MEMORY_BUDGET, Features, Job, Layout, Measure, Network, Output, Selection, Solver, is_matrix

_BLOCK_ENTRIES = 2**22
_FEW_VALUES = 2**13  # are checked sooner on the host


def as_budget(memory_budget: int | None) -> int:
    return DEFAULT_MEMORY_BUDGET if memory_budget is None else whole_number(memory_budget, "memory_budget", least=1)


def require_memory(subject: str, needed: int, budget: int, other_remedy: str = "") -> None:
    if needed > budget:
        raise MemoryError(
            f"{subject} needs {needed:,} bytes ({needed / 2**20:,.1f} MiB) of working memory, "
            f"but memory_budget is {budget:,}. Raise memory_budget{other_remedy}."
        )


class Call(NamedTuple):
    engine: Engine
    x: Batch
    y: Batch
    layout: Layout  # if paired, a batch of one stands against each series of the other
    checks: bool = True
    budget: int = DEFAULT_MEMORY_BUDGET  # bytes of workspace
    origin: tuple[int, int] = (0, 0)  # the numbers of the first series, if this is a tile
    selection: Selection | None = None

    @property
    def dtype(self) -> np.dtype:
        return self.x.dtype

    def mapped(self, change: Callable[[Batch], Batch]) -> "Call":
        x = change(self.x)
        return self._replace(x=x, y=x if self.y is self.x else change(self.y))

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
        return self.mapped(lambda batch: batch if batch.size == count else batch.repeated(count))

    def job(self, measure: Measure) -> Job:
        call, layout = self, self.layout
        if measure.band.radius >= max(self.x.longest, self.y.longest):
            measure = measure._replace(band=Band())
        if (features := measure.features) is not None:
            call = self._replace(x=self._featured(self.x, 0, features), y=self._featured(self.y, 1, features))
        _, x, y, *_ = call.paired_up()
        if layout is Layout.TRIANGLE and not measure.is_symmetric:
            layout = Layout.ALL_PAIRS
        job = Job(measure, x, y, layout, self.selection)
        if measure.band.slope > 0 and x.exact and y.exact and job.pair_count > 0:
            for n, m in _most_unequal_lengths(job):
                measure.band.require_path(n, m, measure.cost.free_tail)
        return job

    def _featured(self, batch: Batch, side: int, features: Features) -> Batch:
        points = by_blocks(partial(features.of, side), batch.dtype, batch.points)
        _, lengths = self.engine.measure_series(points, Extents(0, batch.lengths, starts=batch.starts))
        if self.checks and (outside := to_host(lengths) <= 0).any():
            name = "xy"[side] if self.layout is Layout.PAIRED else "XY"[side]
            number = self.origin[side] + outside.argmax()
            raise ValueError(f"This cost needs {features.domain}, but series {number} of {name} has others.")
        return batch._replace(points=points, lengths=lengths)

    def values(self, measure: Measure, dtype: np.dtype | None = None) -> Array:
        job = self.job(measure)
        values = self.engine.values(job, dtype or self.dtype, self.budget)
        self.require_finite(job, values, dtype)
        return values

    def are_finite(self, values: Array) -> bool:
        """Without a reduction of CuPy's, which takes seconds to compile."""
        if values.size <= _FEW_VALUES:
            return bool(np.isfinite(to_host(values)).all())
        as_series = self.engine.xp.ascontiguousarray(values).reshape(-1, 1)
        return bool(to_host(self.engine.measure_series(as_series, Extents(values.size))[1])[0] > 0)

    def require_finite(self, job: Job, values: Array, dtype: np.dtype | None = None) -> None:
        """Explain a value that is not finite, or will not be in the result's type."""
        if not self.checks:
            return
        values = values.astype(dtype or self.dtype, copy=False)
        if self.are_finite(values):
            return
        finite = self.engine.xp.isfinite(values)
        if isinstance(rule := job.measure.rule, Network) and not _may_overflow(job, rule):
            finite |= values == (-np.inf if rule.graph.maximises else np.inf)  # there is no path
            if finite.all():
                return
        pair = np.unravel_index(int(finite.argmin()), finite.shape)
        job.measure.band.require_path(
            int(job.x.bounds[pair[0]]), int(job.y.bounds[pair[-1]]), job.measure.cost.free_tail
        )
        remedy = f"Scale the {'costs' if is_matrix(job.measure.cost) else 'series'} down"
        remedy += ', or pass dtype="float64".' if self.dtype == np.float32 else "."
        raise OverflowError(f"The result at {self.place_of(pair)} overflows {self.dtype}. {remedy}")

    def place_of(self, pair: tuple[Any, ...]) -> list[int]:
        """In the whole result."""
        return [first + int(index) for first, index in zip(self.origin, pair, strict=False)]

    def against_self_values(
        self,
        measure: Measure,
        combine: Callable[[Array, Array, Array], Array],
        dtype: np.dtype | None = None,
    ) -> Array:
        """`combine(f(x, y), f(x, x), f(y, y))` for each pair, where `f` is computed in `dtype`."""
        cross = self.values(measure, dtype)
        if self.layout is Layout.TRIANGLE:
            of_x = of_y = cross.diagonal().copy()
        else:
            of_x, of_y = (self.with_itself(batch).values(measure, dtype) for batch in (self.x, self.y))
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


def _may_overflow(job: Job, rule: Network) -> bool:
    """Whether a path's total can leave the job's type, by the largest finite inputs."""
    is_given, tables = is_matrix(job.measure.cost), rule.tables
    largest = max(_largest(batch.compacted().points) for batch in (job.x, job.y)[: 2 - is_given])
    cost = largest if is_given else 4 * largest * largest * job.x.channels
    listed = [cells.weights for cells in (tables.starts, tables.ends) if cells is not None]
    weight = max(_largest(each) for each in (1.0, rule.parameters, tables.weights, *listed) if each is not None)
    return (cost + 1) * weight * (job.most_rows + job.most_columns) > float(np.finfo(job.x.dtype).max)


def _largest(numbers: Any) -> float:
    sizes = abs(numbers if on_gpu(numbers) else np.asarray(numbers))
    return float(namespace(sizes).where(sizes < np.inf, sizes, 0).max()) if sizes.size else 0.0


def _most_unequal_lengths(job: Job) -> set[tuple[int, int]]:
    if job.layout is not Layout.PAIRED:
        return {(job.x.longest, job.y.shortest), (job.x.shortest, job.y.longest)}
    ratios = job.x.bounds / job.y.bounds
    return {(int(job.x.bounds[pair]), int(job.y.bounds[pair])) for pair in (ratios.argmin(), ratios.argmax())}


def less_self_values(cross: Array, of_x: Array, of_y: Array) -> Array:
    """The divergence. On the logarithms of a kernel, it is that kernel's normalisation."""
    return cross - (of_x + of_y) / 2


def require_budget(engine: Engine, job: Job, budget: int, besides: int = 0) -> int:
    """The least memory that the job's gradients or paths take, or a refusal if that is over the budget."""
    needed = engine.least_workspace(job) + besides
    remedy = "a narrower band" if job.measure.band.limits_cells else "a band"
    if isinstance(job.measure.rule, Solver):
        remedy = (
            "a lower dyadic_order" if job.measure.cost.row_order + job.measure.cost.column_order else "shorter paths"
        )
    require_memory(
        "This path" if job.measure.output is Output.PATH else "This gradient", needed, budget, f", or use {remedy}"
    )
    return needed
