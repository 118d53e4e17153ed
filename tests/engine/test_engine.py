"""Lengths, widths, bands and layouts, against the reference, on every back end."""

import numpy as np
import pytest

import cudtw
from cudtw._core.arrays import to_host
from cudtw._core.batch import Batch
from cudtw._core.cost import CostSource
from cudtw._core.job import Job, Selection, Sweep
from cudtw._engine.cuda import plan
from cudtw._input.devices import choose_engine
from cudtw._measures.costs import SQUARED_EUCLIDEAN
from cudtw._measures.rules import HardMin

from .. import reference
from ..reference import signature as signature_reference
from ..support import (
    BANDS,
    FIXED,
    ON_ANY_GRID,
    assert_close,
    assert_gradients_match,
    assert_same,
    padded,
    relative_error,
    walk,
    walks,
)

# More pairs than a warp or a vector holds, with lengths on both sides of the strips' edges.
X_LENGTHS = (33, 70, 64, 65, 40, 47, 69, 38, 56) * 2
Y_LENGTHS = (64, 65, 33, 70, 32, 48, 49, 66, 41, 55, 36, 70, 63, 37, 44, 58, 61, 39)


@pytest.mark.parametrize("band", BANDS, ids=str)
def test_ragged_pairs(backend, band):
    X, Y = walks(1, X_LENGTHS, 2), walks(2, Y_LENGTHS, 2)
    pairs = list(zip(X, Y, strict=True))
    assert_close(cudtw.dtw(X, Y, **band), [reference.dtw(x, y, **band) for x, y in pairs])
    assert_close(cudtw.gak(X, Y, 2, log=True, **band), [reference.log_gak(x, y, 2, **band) for x, y in pairs])
    for gamma in (0, 0.3):
        assert_gradients_match(cudtw.soft_dtw_value_and_grad(X, Y, gamma, **band), X, Y, gamma, **band)


@pytest.mark.parametrize("band", BANDS, ids=str)
def test_alignments_are_zero_outside_the_band_and_the_lengths(backend, band):
    X, Y = walks(1, X_LENGTHS[:5], 2), walks(2, Y_LENGTHS[:5], 2)
    alignments = cudtw.soft_dtw_alignment(padded(X, extra=2), Y, 0.3, **band).alignment
    assert alignments.shape == (5, 72, 70) and alignments.min() == 0
    for alignment, x, y in zip(alignments, X, Y, strict=True):
        assert_close(alignment[: len(x), : len(y)], reference.soft_dtw_alignment(x, y, 0.3, **band)[0])
        alignment[: len(x), : len(y)][reference.allowed(len(x), len(y), **band)] = 0
        assert not alignment.any()


@pytest.mark.parametrize("band", BANDS, ids=str)
@pytest.mark.parametrize("divergence", [False, True])
def test_all_pairs(backend, band, divergence):
    X, Y = walks(3, X_LENGTHS[:7], 2), walks(4, Y_LENGTHS[:4], 2)
    options = {"divergence": divergence, **band}
    assert_close(
        cudtw.cdist_soft_dtw(X, Y, 0.3, **options), reference.all_pairs(reference.soft_dtw, X, Y, 0.3, **options)
    )
    square = cudtw.cdist_soft_dtw(X, gamma=0.3, **options)
    assert_close(square, reference.all_pairs(reference.soft_dtw, X, X, 0.3, **options))
    assert "itakura_max_slope" in band or np.array_equal(square, square.T)


def test_very_unequal_lengths_in_one_call(backend):
    X, Y = walks(3, (300, 5, 70, 31, 32, 140, 64)), walks(4, (4, 290, 130, 33, 9, 150, 63))
    assert_close(cudtw.cdist_dtw(X, Y), reference.all_pairs(reference.dtw, X, Y))
    assert_close(cudtw.cdist_dtw(X), reference.all_pairs(reference.dtw, X, X))
    assert_gradients_match(cudtw.soft_dtw_value_and_grad(X, Y, sakoe_chiba_radius=2), X, Y, sakoe_chiba_radius=2)


