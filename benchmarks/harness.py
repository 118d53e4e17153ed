"""Inputs, timing and result checks that the cases share."""

import importlib
import statistics
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from joblib import parallel_config
from numpy.typing import DTypeLike

MIB = 2**20
PRECISIONS = "float32", "float64"


class Figure(NamedTuple):
    """Seconds for a job. With `cells`, it is shown as a rate."""

    seconds: float
    cells: float | None = None

    def __str__(self) -> str:
        if self.cells is not None:
            rate = self.cells / self.seconds / 1e9
            return f"{rate:,.0f} Gcell/s" if rate >= 100 else f"{rate:.3g} Gcell/s"
        return f"{self.seconds:.3g} s" if self.seconds >= 1 else f"{self.seconds * 1e3:.3g} ms"


class Row(NamedTuple):
    name: str
    ours: Figure | str
    target: str = ""
    is_met: bool | None = None  # None if it is relative to a peer that is not installed
    peer: tuple[str, Figure] | None = None  # the fastest, from the same run
    note: str = ""
    limit: str = ""  # see limits.py
    curve: Sequence[tuple[int, int, float]] = ()  # the position on an axis, the cells and the seconds of each job
    dtype: str = "float32"


Case = Callable[[], Iterator[Row]]


def in_both(case: Callable[..., Iterator[Row]], *targeted: str) -> Case:
    """Runs a case in each precision. Its targets and limits count only in those that are named."""

    def rows() -> Iterator[Row]:
        for dtype in PRECISIONS:
            for row in case(dtype=dtype):
                yield row._replace(dtype=dtype) if dtype in targeted else row._replace(dtype=dtype, target="", limit="")

    return rows


def fastest(peers: dict[str, Figure]) -> tuple[str, Figure] | None:
    return min(peers.items(), key=lambda peer: peer[1].seconds, default=None)


def walks(count: int, length: int, channels: int = 1, dtype: DTypeLike = np.float32, seed: int = 0) -> np.ndarray:
    """Z-normalised random walks."""
    points = np.random.default_rng(seed).standard_normal((count, length, channels)).cumsum(axis=1)
    return ((points - points.mean(axis=1, keepdims=True)) / points.std(axis=1, keepdims=True)).astype(dtype)


def brownian(count: int, length: int, channels: int, seed: int = 0, dtype: DTypeLike = np.float32) -> np.ndarray:
    """Paths whose end points have unit variance, summed over the channels. They are the same in either precision."""
    steps = np.random.default_rng(seed).standard_normal((count, length, channels))
    return (steps.cumsum(axis=1) / np.sqrt(length * channels)).astype(np.float32).astype(dtype)


def timed(run: Any, warm_ups: int, repeats: int, wait: Any = lambda: None) -> tuple[float, Any]:
    """The median wall-clock time, and the last result."""
    times = []
    for _ in range(warm_ups + repeats):
        wait()
        start = time.perf_counter()
        result = run()
        wait()
        times.append(time.perf_counter() - start)
    return statistics.median(times[warm_ups:]), result


def with_host_mib(run: Any) -> tuple[Any, float]:
    """The result, and the peak of what Python and NumPy allocate for it."""
    tracemalloc.start()
    result, peak = run(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return result, peak / MIB


def worst_error(actual: Any, expected: Any) -> float:
    return np.max(np.abs(np.asarray(actual) - expected) / np.maximum(1, np.abs(expected)))


def require_close(actual: Any, expected: Any, tolerance: float = 1e-4) -> None:
    error = worst_error(actual, expected)
    if not error <= tolerance:
        raise RuntimeError(f"The result is wrong: off by {error:.1e}.")


def check_entries(matrix: np.ndarray, function: Any, X: Any, Y: Any, **options: Any) -> None:
    """All entries are finite, and the corners and a few others are the float64 reference's."""
    require_close(np.isfinite(matrix).all(), 1)
    chosen = [(0, 0), (-1, -1), *np.random.default_rng(0).integers(0, matrix.shape, (6, 2))]
    require_close([matrix[i, j] for i, j in chosen], np.array([function(X[i], Y[j], **options) for i, j in chosen]))


def on_all_cores(reference: Any, *args: Any, **options: Any) -> Any:
    """A reference's result for many pairs, which would take minutes on one core."""
    with parallel_config(n_jobs=-1):
        return reference(*args, **options)


def peer_module(name: str) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            return importlib.import_module(name)
    except ImportError:
        return None
