"""Series of many channels, such as embeddings: on a GPU, and on one core beside the BLAS."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import cudtw
from tests import reference
from tests.support import relative_error

from .cpu_cases import ONE_CORE, in_turns
from .gpu_cases import on_gpu
from .harness import Figure, Row, check_entries, require_close, walks
from .loss_cases import measured, on_one_thread, tensors
from .option_cases import cosine, last

_TARGETS = {128: 250, 768: 100}  # in Gcell/s, by the channels


def wide_gram() -> Iterator[Row]:
    for channels, target in _TARGETS.items():
        sides = [walks(128, 200, channels, seed=seed) for seed in (0, 1)]
        for name, kind, cost in (
            ("", "f4", "sqeuclidean"),
            (", cosine", "f4", "cosine"),
            (", float64", "f8", "sqeuclidean"),
        ):
            X, Y = (side.astype(kind) for side in sides)
            seconds, matrix, mib = on_gpu(partial(cudtw.cdist_dtw, cost=cost), X, Y, warm_ups=3, repeats=11)
            check_entries(matrix, reference.dtw, X, Y, cost=cost)
            ours = Figure(seconds, (128 * 200) ** 2)
            stated = (f"{target} Gcell/s", ours.cells / seconds >= target * 1e9) if kind == "f4" else ("", None)
            yield Row(f"wide_{channels}{name}", ours, *stated, note=f"{mib:,.0f} MiB")


def loss_embeddings() -> Iterator[Row]:
    x, y = tensors(16, 500, 1024)
    seconds, results, mib = measured(cosine, x, y.requires_grad_(), 51)
    found = results[0][-1], *last(x.grad, y.grad)
    error = max(map(relative_error, found, reference.soft_dtw_value_and_grad(*last(x, y), cost="cosine")))
    require_close(error, 0, 1e-5)
    note = f"{mib:,.0f} MiB, off by {error:.0e}; {on_one_thread(cosine, x, y)}"
    yield Row("loss_embeddings", Figure(seconds), "1.5 ms", seconds <= 1.5e-3, note=note)


def by_products(X: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """DTW by the BLAS: each pair is centred and multiplied, with no check for cancellation, and its costs swept."""
    rows = []
    for x in X:
        centres = (x[::50].mean(axis=0) + Y[:, ::50].mean(axis=1))[:, None] / 2
        a, b = x - centres, Y - centres
        costs = a @ b.transpose(0, 2, 1)
        costs *= -2
        costs += np.einsum("pic,pic->pi", a, a)[:, :, None]
        costs += np.einsum("pjc,pjc->pj", b, b)[:, None]
        rows.append(cudtw.align(costs, minimum="hardmin", check_finite=False, **ONE_CORE))
    return np.sqrt(rows)


def cpu_wide() -> Iterator[Row]:
    for channels, kind in itertools.product(_TARGETS, ("float32", "float64")):
        X, Y = (walks(16, 200, channels, seed=seed).astype(kind) for seed in (0, 1))
        product = partial(np.matmul, X.reshape(-1, channels), Y.reshape(-1, channels).T, np.empty((3200, 3200), kind))
        jobs = [partial(cudtw.cdist_dtw, X, Y, **ONE_CORE), partial(by_products, X, Y), product]
        (seconds, matrix), (peer_seconds, theirs), (least_seconds, _) = in_turns(jobs, 7)
        check_entries(matrix, reference.dtw, X, Y)
        require_close(theirs, matrix)
        ours, peer, least = (Figure(each, (16 * 200) ** 2) for each in (seconds, peer_seconds, least_seconds))
        yield Row(f"cpu_wide_{channels}, {kind}", ours, "", None, ("by the BLAS", peer), f"the products alone {least}")


GPU_CASES: dict[str, Callable[[], Iterator[Row]]] = {case.__name__: case for case in (wide_gram, loss_embeddings)}
CPU_CASES: dict[str, Callable[[], Iterator[Row]]] = {"cpu_wide": cpu_wide}
