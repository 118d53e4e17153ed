"""What an engine is asked to do: a rule and a cost, over pairs of series, inside a band."""

import enum
import math
from contextlib import AbstractContextManager
from types import ModuleType
from typing import NamedTuple, Protocol

import numpy as np

from ._arrays import Array
from ._band import Band
from ._batch import Batch

DEFAULT_MEMORY_BUDGET = 2 * 2**30


# Rules. Each device has one small implementation of each, chosen by type; the fields are its parameters.
class HardMin(NamedTuple):
    pass


class SoftMin(NamedTuple):
    unit: float  # a power of two near gamma, in which the exponent of a sum over paths is counted
    depth_per_cost: float  # exp(-cost / gamma) = 2 ** (-cost * depth_per_cost / unit)


class GlobalAlignment(NamedTuple):
    unit: float
    depth_per_cost: float


class Goursat(NamedTuple):
    """Its cost is a sixth of the cell's increment."""


Rule = HardMin | SoftMin | GlobalAlignment | Goursat


def gamma_range(dtype: np.dtype) -> tuple[float, float]:
    """The smoothing for which `path_sum_parameters` are normal numbers, with room to work in."""
    tiny = float(np.finfo(dtype).tiny)
    return 2**26 * tiny, 2**-4 / tiny


def path_sum_parameters(gamma: float, dtype: np.dtype) -> tuple[float, float]:
    unit = min(math.ldexp(0.5, math.frexp(gamma)[1]), 1.0)
    return unit, float(dtype.type(unit / (gamma * math.log(2))))


# Cost sources. All have the same fields, so that an engine can pass them on without knowing which are used.
class SquaredEuclidean(NamedTuple):
    gain: float = 1.0
    scale: float = 1.0
    dyadic_order: int = 0


class LinearIncrements(NamedTuple):
    gain: float  # multiplies each increment
    scale: float = 1.0
    dyadic_order: int = 0


class RbfIncrements(NamedTuple):
    gain: float
    scale: float  # the static kernel is 2 ** (-scale * |a - b|^2)
    dyadic_order: int = 0


Cost = SquaredEuclidean | LinearIncrements | RbfIncrements


def extent(cost: Cost, length: int) -> int:
    """The rows or columns that a series of this length gives the grid, or 1 for none."""
    return max(length if isinstance(cost, SquaredEuclidean) else (length - 1) << cost.dyadic_order, 1)


class Measure(NamedTuple):
    rule: Rule
    cost: Cost
    band: Band = Band()


class Layout(enum.IntEnum):
    PAIRED = 0
    ALL_PAIRS = 1
    TRIANGLE = 2  # all pairs of x with itself, each computed once


class Job(NamedTuple):
    measure: Measure
    x: Batch
    y: Batch
    layout: Layout = Layout.PAIRED

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.x.size,) if self.layout is Layout.PAIRED else (self.x.size, self.y.size)

    @property
    def pair_count(self) -> int:
        return self.x.size * (self.x.size + 1) // 2 if self.layout is Layout.TRIANGLE else math.prod(self.shape)

    @property
    def most_rows(self) -> int:
        return extent(self.measure.cost, self.x.longest)

    @property
    def most_columns(self) -> int:
        return extent(self.measure.cost, self.y.longest)

    def strip_height(self, width: int) -> int:
        """A bound on the rows swept in a strip of `width` columns."""
        x, y, band = self.x, self.y, self.measure.band
        if not band.limits_cells:
            return self.most_rows
        if self.layout is Layout.PAIRED and x.exact and y.exact:
            return band.strip_height(x.bounds, y.bounds, abs(x.bounds - y.bounds), width)
        return band.strip_height(x.longest, y.shortest, max(x.longest - y.shortest, y.longest - x.shortest), width)


class Targets(NamedTuple):
    """Zeroed arrays that receive the derivatives of a paired job. No two pairs may share a series of `x` or `y`."""

    x: Batch | None = None
    y: Batch | None = None
    alignment: Array | None = None  # (pairs, rows, columns)


class Engine(Protocol):
    """A device that sweeps grids. A pair with an unusable series gives NaN, and one with no path +inf."""

    xp: ModuleType
    gpu: int | None  # its number, or None for the CPU

    def activated(self) -> AbstractContextManager[object]:
        """The context that all other calls, and all work on this engine's arrays, need."""

    def put(self, array: Array) -> Array:
        """The array on this device, copied only if it is elsewhere."""

    def measure_series(self, points: Array, rooms: int | np.ndarray, stated: Array | None) -> tuple[Array, Array]:
        """The starts and lengths of series that take `rooms` rows each.

        A length is as stated, or else the room less the NaN padding. It is -1 if the series is not finite.
        """

    def values(self, job: Job, dtype: np.dtype) -> Array:
        """Each pair's value, in an array of the job's shape."""

    def least_workspace(self, job: Job) -> int:
        """The smallest budget that `gradients` can keep to."""

    def gradients(self, job: Job, targets: Targets, budget: int) -> Array:
        """Fill the targets, using at most `budget` bytes of workspace, and return the values in float64."""

    def sum_rows(self, rows: Array, weights: Array, limits: np.ndarray) -> Array:
        """Weighted float64 sums of the runs of rows between `limits`, with the same bits every time."""
