"""An expression on whole matrices of cells, for second derivatives, which take dual numbers of dual numbers."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._core.arrays import Array, namespace
from .expression import Expression
from .parsing import Part


class _Dual(NamedTuple):
    value: Any
    tangent: Any


def _applied(xp: Any, name: str, *operands: Any) -> Any:
    """The duals among the operands are nested equally deep."""
    if not any(isinstance(each, _Dual) for each in operands):
        return _FUNCTIONS[name](xp, *(xp.asarray(each, np.float64) for each in operands))
    f, (values, tangents) = partial(_applied, xp), zip(*map(_as_dual, operands), strict=True)
    if name == "Where":
        return _Dual(f(name, *values), f(name, values[0], *tangents[1:]))
    total = 0.0
    for slope, tangent in zip(_SLOPES[name](f, *values), tangents, strict=False):
        total = f("Add", total, f("Chained", tangent, slope))
    return _Dual(f(name, *values), total)


def _as_dual(number: Any) -> _Dual:
    return number if isinstance(number, _Dual) else _Dual(number, 0.0)


def _by_name(name: str) -> Callable[..., Array]:
    return lambda xp, *operands: getattr(xp, name)(*operands)


_NUMPY_NAMES = {"Fabs": "absolute", "Asin": "arcsin", "Atan2": "arctan2", "Pow": "power", "LessEqual": "less_equal"}
# As in kernels/terms/formula.cuh. `f` applies an operation.
_SLOPES: dict[str, Callable[..., Sequence[Any]]] = {
    "Negative": lambda f, u: [-1],
    "Fabs": lambda f, u: [f("Sign", u)],
    "Sqrt": lambda f, u: [f("Divide", 0.5, f("Sqrt", u))],
    "Exp": lambda f, u: [f("Exp", u)],
    "Log": lambda f, u: [f("Divide", 1, u)],
    "Sin": lambda f, u: [f("Cos", u)],
    "Cos": lambda f, u: [f("Negative", f("Sin", u))],
    "Asin": lambda f, u: [f("Pow", f("Subtract", 1, f("Multiply", u, u)), -0.5)],
    "Tanh": lambda f, u: [f("Subtract", 1, f("Pow", f("Tanh", u), 2))],
    "Add": lambda f, u, v: [1, 1],
    "Subtract": lambda f, u, v: [1, -1],
    "Multiply": lambda f, u, v: [v, u],
    "Chained": lambda f, u, v: [v, u],
    "Divide": lambda f, u, v: [f("Divide", 1, v), f("Divide", f("Negative", u), f("Multiply", v, v))],
    "Pow": lambda f, u, v: [f("Chained", v, f("Pow", u, f("Add", v, -1))), f("Chained", f("Pow", u, v), f("Log", u))],
    "Atan2": lambda f, u, v: [
        f("Chained", each, f("Divide", 1, f("Add", f("Pow", u, 2), f("Pow", v, 2)))) for each in (v, f("Negative", u))
    ],
    "Fmin": lambda f, u, v: [f("LessEqual", u, v), f("Less", v, u)],
    "Fmax": lambda f, u, v: [f("LessEqual", v, u), f("Less", u, v)],
    **dict.fromkeys(("Sign", "Less", "LessEqual", "Equal"), lambda f, *operands: []),
}
_FUNCTIONS: dict[str, Any] = {name: _by_name(_NUMPY_NAMES.get(name, name.lower())) for name in _SLOPES} | {
    "Chained": lambda xp, u, v: xp.where((u != 0) & (v != 0), u * v, 0),
    "Where": lambda xp, condition, yes, no: xp.where(condition != 0, yes, no),
}


class DenseFormula:
    """Has the methods of the other dense costs in ../alignment/curvature.py."""

    def __init__(self, expression: Expression, parameters: Sequence[float], x: Array, y: Array) -> None:
        self._expression, self._parameters, self._points, self._xp = expression, parameters, (x, y), namespace(x)
        self._shape = len(x), x.shape[1], y.shape[1]
        self.costs = self._whole(self._value(partial(_cells, self._points)))

    def along(self, in_x: Array, in_y: Array) -> Array:
        slopes = self._value(lambda *key: _Dual(_cells(self._points, *key), _cells((in_x, in_y), *key)))
        # A cell with no finite cost is on no path.
        return self._xp.where(np.isfinite(self.costs), _as_dual(slopes).tangent, 0)

    def pull_back(self, weights: Array) -> tuple[Array, Array]:
        return self._summed(weights, partial(_cells, self._points), lambda slope: slope)

    def curvature(self, weights: Array, in_x: Array, in_y: Array) -> tuple[Array, Array]:
        def moving(*key: int) -> _Dual:
            return _Dual(_cells(self._points, *key), _cells((in_x, in_y), *key))

        return self._summed(weights, moving, lambda slope: _as_dual(slope).tangent)

    def _summed(self, weights: Array, read: Callable[..., Any], taken: Callable[[Any], Array]) -> tuple[Array, Array]:
        """For each channel of each point: the weighted sum over its cells of what is taken from the slope in it."""
        of_x, of_y = sums = [self._xp.zeros_like(each) for each in self._points]
        for varied in np.ndindex(2, of_x.shape[2]):
            slope = _as_dual(self._value(lambda *key, varied=varied: _Dual(read(*key), float(key == varied)))).tangent
            terms = _applied(self._xp, "Chained", weights, taken(slope))
            sums[varied[0]][:, :, varied[1]] = terms.sum(axis=2 - varied[0])
        return of_x, of_y

    def _value(self, read: Callable[..., Any], part: Part | None = None) -> Any:
        match part := part or self._expression.root:
            case Part(name="Channel", key=(side, channel)):
                return read(side, self._expression.channels.index(channel))
            case Part(name="Parameter" | "Literal"):
                return part.key if part.name == "Literal" else self._parameters[part.key]
        operands = [self._value(read, each) for each in part.operands]
        return _applied(self._xp, *(("Pow", *operands, part.key) if part.name == "Raised" else (part.name, *operands)))

    def _whole(self, cells: Any) -> Array:
        return self._xp.zeros(self._shape) + cells


def _cells(sides: Sequence[Array], side: int, channel: int) -> Array:
    """In a shape that broadcasts to (pairs, rows, columns)."""
    return sides[side][:, None, :, channel] if side else sides[side][:, :, None, channel]
