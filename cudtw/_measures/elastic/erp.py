"""Edit distance with real penalty (Chen and Ng, 2004)."""

from dataclasses import dataclass

import numpy as np

from ..._algorithms.measure import option
from ..._core.arrays import Array, namespace
from ..._core.batch import Batch
from ..._core.checks import real_number
from ..._core.rule import Rule
from .edits import Editing, EditMin, norms


@dataclass(frozen=True)
class ERP(Editing):
    name = "erp"

    g: float = option(0.0, real_number)

    def rule(self, dtype: np.dtype) -> Rule:
        return EditMin("RealPenalty", (), self._gaps, slots=4, held=1, has_gaps=True)

    def _gaps(self, batch: Batch) -> Array:
        """Each point's, and their running sum. That doubles its reach in each pass, and stops at a series' start."""
        xp, gaps = namespace(batch.points), norms(batch.points - self.g)[:, 0]
        sums, is_whole = gaps.copy(), xp.zeros(len(gaps), bool)
        is_whole[batch.starts] = True
        for reach in (2**power for power in range((batch.longest - 1).bit_length())):
            sums[reach:] += xp.where(is_whole[reach:], 0, sums[:-reach])
            is_whole[reach:] = is_whole[reach:] | is_whole[:-reach]
        return xp.stack([gaps, sums], axis=1).astype(batch.dtype)
