"""What `divide_by` can name: a number from the two lengths of a pair."""

from collections.abc import Callable

import numpy as np

from .._core.arrays import Array, namespace

_DIVISORS: dict[str, Callable[[Array, Array], Array]] = {
    "n": lambda n, m: n,
    "m": lambda n, m: m,
    "nm": lambda n, m: n * m,
    "n+m": lambda n, m: n + m,
    "ctc": lambda n, m: namespace(m).where(m > 1, (m - 1) / 2, 1),
    "longer": lambda n, m: namespace(m).maximum(n, m),
    "shorter": lambda n, m: namespace(m).minimum(n, m),
}


def divisors(divide_by: str, n: Array, m: Array) -> Array:
    """In float64, and in a shape that broadcasts to that of both."""
    return _DIVISORS[divide_by](*(namespace(each).maximum(each, 1).astype(np.float64) for each in (n, m)))
