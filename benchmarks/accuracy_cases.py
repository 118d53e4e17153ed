"""The worst error of float32 on a GPU, against float64 on the same inputs."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import cudtw
from tests.support import relative_error, warped_copy

from .harness import Row, brownian, walks, worst_error

GAMMAS = (0.01, 0.1, 1.0)
PAIRS = {512: 64, 4096: 8}  # by length
ROWS = [(None, 1), (None, 2), (None, 16), (None, 32)]
ROWS += [(noise, channels) for noise in (0.1, 0.3) for channels in (2, 64, 1024)]


def worst_errors(noise: float | None, channels: int) -> np.ndarray:
    errors = []
    for length, count in PAIRS.items():
        X = walks(count, length, channels)
        Y = walks(count, length, channels, seed=1)
        if noise is not None:
            Y = np.stack([warped_copy(seed, x, noise) for seed, x in enumerate(X)])
        for gamma in GAMMAS:
            run = partial(cudtw.soft_dtw_value_and_grad, X, Y, gamma, device="cuda")
            single, double = (run(dtype=kind).grad_x for kind in ("f4", "f8"))
            errors.append(max(map(relative_error, single, double)))
    return np.reshape(errors, (len(PAIRS), -1)).max(axis=0)


def gradient_errors() -> Iterator[Row]:
    for noise, channels in ROWS:
        name = "another walk" if noise is None else f"its warped copy, noise {noise}"
        errors = worst_errors(noise, channels)
        figures = ", ".join(f"{error:.1e}" for error in errors)
        yield Row(f"{name}, {channels:,}-channel", figures, "1e-05", errors.max() <= 1e-5)


def value_errors() -> Iterator[Row]:
    x, y = np.random.default_rng(0).random((2, 24, 2**20), np.float32)
    for cost in ("sqeuclidean", "l1", "cosine"):
        single, double = (cudtw.dtw(x, y, cost=cost, dtype=kind, device="cuda") for kind in ("f4", "f8"))
        error = abs(single / double - 1)
        yield Row(f"DTW, {cost}, over 1,048,576 channels", f"{error:.1e}", "1e-05", error <= 1e-5)


def signature_error() -> Iterator[Row]:
    X, Y = brownian(8, 4000, 4), brownian(8, 4000, 4, seed=1)
    error = worst_error(
        *(cudtw.signature_kernel(X, Y, dyadic_order=0, dtype=kind, device="cuda") for kind in ("f4", "f8"))
    )
    yield Row("signature kernel, length 4000", f"{error:.1e}", "1e-05", error <= 1e-5)


CASES: dict[str, Callable[[], Iterator[Row]]] = {
    case.__name__: case for case in (gradient_errors, value_errors, signature_error)
}
