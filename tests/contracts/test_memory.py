"""The memory budget, and that work follows the band and the true lengths."""

import re
import tracemalloc

import numpy as np
import pytest

import cudtw

from ..support import BANDS, assert_close, assert_gradients_match, assert_same, padded, walk, walks


def least_budget(*arguments, function=cudtw.soft_dtw_value_and_grad, **options):
    with pytest.raises(MemoryError, match="memory_budget is 1") as refusal:
        function(*arguments, memory_budget=1, **options)
    return int(re.search(r"needs ([\d,]+) bytes", str(refusal.value))[1].replace(",", ""))


@pytest.mark.memcheck
@pytest.mark.parametrize("band", BANDS, ids=str)
def test_the_size_that_a_refusal_names_is_enough(backend, band):
    X, Y = walks(0, (140, 150, 99)), walks(1, (200, 131, 170))
    needed = least_budget(X, Y, **band)
    for budget in (needed, 3 * needed):
        assert_gradients_match(cudtw.soft_dtw_value_and_grad(X, Y, memory_budget=budget, **band), X, Y, **band)
    with pytest.raises(MemoryError):
        cudtw.soft_dtw_alignment(X, Y, memory_budget=needed - 1, **band)


def test_a_shared_series_is_chunked_to_fit(backend):
    x, Y = walk(2, 50), walks(3, (20, 30, 25, 31, 9))
    tight, free = (
        cudtw.soft_dtw_value_and_grad(x, Y, memory_budget=least_budget(x, Y)),
        cudtw.soft_dtw_value_and_grad(x, Y),
    )
    assert_close(tight.grad_x, free.grad_x)
    assert_close(np.vstack(tight.grad_y), np.vstack(free.grad_y))


def test_a_job_far_too_large_is_refused_at_once(device):
    with pytest.raises(MemoryError, match="memory_budget is 2,147,483,648"):
        cudtw.soft_dtw_value_and_grad(np.zeros(5_000_000), np.zeros(5_000_000))


def test_the_gpu_keeps_to_the_budget_by_recomputing(emulated):
    x, y = walks(4, (300, 600))
    budget = least_budget(x, y)
    cudtw.soft_dtw_value_and_grad(x, y, memory_budget=budget)
    _, arguments = emulated.sweeps[-1]
    assert arguments.strip_checkpoints > 1 < arguments.strips
    assert 0 < emulated.peak_workspace <= budget < 300 * 600 * 16 / 4


def test_the_cpu_keeps_to_the_budget():
    X, Y = np.stack(walks(5, [700] * 20)), np.stack(walks(6, [700] * 20))
    for budget in (2 * 2**20, 20 * 2**20):
        cudtw.soft_dtw_value_and_grad(X, Y, memory_budget=budget, device="cpu")  # compiles
        tracemalloc.start()
        cudtw.soft_dtw_value_and_grad(X, Y, memory_budget=budget, device="cpu")
        peak = tracemalloc.get_traced_memory()[1] - X.nbytes - Y.nbytes
        tracemalloc.stop()
        assert budget / 10 < peak < budget


@pytest.mark.parametrize("times", [2, 4])
def test_fewer_pairs_in_a_vector_give_the_same_bits(times):
    X, Y = walks(0, [300] * 5), walks(1, [280] * 5)
    budget = times * least_budget(X, Y, device="cpu")
    tight, free = (cudtw.soft_dtw_value_and_grad(X, Y, memory_budget=each, device="cpu") for each in (budget, None))
    for part, right in zip(tight, free, strict=True):
        assert_same(np.array(part), np.array(right))


def test_a_value_stores_no_grid(emulated):
    cudtw.dtw(*walks(7, (1500, 1500)))
    assert 0 < emulated.peak_workspace <= 1500 * 8 * 16


def test_the_tape_follows_the_band(emulated):
    x, y = walks(8, (3000, 3000))
    cudtw.soft_dtw_value_and_grad(x, y, sakoe_chiba_radius=4)
    _, arguments = emulated.sweeps[-1]
    assert arguments.strip_checkpoints == 0
    assert emulated.peak_workspace < 3000 * 3000 * 16 / 10


