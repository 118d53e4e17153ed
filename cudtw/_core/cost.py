"""What an engine is told about the cost of a cell."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeAlias

from .arrays import Array
from .rule import Parameter

MOST_COST_PARAMETERS = 32  # as in kernels/common/arguments.cuh
RunRoutine: TypeAlias = Callable[..., None]  # an engine's `run_routine`


class CostKind(NamedTuple):
    name: str  # of its type in kernels/terms/, or else in costs/ of each device
    term: str | None  # what is summed over the channels of two points. With none, the costs are read
    on_segments: bool = False  # whether there is a cell for each pair of segments, and not of points
    is_static: bool = False  # whether those cells are differences of a static kernel on the points
    is_signed: bool = False
    multiplies: bool = True  # so that tiny series underflow
    univariate: "CostKind | None" = None  # a cheaper one that gives the same on one channel
    formula: Any = None  # the expression, if it is one. That takes whole points, and can give NaN
    is_convex: bool = False  # and grows with the difference in each channel, as lower bounds assume
    slots: int = 0  # that such an expression takes to issue, roughly
    looks_up: bool = False  # whether the points of y are letters, which name the columns of a table
    lane_bytes: int = 0  # of a GPU's shared memory, for each column of a lane

    @property
    def is_matrix(self) -> bool:
        """Then the length of y is the matrix's width, and the gradient is the alignment."""
        return self.term is None and not self.looks_up

    @property
    def is_pointwise(self) -> bool:
        return self.term is not None and not self.on_segments


class CostSource(NamedTuple):
    kind: CostKind
    gain: float = 1.0  # multiplies each increment
    scale: Parameter = 1.0
    row_order: int = 0  # of dyadic refinement
    column_order: int = 0
    free_tail: bool = False  # whether the grid has one more row and column, which cost nothing
    parameters: tuple[float, ...] = ()  # of a formula

    def extent(self, length: int, order: int) -> int:
        """The rows or columns that a series of this length gives the grid, or 1 for none."""
        return max((length - 1) << order if self.kind.on_segments else length + self.free_tail, 1)


class Features(Protocol):
    """A map of each point, after which a cost is one that the engines have. `side` is 0 for x and 1 for y."""

    domain: str  # the points that it maps to finite features

    @property
    def is_symmetric(self) -> bool: ...

    def of(self, run: RunRoutine, side: int, points: Array) -> Array: ...

    def pull_back(self, run: RunRoutine, side: int, points: Array, gradient: Array) -> Array:
        """From a gradient in the features to one in the points."""

    def push_forward(self, run: RunRoutine, side: int, points: Array, tangent: Array) -> Array:
        """From a tangent of the points to one of the features."""

    def curvature(self, run: RunRoutine, side: int, points: Array, gradient: Array, tangent: Array) -> Array:
        """The derivative of `pull_back` along a tangent of the points."""
