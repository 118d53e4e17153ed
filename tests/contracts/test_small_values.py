"""What a type would lose: small differences of large terms, underflow, and overflow that looks like no path."""

from functools import partial

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score, silhouette_score

import cudtw

from .. import reference
from ..catalogue import COUNT, SERIES, arrays, each, numbers
from ..support import assert_close, assert_same, padded, walks


def sines(length, amplitude=3e-4):
    time = np.linspace(0, 6, length)[:, None]
    return np.float32([amplitude * np.sin(speed * time + speed) for speed in (1, 2, 3)])


def near_copies(count, lengths):
    """Walks, and then their copies with a little noise."""
    originals, random = walks(0, lengths[:count]), np.random.default_rng(1)
    return [
        np.float32(series + noise * random.normal(size=series.shape)) for noise in (0, 1e-4) for series in originals
    ]


def true_divergences(X, Y, **options):
    value = partial(reference.soft_dtw, **options)
    X, Y = ([np.float64(series) for series in side] for side in (X, Y))
    return np.array([[value(x, y) - (value(x, x) + value(y, y)) / 2 for y in Y] for x in X])


def assert_three_digits(found, expected):
    assert np.asarray(found).dtype == np.float32
    np.testing.assert_allclose(found, expected, 1e-3, 0)


