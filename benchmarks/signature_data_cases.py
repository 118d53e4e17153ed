"""The signature estimators at work: their default kernel on real sets beside pySigLib, and features of many paths."""

import itertools
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline

import cudtw
from tests.reference import exact_signature
from tests.reference.signature import transformed
from tests.support import dataset

from .cpu_cases import ONE_CORE, ratio_row
from .harness import Case, Figure, Row, in_both, peer_module, require_close, timed, with_host_mib, worst_error
from .signature_cases import gpu_peer

SETS = "GunPoint", "Trace", "ArrowHead", "OSULeaf", "BasicMotions", "JapaneseVowels"
_RTOL, _CPU_SERIES = 1e-4, 16  # on each side, since the peer would take minutes for all
# Each list runs from the fastest to the most accurate.
_PEER_METHODS = (
    [{"dyadic_order": order} for order in range(4)],
    [{"method": "polynomial", "order": order} for order in (2, 3, 4, 5, 6, 8, 10, 12, 16)],
)


def as_paths(model: Any, X: np.ndarray) -> np.ndarray:
    """What that estimator compares. A path that ends early rests at its last point, which changes no kernel."""
    series = [(x[np.isfinite(x).all(axis=1)] - model.mean_) / model.scale_ for x in X.reshape(*X.shape[:2], -1)]
    paths = [transformed(x, add_time=True, end_time=model.end_time, basepoint=True) for x in series]
    return np.stack([np.pad(path, ((0, X.shape[1] + 1 - len(path)), (0, 0)), "edge") for path in paths])


def accurate_peers(
    pysiglib: Any, paths: list[Any], scale: float, exact: np.ndarray, wait: Any, dtype: str
) -> dict[str, Figure]:
    """Each of its methods at the first order that is accurate enough. Like ours, its float32 may turn to float64."""
    peers, kinds = {}, sorted({dtype, "float64"})
    for kind, methods in itertools.product(kinds, _PEER_METHODS):
        own = [side.float() if kind == "float32" else side for side in paths]
        gram = partial(pysiglib.sig_kernel_gram, static_kernel=pysiglib.RBFKernel(scale), normalize=True, max_batch=64)
        for method in methods:
            # A corner of the matrix rules out most orders quickly.
            corners = (np.s_[:4], np.s_[:])
            errors = (worst_error(gram(own[0][at], own[1][at], **method).cpu(), exact[at, at]) for at in corners)
            if all(error <= _RTOL for error in errors):
                name = f"{'degree' if 'order' in method else 'dyadic order'} {[*method.values()][-1]}"
                peers[f"pySigLib, {name}, {kind}"] = Figure(timed(partial(gram, *own, **method), 0, 3, wait)[0])
                break
    return peers


def real_sets(name: str, device: str, target: int, dtype: str) -> Iterator[Row]:
    """The test series against the training series, by an estimator that is already fitted."""
    import torch

    on_cpu = device == "cpu"
    where, count = (ONE_CORE, _CPU_SERIES) if on_cpu else ({"device": device}, None)
    wait, pysiglib = (bool, peer_module("pysiglib")) if on_cpu else (torch.cuda.synchronize, gpu_peer())
    torch.set_num_threads(1)
    for which in SETS:
        train, test = (part[:count].astype(dtype) for part in dataset(which)[::2])
        model = cudtw.SignatureGram(**where).fit(train)
        seconds, matrix = timed(partial(model.transform, test), 2, 5)
        paths, kernel = [as_paths(model, side) for side in (test, train)], {"rbf_scale": model.rbf_scale_}
        kernel |= {"static_kernel": "rbf", "normalize": True}
        exact = cudtw.signature_gram(*paths, rtol=1e-8, device=device, **kernel)
        require_close(exact[-1, -1], exact_signature.kernel(paths[0][-1], paths[1][-1], **kernel), 1e-7)
        require_close(matrix, exact, _RTOL)
        tensors = [torch.as_tensor(side, device=device) for side in paths]
        with warnings.catch_warnings(action="ignore"):  # of its orders that are too low
            peers = accurate_peers(pysiglib, tensors, model.rbf_scale_, exact, wait, dtype) if pysiglib else {}
        yield ratio_row(f"{name}, {which}", Figure(seconds), peers, target, f"off by {worst_error(matrix, exact):.0e}")


def turning_paths(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Random paths in the plane that are pulled toward 0, and their labels: which way they tend to turn, if any."""
    random = np.random.default_rng(seed)
    labels, points = random.integers(-1, 2, count), random.standard_normal((count, 32, 2), np.float32).view("c8")
    for step in range(1, points.shape[1]):
        points[:, step, 0] += 0.9 * np.exp(0.2j * labels) * points[:, step - 1, 0]
    return points.view("f4"), labels


def features(name: str, device: str) -> Iterator[Row]:
    """One run of `fit` each, after a small one."""
    (X, y), test = turning_paths(100_000, 0), turning_paths(5000, 1)
    linear = make_pipeline(cudtw.SignatureFeatures(random_state=0, device=device), RidgeClassifier())
    machine = cudtw.SignatureKernelSVC(device=device)
    for title, model, count in (("SVM", machine, 5000), *(("features", linear, n) for n in (5000, 25_000, len(X)))):
        model.fit(X[:300], y[:300])
        (seconds, _), peak = with_host_mib(partial(timed, partial(model.fit, X[:count], y[:count]), 0, 1))
        if (accuracy := model.score(*test)) < 0.5:
            raise RuntimeError(f"The result is wrong: the accuracy of {accuracy:.1%} is near that of a guess.")
        note = f"{accuracy:.1%} right; host {peak:,.0f} MiB"
        yield Row(f"{name}, {title}, {count:,} paths", Figure(seconds), note=note)


GPU_CASES: dict[str, Case] = {
    "sig_auto_real": in_both(partial(real_sets, "sig_auto_real", "cuda", 10), "float32"),
    "many_paths": partial(features, "many_paths", "cuda"),
}
CPU_CASES: dict[str, Case] = {
    "cpu_sig_auto_real": in_both(partial(real_sets, "cpu_sig_auto_real", "cpu", 4), "float64"),
    "cpu_many_paths": partial(features, "cpu_many_paths", "cpu"),
}
