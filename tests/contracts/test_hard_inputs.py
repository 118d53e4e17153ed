"""Inputs on which other libraries go wrong, with their right outcomes."""

import numpy as np
import pytest
from numpy import cos, linspace, sin
from scipy.special import i0e

import cudtw

from .. import reference
from ..reference import signature as signature_reference
from ..support import FIXED, assert_close, assert_same, walks

pytestmark = pytest.mark.usefixtures("backend")
A, B = np.array([1.0, 3, 0, 2]), np.array([0.0, 1, 2, 3, 1])
t, f = np.arange, np.float32


@pytest.mark.parametrize(
    ("x", "y", "gamma", "value", "norm"),
    [
        (f(100 * sin(t(200))), f(100 * cos(0.7 * t(200))), 0.01, 374497.7707, 1177.594),
        (100 * sin(t(200)), 100 * cos(0.7 * t(200)), 0.01, 374497.7671, 1177.5935),
        (f(sin(t(1500))), f(cos(0.7 * t(1500))), 1e-4, 271.0426272, 31.81808),
        (f(1e4 + sin(t(50) / 5)), f(1e4 + cos(t(50) / 5)), 0.1, -1.243246783, 8.193528),
    ],
    ids=["raw amplitudes", "no hidden downcast", "long with a small gamma", "offset"],
)
def test_soft_dtw_far_from_unit_scale(x, y, gamma, value, norm):
    result, is_single = cudtw.soft_dtw_value_and_grad(x, y, gamma), x.dtype == f
    assert_close([cudtw.soft_dtw(x, y, gamma), result.value], [value, value], 1e-5 if is_single else 1e-9)
    assert_close(np.linalg.norm(result.grad_x), norm, 1e-3 if is_single else 1e-7)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("amplitude", [1e-6, 1, 1e12])
@pytest.mark.parametrize("gamma", [5e-324, 1e-30, 1e-9, 1e12, 1e30])
def test_no_gamma_overflows(dtype, amplitude, gamma):
    x, y = ((amplitude * z).astype(dtype) for z in walks(0, (20, 25)))
    value, grad_x, _ = reference.soft_dtw_value_and_grad(x, y, gamma)
    result = cudtw.soft_dtw_value_and_grad(x, y, gamma)
    assert_close([cudtw.soft_dtw(x, y, gamma) / value, result.value / value], [1, 1], 1e-5)
    assert_close(result.grad_x / amplitude, grad_x / amplitude, 1e-4)


def test_small_exact_values():
    assert cudtw.dtw([0, 5, 0], [0, 0, 0, 0, 0, 0, 5, 0], sakoe_chiba_radius=1) == 0
    assert cudtw.dtw(A, B[:4], sakoe_chiba_radius=0, squared=True) == 10
    assert cudtw.dtw(A, B[:4], sakoe_chiba_radius=10**30, squared=True) == 7
    assert cudtw.dtw(np.zeros(3), np.ones(3), squared=True) == 3
    assert cudtw.dtw([1.0], B, squared=True) == 6
    assert cudtw.dtw(np.uint8([0, 200]), np.uint8([100, 0]), squared=True) == 50000
    assert cudtw.soft_dtw(A, B, 0) == 4
    assert cudtw.soft_dtw(A, A, divergence=True) == 0
    assert cudtw.signature_kernel([0.0], B) == 1


def test_small_soft_values():
    assert_close(cudtw.soft_dtw(np.zeros(5), np.zeros(5)), -np.log(321))
    assert_close(cudtw.soft_dtw([1.0], B), 6)
    assert_close(cudtw.soft_dtw(A.astype(int), B.astype(int), 0.5), 3.619927392)
    assert_close(cudtw.soft_dtw(A, B, divergence=True), 4.032697135)


def test_padding_gets_no_gradient():
    for tail, options in (([np.nan] * 2, {}), ([np.nan, np.inf], {"x_lengths": 4}), ([7, 1e300], {"x_lengths": [4]})):
        value, grad_x, _ = cudtw.soft_dtw_value_and_grad(np.r_[A, tail], B, **options)
        assert_close(value, 3.053319118)
        assert_same(grad_x, np.r_[cudtw.soft_dtw_value_and_grad(A, B).grad_x, 0, 0])


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 1e-5)])
def test_gak_beyond_the_range_of_a_float(dtype, tolerance):
    x, y = sin(t(500) / 20).astype(dtype), sin(t(500) / 20 + 0.3).astype(dtype)
    assert_close(cudtw.gak(x, y), 0.0795162377, tolerance)
    assert_close(cudtw.gak(x, y, normalize=False, log=True), 857.4129796, tolerance)
    assert_close(cudtw.gak(np.zeros(500, dtype), np.full(500, 3, dtype), log=True), -3398.218299, tolerance)
    with pytest.raises(OverflowError, match="log=True"):
        cudtw.gak(x, y, normalize=False)


