"""What measures have in common. Most new ones are a `Warping` with a rule of their own."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._algorithms.losses import DIVISORS, Loss
from .._algorithms.measure import Measure, Symmetry, option
from .._algorithms.totals import least_totals
from .._core.arrays import FLOAT64, Array
from .._core.band import Band
from .._core.checks import choice, flag, is_sequence, optional, real_number, whole_number
from .._core.job import Slack, Sweep
from .._core.limits import MAX_LENGTH
from .._core.rule import Rule, gamma_range
from .._engine.call import Call
from .costs import as_cost, cost_source

SlackOption = int | tuple[int, int, int, int]
non_negative = partial(real_number, least=0)
_SLOTS_OF_A_CELL = 8  # of DTW, for each channel, as far as sizing a block goes


def _as_slack(slack: Any, name: str) -> tuple[int, ...]:
    if is_sequence(slack) and len(slack) != len(Slack._fields):
        raise ValueError(f"slack must be one whole number, or four: {', '.join(Slack._fields)}. It is {slack!r}.")
    each = slack if is_sequence(slack) else [slack] * len(Slack._fields)
    return tuple(min(whole_number(points, name, least=0), MAX_LENGTH) for points in each)


@dataclass(frozen=True)
class Banded(Measure):
    sakoe_chiba_radius: int | None = option(None, optional(partial(whole_number, least=0)))
    itakura_max_slope: float | None = option(None, optional(partial(real_number, least=1, most=MAX_LENGTH)))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sakoe_chiba_radius is not None and self.itakura_max_slope is not None:
            raise ValueError("Give one band, sakoe_chiba_radius or itakura_max_slope, not both.")

    @cached_property
    def band(self) -> Band:
        radius = self.sakoe_chiba_radius
        return Band(-1 if radius is None else min(radius, MAX_LENGTH), self.itakura_max_slope or 0.0)


@dataclass(frozen=True)
class OnPoints(Banded):
    """A rule, on a cost between the points of two series."""

    cost: Any = option("sqeuclidean", as_cost)

    def rule(self, dtype: np.dtype) -> Rule:
        raise NotImplementedError

    def describe(self, dtype: np.dtype) -> Sweep:
        cost, features = cost_source(self.cost)
        return Sweep(self.rule(dtype), cost, self.band, features)

    @cached_property
    def work(self) -> int:
        return 1 + self.sweep(FLOAT64).cost.kind.slots // _SLOTS_OF_A_CELL


@dataclass(frozen=True)
class Warping(OnPoints):
    """The least total over all paths."""

    slack: Any = option(0, _as_slack)
    independent_channels: bool = option(False, flag)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.band.slope > 0 and any(self.slack):
            raise ValueError("slack cannot go with itakura_max_slope, which pins both ends. Use sakoe_chiba_radius.")

    def describe(self, dtype: np.dtype) -> Sweep:
        if any(self.slack) and not self.rule(dtype).takes_slack:
            raise ValueError(f"slack is not an option of metric={self.name!r}.")
        return super().describe(dtype)._replace(slack=Slack(*self.slack))

    def totals(self, call: Call) -> Array:
        return least_totals(self.compared(call), self.sweep(call.dtype), self.splits_channels)

    def for_paths(self) -> Measure:
        return self if self.sweep(FLOAT64).rule.has_path else super().for_paths()

    @cached_property
    def is_prunable(self) -> bool:
        # A formula's NaN is an error, wherever it lies.
        rule, cost, *_, slack, divisor = self.sweep(FLOAT64)
        return rule.never_falls and not (any(slack) or divisor or cost.kind.formula or self.has_negative_costs)

    @property
    def has_gradient(self) -> bool:
        return self.sweep(FLOAT64).rule.sums_costs


@dataclass(frozen=True)
class Rooted(Warping):
    """One that is the root of its total under the default cost."""

    squared: bool = option(False, flag)

    def finish(self, totals: Array) -> Array:
        return np.sqrt(totals) if self.is_rooted else totals

    def cutoff_for(self, distances: Any, dtype: np.dtype) -> Any:
        # With room for the rounding of the root.
        eps, tiny = float(np.finfo(dtype).eps), float(np.finfo(dtype).tiny)
        return distances * distances * (1 + 4 * eps) + tiny if self.is_rooted else distances

    @property
    def is_rooted(self) -> bool:
        return self.cost == "sqeuclidean" and not self.squared


@dataclass(frozen=True)
class Smooth(OnPoints):
    """One that takes all paths into account, and so has a gradient."""

    gamma: float = option(1.0, non_negative)
    divergence: bool = option(False, flag)
    divide_by: str | None = option(None, optional(choice(*DIVISORS)))

    is_smooth = True

    def loss(self, call: Call) -> Loss:
        if call.engine.gpu is None and call.learnt.smoothing is not None:
            smoothing(call.learnt.smoothing, "gamma", call.dtype)  # on a GPU, a bad one gives NaN
        return Loss(super().loss(call).sweep, self.divergence, self.divide_by)

    def as_distance(self) -> Measure:
        return replace(self, divergence=True)

    @property
    def symmetry(self) -> Symmetry:
        return super().symmetry if self.divide_by in (None, "nm") else Symmetry.NONE


def smoothing(gamma: Any, name: str, dtype: np.dtype) -> float:
    """0, or within the range of this type."""
    least, most = gamma_range(dtype)
    return (gamma := real_number(gamma, name, least=0, most=most)) and max(gamma, least)


def usable_penalty(given: Any, dtype: np.dtype) -> float:
    most = gamma_range(dtype)[1]
    return real_number(given, "warp_penalty", least=-most, most=most)
