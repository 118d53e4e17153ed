"""Every public function and estimator behind one way of calling it, so that a test can hold for all of them."""

import inspect
from typing import NamedTuple

import numpy as np
import pytest

import cudtw

COUNT = 3  # of the series on each side, which the cotangents and the labels must suit
LABELS = ["b", "a", "b"]


class Entry(NamedTuple):
    name: str
    kind: str  # "paired", "all pairs", "collection" (ignores Y), "estimator" (fitted on X), "matrix" or "recording"
    own: dict

    @property
    def target(self):
        return getattr(cudtw, self.name)

    def takes(self, option):
        return option in inspect.signature(self.target).parameters

    def __call__(self, X, Y=None, **options):
        options = self.own | options
        if self.kind == "estimator":
            return output_of(self.target(**options).fit(X, [0.5, 1, 3] if "Regressor" in self.name else LABELS), Y)
        if self.kind == "recording":
            return self.target(X[0], other=Y[0], **options)
        if self.name == "accumulated_cost":  # with 0 in the cells that no path reaches, as in an alignment
            table = self.target(X, Y, **options)
            table[table == np.inf] = 0
            return table
        return self.target(X, **options) if self.kind in ("collection", "matrix") else self.target(X, Y, **options)


def output_of(model, X):
    if isinstance(model, cudtw.DTWNeighbors):
        return model.kneighbors(X)[0]
    method = next(
        name for name in ("decision_function", "transform", "predict_proba", "predict") if hasattr(model, name)
    )
    return getattr(model, method)(X)


def entries(kind, names, **own):
    return [Entry(name, kind, own) for name in names.split()]


SERIES = [
    *entries("paired", "distance alignment_path accumulated_cost"),
    *entries("paired", "dtw dtw_path dtw_warp subsequence_dtw subsequence_search gak"),
    *entries("paired", "soft_dtw soft_dtw_value_and_grad soft_dtw_alignment sharp_dtw sharp_dtw_value_and_grad"),
    *entries("paired", "align_series align_series_value_and_grad align_series_alignment"),
    *entries("paired", "signature_kernel signature_kernel_grid signature_kernel_value_and_grad"),
    *entries("all pairs", "cdist cdist_dtw cdist_soft_dtw cdist_gak signature_gram signature_mmd2 signature_score"),
    *entries(
        "all pairs", "cdist_soft_dtw_vjp signature_gram_vjp", cotangent=np.arange(9).reshape(COUNT, COUNT) / 4 - 1
    ),
    *entries("all pairs", "signature_two_sample_test", n_permutations=9, random_state=0),
    *entries("all pairs", "higher_order_signature_gram higher_order_signature_mmd2", regularization=1.0),
    *entries("collection", "dtw_barycenter soft_dtw_barycenter", max_iter=2),
    *entries("collection", "silhouette_score", labels=LABELS),
    *entries(
        "estimator",
        "DTWKMeans SoftDTWKMeans",
        n_clusters=2,
        n_init=1,
        max_iter=1,
        max_iter_barycenter=2,
        random_state=0,
    ),
    *entries("estimator", "DTWNeighborsClassifier DTWNeighborsRegressor", n_neighbors=2, weights="distance"),
    *entries("estimator", "DTWKMedoids", n_clusters=2, n_init=1, random_state=0),
    *entries("estimator", "KernelKMeans", n_clusters=2, kernel_params={"sigma": 1.0}, n_init=1, random_state=0),
    *entries("estimator", "DTWNeighbors", n_neighbors=2),
    *entries("estimator", "DTWDistances GAKGram SignatureGram"),
    *entries("estimator", "SignatureFeatures", n_components=2, random_state=0),
    *entries("estimator", "SignatureKernelSVC", tol=1e-12),
    *entries("estimator", "SeriesImputer SeriesResampler SeriesScaler"),
]
MATRICES = [
    *entries("matrix", "align align_value_and_grad expected_alignment"),
    *entries("matrix", "smith_waterman smith_waterman_value_and_grad smith_waterman_path", gap=-0.5),
    *entries("matrix", "needleman_wunsch needleman_wunsch_value_and_grad needleman_wunsch_path", gap=-0.5),
    *entries(
        "matrix", "affine_alignment affine_alignment_value_and_grad affine_alignment_path", gap_open=-1, gap_extend=-0.5
    ),
    *entries("matrix", "signature_kernel_from_gram signature_kernel_from_gram_value_and_grad"),
]
RECORDINGS = entries("recording", "matrix_profile motifs discords", window=3)


def each(listed, where=lambda entry: True):
    chosen = list(filter(where, listed))
    assert chosen
    return pytest.mark.parametrize("entry", chosen, ids=[entry.name for entry in chosen])


def is_signature(entry):
    return "signature" in entry.name.lower()


def arrays(result):
    """All that a result holds, on the host."""
    if isinstance(result, tuple | list | dict):
        return [array for part in (result.values() if isinstance(result, dict) else result) for array in arrays(part)]
    return [] if result is None else [np.asarray(result.get() if hasattr(result, "get") else result)]


def numbers(result):
    return np.concatenate([array.ravel() for array in arrays(result)], dtype=float)
