"""A call's arguments become batches on one engine, and its results go back where the inputs came from."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Array, Series, on_gpu
from .._core.batch import Batch
from .._core.checks import flag
from .._core.job import Layout
from .._core.limits import require_pairs
from .._engine.call import Call, are_tiny, as_budget
from .._engine.cuda import runtime
from .._engine.cuda.lifetimes import Loan
from .._engine.protocol import Engine
from .batches import MatrixKind, as_batch, as_matrices
from .devices import choose_engine, home_engine
from .given import Given, common_dtype
from .per_series import require_keys_in_step
from .series import matched_to, read_collection, read_matrices, read_operand, require_time_before_channels

_NOTHING = nullcontext()


class Options(NamedTuple):
    """The options that every function shares."""

    x_lengths: Any = None
    y_lengths: Any = None
    dtype: Any = None
    device: str | None = None
    n_jobs: int | None = None
    check_finite: bool = True
    memory_budget: int | None = None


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

    def lending(self, engine: Engine, may_wait: bool) -> AbstractContextManager[None]:
        """Around the work on that active engine, which on their GPU reads the arguments where they lie."""
        is_lent = engine.gpu is not None and self.gpu is not None and runtime.recording.get() is None
        return Loan([self.x, self.y], may_wait) if is_lent else _NOTHING

    def scalar(self, value: Array) -> Array:
        return self.array(value.reshape(1))[0]

    def per_pair(self, array: Array) -> Array:
        return self.array(array)[0] if self.is_single else self.array(array)


def paired(
    x: Series, y: Series, options: Options, repeats: int = 1, names: tuple[str, str] = ("x", "y"), point_work: int = 0
) -> AbstractContextManager[tuple[Call, Caller]]:
    return validated(*read_paired(x, y, options, names), Layout.PAIRED, options, repeats, point_work)


def read_paired(
    x: Series, y: Series, options: Options, names: tuple[str, str], streams_y: bool = False
) -> tuple[Given, Given]:
    given_x, given_y = read_operand(x, names[0]), read_operand(y, names[1], streams_y)
    if not (given_x.is_single or given_y.is_single) and given_x.shape[0] != given_y.shape[0]:
        raise ValueError(
            f"{names[0]} and {names[1]} are paired in order, but {names[0]} has {given_x.shape[0]} series and "
            f"{names[1]} has {given_y.shape[0]}. To compare every pair, use the cdist_ or _gram function."
        )
    require_keys_in_step(given_x, given_y)
    given_y = matched_to(given_y, given_x)
    require_time_before_channels(given_x, given_y, options.x_lengths, options.y_lengths)
    return given_x, given_y


def all_pairs(
    X: Series, Y: Series | None, options: Options, repeats: int = 1
) -> AbstractContextManager[tuple[Call, Caller]]:
    given_x, given_y = read_pairs(X, Y, options)
    require_pairs(given_x.shape[0], given_y.shape[0])
    return validated(given_x, given_y, Layout.TRIANGLE if Y is None else Layout.ALL_PAIRS, options, repeats)


def read_pairs(X: Series, Y: Series | None, options: Options) -> tuple[Given, Given]:
    """Without `Y`, one object twice."""
    if Y is None and options.y_lengths is not None:
        raise ValueError("y_lengths was given without Y.")
    given_x = read_collection(X, "X")
    given_y = given_x if Y is None else matched_to(read_collection(Y, "Y"), given_x)
    require_time_before_channels(given_x, given_y, options.x_lengths, options.y_lengths)
    return given_x, given_y


def two_samples(X: Series, Y: Series, options: Options, repeats: int) -> AbstractContextManager[tuple[Call, Caller]]:
    require_second_sample(Y)
    return all_pairs(X, Y, options, repeats)


def require_second_sample(Y: Any) -> None:
    if Y is None:
        raise TypeError("Y must be a second sample of paths, not None.")


def validated(
    given_x: Given, given_y: Given, layout: Layout, options: Options, repeats: float = 1, point_work: int = 0
) -> AbstractContextManager[tuple[Call, Caller]]:
    """For arguments whose channels are matched. The last two guide the choice of device.

    `repeats` is about how many cells will be swept for each pair of points, and `point_work` as many as the CPU could
    sweep in the time that it spends on each point besides.
    """
    caller = Caller(given_x, given_y, common_dtype(options.dtype, given_x, given_y))
    checks = flag(options.check_finite, "check_finite")
    x = as_batch(given_x, caller.dtype, options.x_lengths, checks)
    y = x if given_y is given_x else as_batch(given_y, caller.dtype, options.y_lengths, checks)
    return _on_engine(caller, x, y, layout, options, x.channels * repeats, point_work)


@contextmanager
def opened(caller: Caller, options: Options, work: float) -> Iterator[Engine]:
    """The active engine, for a call that loads its arguments itself."""
    engine = choose_engine(options.device, options.n_jobs, home=caller.gpu, work=work, checks=True)
    with engine.activated(), np.errstate(all="ignore"), caller.lending(engine, True):
        yield engine


def matrices(
    matrix: Any, lengths: Any, options: Options, kind: MatrixKind, repeats: int = 1, sees_every_cell: bool = False
) -> AbstractContextManager[tuple[Call, Caller]]:
    """If the sweep `sees_every_cell`, its values show any NaN, and a GPU is spared a pass over the matrices."""
    given, checks = read_matrices(matrix, kind.name), flag(options.check_finite, "check_finite")
    caller = Caller(given, given, common_dtype(options.dtype, given))
    validate = partial(as_matrices, given, caller.dtype, lengths, checks, kind)
    if not (sees_every_cell and checks and lengths is None):
        return _on_engine(caller, *validate(), Layout.PAIRED, options, repeats)
    with home_engine(given.gpu).activated():
        rows = Batch.full(given.points(caller.dtype).reshape(given.shape))
    return _on_engine(caller, rows, Batch.of_widths(rows, None), Layout.PAIRED, options, repeats, validate=validate)


@contextmanager
def _on_engine(
    caller: Caller,
    x: Batch,
    y: Batch,
    layout: Layout,
    options: Options,
    work_per_cell: float,
    point_work: int = 0,
    validate: Callable[[], object] = bool,
) -> Iterator[tuple[Call, Caller]]:
    if layout is Layout.PAIRED:
        pairs = max(x.size, y.size)
        cells = x.summary.total * y.summary.total * pairs / max(x.size * y.size, 1)
    else:
        cells = x.summary.total * y.summary.total
    work = cells * work_per_cell + (x.summary.total + y.summary.total) * point_work
    checks = bool(options.check_finite)
    engine = choose_engine(options.device, options.n_jobs, home=caller.gpu, work=work, checks=checks)
    # Padding may hold anything, and results that are not finite get an error of their own.
    with engine.activated(), np.errstate(all="ignore"):
        budget, is_tiny = as_budget(options.memory_budget), partial(are_tiny, (x, y))
        call = Call(engine, x, y, layout, checks, budget, is_tiny=is_tiny, validate=validate)
        if engine.gpu is None:
            validate()
        if not caller.x.gpu == caller.y.gpu == engine.gpu:
            call = call.mapped(lambda batch: batch.moved(engine.put))
        with caller.lending(engine, checks):
            yield call, caller