@ON_ANY_GRID
def test_refined_paths_of_any_width(device):
    """The channels decide how wide a strip is, and it must not end inside a segment."""
    for channels in range(30, 66):
        x, y = walks(channels, (5, 70), channels)
        assert_close(cudtw.signature_kernel(x, y, dyadic_order=1), signature_reference.kernel(x, y, dyadic_order=1))


def test_only_one_triangle_is_computed(emulated):
    cudtw.cdist_soft_dtw(np.zeros((6, 3)), divergence=True)
    assert [arguments.pair_count for _, arguments in emulated.sweeps] == [21]


@pytest.mark.memcheck
@pytest.mark.parametrize("channels", [1, 3, 12, 21])
@ON_ANY_GRID
def test_channels(backend, channels):
    X, Y = walks(5, (1, 37, 20), channels), walks(6, (9, 70, 1), channels)
    assert_close(cudtw.cdist_dtw(X, Y), reference.all_pairs(reference.dtw, X, Y))
    assert_gradients_match(cudtw.soft_dtw_value_and_grad(X, Y, divergence=True), X, Y, divergence=True)
    for static_kernel in ("linear", "rbf"):
        expected = reference.all_pairs(signature_reference.kernel, X, Y, static_kernel, 2.0, 1)
        assert_close(cudtw.signature_gram(X, Y, static_kernel=static_kernel, rbf_scale=2.0, dyadic_order=1), expected)


@pytest.mark.parametrize("static_kernel", ["linear", "rbf"])
@pytest.mark.parametrize(
    "options",
    [
        {"dyadic_order": 5},
        {"lead_lag": True, "normalize": True},
        {"add_time": True, "end_time": 2.5},
        {"lead_lag": True, "add_time": True, "basepoint": True, "normalize": True, "dyadic_order": 2},
    ],
    ids=str,
)
@ON_ANY_GRID
def test_signature_options_on_ragged_paths(backend, static_kernel, options):
    X, options = walks(7, (1, 2, 19, 8)), FIXED | options
    gram = cudtw.signature_gram(padded(X), static_kernel=static_kernel, **options)
    assert_close(gram, reference.all_pairs(signature_reference.kernel, X, X, static_kernel, **options))
    assert_same(gram, gram.T)
    assert_close(cudtw.signature_kernel(X[2], X, static_kernel=static_kernel, **options), gram[2])


@pytest.mark.memcheck
@pytest.mark.parametrize("lead_lag", [False, True])
@pytest.mark.parametrize("add_time", [False, True])
@pytest.mark.parametrize("basepoint", [False, True])
def test_transforms_of_paths_that_take_several_warps(backend, lead_lag, add_time, basepoint):
    X, Y = ([path / 8 for path in walks(seed, lengths, 3)] for seed, lengths in ((1, (700, 1, 2)), (2, (3, 5, 1))))
    options = {"lead_lag": lead_lag, "add_time": add_time, "basepoint": basepoint, "end_time": 0.5, **FIXED}
    found = cudtw.signature_kernel_value_and_grad(X, Y, **options)
    for x, y, *parts in zip(X, Y, *found, strict=True):
        for part, right in zip(parts, signature_reference.derivatives(x, y, **options), strict=False):
            assert_close(part, right)


@pytest.mark.parametrize("lengths", [(1, 1), (1, 1025), (1025, 1), (1025, 1025), (3, 20_000), (20_000, 3)], ids=str)
@ON_ANY_GRID
def test_any_length(backend, lengths):
    x, y = walks(8, lengths)
    assert_close(cudtw.dtw(x, y), reference.dtw(x, y))
    assert_close(cudtw.signature_kernel(x, y, **FIXED), signature_reference.kernel(x, y))
    assert_gradients_match(cudtw.soft_dtw_value_and_grad([x], [y]), [x], [y])


def test_length_20000_on_both_sides(device):
    """Known in closed form: a straight line against itself, at half the speed."""
    x, y = np.repeat(np.arange(10_000.0), 2), np.arange(20_000.0) / 2
    assert cudtw.dtw(x, y, squared=True) == 2500
    for options in (FIXED, {}):
        assert_close(cudtw.signature_kernel(y / y[-1], y / y[-1], **options), 2.2795853023360673, 1e-8)
    value, grad_x, grad_y = cudtw.soft_dtw_value_and_grad(x, y, 0)
    assert value == 2500 and grad_x.sum() == -grad_y.sum()
    assert_same(np.abs(grad_y), np.arange(20_000.0) % 2)