def test_the_stored_costs_of_wide_series_follow_the_band(emulated):
    x, y = walks(8, (3000, 3000), 9)
    cudtw.soft_dtw_value_and_grad(x, y, sakoe_chiba_radius=4)
    _, arguments = emulated.sweeps[-1]
    assert arguments.stored_costs and arguments.panel_strips == arguments.strips
    assert emulated.peak_workspace < 3000 * 3000 * 24 / 10


@pytest.mark.memcheck
@pytest.mark.parametrize("channels", [2, 20])
@pytest.mark.parametrize("band", [{}, {"sakoe_chiba_radius": 40}], ids=str)
def test_the_budget_changes_no_bit(backend, channels, band):
    """From whole tapes, through fewer pairs at a time and checkpoints, to one strip's costs at a time."""
    X, Y = walks(0, (140, 150, 99), channels, np.float32), walks(1, (200, 131, 170), channels, np.float32)
    free, needed = cudtw.soft_dtw_value_and_grad(X, Y, **band), least_budget(X, Y, **band)
    for budget in (needed, needed * 3 // 2, 4 * needed, 8 * needed):
        tight = cudtw.soft_dtw_value_and_grad(X, Y, memory_budget=budget, **band)
        assert_same(tight.value, free.value)
        assert_same(np.vstack(tight.grad_x + tight.grad_y), np.vstack(free.grad_x + free.grad_y))


@pytest.mark.parametrize("channels", [2, 20])
def test_the_gpu_keeps_to_every_budget(emulated, channels):
    X, Y = walks(0, (140, 150, 99), channels), walks(1, (200, 131, 170), channels)
    for budget in np.geomspace(1, 30, 6) * least_budget(X, Y):
        emulated.peak_workspace = 0
        cudtw.soft_dtw_value_and_grad(X, Y, memory_budget=round(budget))
        assert 0 < emulated.peak_workspace <= round(budget)


@pytest.mark.parametrize("force_shape", ["emulated"], indirect=True)
def test_warps_that_take_turns_keep_to_the_least_budget(force_shape, emulated):
    force_shape(4, 4)
    X, Y = walks(0, [20] * 40), walks(1, [20] * 40)
    cudtw.soft_dtw_value_and_grad(X, Y, memory_budget=(budget := least_budget(X, Y)))
    assert emulated.sweeps[-1][1].tickets
    assert 0 < emulated.peak_workspace <= budget


@pytest.mark.parametrize("channels", [8, 16])
def test_the_widest_strips_as_a_last_resort(device, channels):
    x, y = walks(2, (6000, 6000), channels, np.float32)
    tight = cudtw.soft_dtw_value_and_grad(x, y, memory_budget=least_budget(x, y))
    for part, right in zip(tight, cudtw.soft_dtw_value_and_grad(x, y), strict=True):
        assert_same(part, right)


def test_a_long_narrow_band_is_a_small_job(device):
    """Without the band this would be 10^12 cells."""
    x = np.arange(1e6) % 7
    value, grad_x, _ = cudtw.soft_dtw_value_and_grad(x, x + 0.5, 0, sakoe_chiba_radius=0)
    assert value == 0.25e6 and np.all(grad_x == -1)


@pytest.mark.parametrize("band", [{"sakoe_chiba_radius": 5}, {"itakura_max_slope": 1.01}], ids=str)
def test_a_short_pair_does_not_widen_a_long_pairs_band(backend, band):
    long, short = np.zeros((200_000, 1)), np.zeros((100, 1))
    assert least_budget([long, short], [long, short], **band) == least_budget(long, long, **band)


def test_a_tall_and_a_wide_pair_do_not_share_a_tile():
    """Together they would span 10^12 cells."""
    long, short = np.ones((1_000_000, 1)), np.zeros((2, 1))
    assert cudtw.dtw([long, short], [short, long], device="cpu").tolist() == [1000, 1000]


def test_padding_is_not_planned_for(emulated):
    X = walks(9, (10, 12))
    cudtw.cdist_dtw(X)
    cudtw.cdist_dtw(padded(X, extra=5000))
    (first, first_arguments), (second, second_arguments) = emulated.sweeps
    assert first == second and first_arguments.height == second_arguments.height == 12
