"""The default solver against exact kernels: a value is within its tolerance, or refused."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import i0, i0e, j0

import cudtw
from cudtw._measures.signature import values as signature_values

from ...contracts.test_memory import least_budget
from ...reference import exact_signature as exact
from ...support import ROOT, assert_all_close, assert_close, assert_same, dataset, padded, walks
from .test_signature import EVERY_TRANSFORM, RBF
from .test_signature_cancellation import out_and_back

REAL = json.loads((ROOT / "tests" / "cases" / "signature_accuracy.json").read_text())
each_real_pair = pytest.mark.parametrize("case", REAL, ids=lambda case: f"{case['data']} {case['x']} {case['options']}")
# With themselves, these need each rung in turn; and the last is a single point.
LADDER = [size * path for size, path in zip((0.3, 1, 5, 15, 1), walks(3, (12, 7, 4, 2, 1), 2), strict=True)]


def one_channel(product):
    """The linear kernel, from the product of the two total increments."""
    root = 2 * np.sqrt(abs(product))
    return np.where(product >= 0, i0(root), j0(root))


def real_pair(case):
    X = dataset(case["data"])[0]
    return [path[~np.isnan(path[:, 0])] for path in (X[case["x"]], X[case["y"]])]


def swept(gpu):
    """Each rule that was launched, with the most pairs that it could have."""
    return [
        (name.split("<", 1)[1].split(", Linear")[0], job.pair_count) for name, job in gpu.launches if "Incr" in name
    ]


def assert_near(actual, expected, tolerance):
    """In each entry, relative to the largest."""
    assert abs(actual - expected).max() <= tolerance * max(abs(expected).max(), 1)


@each_real_pair
def test_the_exact_reference_has_the_stored_values(case):
    assert_close(exact.kernel(*real_pair(case), **case["options"]), case["value"], 1e-8)


@each_real_pair
def test_real_series(device, case):
    x, y = real_pair(case)
    value, grad_x, _ = cudtw.signature_kernel_value_and_grad(x, y, **case["options"])
    assert value.dtype == grad_x.dtype == np.float32
    assert_close(value, case["value"], 1e-4)
    assert_same(cudtw.signature_kernel(x, y, **case["options"]), value)
    slope = np.vdot(grad_x.astype(float), np.sin(np.arange(x.size) / 7))
    assert abs(slope - case["slope"]) <= 1e-4 * max(1, abs(case["value"]), abs(case["slope"]))


@pytest.mark.parametrize("name", ["Trace", "GunPoint", "ArrowHead", "OSULeaf"])
def test_z_scored_series_have_the_closed_form(device, name):
    X = dataset(name)[0][:12]
    ends = X[:, -1, 0].astype(float) - X[:, 0, 0]
    assert_close(cudtw.signature_gram(X), one_channel(np.outer(ends, ends)), 1e-4)


@pytest.mark.parametrize("points", [2, 3, 33])
def test_long_steps(backend, points):
    ends = np.array([22, 22, 5, 100, 300, 1e-3]), np.array([22, -22, -5, 90, -2, 1e3])
    x, y = (np.linspace(0, each, points).T[..., None] for each in ends)
    assert_close(cudtw.signature_kernel(x, y), one_channel(ends[0] * ends[1]), 1e-4)
    assert_close(
        cudtw.signature_kernel_from_gram((x @ y.transpose(0, 2, 1))[:4]), one_channel(ends[0] * ends[1])[:4], 1e-4
    )


def test_one_jump_in_a_long_path(device):
    (x,) = walks(0, [400])
    x[200:] += 60
    assert_close(cudtw.signature_kernel(x, x), one_channel((x[-1, 0] - x[0, 0]) ** 2), 1e-4)


@pytest.mark.parametrize("points", [2, 500])
def test_normalised_lines_beyond_float64(device, points):
    x, y = np.linspace(0, [400, 390], points, dtype=np.float32).T
    root = np.sqrt(400 * 390)
    expected = i0e(2 * root) / np.sqrt(i0e(800) * i0e(780)) * np.exp(2 * root - 790)
    assert_close(cudtw.signature_gram([x, y], normalize=True), [[1, expected], [expected, 1]], 1e-4)


def test_it_is_the_inner_product_of_signatures(backend):
    def signature(path, depth=17):
        levels = [np.ones(1), *(np.zeros(2**n) for n in range(1, depth + 1))]
        for step in np.diff(path, axis=0):
            for n in range(depth, 0, -1):
                term = levels[0]
                for k in range(1, n + 1):
                    term = np.kron(term, step) / (n - k + 1) + levels[k]
                levels[n] = term
        return np.concatenate(levels)

    X = walks(2, (5, 9, 3), 2)
    features = np.stack([signature(path) for path in X])
    for rtol in (1e-2, 1e-4, 1e-10):
        assert_close(cudtw.signature_gram(X, rtol=rtol), features @ features.T, rtol)


@pytest.mark.parametrize("kind", exact.KINDS)
@settings(max_examples=10)
@given(st.integers(0, 2**32), st.sampled_from([("f4", 1e-4), ("f4", 1e-6), ("f8", 1e-2), ("f8", 1e-10)]), st.booleans())
def test_no_entry_is_silently_outside_the_tolerance(device, kind, seed, setting, normalize):
    X, Y, options = exact.hard_pairs(seed, kind, 12, longest=24)
    (dtype, rtol), options = setting, options | {"normalize": normalize}
    X, Y = ([path.astype(dtype) for path in paths] for paths in (X, Y))
    found = cudtw.signature_kernel(X, Y, rtol=rtol, check_finite=False, **options)
    given_pairs = np.flatnonzero(np.isfinite(found))
    assert len(given_pairs) >= 4
    assert_close(found[given_pairs], [float(exact.kernel(X[k], Y[k], **options)) for k in given_pairs], rtol)


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (
            out_and_back(9, 20, 30),
            np.linspace(0, -9, 25)[:, None],
        ),  # the kernel stays within 1, but errors grow
        (np.random.default_rng(0).normal(0, 0.5, (40, 3)), -np.random.default_rng(0).normal(0, 0.5, (40, 3))),
        (np.linspace(0, [300.1, 700.3], 9), np.linspace(0, [-700.3, 300.102], 7)),  # each increment cancels
    ],
    ids=["a return against a line", "mirror images", "long and nearly orthogonal"],
)
def test_errors_that_the_kernel_does_not_show(backend, x, y):
    x, y = x.astype(np.float32), y.astype(np.float32)
    assert_close(cudtw.signature_kernel(x, y), float(exact.kernel(x, y)), 1e-4)


@pytest.mark.parametrize(("seed", "kind"), [(160, "turning"), (195, "turning"), (196, "smooth")])
def test_rounding_counts_where_the_sizes_of_its_sources_cancel(device, seed, kind):
    """Each batch has a pair of large waves, whose rounding is magnified far from where it arises."""
    X, Y, _ = exact.hard_pairs(seed, kind, 100, longest=40)
    X, Y = ([path.astype(np.float32).astype(float) for path in paths] for paths in (X, Y))
    found = cudtw.signature_kernel(X, Y, rtol=1e-10, check_finite=False)
    ends = np.array([[path[-1, 0] - path[0, 0] for path in paths] for paths in (X, Y)])
    assert np.isfinite(found).sum() > 70
    assert_close(found[np.isfinite(found)], one_channel(ends.prod(axis=0))[np.isfinite(found)], 1e-10)


@pytest.mark.parametrize("size", [1e-25, 1e22])
def test_an_rbf_scale_beyond_float32(backend, size):
    x, y = (size * path for path in walks(1, (9, 12), 2, np.float32))
    options = {"static_kernel": "rbf", "rbf_scale": 9 * size**2}
    assert_close(cudtw.signature_kernel(x, y, **options), float(exact.kernel(x, y, **options)), 1e-4)


def test_a_given_kernel_whose_differences_cancel(backend):
    x, y = walks(1, (9, 12), 2)
    gram = (x @ y.T + 1e4 * np.random.default_rng(0).standard_normal(12)).astype(np.float32)
    assert_close(cudtw.signature_kernel_from_gram(gram), float(exact.from_gram(gram)), 1e-4)


def test_a_long_pair_in_float64_reaches_1e_10(device):
    x, y = walks(4, (4000, 4000))
    assert_close(cudtw.signature_kernel(x, y, rtol=1e-10), one_channel((x[-1] - x[0]) * (y[-1] - y[0]))[0], 1e-10)


@pytest.mark.memcheck
@pytest.mark.parametrize("options", [{}, {"normalize": True, **RBF}], ids=str)
def test_a_value_does_not_depend_on_its_batch_or_on_the_checks(backend, options):
    X = [path.astype(np.float32) for path in LADDER]
    gram = cudtw.signature_gram(X, X, **options)
    assert_close(gram, exact.gram(X, **options), 1e-4)
    assert_same(cudtw.signature_gram(padded(X, extra=40), X, check_finite=False, **options), gram)
    assert_same(cudtw.signature_kernel(X, X[::-1], **options), np.fliplr(gram).diagonal())
    assert_same([cudtw.signature_kernel(x, X[2], **options) for x in X], gram[:, 2])
    square = cudtw.signature_gram(X, **options)
    assert_same(square, square.T)
    assert_close(square, gram, 1e-6)


def test_a_pair_pays_for_the_rungs_that_it_needs(emulated):
    X = [path.astype(np.float32) for path in LADDER]
    cudtw.signature_kernel(X[0], X[0])
    assert swept(emulated) == [("Estimated<Legendre<float>>", 1)]
    emulated.launches.clear()
    cudtw.signature_kernel(X, X)
    assert [count for _, count in swept(emulated)] == [5, 1, 3, 2, 1]  # two pairs fail by more than float32's rounding


def test_an_unchecked_call_chooses_on_the_device(emulated):
    cudtw.signature_gram_vjp(LADDER, None, np.ones((5, 5)), check_finite=False)
    assert emulated.waits == 0 and [count for _, count in swept(emulated)] == [15] * 8


@pytest.mark.memcheck
@pytest.mark.parametrize(("lanes", "schedule"), [(16, "in_turn"), (32, "pipeline")])
def test_selected_pairs_in_each_schedule_and_any_budget(force_shape, lanes, schedule):
    force_shape(lanes, 2, schedule)
    X, weights = [*LADDER, *walks(5, [70], 2)], np.random.default_rng(0).standard_normal((6, 6))
    weights /= np.maximum(abs(exact.gram(X)), 1)
    expected = cudtw.signature_gram_vjp(X, X, weights, device="cpu")
    least = least_budget(X, X, weights, function=cudtw.signature_gram_vjp)
    for options in ({}, {"check_finite": False}, {"memory_budget": least}):
        found = cudtw.signature_gram_vjp(X, X, weights, **options)
        assert_all_close([*found.grad_X, *found.grad_Y], [*expected.grad_X, *expected.grad_Y])


def test_an_unchecked_gradient_needs_no_room_for_rungs_that_it_does_not_use(emulated):
    least = least_budget(LADDER[0], LADDER[0], function=cudtw.signature_kernel_value_and_grad)
    X = [LADDER[0], LADDER[3]]
    with pytest.raises(MemoryError):
        cudtw.signature_kernel_value_and_grad(X, X, memory_budget=least)
    found = cudtw.signature_kernel_value_and_grad(X, X, memory_budget=least, check_finite=False)
    assert_close(found.grad_x[0], cudtw.signature_kernel_value_and_grad(X[0], X[0]).grad_x)
    assert np.isnan(found.value[1]) and np.isnan(found.grad_x[1]).all()


@pytest.mark.memcheck
@pytest.mark.parametrize("options", [{}, {"normalize": True, **EVERY_TRANSFORM}, {"normalize": True, **RBF}], ids=str)
@pytest.mark.parametrize(("dtype", "rtol"), [("f4", 1e-4), ("f8", 1e-8)])
def test_gradients(backend, options, dtype, rtol):
    X = [path.astype(dtype) for path in LADDER]
    Y = [(0.9 * path + 0.1 * other).astype(dtype) for path, other in zip(X, walks(4, map(len, X), 2), strict=True)]
    result = cudtw.signature_kernel_value_and_grad(X, Y, wrt=["rbf_scale"], rtol=rtol, **options)
    for x, y, value, in_x, in_y, in_scale in zip(X, Y, *result, result.parameter_grads["rbf_scale"], strict=True):
        assert_close(value, float(exact.kernel(x, y, **options)), rtol)
        assert_near(in_x, exact.gradient(lambda x, y=y: exact.kernel(x, y, **options), x), rtol)
        assert_near(in_y, exact.gradient(lambda y, x=x: exact.kernel(x, y, **options), y), rtol)
        of_scale = exact.gradient(lambda s, x=x, y=y: exact.kernel(x, y, **options | {"rbf_scale": s}), 0.7)
        assert_near(in_scale, of_scale, rtol)


@pytest.mark.memcheck
@pytest.mark.parametrize("options", [{}, {"normalize": True, **RBF}], ids=str)
@pytest.mark.parametrize("is_square", [False, True])
def test_all_pairs_have_the_gradients_of_their_pairs(backend, options, is_square):
    weights = np.random.default_rng(0).standard_normal((5, 5)) / np.maximum(abs(exact.gram(LADDER, **options)), 1)
    options = {"wrt": ["rbf_scale"], "rtol": 1e-9, **options}
    found = cudtw.signature_gram_vjp(LADDER, None if is_square else LADDER, weights, **options)
    rows, columns = np.indices((5, 5)).reshape(2, -1)
    each = cudtw.signature_kernel_value_and_grad([LADDER[k] for k in rows], [LADDER[k] for k in columns], **options)
    in_x, in_y = (
        [sum(weights.flat[pair] * side[pair] for pair in np.flatnonzero(own == k)) for k in range(5)]
        for side, own in ((each.grad_x, rows), (each.grad_y, columns))
    )
    assert_all_close(found.grad_X, [x + y for x, y in zip(in_x, in_y, strict=True)] if is_square else in_x)
    assert_all_close(found.grad_Y or [], [] if is_square else in_y)
    assert_close(found.parameter_grads["rbf_scale"], weights.ravel() @ each.parameter_grads["rbf_scale"])


@pytest.mark.memcheck
def test_the_gradient_in_a_given_kernel(backend):
    grams = np.stack(
        [size * x @ y.T for size in (0.1, 3, 40, 600) for x, y in [(np.c_[[0, 0.4, 1]], np.c_[[0, 0.7, 0.8, 1]])]]
    )
    for check_finite in (True, False):
        values, gradients, _ = cudtw.signature_kernel_from_gram_value_and_grad(grams, check_finite=check_finite)
        for gram, value, gradient in zip(grams, values, gradients, strict=True):
            assert_close(value, float(exact.from_gram(gram)), 1e-4)
            assert_near(gradient, exact.gradient(exact.from_gram, gram), 1e-4)


@pytest.mark.parametrize("normalize", [False, True])
def test_what_float64_cannot_reach_is_refused(backend, normalize):
    X = [out_and_back(size, 2, 3) for size in (1, 13, 2)]
    message = r"at \[1(, \d)?\] cannot be computed to rtol=0.0001, even in float64.*Scale the paths down"
    for function in (cudtw.signature_kernel, cudtw.signature_kernel_value_and_grad):
        with pytest.raises(ArithmeticError, match=message):
            function(X, X, normalize=normalize)
    values = cudtw.signature_kernel(X, X, normalize=normalize, check_finite=False)
    assert np.isnan(values[1])
    assert_close(values[::2], [1, 1], 1e-4)
    assert_close(cudtw.signature_kernel(X[1] / 2, X[1] / 2, normalize=normalize), 1, 1e-4)
    grad_X, _ = cudtw.signature_gram_vjp(X, X, np.diag([1, 0, 1]), normalize=normalize)
    assert not grad_X[1].any()


def test_a_refusal_names_the_pair_in_the_whole_matrix(small_blocks):
    X = [out_and_back(13 if k == 7 else 0.1, 2, 3) for k in range(9)]
    with pytest.raises(ArithmeticError, match=r"at \[7, 7\]"):
        cudtw.signature_gram(X)
    with pytest.raises(ArithmeticError, match=r"at \[7, 7\] of the first grid"):
        cudtw.higher_order_signature_gram(X)


def test_a_large_matrix_climbs_a_block_at_a_time(monkeypatch):
    model = cudtw.SignatureGram(rbf_scale=2.0)
    expected = model.fit_transform(LADDER), model.transform(LADDER[:3]), cudtw.signature_mmd2(LADDER[:3], LADDER[:3])
    monkeypatch.setattr(signature_values, "_LADDER_PAIRS", 4)
    found = model.fit_transform(LADDER), model.transform(LADDER[:3]), cudtw.signature_mmd2(LADDER[:3], LADDER[:3])
    assert_all_close(found, expected, 1e-12)
