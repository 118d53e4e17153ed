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
from tests.reference import elastic, exact_signature
from tests.reference import signature as signature_reference
from tests.support import relative_error

from .harness import Row, require_close, timed

CLIFF = 1.5  # times the time that a slightly larger job's extra work explains
_MOST_PAIRS = 2**20

LENGTHS = sorted(
    {12, 24, 48, 96, 130, 192, 275, 384, 427, 514, 545, 546, 768, 1460, 3072, 6000, 12_000, 16_384}
    | {2**power + more for power in range(3, 14) for more in (0, 1)}
)
CHANNELS = (1, 2, 3, 4, 5, 6, 8, 9, 12, 13, 14, 16, 17, 24, 32, 33, 48, 49, 64, 65, 96, 97, 128, 256, 512)
BATCHES = sorted({round(10 ** (step / 6)) for step in range(31)})
RADII = (0, 1, 2, 4, 6, 8, 12, 16, 25, 32, 48, 64, 96, 128, 192, 256, 384, 510)
_SCORES = 6 * np.eye(20, dtype=np.float32) - 1


def _walks(generator: Any, size: tuple[int, ...], dtype: type = np.float32) -> Any:
    points = generator.standard_normal(size, dtype).cumsum(axis=1)
    return (points - points.mean(axis=1, keepdims=True)) / points.std(axis=1, keepdims=True)


def _brownian(generator: Any, size: tuple[int, ...]) -> Any:
    return generator.standard_normal(size, np.float32).cumsum(axis=1) / math.sqrt(size[1] * size[2])


def _tokens(generator: Any, size: tuple[int, ...]) -> Any:
    return generator.integers(0, len(_SCORES), size[:2]).astype(np.uint8)


def _of_stored_scores(a: np.ndarray, b: np.ndarray, **options: Any) -> float:
    return cudtw.affine_alignment(_SCORES[np.ix_(a, b)].astype(float), restrict_turns=True, **options)


class Family(NamedTuple):
    paired: Any
    all_pairs: Any
    reference: Any
    cells: int  # of a job in the sweep over length: a few milliseconds
    options: tuple[tuple[str, Any], ...] = ()
    axes: str = "length channels batch band"
    channels: int = 1
    made: Any = _walks  # as in harness.py, but on the GPU: the largest inputs take a gigabyte
    most_checked: int = 1460  # a longer pair is checked against our own float64, which the tests hold to the reference


_DTW = Family(cudtw.dtw, cudtw.cdist_dtw, reference.dtw, 2**34)
_SOFT_GRADIENT = Family(cudtw.soft_dtw_value_and_grad, None, reference.soft_dtw_value_and_grad, 2**30, channels=2)
_SIGNATURE = Family(
    cudtw.signature_kernel,
    cudtw.signature_gram,
    exact_signature.kernel,
    2**31,
    (),
    "length channels batch",
    4,
    _brownian,
    most_checked=275,
)
FAMILIES = {
    "DTW": _DTW,
    "DTW in float64": _DTW._replace(cells=2**33, axes="length channels", made=partial(_walks, dtype=np.float64)),
    "DTW with cosine": _DTW._replace(options=(("cost", "cosine"),), axes="channels"),
    "MSM": Family(
        cudtw.distance,
        cudtw.cdist,
        lambda x, y, metric, **band: elastic.distance(metric, x, y, **band),
        2**33,
        (("metric", "msm"),),
        "length batch band",
        most_checked=130,
    ),
    "GAK": Family(
        partial(cudtw.gak, log=True), partial(cudtw.cdist_gak, log=True), reference.log_gak, 2**32, axes="length"
    ),
    "soft-DTW with gradient": _SOFT_GRADIENT,
    "signature kernel": _SIGNATURE,
    "finite differences": _SIGNATURE._replace(
        reference=signature_reference.kernel,
        cells=2**33,
        options=(("dyadic_order", 0),),
        most_checked=_DTW.most_checked,
    ),
    "letters": Family(
        partial(cudtw.sequence_score, matrix=_SCORES),
        partial(cudtw.cdist_sequences, matrix=_SCORES),
        _of_stored_scores,
        2**34,
        (("gap_open", -11), ("gap_extend", -1), ("temperature", 0)),
        "length batch",
        made=_tokens,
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


def shapes(family: Family, axis: str) -> list[tuple[int, Shape]]:
    """With their positions on the axis. Along length, the number of pairs keeps the work the same."""

    def holding(cells: int, length: int) -> Shape:
        pairs, is_paired = min(cells // length**2, _MOST_PAIRS), family.all_pairs is None
        return Shape(pairs if is_paired else math.isqrt(pairs), length, family.channels, None, is_paired)

    return {
        "length": [(length, holding(family.cells, length)) for length in LENGTHS],
        "channels": [(count, holding(family.cells // 8, 256)._replace(channels=count)) for count in CHANNELS],
        "batch": [(count, Shape(count, 256, family.channels)) for count in BATCHES],
        "band": [(radius, holding(2 * family.cells, 512)._replace(radius=radius)) for radius in RADII],
    }[axis]


def checked_seconds(family: Family, shape: Shape) -> float:
    import cupy

    x, y = (family.made(cupy.random.default_rng(seed), shape[:3]) for seed in (0, 1))
    options = dict(family.options) | ({} if shape.radius is None else {"sakoe_chiba_radius": shape.radius})
    run = partial(family.paired if shape.is_paired else family.all_pairs, x, y, **options)
    seconds, results = timed(run, 4, 7, cupy.cuda.Device().synchronize)
    if shape.length <= family.most_checked:
        expected = family.reference(cupy.asnumpy(x[-1]), cupy.asnumpy(y[-1]), **options)
    else:
        expected = family.paired(x[-1], y[-1], dtype="float64", **options)
    if isinstance(results, tuple):
        for part, right in zip(results, expected, strict=False):
            require_close(relative_error(cupy.asnumpy(part[-1]), cupy.asnumpy(right)), 0)
    else:
        require_close(cupy.asnumpy(results.ravel()[-1]), cupy.asnumpy(expected))
    return seconds


def curves() -> Iterator[Row]:
    for name, family in FAMILIES.items():
        for axis in family.axes.split():
            with warnings.catch_warnings(action="ignore", category=cudtw.CoarseGridWarning):  # of the shortest paths
                curve = [Point(at, shape.cells, checked_seconds(family, shape)) for at, shape in shapes(family, axis)]
            step, before, after = max((unexplained(axis, *pair), *pair) for pair in itertools.pairwise(curve))
            note = f"from {before.position:,} to {after.position:,}"
            yield Row(f"{name}, {axis}", f"{step:.2f}x", f"{CLIFF}x", step <= CLIFF, note=note, curve=curve)


def unexplained(axis: str, before: Point, after: Point) -> float:
    """How much more time grows than work, from one job to the next."""
    growth = after.cells / before.cells * (after.position / before.position if axis == "channels" else 1)
    return after.seconds / before.seconds / max(growth, 1)
