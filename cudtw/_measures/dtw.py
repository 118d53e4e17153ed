"""Dynamic time warping."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._algorithms.measure import option
from .._core.checks import choice, optional
from .._core.job import Sweep
from .._core.rule import Rule
from .families import Rooted
from .patterns import StepPattern, as_pattern
from .rules import HardMin


@dataclass(frozen=True)
class DTW(Rooted):
    name = "dtw"

    steps: Any = option(None, optional(as_pattern))
    divide_by: str | None = option(None, optional(choice("n", "m", "n+m", "nm")))

    def rule(self, dtype: np.dtype) -> Rule:
        return HardMin() if self.steps is None else StepPattern.of(self.steps)

    def describe(self, dtype: np.dtype) -> Sweep:
        sweep = super().describe(dtype)
        if isinstance(rule := sweep.rule, StepPattern) and sweep.band.limits_cells:
            sweep = sweep._replace(band=sweep.band._replace(margin=rule.most_skipped))
        return sweep._replace(divide_by=self.divide_by)

    @property
    def has_gradient(self) -> bool:
        return self.steps is None and self.divide_by is None
