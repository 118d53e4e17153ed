"""The discrete Fréchet distance (Eiter and Mannila, 1994)."""

from dataclasses import dataclass

import numpy as np

from ..._core.arrays import Array
from ..._core.job import Job
from ..._core.rule import Rule, RuleType, Usage
from ..families import Rooted
from ..rules import HardMin


@dataclass(frozen=True)
class _GreatestCost(Rule):
    has_path = takes_slack = never_falls = True

    def as_type(self, usage: Usage) -> RuleType:
        hard = HardMin().as_type(usage)
        return hard._replace(name=f"Frechet<{usage.real}, {hard.name}>")


@dataclass(frozen=True)
class Frechet(Rooted):
    name = "frechet"

    def rule(self, dtype: np.dtype) -> Rule:
        return _GreatestCost()

    def tabulated(self, totals: Array, job: Job) -> Array:
        return np.sqrt(totals, out=totals) if self.is_rooted else totals
