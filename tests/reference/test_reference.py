"""The independent reference, against the stored cases and against adding up every path."""

from functools import partial

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from .. import reference
from ..support import (
    COSTS,
    assert_all_close,
    assert_close,
    cases,
    loss_options,
    signature_inputs,
    signature_options,
    walks,
    walks_for,
)
from . import signature as signature_reference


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


@cases("signature", "paired", "gram", "mmd2", "score", "higher_gram", "higher_mmd2")
def test_stored_signature_cases(case):
    function = {
        "paired": lambda X, Y, **options: signature_reference.gram(X, Y, **options).diagonal(),
        "higher_gram": signature_reference.higher_order_gram,
        "higher_mmd2": partial(signature_reference.mmd2, gram=signature_reference.higher_order_gram),
    }.get(case["op"]) or getattr(signature_reference, case["op"])
    assert_close(function(*signature_inputs(case), **signature_options(case)), case["expected"], 1e-10)


@cases("signature", "paired_grad", "gram_grad")
def test_stored_signature_gradients(case):
    X, Y = signature_inputs(case)
    weights = np.array(case["inputs"].get("W", np.eye(len(X))))
    grad_X, grad_Y, _ = signature_reference.gram_vjp(X, Y, weights, **signature_options(case))
    assert_all_close((grad_X, grad_Y), (case["expected"]["dX"], case["expected"]["dY"]), 1e-10)


@pytest.mark.parametrize("stencil", signature_reference.STENCILS)
@pytest.mark.parametrize("static_kernel", ["linear", "rbf"])
def test_signature_derivatives_against_finite_differences(static_kernel, stencil):
    (x, y), (dx, dy) = walks(0, (5, 7), 3), walks(1, (5, 7), 3)
    options = dict.fromkeys(("normalize", "lead_lag", "add_time", "basepoint"), True)
    options |= {"stencil": stencil, "dyadic_order": (1, 2)}
    _, grad_x, grad_y, in_scale = signature_reference.derivatives(x, y, static_kernel, 0.7, **options)
    ahead, behind = (
        signature_reference.kernel(x + h * dx, y + h * dy, static_kernel, 0.7 + h, **options) for h in (1e-6, -1e-6)
    )
    assert_close((ahead - behind) / 2e-6, np.vdot(grad_x, dx) + np.vdot(grad_y, dy) + in_scale, 1e-7)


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
