"""On one core, as a ratio to the fastest installed peer in the same run."""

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

from .harness import Figure, Row, brownian, check_entries, peer_module, require_close, timed, walks

ONE_CORE = {"device": "cpu", "n_jobs": 1}
PEER_ROWS = 2  # peers are so slow that they take only the first rows of the matrix; rates are compared


def ratio_row(name: str, ours: Figure, peers: dict[str, Figure], target: float, note: str = "") -> Row:
    if not peers:
        return Row(name, ours, f"{target}x", None, note=note)
    best = min(peers, key=lambda peer: peers[peer].seconds)
    return Row(name, ours, f"{target}x", peers[best].seconds >= target * ours.seconds, (best, peers[best]), note)


def in_turns(jobs: list[Callable[[], Any]], rounds: int, warm_ups: int = 0) -> list[tuple[float, Any]]:
    """As `timed`, after a first round, and so that a slow spell of the machine falls on all of them."""
    turns = [[timed(job, warm_ups, 1) for job in jobs] for _ in range(1 + rounds)][1:]
    return [(float(np.median([seconds for seconds, _ in own])), own[-1][1]) for own in zip(*turns, strict=True)]


def matrix_peers(measure: str) -> dict[str, Any]:
    """Functions of two (n, T) float64 arrays."""
    peers = {}
    if tslearn := peer_module("tslearn.metrics"):
        peers["tslearn"] = getattr(tslearn, f"cdist_{measure}")
    if aeon := peer_module("aeon.distances"):
        pairwise = getattr(aeon, f"{measure}_pairwise_distance")
        peers["aeon"] = (lambda X, Y: np.sqrt(pairwise(X, Y))) if measure == "dtw" else pairwise
    if measure == "dtw" and (dtaidistance := peer_module("dtaidistance.dtw")):
        distance = partial(dtaidistance.distance_fast, use_pruning=False)
        peers["dtaidistance"] = lambda X, Y: np.array([[distance(x, y) for y in Y] for x in X])
    return peers


def pair_peers(measure: str) -> dict[str, Any]:
    """Functions of two float64 series."""
    peers = {}
    if aeon := peer_module("aeon.distances"):
        distance = getattr(aeon, f"{measure}_distance")
        peers["aeon"] = (lambda x, y: np.sqrt(distance(x, y))) if measure == "dtw" else distance
    if measure == "dtw" and (dtaidistance := peer_module("dtaidistance.dtw")):
        peers["dtaidistance"] = partial(dtaidistance.distance_fast, use_pruning=False)
    return peers


def against_peers(name: str, measure: str, count: int, length: int, targets: dict[type, float]) -> Iterator[Row]:
    X, Y = (walks(count, length, dtype=np.float64, seed=seed)[:, :, 0] for seed in (0, 1))
    cells, rows, peers = float(count * length) ** 2, X[:PEER_ROWS], {}
    for peer, function in matrix_peers(measure).items():
        with warnings.catch_warnings(action="ignore"):
            seconds, matrix = timed(partial(function, rows, Y), 10, 5)
        # aeon's soft-DTW drops the sign.
        check_entries(np.abs(matrix), lambda x, y: abs(getattr(reference, measure)(x, y)), rows, Y)
        peers[peer] = Figure(seconds * count / len(rows), cells)
    for dtype, target in targets.items():
        run = partial(getattr(cudtw, f"cdist_{measure}"), X.astype(dtype), Y.astype(dtype), **ONE_CORE)
        seconds, matrix = timed(run, 2, 7)
        check_entries(matrix, getattr(reference, measure), X, Y)
        yield ratio_row(name + (", float64" if dtype is np.float64 else ""), Figure(seconds, cells), peers, target)


