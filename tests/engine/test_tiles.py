"""Wide series, whose costs and gradients a GPU takes in tiles, on tensor cores where it can."""

import numpy as np
import pytest

import cudtw
from cudtw._engine.cuda import runtime, tiles

from .. import reference
from ..conftest import forget_plans, use_backend
from ..contracts.test_memory import least_budget
from ..reference import signature as signature_reference
from ..support import (
    FIXED,
    ON_ANY_GRID,
    assert_all_close,
    assert_close,
    assert_same,
    relative_error,
    walk,
    walks,
    warped_copy,
)

DTYPES = pytest.mark.parametrize("dtype", ["f4", "f8"])
COST_ERRORS, GRADIENT_ERRORS = {"f4": 1.5e-6, "f8": 1e-14}, {"f4": 1e-6, "f8": 1e-13}


@pytest.fixture(params=["emulated", "gpu"])
def choose(request, monkeypatch):
    """Gives a function that fixes the size of the tiles, or has the plans made for an older GPU."""
    use_backend(request, monkeypatch)
    gpu = runtime.open_gpu(None, "")

    def chosen(is_large, **properties):
        monkeypatch.setattr(
            tiles,
            "_shape_for",
            lambda _, way, *__: tiles._SHAPES[way.sum_bytes][0 if is_large and way.multiplies else -1],
        )
        monkeypatch.setattr(gpu, "properties", gpu.properties._replace(**properties))
        forget_plans()

    yield chosen
    forget_plans()


def noise(seed, length, channels):
    return np.random.default_rng(seed).standard_normal((length, channels))


def hard_pair(name, dtype, length=66, channels=70):
    """Long enough for products."""
    x, y = noise(1, length, channels), noise(2, length + 5, channels)
    tiny = 100 * np.finfo(dtype).eps
    ramp = np.logspace(-6, 6, length)[:, None]
    pairs = {
        "near copies": (x, x + tiny * y[:length]),
        "fairly near copies": (x, x + np.linspace(0.1, 1, length)[:, None] * y[:length]),
        "offset": (x + 1e6, y + 1e6),
        "far apart": (x + 1e6, y),
        "small": (1e-6 * x, 1e-6 * y),
        "large": (1e6 * x, 1e6 * y),
        "all amplitudes in one series": (ramp * x, ramp * y[:length]),
        "all amplitudes in one point": (x * np.logspace(-6, 6, channels), y * np.logspace(-6, 6, channels)),
        "an outlier": (x * np.where(np.arange(length) == 3, 1e9, 1)[:, None], y),
        "two levels": (x + 1e4 * (np.arange(length) > 20)[:, None], y + 1e4 * (np.arange(length + 5) > 9)[:, None]),
    }
    return [series.astype(dtype) for series in pairs[name]]


HARD_PAIRS = ["near copies", "fairly near copies", "offset", "far apart", "small", "large", "an outlier", "two levels"]
HARD_PAIRS += ["all amplitudes in one series", "all amplitudes in one point"]


def best_totals(costs):
    totals = np.pad(costs, (1, 0), constant_values=np.inf)
    totals[0, 0] = 0
    for i, j in np.ndindex(costs.shape):
        totals[i + 1, j + 1] += min(totals[i, j], totals[i, j + 1], totals[i + 1, j])
    return totals[1:, 1:]


@DTYPES
@pytest.mark.parametrize("name", HARD_PAIRS)
def test_every_total_and_gradient_keeps_its_digits(backend, name, dtype):
    x, y = hard_pair(name, dtype)
    costs = reference.cost_matrix(x, y)
    assert abs(cudtw.accumulated_cost(x, y) / best_totals(costs) - 1).max() < COST_ERRORS[dtype]
    _, grad_x, grad_y = cudtw.soft_dtw_value_and_grad(x, y, 0)
    rows, columns = cudtw.dtw_path(x, y)[0].T
    for found, own, sign in ((grad_x, rows, 2), (grad_y, columns, -2)):
        np.add.at(expected := np.zeros(found.shape), own, sign * (x[rows].astype(float) - y[columns]))
        assert max(map(relative_error, found, expected)) < GRADIENT_ERRORS[dtype]


@DTYPES
@pytest.mark.parametrize("cost", ["sqeuclidean", "euclidean", "cosine"])
def test_a_series_against_itself_is_exactly_0(backend, cost, dtype):
    x = (walk(3, 66, 70) + 3).astype(dtype)
    assert cudtw.dtw(x, x.copy(), cost=cost) == 0
    assert not np.any(cudtw.soft_dtw_value_and_grad(x, x.copy(), 0, cost=cost)[1:])


def test_whole_numbers_give_exact_totals(backend):
    """So that ties between paths go the same way on every device."""
    x, y = (np.random.default_rng(seed).integers(0, 9, (66, 70)).astype("f4") for seed in (4, 5))
    assert_same(cudtw.accumulated_cost(x, y), best_totals(reference.cost_matrix(x, y)).astype("f4"))


