"""Through the public functions, with their checks on and the inputs already on the device. Targets are for an H100."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

import cudtw
from tests import reference

from . import limits
from .harness import (
    MIB,
    PRECISIONS,
    Case,
    Figure,
    Row,
    check_entries,
    in_both,
    peer_module,
    require_close,
    timed,
    walks,
)

_STORED_CELLS = 2**30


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
def gram(name: str, dtype: str, length: int | None = 256, radius: int | None = None) -> Figure:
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


def checked_gram(function: Callable[..., object], truth: Callable[..., float], dtype: str, points: int = 256) -> Figure:
    """1024 x 1024 pairs of length 256, of which the measure compares so many `points`."""
    X, Y = (walks(1024, 256, 1, dtype, seed) for seed in (0, 1))
    seconds, matrix, _ = on_gpu(function, X, Y, warm_ups=2, repeats=5)
    check_entries(matrix, truth, X, Y)
    return Figure(seconds, 2.0**20 * points**2)


def by_torchdtw(X: np.ndarray, Y: np.ndarray) -> tuple[str, Figure] | None:
    """All pairs of DTW. It needs their costs, which one matrix product gives, so it takes the rows whose costs fit."""
    if not (torchdtw := peer_module("torchdtw")):
        return None
    import torch

    (count, length, channels), cells = X.shape, float(X[..., 0].size * Y[..., 0].size)
    rows = min(count, int(count * _STORED_CELLS / cells))
    x, y = (torch.as_tensor(side, device="cuda").flatten(0, 1) for side in (X[:rows], Y))
    lengths = [torch.full((each,), length, device="cuda") for each in (rows, len(Y))]

    def run() -> Any:
        spare = 2 + (-channels - 2) % 8  # for the squared norms, and up to a width that suits cuBLAS
        a, b = (torch.nn.functional.pad(side, (0, spare)) for side in (-2 * x, y))
        a[:, -2], a[:, -1], b[:, -2], b[:, -1] = x.square().sum(1), 1, 1, y.square().sum(1)
        costs = (a @ b.T).view(rows, length, len(Y), length).transpose(1, 2)
        return torchdtw.dtw_batch(costs, *lengths, symmetric=False)

    seconds, means = timed(run, 2, 5, torch.cuda.synchronize)
    # It divides by the number of cells on its path.
    on_path = cudtw.cdist_dtw(X[:rows], Y, squared=True, device="cuda") / means.cpu().numpy()
    require_close(on_path, on_path.round().clip(length, 2 * length - 1))
    torch.cuda.empty_cache()
    return "torchdtw", Figure(seconds * count / rows, cells)


def rate_row(name: str, ours: Figure, demand: limits.Demand | None, target: float) -> Row:
    limit = limits.binding(demand, ours.cells, 0, ours.seconds) if demand else ""
    return Row(name, ours, f"{target:,.0f} Gcell/s", ours.cells / ours.seconds >= target * 1e9, limit=limit)


def dtw_gram(dtype: str) -> Iterator[Row]:
    aims = {"float32": (limits.DTW, 5500), "float64": (limits.DOUBLE_DTW, 2800)}
    row = rate_row("dtw_gram", gram("dtw", dtype), *aims[dtype])
    yield row._replace(peer=by_torchdtw(*(walks(1024, 256, 1, dtype, seed) for seed in (0, 1))))


def dtw_band(dtype: str) -> Iterator[Row]:
    seconds = gram("dtw", dtype, radius=25).seconds
    gain = gram("dtw", dtype).seconds / seconds
    limit = limits.binding(limits.DTW, 2**20 * (256 * 51 - 25 * 26), 0, seconds)
    yield Row("dtw_band", Figure(seconds), "3x unbanded", gain >= 3, None, f"{gain:.1f}x as fast as unbanded", limit)


def soft_gram(dtype: str) -> Iterator[Row]:
    aims = {"float32": (limits.SOFT, 1150), "float64": (limits.DOUBLE_SOFT, 250)}
    yield rate_row("soft_gram", gram("soft_dtw", dtype), *aims[dtype])


def soft_gram_odd(dtype: str) -> Iterator[Row]:
    even = gram("soft_dtw", dtype)
    for length in (150, 275, 427, 1460, None):
        name, ours = f"soft_gram_odd, {length or 'ragged'}", gram("soft_dtw", dtype, length)
        yield rate_row(name, ours, limits.SOFT, 0.7 * even.cells / even.seconds / 1e9)


def gak_gram(dtype: str) -> Iterator[Row]:
    ours = checked_gram(partial(cudtw.cdist_gak, log=True), reference.log_gak, dtype)
    yield rate_row("gak_gram", ours, limits.GAK, 900)


def kmeans(dtype: str) -> Iterator[Row]:
    X = walks(100_000, 256, dtype=dtype)
    model = cudtw.SoftDTWKMeans(16, n_init=1, max_iter=10, max_iter_barycenter=10, tol=0, random_state=0)
    seconds, _, mib = on_gpu(model.fit, X, warm_ups=1, repeats=1)
    costs = reference.all_pairs(reference.soft_dtw, X[:20], model.cluster_centers_)
    require_close(costs[np.arange(20), model.labels_[:20]], costs.min(axis=1))
    require_close(model.n_iter_, 10)
    # For each series: seeding and 11 assignments, and 10 rounds of about 11 gradients.
    values, gradients = 1 + 15 * 4 + 11 * 16, 110
    demand = limits.Demand(*(values * np.array(limits.SOFT) + gradients * np.array(limits.SOFT_GRADIENT)))
    limit = limits.binding(demand, len(X) * 256**2, 0, seconds)
    yield Row("kmeans", Figure(seconds), "9 s", seconds <= 9, None, f"{mib:,.0f} MiB", limit)


CASES: dict[str, Case] = {
    case.__name__: in_both(case, *PRECISIONS if case in (dtw_gram, soft_gram) else ["float32"])
    for case in (dtw_gram, dtw_band, soft_gram, soft_gram_odd, gak_gram, kmeans)
}
