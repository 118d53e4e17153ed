import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from cudtw import SignatureGram, SignatureKernelSVC

from ..measures.signature.test_signature import EVERY_TRANSFORM, SOLVERS
from ..reference import exact_signature
from ..reference import signature as signature_reference
from ..support import assert_close, assert_same, dataset, padded, walks


def labelled(seed, count):
    """Ragged paths far from unit scale, whose drift tells the class."""
    labels = np.array(["down", "flat", "up"])[np.arange(count) % 3]
    paths = walks(seed, 8 + np.arange(count) % 5, 2)
    drifting = [path + np.linspace(0, index % 3 - 1, len(path))[:, None] for index, path in enumerate(paths)]
    return [path * [1000, 0.01] + 50 for path in drifting], labels


def reference_gram(X, training, scale):
    points = np.vstack(training)
    X, training = ([(path - points.mean(axis=0)) / points.std(axis=0) for path in paths] for paths in (X, training))
    options = {"normalize": True, "add_time": True, "end_time": np.sqrt(12), "basepoint": True}
    return exact_signature.gram(X, training, static_kernel="rbf", rbf_scale=scale, **options)


def test_gram_matrices_and_the_automatic_scale(backend):
    (X, _), (new, _) = labelled(0, 12), labelled(1, 4)
    model = SignatureGram(rtol=1e-9)
    gram = model.fit_transform(padded(X))
    assert_close(gram, reference_gram(X, X, model.rbf_scale_))
    assert_close(model.transform(new), reference_gram(new, X, model.rbf_scale_))
    assert np.median(gram[np.triu_indices(12, 1)]) == pytest.approx(0.05, rel=0.03)


@pytest.mark.parametrize(
    "options", [{}, {"class_weight": "balanced", "decision_function_shape": "ovo", "C": 0.5}], ids=str
)
def test_it_is_svc_on_the_series_of_some_weight(backend, options):
    (X, y), (new, _) = labelled(2, 20), labelled(3, 6)
    weights = np.arange(20) % 4 / 2
    used = np.flatnonzero(weights)
    training = [X[index] for index in used]
    model = SignatureKernelSVC(rbf_scale=30.0, rtol=1e-9, tol=1e-10, **options).fit(X, y, sample_weight=weights)
    machine = SVC(kernel="precomputed", **{"C": 10, "tol": 1e-10, **options})
    machine.fit(reference_gram(training, training, 30.0), y[used], sample_weight=weights[used])

    assert_same(model.support_, used[machine.support_])
    assert_close(model.decision_function(new), machine.decision_function(reference_gram(new, training, 30.0)), 1e-5)
    assert_same(model.predict(new), machine.predict(reference_gram(new, training, 30.0)))


def test_a_series_of_no_weight_changes_nothing():
    X, y = labelled(4, 12)
    plain = SignatureKernelSVC().fit(X, y)
    weighted = SignatureKernelSVC().fit([1e6 * X[0], *X], ["other", *y], sample_weight=[0] + [1] * 12)
    assert_same(weighted.decision_function(X), plain.decision_function(X))
    assert_same(weighted.support_, plain.support_ + 1)
    assert weighted.classes_.tolist() == ["down", "flat", "up"]


def test_prediction_sweeps_the_support_vectors_only(emulated):
    X = [np.linspace(0, slope, 5) for slope in np.r_[-20:-10, 10:20]]
    model = SignatureKernelSVC(rbf_scale=50.0).fit(X, [0] * 10 + [1] * 10)
    emulated.launches.clear()
    assert model.predict(X[8:11]).tolist() == [0, 0, 1]
    assert (
        max(arguments.pair_count for name, arguments in emulated.launches if "Increments" in name)
        == 3 * len(model.support_)
        < 30
    )


def test_a_constant_channel_is_harmless():
    X, y = labelled(5, 12)
    wider = [np.column_stack([path, np.full(len(path), 0.1)]) for path in X]
    expected = SignatureKernelSVC(rbf_scale=5.0).fit(X, y).decision_function(X)
    assert_close(SignatureKernelSVC(rbf_scale=5.0).fit(wider, y).decision_function(wider), expected, 1e-6)


@pytest.mark.parametrize(("name", "scale", "right"), [("BasicMotions", 96, 39), ("JapaneseVowels", 48, 363)])
def test_pysiglibs_figures(device, name, scale, right):
    X, y, X_test, y_test = dataset(name)
    predicted = SignatureKernelSVC(rbf_scale=scale, end_time=1.0).fit(X, y).predict(X_test)
    assert abs(np.sum(predicted == y_test) - right) <= 1


