import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from cudtw import DTWNeighborsClassifier, DTWNeighborsRegressor
from cudtw._algorithms.radius import losses_by_radius
from cudtw._input.calls import Options, all_pairs

from .. import reference
from ..reference import warping as dtw_reference
from ..support import assert_close, assert_same, dataset, padded, walks


@pytest.mark.parametrize(
    ("name", "radius", "errors"),
    [
        ("Trace", None, 0),
        ("GunPoint", None, 14),
        ("GunPoint", 15, 9),
        ("ArrowHead", None, 52),
        ("ArrowHead", 0, 35),
        ("OSULeaf", None, 99),
        ("OSULeaf", 30, 94),
        ("BasicMotions", None, 1),
        ("JapaneseVowels", None, 19),
    ],
)
def test_known_error_counts(device, name, radius, errors):
    X, y, X_test, y_test = dataset(name)
    model = DTWNeighborsClassifier(sakoe_chiba_radius=radius, dtype="float64").fit(X, y)
    assert (model.predict(X_test) != y_test).sum() == errors


@pytest.mark.memcheck
@pytest.mark.parametrize(
    ("k", "weights"), [(1, "uniform"), (4, "distance"), (10, lambda distances: np.exp(-distances))]
)
@pytest.mark.parametrize("options", [{}, {"slack": (2, 0, 0, 3), "independent_channels": True}], ids=str)
def test_against_scikit_learn_on_the_whole_matrix(backend, small_blocks, k, weights, options):
    X = walks(0, range(8, 21), 2)
    new, random = [*walks(1, (9, 30, 14, 1, 12), 2), X[3]], np.random.default_rng(2)
    train, test = (reference.all_pairs(dtw_reference.dtw, each, X, **options) for each in (X, new))
    kinds = [
        (DTWNeighborsClassifier, KNeighborsClassifier, random.choice(["a", "b", "c"], 13), "predict_proba"),
        (DTWNeighborsRegressor, KNeighborsRegressor, random.random((13, 2)), "predict"),
    ]
    for ours, theirs, y, method in kinds:
        ours = ours(k, weights=weights, **options).fit(padded(X), y)
        theirs = theirs(k, weights=weights, metric="precomputed").fit(train, y)
        assert_close(getattr(ours, method)(new), getattr(theirs, method)(test))
    assert_close(ours.kneighbors(new), theirs.kneighbors(test))
    assert_close(ours.kneighbors(), theirs.kneighbors())


@pytest.mark.parametrize("k", [3, 9])
def test_a_tie_goes_to_the_first_series(backend, small_blocks, k):
    model = DTWNeighborsClassifier(k).fit(np.ones((11, 4)), np.arange(11) % 2)
    assert model.kneighbors([[1, 1, 1, 1]], return_distance=False).tolist() == [list(range(k))]
    assert model.kneighbors(return_distance=False).tolist() == [[j for j in range(11) if j != i][:k] for i in range(11)]


@pytest.mark.parametrize(
    "model",
    [
        DTWNeighborsClassifier(),
        DTWNeighborsClassifier(3, weights="distance", slack=2, independent_channels=True),
        DTWNeighborsRegressor(2, weights="distance"),
    ],
    ids=str,
)
def test_the_automatic_radius_is_that_of_trying_each(backend, small_blocks, model):
    X, y = [np.sin(9 * series) for series in walks(3, [14, 16, 12] * 4, 2)], np.arange(12) // 4
    errors = [model.set_params(sakoe_chiba_radius=radius).fit(X, y).predict(None) - y for radius in range(16)]
    losses = (np.array(errors) != 0 if hasattr(model, "classes_") else np.square(errors)).sum(axis=1)
    assert len(set(losses)) > 1
    assert model.set_params(sakoe_chiba_radius="auto").fit(X, y).sakoe_chiba_radius_ == losses.argmin()
    with all_pairs(X, X, Options()) as (call, _):
        assert_close(losses_by_radius(call, model._distance(None), model.n_neighbors, model._losses, False), losses)


def test_the_published_radius(device):
    X, y, _, _ = dataset("ArrowHead")
    assert DTWNeighborsClassifier(sakoe_chiba_radius="auto", dtype="float64").fit(X, y).sakoe_chiba_radius_ == 0


def test_the_training_series_are_copied():
    X = np.array([[0.0, 0], [5, 5]])
    model = DTWNeighborsClassifier().fit(X, [0, 1])
    X[:] = X[::-1].copy()
    assert_same(model.predict([[0, 0]]), np.array([0]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_neighbors": 4}, "n_neighbors=4 is more than the 3"),
        ({"sakoe_chiba_radius": "best"}, "sakoe_chiba_radius must be 'auto'"),
        ({"sakoe_chiba_radius": "auto", "itakura_max_slope": 2}, "one band"),
        ({"weights": "near"}, "weights must be"),
        ({"weights": np.negative}, "weights must give"),
        ({"weights": "distance", "cost": "neg_dot"}, "not negative"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        DTWNeighborsClassifier(**options).fit(np.eye(3), [0, 1, 1]).predict(np.ones((1, 3)))


@pytest.mark.parametrize("k", [3, 5, 9])
def test_tiles_narrower_than_k_give_no_neighbour_twice(backend, small_blocks, monkeypatch, k):
    monkeypatch.setattr("cudtw._engine.cpu.engine.CpuEngine.block_entries", 1)
    monkeypatch.setattr("cudtw._engine.cuda.engine._BLOCK_ENTRIES", 1)
    X = np.arange(10.0)[:, None].repeat(3, axis=1)
    assert DTWNeighborsRegressor(k).fit(X, X[:, 0]).kneighbors(X[:1] - 0.25)[1].tolist() == [list(range(k))]
