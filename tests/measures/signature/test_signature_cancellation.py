"""Paths that go far out and come back. With one channel and the linear kernel, the true kernel is then 1."""

import numpy as np
import pytest
from scipy.special import i0

import cudtw
from cudtw._core.batch import Batch
from cudtw._input.devices import choose_engine

from ...support import FIXED, assert_close, padded, walks
from .test_signature_safety import advice, line, warning_of


def out_and_back(size, out=20, back=40):
    return np.r_[np.linspace(0, size, out + 1), np.linspace(size, 0, back + 1)[1:]][:, None]


LOOP, CALM = out_and_back(3), [path / 4 for path in walks(0, [30, 1, 70, 45, 50, 61])]
SAMPLE = [*CALM[:5], LOOP, CALM[5]]


@pytest.mark.memcheck
@pytest.mark.parametrize(("size", "options"), [(3, {}), (4, {}), (4, {"stencil": "naive"})], ids=str)
def test_the_named_order_is_enough(device, size, options):
    x = out_and_back(size)
    assert abs(cudtw.signature_kernel(x, x, check_finite=False, **FIXED, **options) - 1) > 0.3
    order = advice(x, x, **options)
    assert_close(cudtw.signature_kernel(x, x, dyadic_order=order, **options), 1, 0.02)


def test_the_rbf_kernel_cancels_too(device):
    x, options = out_and_back(2.5, 100, 300), {"static_kernel": "rbf", "rbf_scale": 0.25}
    order = advice(x, x, **options)
    exact = cudtw.signature_kernel(x, x, solver="polynomial", **options)
    assert_close(cudtw.signature_kernel(x, x, dyadic_order=order, **options), exact, 0.02)


@pytest.mark.memcheck
@pytest.mark.parametrize(
    ("function", "arguments", "options"),
    [
        (cudtw.signature_kernel, (SAMPLE, SAMPLE), {}),
        (cudtw.signature_kernel, (LOOP, SAMPLE), {}),
        (cudtw.signature_gram, (padded(SAMPLE),), {}),
        (cudtw.signature_gram, (SAMPLE[::-1], SAMPLE[1:]), {}),
        (cudtw.signature_gram, (CALM, SAMPLE), {"normalize": True}),
        (cudtw.signature_kernel_value_and_grad, (LOOP, LOOP), {}),
        (cudtw.signature_gram_vjp, (SAMPLE, [LOOP], np.ones((7, 1))), {}),
        (cudtw.signature_kernel_from_gram, (np.stack([LOOP @ LOOP.T] * 2),), {"lengths": [(5, 9), (61, 61)]}),
        (cudtw.signature_mmd2, (CALM, SAMPLE), {}),
        (cudtw.signature_score, (SAMPLE, CALM), {}),
        (cudtw.signature_two_sample_test, (CALM, SAMPLE), {"n_permutations": 1}),
    ],
)
def test_each_function_finds_the_one_such_path(device, function, arguments, options):
    assert "goes far out and comes back" in warning_of(function, *arguments, **options)
    function(*arguments, dyadic_order=3, **options)
    function(*arguments, check_finite=False, **FIXED, **options)


def test_a_long_partner_magnifies_a_small_return(device):
    X, y = [*CALM, line(40, 400, np.float64)], out_and_back(1, 5, 40)
    warning_of(cudtw.signature_gram, X, [y])
    assert_close(cudtw.signature_gram(X, [y]), np.ones((7, 1)), 1e-4)


@pytest.mark.parametrize(
    ("size", "options", "remedy"), [(6, FIXED, "the default solver"), (40, {"solver": "truncated"}, 'dtype="float64"')]
)
def test_rounding_asks_for_float64(device, size, options, remedy):
    """The backward pass retraces each step, so the grid's errors cancel too."""
    x = out_and_back(size, 400, 400).astype(np.float32)
    with pytest.warns(cudtw.CoarseGridWarning, match=f"^float32 is too coarse.*Use {remedy}"):
        cudtw.signature_kernel(x, x, **options)
    assert_close(cudtw.signature_kernel(x, x, dtype="float64", **options), 1, 0.01)


def test_no_grid_may_be_enough():
    x = out_and_back(12, 100, 300)
    with pytest.warns(cudtw.CoarseGridWarning, match="Scale the paths down"):
        cudtw.signature_kernel(x, x, **FIXED)


def test_waves_of_any_phase(device):
    """Those that end far from their start swing the most, but have kernels too large to spoil."""
    random, time = np.random.default_rng(0), np.linspace(0, 10 * np.pi, 300)
    X = 3 * np.sin(time * random.uniform(0.8, 1.2, (24, 1)) + random.uniform(0, 6, (24, 1)))
    assert "goes far out and comes back" in warning_of(cudtw.signature_gram, X)


def test_a_path_that_goes_out_again(device):
    x = np.vstack([out_and_back(6, 50, 150), line(6, 51)[1:]])
    assert abs(cudtw.signature_kernel(x, x, check_finite=False, **FIXED) / i0(12) - 1) > 0.3
    order = advice(x, x)
    assert_close(cudtw.signature_kernel(x, x, dyadic_order=order), i0(12), 0.02)


@pytest.mark.parametrize(("size", "options"), [(12, {"solver": "polynomial"}), (900, {"solver": "truncated"})], ids=str)
def test_float64_may_not_be_enough(device, size, options):
    x = out_and_back(size, 700, 900)
    with pytest.warns(cudtw.CoarseGridWarning, match=r"^float64 is too coarse.*\. Scale the paths down"):
        cudtw.signature_kernel(x, x, **options)


def test_a_kernel_that_is_too_small_by_a_factor(device):
    """Nothing has cancelled, so a few orders mend it, and normalising needs none."""
    x, options = np.vstack([line(15, 200, np.float64), 15 - line(1, 20)[1:]]), {"stencil": "naive"}
    assert advice(x, x, **options) <= 7
    assert_close(cudtw.signature_kernel(x, x / 1.02, normalize=True, **options), 0.997, 2e-3)


def test_a_wide_swing_that_is_solved_well_does_not_warn(device):
    x = out_and_back(4, 200, 200)
    assert_close(cudtw.signature_kernel(x, x, **FIXED), 1, 1e-6)
    cudtw.signature_gram(CALM, SAMPLE, **FIXED)
    cudtw.signature_kernel(SAMPLE, SAMPLE[::-1], **FIXED)
    cudtw.signature_gram(np.empty((0, 5, 1)), SAMPLE, **FIXED)
    cudtw.SignatureGram(static_kernel="linear", standardize=False, **FIXED).fit_transform(SAMPLE)


@pytest.mark.memcheck
@pytest.mark.parametrize("channels", [1, 7])
def test_path_sizes(backend, channels):
    X, Y = walks(1, (1, 2, 33, 100), channels), walks(2, (32, 65), channels)
    engine = choose_engine(None, None, home=None, work=0)
    x, y = (Batch.packed(engine.put(np.vstack(each)), np.array([len(path) for path in each])) for each in (X, Y))

    def sizes(path):
        steps, from_first, from_last = (
            np.linalg.norm(each, axis=1) for each in (np.diff(path, axis=0), path - path[0], path - path[-1])
        )
        retreat = np.triu(from_first[:, None] - from_first).max()
        detour = np.mean([(from_first + from_last).max(), from_first[-1] + 2 * retreat])
        return steps.max(initial=0), from_first.max(), detour, from_first[-1], steps.sum()

    assert_close(engine.path_sizes(x, y).T.tolist(), [sizes(path) for path in X + Y])
