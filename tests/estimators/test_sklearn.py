"""The estimators as scikit-learn's own tools use them."""

import inspect
import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import cudtw.estimators
from cudtw import SignatureGram, SignatureKernelSVC, SoftDTWKMeans

from ..support import assert_close, dataset, run_python, walks

EXPECTED_FAILURES = {
    SoftDTWKMeans: {
        "check_sample_weight_equivalence_on_dense_data": (
            "Seeds are drawn at random, and differ once series are repeated and shuffled, as for KMeans. "
            "From given centres the results agree: see test_kmeans.py."
        )
    },
    SignatureKernelSVC: {
        "check_sample_weight_equivalence_on_dense_data": (
            "SVC itself fails this check. Also, a weight scales C only, whereas a repeated series moves the "
            "channels' moments and the automatic rbf_scale."
        )
    },
}
EXPECTED_FAILURES[cudtw.DTWKMeans] = EXPECTED_FAILURES[SoftDTWKMeans]
CLUSTERERS = SoftDTWKMeans, cudtw.DTWKMeans, cudtw.DTWKMedoids, cudtw.KernelKMeans
ESTIMATORS = [getattr(cudtw.estimators, name)() for name in cudtw.estimators.__all__ if name != "SequenceGram"]


def small_estimators():
    clusterers = [kind(2, n_init=1, max_iter=2, random_state=0) for kind in CLUSTERERS]
    kinds = SignatureGram, SignatureKernelSVC, cudtw.DTWDistances, cudtw.GAKGram, cudtw.DTWNeighborsRegressor
    return [*clusterers, *(kind() for kind in kinds), cudtw.DTWNeighborsClassifier(), cudtw.SeriesResampler()]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(
    ESTIMATORS,
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES.get(type(estimator), {}),
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_pipelines_and_cross_validation(device):
    X, y, _, _ = dataset("JapaneseVowels")
    ragged = [series[~np.isnan(series[:, 0])] for series in X]
    scores = cross_val_score(SignatureKernelSVC(), X, y, cv=3)
    assert scores.min() > 0.85
    assert_close(
        cross_val_score(make_pipeline(SignatureGram(), SVC(kernel="precomputed", C=10)), ragged, y, cv=3), scores
    )
    features = SoftDTWKMeans(9, n_init=1, max_iter=3, random_state=0)
    assert cross_val_score(make_pipeline(features, SVC(kernel="linear")), X, y, cv=3).mean() > 0.7


def test_grid_search_in_two_processes(device):
    X, y, _, _ = dataset("BasicMotions")
    where = {"device": "cpu" if device == "cpu" else "cuda"}
    search = GridSearchCV(SignatureKernelSVC(**where), {"rbf_scale": [1e4, 96.0]}, cv=2, n_jobs=2, error_score="raise")
    assert search.fit(X, y).best_params_ == {"rbf_scale": 96.0}
    model = SoftDTWKMeans(max_iter=2, random_state=0, **where)
    search = GridSearchCV(model, {"n_clusters": [1, 3]}, cv=2, n_jobs=2, error_score="raise")
    assert search.fit(X[np.arange(40) * 7 % 40, :30]).best_params_ == {"n_clusters": 3}


def output_of(model, X):
    return next(getattr(model, name) for name in ("decision_function", "transform", "predict") if hasattr(model, name))(
        X
    )


@pytest.mark.parametrize("model", small_estimators(), ids=lambda model: type(model).__name__)
def test_new_lengths_are_accepted_except_between_tables(model):
    X, y = np.stack(walks(0, [10] * 6))[:, :, 0], [0, 1] * 3
    model = clone(model).fit(X, y)
    assert_close(output_of(model, list(X[:, :7])), output_of(model, X[:, :7, None]).squeeze())
    with pytest.raises(ValueError, match="X has 7 features"):
        output_of(model, X[:, :7])
    assert len(output_of(model.fit(X[:, :, None], y), X[:, :7])) == 6


@pytest.mark.parametrize("model", small_estimators(), ids=lambda model: type(model).__name__)
def test_a_failed_refit_leaves_no_mixture_of_two_fits(model):
    X, y = np.stack(walks(0, [10] * 6)), [0, 1] * 3
    model = clone(model).fit(X, y)
    with pytest.raises(ValueError, match="contains NaN or inf"):
        model.fit(np.full((6, 10, 2), np.inf), y)
    with pytest.raises(NotFittedError):
        output_of(model, X)


def test_a_pickle_loads_and_predicts_without_a_gpu(backend, tmp_path):
    X, y = walks(1, (9, 12, 10, 8, 11, 9), 2), [0, 1] * 3
    models = [model.fit(X, y) for model in small_estimators()]
    (tmp_path / "in").write_bytes(stored := pickle.dumps((models, X)))
    assert b"cupy" not in stored and b"cudtw._" not in stored
    code = f"""
import pickle, sys
sys.modules["cupy"] = None
models, X = pickle.load(open({str(tmp_path / "in")!r}, "rb"))
{inspect.getsource(output_of)}
outputs = [output_of(model, X) for model in models]
pickle.dump(outputs, open({str(tmp_path / "out")!r}, "wb"))
"""
    assert run_python(code, CUDA_VISIBLE_DEVICES="", CUDTW_DEVICE="") == ""
    for model, output in zip(models, pickle.loads((tmp_path / "out").read_bytes()), strict=True):
        assert_close(output, output_of(model, X))


@pytest.mark.parametrize("form", [lambda X: X[:, :, 0], np.asarray, list], ids=["table", "3-D", "list"])
def test_pandas_output_wraps_only_what_is_a_table(form):
    X, steps = form(np.stack(walks(0, [10] * 6))), (cudtw.SeriesImputer, cudtw.SeriesScaler, cudtw.SeriesResampler)
    pipeline = make_pipeline(*(step() for step in steps), cudtw.DTWDistances())
    frame = clone(pipeline).set_output(transform="pandas").fit_transform(X)
    assert list(frame.columns) == [f"dtwdistances{place}" for place in range(6)]
    assert_close(frame.to_numpy(), pipeline.fit_transform(X))
