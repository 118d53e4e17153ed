"""A cost of the user's own."""

from types import MappingProxyType
from typing import Any

from .._core.checks import real_number
from .._measures.costs import FORMULA, as_cost


class Cost:
    """A cost between two points that you write yourself, for ``cost=`` in any function, estimator or loss.

    It is compiled for either device, and its gradient is worked out for you. `dtw` takes no root of it.
    It need not be symmetric, and may be negative. +inf forbids a cell, and NaN is an error, or in torch gives NaN.
    Where a derivative of 0 meets an infinite one, as in a root between equal points, the gradient is 0.

    Parameters
    ----------
    expression : str
        In the syntax of C++. ``a[0]``, ``a[1]``, ... are the channels of a point of the first series, and ``b[0]``,
        ``b[1]``, ... those of the second; it may use up to 32 of them. It has ``+ - * /``, the comparisons,
        ``&& || !``, ``?:``, and ``fabs``, ``fmin``, ``fmax``, ``sqrt``, ``exp``, ``log``, ``pow``, ``sin``, ``cos``,
        ``asin``, ``atan2`` and ``tanh``. A condition counts as 1 or 0. A quotient of two integers is refused,
        since C++ would round it: write ``1.0 / 2``.
    **parameters : float
        Up to 32 named numbers that it uses. Other values need no compiling.

    Attributes
    ----------
    expression : str
    parameters : mapping

    Raises
    ------
    ValueError
        For a mistake in the expression, with its line and a mark under it.

    Examples
    --------
    >>> from cudtw import Cost, dtw
    >>> cost = Cost("w * fabs(a[0] - b[0]) + (a[1] != b[1])", w=2.5)
    >>> float(dtw([[0, 7], [1, 7], [3, 8]], [[0, 7], [1, 7], [5, 9]], cost=cost))
    6.0
    """

    def __init__(self, expression: str, /, **parameters: float) -> None:
        if not isinstance(expression, str):
            raise TypeError(f"expression must be a string, not {expression!r}.")
        named = tuple((name, real_number(parameters[name], name)) for name in sorted(parameters))
        self._plain = as_cost((FORMULA, expression, named), "cost")

    @property
    def expression(self) -> str:
        return self._plain[1]

    @property
    def parameters(self) -> MappingProxyType[str, float]:
        return MappingProxyType(dict(self._plain[2]))

    def __repr__(self) -> str:
        return f"Cost({self.expression!r}{''.join(f', {name}={value}' for name, value in self._plain[2])})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Cost) and self._plain == other._plain

    def __hash__(self) -> int:
        return hash(self._plain)

    def __getstate__(self) -> dict[str, Any]:
        return {"expression": self.expression, "parameters": dict(self.parameters)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Cost.__init__(self, state["expression"], **state["parameters"])

    def _as_plain(self) -> Any:
        return self._plain
