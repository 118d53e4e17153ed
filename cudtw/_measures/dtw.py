"""Dynamic time warping."""

from dataclasses import dataclass

import numpy as np

from .._algorithms.measure import option
from .._core.arrays import Array
from .._core.checks import flag
from .._core.rule import Rule
from .families import Warping
from .rules import HardMin


@dataclass(frozen=True)
class DTW(Warping):
    name = "dtw"

    squared: bool = option(False, flag)

    def rule(self, dtype: np.dtype) -> Rule:
        return HardMin()

    def finish(self, totals: Array) -> Array:
        return np.sqrt(totals) if self.is_rooted else totals

    @property
    def is_rooted(self) -> bool:
        return self.cost == "sqeuclidean" and not self.squared
