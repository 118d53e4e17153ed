"""On one core, as a ratio to the fastest installed peer in the same run. A peer counts only in its own precision."""

import itertools
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import cudtw
from tests import reference
from tests.reference import signature as signature_reference
from tests.support import dataset

from .harness import (
    PRECISIONS,
    Case,
    Figure,
    Row,
    brownian,
    check_entries,
    fastest,
    in_both,
    peer_module,
    require_close,
    timed,
    walks,
)

ONE_CORE = {"device": "cpu", "n_jobs": 1}
PEER_ROWS = 2  # peers are so slow that they take only the first rows of the matrix; rates are compared


def ratio_row(name: str, ours: Figure, peers: dict[str, Figure], target: float | None = None, note: str = "") -> Row:
    best = fastest(peers)
    if target is None:
        return Row(name, ours, peer=best, note=note)
    return Row(name, ours, f"{target}x", best and best[1].seconds >= target * ours.seconds, best, note)


def float64_peer(name: str, dtype: str) -> Any:
    """One that computes in float64, whatever it is given."""
    return peer_module(name) if dtype == "float64" else None


def in_turns(jobs: list[Callable[[], Any]], rounds: int, warm_ups: int = 0) -> list[tuple[float, Any]]:
    """As `timed`, after a first round, and so that a slow spell of the machine falls on all of them."""
    turns = [[timed(job, warm_ups, 1) for job in jobs] for _ in range(1 + rounds)][1:]
    return [(float(np.median([seconds for seconds, _ in own])), own[-1][1]) for own in zip(*turns, strict=True)]


def diagonal_bound(x: np.ndarray, y: np.ndarray) -> float:
    """What dtaidistance prunes by. Its own bound can cut off the best path by rounding, so this one has a margin."""
    return 1.000001 * np.linalg.norm(x - y)


def pair_peers(measure: str, dtype: str) -> dict[str, Any]:
    """Functions of two (T, d) series."""
    peers = {}
    if tslearn := float64_peer("tslearn.metrics", dtype):
        peers["tslearn"] = getattr(tslearn, measure)
    if aeon := float64_peer("aeon.distances", dtype):
        distance, power = getattr(aeon, f"{measure}_distance"), 0.5 if measure == "dtw" else 1
        peers["aeon"] = lambda x, y: distance(x.T, y.T) ** power
    if measure == "dtw" and (compiled := float64_peer("dtaidistance.dtw_cc", dtype)):

        def by_dtaidistance(x: np.ndarray, y: np.ndarray, **options: Any) -> float:
            if x.shape[1] == 1:
                return compiled.distance(x[:, 0], y[:, 0], **options)
            return compiled.distance_ndim(x, y, **options)

        peers["dtaidistance"] = by_dtaidistance
        peers["dtaidistance, pruning"] = lambda x, y: by_dtaidistance(x, y, max_dist=diagonal_bound(x, y))
    return peers


def matrix_peers(measure: str, dtype: str) -> dict[str, Any]:
    """Functions of two (n, T, d) arrays."""

    def pair_by_pair(function: Any, X: np.ndarray, Y: np.ndarray) -> np.ndarray:
        return np.array([[function(x, y) for y in Y] for x in X])

    peers = {name: partial(pair_by_pair, function) for name, function in pair_peers(measure, dtype).items()}
    if tslearn := float64_peer("tslearn.metrics", dtype):
        peers["tslearn"] = getattr(tslearn, f"cdist_{measure}")
    if aeon := float64_peer("aeon.distances", dtype):
        pairwise, power = getattr(aeon, f"{measure}_pairwise_distance"), 0.5 if measure == "dtw" else 1
        peers["aeon"] = lambda X, Y: pairwise(X.mT.copy(), Y.mT.copy()) ** power
    return peers


def against_peers(name: str, measure: str, shape: tuple[int, ...], target: float | None, dtype: str) -> Iterator[Row]:
    X, Y = (walks(*shape, dtype, seed) for seed in (0, 1))
    others = matrix_peers(measure, dtype)
    jobs = [partial(getattr(cudtw, f"cdist_{measure}"), X, Y, **ONE_CORE)]
    jobs += [partial(function, X[:PEER_ROWS], Y) for function in others.values()]
    with warnings.catch_warnings(action="ignore"):
        (seconds, matrix), *timings = in_turns(jobs, 7)
    check_entries(matrix, getattr(reference, measure), X, Y)
    cells, peers = float(shape[0] * shape[1]) ** 2, {}
    for peer, (peer_seconds, theirs) in zip(others, timings, strict=True):
        require_close(abs(theirs), abs(matrix[:PEER_ROWS]))  # aeon's soft-DTW drops the sign
        peers[peer] = Figure(peer_seconds * len(X) / PEER_ROWS, cells)
    yield ratio_row(name, Figure(seconds, cells), peers, target)


