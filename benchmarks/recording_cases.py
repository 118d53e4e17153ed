"""Search in windows, matrix profiles and pruned neighbours. Each runs on three kinds of data, since pruning varies."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.base import clone

import cudtw
from tests.reference import dtw
from tests.reference import windows as reference
from tests.support import dataset, recording

from .cpu_cases import ONE_CORE, float64_peer, ratio_row
from .gpu_cases import on_gpu
from .harness import Case, Figure, Row, in_both, peer_module, require_close, timed, walks

KINDS = ("random walk", "electrocardiogram", "white noise")
WINDOW, RADIUS = 256, 12
SCALED = {"normalize": True, "sakoe_chiba_radius": RADIUS}
QUERIES = 5  # that are searched for one by one, since the time depends on each


def unpruned() -> AbstractContextManager[object]:
    return patch("cudtw._algorithms.pruning._LEAST_PAIR_CELLS", np.inf)


def long_series(kind: str, length: int, dtype: str = "float32") -> np.ndarray:
    """The real one has 100,000 points, whatever is asked for."""
    if kind == "electrocardiogram":
        return recording("Heartbeats")[:100_000].astype(dtype)
    steps = np.random.default_rng(0).standard_normal(length)
    return (steps.cumsum() if kind == "random walk" else steps).astype(dtype)


def short_series(kind: str, count: int, dtype: str = "float32") -> np.ndarray:
    """Of the same kind, z-normalised, and not from the long one."""
    if kind == "electrocardiogram":
        rest = sliding_window_view(recording("Heartbeats")[100_000:], WINDOW)
        series = rest[np.linspace(0, len(rest) - 1, count).astype(int), :, None]
    else:
        series = walks(count, WINDOW, seed=1) if kind == "random walk" else noise(count, 1)
    return reference.scaled(series).astype(dtype)


def many_series(kind: str, count: int) -> np.ndarray:
    if kind == "electrocardiogram":
        starts = np.linspace(0, 100_000 - WINDOW, count).astype(int)
        return windows_at(long_series(kind, 0), starts).astype(np.float32)
    return walks(count, WINDOW) if kind == "random walk" else noise(count, 0)


def noise(count: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal((count, WINDOW, 1), np.float32)


def on_host(result: Any) -> list[np.ndarray]:
    parts = result if isinstance(result[0], tuple) else [result]
    return [each.get() if hasattr(each, "get") else each for part in parts for each in part]


def require_same(found: Any, expected: Any) -> None:
    for part, right in zip(on_host(found), on_host(expected), strict=True):
        require_close(np.array_equal(part, right), 1)


def check_distances(X: np.ndarray, Y: np.ndarray, distances: np.ndarray, radius: int = RADIUS) -> None:
    require_close(distances, reference.totals(X, Y, radius).diagonal() ** 0.5)


def windows_at(series: np.ndarray, starts: np.ndarray) -> np.ndarray:
    return reference.scaled(sliding_window_view(series, WINDOW)[starts, :, None])


def pruned_row(name: str, kind: str, seconds: float, whole: float, target: float | None, more: str = "") -> Row:
    """A target is for random walks. On white noise, pruning may cost a fifth."""
    note = f"{Figure(whole)} unpruned{more and ', '}{more}"
    if kind == "white noise":
        return Row(f"{name}, {kind}", Figure(seconds), "1.2x unpruned", seconds <= 1.2 * whole, note=note)
    if kind == "random walk" and target is not None:
        return Row(f"{name}, {kind}", Figure(seconds), str(Figure(target)), seconds <= target, note=note)
    return Row(f"{name}, {kind}", Figure(seconds), note=note)


def search_scaled(dtype: str) -> Iterator[Row]:
    search = partial(cudtw.subsequence_search, k=10, **SCALED)
    for kind in KINDS:
        series, times = long_series(kind, 10_000_000, dtype), []
        for query in short_series(kind, QUERIES, dtype):
            seconds, found, mib = on_gpu(search, query, series, warm_ups=2, repeats=7)
            with unpruned():
                whole, expected, _ = on_gpu(search, query, series, warm_ups=1, repeats=3)
            require_same(found, expected)
            check_distances(query[None].repeat(10, 0), windows_at(series, found.start.get()), found.distance.get())
            times.append((seconds, whole))
        seconds, whole = np.median(times, axis=0)
        slowest = Figure(max(times)[0])
        yield pruned_row("search_scaled", kind, seconds, whole, 4e-3, f"slowest query {slowest}, {mib:,.0f} MiB")
    for kind in KINDS:
        arguments = search, short_series(kind, 64, dtype), long_series(kind, 10_000_000, dtype)
        seconds, found, _ = on_gpu(*arguments, warm_ups=1, repeats=3)
        with unpruned():
            whole, expected, _ = on_gpu(*arguments, warm_ups=1, repeats=1)
        require_same(found, expected)
        yield pruned_row("search_scaled, 64 queries", kind, seconds, whole, None)


def search_many(dtype: str) -> Iterator[Row]:
    search = partial(cudtw.subsequence_search, k=10)
    for kind in KINDS:
        queries, series = short_series(kind, 64, dtype), long_series(kind, 10_000_000, dtype)
        series = cudtw.SeriesScaler(window=WINDOW).fit_transform([series])[0]
        seconds, found, _ = on_gpu(search, queries, series, warm_ups=2, repeats=5)
        with patch("cudtw._algorithms.search.ends._SECTIONS_FOR_A_SEED", 2**20):
            whole, expected, _ = on_gpu(search, queries, series, warm_ups=1, repeats=3)
        require_same(found, expected)
        distances, starts, ends = on_host(found[-1])
        require_close(distances[-1], dtw(queries[-1], series[starts[-1] : ends[-1] + 1]))
        cells = 64 * WINDOW * len(series)
        yield pruned_row("search_many", kind, seconds, whole, cells / 2000e9, str(Figure(seconds, cells)))


def profile_rows(
    prefix: str, length: int, run: Callable[..., tuple[float, Any]], target: float | None
) -> Iterator[Row]:
    for kind in KINDS:
        series = long_series(kind, length)[:length]
        cudtw_profile = partial(cudtw.matrix_profile, window=WINDOW)
        run(cudtw_profile, series)
        seconds, found = run(cudtw_profile, series)
        with unpruned():
            run(cudtw_profile, series[: length // 8])
            whole, expected = run(cudtw_profile, series)
        require_same(found, expected)
        (distances, indices), some = on_host(found), np.arange(0, length - WINDOW, length // 10)
        check_distances(windows_at(series, some), windows_at(series, indices[some]), distances[some])
        yield pruned_row(f"{prefix}profile", kind, seconds, whole, target)
        for function, right in (
            (cudtw.motifs, reference.motifs(distances, indices, WINDOW, 3, True)),
            (cudtw.discords, reference.discords(distances, indices, WINDOW, 3)),
        ):
            run(three := partial(function, window=WINDOW, k=3), series)
            own, found = run(three, series)
            require_same(found, right)
            name, note = f"{prefix}{function.__name__}, {kind}", f"{own / seconds:.0%} of the profile's"
            yield Row(name, Figure(own), note=note)


def profile() -> Iterator[Row]:
    cupy = peer_module("cupy")

    def once(function: Any, series: np.ndarray) -> tuple[float, Any]:
        return timed(partial(function, cupy.asarray(series)), 0, 1, cupy.cuda.Device().synchronize)

    return profile_rows("", 100_000, once, 2)


def cpu_profile() -> Iterator[Row]:
    return profile_rows(
        "cpu_", 8_000, lambda function, series: timed(partial(function, series, **ONE_CORE), 0, 1), None
    )


def cpu_euclidean_profile(dtype: str) -> Iterator[Row]:
    stumpy = float64_peer("stumpy", dtype)
    for kind in KINDS:
        series, peers = long_series(kind, 8000, dtype)[:8000], {}
        seconds, found = timed(partial(cudtw.matrix_profile, series, WINDOW, sakoe_chiba_radius=0, **ONE_CORE), 1, 1)
        some = np.arange(0, 7000, 700)
        check_distances(windows_at(series, some), windows_at(series, found.index[some]), found.distance[some], 0)
        if stumpy:
            peer_module("numba").set_num_threads(1)
            theirs, expected = timed(partial(stumpy.stump, series, WINDOW), 1, 3)
            require_close(found.distance, expected[:, 0].astype(float), 1e-7)
            peers["stumpy"] = Figure(theirs)
        yield ratio_row(f"cpu_euclidean_profile, {kind}", Figure(seconds), peers)


def nearest_many(dtype: str) -> Iterator[Row]:
    for kind in KINDS:
        X = many_series(kind, 100_000).astype(dtype)
        model, queries = cudtw.DTWNeighbors(1, sakoe_chiba_radius=25).fit(X), short_series(kind, 2000, dtype)
        seconds, found, _ = on_gpu(model.kneighbors, queries, warm_ups=2, repeats=5)
        with unpruned():
            whole, expected, _ = on_gpu(model.kneighbors, queries, warm_ups=1, repeats=3)
        require_same(found, expected)
        distances, indices = (each[:9, 0] for each in on_host(found))
        check_distances(queries[:9], X[indices], distances, 25)
        yield pruned_row("nearest_many", kind, seconds, whole, 0.2)


def cpu_kmeans_pruned() -> Iterator[Row]:
    for kind in KINDS:
        X = many_series(kind, 4000)
        model = cudtw.DTWKMeans(16, sakoe_chiba_radius=25, max_iter=5, tol=0, init=X[::250], **ONE_CORE)
        seconds, found = timed(partial(clone(model).fit, X), 1, 3)
        with unpruned():
            whole, expected = timed(partial(model.fit, X), 1, 3)
        require_same(*((each.labels_, each.cluster_centers_) for each in (found, expected)))
        yield pruned_row("cpu_kmeans_pruned", kind, seconds, whole, None)


def cpu_search_scaled(dtype: str) -> Iterator[Row]:
    ucr = float64_peer("_ucrdtw", dtype)
    for kind in KINDS:
        series, times = long_series(kind, 1_000_000, dtype), []
        for query in short_series(kind, 1 if kind == "white noise" else QUERIES, dtype):
            search = partial(cudtw.subsequence_search, query, series, **SCALED, **ONE_CORE)
            seconds, found = timed(search, 1, 5)
            with unpruned():
                whole, expected = timed(search, 0, 1)
            require_same(found, expected)
            check_distances(query[None], windows_at(series, found.start), found.distance)
            times.append([seconds, whole])
            if ucr:
                run = partial(ucr.ucrdtw, series, query[:, 0].copy(), (RADIUS + 0.5) / WINDOW, False)
                theirs, (start, distance) = timed(run, 0, 1 if kind == "white noise" else 3)
                require_close([start, distance], [found.start[0], found.distance[0]])
                times[-1].append(theirs)
        seconds, whole, *theirs = np.mean(times, axis=0)
        peers = {"ucrdtw": Figure(theirs[0])} if ucr else {}
        yield ratio_row(f"cpu_search_scaled, {kind}", Figure(seconds), peers, 4, f"{Figure(whole)} unpruned")


def abandoning_neighbours(peer: Any, X: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """By dtaidistance's C function, with the best so far as each pair's limit, and the likeliest series first."""
    nearest = []
    for query in queries:
        best, *others = np.linalg.norm(X - query, axis=1).argsort()
        least = peer.distance(query, X[best])
        for index in others:
            if (distance := peer.distance(query, X[index], max_dist=least)) < least:
                best, least = index, distance
        nearest.append(best)
    return np.array(nearest)


def cpu_nearest_pruned(dtype: str) -> Iterator[Row]:
    train, _, test, _ = dataset("OSULeaf")
    shape, random = (len(train) + len(test), train.shape[1]), np.random.default_rng(0)
    for kind, both in (
        ("random walk", walks(*shape)[:, :, 0]),
        ("OSULeaf", np.concatenate([train, test])[:, :, 0]),
        ("white noise", random.standard_normal(shape)),
    ):
        X, queries = np.split(both.astype(dtype), [len(train)])
        run, peers = partial(cudtw.DTWNeighbors(1, **ONE_CORE).fit(X).kneighbors, queries), {}
        seconds, found = timed(run, 1, 5)
        with unpruned():
            whole, expected = timed(run, 1, 5)
        require_same(found, expected)
        if peer := float64_peer("dtaidistance.dtw_cc", dtype):
            theirs, indices = timed(partial(abandoning_neighbours, peer, X, queries), 0, 1)
            require_close(indices, found[1][:, 0], 0)
            peers["dtaidistance, abandoning early"] = Figure(theirs)
        yield ratio_row(f"cpu_nearest_pruned, {kind}", Figure(seconds), peers, 6, f"{Figure(whole)} unpruned")


GPU_CASES: dict[str, Case] = {
    **{case.__name__: in_both(case, "float32") for case in (search_scaled, search_many, nearest_many)},
    "profile": profile,
}
CPU_CASES: dict[str, Case] = {
    **{case.__name__: in_both(case, "float64") for case in (cpu_nearest_pruned, cpu_search_scaled)},
    "cpu_euclidean_profile": in_both(cpu_euclidean_profile),
    **{case.__name__: case for case in (cpu_profile, cpu_kmeans_pruned)},
}
