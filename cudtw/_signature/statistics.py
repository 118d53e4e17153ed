"""Statistics of Gram matrices. The first three take NumPy arrays, CuPy arrays or tensors, with their module."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .._arrays import Array, namespace, to_host

_BLOCK_VALUES = 2**22
_TIE = 1e-12  # of the largest kernel: a split that differs from the observed one by rounding alone must count


def mean_within(xp: Any, gram: Any, unbiased: bool) -> Any:
    """Of a symmetric matrix. The diagonal is not subtracted from the sum, which it can dwarf."""
    count = gram.shape[0]
    return (
        xp.triu(gram, 1).sum(dtype=xp.float64) * (2 / (count * (count - 1)))
        if unbiased
        else gram.mean(dtype=xp.float64)
    )


def mmd2(xp: Any, grams: Sequence[Any], unbiased: bool) -> Any:
    within_x, within_y, across = grams
    return mean_within(xp, within_x, unbiased) + mean_within(xp, within_y, unbiased) - 2 * across.mean(dtype=xp.float64)


def scores(xp: Any, within_x: Any, across: Any) -> Any:
    return mean_within(xp, within_x, True) - 2 * across.mean(0, dtype=xp.float64)


def require_sample(name: str, count: int, unbiased: bool) -> None:
    if count < 1 + unbiased:
        need = "an unbiased estimate needs at least 2" if unbiased else "a sample needs at least 1"
        raise ValueError(f"{name} has {count} path{'' if count == 1 else 's'}, but {need}.")


def require_samples(x_count: int, y_count: int, unbiased: bool) -> None:
    require_sample("X", x_count, unbiased)
    require_sample("Y", y_count, unbiased)


def splits(sizes: tuple[int, int], permutations: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Blocks of rows that mark the first sample among the pooled paths: as observed, and then at random."""
    observed, rows = np.arange(sum(sizes)) < sizes[0], max(_BLOCK_VALUES // sum(sizes), 1)
    yield observed[None]
    for first in range(0, permutations, rows):
        yield random.permuted(np.tile(observed, (min(rows, permutations - first), 1)), axis=1)


def mmd2_of_splits(gram: Array, sizes: tuple[int, int], unbiased: bool) -> Callable[[np.ndarray], Array]:
    """For a kernel that does not depend on the samples, from its float64 matrix on the pooled paths."""
    xp, (a, b) = namespace(gram), sizes
    if unbiased:
        xp.fill_diagonal(gram, 0)

    def statistics(marks: np.ndarray) -> Array:
        in_x = xp.asarray(marks).astype(np.float64)
        from_x, from_y = in_x @ gram, (1 - in_x) @ gram
        within = (from_x * in_x).sum(axis=1) / (a * (a - unbiased)) + (from_y * (1 - in_x)).sum(axis=1) / (
            b * (b - unbiased)
        )
        return within - 2 * (from_y * in_x).sum(axis=1) / (a * b)

    return statistics


def p_value(statistics: Array, largest_kernel: float) -> float:
    """The observed statistic comes first, and counts, so that the test is exact."""
    statistics = to_host(statistics)
    if not np.isfinite(statistics).all():
        return np.nan
    return float(np.mean(statistics >= statistics[0] - _TIE * largest_kernel))
