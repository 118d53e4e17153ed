"""What an engine is asked to do: a rule and a cost, over pairs of series, inside a band."""

import enum
import math
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from .arrays import Array, namespace
from .band import Band
from .batch import Batch
from .graph import Graph, Tables

DEFAULT_MEMORY_BUDGET = 2 * 2**30

Parameter: TypeAlias = float | Array  # or one float64 on the engine's GPU, which is never read back


# Rules. Each device has one small implementation of each, chosen by type; the fields are its parameters.
class HardMin(NamedTuple):
    penalty: Parameter = 0.0  # added for each step that is not diagonal


class SoftMin(NamedTuple):
    gamma: Parameter
    penalty: Parameter = 0.0


class GlobalAlignment(NamedTuple):
    gamma: float


class Network(NamedTuple):
    """Any recursion that a graph describes. With tables, it takes paired batches only."""

    graph: Graph
    gamma: Parameter
    parameters: tuple[float, ...] | Array = ()  # those after gamma; an array is of float64, on the engine
    tables: Tables = Tables()


class Goursat(NamedTuple):
    """Its cost is a sixth of the cell's increment."""

    stencil: str = "second"
    rescaled: bool = False  # then it cannot overflow, and its value is the kernel's inverse hyperbolic sine

    @property
    def state_size(self) -> int:
        return 2


class Legendre(NamedTuple):
    """The signature kernel to fourth order."""

    estimates: bool = False  # then a pair reports its value, and its error relative to max(1, kernel); no gradient

    @property
    def state_size(self) -> int:
        return 5 + 3 * self.estimates