def cpu_one_pair(dtype: str) -> Iterator[Row]:
    for measure, length in itertools.product(("dtw", "soft_dtw"), (1000, 10_000)):
        x, y = walks(2, length, dtype=dtype)
        functions = {"cudtw": partial(getattr(cudtw, measure), **ONE_CORE), **pair_peers(measure, dtype)}
        rounds = (101, 1) if length < 5000 else (3, 0)
        timings = in_turns([partial(function, x, y) for function in functions.values()], *rounds)
        expected = getattr(reference, measure)(x, y)
        require_close(timings[0][1], expected, 1e-9 if dtype == "float64" else 1e-4)
        require_close([abs(value) for _, value in timings], abs(expected))  # aeon's soft-DTW drops the sign
        figures = {name: Figure(seconds) for name, (seconds, _) in zip(functions, timings, strict=True)}
        yield ratio_row(f"cpu_one_pair, {measure}, {length:,}", figures.pop("cudtw"), figures, 10)


def cpu_sig_gram(dtype: str) -> Iterator[Row]:
    X, Y, peers = brownian(64, 129, 4, 0, dtype), brownian(64, 129, 4, 1, dtype), {}
    seconds, matrix = timed(partial(cudtw.signature_gram, X, Y, dyadic_order=0, **ONE_CORE), 2, 7)
    check_entries(matrix, signature_reference.kernel, X, Y)
    if pysiglib := peer_module("pysiglib"):
        peer_module("torch").set_num_threads(1)
        peer_seconds, theirs = timed(partial(pysiglib.sig_kernel_gram, X, Y, dyadic_order=0, n_jobs=1), 10, 5)
        require_close(theirs, matrix, 1e-3)
        peers["pySigLib"] = Figure(peer_seconds)
    yield ratio_row("cpu_sig_gram", Figure(seconds), peers, 3)


def cpu_kmeans(dtype: str) -> Iterator[Row]:
    X, peers = dataset("Trace")[0].astype(dtype), {}
    settings = {"n_clusters": 4, "init": X[[0, 1, 3, 2]], "max_iter": 3, "max_iter_barycenter": 5}

    def objective(model: Any) -> float:
        return reference.all_pairs(reference.soft_dtw, X, model.cluster_centers_, 0.1).min(axis=1).mean()

    seconds, model = timed(partial(cudtw.SoftDTWKMeans(gamma=0.1, **settings, **ONE_CORE).fit, X), 1, 5)
    ours = objective(model)
    require_close(model.inertia_ / len(X), ours)
    note = f"objective {ours:.2f}"
    if clustering := float64_peer("tslearn.clustering", dtype):
        peer = clustering.TimeSeriesKMeans(metric="softdtw", metric_params={"gamma": 0.1}, **settings)
        peer.fit(X[:8])  # compiles
        peer_seconds, peer = timed(partial(peer.fit, X), 0, 1)
        peers["tslearn"], theirs = Figure(peer_seconds), objective(peer)
        require_close(max(ours, theirs), theirs, 0.005)
        note += f", tslearn's {theirs:.2f}"
    yield ratio_row("cpu_kmeans", Figure(seconds), peers, 30, note)


def cpu_threads(dtype: str) -> Iterator[Row]:
    many, (x, y) = [walks(64, 256, 1, dtype, seed) for seed in (0, 1)], walks(2, 20_000, dtype=dtype)
    jobs = {
        "all pairs": partial(cudtw.cdist_soft_dtw, *many),
        "one value": partial(cudtw.soft_dtw, x, y),
        "one path": lambda **on: cudtw.dtw_path(x, y, **on).path,
        "one gradient": lambda **on: cudtw.soft_dtw_value_and_grad(x[:10_000], y[:10_000], **on).grad_x,
    }
    for name, job in jobs.items():
        (one, first), (two, second) = in_turns([partial(job, device="cpu", n_jobs=n) for n in (1, 2)], 15)
        require_close(second, first, 0)
        note = f"{one / two:.2f}x as fast as on one"
        yield Row(f"cpu_threads, {name}", Figure(two), "1.7x", one >= 1.7 * two, note=note)


CASES: dict[str, Case] = {
    "cpu_dtw_gram": in_both(partial(against_peers, "cpu_dtw_gram", "dtw", (64, 256, 1), 18), "float64"),
    "cpu_soft_gram": in_both(partial(against_peers, "cpu_soft_gram", "soft_dtw", (64, 256, 1), 30), "float64"),
    **{case.__name__: in_both(case, "float64") for case in (cpu_one_pair, cpu_kmeans)},
    **{case.__name__: in_both(case, *PRECISIONS) for case in (cpu_sig_gram, cpu_threads)},
}
