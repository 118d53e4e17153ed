"""Which signature kernel is meant: its options, checked, and the measure that an engine gets for them."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..._core.arrays import Array, namespace
from ..._core.checks import flag, is_sequence, one_of, positive_number, real_number, whole_number
from ..._core.job import (
    GivenIncrements,
    Goursat,
    Increments,
    Legendre,
    LinearIncrements,
    Measure,
    Output,
    Parameter,
    PowerSeries,
    RbfIncrements,
    Solver,
    Truncated,
)
from ..._core.limits import MAX_LENGTH
from ..._engine.call import Call
from ..._engine.protocol import Transform

MAX_DYADIC_ORDER = 12
MAX_DEGREE = MAX_DEPTH = 32
MAX_DEPTH_TIMES_ORDER = 144
NO_GRADIENT = 'solver="truncated" has no gradient. Use another solver'
DEFAULT_RTOL = 1e-4
SOLVER_OPTIONS = {
    "auto": ("rtol",),
    "finite_difference": ("dyadic_order", "stencil"),
    "polynomial": ("dyadic_order", "degree"),
    "truncated": ("dyadic_order", "depth", "order"),
}
_LEAST_RTOL = {np.dtype(np.float32): 1e-6, np.dtype(np.float64): 1e-12}
_MOST_RTOL = 0.1
_DEFAULT_DEGREE, _DEFAULT_DEPTH = 6, 4
_AUTO_WORK = 16  # between what an easy pair takes and what a hard one does
_COSTS = {"linear": LinearIncrements, "rbf": RbfIncrements}


class KernelOptions(NamedTuple):
    """As the caller gave them. A function that lacks one gets this default."""

    static_kernel: Any = "linear"
    rbf_scale: Any = 1.0
    solver: Any = None
    rtol: Any = DEFAULT_RTOL
    dyadic_order: Any = None
    stencil: Any = None
    degree: Any = None
    depth: Any = None
    order: Any = None
    normalize: Any = False
    add_time: Any = False
    end_time: Any = 1.0
    lead_lag: Any = False
    basepoint: Any = False

    @property
    def chosen_solver(self) -> str:
        if self.solver is not None:
            return one_of(self.solver, "solver", *SOLVER_OPTIONS)
        return "auto" if self.dyadic_order is None and self.stencil is None else "finite_difference"

    def checked(self, is_statistic: bool = False) -> "SignatureKernel":
        rule, scale = self._rule(), positive_number(self.rbf_scale, "rbf_scale")
        by_level = isinstance(self.normalize, str) and one_of(self.normalize, "normalize", "levels") == "levels"
        if by_level and not isinstance(rule, Truncated):
            raise ValueError(f'normalize="levels" needs solver="truncated", but solver is {self.chosen_solver!r}.')
        return SignatureKernel(
            rule,
            _COSTS[one_of(self.static_kernel, "static_kernel", *_COSTS)],
            scale,
            as_orders(self.dyadic_order, "dyadic_order"),
            by_level or flag(self.normalize, "normalize"),
            by_level,
            self._transform(),
            real_number(self.rtol, "rtol", least=min(_LEAST_RTOL.values()), most=_MOST_RTOL),
            is_statistic,
        )

    def with_time_for(self, channels: int) -> "KernelOptions":
        """Settles a statistic's `add_time=None`. Of one bare channel, the kernel sees little but the end points."""
        if self.add_time is not None:
            return self
        is_bare = bool(channels == 1) and not flag(self.lead_lag, "lead_lag")
        return self._replace(add_time=is_bare and self.chosen_solver == "auto")

    def spelt_out(self) -> "KernelOptions":
        """The same scheme, with none of its options left to a default."""
        rule = self._rule()
        own = {name: getattr(rule, name, None) for name in ("stencil", "degree", "depth", "order")}
        orders = None if isinstance(rule, Legendre) else as_orders(self.dyadic_order, "dyadic_order")
        return self._replace(solver=self.chosen_solver, dyadic_order=orders, **own)

    def foreign(self) -> dict[str, Any]:
        """The options that belong to other solvers, with their defaults."""
        own = SOLVER_OPTIONS[self.chosen_solver]
        return {
            name: self._field_defaults[name] for names in SOLVER_OPTIONS.values() for name in names if name not in own
        }

    def _transform(self) -> Transform:
        end_time, has_time = real_number(self.end_time, "end_time"), flag(self.add_time, "add_time")
        return Transform(
            flag(self.lead_lag, "lead_lag"), end_time if has_time else None, flag(self.basepoint, "basepoint")
        )

    def _rule(self) -> Solver:
        solver = self.chosen_solver
        stencil = one_of("second" if self.stencil is None else self.stencil, "stencil", "second", "naive", "midpoint")
        is_given = {name: getattr(self, name) is not None for name in self.foreign()}
        is_given["rtol"] = positive_number(self.rtol, "rtol") != DEFAULT_RTOL
        if solver != "auto":
            is_given["stencil"] = stencil != "second"
        for name in filter(is_given.get, self.foreign()):
            owner = next(each for each, names in SOLVER_OPTIONS.items() if name in names)
            raise ValueError(f"{name} is an option of solver={owner!r}, but solver is {solver!r}.")
        if solver == "auto":
            return Legendre()
        if solver == "finite_difference":
            return Goursat(stencil)
        if solver == "polynomial":
            return PowerSeries(_size(self.degree, "degree", _DEFAULT_DEGREE, MAX_DEGREE))
        depth = _size(self.depth, "depth", _DEFAULT_DEPTH, MAX_DEPTH)
        order = min(_size(self.order, "order", depth, math.inf), depth)
        if depth * order > MAX_DEPTH_TIMES_ORDER:
            raise ValueError(
                f"depth times order must be at most {MAX_DEPTH_TIMES_ORDER}, but is {depth} times {order}. "
                "Give a lower order, or use the default solver for all levels."
            )
        return Truncated(depth, order)


