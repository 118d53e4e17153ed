"""float32 gradients against float64 on the same inputs, in the relative 2-norm."""

import numpy as np
import pytest

import cudtw

from .. import reference
from ..support import relative_error, standardized, walk, walks, warped_copy

GAMMAS = (0.01, 0.1, 1.0)


def assert_keeps_digits(x, y, tolerance, gammas=GAMMAS, **options):
    for gamma in gammas:
        result = cudtw.soft_dtw_value_and_grad(x, y, gamma, **options)
        for part, right in zip(result, reference.soft_dtw_value_and_grad(x, y, gamma, **options), strict=True):
            assert part.dtype == np.float32 and relative_error(part, right) < tolerance, gamma


@pytest.mark.parametrize(("seed", "length"), [(5, 512), (13, 512), (13, 4096)])
def test_independent_walks(device, seed, length):
    """In the short pairs two distant paths compete, and costs rounded to float32 would be off by up to 9e-5."""
    assert_keeps_digits(*map(standardized, walks(seed, (length, length), 2)), 1e-5)


@pytest.mark.parametrize(("length", "channels"), [(2048, 1), (512, 16), (1024, 64), (512, 256), (512, 1024)])
def test_a_warped_noisy_copy(device, length, channels):
    x = standardized(walk(14, length, channels))
    assert_keeps_digits(x, warped_copy(15, x), 1e-5)


@pytest.mark.parametrize("cost", ["sqeuclidean", "euclidean", "l1"])
def test_wide_series_at_a_large_offset(backend, cost):
    x = standardized(walk(16, 150, 64))
    assert_keeps_digits(x + 1e4, warped_copy(17, x) + 1e4, 1e-5, [0.1], cost=cost)


def test_the_value_of_a_long_pair(device):
    """On logarithms, rounding would add up to 1e-4 at length 100,000."""
    x, y = map(standardized, walks(20, (25_000, 25_000)))
    assert relative_error(cudtw.soft_dtw(x, y), cudtw.soft_dtw(x, y, dtype="float64")) < 1e-6


def test_a_large_penalty_at_a_small_gamma(device):
    """Parallel Tacotron 2's settings."""
    x = standardized(walk(18, 300, 80))
    assert_keeps_digits(x, warped_copy(19, x)[:260], 1e-5, [0.05], cost="l1", warp_penalty=128, free_tail=True)
