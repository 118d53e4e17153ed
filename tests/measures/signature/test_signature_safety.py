"""Coarse grids and overflow: a fixed scheme is right, or says why it is not."""

import numpy as np
import pytest

import cudtw

from ...reference import signature as reference
from ...support import FIXED, ON_ANY_GRID, assert_all_close, assert_close, relative_error, walks
from .test_signature import RBF

UP, DOWN, BESSEL = np.array([[0.0], [5]]), np.array([[0.0], [-5]]), -0.2459357645


def line(size, points=500, dtype=np.float32):
    return np.linspace(0, size, points, dtype=dtype)[:, None]


def warning_of(function, *arguments, **options):
    with pytest.warns(cudtw.CoarseGridWarning, match="Use the default solver") as caught:
        function(*arguments, **FIXED | options)
    (warning,) = caught
    assert warning.filename == __file__ and "dyadic_order=" not in str(warning.message)
    return str(warning.message)


def advice(*paths, **options):
    """The order that the scheme needs, if it warns."""
    torch, check = pytest.importorskip("torch"), pytest.importorskip("cudtw.torch").check_signature_grid
    warning_of(cudtw.signature_kernel, *paths, **options)
    with pytest.warns(cudtw.CoarseGridWarning):
        return check(*(torch.tensor(path)[None] for path in paths), **FIXED | options)


@pytest.mark.parametrize("options", [{}, {"dyadic_order": (2, 0)}, {"solver": "polynomial", "degree": 3}], ids=str)
def test_the_named_order_is_enough(backend, options):
    order = advice(UP, DOWN, **options)
    assert_close(cudtw.signature_kernel(UP, DOWN, **options | {"dyadic_order": order}), BESSEL, 5e-3)


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (cudtw.signature_gram, ([UP / 9, UP],)),
        (cudtw.signature_kernel_value_and_grad, (UP, DOWN)),
        (cudtw.signature_gram_vjp, ([UP], [DOWN], [[1]])),
        (cudtw.signature_kernel_from_gram, (UP @ DOWN.T,)),
        (cudtw.signature_kernel_from_gram_value_and_grad, (UP @ DOWN.T,)),
        (cudtw.signature_mmd2, ([UP / 99] * 2, [DOWN] * 2)),
        (cudtw.signature_score, ([UP] * 2, [DOWN / 99])),
        (cudtw.signature_two_sample_test, ([UP] * 2, [DOWN] * 2)),
    ],
)
def test_each_function_warns_once(device, function, arguments):
    warning_of(function, *arguments)
    function(*arguments, dyadic_order=5)
    function(*arguments, check_finite=False, **FIXED)
    function(*arguments)


def test_each_grid_of_the_higher_order_kernel_is_named():
    function, X = cudtw.higher_order_signature_gram, [UP, DOWN]
    assert warning_of(function, X, outer_dyadic_order=3).startswith("The grid")
    assert warning_of(function, X, dyadic_order=5).startswith("The outer grid")
    assert warning_of(function, X, dyadic_order=None, outer_dyadic_order=0).startswith("The outer grid")


def test_errors_add_up_along_a_long_path():
    (x,) = walks(0, [400])
    x *= 0.7 / np.abs(np.diff(x, axis=0)).max()
    exact, order = cudtw.signature_kernel(x, x, solver="polynomial"), advice(x, x)
    assert abs(cudtw.signature_kernel(x, x, check_finite=False, **FIXED) / exact - 1) > 1
    assert abs(cudtw.signature_kernel(x, x, dyadic_order=order) / exact - 1) < 0.1


def test_what_does_not_warn(backend):
    X = walks(0, (129, 60), 2)
    cudtw.signature_gram(X, **FIXED)
    cudtw.signature_gram([np.vstack([X[0], [[99, 99]]]), X[1] + 99], x_lengths=[129, 60], **FIXED)
    cudtw.signature_kernel([UP, UP / 99], [UP / 99, UP], **FIXED)
    cudtw.signature_kernel(UP, DOWN, solver="truncated")
    cudtw.signature_kernel(UP, DOWN, static_kernel="rbf", dyadic_order=1)
    cudtw.signature_kernel_from_gram(np.stack([np.zeros((2, 2)), np.diag([0, 99])]), lengths=[(2, 2), (2, 1)], **FIXED)
    cudtw.SignatureGram(static_kernel="linear", standardize=False, **FIXED).fit_transform([UP, DOWN])


@pytest.mark.parametrize(("size", "dtype"), [(50, np.float32), (400, np.float64)])
@ON_ANY_GRID
def test_a_raw_overflow_is_an_error(backend, size, dtype):
    x = line(size, 600, dtype)
    for function in (cudtw.signature_kernel, cudtw.signature_kernel_value_and_grad):
        with pytest.raises(OverflowError, match=f"overflows {x.dtype}.*normalize"):
            function(x, x, **FIXED)


