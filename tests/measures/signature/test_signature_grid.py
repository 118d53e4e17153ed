"""The kernels of all pairs of prefixes."""

import numpy as np
import pytest

import cudtw

from ...reference import exact_signature
from ...reference import signature as reference
from ...support import ON_ANY_GRID, assert_close, padded, walks


def prefix_kernels(kernel, x, y, **options):
    return np.array([[kernel(x[: i + 1], y[: j + 1], **options) for j in range(len(y))] for i in range(len(x))], float)


@pytest.mark.memcheck
@ON_ANY_GRID
@pytest.mark.parametrize(
    "options",
    [
        {"dyadic_order": (1, 2), "lead_lag": True, "basepoint": True},
        {"solver": "truncated", "static_kernel": "matern32"},
    ],
    ids=str,
)
def test_a_fixed_scheme_on_a_ragged_batch(backend, options):
    X, Y = walks(1, (7, 1, 3), 2), walks(2, (9, 4, 18), 2)
    expected = np.zeros((3, 8, 18))
    for grid, x, y in zip(expected, X, Y, strict=True):
        grid[: len(x), : len(y)] = prefix_kernels(reference.kernel, x, y, **options)
    assert_close(cudtw.signature_kernel_grid(padded(X, extra=1), Y, **options), expected)
    assert_close(cudtw.signature_kernel_grid(X[0], Y, **options)[0], expected[0, :7])


@pytest.mark.memcheck
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_every_entry_is_within_the_tolerance(backend, dtype):
    """The pairs take different methods, and the last grows a thousandfold and comes back."""
    X, Y = ([size * path for size, path in zip((0.1, 2, 5), walks(seed, (9, 6, 4), 2), strict=True)] for seed in (3, 4))
    X, Y = ([path.astype(dtype) for path in (*side, np.array([[0, 0], [4.5, 0], [0, 0]]))] for side in (X, Y))
    for grid, x, y in zip(cudtw.signature_kernel_grid(X, Y), X, Y, strict=True):
        assert_close(grid[: len(x), : len(y)], prefix_kernels(exact_signature.kernel, x, y), 1e-4)


def test_time_runs_over_the_whole_path(backend):
    x, y = walks(5, (6, 4))
    timed = (reference.transformed(path, add_time=True) for path in (x, y))
    assert_close(cudtw.signature_kernel_grid(x, y, add_time=True), prefix_kernels(exact_signature.kernel, *timed), 1e-4)


def test_long_paths_end_in_their_kernel(device):
    x, y = walks(6, (900, 1300), 3)
    grid = cudtw.signature_kernel_grid(x, y, rtol=1e-8)
    for i, j in ((899, 1299), (450, 77), (1, 1000)):
        assert_close(grid[i, j], cudtw.signature_kernel(x[: i + 1], y[: j + 1], rtol=1e-8), 2e-8)


def test_what_cannot_be_given_is_refused(device):
    with pytest.raises(ArithmeticError, match=r"at \[1\] cannot be computed"):
        cudtw.signature_kernel_grid([[[0], [0.01], [0]], [[0], [30], [0]]], [0, 30, 0])
    with pytest.raises(OverflowError, match="overflows float32"):
        cudtw.signature_kernel_grid(*[np.linspace(0, 60, 90, dtype="f4")] * 2)
    with pytest.raises(OverflowError, match="overflows float64"):
        cudtw.signature_kernel_grid(*[np.linspace(0, 400, 1000)] * 2)
    with pytest.raises(ValueError, match="a grid of 1,600,000,000 cells"):
        cudtw.signature_kernel_grid(*[np.zeros(40_000)] * 2)
