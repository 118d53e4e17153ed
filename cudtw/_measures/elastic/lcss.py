"""Longest common subsequence (Vlachos, Kollios and Gunopulos, 2002)."""

from dataclasses import dataclass

import numpy as np

from ..._core.arrays import Array, by_pair, namespace
from ..._core.job import Job
from ..._core.rule import Rule
from .edits import EditMin, Matching, require_countable


@dataclass(frozen=True)
class LCSS(Matching):
    name, usual_epsilon, divisor = "lcss", 1.0, "shorter"

    def rule(self, dtype: np.dtype) -> Rule:
        return EditMin("CommonSubsequence", (self.epsilon,), require_countable, slots=4, has_gaps=True)

    def tabulated(self, totals: Array, job: Job) -> Array:
        xp = namespace(totals)
        totals -= by_pair(xp.minimum(job.x.lengths, job.y.lengths), totals.ndim)
        return xp.abs(totals, out=totals)
