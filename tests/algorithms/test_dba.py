"""DTW's barycenter, its k-means, and the silhouette."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score, silhouette_score

import cudtw

from .. import reference
from ..contracts.test_memory import least_budget
from ..estimators.test_kmeans import bumps
from ..reference import warping as dtw_reference
from ..support import assert_close, assert_same, dataset, padded, walk, walks


@pytest.mark.memcheck
@pytest.mark.parametrize("options", [{}, {"itakura_max_slope": 3.0}, {"slack": 4}], ids=str)
def test_weighted_ragged_series_in_any_budget(backend, options):
    X, init, weights = walks(0, (20, 31, 17, 25), 2), walk(1, 22, 2), [1, 0, 2.5, 0.5]
    expected = dtw_reference.dba(X, init, 3, weights, **options)
    options = {"weights": weights, "init": init, "max_iter": 3, "tol": 0, **options}
    for budget in (None, least_budget(X, function=cudtw.dtw_barycenter, **options)):
        assert_close(cudtw.dtw_barycenter(X, memory_budget=budget, **options), expected)


def test_channels_on_their_own(backend):
    X, init = walks(2, (20, 31, 17), 2), walk(3, 22, 2)
    expected = np.hstack([dtw_reference.dba([x[:, c] for x in X], init[:, c], 3) for c in (0, 1)])
    assert_close(cudtw.dtw_barycenter(X, init=init, max_iter=3, tol=0, independent_channels=True), expected)


@pytest.mark.parametrize(("name", "label", "share"), [("Trace", 0, 0.3), ("Trace", 1, 0.15), ("GunPoint", 1, 1)])
def test_the_default_is_the_better_of_the_runs_from_the_mean_and_from_a_series(device, name, label, share):
    X, classes, _, _ = dataset(name)
    X = X[classes == np.unique(classes)[label]].astype(float)
    centers = [cudtw.dtw_barycenter(X, init=init) for init in (None, X.mean(axis=0))]
    default, from_the_mean = (reference.all_pairs(reference.dtw, centers, X) ** 2).sum(axis=1)
    assert default <= share * from_the_mean * (1 + 1e-9)


def test_it_stops_at_a_fixed_point_whatever_the_offset():
    X = walks(4, (20, 31, 17, 25))
    center = cudtw.dtw_barycenter(X, max_iter=10**9, tol=0)
    assert_close(dtw_reference.dba(X, center, 1), center)
    assert_close(cudtw.dtw_barycenter([x + 1e6 for x in X], max_iter=99, tol=0) - 1e6, center, 1e-8)


@pytest.mark.parametrize("options", [{}, {"sakoe_chiba_radius": 8, "slack": 1, "independent_channels": True}], ids=str)
def test_kmeans(backend, options):
    X, truth = bumps()
    X = [np.hstack([series, -series]) for series in X]
    model = cudtw.DTWKMeans(3, n_init=1, random_state=0, max_iter=3, **options).fit(padded(X))
    assert adjusted_rand_score(truth, model.labels_) == 1
    distances = reference.all_pairs(dtw_reference.dtw, model.cluster_centers_, X, **options).T
    assert_close(model.transform(X), distances)
    assert_same(model.predict(X), model.labels_)
    assert_close([model.inertia_, -model.score(X)], [(distances.min(axis=1) ** 2).sum()] * 2)


def test_each_center_is_its_own_clusters_barycenter(backend):
    X, truth = bumps(lengths=(20, 21))
    X, weights = np.stack(X), np.arange(1.0, 13)
    model = cudtw.DTWKMeans(3, init=X[:3], max_iter=1, max_iter_barycenter=2).fit(X, sample_weight=weights)
    for k, center in enumerate(model.cluster_centers_):
        assert_close(center, dtw_reference.dba(X[truth == k], X[k], 2, weights[truth == k]))


def test_too_few_distinct_series():
    with pytest.warns(ConvergenceWarning, match="Only 1 of the 3"):
        assert cudtw.DTWKMeans(3).fit(np.ones((6, 8, 1))).inertia_ == 0


@pytest.mark.memcheck
@pytest.mark.parametrize("options", [{}, {"slack": (3, 0, 0, 1)}, {"metric": "soft_dtw", "gamma": 0.3}], ids=str)
def test_silhouette(backend, small_blocks, options):
    X, labels = walks(5, range(9, 20)), list("abcabbadbac")
    if "metric" in options:
        distances = reference.all_pairs(reference.soft_dtw, X, X, 0.3, True)
    else:
        distances = reference.all_pairs(dtw_reference.dtw, X, X, **options)
    assert_close(
        cudtw.silhouette_score(X, labels, **options), silhouette_score(distances, labels, metric="precomputed")
    )


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ([0, 0, 0], {}, "1 clusters"),
        ([0, 1, 2], {}, "3 clusters"),
        ([0, 1], {}, "one label for each of the 3"),
        ([0, 1, np.nan], {}, "labels has masked or missing entries"),
        ([0, 1, 1], {"metric": "soft_dtw", "slack": 1}, "slack is not an option of metric"),
        ([0, 1, 1], {"cost": "neg_dot"}, "not negative"),
    ],
)
def test_bad_silhouettes(labels, options, message):
    with pytest.raises(ValueError, match=message):
        cudtw.silhouette_score(np.eye(3), labels, **options)


@pytest.mark.memcheck
def test_clusters_of_many_series(backend):
    X = np.random.default_rng(6).normal(np.repeat([0, 99, 0], [700, 3, 600]))[:, None]
    model = cudtw.DTWKMeans(2, init=[[0], [99]], max_iter=1).fit(X)
    assert_close(model.cluster_centers_.ravel(), [X[X < 50].mean(), X[X > 50].mean()])


def test_a_missing_label():
    with pytest.raises(ValueError, match="labels has masked or missing entries"):
        cudtw.silhouette_score(np.eye(3), ["a", None, "a"])
    with pytest.raises(TypeError, match="labels must be all numbers or all strings"):
        cudtw.silhouette_score(np.eye(3), ["a", 1, "a"])