def test_signature_kernel_beyond_float32():
    with pytest.raises(OverflowError, match=r"overflows float32.*float64"):
        cudtw.signature_kernel(f(linspace(0, 50, 500)), f(linspace(0, 50, 500)))
    normalized = cudtw.signature_kernel(f(linspace(0, 30, 500)), f(linspace(0, 29, 500)), normalize=True)
    assert_close(normalized, 0.99156, 1e-4)
    x, y = f(linspace(0, 60, 500)), f(linspace(0, 59, 500))
    normalized = cudtw.signature_kernel(x, y, normalize=True)
    assert normalized.dtype == f
    assert_close(
        normalized, i0e(2 * np.sqrt(60 * 59)) / np.sqrt(i0e(120) * i0e(118)) * np.exp(2 * np.sqrt(3540) - 119), 1e-5
    )
    fixed = cudtw.signature_kernel(x, y, normalize=True, **FIXED)
    assert_close(fixed, signature_reference.kernel(x, y, normalize=True), 1e-5)
    unchecked = cudtw.signature_kernel(x, y / 100, normalize=True, check_finite=False, **FIXED)
    assert_close(unchecked / signature_reference.kernel(x, y / 100, normalize=True), 1, 1e-4)


def test_signature_kernel_of_tiny_steps_and_at_an_offset():
    assert_close(cudtw.signature_kernel(f(linspace(0, 1, 4000)), f(linspace(0, 1, 4000))), 2.279585302, 1e-5)
    line = linspace(0, 1, 5)
    assert_close(cudtw.signature_kernel(line + 1e8, line + 1e8), 2.279585302, 1e-4)
    assert_close(cudtw.signature_kernel(line + 1e8, line + 1e8, **FIXED), 2.280842, 1e-6)
    rbf = cudtw.signature_kernel(line + 1e8, line + 1e8, static_kernel="rbf", **FIXED)
    assert_close(rbf, signature_reference.kernel(line, line, "rbf"))


@pytest.mark.memcheck
def test_one_overflow_among_many_results_is_found(backend):
    X, Y = np.zeros((2, 100, 1), np.float32)
    X[99], Y[98] = 1e19, -1e19
    assert np.isfinite(cudtw.cdist_dtw(X, abs(Y), squared=True)).all()
    with pytest.raises(OverflowError, match=r"at \[99, 98\] overflows float32"):
        cudtw.cdist_dtw(X, Y, squared=True)


def test_an_overflow_is_an_error():
    x = f([0, 1e20, 0])
    for function in (cudtw.dtw, cudtw.soft_dtw, cudtw.soft_dtw_value_and_grad):
        with pytest.raises(OverflowError, match="overflows float32"):
            function(x, f([0, 1]))
        assert np.isfinite(function(x, x)[0] if function is cudtw.soft_dtw_value_and_grad else function(x, x))
    with pytest.raises(OverflowError, match="overflows float32"):
        cudtw.soft_dtw_value_and_grad(np.full(9, 1e19, f), np.zeros(9, f))


@pytest.mark.memcheck
def test_unchecked_nan_spoils_its_own_pair_only():
    X, Y = np.stack(walks(1, [9] * 3)), np.stack(walks(2, [8] * 3))
    bad = X.copy()
    bad[1, 4] = np.nan
    functions = [cudtw.dtw, cudtw.soft_dtw, cudtw.gak, cudtw.signature_kernel]
    results = [(function(bad, Y, check_finite=False), function(X, Y)) for function in functions]
    results.append(
        (cudtw.signature_gram(bad, Y, add_time=True, check_finite=False), cudtw.signature_gram(X, Y, add_time=True))
    )
    for function in (cudtw.soft_dtw_value_and_grad, cudtw.soft_dtw_alignment):
        results += zip(function(bad, Y, check_finite=False), function(X, Y), strict=True)
    for invalid, clean in results:
        assert np.isnan(invalid[1]).all()
        assert_close(invalid[::2], clean[::2])
    assert np.isnan(cudtw.soft_dtw_barycenter(bad, check_finite=False)).all()


def test_itakura_without_a_path_is_refused_for_exactly_those_lengths():
    for n in range(1, 13):
        for m in range(1, 13):
            x, y = walks(3, (n, m))
            expected = reference.dtw(x, y, itakura_max_slope=1.7)
            if np.isfinite(expected):
                assert_close(cudtw.dtw(x, y, itakura_max_slope=1.7), expected)
            else:
                with pytest.raises(ValueError, match=f"itakura_max_slope=1.7 leaves no path .* {n} and {m}"):
                    cudtw.dtw(x, y, itakura_max_slope=1.7)


def test_itakura_without_a_path_amid_other_pairs():
    """The most unequal pairs have paths, so only the sweep can find the one that has none."""
    X, Y = walks(4, (60, 2, 30)), walks(5, (30, 3, 60))
    for function in (cudtw.dtw, cudtw.soft_dtw_value_and_grad):
        with pytest.raises(ValueError, match="lengths 2 and 3"):
            function(X, Y, itakura_max_slope=3)
    value, grad_x, _ = cudtw.soft_dtw_value_and_grad(X, Y, itakura_max_slope=3, check_finite=False)
    assert value[1] == np.inf and not grad_x[1].any() and np.isfinite(value[::2]).all()
