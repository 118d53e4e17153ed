"""Through the public functions, with their checks on and the inputs already on the device. Targets are for an H100."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

import cudtw
from tests import reference

from . import limits
from .harness import MIB, Figure, Row, check_entries, require_close, timed, walks


def on_gpu(function: Any, *arrays: np.ndarray, warm_ups: int = 10, repeats: int = 101) -> tuple[float, Any, float]:
    """Seconds, the result, and the peak MiB beyond the inputs."""
    import cupy

    run, pool = partial(function, *map(cupy.asarray, arrays)), cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc):
        run()
    peak = pool.total_bytes() / MIB
    pool.free_all_blocks()
    seconds, result = timed(run, warm_ups - 1, repeats, cupy.cuda.Device().synchronize)
    return seconds, result.get() if isinstance(result, cupy.ndarray) else result, peak


@cache
def gram(name: str, length: int | None = 256, dtype: type = np.float32, radius: int | None = None) -> Figure:
    """1024 x 1024 pairs. A length of None is ragged, from 50 to 500."""
    X, Y = (walks(1024, length or 500, dtype=dtype, seed=seed) for seed in (0, 1))
    lengths = np.full((2, 1024), length) if length else np.random.default_rng(2).integers(50, 501, (2, 1024))
    for batch, own in zip((X, Y), lengths, strict=True):
        batch[np.arange(batch.shape[1]) >= own[:, None]] = np.nan
    function = partial(getattr(cudtw, f"cdist_{name}"), sakoe_chiba_radius=radius)
    seconds, matrix, _ = on_gpu(function, X, Y, warm_ups=2, repeats=5)
    X, Y = (
        [series[:n] for series, n in zip(batch, own, strict=True)] for batch, own in zip((X, Y), lengths, strict=True)
    )
    check_entries(matrix, getattr(reference, name), X, Y, sakoe_chiba_radius=radius)
    return Figure(seconds, float(lengths.sum(axis=1).prod()))


def rate_row(
    name: str, ours: Figure, demand: limits.Demand, target: float, peer: tuple[str, float] | None = None
) -> Row:
    quoted = peer and (f"{peer[0]} (measured separately)", Figure(ours.cells / peer[1] / 1e9, ours.cells))
    is_met, limit = ours.cells / ours.seconds >= target * 1e9, limits.binding(demand, ours.cells, 0, ours.seconds)
    return Row(name, ours, f"{target:,.0f} Gcell/s", is_met, quoted, limit=limit)


def dtw_gram() -> Iterator[Row]:
    yield rate_row("dtw_gram", gram("dtw"), limits.DTW, 5500, ("cuDTW++", 5130))


def dtw_gram_f64() -> Iterator[Row]:
    yield rate_row("dtw_gram_f64", gram("dtw", dtype=np.float64), limits.DOUBLE_DTW, 2800)


def dtw_band() -> Iterator[Row]:
    seconds = gram("dtw", radius=25).seconds
    gain = gram("dtw").seconds / seconds
    limit = limits.binding(limits.DTW, 2**20 * (256 * 51 - 25 * 26), 0, seconds)
    yield Row("dtw_band", Figure(seconds), "3x unbanded", gain >= 3, None, f"{gain:.2f}x unbanded", limit)


def soft_gram() -> Iterator[Row]:
    yield rate_row("soft_gram", gram("soft_dtw"), limits.SOFT, 1150, ("sdtw-cuda-torch", 25))


def soft_gram_odd() -> Iterator[Row]:
    even = gram("soft_dtw")
    for length in (150, 275, 427, 1460, None):
        ours = gram("soft_dtw", length)
        share = (ours.cells / ours.seconds) / (even.cells / even.seconds)
        name, limit = f"soft_gram_odd, {length or 'ragged'}", limits.binding(limits.SOFT, ours.cells, 0, ours.seconds)
        yield Row(name, ours, "70% of soft_gram", share >= 0.7, None, f"{share:.0%}", limit)


def soft_gram_f64() -> Iterator[Row]:
    yield rate_row("soft_gram_f64", gram("soft_dtw", dtype=np.float64), limits.DOUBLE_SOFT, 250)


def gak_gram() -> Iterator[Row]:
    X, Y = (walks(1024, 256, seed=seed) for seed in (0, 1))
    seconds, matrix, _ = on_gpu(partial(cudtw.cdist_gak, log=True), X, Y, warm_ups=2, repeats=5)
    check_entries(matrix, reference.log_gak, X, Y)
    yield rate_row("gak_gram", Figure(seconds, 2.0**36), limits.GAK, 900)


def kmeans() -> Iterator[Row]:
    X = walks(100_000, 256)
    model = cudtw.SoftDTWKMeans(16, max_iter=10, max_iter_barycenter=10, tol=0, random_state=0)
    seconds, _, mib = on_gpu(model.fit, X, warm_ups=1, repeats=1)
    costs = reference.all_pairs(reference.soft_dtw, X[:20], model.cluster_centers_)
    require_close(costs[np.arange(20), model.labels_[:20]], costs.min(axis=1))
    require_close(model.n_iter_, 10)
    # For each series: seeding and 11 assignments, and 10 rounds of about 11 gradients.
    values, gradients = 1 + 15 * 4 + 11 * 16, 110
    demand = limits.Demand(*(values * np.array(limits.SOFT) + gradients * np.array(limits.SOFT_GRADIENT)))
    limit = limits.binding(demand, len(X) * 256**2, 0, seconds)
    yield Row("kmeans", Figure(seconds), "9 s", seconds <= 9, None, f"{mib:,.0f} MiB", limit)


CASES: dict[str, Callable[[], Iterator[Row]]] = {
    case.__name__: case
    for case in (dtw_gram, dtw_gram_f64, dtw_band, soft_gram, soft_gram_odd, soft_gram_f64, gak_gram, kmeans)
}
