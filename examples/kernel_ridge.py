"""Kernel ridge regression on paths: estimates how rough a signal is from one irregular stretch of it.

Each path is an Ornstein-Uhlenbeck process with its own rate of return to 0, seen for its own number of steps.
"""

import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline

from cudtw import SignatureGram

SHORTEST, LONGEST = 60, 100


def simulate(count: int, random: np.random.Generator) -> tuple[list[np.ndarray], np.ndarray]:
    rates, paths = random.uniform(0.02, 0.8, count), np.zeros((count, LONGEST))
    for step in range(1, LONGEST):
        paths[:, step] = (1 - rates) * paths[:, step - 1] + random.standard_normal(count)
    return [path[: random.integers(SHORTEST, LONGEST + 1)] for path in paths], rates


def main() -> None:
    X, X_test, y, y_test = train_test_split(*simulate(240, np.random.default_rng(0)), test_size=80, random_state=0)

    # The search cuts a precomputed kernel on both axes, so the Gram matrix is computed once.
    ridge = GridSearchCV(KernelRidge(kernel="precomputed"), {"alpha": np.logspace(-4, 0, 5)})
    kernel = SignatureGram(static_kernel="linear", solver="truncated", depth=4, normalize="levels", lead_lag=True)
    model = make_pipeline(kernel, ridge).fit(X, y)
    print(f"Signature kernel: R^2 {model.score(X_test, y_test):.2f} on new paths")

    first, first_test = ([path[:SHORTEST] for path in paths] for paths in (X, X_test))
    print(f"Linear, on the points: R^2 {RidgeCV().fit(first, y).score(first_test, y_test):.2f} on new paths")


if __name__ == "__main__":
    main()
