"""Whether a grid is fine enough for its increments, and the dyadic order at which it would be."""

import inspect
import math
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np

from .._arrays import Array, namespace, to_host
from .._batch import Batch
from .._call import Call
from .._job import GivenIncrements, Goursat, Layout, PowerSeries, Solver, Truncated
from .kernel import MAX_DYADIC_ORDER, SignatureKernel

# A grid is too coarse if a cell's increment z can exceed the first, or side * z^1.5 the second, where the grid has
# side^2 cells: errors add up along it. Up to there, Brownian paths stay within a few percent of the true kernel.
_LARGEST_INCREMENT, _LARGEST_DRIFT = 0.5, 16
_LARGEST_TERM = 0.1  # for a power series: side times the first term that it leaves out of exp(sqrt(z))
_MARGIN = 8  # by which the advice stays below those
_BLOCK_VALUES = 2**22


class CoarseGridWarning(UserWarning):
    """A signature kernel's grid is too coarse for its increments, so the result may be far from the true kernel."""


def warn_if_coarse(paths: Call, kernel: SignatureKernel, any_two: bool = False) -> int | tuple[int, int]:
    """Returns the dyadic order to use. With `any_two`, it covers each path with itself too."""
    return prepared_warning(paths, kernel, any_two)()


def prepared_warning(
    paths: Call, kernel: SignatureKernel, any_two: bool = False
) -> Callable[[], int | tuple[int, int]]:
    """`warn_if_coarse` in two parts. The second needs no GPU, so it can run while that sweeps."""
    n, m = (batch.longest if batch.exact else int(batch.known_lengths().max(initial=1)) for batch in (paths.x, paths.y))
    if any_two := any_two or kernel.normalize:
        n = m = max(n, m)
    if isinstance(kernel.rule, Truncated):
        return partial(advise, kernel, 0.0, n, m)
    if kernel.cost is GivenIncrements:
        return partial(advise, kernel, _largest_given_increment(paths.x, paths.y), n, m)
    squares = to_host(paths.engine.longest_steps(paths.x, paths.y))
    return lambda: advise(kernel, _increment_bound(paths, kernel, squares, any_two), n, m)


def _increment_bound(paths: Call, kernel: SignatureKernel, squares: np.ndarray, any_two: bool) -> float:
    """An increment is the inner product of two steps in the static kernel's feature space."""
    squares = kernel.feature_distances(squares, paths.dtype)
    if any_two:
        return float(squares.max(initial=0))
    of_x, of_y = squares[: paths.x.size], squares[paths.x.size :]
    products = of_x * of_y if paths.layout is Layout.PAIRED else of_x.max(initial=0) * of_y
    return math.sqrt(np.fmax.reduce(products, initial=0))


def increments_of(static: Array) -> Array:
    """Over the last two axes."""
    along_rows = static[..., 1:] - static[..., :-1]
    return along_rows[..., 1:, :] - along_rows[..., :-1, :]


def _largest_given_increment(rows: Batch, columns: Batch) -> float:
    xp, width, largest = namespace(rows.points), rows.channels, 0.0
    room, step = len(rows.points) // max(rows.size, 1), max(_BLOCK_VALUES // width, 1)
    for first in range(0, len(rows.points) - 1, step):
        sizes = abs(increments_of(rows.points[first : first + step + 1]))
        matrix, row = divmod(first + xp.arange(len(sizes)), room)
        counts = (row < rows.lengths[matrix] - 1)[:, None] & (xp.arange(width - 1) < columns.lengths[matrix, None] - 1)
        largest = max(largest, float(xp.where(counts, sizes, 0).max()) if sizes.size else 0)
    return largest


def advise(
    kernel: SignatureKernel, increment: float, n: int, m: int, name: str = "dyadic_order"
) -> int | tuple[int, int]:
    """Warns if paths of these lengths with this increment need a finer grid. Returns the dyadic order to use."""
    in_cell, side = (
        min(increment / kernel.cells_per_point, 1e100),
        math.sqrt((n - 1) * (m - 1) * kernel.cells_per_point),
    )
    more = 0
    while _excess(kernel.rule, in_cell / 4**more, side * 2**more) > (1 / _MARGIN if more else 1):
        more += 1
    first, second = (order + more for order in kernel.orders)
    advised = first if first == second else (first, second)
    if more > 0:
        degree = ", or a higher degree" if isinstance(kernel.rule, PowerSeries) else ""
        remedy = f"Use {name}={advised}{degree}, or scale the paths down."
        if max(first, second) > MAX_DYADIC_ORDER:
            remedy = f"It would take {name}={advised}, and the limit is {MAX_DYADIC_ORDER}: scale the paths down."
        warnings.warn(
            f"The grid is too coarse for its increments, which can reach {in_cell:.3g} in one cell, so the signature "
            f"kernel may be far off. {remedy}",
            CoarseGridWarning,
            stacklevel=_levels_to_caller(),
        )
    return advised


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
