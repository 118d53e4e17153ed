"""DTW's relatives, a cost of one's own, step patterns and medoids: on a GPU, and on one core beside the peers."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import cudtw
from tests import reference
from tests.reference import elastic
from tests.support import dataset

from .cpu_cases import ONE_CORE, PEER_ROWS, float64_peer, in_turns, ratio_row
from .gpu_cases import checked_gram, on_gpu, rate_row
from .harness import Figure, Row, check_entries, in_both, require_close, timed, walks, with_host_mib

HUBER = cudtw.Cost("fabs(a[0] - b[0]) < d ? pow(a[0] - b[0], 2) : d * (2 * fabs(a[0] - b[0]) - d)", d=0.5)


def _huber(x: np.ndarray, y: np.ndarray) -> float:
    apart = reference.cost_matrix(x, y, "l1")
    return reference.align(np.where(apart < 0.5, apart**2, apart - 0.25), 0)[0]


def elastic_gram(dtype: str) -> Iterator[Row]:
    for metric in elastic.DEFAULTS:
        points = 254 if metric == "ddtw" else 256
        ours = checked_gram(partial(cudtw.cdist, metric=metric), partial(elastic.distance, metric), dtype, points)
        yield rate_row(f"elastic_gram, {metric}", ours, None, 2200 if metric == "msm" else 2000)


def cost_gram(dtype: str) -> Iterator[Row]:
    yield rate_row("cost_gram, Huber", checked_gram(partial(cudtw.cdist_dtw, cost=HUBER), _huber, dtype), None, 2000)
    for name, cost in (("cost_gram, as a Cost", cudtw.Cost("fabs(a[0] - b[0])")), ("cost_gram, built in", "l1")):
        yield Row(name, checked_gram(partial(cudtw.cdist_dtw, cost=cost), partial(reference.dtw, cost="l1"), dtype))


def steps_gram(dtype: str) -> Iterator[Row]:
    for steps in ("symmetric2", "symmetricP1"):
        function = partial(cudtw.cdist_dtw, cost="euclidean", steps=steps)
        ours = checked_gram(function, lambda x, y, steps=steps: elastic.with_steps(x, y, steps)[1], dtype)
        yield Row(f"steps_gram, {steps}", ours)


def medoids(dtype: str) -> Iterator[Row]:
    X, model = walks(20_000, 256, dtype=dtype), cudtw.DTWKMedoids(16, metric="msm", random_state=0)
    seconds, model, mib = on_gpu(model.fit, X, warm_ups=1, repeats=1)
    distances = reference.all_pairs(partial(elastic.distance, "msm"), X[:2], X[model.medoid_indices_])
    require_close(distances[range(2), model.labels_[:2]], distances.min(axis=1))
    yield Row("medoids", Figure(seconds), "10 s", seconds <= 10, None, f"{mib:,.0f} MiB")


def cpu_elastic_gram(dtype: str) -> Iterator[Row]:
    X, Y = (walks(64, 256, dtype=dtype, seed=seed)[:, :, 0] for seed in (0, 1))
    aeon, tslearn = float64_peer("aeon.distances", dtype), float64_peer("tslearn.metrics", dtype)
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


def cpu_medoids(dtype: str) -> Iterator[Row]:
    X, peers = dataset("OSULeaf")[0].astype(dtype), {}
    seconds, model = timed(partial(cudtw.DTWKMedoids(6, metric="msm", random_state=0, **ONE_CORE).fit, X), 1, 3)
    note, matrix = f"inertia {model.inertia_:,.0f}", cudtw.cdist(X, metric="msm")
    require_close(model.inertia_, matrix[:, model.medoid_indices_].min(axis=1).sum())
    fits = {}  # each gives its inertia
    if clustering := float64_peer("aeon.clustering", dtype):
        peer = clustering.TimeSeriesKMedoids(6, distance="msm", n_init=1, random_state=0)
        fits["aeon"] = lambda series: peer.fit(series).inertia_
    if clustering and (kmedoids := float64_peer("kmedoids", dtype)):
        msm = float64_peer("aeon.distances", dtype).msm_pairwise_distance
        fits["aeon with kmedoids"] = lambda series: kmedoids.fasterpam(msm(series), 6, random_state=0, n_cpu=1).loss
    for name, fit in fits.items():
        fit(X[:12, :20].mT.copy())  # compiles
        peer_seconds, theirs = timed(partial(fit, X.mT.copy()), 0, 1)
        peers[f"{name} (inertia {theirs:,.0f})"] = Figure(peer_seconds)
    yield ratio_row("cpu_medoids", Figure(seconds), peers, note=note)


def cpu_audio_path(dtype: str) -> Iterator[Row]:
    """6,000 frames of 12 channels, at radius 50."""
    (x, y), peers = walks(2, 6000, 12, dtype), {}
    run = partial(cudtw.dtw_path, x, y, cost="euclidean", steps="symmetricP1", sakoe_chiba_radius=50, **ONE_CORE)
    seconds, (path, distance) = timed(run, 2, 7)
    _, mib = with_host_mib(run)
    is_diagonal = np.diff(path, axis=0, prepend=[[0, 0]]).all(axis=1)
    along = np.linalg.norm(x[path[:, 0]] - y[path[:, 1]], axis=1) @ (1 + is_diagonal)
    require_close(distance, along, 1e-9 if dtype == "float64" else 1e-4)
    if peer := float64_peer("dtw", dtype):
        window = {"window_type": "sakoechiba", "window_args": {"window_size": 50}}
        peer_seconds, theirs = timed(partial(peer.dtw, x, y, step_pattern="symmetricP1", **window), 1, 3)
        require_close(path, np.c_[theirs.index1, theirs.index2], 0)
        peers["dtw-python"] = Figure(peer_seconds)
    yield ratio_row("cpu_audio_path", Figure(seconds), peers, note=f"{mib:.1f} MiB")


GPU_CASES = {case.__name__: in_both(case, "float32") for case in (elastic_gram, cost_gram, steps_gram, medoids)}
CPU_CASES = {case.__name__: in_both(case, "float64") for case in (cpu_elastic_gram, cpu_medoids, cpu_audio_path)}
