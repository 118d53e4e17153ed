"""Move-split-merge (Stefan, Athitsos and Das, 2013)."""

from dataclasses import dataclass

import numpy as np

from ..._algorithms.measure import option
from ..._core.cost import CostKind
from ..._core.rule import Rule
from ..families import non_negative
from .edits import Editing, EditMin, rises


@dataclass(frozen=True)
class MSM(Editing):
    name, distance = "msm", CostKind("Difference", "Difference", multiplies=False)
    splits_channels = has_average = means_can_hurt = True

    c: float = option(1.0, non_negative)

    def rule(self, dtype: np.dtype) -> Rule:
        return EditMin("MoveSplitMerge", (self.c,), rises, slots=10, held=2, never_falls=True)
