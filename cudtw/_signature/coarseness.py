"""Whether a grid is fine enough for its increments, and the dyadic order at which it would be."""

import inspect
import math
import warnings

import numpy as np

from .._arrays import Array, namespace, to_host
from .._batch import Batch
from .._call import Call
from .._job import GivenIncrements, Goursat, Layout, PowerSeries, RbfIncrements
from .kernel import MAX_DYADIC_ORDER, SignatureKernel

# For finite differences, the increments of a cell that get a warning, and that its advice aims at.
_COARSE, _FINE = 0.5, 1 / 16
# For a power series, the same of the first term that it leaves out.
_COARSE_TERM, _FINE_TERM = 1e-2, 1e-4
_BLOCK_VALUES = 2**22


class CoarseGridWarning(UserWarning):
    """A signature kernel's grid is too coarse for its increments, so the result may be far from the true kernel."""


def warn_if_coarse(paths: Call, kernel: SignatureKernel, any_two: bool = False) -> int | tuple[int, int]:
    """Returns the dyadic order to use. With `any_two`, it covers each path with itself too."""
    if not isinstance(kernel.rule, Goursat | PowerSeries):
        return advise(kernel, 0.0)
    if kernel.cost is GivenIncrements:
        return advise(kernel, _largest_given_increment(paths.x, paths.y))
    return advise(kernel, _increment_bound(paths, kernel, any_two or kernel.normalize))


def _increment_bound(paths: Call, kernel: SignatureKernel, any_two: bool) -> float:
    """An increment is the inner product of two steps in the static kernel's feature space."""
    on_device = [
        paths.engine.longest_steps(batch) for batch in ((paths.x,) if paths.y is paths.x else (paths.x, paths.y))
    ]
    squares = [to_host(each) for each in on_device]
    if kernel.cost is RbfIncrements:
        squares = [-2 * np.expm1(-each / kernel.rbf_scale) for each in squares]
    of_x, of_y = np.sqrt(squares[0]), np.sqrt(squares[-1])
    if any_two:
        return float(max(of_x.max(initial=0), of_y.max(initial=0)) ** 2)
    if paths.layout is Layout.PAIRED:
        return float(np.nan_to_num(of_x * of_y).max(initial=0))
    return float(np.nan_to_num(of_x.max(initial=0) * of_y.max(initial=0)))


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


def advise(kernel: SignatureKernel, increment: float, name: str = "dyadic_order") -> int | tuple[int, int]:
    """Warns if cells with this increment are too coarse. Returns the dyadic order to use."""
    rule, (first, second), in_cell = kernel.rule, kernel.orders, increment / kernel.cells_per_point
    coarse, fine = (_COARSE, _FINE) if isinstance(rule, Goursat) else (math.inf, math.inf)
    if isinstance(rule, PowerSeries):
        power = rule.degree + 1
        coarse, fine = ((term * math.factorial(power) ** 2) ** (1 / power) for term in (_COARSE_TERM, _FINE_TERM))
    if not in_cell > coarse:
        return first if first == second else (first, second)
    more = math.ceil(math.log2(min(in_cell / fine, 1e300)) / 2)
    advised = first + more if first == second else (first + more, second + more)
    degree = ", or a higher degree" if isinstance(rule, PowerSeries) else ""
    remedy = f"Use {name}={advised}{degree}, or scale the paths down."
    if max(first, second) + more > MAX_DYADIC_ORDER:
        remedy = f"It would take {name}={advised}, and the limit is {MAX_DYADIC_ORDER}: scale the paths down."
    warnings.warn(
        f"The grid is too coarse for its increments, which can reach {in_cell:.3g} in one cell, so the signature "
        f"kernel may be far off. {remedy}",
        CoarseGridWarning,
        stacklevel=_levels_to_caller(),
    )
    return advised


def _levels_to_caller() -> int:
    frame, level = inspect.currentframe(), 0
    while frame is not None and frame.f_globals.get("__name__", "").startswith("cudtw."):
        frame, level = frame.f_back, level + 1
    return level
