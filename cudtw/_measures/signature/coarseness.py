"""Whether a fixed scheme's grid is fine enough for its increments and for what cancels, and at which order it is."""

import inspect
import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial

import numpy as np

from ..._core.arrays import FLOAT64, Array, fetched, namespace, unless_usual
from ..._core.job import Layout
from ..._engine.call import Call
from ..._engine.protocol import PathSizes
from .cancellation import (
    LARGEST_ERROR,
    Errors,
    Pairs,
    measured_errors,
    suspects_among,
    swinging_matrices,
    swinging_paths,
)
from .rules import Goursat, PowerSeries, Solver, Truncated
from .scheme import Scheme, increments_of

# A grid is too coarse if a cell's increment z can exceed the first, or side * z^1.5 the second, where the grid has
# side^2 cells: errors add up along it. Up to there, Brownian paths stay within a few percent of the true kernel.
_LARGEST_INCREMENT, _LARGEST_DRIFT = 0.5, 16
_LARGEST_TERM = 0.1  # for a power series: side times the first term that it leaves out of exp(sqrt(z))
_MARGIN = 8  # by which the advice stays below those
_BLOCK_VALUES = 2**22
CHECKING_WORK = 128  # the cells that the CPU could sweep while it sizes up one point

Orders = int | tuple[int, int]
USE_AUTO = "Use the default solver, which checks every pair: leave out solver, dyadic_order, stencil and the like."
_warned: ContextVar[list[str] | None] = ContextVar("warned", default=None)


class CoarseGridWarning(UserWarning):
    """The grid or the type of a signature solver that you named is too coarse: the result may be far from the truth."""


def warn_if_coarse(paths: Call, kernel: Scheme, any_two: bool = False) -> Orders:
    """Returns the dyadic order to use. With `any_two`, it covers each path with itself too."""
    return prepared_warning(paths, kernel, any_two)()


def prepared_warning(paths: Call, kernel: Scheme, any_two: bool = False) -> Callable[[], Orders]:
    """`warn_if_coarse` in two parts. The second seldom needs the GPU, so it can run while that sweeps."""
    if kernel.by_level or kernel.is_auto:
        return partial(_orders, kernel, 0)
    n, m = (batch.longest if batch.exact else int(batch.known_lengths().max(initial=1)) for batch in (paths.x, paths.y))
    if any_two := any_two or kernel.normalize:
        n = m = max(n, m)
    table = None if kernel.cost.is_matrix else fetched(paths.engine.path_sizes(paths.x, paths.y))
    return partial(_warned_orders, paths, kernel, any_two, n, m, table)


def _warned_orders(paths: Call, kernel: Scheme, any_two: bool, n: int, m: int, table: Array | None) -> Orders:
    found: tuple[float, Pairs | None] = 0.0, None  # a bound on the increments, and the pairs whose error is measured

    def is_fine(table: np.ndarray | None) -> bool:
        nonlocal found
        sizes = None if table is None else PathSizes(*table)
        increment = _increment_bound(paths, kernel, sizes, any_two)
        pairs = swinging_matrices(paths) if sizes is None else swinging_paths(paths, kernel, sizes, any_two)
        found = increment, (suspects := suspects_among(pairs, kernel, increment))
        return suspects is None and _lacking_orders(kernel, increment, n, m) == 0

    if table is None:
        is_fine(None)
    elif unless_usual(table, is_fine) is None:
        return _orders(kernel, 0)
    increment, suspects = found
    more = advise(kernel, increment, n, m)
    return _orders(kernel, more or _report(kernel, measured_errors(suspects, kernel), paths.dtype))


def _increment_bound(paths: Call, kernel: Scheme, sizes: PathSizes | None, any_two: bool) -> float:
    """An increment is the inner product of two steps in the static kernel's feature space."""
    if isinstance(kernel.rule, Truncated):
        return 0.0  # its grid has no error, whatever the increments
    if sizes is None:
        return _largest_given_increment(paths)
    squares = kernel.feature_squares(sizes.step, paths.dtype)
    if any_two:
        return float(squares.max(initial=0))
    of_x, of_y = squares[: paths.x.size], squares[paths.x.size :]
    products = of_x * of_y if paths.layout is Layout.PAIRED else of_x.max(initial=0) * of_y
    return math.sqrt(np.fmax.reduce(products, initial=0))


