"""Costs, penalties, the free tail and division, in every function that takes them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cudtw

from .. import reference
from ..contracts.test_memory import least_budget
from ..support import (
    BANDS,
    COSTS,
    assert_close,
    assert_gradients_match,
    assert_same,
    padded,
    two_sides,
    walks,
    walks_for,
)

X_LENGTHS, Y_LENGTHS = (33, 70, 64, 40), (64, 63, 33, 70)


@pytest.mark.memcheck
@pytest.mark.parametrize("channels", [3, 19])
@pytest.mark.parametrize("cost", COSTS)
def test_costs(backend, cost, channels):
    X, Y = walks_for(cost, 1, X_LENGTHS, channels), walks_for(cost, 2, Y_LENGTHS, channels)
    options = {"cost": cost, "divergence": True}
    assert_gradients_match(cudtw.soft_dtw_value_and_grad(X, Y, 0.3, **options), X, Y, 0.3, **options)
    assert_close(cudtw.cdist_dtw(X, cost=cost), reference.all_pairs(reference.dtw, X, X, cost=cost))
    assert_close(cudtw.dtw(X, Y, cost=cost), [reference.dtw(x, y, cost=cost) for x, y in zip(X, Y, strict=True)])


@pytest.mark.parametrize("gamma", [0, 0.05])
def test_negative_costs_in_float32(backend, gamma):
    X = walks(3, X_LENGTHS, 3, np.float32)
    expected = reference.all_pairs(reference.soft_dtw, X, X, gamma, cost="neg_dot")
    assert expected.min() < -10
    assert_close(cudtw.cdist_soft_dtw(X, gamma=gamma, cost="neg_dot"), expected, 1e-5)


@pytest.mark.memcheck
@pytest.mark.parametrize("channels", [2, 19])
@pytest.mark.parametrize("band", BANDS, ids=str)
@pytest.mark.parametrize(("gamma", "penalty"), [(0.3, 0.4), (0, -0.1)])
def test_penalty_and_free_tail(backend, band, gamma, penalty, channels):
    X, Y = walks(4, X_LENGTHS, channels), walks(5, Y_LENGTHS, channels)
    options = {"gamma": gamma, "warp_penalty": penalty, "free_tail": True, **band}
    result = cudtw.soft_dtw_value_and_grad(padded(X, extra=1), Y, **options)
    assert_gradients_match(
        (result.value, [g[: len(x)] for g, x in zip(result.grad_x, X, strict=True)], result.grad_y), X, Y, **options
    )
    assert not result.grad_x[np.isnan(padded(X, extra=1))].any()
    assert_close(cudtw.soft_dtw(X, Y, **options), result.value)
    alignments = [reference.soft_dtw_alignment(x, y, **options)[0] for x, y in zip(X, Y, strict=True)]
    expected = [np.pad(each, [(0, 70 - size) for size in each.shape]) for each in alignments]
    assert_close(cudtw.soft_dtw_alignment(X, Y, **options).alignment, expected)


@pytest.mark.parametrize("divide_by", ["n", "m", "nm", "ctc"])
def test_division_by_the_pairs_own_lengths(backend, divide_by):
    X, Y, options = walks(6, (5, 9, 3), 2), walks(7, (1, 2, 8), 2), {"divide_by": divide_by, "divergence": True}
    result = cudtw.soft_dtw_value_and_grad(X, Y, **options)
    assert_gradients_match(result, X, Y, **options)
    assert_close(cudtw.soft_dtw_alignment(X, Y, **options).value, result.value)
    assert_close(cudtw.cdist_soft_dtw(padded(X), **options), reference.all_pairs(reference.soft_dtw, X, X, **options))
    assert_close(cudtw.soft_dtw(X[1], Y, **options), [reference.soft_dtw(X[1], y, **options) for y in Y])
    assert_close(cudtw.soft_dtw_value_and_grad(X, Y[2], **options).value, cudtw.soft_dtw(X, Y[2], **options))


@pytest.mark.memcheck
@pytest.mark.parametrize("channels", [2, 19])
@pytest.mark.parametrize("options", [{}, {"cost": "cosine", "divergence": True, "divide_by": "nm"}], ids=str)
def test_vjp(backend, options, channels):
    X, Y = walks(8, (30, 9, 70), channels), walks(9, (12, 66, 1, 40, 8), channels)
    cotangent = np.random.default_rng(0).standard_normal((3, 5))
    expected = reference.soft_dtw_vjp(X, Y, cotangent, 0.3, **options)
    for budget in (None, 2 * least_budget(X[2], Y[1:2] * 2, **options)):
        result = cudtw.cdist_soft_dtw_vjp(X, padded(Y), cotangent, 0.3, memory_budget=budget, **options)
        assert_close(np.vstack(result.grad_X), np.vstack(expected[0]))
        assert_close(result.grad_Y, padded(expected[1], 0))
    first, second, _, _ = reference.soft_dtw_vjp(X, X, cotangent[:, :3], 0.3, **options)
    grad_X, grad_Y = cudtw.cdist_soft_dtw_vjp(X, None, cotangent[:, :3], 0.3, **options)
    assert_close(np.vstack(grad_X), np.vstack(first) + np.vstack(second))
    assert grad_Y is None


def test_vjp_of_nothing(backend):
    grad_X, grad_Y = cudtw.cdist_soft_dtw_vjp(np.ones((2, 3)), np.ones((0, 4)), np.ones((2, 0)), divergence=True)
    assert_same(grad_X, np.zeros((2, 3)))
    assert grad_Y.shape == (0, 4)


def test_cosine_of_zero_huge_and_tiny_vectors(backend):
    x, y = np.array([[0, 0], [3e200, 4e200], [0, 0]]), np.array([[1e-200, 0], [0, 1e-200], [0, 0]])
    value, grad_x, grad_y = cudtw.soft_dtw_value_and_grad([x, x], [y, y], 0, cost="cosine", sakoe_chiba_radius=0)
    assert_close(value, [1 + 0.2 + 1] * 2)
    assert_close(grad_x[0] * 5e200, [[0, 0], [0.48, -0.36], [0, 0]])
    assert_close(grad_y[0][[1, 2]] * 1e-200, [[-0.6, 0], [0, 0]])


@pytest.mark.parametrize("cost", ["cosine", "bce"])
def test_points_are_mapped_a_block_at_a_time(backend, monkeypatch, cost):
    monkeypatch.setattr("cudtw._core.arrays._BLOCK_VALUES", 50)
    X, Y = walks_for(cost, 1, X_LENGTHS, 3), walks_for(cost, 2, Y_LENGTHS, 3)
    assert_gradients_match(cudtw.soft_dtw_value_and_grad(X, Y, cost=cost), X, Y, cost=cost)


def test_cross_entropy_at_the_ends_of_its_range(backend):
    x, y = np.array([[0.0], [1], [0], [0.5]]), np.array([[0.0], [1], [1], [1]])
    value, grad_x, _ = cudtw.soft_dtw_value_and_grad([x, x], [y, y], 0, cost="bce", sakoe_chiba_radius=0)
    assert_close(value, [100 + np.log(2)] * 2)
    assert_close(grad_x[0].ravel(), [1, -1, 0, -2])
    with pytest.raises(ValueError, match="from 0 to 1, but series 1 of y"):
        cudtw.dtw([x, x], [y, y * 2], cost="bce")
    assert np.isnan(cudtw.dtw([x - 1, x], [y, y], cost="bce", check_finite=False)).tolist() == [True, False]


@given(
    st.integers(0, 2**32),
    st.lists(st.tuples(st.integers(1, 90), st.integers(1, 150)), min_size=2, max_size=4),
    st.sampled_from([2, 19]),
    st.floats(0.01, 3) | st.floats(-1, -0.01),
    st.booleans(),
    st.none() | st.integers(0, 40),
)
def test_any_penalised_batch_matches_the_reference(backend, seed, shapes, channels, penalty, divergence, radius):
    X, Y = two_sides(seed, *zip(*shapes, strict=True), channels)
    options = {"warp_penalty": penalty, "free_tail": True, "divergence": divergence, "sakoe_chiba_radius": radius}
    assert_gradients_match(cudtw.soft_dtw_value_and_grad(X, Y, 0.3, **options), X, Y, 0.3, **options)


@pytest.mark.parametrize(
    ("name", "value"),
    [("warp_penalty", np.nan), ("warp_penalty", "1"), ("free_tail", 1), ("divide_by", "N"), ("cost", None)],
)
def test_a_bad_option_is_named(name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        cudtw.soft_dtw([1], [2], **{name: value})


def test_a_bad_cotangent_is_named():
    for cotangent, cause in ((np.ones(2), r"shape \(1, 2\)"), ([[1, np.nan]], "NaN")):
        with pytest.raises(ValueError, match=f"cotangent.*{cause}"):
            cudtw.cdist_soft_dtw_vjp([[1]], [[2], [3]], cotangent)


def test_averages_take_squares_only():
    with pytest.raises(ValueError, match="cost must be 'sqeuclidean'"):
        cudtw.soft_dtw_barycenter([[1, 2]], cost="neg_dot")
