"""The door: a call's arguments become batches on one engine, and its results go back where the inputs came from."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ._arrays import Array, Series, namespace, on_gpu, to_host
from ._band import Band
from ._batch import Batch
from ._checks import flag, whole_number
from ._costs import by_blocks
from ._devices import choose_engine, home_engine
from ._job import DEFAULT_MEMORY_BUDGET, Engine, Extents, Features, Job, Layout, Measure, Network, is_matrix
from ._limits import require_pairs
from ._measuring import MatrixKind, as_batch, as_matrices
from ._reading import Given, common_dtype, read_collection, read_matrices, read_operand

_BLOCK_ENTRIES = 2**22
_FEW_VALUES = 2**13  # are checked sooner on the host


class Options(NamedTuple):
    """The options that every function shares."""

    x_lengths: Any = None
    y_lengths: Any = None
    dtype: Any = None
    device: str | None = None
    n_jobs: int | None = None
    check_finite: bool = True
    memory_budget: int | None = None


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

    def job(self, measure: Measure) -> Job:
        call, layout = self, self.layout
        if measure.band.radius >= max(self.x.longest, self.y.longest):
            measure = measure._replace(band=Band())
        if (features := measure.features) is not None:
            call = self._replace(x=self._featured(self.x, 0, features), y=self._featured(self.y, 1, features))
        _, x, y, *_ = call.paired_up()
        if layout is Layout.TRIANGLE and not measure.is_symmetric:
            layout = Layout.ALL_PAIRS
        job = Job(measure, x, y, layout)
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


class Caller(NamedTuple):
    """What the results must look like."""

    x: Given
    y: Given
    dtype: np.dtype

    @property
    def gpu(self) -> int | None:
        return self.y.gpu if self.x.gpu is None else self.x.gpu

    @property
    def is_single(self) -> bool:
        return self.x.is_single and self.y.is_single

    def array(self, array: Array) -> Array:
        return self.moved(array.astype(self.dtype, copy=False))

    def moved(self, array: Array) -> Array:
        """The array on the device that the inputs came from."""
        if on_gpu(array) and array.device.id == self.gpu:
            return array
        engine = home_engine(self.gpu)
        with engine.activated():
            return engine.put(array)

    def gradients(self, in_x: Array, in_y: Array) -> tuple[Array, Array]:
        """Shaped like the arguments. If those are one, so is its gradient, and the second is None."""
        if self.y is self.x:
            return self.x.shaped_like(self.array(in_x + in_y)), None
        return self.x.shaped_like(self.array(in_x)), self.y.shaped_like(self.array(in_y))

    def scalar(self, value: Array) -> Array:
        return self.array(value.reshape(1))[0]

    def per_pair(self, array: Array) -> Array:
        return self.array(array)[0] if self.is_single else self.array(array)


def paired(
    x: Series, y: Series, options: Options, repeats: int = 1, names: tuple[str, str] = ("x", "y"), point_work: int = 0
) -> AbstractContextManager[tuple[Call, Caller]]:
    given_x, given_y = map(read_operand, (x, y), names)
    if not (given_x.is_single or given_y.is_single) and given_x.shape[0] != given_y.shape[0]:
        raise ValueError(
            f"{names[0]} and {names[1]} are paired in order, but {names[0]} has {given_x.shape[0]} series and "
            f"{names[1]} has {given_y.shape[0]}. To compare every pair, use the cdist_ or _gram function."
        )
    return opened(given_x, given_y, Layout.PAIRED, options, repeats, point_work)


def all_pairs(
    X: Series, Y: Series | None, options: Options, repeats: int = 1
) -> AbstractContextManager[tuple[Call, Caller]]:
    given_x, given_y = read_pairs(X, Y, options)
    require_pairs(given_x.shape[0], given_y.shape[0])
    return opened(given_x, given_y, Layout.TRIANGLE if Y is None else Layout.ALL_PAIRS, options, repeats)


def read_pairs(X: Series, Y: Series | None, options: Options) -> tuple[Given, Given]:
    """Without `Y`, one object twice."""
    if Y is None and options.y_lengths is not None:
        raise ValueError("y_lengths was given without Y.")
    given_x = read_collection(X, "X")
    return given_x, given_x if Y is None else read_collection(Y, "Y")


def two_samples(X: Series, Y: Series, options: Options, repeats: int) -> AbstractContextManager[tuple[Call, Caller]]:
    require_second_sample(Y)
    return all_pairs(X, Y, options, repeats)


def require_second_sample(Y: Any) -> None:
    if Y is None:
        raise TypeError("Y must be a second sample of paths, not None.")


def opened(
    given_x: Given, given_y: Given, layout: Layout, options: Options, repeats: float = 1, point_work: int = 0
) -> AbstractContextManager[tuple[Call, Caller]]:
    """The last two guide the choice of device.

    `repeats` is about how many cells will be swept for each pair of points, and `point_work` as many as the CPU could
    sweep in the time that it spends on each point besides.
    """
    require_same_channels(given_x.name, given_x.shape[2], given_y.name, given_y.shape[2])
    caller = Caller(given_x, given_y, common_dtype(options.dtype, given_x, given_y))
    checks = flag(options.check_finite, "check_finite")
    x = as_batch(given_x, caller.dtype, options.x_lengths, checks)
    y = x if given_y is given_x else as_batch(given_y, caller.dtype, options.y_lengths, checks)
    return _on_engine(caller, x, y, layout, options, x.channels * repeats, point_work)


def matrices(
    matrix: Any, lengths: Any, options: Options, kind: MatrixKind, repeats: int = 1
) -> AbstractContextManager[tuple[Call, Caller]]:
    given = read_matrices(matrix, kind.name)
    caller = Caller(given, given, common_dtype(options.dtype, given))
    rows, columns = as_matrices(given, caller.dtype, lengths, flag(options.check_finite, "check_finite"), kind)
    return _on_engine(caller, rows, columns, Layout.PAIRED, options, repeats)


def require_same_channels(x_name: str, x_channels: int, y_name: str, y_channels: int) -> None:
    if x_channels != y_channels:
        raise ValueError(
            f"{x_name} has {x_channels} channels, but {y_name} has {y_channels}. Channels come "
            "last: bring (n, d, T) data with .transpose(0, 2, 1), and a batch of univariate series as (n, T, 1)."
        )


@contextmanager
def _on_engine(
    caller: Caller, x: Batch, y: Batch, layout: Layout, options: Options, work_per_cell: float, point_work: int = 0
) -> Iterator[tuple[Call, Caller]]:
    if layout is Layout.PAIRED:
        cells, pairs = float(np.sum(x.bounds * y.bounds, dtype=float)), max(x.size, y.size)
    else:
        cells, pairs = x.summary.total * y.summary.total, x.size * y.size
    work, besides = cells * work_per_cell, (x.summary.total + y.summary.total) * point_work
    engine = choose_engine(options.device, options.n_jobs, home=caller.gpu, work=work, pairs=pairs, besides=besides)
    # Padding may hold anything, and results that are not finite get an error of their own.
    with engine.activated(), np.errstate(all="ignore"):
        call = Call(engine, x, y, layout, bool(options.check_finite), as_budget(options.memory_budget))
        if not caller.x.gpu == caller.y.gpu == engine.gpu:
            call = call.mapped(lambda batch: batch.moved(engine.put))
        yield call, caller
