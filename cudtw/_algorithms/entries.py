"""Picks entries out of a matrix, on either device."""

import numpy as np

from .._core.arrays import Array, namespace, to_host
from .._core.rule import real_name
from .._engine.protocol import Engine

_MOST_PASSES = 8  # beyond these, a sort is faster


def smallest(values: Array, k: int) -> Array:
    """The columns of each row's k least values, least first, with a tie going to the first."""
    xp = namespace(values)
    if k == 1:
        return values.argmin(axis=1)[:, None]
    if k > _MOST_PASSES:
        return xp.argsort(values, axis=1, kind="stable")[:, :k]
    # Only a column that is taken may be infinite, or it could be taken again.
    rows, left, chosen = xp.arange(len(values)), xp.minimum(values, np.finfo(values.dtype).max), []
    for _ in range(k):
        chosen.append(left.argmin(axis=1))
        left[rows, chosen[-1]] = np.inf
    return xp.stack(chosen, axis=1)


def in_rows(matrix: Array, columns: Array) -> Array:
    """As `take_along_axis`, of which CuPy's is slow to launch."""
    return matrix.take(columns + namespace(matrix).arange(0, matrix.size, matrix.shape[1])[:, None])


def least_in_stretches(bounds: Array, stretch: int) -> Array:
    """The column of the least in each whole stretch of each row."""
    count = bounds.shape[1] // stretch
    columns = bounds[:, : count * stretch].reshape(-1, stretch).argmin(axis=1).reshape(len(bounds), count)
    return columns + namespace(bounds).arange(0, count * stretch, stretch)


def close(values: Array, closed: Array) -> Array:
    """In place, +inf where there is a mark. There may be no marks."""
    if closed is not None:
        namespace(values).copyto(values, values.dtype.type(np.inf), where=closed)
    return values


def columns_within(engine: Engine, matrix: Array, cutoffs: Array, labels: Array = None) -> tuple[Array, Array, int]:
    """Those with an entry within its row's cutoff, in any order: their labels, their entries as rows, and how many.

    Both arrays go on with label 0 and +inf, for a job that is rounded up by a quarter at most.
    """
    xp, (rows, columns) = engine.xp, matrix.shape
    listed_labels, listed = xp.zeros(columns + 1, np.int64), xp.empty((columns, rows), matrix.dtype)
    engine.run_routine(
        f"ListColumns<{real_name(matrix.dtype)}>", 1, columns, matrix=matrix, height=rows, columns=columns,
        cutoffs=cutoffs, labels=labels, count=listed_labels[columns:], listed_labels=listed_labels, listed=listed,
    )  # fmt: skip
    count = to_host(listed_labels[columns:]).item()
    listed[count : count + count // 4 + 1].fill(np.inf)
    return listed_labels[:columns], listed, count
