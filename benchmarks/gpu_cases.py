"""Through the public functions, with their checks on and the inputs already on the device. Targets are for an H100."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

import cudtw
from tests import reference, signature_reference

from .harness import MIB, Figure, Row, brownian, check_entries, peer_module, require_close, timed, walks, worst_error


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


def rate_row(name: str, ours: Figure, target: float, peer: tuple[str, float] | None = None) -> Row:
    quoted = peer and (f"{peer[0]} (measured separately)", Figure(ours.cells / peer[1] / 1e9, ours.cells))
    return Row(name, ours, f"{target:,.0f} Gcell/s", ours.cells / ours.seconds >= target * 1e9, quoted)


def dtw_gram() -> Iterator[Row]:
    yield rate_row("dtw_gram", gram("dtw"), 5500, ("cuDTW++", 5130))


def dtw_band() -> Iterator[Row]:
    seconds = gram("dtw", radius=25).seconds
    gain = gram("dtw").seconds / seconds
    yield Row("dtw_band", Figure(seconds), "3x unbanded", gain >= 3, note=f"{gain:.2f}x unbanded")


def soft_gram() -> Iterator[Row]:
    yield rate_row("soft_gram", gram("soft_dtw"), 1150, ("sdtw-cuda-torch", 25))


def soft_gram_odd() -> Iterator[Row]:
    even = gram("soft_dtw")
    for length in (150, 275, 427, 1460, None):
        ours = gram("soft_dtw", length)
        share = (ours.cells / ours.seconds) / (even.cells / even.seconds)
        yield Row(f"soft_gram_odd, {length or 'ragged'}", ours, "70% of soft_gram", share >= 0.7, note=f"{share:.0%}")


def soft_gram_f64() -> Iterator[Row]:
    yield rate_row("soft_gram_f64", gram("soft_dtw", dtype=np.float64), 250)


def signature(
    name: str, count: int, channels: int, target_ms: float, target_mib: float, **options: Any
) -> Iterator[Row]:
    X, Y = brownian(count, 129, channels), brownian(count, 129, channels, seed=1)
    seconds, matrix, mib = on_gpu(partial(cudtw.signature_gram, **options), X, Y)
    check_entries(matrix, signature_reference.kernel, X, Y, **options)

    peer, note = None, f"{mib:.1f} MiB"
    if (pysiglib := peer_module("pysiglib")) and peer_module("pysiglib_cuda"):
        import torch

        static = pysiglib.RBFKernel(1.0) if options.get("static_kernel") == "rbf" else None
        gram_of = partial(pysiglib.sig_kernel_gram, dyadic_order=options.get("dyadic_order", 0), static_kernel=static)
        first, second = (torch.as_tensor(paths, device="cuda") for paths in (X, Y))
        peer_seconds, theirs = timed(partial(gram_of, first, second), 10, 11, torch.cuda.synchronize)
        # Its float32 results lose digits, so its float64 ones are the check, for both libraries.
        exact = torch.cat([gram_of(rows.double(), second.double()) for rows in first.split(32)]).cpu().numpy()
        require_close(matrix, exact)
        peer = f"pySigLib (off by {worst_error(theirs.cpu().numpy(), exact):.0e})", Figure(peer_seconds)
        note += f", off by {worst_error(matrix, exact):.0e}"
        torch.cuda.empty_cache()
    target = f"{target_ms} ms" + (f", {target_mib} MiB" if target_mib < np.inf else "")
    yield Row(name, Figure(seconds), target, seconds * 1e3 <= target_ms and mib <= target_mib, peer, note)


def kmeans() -> Iterator[Row]:
    X = walks(100_000, 256)
    model = cudtw.SoftDTWKMeans(16, max_iter=10, max_iter_barycenter=10, tol=0, random_state=0)
    seconds, _, mib = on_gpu(model.fit, X, warm_ups=1, repeats=1)
    costs = reference.all_pairs(reference.soft_dtw, X[:20], model.cluster_centers_)
    require_close(costs[np.arange(20), model.labels_[:20]], costs.min(axis=1))
    require_close(model.n_iter_, 10)
    yield Row("kmeans", Figure(seconds), "9 s", seconds <= 9, note=f"{mib:,.0f} MiB")


CASES: dict[str, Callable[[], Iterator[Row]]] = {
    **{case.__name__: case for case in (dtw_gram, dtw_band, soft_gram, soft_gram_odd, soft_gram_f64)},
    "sig_gram": partial(signature, "sig_gram", 256, 4, 0.85, 16),
    "sig_gram_rbf": partial(signature, "sig_gram_rbf", 256, 4, 1.5, 16, static_kernel="rbf"),
    "sig_gram_dyadic": partial(signature, "sig_gram_dyadic", 128, 4, 1.8, np.inf, dyadic_order=2),
    "sig_gram_wide": partial(signature, "sig_gram_wide", 256, 32, 4, 512),
    "kmeans": kmeans,
}
