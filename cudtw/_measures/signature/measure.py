"""The signature kernel as a measure: its options, and the scheme that they choose."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..._algorithms.gradients import Gradients, Wanted
from ..._algorithms.measure import Kind, Measure, Symmetry
from ..._core.arrays import FLOAT64, Array
from ..._core.checks import flag, one_of, positive_number, real_number, whole_number
from ..._core.job import Sweep
from ..._engine.call import Call
from ..._engine.protocol import Transform
from ..._input.batches import STATIC_GRAMS
from .gradients import kernel_gradients, static_gram_gradients
from .radial import RADIAL_KERNELS
from .rules import LINEAR_INCREMENTS, Goursat, Legendre, PowerSeries, Solver, Truncated
from .scheme import LEAST_RTOL, Scheme, as_orders
from .values import kernel_values, values_and_memo

MAX_DEGREE = MAX_DEPTH = 32
MAX_DEPTH_TIMES_ORDER = 144
DEFAULT_RTOL = 1e-4
SOLVER_OPTIONS = {
    "auto": ("rtol",),
    "finite_difference": ("dyadic_order", "stencil"),
    "polynomial": ("dyadic_order", "degree"),
    "truncated": ("dyadic_order", "depth", "order"),
}
_MOST_RTOL = 0.1
_COSTS = {"linear": LINEAR_INCREMENTS} | {name: kernel.cost for name, kernel in RADIAL_KERNELS.items()}
_DEFAULT_DEGREE, _DEFAULT_DEPTH = 6, 4


@dataclass(frozen=True)
class Signature(Measure):
    name, kind, matrices = "signature", Kind.KERNEL, STATIC_GRAMS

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

    def __post_init__(self) -> None:
        super().__post_init__()
        self.sweep(FLOAT64)

    @cached_property
    def scheme(self) -> Scheme:
        rule, scale = self._rule(), positive_number(self.rbf_scale, "rbf_scale")
        by_level = isinstance(self.normalize, str) and one_of(self.normalize, "normalize", "levels") == "levels"
        if by_level and not isinstance(rule, Truncated):
            raise ValueError(f'normalize="levels" needs solver="truncated", but solver is {self.chosen_solver!r}.')
        return Scheme(
            rule,
            _COSTS[one_of(self.static_kernel, "static_kernel", *_COSTS)],
            scale,
            as_orders(self.dyadic_order, "dyadic_order"),
            by_level or flag(self.normalize, "normalize"),
            by_level,
            self._transform(),
            real_number(self.rtol, "rtol", least=min(LEAST_RTOL.values()), most=_MOST_RTOL),
        )

    @property
    def chosen_solver(self) -> str:
        return chosen_solver(self.solver, self.dyadic_order, self.stencil)

    def spelt_out(self) -> Self:
        rule = self.scheme.rule
        own: dict[str, Any] = {name: getattr(rule, name, None) for name in ("stencil", "degree", "depth", "order")}
        orders = None if self.scheme.is_auto else self.scheme.orders
        return replace(self, solver=self.chosen_solver, dyadic_order=orders, **own)

    def scheme_for(self, call: Call) -> Scheme:
        if (scale := call.learnt.smoothing) is None:
            return self.scheme
        return self.scheme._replace(
            rbf_scale=scale if call.engine.gpu is not None else positive_number(scale, "rbf_scale")
        )

    def describe(self, dtype: np.dtype) -> Sweep:
        self.scheme.require_reachable(dtype)
        return self.scheme.sweep(dtype)

    def values(self, call: Call) -> Array:
        return kernel_values(call, self.scheme_for(call))

    def values_and_memo(self, call: Call) -> tuple[Array, Array]:
        return values_and_memo(call, self.scheme_for(call))

    def gradients(self, call: Call, wanted: Wanted) -> Gradients:
        scheme, xp = self.scheme_for(call), call.engine.xp
        result = (
            static_gram_gradients(call, scheme)
            if scheme.cost.is_matrix
            else kernel_gradients(call, scheme, None, wanted)
        )
        # A gradient can overflow before its value does. Then the value is NaN, and what is stored must stay finite.
        for gradient in result[1:] if call.is_training else ():
            if gradient is not None and gradient.size > 0:
                overflows = ~np.isfinite(gradient).reshape(call.x.size, -1)
                result = result._replace(values=xp.where(overflows.any(axis=1), np.nan, result.values))
                xp.copyto(gradient, 0, where=~np.isfinite(gradient))
        return result

    def vjp(self, call: Call, cotangent: Array, wanted: Wanted, memo: Array = None) -> Gradients:
        return kernel_gradients(call, self.scheme_for(call), cotangent, wanted, memo)

    @property
    def symmetry(self) -> Symmetry:
        return Symmetry.MIRRORED if self.scheme.orders[0] == self.scheme.orders[1] else Symmetry.AVERAGED

    @property
    def work(self) -> int:
        return self.scheme.work_per_point

    def _transform(self) -> Transform:
        end_time, has_time = real_number(self.end_time, "end_time"), flag(self.add_time, "add_time")
        return Transform(
            flag(self.lead_lag, "lead_lag"), end_time if has_time else None, flag(self.basepoint, "basepoint")
        )

    def _rule(self) -> Solver:
        solver = self.chosen_solver
        stencil = one_of("second" if self.stencil is None else self.stencil, "stencil", "second", "naive", "midpoint")
        is_given = {name: getattr(self, name) is not None for name in foreign_options(solver)}
        is_given["rtol"] = positive_number(self.rtol, "rtol") != DEFAULT_RTOL
        if solver != "auto":
            is_given["stencil"] = stencil != "second"
        for name in filter(is_given.get, foreign_options(solver)):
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


@dataclass(frozen=True)
class SignatureStatistic(Signature):
    """For a statistic, which takes small differences of its kernels."""

    name = "signature_statistic"

    @cached_property
    def scheme(self) -> Scheme:
        return Signature.picked(vars(self)).scheme._replace(keeps_signal=True)


@dataclass(frozen=True)
class GivenSignature(Signature):
    """On the matrices of a static kernel."""

    name, kind = "signature_from_gram", Kind.ALIGNMENT

    @cached_property
    def scheme(self) -> Scheme:
        return Signature.picked(vars(self)).scheme.on_matrices()


def chosen_solver(solver: Any, dyadic_order: Any, stencil: Any) -> str:
    if solver is not None:
        return one_of(solver, "solver", *SOLVER_OPTIONS)
    return "auto" if dyadic_order is None and stencil is None else "finite_difference"


def foreign_options(solver: str) -> list[str]:
    """Those that only other solvers take."""
    return [name for names in SOLVER_OPTIONS.values() for name in names if name not in SOLVER_OPTIONS[solver]]


def is_auto(options: tuple[Any, ...]) -> bool:
    """For the values of `Signature`'s fields. torch.compile traces this and the next."""
    return chosen_solver(options[2], options[4], options[5]) == "auto"


def with_time_for(channels: int, options: tuple[Any, ...]) -> tuple[Any, ...]:
    """Settles a statistic's `add_time=None`. Of one bare channel, the kernel sees little but the end points."""
    *first, add_time, end_time, lead_lag, basepoint = options
    if add_time is None:
        add_time = bool(channels == 1) and not flag(lead_lag, "lead_lag") and is_auto(options)
    return *first, add_time, end_time, lead_lag, basepoint


def _size(value: Any, name: str, default: int, most: float) -> int:
    return default if value is None else whole_number(value, name, least=1, most=most)
