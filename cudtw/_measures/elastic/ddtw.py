"""Derivative DTW (Keogh and Pazzani, 2001): DTW of the slopes at all points but the first and the last."""

from dataclasses import dataclass

import numpy as np

from ..._core.arrays import namespace
from ..._core.batch import Batch
from ..._core.rule import Rule
from ..._engine.call import Call
from ..families import Rooted
from ..rules import HardMin


@dataclass(frozen=True)
class DDTW(Rooted):
    name, margin, has_gradient = "ddtw", 1, False

    def rule(self, dtype: np.dtype) -> Rule:
        return HardMin()

    def compared(self, call: Call) -> Call:
        for side, batch in enumerate((call.x, call.y)):
            if (short := batch.bounds < 3).any():
                raise ValueError(
                    f"metric='ddtw' needs 3 points for a slope, but {call.series_name(side, short.argmax())} has "
                    f"{batch.bounds[short.argmax()]}."
                )
        return call.mapped(_slopes)


def _slopes(batch: Batch) -> Batch:
    """Each is in the row of the point before its own."""
    before, here, after = batch.points[:-2], batch.points[1:-1], batch.points[2:]
    slopes = namespace(here).zeros(batch.points.shape, batch.dtype)
    slopes[:-2] = ((here - before) + (after - before) / 2) / 2
    return Batch.of(slopes, batch.listed_starts, batch.lengths - 2, batch.bounds - 2, batch.exact)
