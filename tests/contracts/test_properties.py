"""What must hold for any input."""

import re
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cudtw

from .. import reference
from ..catalogue import COUNT, MATRICES, SERIES, each, numbers
from ..measures.signature.test_signature import RBF, assert_derivatives_match
from ..reference import exact_signature
from ..support import FIXED, ON_ANY_GRID, assert_close, assert_gradients_match, channels_for, padded, two_sides, walks
from .test_memory import least_budget

pytestmark = pytest.mark.usefixtures("backend")
seeds, lengths, gammas = st.integers(0, 2**32), st.integers(1, 80), st.floats(0.01, 10)
radii = st.none() | st.integers(0, 20)


@given(seeds, st.lists(st.tuples(lengths, lengths), min_size=1, max_size=10), gammas, radii)
def test_any_ragged_batch_matches_the_reference(seed, shapes, gamma, radius):
    X, Y = two_sides(seed, *zip(*shapes, strict=True))
    result = cudtw.soft_dtw_value_and_grad(X, Y, gamma, sakoe_chiba_radius=radius)
    assert_gradients_match(result, X, Y, gamma, sakoe_chiba_radius=radius)
    assert_close(cudtw.soft_dtw(padded(X), padded(Y), gamma, sakoe_chiba_radius=radius), result.value)


@given(seeds, st.lists(st.tuples(lengths, lengths), min_size=1, max_size=10), st.floats(1, 5))
def test_any_itakura_band_matches_the_reference(seed, shapes, slope):
    X, Y = two_sides(seed, *zip(*shapes, strict=True))
    expected = np.array([reference.dtw(x, y, itakura_max_slope=slope) for x, y in zip(X, Y, strict=True)])
    if np.isinf(expected).any():
        with pytest.raises(ValueError, match="leaves no path"):
            cudtw.dtw(X, Y, itakura_max_slope=slope)
    X, Y = ([series for series, value in zip(Z, expected, strict=True) if value < np.inf] for Z in (X, Y))
    if X:
        result = cudtw.soft_dtw_value_and_grad(X, Y, itakura_max_slope=slope)
        assert_gradients_match(result, X, Y, itakura_max_slope=slope)


@given(seeds, lengths, lengths, st.integers(0, 20))
def test_dtw_is_symmetric_and_a_wider_band_never_costs_more(seed, n, m, radius):
    x, y = walks(seed, (n, m), channels_for([n], [m]))
    narrow = cudtw.dtw(x, y, sakoe_chiba_radius=radius)
    assert_close(cudtw.dtw(y, x, sakoe_chiba_radius=radius), narrow)
    assert cudtw.dtw(x, y) - 1e-12 <= cudtw.dtw(x, y, sakoe_chiba_radius=radius + 1) <= narrow + 1e-12


@given(seeds, lengths, lengths, gammas)
def test_soft_dtw_lies_just_below_dtw(seed, n, m, gamma):
    x, y = walks(seed, (n, m), channels_for([n], [m]))
    hard, log_paths = cudtw.dtw(x, y, squared=True), -reference.soft_dtw(np.zeros(n), np.zeros(m))
    assert hard - gamma * log_paths - 1e-9 <= cudtw.soft_dtw(x, y, gamma) <= hard + 1e-9


@given(seeds, lengths, lengths, st.floats(0.1, 10), st.booleans())
def test_gradients_match_finite_differences(seed, n, m, gamma, divergence):
    x, y, dx, dy = walks(seed, (n, m, n, m), channels_for([n], [m]))
    _, grad_x, grad_y = cudtw.soft_dtw_value_and_grad(x, y, gamma, divergence=divergence)
    ahead, behind = (cudtw.soft_dtw(x + h * dx, y + h * dy, gamma, divergence=divergence) for h in (1e-6, -1e-6))
    assert_close((ahead - behind) / 2e-6, np.vdot(grad_x, dx) + np.vdot(grad_y, dy), 1e-5)


@given(seeds, lengths, lengths, st.sampled_from(["linear", "rbf"]))
def test_a_path_that_rests_keeps_its_signature(seed, n, m, static_kernel):
    x, y = walks(seed, (n, m), 2)
    resting = np.vstack([x[:1], x, x[-1:], x[-1:]])
    expected = float(exact_signature.kernel(x, y, static_kernel))
    assert_close(cudtw.signature_kernel([x, resting], y, static_kernel=static_kernel, rtol=1e-9), [expected, expected])


@ON_ANY_GRID
@given(seeds, st.lists(st.tuples(lengths, lengths), min_size=1, max_size=5), st.booleans(), st.booleans())
def test_any_ragged_batch_has_the_references_signature_gradients(seed, shapes, is_rbf, basepoint):
    X, Y = two_sides(seed, *zip(*shapes, strict=True))
    assert_derivatives_match(X, Y, basepoint=basepoint, **FIXED, **RBF if is_rbf else {})


