"""Calls kernels/cpu/greedy.cpp, which takes matches that do not overlap, best first."""

import ctypes
import functools
from typing import Any

import numpy as np

from ..source import joined
from .cache import library
from .compiler import this_machine

OPEN, TAKEN, COVERED = 0, 1, 2


@functools.cache
def _compiled() -> Any:
    function = library(joined("cpu/greedy.cpp"), 1, this_machine()).choose
    function.argtypes, function.restype = (ctypes.c_int64, *[ctypes.c_void_p] * 6), None
    return function


def choose(ends: np.ndarray, starts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """The fate of each candidate: the best match that ends at one of the sorted `ends`. The best of all is taken."""
    order, firsts, count = np.argsort(totals, kind="stable"), np.searchsorted(ends, starts), len(totals)
    claims, fates = (np.full(count, np.inf), np.empty(count, np.int64)), np.zeros(count, np.int8)
    arrays = order, firsts, np.ascontiguousarray(totals, np.float64), *claims, fates
    _compiled()(count, *(array.ctypes.data for array in arrays))
    return fates
