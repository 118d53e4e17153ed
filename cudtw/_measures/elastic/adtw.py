"""Amerced DTW (Herrmann and Webb, 2023): each step that is not diagonal pays a penalty."""

from dataclasses import dataclass

import numpy as np

from ..._algorithms.measure import option
from ..._core.rule import Rule
from ..families import Rooted, non_negative, usable_penalty
from ..rules import HardMin


@dataclass(frozen=True)
class ADTW(Rooted):
    name = "adtw"

    warp_penalty: float = option(1.0, non_negative)

    def rule(self, dtype: np.dtype) -> Rule:
        return HardMin(usable_penalty(self.warp_penalty, dtype))
