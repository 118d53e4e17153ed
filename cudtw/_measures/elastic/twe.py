"""Time warp edit distance (Marteau, 2009)."""

from dataclasses import dataclass

import numpy as np

from ..._algorithms.measure import option
from ..._core.arrays import Array
from ..._core.batch import Batch
from ..._core.rule import Rule
from ..families import non_negative
from .edits import Editing, EditMin, norms, rises


@dataclass(frozen=True)
class TWE(Editing):
    name = "twe"

    nu: float = option(0.001, non_negative)
    lmbda: float = option(1.0, non_negative)

    def rule(self, dtype: np.dtype) -> Rule:
        return EditMin(
            "TimeWarpEdit", (self.nu,), self._deletions, slots=7, held=2, pays_cost_twice=True, never_falls=True
        )

    def _deletions(self, batch: Batch) -> Array:
        return (norms(rises(batch)) + (self.nu + self.lmbda)).astype(batch.dtype)
