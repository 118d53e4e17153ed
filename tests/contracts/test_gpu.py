"""What only a real GPU can show: device arrays, streams, and the same bits under load."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import cudtw

from .. import reference
from ..input.test_inputs import ALL_PAIRS, PAIRED
from ..reference import signature as signature_reference
from ..streams import held
from ..support import (
    COSTS,
    FIXED,
    ON_ANY_GRID,
    assert_all_close,
    assert_close,
    assert_same,
    padded,
    relative_error,
    walks,
    walks_for,
)
from .test_forms import OnlyDLPack


def parts(result):
    return list(result) if isinstance(result, tuple) else [result]


@pytest.mark.memcheck
@pytest.mark.parametrize("function", PAIRED + ALL_PAIRS)
@pytest.mark.parametrize("check_finite", [True, False])
def test_cupy_in_gives_cupy_out(cupy, function, check_finite):
    X, Y = padded(walks(0, (40, 9, 70), 2)), padded(walks(1, (33, 50, 1), 2), 7.0)
    expected = parts(function(X, Y, y_lengths=[33, 50, 1], device="cuda"))
    strided = cupy.asarray(np.repeat(X, 2, axis=1))[:, ::2]
    result = function(strided, cupy.asarray(Y), y_lengths=cupy.array([33, 50, 1], "i4"), check_finite=check_finite)
    for part, right in zip(parts(result), expected, strict=True):
        assert type(right) is np.ndarray and isinstance(part, cupy.ndarray)
        assert_close(part.get(), right)


def test_other_ways_to_hold_device_data(cupy):
    X = walks(2, (20, 30), 2)
    expected, on_device = cudtw.cdist_dtw(X, device="cuda"), [cupy.asarray(series) for series in X]
    for result in (
        cudtw.cdist_dtw(on_device),
        cudtw.cdist_dtw(X, on_device),
        cudtw.cdist_dtw(OnlyDLPack(cupy.asarray(padded(X)))),
        cudtw.cdist_dtw(on_device, device="cpu"),
    ):
        assert_close(result.get(), expected)
    assert (
        cudtw.dtw(*on_device).shape == ()
        and cudtw.dtw(on_device[0].astype("f2"), on_device[1].astype("f2")).dtype == "f4"
    )
    assert isinstance(cudtw.soft_dtw_barycenter(on_device, max_iter=2), cupy.ndarray)


def test_torch_tensors(cuda):
    import torch

    x, y = torch.tensor([1.0, 3, 0, 2], device="cuda"), torch.tensor([0.0, 1, 2, 3, 1], device="cuda")
    assert cudtw.dtw(x, y).get() == cudtw.dtw(x.bfloat16(), y.half()).get() == cudtw.dtw(x.cpu(), y.cpu()) == 2
    with pytest.raises(TypeError, match="requires grad"):
        cudtw.dtw(x.requires_grad_(), y)


@pytest.mark.memcheck
def test_bad_device_data(cupy):
    X = cupy.ones((3, 5, 1))
    with pytest.raises(ValueError, match=r"x_lengths\[2\] is 6"):
        cudtw.dtw(X, X, x_lengths=cupy.array([5, 5, 6]))
    assert cupy.isnan(cudtw.dtw(X, X, x_lengths=cupy.array([-1, 5, 6]), check_finite=False)).tolist() == [
        True,
        False,
        True,
    ]
    X[1, 2] = np.inf
    with pytest.raises(ValueError, match=r"X\[1\] contains NaN or inf"):
        cudtw.cdist_dtw(X)
    with pytest.raises(RuntimeError, match="numbered from 0"):
        cudtw.dtw([1], [2], device="cuda:99")


@pytest.mark.parametrize("function", PAIRED + ALL_PAIRS)
def test_unchecked_work_joins_the_callers_stream_and_does_not_wait(cupy, function):
    X = cupy.asarray(np.stack(walks(3, [50] * 4)))
    expected = parts(function(X, X[::-1], check_finite=False))
    late = cupy.zeros_like(X)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        function(X, X[::-1], check_finite=False)  # fills this stream's memory pool
        with held(cupy, stream):
            late[...] = X  # work on any other stream would read zeros
            result = parts(function(late, late[::-1], check_finite=False))
    for part, right in zip(result, expected, strict=True):
        assert_same(part.get(), right.get())


def test_a_held_stream_shows_a_wait(cupy):
    X = cupy.ones((2, 5, 1))
    with cupy.cuda.Stream(non_blocking=True) as stream:
        cudtw.dtw(X, X)
        with pytest.raises(AssertionError, match="the host waited"), held(cupy, stream, patience=10**8):
            cudtw.dtw(X, X)


def test_the_same_bits_under_load(cupy):
    """Many more pairs than run at once, with several strips each, from several threads and streams."""
    random = np.random.default_rng(4)
    X = random.standard_normal((6000, 300, 2), np.float32).cumsum(axis=1) / 10
    lengths = random.integers(100, 301, len(X))

    def work(_):
        with cupy.cuda.Stream(non_blocking=True):
            options = {"x_lengths": lengths, "device": "cuda"}
            gradients = cudtw.soft_dtw_value_and_grad(X, X[0], memory_budget=2**28, **options)
            return [*gradients, cudtw.cdist_dtw(X, X[:9], sakoe_chiba_radius=9, **options)]

    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(work, range(9))
    for other in others:
        for part, right in zip(other, first, strict=True):
            assert_same(part, right)
    on_cpu = cudtw.soft_dtw_value_and_grad(X, X[0], x_lengths=lengths, device="cpu")
    for part, right in zip(first, on_cpu, strict=False):
        assert_close(part, right, 1e-3)
    assert_close(first[-1], cudtw.cdist_dtw(X, X[:9], sakoe_chiba_radius=9, x_lengths=lengths, device="cpu"), 1e-5)


@pytest.mark.parametrize("channels", [2, 40])
def test_pipelines_give_the_same_bits_on_a_busy_gpu(cupy, channels):
    """Each call has more strips than run at once, and other streams take multiprocessors from it."""
    random = np.random.default_rng(5)
    X, Y = (random.standard_normal((2, 24, 3000, channels), np.float32).cumsum(axis=2) / 30).astype(np.float32)
    lengths = {"x_lengths": random.integers(1500, 3001, 24), "y_lengths": random.integers(1500, 3001, 24)}

    def work(turn):
        with cupy.cuda.Stream(non_blocking=True):
            budget, options = 2 ** (31, 27, 24)[turn % 3], {"device": "cuda", **lengths}
            return [*cudtw.soft_dtw_value_and_grad(X, Y, memory_budget=budget, **options), cudtw.dtw(X, Y, **options)]

    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(work, range(24))
    for other in others:
        for part, right in zip(other, first, strict=True):
            assert_same(part, right)
    for part, right in zip(first, cudtw.soft_dtw_value_and_grad(X, Y, device="cpu", **lengths), strict=False):
        assert relative_error(part, right) < 1e-4


@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-4), (np.float64, 1e-9)])
@pytest.mark.parametrize(("pairs", "length", "channels"), [(3000, 20, 3), (2, 400, 3), (3, 150, 33)])
def test_each_cost_is_compiled_correctly(cupy, cost, dtype, tolerance, pairs, length, channels):
    X, Y = (np.stack(walks_for(cost, seed, [length] * pairs, channels)).astype(dtype) for seed in (8, 9))
    for options in ({}, {"warp_penalty": 0.3, "free_tail": True, "sakoe_chiba_radius": 15}):
        for function in (cudtw.soft_dtw, cudtw.soft_dtw_value_and_grad):
            on_gpu = parts(function(X, Y, cost=cost, device="cuda", **options))
            for pair in (0, -1):
                expected = reference.soft_dtw_value_and_grad(X[pair], Y[pair], cost=cost, **options)
                for part, right in zip(on_gpu, expected, strict=False):
                    assert_close(part[pair], right, tolerance)


@pytest.mark.parametrize("channels", range(1, 18))
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-4), (np.float64, 1e-9)])
@pytest.mark.parametrize("length", [40, 500])
def test_each_channel_count_is_compiled_correctly(cupy, channels, dtype, tolerance, length):
    """Each is its own machine code, and the emulator cannot see a fault of the assembler's."""
    X, Y = walks(6, (length + 1, 30), channels, dtype), walks(7, (length - 5, 20), channels, dtype)
    for function in (cudtw.soft_dtw, cudtw.soft_dtw_value_and_grad, cudtw.gak):
        on_gpu, on_cpu = (parts(function(padded(X), padded(Y), device=device)) for device in ("cuda", "cpu"))
        for part, right in zip(on_gpu, on_cpu, strict=True):
            assert_close(part, right, tolerance)