@pytest.mark.memcheck
@DTYPES
@pytest.mark.parametrize("channels", [20, 51, 64])
def test_a_value_depends_on_its_pair_alone(choose, channels, dtype):
    """Not on the other series, on the size of a tile, or on which of the two comes first."""
    X = walks(6, (150, 77, 77, 1), channels, dtype)
    X[2][:20] = X[1][:20]
    choose(True)
    whole = cudtw.cdist_dtw(X, X)
    assert_close(whole, reference.all_pairs(reference.dtw, X, X), COST_ERRORS[dtype])
    assert_same(whole, whole.T)
    choose(False)
    assert_same(np.array([cudtw.dtw(X[1], y) for y in X]), whole[1])
    assert_same(*(cudtw.accumulated_cost(*pair)[-1, -1] for pair in (X[1:3], X[2:0:-1])))


@pytest.mark.memcheck
@pytest.mark.parametrize(("channels", "cost"), [(48, "sqeuclidean"), (70, "sqeuclidean"), (300, "l1")])
def test_costs_in_the_sweep_have_the_bits_of_stored_ones(force_shape, channels, cost):
    X, found = walks(7, (40, 33), channels, np.float32), []
    for shape in ((8, 4, "in_turn"), (32, 2, "pipeline")):
        force_shape(*shape)
        found.append(cudtw.accumulated_cost(*X, cost=cost))
    assert_same(*found)


@pytest.mark.memcheck
@DTYPES
@pytest.mark.parametrize("options", [{}, {"cost": "euclidean", "sakoe_chiba_radius": 30}, {"cost": "neg_dot"}], ids=str)
def test_gradients_have_the_same_bits_in_any_tile_and_budget(choose, options, dtype):
    x = walk(8, 300, 50, dtype)
    x, y = (x if "sakoe_chiba_radius" in options else x[::4]), warped_copy(9, x, 0.01)
    choose(True)
    free = cudtw.soft_dtw_value_and_grad(x, y, 0.1, **options)
    for part, right in zip(free, reference.soft_dtw_value_and_grad(x, y, 0.1, **options), strict=True):
        assert relative_error(part, right) < {"f4": 3e-6, "f8": 1e-11}[dtype]
    choose(False)
    tight = cudtw.soft_dtw_value_and_grad(x, y, 0.1, memory_budget=least_budget(x, y, **options), **options)
    for part, same in zip(tight, free, strict=True):
        assert_same(part, same)


@pytest.mark.memcheck
@ON_ANY_GRID
@pytest.mark.parametrize(("dtype", "is_large"), [("f4", True), ("f8", False)])
@pytest.mark.parametrize(("static_kernel", "channels"), [("linear", 52), ("linear", 100), ("rbf", 52)])
def test_signature_kernels(choose, static_kernel, channels, dtype, is_large):
    choose(is_large)
    lengths = {10: (9, 1, 70), 11: (300, 5, 33)}
    X, Y = ([path + 100 for path in walks(seed, each, channels, dtype)] for seed, each in lengths.items())
    options, tolerance = {"static_kernel": static_kernel, **FIXED}, {"f4": 1e-5, "f8": 1e-10}[dtype]
    expected = [signature_reference.derivatives(x, y, **options)[:3] for x, y in zip(X, Y, strict=True)]
    assert_close(cudtw.signature_kernel(X, Y, **options), [each[0] for each in expected], tolerance)
    function = cudtw.signature_kernel_value_and_grad
    found = function(X, Y, memory_budget=least_budget(X, Y, function=function, **options), **options)
    for parts, rights in zip(zip(*found, strict=True), expected, strict=True):
        for part, right in zip(parts, rights, strict=True):
            assert_close(part, right, tolerance)


@pytest.mark.memcheck
def test_a_matrix_of_many_rows(backend):
    """Those go through the store in runs of 16."""
    X = walks(12, [3, 4, 2] * 12, 17, np.float32)
    expected = reference.all_pairs(reference.soft_dtw, X, X, divergence=True)
    assert_close(cudtw.cdist_soft_dtw(X, divergence=True), expected, 1e-5)
    assert_close(cudtw.cdist_soft_dtw(X, X[:5], divergence=True), expected[:, :5], 1e-5)
    weights = np.random.default_rng(0).random((len(X), 5))
    found = cudtw.cdist_soft_dtw_vjp(X, X[:5], weights).grad_X
    assert_all_close(found, reference.soft_dtw_vjp(X, X[:5], weights)[0], 1e-5)


def test_a_gpu_without_tensor_cores(choose):
    choose(False, generation=7, double_slowness=32)
    x, y = hard_pair("offset", "f4")
    assert relative_error(cudtw.dtw(x, y), reference.dtw(x, y)) < 1e-6
    for part, right in zip(cudtw.soft_dtw_value_and_grad(x, y), reference.soft_dtw_value_and_grad(x, y), strict=True):
        assert relative_error(part, right) < 1e-6


@pytest.mark.parametrize("cost", ["sqeuclidean", "l1", "neg_dot"])
def test_the_most_channels_keep_their_digits(device, cost):
    """Equal terms round alike, so a plain sum of these in float32 is off by 1e-2."""
    x, y = np.full((2, 2**20), 0.1, "f4"), np.full((3, 2**20), 0.73, "f4")
    term = reference.cost_matrix(x[:1, :1], y[:1, :1], cost)[0, 0]
    assert relative_error(cudtw.soft_dtw(x, y, 0, cost=cost), (4 if term < 0 else 3) * 2**20 * term) < 1e-6
