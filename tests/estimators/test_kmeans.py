import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from cudtw import DTWKMeans, SoftDTWKMeans, soft_dtw_barycenter

from .. import reference
from ..support import assert_close, assert_same, dataset, padded


def bumps(count=12, lengths=(16, 24)):
    """A bump, a dip or a step, at a random place in a series of random length."""
    random, series = np.random.default_rng(0), []
    for index in range(count):
        time = np.linspace(0, 1, random.integers(*lengths)) - random.uniform(0.3, 0.7)
        shape = [np.exp(-100 * time**2), -np.exp(-100 * time**2), 1.0 * (time > 0)][index % 3]
        series.append((3 * shape + random.normal(0, 0.05, len(time)))[:, None])
    return series, np.arange(count) % 3


@pytest.mark.parametrize("band", [{}, {"sakoe_chiba_radius": 8}, {"itakura_max_slope": 4.0}], ids=str)
def test_ragged_series_are_clustered(backend, band):
    X, truth = bumps()
    model = SoftDTWKMeans(3, gamma=0.5, barycenter_length=19, n_init=1, random_state=0, max_iter=3, **band)
    assert adjusted_rand_score(truth, model.fit_predict(padded(X))) == 1
    assert type(model.cluster_centers_) is np.ndarray and model.cluster_centers_.shape == (3, 19, 1)

    costs = reference.all_pairs(reference.soft_dtw, model.cluster_centers_, X, 0.5, **band).T
    assert_close(model.transform(X), costs)
    assert_same(model.predict(X), model.labels_)
    assert model.inertia_ < 0
    assert_close([model.inertia_, -model.score(X)], [costs.min(axis=1).sum()] * 2)
    assert_close(model.score(X, sample_weight=np.arange(12)), -np.arange(12) @ costs.min(axis=1))


def test_each_center_is_its_own_clusters_barycenter(backend):
    X, truth = bumps(lengths=(20, 21))
    X, weights = np.stack(X), np.arange(1.0, 13)
    model = SoftDTWKMeans(3, init=X[:3], max_iter=1, max_iter_barycenter=6).fit(X, sample_weight=weights)
    for k, center in enumerate(model.cluster_centers_):
        assert_close(center, soft_dtw_barycenter(X[truth == k], weights=weights[truth == k], init=X[k], max_iter=6))


def test_weights_are_repeats():
    X, _ = bumps()
    weights = np.arange(12) % 4
    repeated = [series for series, weight in zip(X, weights, strict=True) for _ in range(weight)]
    weighted, plain = SoftDTWKMeans(3, init=X[:3], max_iter=2), SoftDTWKMeans(3, init=X[:3], max_iter=2)
    assert_close(weighted.fit(X, sample_weight=weights).cluster_centers_, plain.fit(repeated).cluster_centers_, 1e-7)
    assert_close(weighted.inertia_, plain.inertia_, 1e-7)


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_a_series_of_no_weight_is_never_a_seed(init):
    X = np.array([[0.0, 0], [1, 1], [1e3, 1e3]])
    for seed in range(5):
        model = SoftDTWKMeans(2, init=init, n_init=1, random_state=seed)
        assert model.fit(X, sample_weight=[1, 1, 0]).cluster_centers_.max() < 2


def test_seeding_finds_rare_clusters_although_soft_dtw_is_negative():
    X = np.repeat([0.0] * 30 + [0.5, 1.0], 20).reshape(32, 20)
    for seed in range(5):
        model = SoftDTWKMeans(3, gamma=10, n_init=1, max_iter=1, random_state=seed).fit(X)
        assert model.transform(X).max() < 0
        assert_close(np.sort(model.cluster_centers_[:, 0, 0]), [0, 0.5, 1], 1e-6)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_restarts_keep_the_best_run():
    X, _ = bumps(30)
    shared = np.random.RandomState(3)
    runs = [
        SoftDTWKMeans(3, init="random", max_iter=1, n_init=1, random_state=shared).fit(X).inertia_ for _ in range(5)
    ]
    assert len(set(runs)) > 1
    assert SoftDTWKMeans(3, init="random", max_iter=1, n_init=5, random_state=3).fit(X).inertia_ == min(runs)


@pytest.mark.parametrize("kind", [DTWKMeans, SoftDTWKMeans])
def test_the_defaults_escape_the_poor_optima_of_one_start(kind):
    X, classes, _, _ = dataset("BasicMotions")
    of_the_classes = kind(4, init=X[np.unique(classes, return_index=True)[1]]).fit(X).inertia_

    def worst(**options):
        return max(kind(4, random_state=seed, **options).fit(X).inertia_ for seed in range(10))

    assert worst() < 1.1 * of_the_classes < worst(n_init=1)


def test_empty_clusters_are_repaired(backend):
    X, truth = bumps()
    init = np.stack([np.zeros(20), np.full(20, 100.0), np.full(20, 200.0)])
    model = SoftDTWKMeans(3, gamma=0.1, init=init, max_iter=4, max_iter_barycenter=4).fit(X)
    assert len(set(model.labels_)) == 3 and np.abs(model.cluster_centers_).max() < 5
    assert adjusted_rand_score(truth, model.labels_) > 0.4


def test_identical_series_are_fitted_with_a_warning(backend):
    with pytest.warns(ConvergenceWarning, match="Only 1 of the 3 clusters"):
        model = SoftDTWKMeans(3, gamma=0, random_state=0).fit(np.ones((6, 8, 1)))
    assert model.inertia_ == 0 and np.all(model.cluster_centers_ == 1)


def test_trace_reaches_tslearns_objective(device):
    X = dataset("Trace")[0]
    model = SoftDTWKMeans(4, gamma=0.1, init=X[[0, 1, 3, 2]], max_iter=3, max_iter_barycenter=5)
    first = model.fit(X).cluster_centers_
    assert first.dtype == np.float32 and model.inertia_ / len(X) <= -43.69 * 0.995
    assert_same(model.fit(X).cluster_centers_, first)


def test_progress_is_shown_on_request(capsys):
    X, _ = bumps()
    SoftDTWKMeans(3, random_state=0).fit(X)
    assert capsys.readouterr().err == ""
    SoftDTWKMeans(3, random_state=0, n_init=2, progress=True).fit(X)
    shown = capsys.readouterr().err
    assert "run 2 of 2: 100%" in shown and "inertia=" in shown


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clusters": 3}, r"^n_clusters=3 is more than the number of series \(n_samples=2\)"),
        ({"gamma": -1}, "^gamma"),
        ({"sakoe_chiba_radius": -1}, "^sakoe_chiba_radius"),
        ({"init": "kmeans"}, "^init must be"),
        ({"init": np.zeros((3, 8))}, "^init has 3 centres, but n_clusters is 2"),
        ({"init": np.zeros((2, 8, 2))}, "^init has 2 channels"),
        ({"n_init": 0}, "^n_init"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        SoftDTWKMeans(2).set_params(**options).fit(np.eye(2, 8))
