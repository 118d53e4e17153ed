"""Edit distance on real sequences (Chen, Özsu and Oria, 2005)."""

from dataclasses import dataclass

import numpy as np

from ..._core.rule import Rule
from .edits import EditMin, Matching, require_countable


@dataclass(frozen=True)
class EDR(Matching):
    name, usual_epsilon, divisor = "edr", 0.25, "longer"

    def rule(self, dtype: np.dtype) -> Rule:
        return EditMin("RealEdits", (self.epsilon,), require_countable, slots=5, held=1, has_gaps=True)
