"""Neighbours, paths, search, and matrices that are written tile by tile."""

import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import cudtw
from tests import reference
from tests.reference import warping as dtw_reference
from tests.support import dataset, warped_copy

from .cpu_cases import ONE_CORE, diagonal_bound, float64_peer, ratio_row
from .gpu_cases import on_gpu
from .harness import (
    MIB,
    Case,
    Figure,
    Row,
    check_entries,
    in_both,
    peer_module,
    require_close,
    timed,
    walks,
    with_host_mib,
)

OSULEAF_ERRORS = 99
PLANTED = 10


def fit_and_predict(model: Any, X: Any, y: Any, X_test: Any) -> Any:
    return model.fit(X, y).predict(X_test)


def nearest(dtype: str) -> Iterator[Row]:
    X, y, X_test, y_test = dataset("OSULeaf")
    model = cudtw.DTWNeighborsClassifier(dtype=dtype, device="cuda")
    seconds, labels = timed(partial(fit_and_predict, model, X, y, X_test), 3, 21)
    require_close((labels != y_test).sum(), OSULEAF_ERRORS)
    yield Row("nearest", Figure(seconds))
    model = cudtw.DTWNeighborsClassifier(sakoe_chiba_radius="auto", dtype=dtype, device="cuda")
    seconds, _ = timed(partial(model.fit, X, y), 1, 3)
    radius = model.sakoe_chiba_radius_
    errors = [
        (model.set_params(sakoe_chiba_radius=each).fit(X, y).predict(None) != y).sum() for each in range(X.shape[1])
    ]
    require_close(radius, np.argmin(errors))
    yield Row("nearest, choosing the radius", Figure(seconds), note=f"radius {radius}")


def long_pair(length: int, dtype: str) -> tuple[np.ndarray, np.ndarray]:
    (x,) = walks(1, length, dtype=dtype)
    return x, warped_copy(1, x)


def check_path(path: np.ndarray, x: np.ndarray, y: np.ndarray, distance: float) -> None:
    steps = np.diff(path, axis=0)
    require_close(
        [*path[0], *path[-1], steps.min(), steps.max(), steps.sum(axis=1).min()],
        [0, 0, len(x) - 1, len(y) - 1, 0, 1, 1],
        0,
    )
    require_close(np.linalg.norm((x[path[:, 0]] - y[path[:, 1]]).astype(float)), distance)


def long_path(dtype: str) -> Iterator[Row]:
    x, y = long_pair(100_000, dtype)
    seconds, result, mib = on_gpu(cudtw.dtw_path, x, y, warm_ups=2, repeats=5)
    check_path(result.path.get(), x, y, cudtw.dtw(x, y, dtype="float64", device="cuda"))
    yield Row("long_path", Figure(seconds), "50 ms, 2,048 MiB", seconds <= 0.05 and mib <= 2048, note=f"{mib:,.0f} MiB")


def cpu_path(dtype: str) -> Iterator[Row]:
    (x, y), peers = long_pair(4000, dtype), {}
    distance, functions = reference.dtw(x, y), {}
    if tslearn := float64_peer("tslearn.metrics", dtype):
        functions["tslearn"] = tslearn.dtw_path
    if aeon := float64_peer("aeon.distances", dtype):
        functions["aeon"] = lambda x, y: aeon.dtw_alignment_path(x.T, y.T)
    if dtaidistance := float64_peer("dtaidistance.dtw", dtype):
        functions["dtaidistance, pruning"] = lambda x, y: dtaidistance.warping_path_fast(
            x[:, 0], y[:, 0], include_distance=True, max_dist=diagonal_bound(x, y)
        )
    for name, function in functions.items():
        seconds, (path, _) = timed(partial(function, x, y), 10, 5)
        check_path(np.array(path), x, y, distance)
        peers[name] = Figure(seconds)
    seconds, (path, _) = timed(partial(cudtw.dtw_path, x, y, **ONE_CORE), 2, 7)
    check_path(path, x, y, distance)
    yield ratio_row("cpu_path", Figure(seconds), peers)


