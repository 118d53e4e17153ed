import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import cross_val_predict

import cudtw
from cudtw import KernelKMeans

from ..support import assert_close, assert_same, dataset, walks

POINTS = np.random.default_rng(0).normal(np.repeat([[0, 0], [4, 0], [0, 5]], 20, axis=0))


def test_a_linear_kernel_gives_kmeans():
    train, new = POINTS[:50], POINTS[50:]
    ours = KernelKMeans(3, kernel="precomputed", random_state=0).fit(train @ train.T)
    theirs = KMeans(3, n_init=10, random_state=0).fit(train)
    assert_close(ours.inertia_, theirs.inertia_)
    assert adjusted_rand_score(np.r_[ours.labels_, ours.predict(new @ train.T)], theirs.predict(POINTS)) == 1


@pytest.mark.parametrize(
    ("kernel", "kind", "options"),
    [("gak", cudtw.GAKGram, {"sigma": 2.0}), ("signature", cudtw.SignatureGram, {"rbf_scale": 9.0})],
)
def test_a_named_kernel_is_its_transformers(device, kernel, kind, options):
    X, Y, gram = walks(0, [9, 12, 7, 10] * 4, 2), walks(1, (8, 14, 9), 2), kind(**options)
    named = KernelKMeans(3, kernel=kernel, kernel_params=options, random_state=0).fit(X)
    given = KernelKMeans(3, kernel="precomputed", random_state=0).fit(gram.fit_transform(X))
    assert_close(named.inertia_, given.inertia_)
    assert_same(named.predict(X), given.labels_)
    assert_same(named.predict(Y), given.predict(gram.transform(Y)))


@pytest.mark.parametrize("kernel", ["gak", "signature"])
def test_on_raw_data_the_clusters_are_tighter_than_the_classes(device, kernel):
    X, y, _, _ = dataset("BasicMotions")
    model = KernelKMeans(4, kernel=kernel, random_state=0).fit(X)
    gram = model.gram_.transform(X)

    def inertia(labels):
        return np.trace(gram) - sum(
            gram[labels == each][:, labels == each].sum() / sum(labels == each) for each in {*labels}
        )

    assert_close(model.inertia_, inertia(model.labels_), 1e-4)
    assert model.inertia_ <= inertia(y)


def test_cross_validation_cuts_a_given_matrix_along_both_axes():
    assert cross_val_predict(KernelKMeans(3, kernel="precomputed"), POINTS @ POINTS.T, cv=3).shape == (60,)


@pytest.mark.parametrize(
    ("options", "X", "words"),
    [
        ({"kernel": "rbf"}, POINTS, "kernel must be"),
        (
            {"kernel_params": {"rbf_scale": 1}},
            POINTS,
            "'rbf_scale', which kernel='gak' does not take. It takes .*sigma",
        ),
        ({"kernel_params": {"log": True}}, POINTS, "kernel_params has 'log'"),
        ({"kernel_params": {"sigma": -1}}, POINTS, "sigma must be positive"),
        ({"kernel": "precomputed"}, POINTS, r"must have 60 columns.*\(60, 2\)"),
        ({"kernel": "precomputed"}, 1 - np.eye(4), "must hold kernels, but its diagonal is 0"),
        ({"kernel": "precomputed"}, np.tri(4), "must be symmetric"),
        ({"kernel": "precomputed"}, np.diag([1, np.nan, 1]), "NaN or inf in row 1"),
    ],
)
def test_what_is_refused(options, X, words):
    with pytest.raises(ValueError, match=words):
        KernelKMeans(2, **options).fit(X)