@pytest.mark.parametrize("channels", [1, 2, 3, 4, 5, 6, 7, 8, 9, 70])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-4), (np.float64, 1e-9)])
@pytest.mark.parametrize(("count", "length"), [(60, 40), (2, 400)])
@pytest.mark.parametrize("options", [FIXED, {"static_kernel": "rbf", "dyadic_order": 1, "normalize": True}], ids=str)
@ON_ANY_GRID
def test_each_signature_gradient_is_compiled_correctly(cupy, channels, dtype, tolerance, count, length, options):
    X, Y = (padded(walks(seed, length - np.arange(count) % 9, channels, dtype)) for seed in (6, 7))
    cotangent = np.random.default_rng(0).standard_normal((count, count)) / count
    for function in (cudtw.signature_gram, partial(cudtw.signature_gram_vjp, cotangent=cotangent)):
        on_gpu, on_cpu = (parts(function(X, Y, device=device, **options)) for device in ("cuda", "cpu"))
        assert_all_close(on_gpu, on_cpu, tolerance)


@pytest.mark.parametrize(
    "options",
    [{"solver": "polynomial", "degree": degree} for degree in (1, 6, 32)]
    + [{"solver": "truncated", "depth": depth, "order": order} for depth, order in ((1, 1), (12, 12), (32, 4))],
    ids=str,
)
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-10)])
@pytest.mark.parametrize(("count", "length", "channels"), [(40, 12, 20), (1, 300, 3)])
@ON_ANY_GRID
def test_the_smallest_and_largest_solvers(cupy, options, dtype, tolerance, count, length, channels):
    X, Y = (walks(seed, [length] * count, channels, dtype) for seed in (6, 7))
    gram = cudtw.signature_gram(X, Y, device="cuda", **options)
    assert_close(gram[-1:, :3], signature_reference.gram(X[-1:], Y[:3], **options), tolerance)


