"""MMD, the score, the permutation test and the higher-order kernel."""

import itertools
from functools import partial

import numpy as np
import pytest

import cudtw

from ...contracts.test_memory import least_budget
from ...reference import exact_signature
from ...reference import signature as reference
from ...support import FIXED, ON_ANY_GRID, assert_close, assert_same, padded, walks
from .test_signature import EVERY_TRANSFORM, RBF

X, Y = walks(1, (6, 3, 9, 1, 7), 2), walks(2, (4, 8, 5), 2)
HIGHER = [
    {"regularization": 0.05, **FIXED},
    {
        "regularization": 0.05,
        "centered": True,
        "time_step": 0.2,
        "outer_static_kernel": "linear",
        **FIXED,
        **EVERY_TRANSFORM,
    },
    {"regularization": 0.1, "dyadic_order": (2, 1), "outer_dyadic_order": (0, 1), "normalize": True, **RBF},
    {"regularization": 0.1, "solver": "truncated", "normalize": "levels", "time_step": 0.3, "outer_rbf_scale": 2},
]


def brownian(random, count, volatility=1.0, length=12):
    return volatility * random.standard_normal((count, length, 2)).cumsum(axis=1) / np.sqrt(4 * length)


@pytest.mark.parametrize("unbiased", [False, True])
@ON_ANY_GRID
def test_statistics_of_ragged_samples(backend, unbiased):
    kernel = {"normalize": True, "add_time": True, **RBF}
    for options, gram in ((kernel | FIXED, reference.gram), (kernel | {"rtol": 1e-10}, exact_signature.gram)):
        expected = reference.mmd2(X, Y, unbiased, gram, **kernel)
        assert_close(cudtw.signature_mmd2(padded(X), Y, unbiased=unbiased, **options), expected)
        assert_close(cudtw.signature_two_sample_test(X, Y, unbiased=unbiased, **options).statistic, expected)
        assert_close(cudtw.signature_score(X, Y, **options), reference.score(X, Y, gram, **kernel))


def test_a_huge_diagonal_costs_the_unbiased_statistic_no_digits():
    lines = [np.linspace(0, 30, 500)[:, None] * direction for direction in np.eye(4)]
    assert cudtw.signature_mmd2(lines[:2], lines[2:]) == 0
    assert cudtw.signature_two_sample_test(lines[:2], lines[2:]).statistic == 0


@pytest.mark.parametrize("higher_order", [False, True])
@ON_ANY_GRID
def test_the_p_value_is_that_of_all_splits(higher_order):
    pooled, options = X[:3] + Y, {"higher_order": True, "regularization": 0.1, "time_step": 0.2} if higher_order else {}
    gram = reference.higher_order_gram if higher_order else reference.gram
    kernel = {name: value for name, value in options.items() if name != "higher_order"}
    splits = [
        reference.mmd2([pooled[i] for i in first], [pooled[i] for i in range(6) if i not in first], gram=gram, **kernel)
        for first in itertools.combinations(range(6), 3)
    ]
    result = cudtw.signature_two_sample_test(X[:3], Y, n_permutations=600, random_state=0, **FIXED, **options)
    assert_close(result.statistic, splits[0])
    assert_close(result.pvalue, np.mean(np.array(splits) >= splits[0] - 1e-9), 0.06)


def test_the_test_keeps_its_level_and_has_power(device):
    random = np.random.default_rng(0)

    def pvalue(volatility, count=20):
        samples = brownian(random, count), brownian(random, count + 10, volatility)
        return cudtw.signature_two_sample_test(*samples, n_permutations=99, random_state=random, **RBF).pvalue

    same = np.array([pvalue(1) for _ in range(400)])
    # Each bound is three standard errors.
    assert abs(np.mean(same <= 0.05) - 0.05) < 0.033 and abs(np.mean(same <= 0.5) - 0.5) < 0.075
    assert np.mean([pvalue(2, 80) <= 0.05 for _ in range(20)]) >= 0.9


