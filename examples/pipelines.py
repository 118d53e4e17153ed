"""Ragged series with gaps, prepared and then fed to four of scikit-learn's estimators."""

import numpy as np
from sklearn.cluster import HDBSCAN, AgglomerativeClustering
from sklearn.decomposition import KernelPCA
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from cudtw import DTWDistances, GAKGram, SeriesImputer, SeriesResampler, SeriesScaler

from .demo import load


def as_recorded(X: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
    """Each at its own rate, gain and offset, with a tenth of its values lost."""
    recorded = []
    for series in X:
        times = np.linspace(0, len(series) - 1, random.integers(100, 200)).round().astype(int)
        recorded.append(random.uniform(0.5, 2) * series[times].astype(float) + random.normal(0, 3))
        recorded[-1][random.random(len(times)) < 0.1] = np.nan
    return recorded


def main() -> None:
    (X, y, X_test, y_test), random = load("Trace"), np.random.default_rng(0)
    X, X_test, prepare = as_recorded(X, random), as_recorded(X_test, random), [SeriesImputer(), SeriesScaler()]
    for clusterer in (
        HDBSCAN(min_cluster_size=10, metric="precomputed", copy=True),
        AgglomerativeClustering(4, metric="precomputed", linkage="complete"),
    ):
        labels = make_pipeline(*prepare, DTWDistances(), clusterer).fit_predict(X)
        print(f"{type(clusterer).__name__}: agreement with the classes {adjusted_rand_score(y, labels):.2f}")

    # GAK falls quickly with a difference in length, so its series get one length.
    kernel = [*prepare, SeriesResampler(100), GAKGram()]
    for name, steps in {
        "SVC": [SVC(kernel="precomputed", C=100)],
        "KernelPCA": [KernelPCA(10, kernel="precomputed"), KNeighborsClassifier(1)],
    }.items():
        print(f"{name}: share right {make_pipeline(*kernel, *steps).fit(X, y).score(X_test, y_test):.2f}")


if __name__ == "__main__":
    main()