def _size(value: Any, name: str, default: int, most: float) -> int:
    return default if value is None else whole_number(value, name, least=1, most=most)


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


class SignatureKernel(NamedTuple):
    rule: Solver  # for "auto", that of its first rung
    cost: type[Increments]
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

    def on_matrices(self) -> "SignatureKernel":
        return self._replace(cost=GivenIncrements)

    def as_reference(self) -> "SignatureKernel":
        """The solver "auto", to tell the error of this one on its transformed paths, as inverse hyperbolic sines."""
        return SignatureKernel(Legendre(), self.cost, self.rbf_scale, (0, 0), True, False, Transform(), 0.02)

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
        if self.is_auto and self.tolerance < (least := _LEAST_RTOL[dtype]):
            raise ValueError(
                f"rtol must be at least {least:g} for {dtype}, which holds no more digits, not {self.tolerance:g}. "
                "Give float64 input, or that dtype."
            )

    def require_gradient(self) -> None:
        if isinstance(self.rule, Truncated):
            raise ValueError(NO_GRADIENT + ".")

    def measure(self, dtype: np.dtype, rescaled: bool = False) -> Measure:
        """A truncated kernel is never rescaled: it grows as a power only, so float64 holds it."""
        rule = self.rule
        if rescaled and isinstance(rule, Goursat | PowerSeries):
            rule = rule._replace(rescaled=True)
        gain = 1 / self.cells_per_point / (6 if isinstance(rule, Goursat) else 1)
        cost = self.cost(gain, self.exponent_scale(dtype), *self.orders)
        return Measure(rule, cost, output=Output.LEVELS if self.by_level else Output.VALUE)

    def opening(self, dtype: np.dtype) -> Measure | None:
        """The first sweep of a value, if that is on the paths as they were given, and raw."""
        if self.normalize or not self.transform.is_identity:
            return None
        return self._replace(rule=Legendre(estimates=True) if self.is_auto else self.rule).measure(dtype)

    def feature_squares(self, distances: Array, dtype: np.dtype) -> Array:
        """From distances of points to their squares in the static kernel's feature space."""
        squares = distances**2
        if self.cost is not RbfIncrements:
            return squares
        return -2 * np.expm1(-math.log(2) * self.exponent_scale(dtype) * squares)

    def exponent_scale(self, dtype: np.dtype) -> Parameter:
        """The RBF kernel is 2 ** (-this * |a - b|^2). A scale on a GPU has not been checked: a bad one gives NaN."""
        scale, most = self.rbf_scale, float(np.finfo(dtype).max) / 2**10
        if isinstance(scale, float):
            return min(math.log2(math.e) / scale, most)
        xp = namespace(scale)
        return xp.where((scale > 0) & (scale < np.inf), xp.minimum(math.log2(math.e) / scale, most), np.nan)
