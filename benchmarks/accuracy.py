"""Prints the worst error of float32 soft-DTW gradients, against float64 on the same inputs and the same device."""

import numpy as np

import cudtw
from tests.support import relative_error, warped_copy

from .harness import walks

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
            single, double = (cudtw.soft_dtw_value_and_grad(X, Y, gamma, dtype=kind).grad_x for kind in ("f4", "f8"))
            errors.append(max(map(relative_error, single, double)))
    return np.reshape(errors, (len(PAIRS), -1)).max(axis=0)


def main() -> None:
    print("| Against | Channels |", " | ".join(f"gamma {gamma:g}" for gamma in GAMMAS), "| Target |")
    print("|---" * (len(GAMMAS) + 3) + "|")
    for noise, channels in ROWS:
        name = "another walk" if noise is None else f"its warped copy, noise {noise}"
        errors = " | ".join(f"{error:.1e}" for error in worst_errors(noise, channels))
        print(f"| {name} | {channels} | {errors} | {1e-5 if channels <= 64 else 1e-4:.0e} |", flush=True)


if __name__ == "__main__":
    main()
