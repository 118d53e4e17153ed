"""Features by landmarks, against the whole Gram matrix."""

import numpy as np
import pytest
from scipy.linalg import sqrtm
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline

from cudtw import SignatureFeatures, SignatureGram
from cudtw._engine.call import Call

from ..support import assert_close, assert_same, dataset, walks

X, NEW = walks(0, (12, 7, 20, 9, 15, 11, 8, 14), 2), walks(1, (10, 5, 13), 2)


@pytest.mark.parametrize("options", [{}, {"static_kernel": "linear", "normalize": False}], ids=str)
def test_with_every_series_as_a_landmark_the_kernel_is_exact(backend, options):
    features, gram = SignatureFeatures(**options).fit(X), SignatureGram(**options).fit(X)
    assert_close(features.transform(NEW) @ features.transform(X).T, gram.transform(NEW), 1e-4)
    assert len(features.get_feature_names_out()) == len(X)


def test_fewer_landmarks_give_the_formula(device):
    model, gram = SignatureFeatures(4, random_state=0).fit(X), SignatureGram().fit(X)
    chosen = model.component_indices_
    root = sqrtm(gram.transform(X)[np.ix_(chosen, chosen)])
    assert_close(model.transform(NEW) @ root, gram.transform(NEW)[:, chosen], 1e-4)
    assert_same(SignatureFeatures(4, random_state=0).fit_transform(X), model.transform(X))


def test_equal_landmarks_magnify_no_error(device):
    copies = [(X[0] + 1e-7 * k * X[0][::-1]).astype("f4") for k in range(6)] + [X[1].astype("f4")]
    features = SignatureFeatures(rbf_scale=4.0).fit(copies).transform([each.astype("f4") for each in (*NEW, X[0])])
    norms = (features**2).sum(axis=1)
    assert features.dtype == np.float32 and norms.max() < 1 + 1e-4 and norms[-1] > 1 - 1e-4


def test_no_job_has_more_pairs_than_the_series_times_the_landmarks(device, monkeypatch):
    counts, job = [], Call.job
    monkeypatch.setattr(Call, "job", lambda *given: counts.append((made := job(*given)).layout_pairs) or made)
    SignatureFeatures(3, rbf_scale=4.0).fit_transform(np.random.default_rng(0).normal(size=(500, 4)))
    assert max(counts) == 1500


def test_a_quarter_of_the_series_classify_about_as_well_as_all(device):
    """`SignatureKernelSVC` gets 362 of these 370."""
    X_train, y_train, X_test, y_test = dataset("JapaneseVowels")
    model = make_pipeline(SignatureFeatures(64, random_state=0), RidgeClassifier(0.01)).fit(X_train, y_train)
    assert model.score(X_test, y_test) > 0.94


@pytest.mark.parametrize("count", [0, 2.5, "all"])
def test_a_bad_number_of_components(count):
    with pytest.raises((TypeError, ValueError), match="n_components"):
        SignatureFeatures(count).fit(X)
