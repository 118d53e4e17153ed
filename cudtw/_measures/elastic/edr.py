"""Edit distance on real sequences (Chen, Özsu and Oria, 2005)."""

from dataclasses import dataclass

import numpy as np

from ..._algorithms.measure import option
from ..._core.rule import Rule
from ..families import non_negative
from .edits import Editing, EditMin, require_countable


@dataclass(frozen=True)
class EDR(Editing):
    name, takes_cost, divisor = "edr", True, "longer"

    epsilon: float = option(0.25, non_negative)

    def rule(self, dtype: np.dtype) -> Rule:
        return EditMin("RealEdits", (self.epsilon,), require_countable, slots=5, held=1, has_gaps=True)