@pytest.mark.parametrize("name", ["GunPoint", "Trace", "BasicMotions", "JapaneseVowels"])
def test_the_defaults_work_on_raw_data(device, name):
    X, y, X_test, y_test = dataset(name)
    assert SignatureKernelSVC().fit(X, y).score(X_test, y_test) >= 0.95


@pytest.mark.parametrize("name", ["ArrowHead", "OSULeaf"])
def test_the_defaults_classify_as_well_as_finite_differences(device, name):
    X, y, X_test, y_test = dataset(name)
    scores = [SignatureKernelSVC(dyadic_order=order).fit(X, y).score(X_test, y_test) for order in (None, 0)]
    assert scores[0] >= scores[1] - 0.01


@pytest.mark.parametrize("option", [{"C": -1}, {"class_weight": "even"}, {"class_weight": {"sideways": 2}}], ids=str)
def test_a_bad_option_of_the_machine_is_refused_before_any_sweep(emulated, option):
    with pytest.raises(ValueError, match=r"'C'|class_weight"):
        SignatureKernelSVC(**option).fit(*labelled(6, 6))
    assert not emulated.launches


def test_bad_input():
    X, y = labelled(6, 6)
    with pytest.raises(ValueError, match="y has 5 entries, but X has 6 series"):
        SignatureKernelSVC().fit(X, y[:5])
    with pytest.raises(ValueError, match=r"^rbf_scale must be 'auto'"):
        SignatureGram(rbf_scale="median").fit(X)
    with pytest.raises(TypeError, match=r"^add_time"):
        SignatureGram(add_time="yes", rbf_scale=1.0).fit(X)
    with pytest.raises(OverflowError, match="variance of X"):
        SignatureGram().fit([1e160 * path for path in X])
    with pytest.raises(ValueError, match="X has 1 channels, but the training data of SignatureGram has 2"):
        SignatureGram().fit(X).transform([[1, 2, 3]])


@pytest.mark.parametrize("options", [SOLVERS[1], SOLVERS[3], SOLVERS[6]], ids=str)
def test_every_solver_and_transform(device, options):
    X, y = labelled(0, 8)
    options = {"normalize": True, **options, **EVERY_TRANSFORM}
    transformer = SignatureGram(standardize=False, **options).fit(X)
    assert_close(transformer.transform(X[:3]), signature_reference.gram(X[:3], X, **options))
    model = SignatureKernelSVC(standardize=False, tol=1e-9, **options).fit(X, y)
    machine = SVC(kernel="precomputed", C=10, tol=1e-9).fit(signature_reference.gram(X, **options), y)
    expected = machine.decision_function(signature_reference.gram(X[:3], X, **options))
    assert_close(model.decision_function(X[:3]), expected, 1e-6)


def test_one_search_over_all_solvers():
    X, y, X_test, y_test = dataset("BasicMotions")
    model = SignatureKernelSVC(degree=8, order=2, dyadic_order=0, rtol=1e-3, dtype="float64")
    search = GridSearchCV(
        model, {"solver": ["auto", "finite_difference", "polynomial", "truncated"]}, cv=2, error_score="raise"
    )
    assert search.fit(X[:, ::3], y).score(X_test[:, ::3], y_test) >= 0.9
    assert search.cv_results_["mean_test_score"].min() > 0.7


@pytest.mark.parametrize("classes", [2, 3, 5])
def test_decisions_are_those_of_svc(classes):
    X, y = walks(7, [8] * 60, 2), np.arange(30) % classes
    model, gram = SignatureKernelSVC().fit(X[:30], y), SignatureGram()
    machine, kernels = SVC(kernel="precomputed", C=10).fit(gram.fit_transform(X[:30]), y), gram.transform(X[30:])
    assert model.predict(X[30:]).tolist() == machine.predict(kernels).tolist()
    for shape in ("ovr", "ovo"):
        found = model.set_params(decision_function_shape=shape).decision_function(X[30:])
        assert_close(found, machine.set_params(decision_function_shape=shape).decision_function(kernels))


def test_a_class_of_weight_0_may_have_a_class_weight():
    model = SignatureKernelSVC(class_weight={"a": 2, "b": 3})
    assert model.fit(walks(7, [8] * 4, 2), list("abcd"), [0, 1, 1, 1]).classes_.tolist() == list("bcd")
