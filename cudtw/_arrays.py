"""Working with NumPy and CuPy arrays alike, without importing CuPy."""

import sys
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # a NumPy or CuPy array
Series: TypeAlias = Any  # one series or many, in any form that `_reading` accepts


def on_gpu(array: object) -> bool:
    cupy = sys.modules.get("cupy")
    return cupy is not None and isinstance(array, cupy.ndarray)


def namespace(array: Array) -> ModuleType:
    return sys.modules["cupy"] if on_gpu(array) else np


def to_host(array: Array) -> np.ndarray:
    return array.get() if on_gpu(array) else np.asarray(array)


def running_starts(sizes: np.ndarray) -> np.ndarray:
    """Where runs of these sizes start when laid end to end, followed by where the last one ends."""
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(sizes, dtype=np.int64)])
