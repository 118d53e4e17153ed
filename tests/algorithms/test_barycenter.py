import numpy as np
import pytest

import cudtw
from cudtw._algorithms.lbfgs import minimize

from .. import reference
from ..support import assert_close, padded, walks


@pytest.mark.memcheck
@pytest.mark.parametrize("band", [{}, {"sakoe_chiba_radius": 2}, {"itakura_max_slope": 2.0}], ids=str)
def test_the_weighted_gradient_vanishes_at_the_barycenter(backend, band):
    X, weights = walks(0, (14, 18, 16), 2), [1, 0.5, 3]
    z = cudtw.soft_dtw_barycenter(padded(X), weights=weights, tol=0, max_iter=100, **band)
    assert z.shape == (16, 2)
    gradient = sum(w * reference.soft_dtw_value_and_grad(z, x, **band)[1] for w, x in zip(weights, X, strict=True))
    assert np.abs(gradient).max() < 1e-4


def test_weights_are_repeats(backend):
    X = walks(1, (10, 10, 10, 50))
    repeated = cudtw.soft_dtw_barycenter([X[0], X[0], X[1], X[2]], max_iter=5)
    assert_close(cudtw.soft_dtw_barycenter(X, weights=[2, 1, 1, 0], max_iter=5), repeated)


@pytest.mark.parametrize("scale", [2.0**-30, 2.0**20])
def test_the_scale_of_the_data_does_not_matter(scale):
    X = np.stack(walks(2, [20] * 4))
    assert_close(cudtw.soft_dtw_barycenter(scale * X, 0.1 * scale**2) / scale, cudtw.soft_dtw_barycenter(X, 0.1), 1e-6)


def test_where_it_starts():
    X = [[0.0, 2.0], [0.0, 2.0, 4.0], [3.0, 3.0, 3.0]]
    assert_close(cudtw.soft_dtw_barycenter(X, max_iter=0), [[1], [2], [3]])
    assert_close(cudtw.soft_dtw_barycenter(X, max_iter=0, init=[0, 3], barycenter_length=4), [[0], [1], [2], [3]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1]}, "^weights must hold one number for each of the 2"),
        ({"weights": [1, -1]}, "^weights must be finite and not negative"),
        ({"weights": [1e308, 1e308]}, "^weights .* with a finite sum"),
        ({"weights": [0, 0]}, "^weights must hold at least one"),
        ({"init": np.zeros((3, 2))}, "^init has 2 channels, but X has 1"),
        ({"init": [1, np.nan, 2]}, "^init contains NaN"),
        ({"init": []}, "^init is empty"),
        ({"init": np.zeros((1, 5, 1))}, "^init must be one series"),
        ({"barycenter_length": 0}, "^barycenter_length"),
        ({"barycenter_length": 30, "itakura_max_slope": 2}, "leaves no path"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        cudtw.soft_dtw_barycenter(np.eye(2, 5), **options)


def test_problems_solved_together_do_not_disturb_each_other():
    def rosenbrock(points, running):
        a, b = points.T
        gradient = np.stack([2 * (a - 1) - 400 * a * (b - a * a), 200 * (b - a * a)], axis=1)
        return np.where(running, (1 - a) ** 2 + 100 * (b - a * a) ** 2, np.nan), gradient

    starts = np.array([[-1.2, 1.0], [3.0, 3.0], [1.0, 1.0]])
    with np.errstate(all="ignore"):
        assert_close(minimize(rosenbrock, starts, np.full(3, 0.01), 200, 0), np.ones((3, 2)), 1e-6)
        together = minimize(rosenbrock, starts, np.full(3, 0.01), 15, 0)
        assert_close(together[:1], minimize(rosenbrock, starts[:1], np.full(1, 0.01), 15, 0))
