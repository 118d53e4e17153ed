"""The global alignment kernel."""

import math
from dataclasses import dataclass

import numpy as np

from .._algorithms.divergence import divergences, less_self_values
from .._algorithms.measure import Kind, option
from .._core.arrays import FLOAT64, Array, unless_usual
from .._core.checks import flag, positive_number
from .._core.cost import CostSource
from .._core.job import Sweep
from .._core.rule import gamma_range
from .._engine.call import Call
from .costs import SQUARED_EUCLIDEAN
from .families import Banded
from .rules import GlobalAlignment


@dataclass(frozen=True)
class GAK(Banded):
    name, kind, has_gradient = "gak", Kind.KERNEL, False

    sigma: float = option(1.0, positive_number)
    normalize: bool = option(True, flag)
    log: bool = option(False, flag)

    def describe(self, dtype: np.dtype) -> Sweep:
        least, most = (math.sqrt(gamma / 2) for gamma in gamma_range(dtype))
        gamma = 2 * positive_number(self.sigma, "sigma", least=least, most=most) ** 2
        return Sweep(GlobalAlignment(gamma), CostSource(SQUARED_EUCLIDEAN), self.band)

    def values(self, call: Call) -> Array:
        sweep = self.sweep(call.dtype)
        # The logarithms are large and nearly cancel, so they leave the sweep in float64.
        if self.normalize and self.log:
            logs = divergences(call, sweep, *call.with_self_values(sweep, FLOAT64))
        elif self.normalize:
            logs = call.combined(less_self_values, *call.with_self_values(sweep, FLOAT64))
        else:
            logs = call.values(sweep, FLOAT64)
        logs /= -sweep.rule.gamma
        if self.log:
            return logs
        most = math.log(np.finfo(call.dtype).max)
        if call.checks and logs.size > 0 and unless_usual(logs.max(), lambda log: not log > most) is not None:
            raise OverflowError(f"The raw kernel overflows {call.dtype}. Use log=True or normalize=True.")
        return call.engine.xp.exp(logs, out=logs)