def cpu_one_pair() -> Iterator[Row]:
    for measure, length in itertools.product(("dtw", "soft_dtw"), (1000, 10_000)):
        x, y = walks(2, length, dtype=np.float64)[:, :, 0]
        functions = {"cudtw": partial(getattr(cudtw, measure), **ONE_CORE), **pair_peers(measure)}
        rounds = (101, 1) if length < 5000 else (3, 0)
        timings = in_turns([partial(function, x, y) for function in functions.values()], *rounds)
        expected = getattr(reference, measure)(x, y)
        require_close(timings[0][1], expected, 1e-9)
        require_close([abs(value) for _, value in timings], abs(expected))  # aeon's soft-DTW drops the sign
        figures = {name: Figure(seconds) for name, (seconds, _) in zip(functions, timings, strict=True)}
        yield ratio_row(f"cpu_one_pair, {measure}, {length:,}", figures.pop("cudtw"), figures, 10)


def cpu_sig_gram() -> Iterator[Row]:
    X, Y, peers = brownian(64, 129, 4), brownian(64, 129, 4, seed=1), {}
    seconds, matrix = timed(partial(cudtw.signature_gram, X, Y, dyadic_order=0, **ONE_CORE), 2, 7)
    check_entries(matrix, signature_reference.kernel, X, Y)
    if pysiglib := peer_module("pysiglib"):
        peer_module("torch").set_num_threads(1)
        peer_seconds, theirs = timed(partial(pysiglib.sig_kernel_gram, X, Y, dyadic_order=0, n_jobs=1), 10, 5)
        require_close(theirs, matrix, 1e-3)
        peers["pySigLib"] = Figure(peer_seconds)
    yield ratio_row("cpu_sig_gram", Figure(seconds), peers, 3)


def cpu_kmeans() -> Iterator[Row]:
    X, peers, wanted = dataset("Trace")[0], {}, -43.69  # tslearn's, for when it is not installed
    settings = {"n_clusters": 4, "init": X[[0, 1, 3, 2]], "max_iter": 3, "max_iter_barycenter": 5}

    def objective(model: Any) -> float:
        return reference.all_pairs(reference.soft_dtw, X, model.cluster_centers_, 0.1).min(axis=1).mean()

    seconds, model = timed(partial(cudtw.SoftDTWKMeans(gamma=0.1, **settings, **ONE_CORE).fit, X), 1, 5)
    ours = objective(model)
    require_close(model.inertia_ / len(X), ours)
    if clustering := peer_module("tslearn.clustering"):
        peer = clustering.TimeSeriesKMeans(metric="softdtw", metric_params={"gamma": 0.1}, **settings)
        peer.fit(X[:8])  # compiles
        peer_seconds, peer = timed(partial(peer.fit, X), 0, 1)
        peers["tslearn"], wanted = Figure(peer_seconds), objective(peer)
    row = ratio_row("cpu_kmeans", Figure(seconds), peers, 30, f"objective {ours:.2f}, tslearn's {wanted:.2f}")
    yield row if ours <= wanted + 0.005 * abs(wanted) else row._replace(is_met=False)


def cpu_threads() -> Iterator[Row]:
    many, (x, y) = (walks(64, 256), walks(64, 256, seed=1)), walks(2, 20_000, dtype=np.float64)
    jobs = {
        "all pairs": partial(cudtw.cdist_soft_dtw, *many),
        "one value": partial(cudtw.soft_dtw, x, y),
        "one path": lambda **on: cudtw.dtw_path(x, y, **on).path,
        "one gradient": lambda **on: cudtw.soft_dtw_value_and_grad(x[:10_000], y[:10_000], **on).grad_x,
    }
    for name, job in jobs.items():
        (one, first), (two, second) = in_turns([partial(job, device="cpu", n_jobs=n) for n in (1, 2)], 15)
        require_close(second, first, 0)
        yield ratio_row(f"cpu_threads, {name}", Figure(two), {"one thread": Figure(one)}, 1.7)


CASES: dict[str, Callable[[], Iterator[Row]]] = {
    "cpu_soft_gram": partial(against_peers, "cpu_soft_gram", "soft_dtw", 64, 256, {np.float32: 60, np.float64: 30}),
    "cpu_dtw_gram": partial(against_peers, "cpu_dtw_gram", "dtw", 64, 256, {np.float32: 25, np.float64: 18}),
    **{case.__name__: case for case in (cpu_one_pair, cpu_sig_gram, cpu_kmeans, cpu_threads)},
}
