"""The caller's own array for a matrix: what it must be, and how it shows which entries are not yet written."""

import os
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from ..._core.arrays import Array, namespace, on_gpu
from ..._input.arrays import memory_map
from ..._input.given import Given

_BLANKED_AT_ONCE = 2**22


def row_blocks(out: Any) -> list[slice]:
    rows = max(_BLANKED_AT_ONCE // max(out.shape[1], 1), 1)
    return [slice(first, first + rows) for first in range(0, out.shape[0], rows)]


def blank(out: Any, rows: slice) -> None:
    """Ahead of the blocks, since a job may be killed at any time, and a 0 would read as two identical series."""
    out[rows] = np.nan


def require_fit(out: Any, shape: tuple[int, int], *inputs: Given) -> None:
    if not (isinstance(getattr(out, "dtype", None), np.dtype) and hasattr(out, "__setitem__")):
        raise TypeError(f"out must be a NumPy or CuPy array, or a memory map, not {type(out).__name__}.")
    if tuple(out.shape) != shape:
        raise ValueError(f"out must have shape {shape}, one entry for each pair, but has {tuple(out.shape)}.")
    if out.dtype.kind != "f" or out.dtype.itemsize not in (4, 8):
        raise TypeError(f"out must hold float32 or float64, but has dtype {out.dtype}.")
    if isinstance(out, np.ndarray) and not out.flags.writeable:
        raise ValueError('out is read-only. Open a memory map with mode "r+" or "w+".')
    if (mapped := memory_map(out)) is not None and mapped.mode == "c":
        raise ValueError('out is copy-on-write, so nothing would reach its file. Open it with mode "r+" or "w+".')
    for given in inputs if isinstance(out, np.ndarray) or on_gpu(out) else ():
        if any(_overlap(out, array) for array in given.arrays):
            raise ValueError(f"out shares memory with {given.name}, which it would overwrite before that is read.")


def _overlap(first: Array, second: Array) -> bool:
    if namespace(first) is namespace(second) and namespace(first).may_share_memory(first, second):
        return True
    if (one := memory_map(first)) is None or (other := memory_map(second)) is None:
        return False
    (start, stop), (other_start, other_stop) = _bytes_in_file(first, one), _bytes_in_file(second, other)
    with suppress(OSError, TypeError):  # a file may be gone, or have no name
        return start < other_stop and other_start < stop and os.path.samefile(one.filename, other.filename)
    return False


def _bytes_in_file(array: np.ndarray, mapped: np.memmap) -> list[int]:
    return [mapped.offset + address - mapped.ctypes.data for address in byte_bounds(array)]
