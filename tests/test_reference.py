"""The independent reference, against the stored cases and against adding up every path."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from . import reference
from .support import COSTS, assert_close, cases, loss_options, signature_options, walks, walks_for


@cases("timeseries", "dtw", "soft_dtw", "soft_dtw_divergence", "soft_dtw_grad", "gak")
def test_stored_time_series_cases(case):
    x, y, params, expected = case["inputs"]["x"], case["inputs"]["y"], case["params"], case["expected"]
    if case["op"] == "dtw":
        assert_close(reference.dtw(x, y, **params), expected["value"])
    elif case["op"] == "gak":
        assert_close(reference.log_gak(x, y, **params), np.log(expected["value"]))
    else:
        assert_close(reference.soft_dtw(x, y, divergence="divergence" in case["op"], **params), expected["value"])
    if case["op"] == "soft_dtw_grad":
        assert_close(reference.soft_dtw_alignment(x, y, **params)[0], expected["alignment"])
        assert_close(reference.soft_dtw_value_and_grad(x, y, **params)[1], expected["grad_x"])


@cases("signature", "paired", "gram", where=lambda case: case["params"]["solver"] == "fd")
def test_stored_signature_cases(case):
    X = case["inputs"]["X"]
    gram = reference.all_pairs(reference.signature_kernel, X, case["inputs"].get("Y", X), **signature_options(case))
    assert_close(gram if case["op"] == "gram" else gram.diagonal(), case["expected"], 1e-10)


@cases("alignment", "warp_sdtw")
def test_stored_penalty_cases(case):
    value, grad_x, grad_y, _, in_penalty = reference.soft_dtw_derivatives(
        *case["inputs"].values(), **loss_options(case)
    )
    for name, part in {"value": value, "grad_X": grad_x, "grad_Y": grad_y, "grad_warp": in_penalty}.items():
        assert_close(part, case["expected"][name])


@pytest.mark.parametrize("cost", COSTS)
def test_derivatives_against_finite_differences(cost):
    (x, y), (dx, dy) = walks_for(cost, 0, (5, 7), 3), walks(1, (5, 7), 3)
    options = {"cost": cost, "free_tail": True, "divergence": True, "divide_by": "ctc"}
    _, grad_x, grad_y, in_gamma, in_penalty = reference.soft_dtw_derivatives(x, y, 0.7, warp_penalty=0.2, **options)
    ahead, behind = (
        reference.soft_dtw(x + h * dx, y + h * dy, 0.7 + h, warp_penalty=0.2 + 3 * h, **options) for h in (1e-6, -1e-6)
    )
    assert_close((ahead - behind) / 2e-6, np.vdot(grad_x, dx) + np.vdot(grad_y, dy) + in_gamma + 3 * in_penalty, 1e-7)


@pytest.mark.parametrize(("cost", "name"), [("euclidean", "euclidean"), ("l1", "cityblock"), ("cosine", "cosine")])
def test_costs_against_scipy(cost, name):
    x, y = walks(0, (5, 7), 3)
    assert_close(reference.cost_matrix(x, y, cost), cdist(x, y, name))


def paths_to(i, j):
    if i == j == 0:
        return [[(0, 0)]]
    earlier = [(a, b) for a, b in ((i - 1, j - 1), (i - 1, j), (i, j - 1)) if a >= 0 and b >= 0]
    return [[*path, (i, j)] for cell in earlier for path in paths_to(*cell)]


@pytest.mark.parametrize("shape", [(1, 1), (1, 4), (4, 4), (5, 3)])
@pytest.mark.parametrize("band", [{}, {"sakoe_chiba_radius": 0}, {"sakoe_chiba_radius": 1}])
def test_against_every_path(shape, band):
    x, y = walks(0, shape, channels=2)
    costs, allowed = reference.squared_distances(x, y), reference.allowed(*shape, **band)
    visited = np.array(
        [[[(i, j) in path for j in range(len(y))] for i in range(len(x))] for path in paths_to(len(x) - 1, len(y) - 1)]
    )
    visited = visited[~(visited & ~allowed).any(axis=(1, 2))]
    totals = (visited * costs).sum(axis=(1, 2))
    odds, local = np.exp(-totals / 0.7), np.exp(-costs / 2)

    assert_close(reference.dtw(x, y, **band), np.sqrt(totals.min()))
    alignment, value = reference.soft_dtw_alignment(x, y, 0.7, **band)
    assert_close(value, -0.7 * np.log(odds.sum()))
    assert_close(alignment, np.average(visited, axis=0, weights=odds))
    products = np.where(visited, local / (2 - local), 1).prod(axis=(1, 2))
    assert_close(reference.log_gak(x, y, normalize=False, **band), np.log(products.sum()))