def planted(count: int, length: int, dtype: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Queries of 256 points, a recording of such walks, and where in it each query has its noisy copies."""
    queries, recording = walks(count, 256, seed=1), walks(-(-length // 256), 256).reshape(-1, 1)[:length]
    random = np.random.default_rng(2)
    places = np.sort(300 * random.choice(length // 300, (count, PLANTED), replace=False))
    recording[places[:, :, None] + np.arange(256)] = queries[:, None] + random.normal(0, 0.02, (count, PLANTED, 256, 1))
    return queries.astype(dtype), recording.astype(dtype), places


def check_matches(
    matches: list[list[np.ndarray]], queries: np.ndarray, recording: np.ndarray, places: np.ndarray
) -> None:
    for (distances, starts, ends), query, own in zip(matches, queries, places, strict=True):
        require_close(abs(np.sort(starts) - own).max() < 20, 1)
        require_close(distances[-1], reference.dtw(query, recording[starts[-1] : ends[-1] + 1]))


def search(dtype: str) -> Iterator[Row]:
    for count in (1, 64):
        queries, recording, places = planted(count, 10_000_000, dtype)
        seconds, matches, mib = on_gpu(
            partial(cudtw.subsequence_search, k=PLANTED), queries, recording, warm_ups=2, repeats=7
        )
        check_matches([[each.get() for each in own] for own in matches], queries, recording, places)
        note = f"{Figure(seconds, count * 256e7)}, {mib:,.0f} MiB"
        yield Row(f"search, {count} {'query' if count == 1 else 'queries'}", Figure(seconds), note=note)


def cpu_search(dtype: str) -> Iterator[Row]:
    queries, recording, places = planted(1, 200_000, dtype)
    seconds, match = timed(partial(cudtw.subsequence_dtw, queries[0], recording, **ONE_CORE), 2, 7)
    require_close(match.distance**2, dtw_reference.search(queries[0], recording, 1)[0][0])
    peers = {}
    if tslearn := float64_peer("tslearn.metrics", dtype):
        timed(partial(tslearn.dtw_subsequence_path, queries[0], recording[:999]), 10, 1)
        peer_seconds, (_, distance) = timed(partial(tslearn.dtw_subsequence_path, queries[0], recording), 1, 3)
        require_close(distance, match.distance)
        peers["tslearn"] = Figure(peer_seconds)
    if dtaidistance := float64_peer("dtaidistance.subsequence.dtw", dtype):
        aligned = partial(dtaidistance.subsequence_alignment, queries[0, :, 0], recording[:, 0], penalty=0, use_c=True)
        peer_seconds, theirs = timed(lambda: aligned().best_match(), 1, 3)
        require_close(theirs.distance, match.distance)
        peers["dtaidistance"] = Figure(peer_seconds)
    yield ratio_row("cpu_search, 200,000 points", Figure(seconds), peers)
    queries, recording, places = planted(1, 10_000_000, dtype)
    seconds, matches = timed(partial(cudtw.subsequence_search, queries, recording, PLANTED, **ONE_CORE), 1, 3)
    check_matches(matches, queries, recording, places)
    yield Row("cpu_search, 10 million", Figure(seconds))


def dtw_kmeans(dtype: str) -> Iterator[Row]:
    X = walks(100_000, 256, dtype=dtype)
    model = cudtw.DTWKMeans(16, n_init=1, max_iter=10, max_iter_barycenter=10, tol=0, random_state=0)
    seconds, _, mib = on_gpu(model.fit, X, warm_ups=1, repeats=1)
    distances = reference.all_pairs(reference.dtw, X[:20], model.cluster_centers_)
    require_close(distances[np.arange(20), model.labels_[:20]], distances.min(axis=1))
    require_close(model.n_iter_, 10)
    yield Row("dtw_kmeans", Figure(seconds), note=f"{mib:,.0f} MiB")


def peaks(run: Callable[[], Any], device: str) -> tuple[float, Any, str]:
    """Seconds, the result, and the peak memory of a second run."""
    seconds, result = timed(run, 0, 1)
    pool = None if device == "cpu" else peer_module("cupy").get_default_memory_pool()
    if pool is not None:
        pool.free_all_blocks()
    note = f"host {with_host_mib(run)[1]:.0f} MiB"
    return seconds, result, note if pool is None else f"{note}, GPU {pool.total_bytes() / MIB:.0f} MiB"


def tiled(name: str, device: str, count: int, length: int) -> Iterator[Row]:
    """From one memory map into another, and each series' neighbours, at two sizes."""
    for size in (count, 10 * count):
        with tempfile.TemporaryDirectory() as folder:
            np.save(Path(folder) / "X.npy", walks(size, length))
            X, cells = np.load(Path(folder) / "X.npy", mmap_mode="r"), size * (size + 1) / 2 * length**2
            out = np.lib.format.open_memmap(Path(folder) / "out.npy", "w+", np.float32, (size, size))
            cudtw.cdist_dtw(X[:count], device=device)
            seconds, _, note = peaks(partial(cudtw.cdist_dtw, X, out=out, device=device), device)
            check_entries(out, reference.dtw, X, X)
            yield Row(
                f"{name}, all pairs of {size:,} series", Figure(seconds), note=f"{Figure(seconds, cells)}; {note}"
            )
            model = cudtw.DTWNeighborsClassifier(5, device=device).fit(X, np.arange(size) % 2)
            cudtw.DTWNeighborsClassifier(5, device=device).fit(X[:count], np.arange(count) % 2).kneighbors()
            seconds, (distances, _), note = peaks(model.kneighbors, device)
            require_close(distances[-9:], np.sort(out[-9:])[:, 1:6])
            yield Row(
                f"{name}, five neighbours for each of {size:,}",
                Figure(seconds),
                note=f"{Figure(seconds, cells)}; {note}",
            )


def cpu_budget() -> Iterator[Row]:
    """Two jobs whose usual plans do not fit."""
    x, y, X = walks(16, 4096), walks(16, 4096, seed=1), walks(2_200_000, 4)
    gradients = partial(cudtw.soft_dtw_value_and_grad, x, y, **ONE_CORE)
    free_seconds, expected = timed(gradients, 1, 1)
    gradients(memory_budget=32 * MIB)
    seconds, result, note = peaks(partial(gradients, memory_budget=32 * MIB), "cpu")
    require_close(result.grad_x, expected.grad_x, 0)
    require_close(result.value[0], reference.soft_dtw(x[0], y[0]))
    yield Row("cpu_budget, gradients", Figure(seconds), note=f"{seconds / free_seconds:.1f}x the default; {note}")
    model = cudtw.DTWNeighborsRegressor(memory_budget=16 * MIB, **ONE_CORE).fit(X, np.zeros(len(X)))
    model.kneighbors(X[:2])
    seconds, (distances, _), note = peaks(partial(model.kneighbors, X[-2:]), "cpu")
    require_close(distances, np.zeros((2, 1)))
    yield Row("cpu_budget, neighbours", Figure(seconds), note=note)


def interrupted(name: str, device: str) -> Iterator[Row]:
    """The longest wait after Ctrl-C."""
    waits, main, handler = [], threading.get_ident(), signal.signal(signal.SIGINT, signal.default_int_handler)
    functions = (
        cudtw.cdist_dtw,
        cudtw.cdist_soft_dtw,
        cudtw.signature_gram,
        partial(cudtw.signature_gram, dyadic_order=0),
    )
    batches = [walks(*shape) / 50 for shape in ((10_000, 2000), (400, 50_000))]
    jobs: list[Any] = [(function, X, X[:2, :9000]) for function in functions for X in batches]
    jobs.append((partial(cudtw.signature_gram, dyadic_order=12), X := walks(2, 500) / 50, X[:, :2]))
    noise = np.random.default_rng(0).standard_normal(10**7, np.float32)
    for function in cudtw.matrix_profile, cudtw.motifs, cudtw.discords:
        jobs.append((partial(function, window=256), noise[: 10**6], noise[:9000]))
    queries = np.random.default_rng(1).standard_normal((2000, 2000, 1), np.float32)
    for radius in None, 100:
        jobs.append((partial(cudtw.subsequence_search, queries, sakoe_chiba_radius=radius), noise, noise[:2001]))
    for function, X, warm_up in jobs:
        function(warm_up, device=device)
        threading.Timer(3, signal.pthread_kill, (main, signal.SIGINT)).start()
        start = time.perf_counter()
        try:
            function(X, device=device)
            raise RuntimeError("The job ended before it was interrupted.")
        except KeyboardInterrupt:
            waits.append(time.perf_counter() - start - 3)
    signal.signal(signal.SIGINT, handler)
    yield Row(name, Figure(max(waits)), "2 s", max(waits) <= 2)


GPU_CASES: dict[str, Case] = {
    **{case.__name__: in_both(case, "float32") for case in (nearest, long_path, search, dtw_kmeans)},
    "tiled": partial(tiled, "tiled", "cuda", 4000, 256),
    "ctrl_c": partial(interrupted, "ctrl_c", "cuda"),
}
CPU_CASES: dict[str, Case] = {
    **{case.__name__: in_both(case) for case in (cpu_path, cpu_search)},
    "cpu_budget": cpu_budget,
    "cpu_tiled": partial(tiled, "cpu_tiled", "cpu", 1024, 32),
    "cpu_ctrl_c": partial(interrupted, "cpu_ctrl_c", "cpu"),
}
