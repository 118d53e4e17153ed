"""DTW's relatives, a cost of one's own, step patterns and medoids: on a GPU, and on one core beside the peers."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import cudtw
from tests import reference
from tests.reference import elastic
from tests.support import dataset

from .cpu_cases import ONE_CORE, PEER_ROWS, in_turns, ratio_row
from .gpu_cases import on_gpu
from .harness import Figure, Row, check_entries, peer_module, require_close, timed, walks, with_host_mib

HUBER = cudtw.Cost("fabs(a[0] - b[0]) < d ? pow(a[0] - b[0], 2) : d * (2 * fabs(a[0] - b[0]) - d)", d=0.5)


def _huber(x: np.ndarray, y: np.ndarray) -> float:
    apart = reference.cost_matrix(x, y, "l1")
    return reference.align(np.where(apart < 0.5, apart**2, apart - 0.25), 0)[0]


def _gram_row(name: str, function: Callable[..., object], truth: Callable[..., float], target: float | None) -> Row:
    """1024 x 1024 pairs of length 256."""
    X, Y = (walks(1024, 256, seed=seed) for seed in (0, 1))
    seconds, matrix, _ = on_gpu(function, X, Y, warm_ups=2, repeats=5)
    check_entries(matrix, truth, X, Y)
    ours = Figure(seconds, 2.0**20 * (254 if "ddtw" in name else 256) ** 2)
    if target is None:
        return Row(name, ours, "", None)
    return Row(name, ours, f"{target:,} Gcell/s", ours.cells / seconds >= target * 1e9)


def elastic_gram() -> Iterator[Row]:
    for metric in elastic.DEFAULTS:
        name, target = ("msm_gram", 2200) if metric == "msm" else (f"elastic_gram, {metric}", 2000)
        yield _gram_row(name, partial(cudtw.cdist, metric=metric), partial(elastic.distance, metric), target)


def cost_gram() -> Iterator[Row]:
    yield _gram_row("elastic_gram, Huber's Cost", partial(cudtw.cdist_dtw, cost=HUBER), _huber, 2000)
    for name, cost in (("cost_gram, as a Cost", cudtw.Cost("fabs(a[0] - b[0])")), ("cost_gram, built in", "l1")):
        yield _gram_row(name, partial(cudtw.cdist_dtw, cost=cost), partial(reference.dtw, cost="l1"), None)


def steps_gram() -> Iterator[Row]:
    for steps in ("symmetric2", "symmetricP1"):
        function = partial(cudtw.cdist_dtw, cost="euclidean", steps=steps)
        yield _gram_row(
            f"steps_gram, {steps}", function, lambda x, y, steps=steps: elastic.with_steps(x, y, steps)[1], None
        )


def medoids() -> Iterator[Row]:
    X = walks(20_000, 256)
    seconds, model, mib = on_gpu(cudtw.DTWKMedoids(16, metric="msm", random_state=0).fit, X, warm_ups=1, repeats=1)
    distances = reference.all_pairs(partial(elastic.distance, "msm"), X[:2], X[model.medoid_indices_])
    require_close(distances[range(2), model.labels_[:2]], distances.min(axis=1))
    yield Row("medoids", Figure(seconds), "10 s", seconds <= 10, None, f"{mib:,.0f} MiB")


def cpu_elastic_gram() -> Iterator[Row]:
    X, Y = (walks(64, 256, dtype=np.float64, seed=seed)[:, :, 0] for seed in (0, 1))
    aeon, tslearn = peer_module("aeon.distances"), peer_module("tslearn.metrics")
    for metric, options in elastic.DEFAULTS.items():
        jobs, cells = {"cudtw": partial(cudtw.cdist, X, Y, metric, **ONE_CORE)}, float(X.size * Y.size)
        if metric == "frechet" and tslearn:  # aeon has none
            jobs["tslearn"] = partial(tslearn.cdist_frechet, X[:PEER_ROWS], Y)
        elif metric != "frechet" and aeon:
            jobs["aeon"] = partial(aeon.pairwise_distance, X[:PEER_ROWS], Y, metric, **options)
        (seconds, matrix), *others = in_turns(list(jobs.values()), 7)
        check_entries(matrix, partial(elastic.distance, metric), X, Y)
        peers = {}
        for name, (peer_seconds, theirs) in zip(list(jobs)[1:], others, strict=True):
            if metric not in ("erp", "edr"):  # aeon's differ from the papers
                require_close(theirs ** (0.5 if metric.endswith("dtw") else 1), matrix[:PEER_ROWS])
            peers[name] = Figure(peer_seconds * len(X) / PEER_ROWS, cells)
        yield ratio_row(f"cpu_elastic_gram, {metric}", Figure(seconds, cells), peers, 12)


def cpu_medoids() -> Iterator[Row]:
    X, peers = dataset("OSULeaf")[0].astype(np.float64), {}
    seconds, model = timed(partial(cudtw.DTWKMedoids(6, metric="msm", random_state=0, **ONE_CORE).fit, X), 1, 3)
    note, matrix = f"inertia {model.inertia_:,.0f}", cudtw.cdist(X, metric="msm")
    require_close(model.inertia_, matrix[:, model.medoid_indices_].min(axis=1).sum())
    if clustering := peer_module("aeon.clustering"):
        peer, series = (
            clustering.TimeSeriesKMedoids(6, distance="msm", n_init=1, random_state=0),
            X.reshape(len(X), 1, -1),
        )
        peer.fit(series[:12, :, :20].copy())  # compiles
        peers["aeon"] = Figure(timed(partial(peer.fit, series), 0, 1)[0])
        note += f", aeon's {peer.inertia_:,.0f}"
    if kmedoids := peer_module("kmedoids"):
        losses = [kmedoids.fasterpam(matrix, 6, random_state=seed, n_cpu=1).loss for seed in range(21)]
        note += f", FasterPAM's {np.median(losses):,.0f}"
    yield ratio_row("cpu_medoids", Figure(seconds), peers, 12, note)._replace(target="", is_met=None)


def cpu_audio_path() -> Iterator[Row]:
    """6,000 frames of 12 channels, at radius 50."""
    (x, y), peers = walks(2, 6000, 12, np.float64), {}
    run = partial(cudtw.dtw_path, x, y, cost="euclidean", steps="symmetricP1", sakoe_chiba_radius=50, **ONE_CORE)
    seconds, (path, distance) = timed(run, 2, 7)
    _, mib = with_host_mib(run)
    is_diagonal = np.diff(path, axis=0, prepend=[[0, 0]]).all(axis=1)
    require_close(distance, np.linalg.norm(x[path[:, 0]] - y[path[:, 1]], axis=1) @ (1 + is_diagonal), 1e-9)
    if peer := peer_module("dtw"):
        window = {"window_type": "sakoechiba", "window_args": {"window_size": 50}}
        peer_seconds, theirs = timed(partial(peer.dtw, x, y, step_pattern="symmetricP1", **window), 1, 3)
        require_close(path, np.c_[theirs.index1, theirs.index2], 0)
        peers["dtw-python"] = Figure(peer_seconds)
    yield ratio_row("cpu_audio_path", Figure(seconds), peers, 1, f"{mib:.1f} MiB")._replace(target="", is_met=None)


GPU_CASES = {case.__name__: case for case in (elastic_gram, cost_gram, steps_gram, medoids)}
CPU_CASES = {case.__name__: case for case in (cpu_elastic_gram, cpu_medoids, cpu_audio_path)}