@pytest.mark.parametrize("degree", [1, 6, 32])
@pytest.mark.parametrize(("count", "length", "channels"), [(40, 12, 20), (2, 300, 3)])
@ON_ANY_GRID
def test_the_smallest_and_largest_series_have_gradients(cupy, degree, count, length, channels):
    X, Y = (np.stack(walks(seed, [length] * count, channels)) for seed in (6, 7))
    options = {"solver": "polynomial", "degree": degree}
    _, grad_x, grad_y = cudtw.signature_kernel_value_and_grad(X, Y, device="cuda", **options)
    ahead, behind = (signature_reference.kernel(X[0] + h * X[1], Y[0] + h * Y[1], **options) for h in (1e-6, -1e-6))
    assert_close(np.vdot(grad_x[0], X[1]) + np.vdot(grad_y[0], Y[1]), (ahead - behind) / 2e-6, 1e-7)


@pytest.mark.parametrize("channels", [1, 3, 8, 70])
@pytest.mark.parametrize(("count", "length"), [(60, 30), (3, 300)])
@pytest.mark.parametrize("options", [{}, {"static_kernel": "rbf", "normalize": True}], ids=str)
def test_each_rung_is_compiled_correctly(cupy, channels, count, length, options):
    sizes = np.geomspace(0.1, 3, count, dtype=np.float32)[:, None, None]
    X, Y = (sizes * padded(walks(seed, length - np.arange(count) % 9, channels, np.float32)) for seed in (6, 7))
    cotangent = np.random.default_rng(0).standard_normal((count, count)) / count
    exactly = {"device": "cpu", "dtype": "float64", "rtol": 1e-7}
    gram = cudtw.signature_gram(X, Y, device="cuda", **options)
    assert_close(gram, cudtw.signature_gram(X, Y, **exactly, **options), 1e-4)
    assert_same(cudtw.signature_gram(X, Y, device="cuda", check_finite=False, **options), gram)
    assert_same(cudtw.signature_kernel(X, Y, device="cuda", **options), gram.diagonal())
    found, right = (
        cudtw.signature_gram_vjp(X, Y, cotangent, **each, **options) for each in ({"device": "cuda"}, exactly)
    )
    assert_all_close(found, right, 1e-4 * max(1, abs(right.grad_X).max()))