def test_the_higher_order_test_keeps_its_level():
    random, options = np.random.default_rng(1), {"higher_order": True, "n_permutations": 9, "regularization": 0.1}
    samples = ((brownian(random, 5, length=4), brownian(random, 7, length=4)) for _ in range(100))
    pvalues = np.array([cudtw.signature_two_sample_test(*pair, random_state=random, **options)[1] for pair in samples])
    assert abs(np.mean(pvalues <= 0.2) - 0.2) < 0.12 and abs(pvalues.mean() - 0.55) < 0.087


@ON_ANY_GRID
def test_the_gram_matrix_is_computed_once(emulated):
    first, second = (
        cudtw.signature_two_sample_test(X, Y, random_state=seed, **FIXED) for seed in (3, np.random.default_rng(3))
    )
    assert first == second
    assert [arguments.pair_count for name, arguments in emulated.launches if "Goursat" in name] == [36, 36]


@pytest.mark.parametrize("options", [{}, {"add_time": True}, RBF, {"normalize": True, "basepoint": True}], ids=str)
def test_tiny_float32_paths_keep_their_signal(backend, options):
    random = np.random.default_rng(0)
    first, second = (1e-4 * (brownian(random, 6, length=7) + np.linspace(0, drift, 7)[:, None]) for drift in (0, 2))
    first, second = first.astype(np.float32), second.astype(np.float32)
    exact = reference.mmd2(first, second, gram=exact_signature.gram, **options)
    assert 1e-8 < exact < 1e-6
    assert_close(cudtw.signature_mmd2(first, second, **options) / exact, 1, 1e-3)
    statistic, pvalue = cudtw.signature_two_sample_test(first, second, random_state=0, **options)
    assert_close(statistic / exact, 1, 1e-3)
    assert pvalue < 0.01


@pytest.mark.parametrize("count", [20, 21])
def test_one_huge_path_leaves_the_biased_test_its_power(count):
    """Orthogonal to the rest, it has a kernel of 1e24 with itself and of 1 with them."""
    random = np.random.default_rng(0)
    first, second = (np.pad(brownian(random, size), ((0, 0), (0, 0), (0, 1))) for size in (20, count))
    second[..., 0] += np.linspace(0, 1, 12)
    first[0] = np.linspace(0, [0, 0, 30], 12)
    for options in ({}, {"dyadic_order": 4}):
        assert cudtw.signature_two_sample_test(first, second, unbiased=False, random_state=0, **options).pvalue < 0.01


def test_time_is_added_to_one_bare_channel():
    random, bump = np.random.default_rng(0), np.sin(np.linspace(0, np.pi, 30))
    peaks, dips = (sign * bump + random.normal(0, 0.2, (20, 30)) for sign in (1, -1))
    assert cudtw.signature_two_sample_test(peaks, dips, random_state=0).pvalue == 0.001
    assert cudtw.signature_two_sample_test(peaks, dips, random_state=0, add_time=False).pvalue > 0.05
    higher = partial(cudtw.signature_two_sample_test, higher_order=True, n_permutations=1)
    for function, samples, options, is_added in [
        (cudtw.signature_mmd2, (peaks, dips), {}, True),
        (cudtw.signature_score, (peaks, dips), {}, True),
        (cudtw.signature_mmd2, (X, Y), {}, False),
        (cudtw.signature_mmd2, (peaks, dips), {"lead_lag": True}, False),
        (cudtw.signature_mmd2, (peaks, dips), {"dyadic_order": 3}, False),
        (lambda *both, **own: higher(*both, **own).statistic, (peaks[:4], dips[:4]), {}, False),
    ]:
        assert_same(function(*samples, **options), function(*samples, add_time=is_added, **options))


def test_the_unbiased_statistic_needs_no_path_with_itself():
    first = [np.r_[0, 12, 0.5][:, None], *walks(1, (4, 5))]
    assert np.isfinite(cudtw.signature_mmd2(first, walks(2, (3, 4)), add_time=False))
    with pytest.raises(ArithmeticError, match=r"at \[0, 0\] of X with itself"):
        cudtw.signature_mmd2(first, walks(2, (3, 4)), add_time=False, unbiased=False)


