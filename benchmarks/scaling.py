"""How speed holds between the named cases: along length, channels, batch and band, on a GPU."""

import itertools
import math
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import cudtw
from tests import reference
from tests.reference import signature as signature_reference
from tests.support import relative_error

from .harness import Row, require_close, timed

CLIFF = 1.5  # times the time that a slightly larger job's extra work explains
_MOST_PAIRS = 2**20
_MOST_REFERENCE_CELLS = 2**21  # a larger grid is checked against our own float64, which the tests hold to the reference

LENGTHS = sorted(
    {12, 24, 48, 96, 130, 192, 275, 384, 427, 514, 545, 546, 768, 1460, 3072, 6000, 12_000, 16_384}
    | {2**power + more for power in range(3, 14) for more in (0, 1)}
)
CHANNELS = (1, 2, 3, 4, 5, 6, 8, 9, 12, 13, 16, 17, 24, 32, 33, 48, 64, 65, 128, 256, 512)
BATCHES = sorted({round(10 ** (step / 6)) for step in range(31)})
RADII = (0, 1, 2, 4, 6, 8, 12, 16, 25, 32, 48, 64, 96, 128, 192, 256, 384, 510)


class Family(NamedTuple):
    paired: Any
    all_pairs: Any
    reference: Any
    cells: int  # of a job in the sweep over length: a few milliseconds


FAMILIES = {
    "DTW": Family(cudtw.dtw, cudtw.cdist_dtw, reference.dtw, 2**34),
    "soft-DTW with gradient": Family(cudtw.soft_dtw_value_and_grad, None, reference.soft_dtw_value_and_grad, 2**30),
    "signature kernel": Family(
        partial(cudtw.signature_kernel, dyadic_order=0),
        partial(cudtw.signature_gram, dyadic_order=0),
        signature_reference.kernel,
        2**33,
    ),
}


class Shape(NamedTuple):
    series: int  # on each side
    length: int
    channels: int
    radius: int | None = None
    is_paired: bool = True

    @property
    def cells(self) -> int:
        closed = 0 if self.radius is None else max(self.length - self.radius - 1, 0)
        return self.series ** (2 - self.is_paired) * (self.length**2 - closed * (closed + 1))


class Point(NamedTuple):
    position: int
    cells: int
    seconds: float


def shapes(name: str) -> Iterator[tuple[str, int, Shape]]:
    """With the axis, and the position on it. Along length, the number of pairs keeps the work the same."""
    family, has_band = FAMILIES[name], name != "signature kernel"
    channels = {"DTW": 1, "signature kernel": 4}.get(name, 2)

    def holding(cells: int, length: int) -> Shape:
        pairs, is_paired = min(cells // length**2, _MOST_PAIRS), family.all_pairs is None
        return Shape(pairs if is_paired else math.isqrt(pairs), length, channels, None, is_paired)

    yield from (("length", length, holding(family.cells, length)) for length in LENGTHS)
    yield from (("channels", count, holding(family.cells // 8, 256)._replace(channels=count)) for count in CHANNELS)
    yield from (("batch", count, Shape(count, 256, channels)) for count in BATCHES)
    yield from (("band", radius, holding(2 * family.cells, 512)._replace(radius=radius)) for radius in RADII * has_band)


def inputs(name: str, shape: Shape) -> list[Any]:
    """As `harness.walks` and `harness.brownian`, but made on the GPU: the largest take a gigabyte."""
    import cupy

    size = shape.series, shape.length, shape.channels
    sides = [cupy.random.default_rng(seed).standard_normal(size, np.float32).cumsum(axis=1) for seed in (0, 1)]
    if name == "signature kernel":
        return [side / math.sqrt(shape.length * shape.channels) for side in sides]
    return [(side - side.mean(axis=1, keepdims=True)) / side.std(axis=1, keepdims=True) for side in sides]


def checked_seconds(name: str, shape: Shape) -> float:
    import cupy

    family, (x, y) = FAMILIES[name], inputs(name, shape)
    options = {} if shape.radius is None else {"sakoe_chiba_radius": shape.radius}
    run = partial(family.paired if shape.is_paired else family.all_pairs, x, y, **options)
    seconds, results = timed(run, 2, 7, cupy.cuda.Device().synchronize)
    if shape.length**2 <= _MOST_REFERENCE_CELLS:
        expected = family.reference(x[-1].get(), y[-1].get(), **options)
    else:
        expected = family.paired(x[-1], y[-1], dtype="float64", **options)
    if isinstance(results, tuple):
        for part, right in zip(results, expected, strict=False):
            require_close(relative_error(part[-1].get(), cupy.asnumpy(right)), 0)
    else:
        require_close(results.ravel()[-1].get(), cupy.asnumpy(expected))
    return seconds


def curves() -> Iterator[Row]:
    for name in FAMILIES:
        for axis, jobs in itertools.groupby(shapes(name), lambda job: job[0]):
            with warnings.catch_warnings(action="ignore", category=cudtw.CoarseGridWarning):  # of the shortest paths
                curve = [Point(position, shape.cells, checked_seconds(name, shape)) for _, position, shape in jobs]
            step, before, after = max((unexplained(axis, *pair), *pair) for pair in itertools.pairwise(curve))
            note = f"from {before.position:,} to {after.position:,}"
            yield Row(f"{name}, {axis}", f"{step:.2f}x", f"{CLIFF}x", step <= CLIFF, note=note, curve=curve)


def unexplained(axis: str, before: Point, after: Point) -> float:
    """How much more time grows than work, from one job to the next."""
    growth = after.cells / before.cells * (after.position / before.position if axis == "channels" else 1)
    return after.seconds / before.seconds / max(growth, 1)
