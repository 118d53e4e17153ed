"""A scheme for the signature kernel, and the sweep that an engine gets for it."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..._core.arrays import Array, namespace
from ..._core.checks import is_sequence, whole_number
from ..._core.cost import CostKind, CostSource
from ..._core.job import Sweep
from ..._core.limits import MAX_LENGTH
from ..._core.rule import Output, Parameter
from ..._engine.call import Call
from ..._engine.protocol import Transform
from .radial import RADIAL_BY_COST, Radial
from .rules import GIVEN_INCREMENTS, Goursat, Legendre, PowerSeries, Solver

MAX_DYADIC_ORDER = 12
LEAST_RTOL = {np.dtype(np.float32): 1e-6, np.dtype(np.float64): 1e-12}
_AUTO_WORK = 16  # between what an easy pair takes and what a hard one does


def as_orders(value: Any, name: str) -> tuple[int, int]:
    if value is None:
        return 0, 0
    if is_sequence(value) and len(value) != 2:
        raise ValueError(f"{name} must be one whole number, or one for each of the two paths, not {value!r}.")
    first, second = (
        whole_number(each, name, least=0, most=MAX_DYADIC_ORDER)
        for each in (value if is_sequence(value) else [value] * 2)
    )
    return first, second


def increments_of(static: Array) -> Array:
    """Over the last two axes."""
    along_rows = static[..., 1:] - static[..., :-1]
    return along_rows[..., 1:, :] - along_rows[..., :-1, :]


class Scheme(NamedTuple):
    rule: Solver  # for "auto", that of its first rung
    cost: CostKind
    rbf_scale: Parameter
    orders: tuple[int, int]  # of dyadic refinement
    normalize: bool
    by_level: bool
    transform: Transform
    # For "auto":
    tolerance: float
    keeps_signal: bool = False  # whether small paths get a smaller error, as a statistic needs
    aim: float = 1.0  # the share of the tolerance that it tries for

    @property
    def is_auto(self) -> bool:
        return isinstance(self.rule, Legendre)

    @property
    def radial(self) -> Radial | None:
        """The static kernel, if it is one of the distance."""
        return RADIAL_BY_COST.get(self.cost)

    @property
    def cells_per_point(self) -> int:
        return 2 ** sum(self.orders)

    @property
    def work_per_point(self) -> int:
        """In cells of a finite-difference grid, roughly."""
        return _AUTO_WORK if self.is_auto else self.cells_per_point * max(self.rule.state_size**2 // 8, 1)

    @property
    def convergence(self) -> int:
        """Each dyadic order divides the grid's error by about two to this power."""
        if isinstance(self.rule, PowerSeries):
            return self.rule.degree
        return 2 if isinstance(self.rule, Goursat) and self.rule.stencil == "second" else 1

    def on_matrices(self) -> "Scheme":
        return self._replace(cost=GIVEN_INCREMENTS)

    def as_reference(self) -> "Scheme":
        """The solver "auto", to tell the error of this one on its transformed paths, as inverse hyperbolic sines."""
        return Scheme(Legendre(), self.cost, self.rbf_scale, (0, 0), True, False, Transform(), 0.02)

    def paths(self, call: Call) -> Call:
        """The transformed paths, which all else here takes."""
        transform = self.transform
        paths = call if transform.is_identity else call.mapped(lambda batch: call.engine.transformed(batch, transform))
        self.require_length(paths.x.longest, paths.y.longest)
        return paths

    def require_length(self, n: int, m: int, name: str = "dyadic_order") -> None:
        # To normalise, each path takes both places.
        for length, order in (
            ((max(n, m), max(self.orders)),) if self.normalize else zip((n, m), self.orders, strict=True)
        ):
            if (length - 1) << order > MAX_LENGTH:
                raise ValueError(
                    f"{name}={order} refines a path of {length:,} points past the limit of {MAX_LENGTH:,} steps."
                )

    def require_reachable(self, dtype: np.dtype) -> None:
        if self.is_auto and self.tolerance < (least := LEAST_RTOL[dtype]):
            raise ValueError(
                f"rtol must be at least {least:g} for {dtype}, which holds no more digits, not {self.tolerance:g}. "
                "Give float64 input, or that dtype."
            )

    def sweep(self, dtype: np.dtype, rescaled: bool = False) -> Sweep:
        """A truncated kernel is never rescaled: it grows as a power only, so float64 holds it."""
        rule = self.rule
        if rescaled and isinstance(rule, Goursat | PowerSeries):
            rule = replace(rule, rescaled=True)
        gain = 1 / self.cells_per_point / (6 if isinstance(rule, Goursat) else 1)
        cost = CostSource(self.cost, gain, self.exponent_scale(dtype), *self.orders)
        return Sweep(rule, cost, output=Output.LEVELS if self.by_level else Output.VALUE)

    def feature_squares(self, distances: Array, dtype: np.dtype) -> Array:
        """From distances of points to their squares in the static kernel's feature space."""
        squares = distances**2
        return (
            self.radial.feature_squares(math.log(2) * self.exponent_scale(dtype) * squares) if self.radial else squares
        )

    def exponent_scale(self, dtype: np.dtype) -> Parameter:
        """Of a radial kernel's squared distances. A scale on a GPU has not been checked: a bad one gives NaN."""
        scale, most = self.rbf_scale, float(np.finfo(dtype).max) / 2**10
        if isinstance(scale, float):
            return min(math.log2(math.e) / scale, most)
        xp = namespace(scale)
        return xp.where((scale > 0) & (scale < np.inf), xp.minimum(math.log2(math.e) / scale, most), np.nan)
