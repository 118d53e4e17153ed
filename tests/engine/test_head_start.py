"""All pairs of plain arrays on a GPU are replayed from a recording, and give what the usual way gives."""

import inspect
import warnings

import numpy as np
import pytest

import cudtw
from cudtw._algorithms.pairwise import direct
from cudtw._core.arrays import to_host
from cudtw._engine.cuda import runtime
from cudtw._measures.dtw import describe_dtw
from cudtw._measures.signature.values import describe_gram
from cudtw._measures.soft_dtw import describe_soft_dtw

DESCRIBE = {cudtw.cdist_dtw: describe_dtw, cudtw.cdist_soft_dtw: describe_soft_dtw, cudtw.signature_gram: describe_gram}
CALLS = [
    (cudtw.cdist_dtw, 1, {}),
    (cudtw.cdist_dtw, 2, {"sakoe_chiba_radius": 3, "squared": True}),
    (cudtw.cdist_dtw, 2, {"sakoe_chiba_radius": 99}),
    (cudtw.cdist_dtw, 20, {}),
    (cudtw.cdist_soft_dtw, 2, {"divergence": True, "divide_by": "n"}),
    (cudtw.signature_gram, 2, {}),
    (cudtw.signature_gram, 2, {"dyadic_order": 0}),
    (cudtw.signature_gram, 14, {"dyadic_order": 0}),
]
pytestmark = pytest.mark.parametrize("backend", ["emulated", "gpu"], indirect=True)


def paths(seed, *shape):
    return np.random.default_rng(seed).normal(0, 0.05, shape).cumsum(axis=1).astype(np.float32)


def replayed(function, X, Y, **options):
    gpu, defaults = runtime.open_gpu(None, ""), inspect.signature(function).parameters
    options = {name: options.get(name, each.default) for name, each in defaults.items() if name not in "XY"}
    X, Y = (None if each is None else gpu.xp.asarray(each) for each in (X, Y))
    matrix = direct.matrix_on(gpu, DESCRIBE[function], X, Y, options)
    return None if matrix is None else to_host(matrix)


@pytest.mark.memcheck
@pytest.mark.parametrize(("function", "channels", "options"), CALLS)
def test_it_gives_the_same_bits(backend, function, channels, options):
    for seed in (0, 2):  # the second time from the cache
        X, Y = paths(seed, 5, 19, channels), paths(seed + 1, 3, 12, channels)
        for other in (Y, None):
            np.testing.assert_array_equal(replayed(function, X, other, **options), function(X, other, **options))


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_padding_and_bad_points_go_the_usual_way(backend, value):
    X, Y = paths(0, 5, 19, 1), paths(1, 3, 12, 1)
    Y[2, -1] = value
    assert replayed(cudtw.cdist_dtw, X, Y) is None and replayed(cudtw.cdist_dtw, Y, X) is None


def test_what_needs_more_than_a_sweep_goes_the_usual_way(backend, small_blocks):
    X = paths(0, 2, 2, 1)
    assert replayed(cudtw.cdist_dtw, X, X) is not None
    assert replayed(cudtw.cdist_dtw, X, X, cost="cosine") is None
    assert replayed(cudtw.cdist_dtw, paths(0, 4, 2, 1), None) is None  # more than a tile
    assert replayed(cudtw.cdist_dtw, X, paths(0, 2, 2, 2)) is None


def test_it_still_warns_and_refuses(backend):
    X = paths(0, 4, 19, 2)
    with warnings.catch_warnings(action="error"):
        replayed(cudtw.signature_gram, X, X, dyadic_order=0)
        with pytest.raises(cudtw.CoarseGridWarning):
            replayed(cudtw.signature_gram, 20 * X, 20 * X, dyadic_order=0)
    with pytest.raises(ArithmeticError, match="even in float64"):
        replayed(cudtw.signature_gram, 1e20 * X, 1e20 * X)
    with pytest.raises(OverflowError, match=r"at \[0, 0\]"):
        replayed(cudtw.cdist_dtw, X + 1e30, X)
    with pytest.raises(ValueError, match="gamma"):
        replayed(cudtw.cdist_soft_dtw, X, X, gamma=-1.0)
