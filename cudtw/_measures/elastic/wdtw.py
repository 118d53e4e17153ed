"""Weighted DTW (Jeong, Jeong and Omitaomu, 2011)."""

from dataclasses import dataclass

import numpy as np

from ..._algorithms.measure import option
from ..._core.arrays import Array
from ..._core.batch import Batch
from ..._core.rule import Rule
from ..families import Rooted, non_negative
from .edits import EditMin

# Of g times a length, by the size of a number. The least weight is e to minus half of that, and a cost needs room too.
_MOST_STEEPNESS = {4: 120, 8: 1200}


@dataclass(frozen=True)
class WDTW(Rooted):
    name, has_average = "wdtw", True

    g: float = option(0.05, non_negative)

    def rule(self, dtype: np.dtype) -> Rule:
        return EditMin(
            "LogisticWeights", (self.g,), self._require_weights, slots=6, held=1, takes_slack=True, never_falls=True
        )

    def cell_weights(self, cells: Array, longer: Array) -> Array:
        return 1 / (1 + np.exp(self.g * (longer / 2 - abs(cells[:, 0] - cells[:, 1]))))

    def _require_weights(self, batch: Batch) -> None:
        if self.g * batch.longest > (most := _MOST_STEEPNESS[batch.dtype.itemsize]):
            raise ValueError(
                f"g={self.g:g} makes the weights underflow {batch.dtype} for series of {batch.longest:,} points. "
                f"Lower it to {0.99 * most / batch.longest:.3g}"
                + (', or pass dtype="float64".' if batch.dtype == np.float32 else ".")
            )