def _largest_given_increment(matrices: Call) -> float:
    rows, columns = matrices.x, matrices.y
    xp, width, largest = namespace(rows.points), rows.channels, 0.0
    room, step = len(rows.points) // max(rows.size, 1), max(_BLOCK_VALUES // width, 1)
    for first in range(0, len(rows.points) - 1, step):
        sizes = abs(increments_of(rows.points[first : first + step + 1]))
        matrix, row = divmod(first + xp.arange(len(sizes)), room)
        counts = (row < rows.lengths[matrix] - 1)[:, None] & (xp.arange(width - 1) < columns.lengths[matrix, None] - 1)
        largest = max(largest, float(xp.where(counts, sizes, 0).max()) if sizes.size else 0)
    return largest


def advise(kernel: Scheme, increment: float, n: int, m: int, grid: str = "grid") -> int:
    """Warns if paths of these lengths with this increment need a finer grid. Returns by how many orders."""
    if more := _lacking_orders(kernel, increment, n, m):
        in_cell = min(increment / kernel.cells_per_point, 1e100)
        _warn(
            f"The {grid} is too coarse for its increments, which can reach {in_cell:.3g} in one cell, so the signature "
            f"kernel may be far off. {USE_AUTO}"
        )
    return more


def _lacking_orders(kernel: Scheme, increment: float, n: int, m: int) -> int:
    in_cell = min(increment / kernel.cells_per_point, 1e100)
    side, more = math.sqrt((n - 1) * (m - 1) * kernel.cells_per_point), 0
    while _excess(kernel.rule, in_cell / 4**more, side * 2**more) > (1 / _MARGIN if more else 1):
        more += 1
    return more


def _report(kernel: Scheme, errors: Errors, dtype: np.dtype) -> int:
    """Warns of errors that were measured. Returns by how many orders the grid must be finer."""
    if not errors.is_beyond_float64 and max(errors.of_rounding, errors.of_grid) <= LARGEST_ERROR / _MARGIN:
        return 0
    more, cause, remedy = 0, str(dtype), USE_AUTO
    if errors.of_grid > LARGEST_ERROR / _MARGIN:
        more, cause = math.ceil(math.log2(errors.of_grid * _MARGIN / LARGEST_ERROR) / kernel.convergence), "The grid"
    elif errors.is_beyond_float64 or dtype == FLOAT64:
        cause, remedy = "float64", "Scale the paths down."
    elif isinstance(kernel.rule, Truncated):
        remedy = 'Use dtype="float64", or scale the paths down.'
    _warn(
        f"{cause} is too coarse for these paths: a signature kernel may be over {LARGEST_ERROR:.0%} off. "
        f"A path that goes far out and comes back magnifies errors. {remedy}"
    )
    return more


def _orders(kernel: Scheme, more: int) -> Orders:
    first, second = (order + more for order in kernel.orders)
    return first if first == second else (first, second)


@contextmanager
def warning_sparingly() -> Iterator[None]:
    """For the blocks of one matrix, which share one warning."""
    token = _warned.set([])
    try:
        yield
    finally:
        _warned.reset(token)


def _warn(message: str) -> None:
    if (warned := _warned.get()) is not None:
        if warned:
            return
        warned.append(message)
    warnings.warn(message, CoarseGridWarning, stacklevel=_levels_to_caller())


def _excess(rule: Solver, increment: float, side: float) -> float:
    """Above 1 if the grid is too coarse."""
    if isinstance(rule, PowerSeries):
        return side * math.prod(math.sqrt(increment) / power for power in range(1, rule.degree + 2)) / _LARGEST_TERM
    return (
        max(increment / _LARGEST_INCREMENT, side * increment**1.5 / _LARGEST_DRIFT) if isinstance(rule, Goursat) else 0
    )


def _levels_to_caller() -> int:
    frame, level = inspect.currentframe(), 0
    while frame is not None and frame.f_globals.get("__name__", "").startswith("cudtw."):
        frame, level = frame.f_back, level + 1
    return level