@ON_ANY_GRID
@given(seeds, st.floats(0.1, 10), st.sampled_from([{"solver": "truncated"}, {"stencil": "naive"}]))
def test_two_solvers_are_positive_semidefinite_on_any_grid(seed, size, options):
    X = [size * path for path in walks(seed, (2, 3, 4, 5) * 3, 2)]
    assert np.linalg.eigvalsh(cudtw.signature_gram(X, normalize=True, **options)).min() > -1e-9


SYMMETRIC = {
    "dtw": (cudtw.dtw, cudtw.cdist_dtw),
    "soft": (cudtw.soft_dtw, cudtw.cdist_soft_dtw),
    "gak": (partial(cudtw.gak, log=True), partial(cudtw.cdist_gak, log=True)),
    "signature": (cudtw.signature_kernel, cudtw.signature_gram),
}
ragged = st.lists(st.integers(1, 24), min_size=1, max_size=5)


@pytest.mark.parametrize("measure", SYMMETRIC)
@settings(max_examples=12)
@given(seeds, ragged, ragged, st.randoms(use_true_random=False), st.integers(1, 9))
def test_batching_padding_order_sides_and_tiles_change_nothing(monkeypatch, measure, seed, ns, ms, random, entries):
    (paired, all_pairs), (X, Y) = SYMMETRIC[measure], two_sides(seed, ns, ms)
    matrix, order = all_pairs(X, Y), random.sample(range(len(X)), len(X))
    assert_close(matrix[-1, 0], paired(X[-1], Y[0]))
    assert_close(matrix[:, -1], paired(X, Y[-1]))
    assert_close(all_pairs(padded(X, extra=3), padded(Y, np.inf, 1), y_lengths=ms), matrix)
    assert_close(all_pairs([X[place] for place in order], Y), matrix[order])
    assert_close(all_pairs(Y, X), matrix.T)
    with monkeypatch.context() as patch:
        patch.setattr("cudtw._engine.cpu.engine.CpuEngine.block_entries", entries)
        patch.setattr("cudtw._engine.cuda.engine._BLOCK_ENTRIES", entries)
        assert_close(all_pairs(X + Y)[: len(X), len(X) :], matrix)


@pytest.mark.parametrize("backend", ["emulated", "gpu"], indirect=True)
@each(SERIES + MATRICES, lambda entry: entry.takes("device"))
@settings(max_examples=4)
@given(seeds, st.lists(st.integers(2, 12), min_size=2 * COUNT, max_size=2 * COUNT))
def test_back_ends_agree(entry, seed, sizes):
    series = walks(seed, sizes, 2)
    arguments = series[:COUNT], series[COUNT:]
    if entry.kind == "matrix":
        arguments = (np.random.default_rng(seed).uniform(-1, 1, (COUNT, *sizes[:2])),)
    assert_close(numbers(entry(*arguments)), numbers(entry(*arguments, device="cpu")), 1e-7)


@each(SERIES + MATRICES, lambda entry: entry.name.endswith(("_value_and_grad", "_vjp")))
@settings(max_examples=5)
@given(seeds, st.integers(2, 12), st.integers(2, 12))
def test_every_gradient_matches_finite_differences(entry, seed, n, m):
    random = np.random.default_rng(seed)
    shapes = [(COUNT, n, m)] if entry.kind == "matrix" else [(COUNT, n, 2), (COUNT, m, 2)]
    points, steps = ([random.uniform(-0.5, 0.5, shape) for shape in shapes] for _ in range(2))
    own, is_vjp = dict(entry.own), "cotangent" in entry.own
    weights, value = own.pop("cotangent", 1), getattr(cudtw, re.sub("_value_and_grad|_vjp", "", entry.name))
    ahead, behind = (
        np.sum(weights * value(*(point + h * step for point, step in zip(points, steps, strict=True)), **own))
        for h in (1e-6, -1e-6)
    )
    assert_close((ahead - behind) / 2e-6, sum(map(np.vdot, entry(*points)[not is_vjp :], steps)), 1e-6)


@given(seeds, st.integers(1, 24), st.integers(1, 24), gammas, st.integers(0, 8))
def test_a_wider_band_never_costs_more_in_any_alignment(seed, n, m, gamma, radius):
    x, y = walks(seed, (n, m), channels_for([n], [m]))
    costs = reference.cost_matrix(x, y)
    for cost in (
        partial(cudtw.soft_dtw, x, y, gamma),
        partial(cudtw.align, costs, gamma),
        lambda **band: -cudtw.smith_waterman(1 - costs, gap=-0.5, temperature=gamma, **band),
    ):
        narrow, wider, free = (cost(sakoe_chiba_radius=each) for each in (radius, radius + 1, None))
        assert free - 1e-9 <= wider <= narrow + 1e-9


@given(seeds, ragged, st.floats(1, 30))
def test_the_budget_changes_a_summed_gradient_by_rounding_only(seed, ns, room):
    X = walks(seed, ns, channels_for([max(ns)], [1]))
    vjp = partial(cudtw.cdist_soft_dtw_vjp, X, X[::-1], np.random.default_rng(seed).standard_normal((len(X), len(X))))
    assert_close(numbers(vjp(memory_budget=round(room * least_budget(function=vjp)))), numbers(vjp()))
