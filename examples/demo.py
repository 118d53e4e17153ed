"""Clusters and classifies real time series, on the GPU if there is one, and saves a picture of the clusters."""

import argparse
import os
import time
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import adjusted_rand_score

from cudtw import SignatureKernelSVC, SoftDTWKMeans


def load(name: str) -> tuple[np.ndarray, ...]:
    with np.load(Path(__file__).parent / "data" / f"{name}.npz") as data:
        return data["X_train"], data["y_train"], data["X_test"], data["y_test"]


def best_device() -> str:
    try:
        import cupy

        return "cuda" if cupy.cuda.runtime.getDeviceCount() > 0 else "cpu"
    except (ImportError, RuntimeError):
        return "cpu"


def describe(device: str) -> str:
    if device == "cpu":
        return f"cpu ({os.cpu_count()} cores)"
    import cupy

    return f"{device} ({cupy.cuda.runtime.getDeviceProperties(int(device.partition(':')[2] or 0))['name'].decode()})"


def timed(work: Any) -> tuple[Any, str]:
    """Runs twice, because the first call loads or compiles the kernels."""
    seconds = []
    for _ in range(2):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return result, f"{seconds[1]:.2f} s (first call {seconds[0]:.1f} s)"


def cluster(device: str, picture: Path) -> None:
    X, y, _, _ = load("Trace")
    model = SoftDTWKMeans(4, gamma=0.1, n_init=3, random_state=0, device=device)
    labels, took = timed(lambda: model.fit_predict(X))
    print(f"Trace, soft-DTW k-means on {len(X)} series: {took}")
    print(f"  mean soft-DTW {model.inertia_ / len(X):.2f}, adjusted Rand index {adjusted_rand_score(y, labels):.2f}")

    figure = Figure(figsize=(10, 6), layout="constrained")
    figure.suptitle("Trace: soft-DTW k-means clusters and their barycenters")
    figure.supxlabel("time step")
    for k, axes in enumerate(figure.subplots(2, 2, sharex=True, sharey=True).flat):
        members = axes.plot(X[labels == k, :, 0].T, color="0.55", alpha=0.35, linewidth=0.7)
        center = axes.plot(model.cluster_centers_[k], color="crimson", linewidth=2)
        axes.set_title(f"cluster {k}: {len(members)} series")
    figure.legend([members[0], center[0]], ["series", "barycenter"], loc="outside upper right", ncols=2)
    figure.savefig(picture, dpi=110)
    print(f"  picture saved to {picture}")


def classify(name: str, device: str) -> None:
    X, y, X_test, y_test = load(name)
    predicted, took = timed(lambda: SignatureKernelSVC(device=device).fit(X, y).predict(X_test))
    print(f"{name}, signature-kernel SVM on {len(X)} series of {X.shape[2]} channels: {took}")
    print(f"  {np.sum(predicted == y_test)} of {len(y_test)} test series right ({np.mean(predicted == y_test):.1%})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", type=Path, default=Path("clusters.png"))
    picture, device = parser.parse_args().picture, os.environ.get("CUDTW_DEVICE") or best_device()
    print(f"Device: {describe(device)}", flush=True)
    cluster(device, picture)
    for name in ("BasicMotions", "JapaneseVowels"):
        classify(name, device)


if __name__ == "__main__":
    main()