@pytest.mark.memcheck
@pytest.mark.parametrize("check_finite", [True, False])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-4), (np.float64, 1e-10)])
@ON_ANY_GRID
def test_normalised_lines_beyond_float64(backend, dtype, tolerance, check_finite):
    """The raw kernels are near 1e340, which long double holds."""
    X, options = (
        [line(400, dtype=dtype), line(390, dtype=dtype)],
        {"normalize": True, "check_finite": check_finite, **FIXED},
    )
    expected = beyond_float64(*X) / np.sqrt(beyond_float64(X[0], X[0])) / np.sqrt(beyond_float64(X[1], X[1]))
    assert 0.9 < expected < 0.95
    assert_close(cudtw.signature_gram(X, **options), [[1, expected], [expected, 1]], tolerance)


def beyond_float64(x, y):
    if np.finfo(np.longdouble).maxexp <= 1024:
        pytest.skip("needs a long double with a wide exponent")
    z = np.diff(x.astype(np.longdouble), axis=0) @ np.diff(y.astype(np.longdouble), axis=0).T
    K = np.ones((len(x), len(y)), np.longdouble)
    for diagonal in range(len(x) + len(y) - 3):
        i = np.arange(max(diagonal - len(y) + 2, 0), min(diagonal + 1, len(x) - 1))
        j, own = diagonal - i, z[i, diagonal - i]
        K[i + 1, j + 1] = (1 + own / 2 + own**2 / 12) * (K[i + 1, j] + K[i, j + 1]) - (1 - own**2 / 12) * K[i, j]
    return K[-1, -1]


@pytest.mark.parametrize("options", [{"solver": "polynomial", "degree": 3}, {"solver": "truncated"}], ids=str)
@ON_ANY_GRID
def test_other_solvers_normalise_beyond_float32(backend, options):
    size = 1e7 if options["solver"] == "truncated" else 60
    X = [np.hstack([line(size, 80), line(slope * size, 80)]) for slope in (0.1, 0.2)]
    assert reference.kernel(X[0], X[0], **options) > 1e39
    assert_close(cudtw.signature_gram(X, normalize=True, **options), reference.gram(X, normalize=True, **options), 1e-4)


@pytest.mark.memcheck
@pytest.mark.parametrize("options", [FIXED, FIXED | RBF | {"rbf_scale": 0.3}], ids=str)
@ON_ANY_GRID
def test_normalised_gradients_beyond_float32(backend, options):
    x, y = (np.hstack([line(60, 300), np.sin(line(size, 300))]) for size in (9, 9.1))
    assert reference.kernel(x, y, **options) > 1e39
    expected = reference.derivatives(x, y, normalize=True, **options)
    double = cudtw.signature_kernel_value_and_grad(x, y, normalize=True, dtype="f8", **options)
    assert_all_close(double, expected[:3])
    for part, right in zip(
        cudtw.signature_kernel_value_and_grad(x, y, normalize=True, **options), expected, strict=False
    ):
        assert relative_error(part, right) < 1e-3


@ON_ANY_GRID
def test_a_kernel_with_itself_that_is_not_positive(backend):
    x, options = np.array([0.0, 3, 0, 3, 0]), {"stencil": "midpoint"}
    assert reference.kernel(x, x, **options) < 0
    for function in (cudtw.signature_kernel, cudtw.signature_kernel_value_and_grad):
        with pytest.raises(FloatingPointError, match="Use the default solver"):
            function(x, x, normalize=True, **options)


@pytest.mark.parametrize(
    "options", [FIXED, {"normalize": True, "basepoint": True, "dyadic_order": (2, 1), **RBF}], ids=str
)
def test_unchecked_nan_spoils_its_own_pairs_only(backend, options):
    X, Y = walks(1, (9, 7, 8), 2), walks(2, (5, 6, 7), 2)
    expected = reference.derivatives(X[0], Y[0], **options)
    X[1][3, 0] = np.nan
    result = cudtw.signature_kernel_value_and_grad(X, Y, check_finite=False, **options)
    assert_all_close([part[0] for part in result], expected[:3])
    assert all(np.isnan(part[1]).all() for part in result)
    grad_X, grad_Y = cudtw.signature_gram_vjp(X, Y, np.diag([1, 1, 0]), check_finite=False, **options)
    assert_all_close((grad_X[0], grad_Y[0]), expected[1:3])
    assert np.isnan(grad_Y[1]).all() and not grad_Y[2].any()
    assert np.isnan(cudtw.signature_two_sample_test(X, Y, check_finite=False)).all()
    assert np.isnan(cudtw.higher_order_signature_gram(X, Y, check_finite=False)).all()