@pytest.mark.memcheck
@pytest.mark.parametrize(("lanes", "columns"), [(4, 2), (8, 4), (32, 2), (4, 8), (1, 6), (2, 10)])
@pytest.mark.parametrize("band", [BANDS[0], BANDS[2], BANDS[3]], ids=str)
def test_gradients_in_every_shape(force_shape, lanes, columns, band):
    force_shape(lanes, columns)
    X, Y = walks(1, X_LENGTHS * 2, 2), walks(2, Y_LENGTHS * 2, 2)
    assert_gradients_match(cudtw.soft_dtw_value_and_grad(X, Y, 0.3, **band), X, Y, 0.3, **band)
    assert_close(cudtw.dtw(X, Y, **band), [reference.dtw(x, y, **band) for x, y in zip(X, Y, strict=True)])


@pytest.mark.memcheck
@pytest.mark.parametrize(("lanes", "columns"), [(1, 8), (1, 32), (2, 8)])
def test_bands_with_steps_that_need_no_mask(force_shape, lanes, columns):
    """Also a mask of all 32 bits, and a band that is narrower than a lane."""
    force_shape(lanes, columns)
    X, Y = walks(1, (150,) * 32 + (97, 20), 1, np.float32), walks(2, (150,) * 32 + (160, 75), 1, np.float32)
    for radius in (0, 3, 45):
        for name in ("dtw", "soft_dtw"):
            expected = [getattr(reference, name)(x, y, sakoe_chiba_radius=radius) for x, y in zip(X, Y, strict=True)]
            assert relative_error(getattr(cudtw, name)(X, Y, sakoe_chiba_radius=radius), expected) < 1e-6


@pytest.mark.memcheck
@pytest.mark.parametrize("options", [{}, {"sakoe_chiba_radius": 5, "cost": "euclidean"}, {"free_tail": True}], ids=str)
def test_wide_points_in_tiles(force_shape, options):
    """In turn, there is no store for their costs."""
    force_shape(8, 4)
    X, Y = walks(1, (1, 17, 50, 33, 16), 19), walks(2, (70, 32, 33, 1, 9), 19)
    expected = [reference.soft_dtw(x, y, **options) for x, y in zip(X, Y, strict=True)]
    assert_close(cudtw.soft_dtw(X, Y, **options), expected)


@pytest.mark.memcheck
@pytest.mark.parametrize("channels", [2, 4])
def test_points_at_any_address(backend, request, channels):
    """Their loads are up to 16 bytes wide."""
    xp = request.getfixturevalue("cupy") if backend == "gpu" else np
    X = np.stack(walks(3, (40,) * 3, channels, np.float32))
    shifted = xp.empty(X.size + 1, np.float32)[1:].reshape(X.shape)
    shifted[...] = xp.asarray(X)
    assert_same(to_host(cudtw.cdist_dtw(shifted)), cudtw.cdist_dtw(X))


@pytest.mark.parametrize("columns", plan.VALUE_COLUMNS)
def test_values_in_every_shape(force_shape, columns):
    for lanes in plan.LANES:
        force_shape(lanes, columns)
        width = lanes * columns
        X, Y = (
            walks(9, (1, 2 * lanes + 3, 2 * lanes + 4), 1, np.float32),
            walks(10, (width - 1, width, 2 * width + 1), 1, np.float32),
        )
        assert_close(cudtw.cdist_soft_dtw(X, Y), reference.all_pairs(reference.soft_dtw, X, Y), 1e-5)
        expected = reference.all_pairs(signature_reference.kernel, X, Y, "rbf", dyadic_order=2)
        assert_close(cudtw.signature_gram(X, Y, static_kernel="rbf", dyadic_order=2), expected, 1e-5)


