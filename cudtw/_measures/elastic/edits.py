"""What the edit distances share: the rule of kernels/rules/edit_min.cuh, and the notes that it takes on each point."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from ..._algorithms.measure import option
from ..._core.arrays import Array, namespace
from ..._core.batch import Batch
from ..._core.checks import optional
from ..._core.cost import CostKind, CostSource
from ..._core.graph import Tables
from ..._core.job import Sweep
from ..._core.rule import NO_TABLES, Rule, RuleType, Usage
from ..costs import EUCLIDEAN
from ..families import Warping, non_negative
from ..rules import hard_type

_MOST_SINGLE_COUNT = 2**24


@dataclass(frozen=True)
class EditMin(Rule):
    edit: str  # the name of its struct
    parameters: tuple[float, ...] = field()
    # Of a batch's table of points, as (points, notes), or None. It may also refuse the batch.
    notes: Callable[[Batch], Array | None] = field(compare=False)
    slots: int = 0
    held: int = 0  # the numbers for each column, besides its state
    pays_cost_twice: bool = False
    has_gaps: bool = False
    takes_slack: bool = False
    never_falls: bool = False
    tables: Tables = NO_TABLES

    has_path = True

    def for_series(self, x: Batch, y: Batch) -> Rule:
        of_x = self.notes(x)
        return replace(self, tables=Tables(x_notes=of_x, y_notes=of_x if y is x else self.notes(y)))

    def as_type(self, usage: Usage) -> RuleType:
        name = f"EditMin<{usage.real}, {hard_type(usage, usage.has_signed_costs)}, {self.edit}>"
        numbers = 1 + self.pays_cost_twice
        size, registers = numbers * usage.dtype.itemsize, (numbers + self.held) * usage.words
        return RuleType(name, size, 0, registers, self.slots * usage.words**2, knows_cells=True, vector_registers=4)


@dataclass(frozen=True)
class Editing(Warping):
    """One on the distance between points itself, and not on its square."""

    distance: ClassVar[CostKind] = EUCLIDEAN
    takes_cost: ClassVar[bool] = False  # in place of that distance
    divisor: ClassVar[str | None] = None

    def describe(self, dtype: np.dtype) -> Sweep:
        sweep = super().describe(dtype)._replace(divide_by=self.divisor)
        if self.cost != "sqeuclidean" and not self.takes_cost:
            raise ValueError(f"cost is not an option of metric={self.name!r}.")
        return sweep._replace(cost=CostSource(self.distance)) if self.cost == "sqeuclidean" else sweep

    @property
    def has_negative_costs(self) -> bool:
        return False


@dataclass(frozen=True)
class Matching(Editing):
    """One that counts the pairs of points that are within epsilon of each other."""

    takes_cost = True
    usual_epsilon: ClassVar[float]  # for z-scored series

    epsilon: Any = option(None, optional(non_negative))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.epsilon is None and self.cost == "haversine":
            raise ValueError(
                f'metric={self.name!r} with cost="haversine" needs epsilon in metric_params, as an angle. For places '
                "that match within so many kilometres, that is their number over 6371."
            )
        object.__setattr__(self, "epsilon", self.usual_epsilon if self.epsilon is None else self.epsilon)


def rises(batch: Batch) -> Array:
    """Each point less the one before it in the table. That of a first point is never paid, but must not be NaN."""
    xp, points = namespace(batch.points), batch.points
    steps = points - xp.concatenate([points[:1], points[:-1]])
    return xp.where(xp.isnan(steps), 0, steps)


def norms(points: Array) -> Array:
    """In float64, as (points, 1)."""
    wide = points.astype(np.float64)
    return abs(wide) if points.shape[1] == 1 else np.sqrt((wide * wide).sum(axis=1, keepdims=True))


def require_countable(batch: Batch) -> None:
    if batch.dtype == np.float32 and batch.longest > _MOST_SINGLE_COUNT:
        raise ValueError(
            f"This metric counts points, which float32 does up to {_MOST_SINGLE_COUNT:,}, but a series has "
            f'{batch.longest:,}. Pass dtype="float64".'
        )
