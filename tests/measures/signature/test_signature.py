"""The fixed schemes of the signature kernel, and their exact gradients, against the reference on every back end."""

import numpy as np
import pytest
from sklearn.gaussian_process.kernels import Matern

import cudtw

from ...contracts.test_memory import least_budget
from ...reference import exact_signature
from ...reference import signature as reference
from ...support import FIXED, ON_ANY_GRID, assert_all_close, assert_close, assert_same, padded, relative_error, walks

pytestmark = ON_ANY_GRID
# On both sides of the edges of lanes, strips and tiles.
X_LENGTHS, Y_LENGTHS = (34, 1, 9, 70, 2, 33), (65, 12, 1, 32, 41, 2)
RBF = {"static_kernel": "rbf", "rbf_scale": 0.7}
EVERY_TRANSFORM = {"lead_lag": True, "add_time": True, "end_time": 0.5, "basepoint": True}
SOLVERS = [
    {"stencil": "naive", "dyadic_order": (0, 2)},
    {"stencil": "midpoint", "dyadic_order": (3, 0), **RBF},
    {"solver": "polynomial", "degree": 3},
    {"solver": "polynomial", "degree": 8, "dyadic_order": (1, 0), **RBF},
    {"solver": "truncated", "normalize": True},
    {"solver": "truncated", "depth": 5, "order": 1, **RBF},
    {"solver": "truncated", "order": 2, "normalize": "levels", **RBF},
]
GRADIENTS = [
    FIXED,
    FIXED | RBF,
    {"dyadic_order": (1, 2), "normalize": True, **EVERY_TRANSFORM},
    {"dyadic_order": (2, 1), "normalize": True, "basepoint": True, **RBF},
    {"stencil": "naive", "add_time": True},
    {"stencil": "midpoint", "lead_lag": True, **RBF},
]


def assert_derivatives_match(X, Y, tolerance=1e-9, memory_budget=None, **options):
    result = cudtw.signature_kernel_value_and_grad(X, Y, wrt=["rbf_scale"], memory_budget=memory_budget, **options)
    for x, y, *actual in zip(X, Y, *result, result.parameter_grads["rbf_scale"], strict=True):
        assert_all_close(actual, reference.derivatives(x, y, **options), tolerance)
    return result


@pytest.mark.memcheck
@pytest.mark.parametrize("options", SOLVERS, ids=str)
def test_solvers(backend, options):
    X = walks(1, X_LENGTHS[:4], 2)
    square = cudtw.signature_gram(padded(X), **options)
    assert_close(square, reference.gram(X, **options))
    assert_same(square, square.T)
    assert_close(cudtw.signature_gram(X, X[::-1], **options), reference.gram(X, X[::-1], **options))
    assert_close(cudtw.signature_kernel(X[0], X, **options), reference.gram(X[:1], X, **options)[0])


def test_the_truncated_kernel_is_the_inner_product_of_signatures(backend):
    def signature(path):
        levels = [np.ones(1), *(np.zeros(2**n) for n in range(1, 5))]
        for step in np.diff(path, axis=0):
            powers = [np.ones(1)]
            for n in range(1, 5):
                powers.append(np.kron(powers[-1], step) / n)
            levels = [sum(np.kron(levels[k], powers[n - k]) for k in range(n + 1)) for n in range(5)]
        return np.concatenate(levels)

    X = [3 * path for path in walks(2, (5, 9, 30), 2)]
    features = np.stack([signature(path) for path in X])
    assert_close(cudtw.signature_gram(X, solver="truncated", depth=4), features @ features.T)


@pytest.mark.parametrize(("channels", "levels_left"), [(1, 1), (2, 4)])
@pytest.mark.parametrize("options", [{}, RBF], ids=str)
def test_a_level_that_is_only_rounding_counts_as_0(backend, channels, levels_left, options):
    """A closed loop has no first level, and on a line, with the linear kernel, none after it."""
    loops = np.random.default_rng(0).standard_normal((12, 20, channels))
    loops[:, -1] = loops[:, 0]
    options = {"solver": "truncated", "normalize": "levels", **options}
    gram = cudtw.signature_gram(loops, **options)
    assert_close(gram.diagonal(), np.full(12, (4 if "rbf_scale" in options else levels_left) / 5))
    assert_close(cudtw.signature_gram(loops + 1, loops + 1, **options), gram)
    assert np.linalg.eigvalsh(gram).min() > -1e-9


def test_levels_are_normalised_a_block_at_a_time(backend, monkeypatch):
    monkeypatch.setattr("cudtw._measures.signature.values._BLOCK_VALUES", 20)
    X = walks(1, X_LENGTHS[:5], 2)
    for Y in (None, X[:3]):
        assert_close(cudtw.signature_gram(X, Y, **SOLVERS[-1]), reference.gram(X, Y, **SOLVERS[-1]))


