"""A matrix of distances or kernels that the user has computed."""

from collections.abc import Iterator

import numpy as np

from .._core.arrays import Array, to_host
from .given import Given

_BLOCK_ENTRIES = 2**22
_ROUNDING = 1e-4  # of its largest entry, which another program's float32 may be off


def read_precomputed(given: Given, columns: int) -> Array:
    if given.shape[1:] != (columns, 1) or given.rooms.min(initial=columns) < columns:
        shape = given.shape[: 2 + (given.shape[2] > 1)]
        raise ValueError(f"A precomputed X must have {columns} columns, one for each series, but has shape {shape}.")
    return given.points(given.arrays[0].dtype if not given.is_list else np.dtype(np.float64)).reshape(-1, columns)


def rows_of(matrix: Array) -> Iterator[tuple[slice, np.ndarray]]:
    """A few at a time, on the host and in float64."""
    for first in range(0, len(matrix), step := max(_BLOCK_ENTRIES // matrix.shape[1], 1)):
        block = to_host(matrix[first : first + step]).astype(np.float64)
        if not (is_finite := np.isfinite(block).all(axis=1)).all():
            raise ValueError(f"X contains NaN or inf in row {first + is_finite.argmin()}.")
        yield slice(first, first + len(block)), block


def require_gram(matrix: np.ndarray) -> None:
    if matrix.diagonal().max() <= _ROUNDING * matrix.max() > 0:
        raise ValueError("A precomputed X must hold kernels, but its diagonal is 0, as that of distances is.")
    most = _ROUNDING * max(matrix.max(), -matrix.min())
    if any(abs(block - matrix[:, rows].T).max() > most for rows, block in rows_of(matrix)):
        raise ValueError("A precomputed X must be symmetric, as a Gram matrix is.")


def require_distances(rows: slice, block: np.ndarray) -> None:
    if block.min() < 0 or block[:, rows].diagonal().max() > _ROUNDING * block.max():
        raise ValueError("A precomputed X must hold distances: none below 0, and 0 on the diagonal.")
