"""Longest common subsequence (Vlachos, Kollios and Gunopulos, 2002)."""

from dataclasses import dataclass

import numpy as np

from ..._algorithms.measure import option
from ..._core.arrays import Array, by_pair, namespace
from ..._core.job import Job
from ..._core.rule import Rule
from ..families import non_negative
from .edits import Editing, EditMin, require_countable


@dataclass(frozen=True)
class LCSS(Editing):
    name, takes_cost, divisor = "lcss", True, "shorter"

    epsilon: float = option(1.0, non_negative)

    def rule(self, dtype: np.dtype) -> Rule:
        return EditMin("CommonSubsequence", (self.epsilon,), require_countable, slots=4, has_gaps=True)

    def tabulated(self, totals: Array, job: Job) -> Array:
        xp = namespace(totals)
        shorter = by_pair(xp.minimum(job.x.lengths, job.y.lengths), totals.ndim).astype(totals.dtype)
        return xp.where(totals < np.inf, shorter - totals, totals)