@pytest.mark.memcheck
@pytest.mark.parametrize("options", GRADIENTS, ids=str)
def test_gradients(backend, options):
    assert_derivatives_match(walks(1, X_LENGTHS, 2), walks(2, Y_LENGTHS, 2), **options)


@pytest.mark.memcheck
@pytest.mark.parametrize("options", GRADIENTS[:2], ids=str)
def test_wide_paths(backend, options):
    X, Y = walks(3, X_LENGTHS, 35), walks(4, Y_LENGTHS, 35)
    assert_close(cudtw.signature_gram(X, Y, **options), reference.gram(X, Y, **options))
    assert_derivatives_match(X, Y, **options)


@pytest.mark.memcheck
@pytest.mark.parametrize(
    ("lanes", "columns", "schedule", "channels", "options"),
    [
        (4, 2, "in_turn", 2, {"dyadic_order": (0, 4)}),
        (4, 8, "in_turn", 2, {"dyadic_order": (1, 5), "normalize": True, **RBF}),
        (8, 4, "in_turn", 2, {"dyadic_order": 1, **RBF}),
        (32, 2, "pipeline", 2, {"dyadic_order": (2, 7), "normalize": True}),
        (32, 4, "pipeline", 2, {"dyadic_order": (3, 1), **RBF}),
        (32, 2, "pipeline", 9, {"dyadic_order": (1, 2), **RBF}),
        (32, 4, "pipeline", 9, {"dyadic_order": (2, 0)}),
    ],
    ids=str,
)
def test_gradients_in_every_shape_and_any_budget(force_shape, lanes, columns, schedule, channels, options):
    """A segment may span lanes and strips. The least budget takes checkpoints, and panels for wide paths."""
    force_shape(lanes, columns, schedule)
    shrink = 8 if options["dyadic_order"] in ((1, 5), (2, 7)) else 1
    X, Y = walks(5, (150 // shrink, 3, 1, 40 // shrink), channels), walks(6, (140 // shrink, 2, 5, 1), channels)
    ample = assert_derivatives_match(X, Y, **options)
    budget = least_budget(X, Y, function=cudtw.signature_kernel_value_and_grad, **options)
    tight = assert_derivatives_match(X, Y, memory_budget=budget, **options)
    assert_all_close([*tight.grad_x, *tight.grad_y], [*ample.grad_x, *ample.grad_y], 0)


@pytest.mark.memcheck
@pytest.mark.parametrize("options", GRADIENTS[:4], ids=str)
@pytest.mark.parametrize("is_square", [False, True])
def test_all_pairs_gradients(backend, options, is_square):
    X, Y = walks(7, (9, 1, 14, 6, 11), 2), None if is_square else walks(8, (12, 5, 2), 2)
    cotangent = np.random.default_rng(0).standard_normal((5, len(Y or X)))
    grad_X, grad_Y, in_scale = reference.gram_vjp(X, Y, cotangent, **options)
    least = least_budget(X, Y, cotangent, function=cudtw.signature_gram_vjp, **options)
    for budget in (None, least, least + 40_000):
        result = cudtw.signature_gram_vjp(padded(X), Y, cotangent, wrt=["rbf_scale"], memory_budget=budget, **options)
        assert_close(result.grad_X, padded(grad_X, 0))
        assert_all_close(result.grad_Y or [], grad_Y or [])
        assert_close(result.parameter_grads["rbf_scale"], in_scale)


def test_a_square_gradient_sweeps_one_triangle(emulated):
    cudtw.signature_gram_vjp(np.zeros((6, 3, 2)), None, np.ones((6, 6)), **FIXED)
    assert [arguments.pair_count for name, arguments in emulated.launches if "Goursat" in name] == [21]


def test_one_path_against_a_batch(backend):
    x, Y = padded(walks(9, [7], 2), extra=2)[0], walks(10, (5, 12, 1), 2)
    (grad_x,), grad_Y, _ = reference.gram_vjp([x[:7]], Y, np.ones((1, 3)), **GRADIENTS[3])
    result = cudtw.signature_kernel_value_and_grad(x, Y, **GRADIENTS[3])
    assert_close(result.value, reference.gram([x[:7]], Y, **GRADIENTS[3])[0])
    assert_all_close([result.grad_x, *result.grad_y], [padded([grad_x], 0, 2)[0], *grad_Y])
    assert result.parameter_grads == {}


@pytest.mark.memcheck
@pytest.mark.parametrize("options", [FIXED, {"dyadic_order": (1, 3), "stencil": "naive"}], ids=str)
def test_a_static_kernel_of_ones_own(backend, options):
    pairs = zip(walks(11, X_LENGTHS), walks(12, Y_LENGTHS), strict=True)
    grams, batch = [np.exp(-abs(x - y.T)) for x, y in pairs], np.full((6, 71, 66), np.nan)
    expected_grad = np.zeros_like(batch)
    for gram, room, grad in zip(grams, batch, expected_grad, strict=True):
        room[: len(gram), : gram.shape[1]] = gram
        grad[: len(gram), : gram.shape[1]] = reference.from_gram_gradient(gram, **options)[1]
    lengths, expected = [gram.shape for gram in grams], [reference.from_gram(gram, **options) for gram in grams]
    assert_close(cudtw.signature_kernel_from_gram(batch, lengths=lengths, **options), expected)
    result = cudtw.signature_kernel_from_gram_value_and_grad(batch, lengths=lengths, **options)
    assert_all_close(result[:2], (expected, expected_grad))


def test_a_static_kernel_must_be_finite(backend):
    with pytest.raises(ValueError, match=r"static_gram\[1\] contains NaN or inf"):
        cudtw.signature_kernel_from_gram([[[0, 1]], [[0, np.inf]]])
    values = cudtw.signature_kernel_from_gram([[[0, 1]], [[0, np.inf]]], check_finite=False)
    assert values[0] == 1 and np.isnan(values[1])


@pytest.mark.parametrize(
    "options", [*GRADIENTS[:2], GRADIENTS[1] | {"rbf_scale": 100.0}, SOLVERS[2], {"solver": "truncated"}], ids=str
)
def test_float32_at_length_4000(device, options):
    line = np.linspace(0, 1, 4000)[:, None]
    # Along the last two, a row's rise is below the rounding of the kernel.
    smooth = [np.sin(line * [1, 2, 3]), line * [0.6, 0.5, 0.4], line * [0.015, 0, 0], line * [0, 0.05, 0]]
    X = np.stack([*walks(13, [4000] * 3, 3), *smooth]).astype(np.float32)
    single, double = (cudtw.signature_gram(X, dtype=dtype, **options) for dtype in (np.float32, np.float64))
    assert_close(single, double, 1e-5)


@pytest.mark.parametrize("options", [FIXED, SOLVERS[2]], ids=str)
def test_rises_below_the_rounding_of_the_kernel_add_up(backend, options):
    x, y = np.linspace(0, 0.015, 4000, dtype=np.float32), np.linspace(0, 0.015, 9, dtype=np.float32)
    assert_close(cudtw.signature_kernel(x, y, **options), 1.000225, 2e-7)


@pytest.mark.parametrize("options", GRADIENTS[:2], ids=str)
def test_float32_gradients_at_length_4000(device, options):
    """Of the straight lines, a cell's increment is below the rounding of 1."""
    line = np.linspace(0, 1, 4000)[:, None]
    X, Y = (np.stack([*walks(seed, [4000] * 2, 3), line * [0.6, 0.5, 0.4]]).astype(np.float32) for seed in (14, 15))
    single, double = (cudtw.signature_kernel_value_and_grad(X, Y, dtype=dtype, **options) for dtype in ("f4", "f8"))
    assert_close(single.value, double.value, 1e-5)
    for part, right in zip([*single.grad_x, *single.grad_y], [*double.grad_x, *double.grad_y], strict=True):
        # A point's gradient is the difference of two steps', which magnifies their rounding.
        assert relative_error(part.cumsum(axis=0, dtype=float), right.cumsum(axis=0)) < 2e-5
        assert relative_error(part, right) < 1e-3


@pytest.mark.memcheck
@pytest.mark.parametrize(
    "options",
    [
        SOLVERS[2] | {"normalize": True},
        *SOLVERS[3:],
        {"solver": "truncated", "depth": 1},
        {"solver": "truncated", "depth": 6, "order": 3, "dyadic_order": (1, 0), **EVERY_TRANSFORM},
        {"static_kernel": "matern32", "rbf_scale": 0.7, "normalize": True, **FIXED},
        {"static_kernel": "matern52", "rbf_scale": 0.7, **FIXED},
    ],
    ids=str,
)
def test_gradients_against_differences(backend, options):
    (X, dX), (Y, dY) = (
        [walks(seed + k, lengths, 2) for k in (0, 9)] for seed, lengths in enumerate(((12, 1, 5), (35, 4, 2)))
    )
    result = cudtw.signature_kernel_value_and_grad(X, Y, wrt=["rbf_scale"], **options)
    for x, y, dx, dy, value, in_x, in_y, in_scale in zip(
        X, Y, dX, dY, *result, result.parameter_grads["rbf_scale"], strict=True
    ):
        ahead, here, behind = (
            reference.kernel(x + h * dx, y + h * dy, **options | {"rbf_scale": 0.7 + h}) for h in (1e-6, 0, -1e-6)
        )
        assert_close(value, here)
        assert_close(np.vdot(in_x, dx) + np.vdot(in_y, dy) + in_scale, (ahead - behind) / 2e-6, 1e-7)


@pytest.mark.parametrize("is_square", [False, True])
@pytest.mark.parametrize("normalize", [False, True, "levels"])
def test_all_pairs_gradients_of_the_truncated_kernel(backend, normalize, is_square):
    """A path of one point has no levels."""
    X, Y = walks(7, (9, 1, 6), 2), None if is_square else walks(8, (12, 2), 2)
    options, weights = {"solver": "truncated", "normalize": normalize}, np.arange(9.0).reshape(3, 3)[:, : len(Y or X)]
    moves = walks(9, (9, 1, 6), 2)
    ahead, behind = (
        np.vdot(weights, reference.gram([x + h * dx for x, dx in zip(X, moves, strict=True)], Y, **options))
        for h in (1e-6, -1e-6)
    )
    found = cudtw.signature_gram_vjp(X, Y, weights, **options).grad_X
    assert_close(sum(map(np.vdot, found, moves)), (ahead - behind) / 2e-6, 1e-7)


def test_the_gradient_of_two_levels_in_a_given_kernel(backend):
    """With one increment r, the kernel is 1 + r + r^2 / 4."""
    value, grad = cudtw.signature_kernel_from_gram_value_and_grad(np.diag([0, 3.0]), solver="truncated", depth=2)[:2]
    assert_all_close([value, grad], [6.25, 2.5 * np.array([[1, -1], [-1, 1]])])


@pytest.mark.parametrize(("name", "order"), [("matern32", 1.5), ("matern52", 2.5)])
def test_the_matern_kernels_are_scikit_learns(backend, name, order):
    (x, y), static = walks(10, (30, 21), 2), Matern(np.sqrt(0.7 / 2), nu=order)
    options = {"static_kernel": name, "rbf_scale": 0.7}
    assert_close(cudtw.signature_kernel(x, y, **options, **FIXED), reference.from_gram(static(x, y)))
    assert_close(
        cudtw.signature_kernel(x, y, dtype="f4", **options), float(exact_signature.from_gram(static(x, y))), 1e-4
    )
    far = cudtw.signature_kernel_value_and_grad(x, y + 1e200, wrt=["rbf_scale"], **options, **FIXED)
    assert far.value == 1 and not far.grad_x.any() and far.parameter_grads["rbf_scale"] == 0


@pytest.mark.parametrize("named", [FIXED, {"stencil": "second"}, {"solver": "finite_difference"}], ids=str)
def test_naming_the_scheme_selects_it(named):
    assert cudtw.signature_kernel([0, 1], [0, 1], **named) == 2.25
    X, Y = walks(1, (4, 5, 6)), walks(2, (5, 3))
    assert_close(cudtw.signature_mmd2(X, Y, **named), reference.mmd2(X, Y))
    assert_close(cudtw.higher_order_signature_gram(X, **named), reference.higher_order_gram(X))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"solver": "auto", "dyadic_order": 0}, "dyadic_order is an option of solver='finite_difference'"),
        ({"solver": "auto", "stencil": "second"}, "stencil is an option of solver='finite_difference'"),
        ({"dyadic_order": 1, "rtol": 1e-6}, "rtol is an option of solver='auto'"),
        ({"rtol": 1e-7, "dtype": "float32"}, "rtol must be at least 1e-06 for float32"),
        ({"degree": 4}, "degree is an option of solver='polynomial'"),
        ({"solver": "polynomial", "depth": 4}, "depth is an option of solver='truncated'"),
        ({"solver": "truncated", "stencil": "naive"}, "stencil is an option of solver='finite_difference'"),
        ({"solver": "polynomial", "degree": 33}, "degree must be at most 32"),
        ({"solver": "polynomial", "degree": 0}, "degree must be at least 1"),
        ({"solver": "truncated", "depth": 13}, "depth times order must be at most 144"),
        ({"solver": "truncated", "order": 1.5}, "order must be a whole number"),
        ({"dyadic_order": (1, 2, 3)}, "dyadic_order must be one whole number, or one for each"),
        ({"dyadic_order": (1, -1)}, "dyadic_order must be at least 0"),
        ({"normalize": "level"}, "normalize must be 'levels'"),
    ],
    ids=str,
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        cudtw.signature_kernel([0, 1], [0, 1], **options)