@pytest.mark.memcheck
@pytest.mark.parametrize(
    "options", [{}, {"normalize": True, "time_step": 0.3, "outer_static_kernel": "linear"}], ids=str
)
def test_both_grids_of_the_higher_order_kernel_are_exact(backend, options):
    first, second = [1.5 * path for path in X[:3]], [1.5 * path for path in Y[:2]]
    exact = reference.higher_order_gram(
        first, second, solver="polynomial", degree=20, dyadic_order=1, outer_dyadic_order=1, **options
    )
    assert_close(cudtw.higher_order_signature_gram(first, second, **options), exact, 1e-4)
    assert_close(cudtw.higher_order_signature_gram(first, second, rtol=1e-8, **options), exact, 1e-8)


def test_equal_paths_give_a_p_value_of_1():
    assert cudtw.signature_two_sample_test([X[0]] * 7, [X[0]] * 4).pvalue == 1


@pytest.mark.memcheck
@pytest.mark.parametrize("options", HIGHER, ids=str)
@ON_ANY_GRID
def test_the_higher_order_kernel_on_ragged_samples(backend, options):
    assert_close(
        cudtw.higher_order_signature_gram(X, padded(Y), **options), reference.higher_order_gram(X, Y, **options)
    )
    square = cudtw.higher_order_signature_gram(X, **options)
    assert_close(square, reference.higher_order_gram(X, **options))
    assert_same(square, square.T)
    least = least_budget(X, Y, function=cudtw.higher_order_signature_mmd2, **options)
    expected = reference.mmd2(X, Y, gram=reference.higher_order_gram, **options)
    assert_close(cudtw.higher_order_signature_mmd2(X, Y, memory_budget=least, **options), expected)


@pytest.mark.memcheck
@pytest.mark.parametrize(("lanes", "schedule"), [(4, "in_turn"), (32, "pipeline")])
@ON_ANY_GRID
def test_prefixes_across_strips(force_shape, lanes, schedule):
    force_shape(lanes, 4, schedule)
    paths, options = walks(3, (40, 37), 2), {"regularization": 0.1, "dyadic_order": (1, 2)}
    assert_close(cudtw.higher_order_signature_gram(paths, **options), reference.higher_order_gram(paths, **options))


@ON_ANY_GRID
def test_float32_samples_give_a_float32_higher_order_kernel():
    single = [path.astype(np.float32) for path in X]
    gram = cudtw.higher_order_signature_gram(single, **FIXED)
    assert gram.dtype == np.float32
    assert_close(gram, reference.higher_order_gram(single), 1e-6)


@pytest.mark.parametrize(
    ("function", "arguments", "options", "message"),
    [
        (cudtw.signature_mmd2, (X, Y[:1]), {}, "Y has 1 path, but an unbiased estimate needs at least 2"),
        (cudtw.signature_mmd2, (np.zeros((0, 3, 2)), Y), {"unbiased": False}, "X has 0 paths"),
        (cudtw.signature_mmd2, (X, None), {}, "Y must be a second sample"),
        (cudtw.signature_score, (X[:1], Y), {}, "X has 1 path"),
        (cudtw.signature_two_sample_test, (X, Y), {"n_permutations": 0}, "n_permutations must be at least 1"),
        (cudtw.signature_two_sample_test, (X, Y), {"random_state": "a"}, "random_state"),
        (cudtw.signature_two_sample_test, (X, Y), {"centered": True}, "pass higher_order=True"),
        (cudtw.higher_order_signature_gram, (X,), {"regularization": 0}, "regularization must be positive"),
        (cudtw.higher_order_signature_gram, (X,), {"regularization": 1e-30}, "regularization=1e-30 is too small"),
        (cudtw.higher_order_signature_gram, ([np.arange(50.0)] * 2,), {}, "regularization=0.001 is too small"),
        (cudtw.higher_order_signature_gram, (X,), {"outer_dyadic_order": 13}, "outer_dyadic_order must be at most"),
        (
            cudtw.higher_order_signature_gram,
            (X,),
            {"solver": "auto", "outer_dyadic_order": 0},
            "outer_dyadic_order is an",
        ),
        (cudtw.higher_order_signature_mmd2, (X, Y), {"outer_static_kernel": "poly"}, "outer_static_kernel must be"),
    ],
)
def test_bad_arguments(device, function, arguments, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        function(*arguments, **options)
