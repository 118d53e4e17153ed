import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

import cudtw
from cudtw import DTWKMedoids

from .. import reference
from ..support import assert_close, assert_same, dataset, padded, walks

X = walks(0, [9, 12, 7, 10, 11] * 5, 2)


def assert_no_swap_helps(model, distances):
    def inertia(medoids):
        return distances[:, medoids].min(axis=1).sum()

    medoids = model.medoid_indices_.tolist()
    assert len(set(medoids)) == model.n_clusters
    assert_close(model.inertia_, inertia(medoids))
    assert_same(model.labels_, distances[:, medoids].argmin(axis=1))
    for place, other in itertools.product(range(len(medoids)), range(len(distances))):
        assert inertia([*medoids[:place], other, *medoids[place + 1 :]]) >= model.inertia_ - 1e-9


@pytest.mark.parametrize("options", [{}, {"itakura_max_slope": 3.0}, {"cost": "neg_dot"}], ids=str)
def test_no_swap_helps(backend, small_blocks, options):
    model, distances = (
        DTWKMedoids(3, random_state=0, **options).fit(X),
        reference.all_pairs(reference.dtw, X, X, **options),
    )
    assert_no_swap_helps(model, distances)
    assert_same(model.cluster_centers_, padded([X[each] for each in model.medoid_indices_]))
    assert_close(model.transform(X[:4]), distances[:4, model.medoid_indices_])
    assert_same(model.predict(X), model.labels_)
    assert_close(model.score(X), -model.inertia_)


@given(st.integers(0, 99), st.integers(1, 25))
def test_any_seed_and_count(seed, count):
    model = DTWKMedoids(count, n_init=1, metric="msm", random_state=seed).fit(X)
    assert_no_swap_helps(model, cudtw.cdist(X, metric="msm"))


def test_it_is_as_good_as_fasterpam(device):
    """The figure is the median loss of 21 runs of the package kmedoids 0.5.5, on the same matrix."""
    series = np.concatenate(dataset("ArrowHead")[::2])
    assert DTWKMedoids(8, metric="msm", random_state=0).fit(series).inertia_ <= 6671.65


def test_samples_keep_to_the_budget_and_find_the_clusters(device):
    random = np.random.default_rng(0)
    truth = random.integers(0, 4, 3000)
    series = np.stack(walks(1, [8] * 4))[truth] + random.normal(0, 0.05, (3000, 8, 1))
    whole = DTWKMedoids(4, n_init=1, random_state=0).fit(series)
    tracemalloc.start()
    try:
        sampled = DTWKMedoids(4, memory_budget=2**22, random_state=0).fit(series)
        assert tracemalloc.get_traced_memory()[1] < 2**22 + 4 * series.nbytes  # the whole matrix has 72 MB
    finally:
        tracemalloc.stop()
    assert adjusted_rand_score(truth, sampled.labels_) == 1 and sampled.inertia_ < 1.05 * whole.inertia_
    assert_same(sampled.cluster_centers_, series[sampled.medoid_indices_])
    assert_close(sampled.inertia_, cudtw.cdist_dtw(series, sampled.cluster_centers_).min(axis=1).sum())


def test_with_samples_an_error_names_the_series_by_its_own_number():
    with pytest.raises(ValueError, match="series 23 of X has 2"):
        DTWKMedoids(2, metric="ddtw", memory_budget=2000, random_state=0).fit([*X[:23], X[23][:2], X[24]])


def test_cupy_arrays(cupy):
    series = np.stack(walks(0, [12] * 40))
    expected, found = (DTWKMedoids(3, random_state=0).fit(each) for each in (series, cupy.asarray(series)))
    assert_same(found.medoid_indices_, expected.medoid_indices_)
    assert_same(found.predict(cupy.asarray(series)).get(), expected.labels_)


def test_equal_series_and_what_is_refused():
    with pytest.warns(ConvergenceWarning, match="Only 1 of the 2"):
        assert DTWKMedoids(2).fit([X[0]] * 3).inertia_ == 0
    for options, error, words in (
        ({"n_clusters": 26}, ValueError, "n_clusters=26 is more"),
        ({"n_init": 0}, ValueError, "n_init must be at least 1"),
        ({"max_iter": 0}, ValueError, "max_iter must be at least 1"),
        ({"memory_budget": 1000}, MemoryError, "needs 2,560 bytes"),
    ):
        with pytest.raises(error, match=words):
            DTWKMedoids(**options).fit(X)