@pytest.mark.memcheck
@pytest.mark.parametrize("check_finite", [True, False])
@pytest.mark.parametrize("X", [sines(40), near_copies(3, (30, 41, 17))], ids=["small", "near copies"])
def test_a_small_divergence_keeps_its_digits(backend, X, check_finite):
    expected, options = true_divergences(X, X), {"divergence": True, "check_finite": check_finite}
    assert_three_digits(cudtw.cdist_soft_dtw(X, **options), expected)
    assert_three_digits(cudtw.cdist_soft_dtw(X[:2], X, **options), expected[:2])
    for function in (cudtw.soft_dtw, cudtw.soft_dtw_value_and_grad, cudtw.soft_dtw_alignment):
        for x, y, right in (
            (X[0], X, expected[0]),
            (X[: len(X) // 2], X[-(len(X) // 2) :], expected.diagonal(-(-len(X) // 2))),
        ):
            result = function(x, y, **options)
            assert_three_digits(getattr(result, "value", result), right)


@pytest.mark.parametrize(
    "options",
    [{}, {"gamma": 0.01}, {"sakoe_chiba_radius": 9}, {"itakura_max_slope": 2}, {"warp_penalty": 0.5, "divide_by": "n"}],
    ids=str,
)
def test_divergences_at_every_scale(device, options, small_blocks):
    X = np.concatenate([*(sines(200, amplitude) for amplitude in (3e-4, 1e-2, 0.05, 0.3)), near_copies(1, [200])])
    divergences = partial(cudtw.cdist_soft_dtw, X, divergence=True, **options)
    assert_three_digits(divergences(), divergences(dtype="float64"))


def test_wide_series_and_a_bad_one(backend):
    X = np.float32(3e-4) * padded(walks(2, (9, 12, 7), 20, np.float32))
    expected = true_divergences(*[[series[~np.isnan(series[:, 0])] for series in X[:2]]] * 2)
    X[2, 3, 0] = np.inf
    found = cudtw.cdist_soft_dtw(X, divergence=True, check_finite=False)
    assert_three_digits(found[:2, :2], expected)
    assert np.isnan(found[2]).all() and np.isnan(found[:, 2]).all()


def test_the_relatives_of_the_divergence(backend):
    X = near_copies(2, (30, 41))
    for function in (
        partial(cudtw.sharp_dtw, X[:2], X[2:], divergence=True),
        lambda **dtype: cudtw.sharp_dtw_value_and_grad(X[:2], X[2:], divergence=True, **dtype).value,
        partial(cudtw.cdist_gak, X, log=True),
        partial(cudtw.gak, X[0], X[2], log=True),
    ):
        assert_three_digits(function(), function(dtype="float64"))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_makes_no_divergence_negative(device, dtype):
    random, labels = np.random.default_rng(0), np.arange(24) % 4
    X = np.stack(walks(0, [100] * 4))[labels]
    for noise in (1e-4, 1e-9):
        series = (X + noise * random.normal(size=X.shape)).astype(dtype)
        matrix = cudtw.cdist_soft_dtw(series, divergence=True)
        assert matrix.min() == 0
        expected = silhouette_score(matrix, labels, metric="precomputed")
        assert_close(cudtw.silhouette_score(series, labels, metric="soft_dtw"), expected, 1e-6)


def test_nor_in_torch_while_a_negative_one_stays(torch_backend):
    torch = pytest.importorskip("torch")
    X = torch.tensor(np.stack(near_copies(8, [30] * 8)), device=torch_backend)
    x, y = X[:8].requires_grad_(), X[8:]
    for function in (cudtw.torch.soft_dtw, cudtw.torch.cdist_soft_dtw):
        assert function(x, y, divergence=True).min() >= 0 and function(x.detach(), y, divergence=True).min() >= 0
    # In a band that is wider for two lengths than for one, the cross term has more paths.
    options = {"divergence": True, "sakoe_chiba_radius": 0}
    values = (
        cudtw.torch.soft_dtw(0 * x[:1, :4], 0 * y[:1, :6], **options).item(),
        cudtw.soft_dtw([0] * 4, [0] * 6, **options),
    )
    assert_close(values, [reference.soft_dtw(np.zeros((4, 1)), np.zeros((6, 1)), sakoe_chiba_radius=0)] * 2, 1e-6)
    assert values[0] < -1


def test_small_series_are_clustered_and_averaged_as_in_float64(device):
    random, truth = np.random.default_rng(0), np.arange(30) % 3
    X = np.float32(sines(100)[truth] + 3e-5 * random.normal(size=(30, 100, 1)))
    narrow, wide = (cudtw.SoftDTWKMeans(3, n_init=1, random_state=0).fit(X.astype(dtype)) for dtype in ("f4", "f8"))
    assert adjusted_rand_score(truth, narrow.labels_) == 1
    assert_same(narrow.labels_, wide.labels_)
    assert_same(narrow.predict(X), narrow.labels_)
    assert narrow.cluster_centers_.dtype == narrow.transform(X).dtype == np.float32
    assert_close(narrow.cluster_centers_ / 3e-4, wide.cluster_centers_ / 3e-4, 1e-3)
    scores = [cudtw.silhouette_score(X, truth, metric="soft_dtw", dtype=dtype) for dtype in ("f4", "f8")]
    assert_close(*scores, 1e-3)
    # Every path is as likely as any other, so the best centre is a weighted mean, at any small amplitude.
    alignment = reference.soft_dtw_alignment(np.zeros((100, 1)), np.zeros((100, 1)))[0]
    best = alignment @ X[truth == 0].mean(axis=0) / alignment.sum(axis=1, keepdims=True)
    assert_close(cudtw.soft_dtw_barycenter(X[truth == 0]) / 3e-4, best / 3e-4, 0.02)
    assert_close(narrow.cluster_centers_[narrow.labels_[0]] / 3e-4, best / 3e-4, 0.02)


TINY = np.stack(walks(0, [6] * COUNT, 2)), np.stack(walks(1, [8] * COUNT, 2))
HARD = "dtw dtw_path dtw_warp subsequence_dtw subsequence_search cdist_dtw dtw_barycenter silhouette_score DTW sharp"


@each(SERIES, lambda entry: entry.name.startswith(tuple(HARD.split())))
@pytest.mark.parametrize(("dtype", "scale"), [("float32", 1e-25), ("float32", 1e-40), ("float64", 1e-170)])
def test_costs_that_underflow_are_an_error(device, entry, dtype, scale):
    with pytest.raises(OverflowError, match=f"their costs underflow {dtype}. Scale the series up"):
        entry(*((scale * side).astype(dtype) for side in TINY))


def test_tiny_series_where_nothing_is_lost(backend, small_blocks):
    x, y = (np.float32(1e-25 * side) for side in TINY)
    expected = cudtw.cdist_dtw(*TINY)
    assert_close(cudtw.cdist_dtw(x, y, dtype="float64") * 1e25, expected, 1e-6)
    assert_close(cudtw.cdist_dtw(x * 1e10, y * 1e10) * 1e15, expected, 1e-5)
    assert_close(cudtw.dtw(x, y, cost="l1") * 1e25, cudtw.dtw(*TINY, cost="l1"), 1e-6)
    assert_close(cudtw.dtw(x, y, cost="cosine"), cudtw.dtw(*TINY, cost="cosine"), 1e-6)
    assert_close(cudtw.SeriesScaler().fit_transform(x), cudtw.SeriesScaler().fit_transform(TINY[0]), 1e-6)
    assert not cudtw.cdist_dtw(0 * x).any()
    # Beside other series they are as good as 0, even in a tile of their own.
    assert_close(cudtw.cdist_dtw([*x, *x, np.float32(TINY[1][0])]), cudtw.cdist_dtw([*0 * x, *0 * x, TINY[1][0]]), 1e-6)
    for refused in (
        partial(cudtw.soft_dtw, gamma=0),
        partial(cudtw.align_series, gamma=0),
        partial(cudtw.dtw, cost="euclidean"),
    ):
        with pytest.raises(OverflowError, match="underflow"):
            refused(x, y)
    with pytest.raises(OverflowError, match="variance of a channel of X underflows"):
        cudtw.SignatureGram().fit(1e-170 * TINY[0])


def test_underflow_in_a_large_matrix(backend, request):
    xp, X = request.getfixturevalue("cupy") if backend == "gpu" else np, np.float32(np.stack(walks(0, [5] * 100)))
    with pytest.raises(OverflowError, match="underflow"):
        cudtw.cdist_dtw(xp.asarray(1e-25 * X))
    assert_close(arrays(cudtw.cdist_dtw(xp.asarray(2**-40 * X)))[0] * 2**40, cudtw.cdist_dtw(X), 1e-6)


def test_underflow_on_dask():
    all_pairs, tiny = pytest.importorskip("cudtw.distributed").all_pairs, np.float32(1e-25 * TINY[0])
    with pytest.raises(OverflowError, match="underflow"):
        all_pairs("cdist_dtw", tiny).compute()
    mixed = np.float32([*tiny, TINY[0][0]])
    assert_same(all_pairs("cdist_dtw", mixed, tile_size=3).compute(), cudtw.cdist_dtw(mixed))


@pytest.mark.memcheck
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("lengths", [None, [[3, 4]] * 3], ids=["full", "with lengths"])
def test_an_overflow_in_torch_is_not_taken_for_having_no_path(torch_backend, dtype, lengths):
    torch = pytest.importorskip("torch")
    ct, huge = cudtw.torch, float(np.finfo(dtype).max) / 2
    costs = torch.ones(3, 3, 4, dtype=getattr(torch, dtype), device=torch_backend)
    costs[1], costs[2] = huge, torch.inf
    for function, sign in [
        (ct.align, 1),
        (partial(ct.align, minimum="hardmin", ends=[(-1, slice(-2, None))]), 1),
        (partial(ct.needleman_wunsch, gap=-np.inf, lengths=[[3, 3]] * 3), -1),
        (partial(ct.affine_alignment, gap_open=-np.inf, gap_extend=-np.inf, mode="global", lengths=[[3, 3]] * 3), -1),
        (lambda costs, **lengths: ct.expected_alignment(costs, **lengths).value, 1),
    ]:
        matrices = (sign * costs).requires_grad_()
        options = {} if lengths is None or sign < 0 else {"lengths": lengths}
        values = function(matrices, **options)
        for found in (values, function(matrices.detach(), **options)):
            assert found[0].isfinite() and found[1].isnan() and found[2] == sign * np.inf
        values[:2].sum().backward()
        assert matrices.grad[1].isnan().any() and matrices.grad[[0, 2]].isfinite().all()
    assert ct.expected_alignment(costs).alignment[1].isnan().all()
    assert ct.needleman_wunsch(costs[:1], gap=-huge, lengths=[[1, 4]]).isnan()
    assert ct.needleman_wunsch(costs[:1, :1], gap=-huge).isnan()
    # A cost that is too large for any good path overflows nothing.
    costs[0, 0, 3] = 2 * huge
    assert ct.align(costs, 0.0)[0] == 4


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("channels", [1, 20])
def test_nor_between_series(torch_backend, dtype, channels):
    torch = pytest.importorskip("torch")
    x = torch.ones(2, 3, channels, dtype=getattr(torch, dtype), device=torch_backend)
    x[1] = float(np.finfo(dtype).max) ** 0.5 * 2
    for lengths in ({}, {"x_lengths": [3, 2]}):
        values = cudtw.torch.align_series(x, -x, **lengths)
        assert values[0].isfinite() and values[1].isnan()
    assert cudtw.torch.align_series(x[:1], x[:1, :2], steps=[(1, 1)]) == np.inf
    assert (
        numbers(
            arrays(cudtw.align_series(np.ones((3, channels), dtype), np.ones((2, channels), dtype), steps=[(1, 1)]))
        )
        == np.inf
    )
