"""Alignment on matrices of costs."""

import numpy as np
import pytest

import cudtw

from ... import reference
from ...support import BANDS, assert_close, assert_same

SIZES = [(70, 150), (33, 64), (64, 65), (50, 20), (1, 1)]


def padded_matrices(dtype=np.float64):
    costs = np.random.default_rng(0).standard_normal((len(SIZES), 70, 150)).astype(dtype)
    for matrix, (n, m) in zip(costs, SIZES, strict=True):
        matrix[n:], matrix[:, m:] = -np.inf, np.nan
    return costs


@pytest.mark.memcheck
@pytest.mark.parametrize("band", BANDS, ids=str)
@pytest.mark.parametrize(("dtype", "gamma"), [(np.float64, 0.4), (np.float32, 0.4), (np.float32, 0)])
def test_ragged_matrices(backend, band, dtype, gamma):
    costs, tolerance = padded_matrices(dtype), 1e-9 if dtype == np.float64 else 1e-5
    options = {"lengths": SIZES, "divide_by": "m", **band}
    values, grads, by_name = cudtw.align_value_and_grad(costs, gamma, wrt=["gamma"], **options)
    assert grads.dtype == values.dtype == by_name["gamma"].dtype == dtype
    assert_close(cudtw.align(costs, gamma, **options), values, tolerance)
    for pair, (n, m) in enumerate(SIZES):
        value, grad, in_gamma, _ = reference.align(costs[pair, :n, :m], gamma, **band)
        assert_close([values[pair], by_name["gamma"][pair]], [value / m, in_gamma / m], tolerance)
        assert_close(grads[pair] * m, np.pad(grad, [(0, 70 - n), (0, 150 - m)]), tolerance)


@pytest.mark.parametrize("schedule", ["in_turn", "pipeline"])
def test_both_schedules(force_shape, schedule):
    force_shape(32, 2, schedule)
    costs = padded_matrices()[0]
    result = cudtw.align_value_and_grad(costs, wrt=["gamma"])
    for part, right in zip((*result[:2], result.parameter_grads["gamma"]), reference.align(costs), strict=False):
        assert_close(part, right)


@pytest.mark.parametrize("gamma", [0, 0.5])
def test_infinity_forbids_a_cell(backend, gamma):
    costs = np.random.default_rng(1).random((2, 9, 8))
    costs[0, 4, 1:] = costs[1, 4] = np.inf
    values, grads, by_name = cudtw.align_value_and_grad(costs, gamma, wrt=["gamma"])
    assert_close(values[0], reference.align(costs[0], gamma)[0])
    assert_close(grads[0, 4], np.eye(8)[0])
    assert values[1] == cudtw.align(costs, gamma)[1] == np.inf and not grads[1].any() and by_name["gamma"][1] == 0


def test_a_tie_goes_to_the_first_step_listed(backend):
    assert_same(cudtw.align_value_and_grad(np.zeros((2, 2, 2)), 0).grad[0], np.array([[1.0, 1], [0, 1]]))


@pytest.mark.memcheck
@pytest.mark.parametrize("bad", [np.nan, -np.inf])
@pytest.mark.parametrize("size", [6, 130])
def test_nan_is_an_error_or_spoils_its_own_matrix(backend, bad, size):
    costs = np.ones((3, size, size))
    costs[1, -2, 3] = bad
    with pytest.raises(ValueError, match=r"cost_matrix\[1\] contains NaN or -inf"):
        cudtw.align(costs)
    values, grads, by_name = cudtw.align_value_and_grad(costs, wrt=["gamma"], check_finite=False)
    for part in (values, grads, by_name["gamma"]):
        assert np.isnan(part[1]).all() and np.isfinite(part[::2]).all()


def test_matrices_as_people_hold_them():
    costs = np.arange(24).reshape(2, 3, 4) % 5
    expected = cudtw.align(costs.astype(float))
    for held in (costs, costs.tolist(), list(costs), np.asfortranarray(costs), np.repeat(costs, 2, 2)[:, :, ::2]):
        assert_same(cudtw.align(held), expected)
    assert_close(cudtw.align(costs[0], lengths=(2, 3)), reference.align(costs[0, :2, :3])[0])
    assert cudtw.align(np.ones((0, 3, 3))).shape == (0,)


@pytest.mark.parametrize(
    ("costs", "options", "error", "words"),
    [
        (np.ones(3), {}, ValueError, "cost_matrix must be a matrix"),
        (np.ones((3, 0)), {}, ValueError, "cost_matrix is empty"),
        (np.ones((2, 3, 4)), {"lengths": [3, 4]}, ValueError, r"lengths must hold \(rows, columns\)"),
        (np.ones((2, 3, 4)), {"lengths": [[3, 4], [3, 5]]}, ValueError, r"lengths\[1, 1\] is 5.*columns"),
        (np.ones((2, 3, 4)), {"lengths": [[0, 4], [3, 4]]}, ValueError, r"lengths\[0, 0\] is 0.*rows"),
        (np.ones((3, 4)), {"gamma": -1}, ValueError, "gamma"),
        (np.ones((3, 4)), {"wrt": "gamma"}, TypeError, "wrt"),
        (np.ones((3, 4)), {"wrt": ["gap"]}, ValueError, "wrt"),
        (np.full((2, 3, 4), 1e308), {}, OverflowError, "Scale the costs down"),
        (np.full((2, 3, 4), -1e308), {}, OverflowError, "Scale the costs down"),
    ],
)
def test_bad_input(costs, options, error, words):
    with pytest.raises(error, match=words):
        cudtw.align_value_and_grad(costs, **options)
