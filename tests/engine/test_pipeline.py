"""The CUDA schedule for few or long pairs, and the tiled kernels for wide ones."""

import numpy as np
import pytest

import cudtw

from .. import reference
from ..contracts.test_memory import least_budget
from ..reference import signature as signature_reference
from ..support import BANDS, ON_ANY_GRID, assert_close, assert_gradients_match, walks

# On both sides of the edges of chunks, tiles and strips.
X_LENGTHS, Y_LENGTHS = (150, 97, 128, 65, 160), (129, 192, 64, 131, 257)


@pytest.mark.memcheck
@pytest.mark.parametrize(("columns", "channels"), [(2, 2), (4, 1), (8, 1), (2, 7), (2, 35), (4, 17)])
@pytest.mark.parametrize("band", [BANDS[0], BANDS[2], BANDS[3]], ids=str)
def test_every_shape_from_a_tape_and_from_checkpoints(force_shape, columns, channels, band):
    force_shape(32, columns, "pipeline")
    X, Y = walks(1, X_LENGTHS, channels), walks(2, Y_LENGTHS, channels)
    for budget in (None, 2 * least_budget(X, Y, **band)):
        result = cudtw.soft_dtw_value_and_grad(X, Y, 0.3, memory_budget=budget, **band)
        assert_gradients_match(result, X, Y, 0.3, **band)
    assert_close(cudtw.cdist_dtw(X, Y[:2], **band), reference.all_pairs(reference.dtw, X, Y[:2], **band))


@pytest.mark.memcheck
@pytest.mark.parametrize("channels", [2, 16, 21])
@ON_ANY_GRID
def test_every_rule(force_shape, channels):
    force_shape(32, 2, "pipeline")
    X = walks(3, (1, 2, 70, 133), channels)
    assert_close(cudtw.cdist_gak(X, log=True), reference.all_pairs(reference.log_gak, X, X))
    for kernel in ("linear", "rbf"):
        expected = reference.all_pairs(signature_reference.kernel, X, X, kernel, dyadic_order=1)
        assert_close(cudtw.signature_gram(X, static_kernel=kernel, dyadic_order=1), expected)
    assert_gradients_match(cudtw.soft_dtw_value_and_grad(X, X[::-1], 0), X, X[::-1], 0)
    single = [series.astype(np.float32) for series in X]
    assert_close(cudtw.cdist_soft_dtw(single), reference.all_pairs(reference.soft_dtw, single, single), 1e-5)


@pytest.mark.parametrize("resident", [1, 2])
@pytest.mark.parametrize("budget", [None, 400_000])
def test_a_gpu_with_room_for_one_or_two_warps_finishes(emulated, monkeypatch, resident, budget):
    monkeypatch.setattr(emulated, "resident_warps", lambda name: resident)
    x, y = walks(4, (300, 700))
    assert_gradients_match(cudtw.soft_dtw_value_and_grad([x], [y], memory_budget=budget), [x], [y])
    name, arguments = emulated.sweeps[-1]
    assert name.startswith("pipeline_backward") and arguments.strips > resident


@pytest.mark.parametrize("force_shape", ["emulated"], indirect=True)
def test_pairs_that_a_budget_parts_are_shared_evenly(force_shape, emulated):
    force_shape(32, 2, "pipeline")
    X, Y = walks(7, [70] * 7), walks(8, [70] * 7)
    found = cudtw.soft_dtw_value_and_grad(X, Y, memory_budget=380_000)
    assert_gradients_match(found, X, Y)
    assert [each.pair_count - each.first_pair for name, each in emulated.sweeps if "forward" in name] == [4, 3]


@pytest.mark.memcheck
@pytest.mark.parametrize("channels", [2, 21])
def test_unusable_and_pathless_pairs_hold_up_no_other(force_shape, channels):
    force_shape(32, 2, "pipeline")
    X, Y = walks(5, (150, 150, 20, 140), channels), walks(6, (140, 140, 200, 150), channels)
    X[0][77, 1] = np.inf
    value, grad_x, grad_y = cudtw.soft_dtw_value_and_grad(X, Y, itakura_max_slope=2, check_finite=False)
    assert np.isnan(value[0]) and value[2] == np.inf and not grad_x[2].any() and not grad_y[2].any()
    assert_gradients_match((value[1::2], grad_x[1::2], grad_y[1::2]), X[1::2], Y[1::2], itakura_max_slope=2)