@pytest.mark.parametrize("order", [1, 2, 3, 4])
@ON_ANY_GRID
def test_refinement_where_an_odd_shape_would_pad_least(backend, order):
    X, Y = np.stack(walks(9, [3] * 10)), np.stack(walks(10, [(80 >> order) + 1] * 10))
    expected = reference.all_pairs(signature_reference.kernel, X, Y, dyadic_order=order)
    assert_close(cudtw.signature_gram(X, Y, dyadic_order=order), expected)


@pytest.mark.memcheck
def test_float32(backend):
    X, Y = walks(11, (90, 75, 31), 2, np.float32), walks(12, (80, 100), 2, np.float32)
    for actual, function, options in [
        (cudtw.cdist_dtw(X, Y), reference.dtw, {}),
        (cudtw.cdist_soft_dtw(X, Y, sakoe_chiba_radius=3), reference.soft_dtw, {"sakoe_chiba_radius": 3}),
        (cudtw.cdist_gak(X, Y, 3, log=True), reference.log_gak, {"sigma": 3}),
        (cudtw.signature_gram(X, Y, **FIXED), signature_reference.kernel, {}),
    ]:
        assert actual.dtype == np.float32
        assert_close(actual, reference.all_pairs(function, X, Y, **options), 1e-5)


@pytest.mark.memcheck
@pytest.mark.parametrize("divergence", [False, True])
def test_one_series_against_a_batch(backend, divergence):
    x, Y = walk(14, 30, 2), walks(15, (20, 41, 7), 2)
    each = [reference.soft_dtw_value_and_grad(x, y, divergence=divergence) for y in Y]
    x_padded = padded([x], extra=3)[0]
    value, grad_x, grad_Y = cudtw.soft_dtw_value_and_grad(x_padded, Y, divergence=divergence)
    assert_close(value, [result[0] for result in each])
    assert_close(grad_x, padded([sum(result[1] for result in each)], 0, 3)[0])
    assert_close(np.vstack(grad_Y), np.vstack([result[2] for result in each]))
    assert_close(cudtw.soft_dtw_value_and_grad(Y, x_padded, divergence=divergence).grad_y, grad_x)
    assert_close(cudtw.soft_dtw(Y, x, divergence=divergence), value)


def test_ties_go_to_the_diagonal_and_then_up(backend):
    assert_same(cudtw.soft_dtw_alignment(np.zeros(3), np.zeros(3), 0).alignment, np.eye(3))
    path = np.argwhere(cudtw.soft_dtw_alignment([0, 1, 0], [1, 0, 1], 0).alignment)
    assert path.tolist() == [[0, 0], [0, 1], [1, 2], [2, 2]]


def test_threads_change_no_bit():
    X = np.stack(walks(16, [150] * 70))
    for n_jobs in (2, 3, -1):
        assert_same(
            cudtw.cdist_soft_dtw(X, device="cpu", n_jobs=n_jobs), cudtw.cdist_soft_dtw(X, device="cpu", n_jobs=1)
        )
    one, two = (cudtw.soft_dtw_value_and_grad(X[0], np.tile(X, (4, 1, 1)), device="cpu", n_jobs=n) for n in (1, 2))
    assert_same(two.grad_x, one.grad_x)
    assert_same(two.grad_y, one.grad_y)


@pytest.mark.memcheck
@pytest.mark.parametrize("backend", ["emulated", "gpu"], indirect=True)
def test_a_selection_of_more_pairs_than_it_says_stays_within_its_workspace(backend):
    """A recorded call only assumes how many there are."""
    engine, X = choose_engine(None, None, home=None, work=0), walks(17, [5] * 9)
    x = Batch.packed(engine.put(np.vstack(X)), np.full(len(X), 5))
    job = Job(Sweep(HardMin(), CostSource(SQUARED_EUCLIDEAN)), x, x.take(np.arange(8, -1, -1)))
    values = engine.values(job._replace(selection=Selection(engine.xp.ones(9, bool), 2)), x.dtype, 2**20)
    expected = [reference.dtw(a, b) ** 2 for a, b in zip(X, X[::-1], strict=True)]
    assert np.isclose(to_host(values), expected).sum() >= 2
