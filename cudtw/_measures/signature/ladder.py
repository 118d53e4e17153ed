"""The solver "auto": each pair climbs a ladder of dearer rules, until one's estimate of its own error is small enough.

Which pairs go on is decided where they are. So a call that must not wait launches every rung, and each sweeps only
the pairs that are left.
"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._core.arrays import FLOAT64, Array
from ..._core.batch import Batch
from ..._core.job import Layout, Selection, Sweep, prefix_count
from ..._core.limits import MAX_LENGTH
from ..._core.rule import Output
from ..._core.rungs import Attempt, Cut, Demand, JudgedSide, Standing
from ..._engine.call import Call, selected
from ..._engine.protocol import PathSizes
from .rules import GIVEN_INCREMENTS, LINEAR_INCREMENTS, Legendre, PowerSeries
from .scheme import Scheme

FLOAT32 = np.dtype(np.float32)
_SHARE = 0.9  # of rtol; the rest is for rounding the result
_FIXED_ROUNDINGS = 16
_MEMO_PLACES = {None: np.s_[:, :-1, :-1], 0: np.s_[:, :-1, -1], 1: np.s_[:, -1, :-1]}  # for each side of a solution


class Rung(NamedTuple):
    rule: Legendre | PowerSeries
    dtype: np.dtype = FLOAT64
    trust: float = 1e-2  # an estimate is of first order, and means little above this
    cuts: bool = False
    dyadic_order: int = 0
    most_points: int = MAX_LENGTH  # of the paths that it takes

    @property
    def is_rescaled(self) -> bool:
        return self.rule.rescaled


_SINGLE, _DOUBLE = (Rung(Legendre(), dtype, trust=1e-3) for dtype in (FLOAT32, FLOAT64))
_SERIES = Rung(PowerSeries(8, one_corner=True))
_TOP = Rung(PowerSeries(16, rescaled=True, one_corner=True))
# Where the paths are not at hand to be cut. Every segment is split then, so only short paths can be split finely.
_REFINED = [_TOP._replace(dyadic_order=k, most_points=most) for k, most in ((2, MAX_LENGTH // 4), (4, 33), (6, 9))]


class Solution(NamedTuple):
    values: Array  # float64, NaN if unsolved. For a normalised kernel, the raw one's inverse hyperbolic sine.
    rungs: Array  # the number of the one that gave each
    side: int | None  # 0 or 1 if these are the paths of x or y with themselves


class Ladder:
    """For one call, on its paths as they were given."""

    def __init__(self, call: Call, kernel: Scheme, output: Output = Output.VALUE, is_hard: bool = False) -> None:
        """With `is_hard`, it starts at the power series."""
        self.call, self.kernel, self.output, self.xp = call._replace(checks=False), kernel, output, call.engine.xp
        kernel.require_reachable(call.dtype)
        self.waits = call.checks or call.engine.gpu is None
        # A given matrix's differences can cancel, in a way that no rule sees.
        easy = [_SINGLE, _DOUBLE] if call.dtype == FLOAT32 and kernel.cost is not GIVEN_INCREMENTS else [_DOUBLE]
        self.rungs = [*([] if is_hard else easy), _SERIES, _TOP]
        if kernel.cost is LINEAR_INCREMENTS and output is Output.VALUE:
            self.rungs.append(_TOP._replace(cuts=True))
        elif kernel.radial is None:  # whose increments are at most 2
            self.rungs += _REFINED
        self._paths: dict[np.dtype, Call] = {}
        self._sweeps: dict[tuple[np.dtype, int], Sweep] = {}

    def paths(self, dtype: np.dtype | None = None) -> Call:
        """Transformed, by default in the type of the first rung."""
        if (dtype := dtype or self.rungs[0].dtype) not in self._paths:
            x = self.call.x.astype(dtype)
            is_shared = self.call.y.points is self.call.x.points
            y = x if self.call.y is self.call.x else self.call.y._replace(points=x.points) if is_shared else self.call.y
            self._paths[dtype] = self.kernel.paths(self.call._replace(x=x, y=y).mapped(lambda each: each.astype(dtype)))
        return self._paths[dtype]

    @cached_property
    def cuts(self) -> tuple[Cut, Cut]:
        paths = self.paths(FLOAT64)
        of_x, of_y = _sizes_of(paths)
        first = paths.engine.cut_steps(paths.x, of_x.length)
        return first, first if paths.y is paths.x else paths.engine.cut_steps(paths.y, of_y.length)

    def solutions(self, skipped: Array | None = None) -> list[Solution]:
        """Of the pairs; and if the kernel is normalised, of the paths of x and of y with themselves.

        A triangle holds those on its diagonal.
        """
        if not self.kernel.normalize:
            return [self.solve(skipped=skipped)]
        of_x = self.solve(side=0)
        own = of_x, of_x._replace(side=1) if self.call.y is self.call.x else self.solve(side=1)
        cross = self.solve(own=own, skipped=skipped)
        if self.call.layout is not Layout.TRIANGLE:
            return [cross, *own]
        self.xp.fill_diagonal(cross.values, of_x.values)
        self.xp.fill_diagonal(cross.rungs, of_x.rungs)
        return [cross]

    def memo_of(self, solutions: list[Solution]) -> Array:
        """The values and rungs of all pairs as two matrices, with the paths' own in one more column and row."""
        memo = self.xp.zeros((2, self.call.x.size + 1, self.call.y.size + 1))
        for values, rungs, side in solutions:
            place = memo[_MEMO_PLACES[side]]
            place[0], place[1] = values, rungs
        return memo

    def solutions_in(self, memo: Array) -> list[Solution]:
        sides = _MEMO_PLACES if self.kernel.normalize and self.call.layout is not Layout.TRIANGLE else [None]
        return [Solution._make((*memo[_MEMO_PLACES[side]], side)) for side in sides]

    def solve(
        self, side: int | None = None, own: tuple[Solution, Solution] | None = None, skipped: Array | None = None
    ) -> Solution:
        """With the paths' `own` kernels, errors count in proportion to those. `skipped` pairs may stay unsolved."""
        found = self._estimated(self.rungs[0], side, None)  # which is swept meanwhile
        demand, standing = self._demand(side, own, skipped), self._blank_standing(found.shape[:-1])
        self.call.engine.judge(demand, self._attempt(0, found, None), standing)
        for number, rung in enumerate(self.rungs[1:], 1):
            if (selection := self.selection(standing.pending, rung)) is None:
                break
            if rung is _DOUBLE and (selection := self.selection(standing.may_be_rounding, rung)) is None:
                continue
            found = self._estimated(rung, side, selection)
            self.call.engine.judge(demand, self._attempt(number, found, selection.mask), standing)
        return Solution(standing.values, standing.rungs, side)

    def selection(self, mask: Array, rung: Rung) -> Selection | None:
        """None if the mask is known to be empty."""
        x, y = self.paths().x, self.paths().y
        # Prefixes have the shape of the longest paths, whichever are swept.
        points = min(x.shortest, y.shortest) if self.output is Output.VALUE else max(x.longest, y.longest)
        if points > rung.most_points:
            return None
        return selected(mask, self.waits, is_rare=rung.is_rescaled)

    def sweep_of(self, rung: Rung, side: int | None, selection: Selection | None) -> tuple[Call, Sweep]:
        """Without the estimate, as a gradient takes it."""
        call = self.paths(rung.dtype)
        if rung.cuts:
            call = call._replace(x=self.cuts[0].paths, y=self.cuts[1].paths)
        elif rung.dyadic_order > 0:
            call = call.mapped(lambda batch: _planned_up_to(batch, rung.most_points))
        call = call if side is None else call.with_itself((call.x, call.y)[side])
        # With a scale on a GPU, working out a measure takes several launches.
        if (key := (rung.dtype, rung.dyadic_order)) not in self._sweeps:
            self._sweeps[key] = self.kernel._replace(orders=(rung.dyadic_order,) * 2).sweep(rung.dtype)
        return call._replace(selection=selection), self._sweeps[key]._replace(rule=rung.rule, output=self.output)

    def _estimated(self, rung: Rung, side: int | None, selection: Selection | None) -> Array:
        call, sweep = self.sweep_of(rung, side, selection)
        return call.values(sweep._replace(rule=replace(rung.rule, estimates=True)), FLOAT64)

    def _attempt(self, number: int, found: Array, swept: Array | None) -> Attempt:
        rung, following = self.rungs[number], self.rungs[min(number + 1, len(self.rungs) - 1)]
        is_series, epsilon = isinstance(rung.rule, PowerSeries), float(np.finfo(rung.dtype).eps) / 4
        attempt = Attempt(found, swept, number, rung.is_rescaled, is_series, following.most_points, epsilon, rung.trust)
        if rung.dtype == FLOAT32 and self.kernel.radial:
            return attempt._replace(cost_scale=self._sweeps[FLOAT32, 0].cost.scale)
        return attempt

    def _blank_standing(self, shape: tuple[int, ...]) -> Standing:
        pairs = shape if self.output is Output.VALUE else shape[:-1]
        kinds = FLOAT64, np.int8, bool, bool
        return Standing(self.xp.empty(shape), *(self.xp.empty(pairs, kind) for kind in kinds))

    def _demand(self, side: int | None, own: tuple[Solution, Solution] | None, skipped: Array | None) -> Demand:
        kernel, paths = self.kernel, self.paths()
        x, y = self._sides if side is None else (self._sides[side],) * 2
        if own is not None:
            x, y = (
                each._replace(own_values=of.values, own_rungs=of.rungs) for each, of in zip((x, y), own, strict=True)
            )
        limit = kernel.tolerance * _SHARE / (1 + kernel.normalize)
        roundings = _FIXED_ROUNDINGS + paths.x.channels * (kernel.cost is not GIVEN_INCREMENTS)
        prefixes = prefix_count(self.output, paths.x, paths.y)
        return Demand(x, y, limit, limit * kernel.aim, roundings, kernel.normalize, prefixes, skipped)

    @cached_property
    def _sides(self) -> list[JudgedSide]:
        kernel, paths = self.kernel, self.paths()
        sides = [JudgedSide(batch.lengths) for batch in (paths.x, paths.y)]
        if kernel.cost is LINEAR_INCREMENTS:
            sizes = _sizes_of(paths)
            sides = [each._replace(path_lengths=own.length) for each, own in zip(sides, sizes, strict=True)]
        if kernel.keeps_signal:
            # The kernels of small paths differ by about the product of their sizes, whatever the transforms add.
            x, y = self.call.x, self.call.y
            reaches = PathSizes(*self.call.engine.path_sizes(x, y)).reach
            signals = np.sqrt(np.minimum(kernel.feature_squares(reaches, FLOAT64), 1))
            sides = [sides[0]._replace(signals=signals[: x.size]), sides[1]._replace(signals=signals[x.size :])]
        return sides


def _sizes_of(call: Call) -> tuple[PathSizes, PathSizes]:
    sizes = call.engine.path_sizes(call.x, call.y)
    return PathSizes(*sizes[:, : call.x.size]), PathSizes(*sizes[:, call.x.size :])


def _planned_up_to(batch: Batch, points: int) -> Batch:
    """For a selection that has no longer path."""
    if batch.longest <= points:
        return batch
    return Batch.of(batch.points, batch.starts, batch.lengths, np.minimum(batch.bounds, points), exact=False)


def refusal(kernel: Scheme, where: str) -> ArithmeticError:
    remedy = {
        LINEAR_INCREMENTS: "Scale the paths down: divide them by 2 until it passes. Most pass if they stay within 5 of "
        "their first point",
        GIVEN_INCREMENTS: "Scale the paths or the static kernel down: divide it by 4 until it passes",
    }.get(kernel.cost, "Scale the paths down, or raise rbf_scale, by a factor of 2 until it passes")
    return ArithmeticError(
        f"The signature kernel at {where} cannot be computed to rtol={kernel.tolerance:g}, even in float64: it grows "
        f"far beyond its final value on the way, or a step is too long. {remedy}."
    )
