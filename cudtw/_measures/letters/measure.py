"""The score of two sequences under a substitution matrix and affine gaps: the best one, or the smooth one."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..._algorithms.measure import Kind, Symmetry, option
from ..._core.arrays import FLOAT64, Array
from ..._core.checks import choice, real_number
from ..._core.cost import CostSource
from ..._core.graph import Tables
from ..._core.job import Job, Layout, Sweep
from ..._engine.call import Call, selected
from ..._input.arrays import read_array
from ..alignment.sequences import MODES, Affine, read_gap
from ..families import Banded, non_negative, smoothing
from . import twins
from .rules import BestAffine, LocalSum, substitution

_SINGLE = np.dtype(np.float32)
_MOST_SINGLE_TERMS = 2**13  # letters of both sequences: float32 would lose digits in a longer sum
_LEAST_EXPONENT = {_SINGLE: 2**-3, FLOAT64: 0}  # weights nearer to 1 would keep few digits of their scores
_HEADROOM = 2**-34  # of the largest number, so that no sum along a path overflows


def _as_penalty(gap: Any, name: str) -> float:
    if (gap := read_gap(gap, name)) > 0:
        raise ValueError(f"{name} is {gap:g}, but it is added to the score, so a penalty is negative: pass -{gap:g}.")
    return gap


def _as_scores(matrix: Any, name: str) -> Any:
    if not (read_array(matrix, name) < np.inf).all():
        raise ValueError(f"{name} contains NaN or +inf. Forbid a match with -inf.")
    return matrix


@dataclass(frozen=True)
class Letters(Banded):
    """Its series hold tokens that have been checked against the matrix."""

    name, kind = "sequence_score", Kind.ALIGNMENT

    matrix: Any = option(((0.0,),), _as_scores)
    gap_open: float = option(0.0, _as_penalty)
    gap_extend: float = option(0.0, _as_penalty)
    mode: str = option("local", choice(*MODES))
    temperature: float = option(0.0, non_negative)

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self._graph  # which checks the mode against the band

    def describe(self, dtype: np.dtype) -> Sweep:
        """That of the best alignment."""
        most = float(np.finfo(dtype).max) * _HEADROOM
        real_number(self._largest, f"In {dtype}, the size of each score and gap", most=most)
        smoothing(real_number(self.temperature, f"In {dtype}, temperature", most=most), "temperature", dtype)
        rule = BestAffine(self.mode, self.band.limits_cells, (self.gap_open, self.gap_extend))
        return Sweep(rule, CostSource(substitution(max(self._table.shape) - 1), free_tail=self.is_global), self.band)

    @property
    def is_global(self) -> bool:
        return self.mode != "local"

    @property
    def symmetry(self) -> Symmetry:
        return super().symmetry if np.array_equal(self._table, self._table.T) else Symmetry.NONE

    @property
    def work(self) -> int:
        return 3 if self.temperature == 0 or self._has_weights(FLOAT64) else 40

    def totals(self, call: Call) -> Array:
        if call.layout is Layout.TRIANGLE and self.symmetry is Symmetry.NONE:
            call = call._replace(layout=Layout.ALL_PAIRS)
        if self.temperature > 0:
            return self._smooth_totals(call)
        if self._unit > 0 and not (self.is_global or self.band.limits_cells):
            table, gaps = self._table / self._unit, (self.gap_open / self._unit, self.gap_extend / self._unit)
            if twins.suits(call, table, gaps):
                return self._twin_totals(call, table, gaps)
        return call.engine.values(job := self.best_job(call), job.x.dtype, call.budget)

    def best_job(self, call: Call) -> Job:
        """In float32 only where that is exact, so the result is always that of float64."""
        is_exact = (call.x.longest + call.y.longest) * self._largest < 2**24 * self._unit
        return self._job(call, self.sweep(call.dtype), self._table, _SINGLE if is_exact else FLOAT64)

    def _twin_totals(self, call: Call, table: np.ndarray, gaps: tuple[float, float]) -> Array:
        """From whole scores. The pairs that outgrow 16 bits are swept again, one at a time."""
        wholes = twins.scores(call.mapped(lambda batch: batch.astype(_SINGLE)), table, gaps)
        may_overflow = min(call.x.longest, call.y.longest) * table.max() >= twins.SURE_BELOW
        if not may_overflow or (selection := selected(wholes >= twins.SURE_BELOW, may_wait=True)) is None:
            return wholes * self._unit
        again = call.engine.values(self.best_job(call._replace(selection=selection)), FLOAT64, call.budget)
        return call.engine.xp.where(selection.mask, again, wholes * self._unit)

    def _smooth_totals(self, call: Call) -> Array:
        """A plain sum of weights is fastest. The pairs that leave its range go on to float64, and then to logarithms.

        A local alignment may start anywhere, so what follows a cell multiplies it by no more than about the whole sum.
        A number that underflows on the way therefore counts for nothing, unless that sum is itself tiny.
        """
        xp, sweep, totals = call.engine.xp, self.sweep(call.dtype), None

        def swept(job: Job) -> Array:
            values = call.engine.values(job, FLOAT64, call.budget)
            return values if call.selection is None else xp.where(call.selection.mask, values, totals)

        for dtype in filter(self._has_weights, dict.fromkeys((call.dtype, FLOAT64))):
            gaps = math.exp(self.gap_open / self.temperature), math.exp(self.gap_extend / self.temperature)
            summing = sweep._replace(rule=LocalSum(self.temperature, gaps))
            totals = swept(job := self._job(call, summing, np.exp(self._table / self.temperature), dtype))
            is_unsure = ~(np.isfinite(totals) & (totals > -self.temperature * _exponent_range(dtype) / 2))
            if dtype == _SINGLE and job.x.longest + job.y.longest > _MOST_SINGLE_TERMS:
                rows = job.x.lengths if job.layout is Layout.PAIRED else job.x.lengths[:, None]
                is_unsure |= rows + job.y.lengths > _MOST_SINGLE_TERMS
            if (selection := selected(is_unsure, may_wait=True)) is None:
                return totals
            call = call._replace(selection=selection)
        graph = self._graph.sweep(call.dtype)
        return swept(self._job(call, graph._replace(cost=sweep.cost), self._table, call.dtype))

    def _has_weights(self, dtype: np.dtype) -> bool:
        """Whether `LocalSum` can take the job in this type."""
        is_plain = not (self.is_global or self.band.limits_cells)
        return is_plain and self.temperature * _LEAST_EXPONENT[
            dtype
        ] <= self._largest < self.temperature * _exponent_range(dtype)

    def _job(self, call: Call, sweep: Sweep, table: np.ndarray, dtype: np.dtype) -> Job:
        tables = Tables(shape=(table.shape[0], table.shape[1], 0), scores=call.engine.put(table.astype(dtype)))
        rule: Any = sweep.rule
        return call.mapped(lambda batch: batch.astype(dtype)).job(sweep._replace(rule=replace(rule, tables=tables)))

    @cached_property
    def _graph(self) -> Affine:
        band = self.sakoe_chiba_radius, self.itakura_max_slope
        return Affine(*band, self.temperature, self.gap_open, self.gap_extend, self.mode, True)

    @cached_property
    def _table(self) -> np.ndarray:
        """With a last row and column for a free tail."""
        return np.pad(np.array(self.matrix, FLOAT64), (0, 1))

    @cached_property
    def _sizes(self) -> np.ndarray:
        """Of the scores and gaps that are finite, and not 0."""
        sizes = abs(np.append(self._table, (self.gap_open, self.gap_extend)))
        return sizes[(sizes > 0) & (sizes < np.inf)]

    @cached_property
    def _largest(self) -> float:
        return float(self._sizes.max(initial=0))

    @cached_property
    def _unit(self) -> float:
        """The greatest power of two, up to 1, that divides them all. 0 if that is beyond float32."""
        mantissas, exponents = np.frexp(self._sizes)
        bits = (mantissas * 2**53).astype(np.int64)
        unit = float(np.ldexp((bits & -bits).astype(FLOAT64), exponents - 53).min(initial=1))
        return unit if unit >= np.finfo(_SINGLE).tiny else 0.0


def _exponent_range(dtype: np.dtype) -> float:
    """Up to which the exponential of a number, and of its negative, is a normal number."""
    return -math.log(np.finfo(dtype).tiny) - 1
