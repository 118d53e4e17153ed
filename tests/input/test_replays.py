"""A call on a GPU's own arrays is replayed from a recording, and gives what it gives step by step."""

import warnings

import numpy as np
import pytest

import cudtw
from cudtw._engine.cuda import runtime
from cudtw._engine.cuda.launches import prepared
from cudtw._engine.cuda.runtime import Strided
from cudtw._input import replays

from ..catalogue import MATRICES, SERIES, arrays, each, is_signature
from ..support import assert_same

pytestmark = pytest.mark.parametrize("backend", ["emulated", "gpu"], indirect=True)


@pytest.fixture
def local(backend, monkeypatch):
    """Gives the function that makes an array the GPU's own. The emulated one has NumPy's."""
    gpu = runtime.open_gpu(None, "")
    prepared.cache_clear()  # of any that an earlier test has found unusual
    if backend == "emulated":
        monkeypatch.setattr(replays, "on_gpu", lambda each: isinstance(each, np.ndarray))
        monkeypatch.setattr(replays, "_gpu_of", lambda each: gpu)
        monkeypatch.setattr(replays, "keep_until_read", lambda inputs: None)
        gpu.address = lambda array: array.ctypes.data
        gpu.strided = lambda a: Strided(a.shape, tuple(s // a.itemsize for s in a.strides), a.dtype, a.ctypes.data % 16)
    return gpu.xp.asarray


@pytest.fixture
def plans(monkeypatch):
    """Counts the calls that ran step by step, each of which chooses a device."""
    calls, device_for = [], runtime.device_for
    monkeypatch.setattr(runtime, "device_for", lambda gpu: calls.append(gpu) or device_for(gpu))
    return calls


def paths(seed, *shape):
    return np.random.default_rng(seed).normal(0, 0.05, shape).cumsum(axis=1).astype(np.float32)


def assert_as_step_by_step(function, *given, **options):
    for actual, expected in zip(
        arrays(function(*given, **options)), arrays(function.__wrapped__(*given, **options)), strict=True
    ):
        assert_same(actual, expected)


@pytest.mark.parametrize("metric", ["msm", "twe", "erp", "lcss", "ddtw"])
@pytest.mark.parametrize("channels", [1, 2])
def test_what_an_elastic_measure_works_out_first_is_replayed_too(local, metric, channels):
    for seed in (0, 2):
        assert_as_step_by_step(cudtw.cdist, local(paths(seed, 3, 9, channels)), local(paths(1, 2, 7, channels)), metric)


@each(SERIES + MATRICES, lambda entry: hasattr(entry.target, "__wrapped__"))
@pytest.mark.parametrize("check_finite", [True, False])
def test_a_repeated_call_takes_no_python_and_gives_the_same_bits(local, plans, entry, check_finite):
    options = entry.own | {"check_finite": check_finite}
    for seed in (0, 2):
        given = [local(paths(seed + side, 3, 9 + side, 2)) for side in range(1 + (entry.kind != "matrix"))]
        plans.clear()
        entry.target(*given, **options)
        # Unchecked, the default solver plans every rung for every pair, which is too long a job to record.
        assert seed == 0 or not plans or (is_signature(entry) and not check_finite)
        assert_as_step_by_step(entry.target, *given, **options)


@pytest.mark.memcheck
@pytest.mark.parametrize(
    ("function", "channels", "options"),
    [
        (cudtw.cdist_dtw, 2, {"sakoe_chiba_radius": 3, "squared": True}),
        (cudtw.cdist_dtw, 20, {"cost": "cosine"}),
        (cudtw.cdist_dtw, 2, {"slack": 2, "independent_channels": True}),
        (cudtw.cdist_soft_dtw, 2, {"divergence": True, "divide_by": "n", "dtype": "float64"}),
        (cudtw.cdist_soft_dtw, 2, {"divergence": True, "gamma": 1e-3}),
        (cudtw.signature_gram, 2, {"normalize": True, "add_time": True}),
        (cudtw.signature_gram, 14, {"dyadic_order": 0, "normalize": True}),
    ],
)
def test_options_and_strides(local, function, channels, options):
    X, Y = local(paths(0, 5, 19, channels)), local(paths(1, 3, 24, channels))
    for other in (Y, Y[:, ::2], None):
        assert_as_step_by_step(function, X, other, **options)


def test_padding_after_a_batch_without_any(local):
    X, Y = paths(0, 5, 19, 1), paths(1, 3, 12, 1)
    for _ in range(3):
        assert_as_step_by_step(cudtw.cdist_dtw, local(X), local(Y))
        Y[2, -1] = np.nan


def test_one_padded_batch_does_not_slow_all_later_ones(local, plans):
    X = paths(0, 3, 9, 1)
    padded = X.copy()
    padded[2, -1] = np.nan
    cudtw.cdist_dtw(local(padded))
    for _ in range(40):
        plans.clear()
        cudtw.cdist_dtw(local(X))
    assert not plans


def with_hard_paths(seed, count):
    """The first `count` of them need more than the fast method."""
    X = paths(seed, 8, 9, 2)
    X[:count] *= 6
    return X


@pytest.mark.memcheck
@pytest.mark.parametrize(
    ("function", "options"),
    [
        (cudtw.signature_kernel, {}),
        (cudtw.signature_gram, {}),
        (cudtw.signature_gram, {"normalize": True, "static_kernel": "rbf"}),
    ],
)
def test_hard_pairs_are_replayed_once_they_have_been_met(local, plans, function, options):
    for count in (0, 1, 8, 2, 0):
        X, Y = local(with_hard_paths(0, count)), local(with_hard_paths(1, count))
        for _ in range(12):  # each call learns of one more sweep
            assert_as_step_by_step(function, X, Y, **options)
        plans.clear()
        function(X, Y, **options)
        assert not plans


def test_a_replay_with_room_for_hard_pairs_still_refuses(local):
    X = with_hard_paths(0, 8)
    for _ in range(4):
        cudtw.signature_gram(local(X))
    with pytest.raises(ArithmeticError, match="even in float64"):
        cudtw.signature_gram(local(X * 1e20))


@pytest.mark.parametrize(
    ("function", "change", "error", "words"),
    [
        (cudtw.cdist_dtw, lambda X: X * np.inf, ValueError, "NaN or inf"),
        (cudtw.cdist_dtw, lambda X: X * 1e30, OverflowError, r"at \[0, 1\]"),
        (cudtw.cdist_dtw, lambda X: X * 1e-25, OverflowError, "underflow"),
        (cudtw.signature_gram, lambda X: X * 1e20, ArithmeticError, "even in float64"),
        (lambda X: cudtw.signature_gram(X, dyadic_order=0), lambda X: 20 * X, cudtw.CoarseGridWarning, "too coarse"),
        (cudtw.smith_waterman_value_and_grad, lambda X: X * np.nan, ValueError, r"scores\[0\] contains NaN"),
    ],
)
def test_it_still_refuses_and_warns(local, function, change, error, words):
    X = paths(0, 4, 19, 2)
    function(local(X))
    with warnings.catch_warnings(action="error"), pytest.raises(error, match=words):
        function(local(change(X)))


def test_a_matrix_with_no_path_has_a_gradient_of_0(local):
    scores = paths(0, 3, 5, 6)
    scores[1] = -np.inf
    value, grad, _ = cudtw.smith_waterman_value_and_grad(local(scores))
    assert value[1] == -np.inf and not grad[1].any() and grad[0].all()
