"""Working with NumPy and CuPy arrays alike, without importing CuPy."""

import math
import sys
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # a NumPy or CuPy array
Series: TypeAlias = Any  # one series or many, in any form that `_input` accepts

FLOAT64 = np.dtype(np.float64)
_BLOCK_VALUES = 2**21


def is_of(value: object, library: str, name: str) -> bool:
    """Without importing the library. Another thread may be half way through that, so the class can be missing."""
    kind = getattr(sys.modules.get(library), name, None)
    return kind is not None and isinstance(value, kind)


def is_tracer(value: object) -> bool:
    return is_of(value, "jax.core", "Tracer")


def tracer_refusal(name: str) -> TypeError:
    return TypeError(
        f"{name} is being traced by JAX, as under jit, grad or vmap, so its numbers cannot be read here. The functions "
        "of cudtw.jax take traced series, lengths and learnt parameters. Their other options must be static."
    )


class Placeholder:
    """Stands for an array on a GPU while a launch is recorded, and so has no numbers yet."""

    xp: Any

    def expect(self, is_usual: Callable[[np.ndarray], bool]) -> None:
        raise NotImplementedError

    def expected_count(self) -> int:
        raise NotImplementedError


def on_gpu(array: object) -> bool:
    return type(array) is not np.ndarray and (is_of(array, "cupy", "ndarray") or isinstance(array, Placeholder))


def namespace(array: Array) -> ModuleType:
    return array.xp if isinstance(array, Placeholder) else sys.modules["cupy"] if on_gpu(array) else np


def to_host(array: Array) -> np.ndarray:
    return array.get() if on_gpu(array) else np.asarray(array)


def fetched(array: Array) -> Array:
    """For `unless_usual`, which then does not wait for later work."""
    return array if isinstance(array, Placeholder) else to_host(array)


def unless_usual(array: Array, is_usual: Callable[[np.ndarray], bool]) -> np.ndarray | None:
    """The array on the host, or None if it is as usual. A recorded launch assumes so, and checks when it has run."""
    if isinstance(array, Placeholder):
        array.expect(is_usual)
        return None
    return None if is_usual(on_host := to_host(array)) else on_host


def most_marked(mask: Array) -> int:
    """How many are true. A recorded launch assumes a bound from earlier calls, and checks it when it has run."""
    return mask.expected_count() if isinstance(mask, Placeholder) else int(np.count_nonzero(to_host(mask)))


def unless_on(gpu: int | None, array: Array) -> Array:
    """From any other GPU, on the host. CuPy's copy between two GPUs does not wait for the stream of the first."""
    return array.get() if on_gpu(array) and array.device.id != gpu else array


def fits_float32(dtypes: Iterable[np.dtype]) -> bool:
    return all(dtype.kind == "f" and dtype.itemsize <= 4 for dtype in dtypes)


def running_starts(sizes: np.ndarray) -> np.ndarray:
    """Where runs of these sizes start when laid end to end, followed by where the last one ends."""
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(sizes, dtype=np.int64)])


def fill_by_blocks(matrix: Array, block: Callable[[slice, slice], Array], entries: int, mirrored: bool) -> Array:
    """With at most so many entries in a block. If `mirrored`, those above the diagonal are not computed."""
    side = max(math.isqrt(entries), 1)
    width = side if mirrored else max(entries // max(min(side, len(matrix)), 1), 1)
    for row in range(0, len(matrix), side):
        for column in range(0, row + 1 if mirrored else matrix.shape[1], width):
            rows, columns = slice(row, row + side), slice(column, column + width)
            matrix[rows, columns] = block(rows, columns)
            if mirrored and column < row:
                matrix[columns, rows] = matrix[rows, columns].T
    return matrix


def by_blocks(function: Callable[..., Array], dtype: np.dtype, *tables: Array) -> Array:
    """A function of rows, on few enough at a time that its temporaries stay small beside a large batch."""
    is_fused = isinstance(tables[0], Placeholder)  # and so has no temporaries
    rows = len(tables[0]) if is_fused else max(_BLOCK_VALUES // tables[0].shape[1], 1)
    first = function(*(table[:rows] for table in tables)).astype(dtype, copy=False)
    if len(tables[0]) <= rows:
        return first
    result = namespace(first).empty((len(tables[0]), first.shape[1]), dtype)
    result[:rows] = first
    for start in range(rows, len(result), rows):
        result[start : start + rows] = function(*(table[start : start + rows] for table in tables))
    return result


def by_pair(numbers: Array, dimensions: int, axis: int = 0) -> Array:
    """A number for each pair, in a shape that broadcasts to an array whose pairs lie along that axis."""
    return numbers[(None,) * axis + (slice(None),) + (None,) * (dimensions - axis - 1)]