class PowerSeries(NamedTuple):
    degree: int
    rescaled: bool = False
    one_corner: bool = False  # kernels/rules/power_series.cuh says why
    estimates: bool = False  # as above; it needs `one_corner`

    @property
    def state_size(self) -> int:
        return 2 * self.degree + 4 + self.estimates * (4 * (self.degree // 2) + 9)


class Truncated(NamedTuple):
    depth: int
    order: int

    @property
    def state_size(self) -> int:
        """Each level's total and its rise, and the sums along the row and the column that the next level takes."""
        return 2 * self.depth + 2 * sum(min(level, self.order - 1) for level in range(1, self.depth))


Solver = Goursat | Legendre | PowerSeries | Truncated
Rule = HardMin | SoftMin | GlobalAlignment | Network | Solver


def is_penalised(rule: Rule) -> bool:
    penalty = getattr(rule, "penalty", 0.0)
    return not isinstance(penalty, float) or penalty != 0


def estimates(rule: Rule) -> bool:
    return getattr(rule, "estimates", False)


def takes_double_costs(rule: Rule, exact: bool) -> bool:
    """kernels/costs/pointwise.cuh says why. `exact` is for gradients, and values that must agree with theirs."""
    return isinstance(rule, Network) or (exact and isinstance(rule, SoftMin))


def parameter_count(rule: Rule) -> int:
    """Gamma and the penalty, a cost's scale and 0, or a network's own."""
    return rule.graph.parameter_count if isinstance(rule, Network) else 2


def gamma_range(dtype: np.dtype) -> tuple[float, float]:
    """The smoothing for which a sum over paths has normal numbers as its parameters, with room to work in."""
    tiny = float(np.finfo(dtype).tiny)
    return 2**26 * tiny, 2**-4 / tiny


class Cost(NamedTuple):
    """A source of costs, chosen by type. All have the same fields, so that an engine can pass them on unread."""

    gain: float = 1.0  # multiplies each increment
    scale: Parameter = 1.0
    row_order: int = 0  # of dyadic refinement
    column_order: int = 0
    free_tail: bool = False  # whether the grid has one more row and column, which cost nothing


class Pointwise(Cost):
    """A sum over the channels of two points."""


class SquaredEuclidean(Pointwise): ...


class HalfSquaredEuclidean(Pointwise): ...


class Euclidean(Pointwise): ...


class Manhattan(Pointwise): ...


class NegativeDot(Pointwise): ...


class GivenMatrix(Cost):
    """The points of x are the rows of a matrix, and the length of y is its width. Its gradient is the alignment."""


class Increments(Cost):
    """A cell for each pair of segments."""


class LinearIncrements(Increments):
    """Its gradient is in the steps, each in the row of the point that it leaves."""


class RbfIncrements(Increments):
    """The static kernel is 2 ** (-scale * |a - b|^2). The first parameter's gradient is in that scale."""


class GivenIncrements(Increments):
    """The static kernel is given as GivenMatrix is, and its gradient is the alignment too."""


def is_matrix(cost: Cost) -> bool:
    return isinstance(cost, GivenMatrix | GivenIncrements)


def extent(cost: Cost, length: int, order: int) -> int:
    """The rows or columns that a series of this length gives the grid, or 1 for none."""
    return max((length - 1) << order if isinstance(cost, Increments) else length + cost.free_tail, 1)


class Features(Protocol):
    """A map of each point, after which a cost is one that the engines have. `side` is 0 for x and 1 for y."""

    is_symmetric: bool
    domain: str  # the points that it maps to finite features

    def of(self, side: int, points: Array) -> Array: ...

    def pull_back(self, side: int, points: Array, gradient: Array) -> Array:
        """From a gradient in the features to one in the points."""


class Output(enum.Enum):
    """What each pair reports. Only the first has a gradient, and all but the first two add an axis."""

    VALUE = enum.auto()
    PATH = enum.auto()  # of a hard minimum, for `Engine.paths`
    LEVELS = enum.auto()  # of a truncated kernel, from 0 on
    PREFIXES = enum.auto()  # the kernels of the first 1, 2, ... points of both paths; all paths have one length
    # Of a hard minimum, in float64: the totals where a path may end, along the last row and then up the last column,
    # with the last cell at `Job.reach[1]`, and +inf for what the grid lacks. Then the value. A triangle may leave a
    # pair's mirror image at +inf.
    ENDS = enum.auto()
    MATCHES = enum.auto()  # likewise, with the column where each end's path starts before the value; -1 below row 0


class Slack(NamedTuple):
    """How many points a hard minimum's path may leave out at each end, of one series or the other."""

    x_start: int = 0
    x_end: int = 0
    y_start: int = 0
    y_end: int = 0


class Measure(NamedTuple):
    rule: Rule
    cost: Cost
    band: Band = Band()
    features: Features | None = None  # a job's batches hold them already
    output: Output = Output.VALUE
    slack: Slack = Slack()  # the value stays that of the last cell

    @property
    def is_symmetric(self) -> bool:
        is_square = self.band.is_symmetric and self.cost.row_order == self.cost.column_order
        is_square &= self.slack[:2] == self.slack[2:]
        return is_square and (self.features is None or self.features.is_symmetric)


class Layout(enum.IntEnum):
    PAIRED = 0
    ALL_PAIRS = 1
    TRIANGLE = 2  # all pairs of x with itself, each computed once


class Selection(NamedTuple):
    """Some of a job's pairs."""

    mask: Array  # bool, contiguous, in the job's shape; a triangle's is symmetric
    most: int  # no more are selected. Finding out how many takes a synchronisation.
    is_rare: bool = False  # whether there are most likely none, so that few launches and little memory come first

    def of_block(self, block: tuple[slice, slice]) -> "Selection":
        return self._replace(mask=namespace(self.mask).ascontiguousarray(self.mask[block]))


class Job(NamedTuple):
    measure: Measure
    x: Batch
    y: Batch
    layout: Layout = Layout.PAIRED
    selection: Selection | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.x.size,) if self.layout is Layout.PAIRED else (self.x.size, self.y.size)

    @property
    def parts(self) -> tuple[int, ...]:
        """The shape of what one pair reports."""
        rule = self.measure.rule
        with_error = (2,) * estimates(rule)
        if self.measure.output is Output.PREFIXES:
            return self.x.longest, *with_error
        if self.measure.output in (Output.ENDS, Output.MATCHES):
            return ((sum(self.reach) + 1) * (1 + (self.measure.output is Output.MATCHES)) + 1,)
        return (rule.depth + 1,) if self.measure.output is Output.LEVELS and isinstance(rule, Truncated) else with_error

    @property
    def reach(self) -> tuple[int, int]:
        """How many rows above the last cell, and how many columns before it, a path may end."""
        slack = self.measure.slack
        return min(slack.x_end, self.x.longest - 1), min(slack.y_end, self.y.longest - 1)

    @property
    def pair_count(self) -> int:
        """The most that are swept."""
        return self.layout_pairs if self.selection is None else min(self.selection.most, self.layout_pairs)

    @property
    def layout_pairs(self) -> int:
        return self.x.size * (self.x.size + 1) // 2 if self.layout is Layout.TRIANGLE else math.prod(self.shape)

    @property
    def cell_channels(self) -> int:
        """The channels that one cell's cost is summed over."""
        return 1 if is_matrix(self.measure.cost) else self.x.channels

    @property
    def most_rows(self) -> int:
        return extent(self.measure.cost, self.x.longest, self.measure.cost.row_order)

    @property
    def most_columns(self) -> int:
        return extent(self.measure.cost, self.y.longest, self.measure.cost.column_order)

    def strip_height(self, width: int) -> int:
        """A bound on the rows swept in a strip of `width` columns."""
        x, y, band, tail = self.x, self.y, self.measure.band, self.measure.cost.free_tail
        if not band.limits_cells:
            return self.most_rows
        if self.layout is Layout.PAIRED and x.exact and y.exact:
            return band.strip_height(x.bounds + tail, y.bounds + tail, abs(x.bounds - y.bounds), width)
        gap = max(x.longest - y.shortest, y.longest - x.shortest)
        return band.strip_height(x.longest + tail, y.shortest + tail, gap, width)