@pytest.mark.parametrize("channels", [3, 40])
def test_signature_gradients_give_the_same_bits_on_a_busy_gpu(cupy, channels):
    X, Y = (np.stack(walks(seed, [1500] * 12, channels, np.float32)) for seed in (8, 9))

    def work(turn):
        with cupy.cuda.Stream(non_blocking=True):
            options = {"memory_budget": (2048, 32, 5)[turn % 3] * 2**20, "normalize": True, "dyadic_order": 1}
            return cudtw.signature_kernel_value_and_grad(X, Y, static_kernel="rbf", device="cuda", **options)

    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(work, range(18))
    for other in others:
        for part, right in zip(other, first, strict=True):
            assert_same(part, right)


@pytest.mark.parametrize(
    "function",
    [cudtw.signature_mmd2, cudtw.signature_score, cudtw.higher_order_signature_gram, cudtw.higher_order_signature_mmd2],
)
def test_statistics_stay_on_the_device_and_unchecked_do_not_wait(cupy, function):
    X, Y = padded(walks(0, (20, 9, 15), 2)), padded(walks(1, (13, 10, 1, 7), 2))
    options = {"time_step": 0.1, "regularization": 0.1} if "higher" in function.__name__ else {}
    samples, expected = [cupy.asarray(each) for each in (X, Y)], function(X, Y, device="cpu", **options)
    assert_close(function(*samples, **options).get(), expected)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        function(*samples, check_finite=False, **options)
        late = cupy.zeros_like(samples[0])
        with held(cupy, stream):
            late[...] = samples[0]
            result = function(late, samples[1], check_finite=False, **options)
        assert_close(result.get(), expected)


def test_estimators_take_device_data(cupy):
    X, y = padded(walks(5, (9, 12, 10, 8, 11, 9), 2)), np.array([0, 1] * 3)
    for model in (cudtw.SoftDTWKMeans(2, random_state=0), cudtw.SignatureGram(), cudtw.SignatureKernelSVC()):
        model.fit(
            cupy.asarray(X), cupy.asarray(y), **({"sample_weight": cupy.ones(6)} if hasattr(model, "predict") else {})
        )
        assert not any(isinstance(value, cupy.ndarray) for value in vars(model).values())
        if hasattr(model, "transform"):
            assert_close(model.transform(cupy.asarray(X)).get(), model.transform(X))
        else:
            assert_same(model.predict(cupy.asarray(X)), y)


@pytest.mark.memcheck
@pytest.mark.parametrize(
    "function",
    [
        partial(cudtw.dtw, slack=3, independent_channels=True),
        partial(cudtw.dtw_path, slack=3),
        partial(cudtw.dtw_warp, independent_channels=True),
        cudtw.subsequence_dtw,
        partial(cudtw.subsequence_search, k=3),
        lambda X, Y: cudtw.dtw_barycenter(X, init=Y[1], independent_channels=True),
        lambda X, Y: cudtw.DTWKMeans(2, random_state=0).fit(X).transform(Y),
        lambda X, Y: cudtw.DTWNeighborsClassifier(2, sakoe_chiba_radius="auto").fit(X, [0, 1, 1]).kneighbors(Y),
        lambda X, Y: cudtw.GAKGram().fit(X).transform(Y),
    ],
)
def test_the_toolbox_keeps_its_results_on_the_gpu(cupy, function):
    def arrays(result):
        return [array for part in result for array in arrays(part)] if isinstance(result, tuple | list) else [result]

    X, Y = padded(walks(0, (40, 9, 70), 2)), padded(walks(1, (33, 50, 1), 2))
    for part, right in zip(arrays(function(cupy.asarray(X), cupy.asarray(Y))), arrays(function(X, Y)), strict=True):
        np.testing.assert_allclose(part.get(), right, atol=1e-12, strict=True)


def test_paths_and_matches_have_the_same_bits_under_load(cupy):
    x, y = (cupy.asarray(series) for series in walks(2, (20_000, 30_000), dtype=np.float32))

    def run(budget):
        with cupy.cuda.Stream(non_blocking=True):
            found = cudtw.dtw_path(x, y, memory_budget=budget), cudtw.subsequence_search(x[:500], y, 20)
            return [array.get() for result in found for array in result]

    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(run, [None, 20_000_000] * 8)
    for result in others:
        for part, right in zip(result, first, strict=True):
            assert_same(part, right)
    assert_same(first[0], cudtw.dtw_path(x.get(), y.get(), device="cpu", dtype="f4").path)
