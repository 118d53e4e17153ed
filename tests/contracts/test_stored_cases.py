"""Values from other libraries and independent code, in float64, on every back end."""

import numpy as np
import pytest

import cudtw
from cudtw._core.arrays import to_host
from cudtw._core.batch import Batch
from cudtw._input.devices import choose_engine
from cudtw._measures.signature.measure import Signature

from .. import reference
from ..support import (
    ON_ANY_GRID,
    SOFT_DTW_CASES,
    assert_all_close,
    assert_close,
    cases,
    loss_options,
    signature_inputs,
    signature_options,
)

pytestmark = pytest.mark.usefixtures("backend")


@cases("timeseries", "dtw")
def test_dtw(case):
    x, y, params, expected = case["inputs"]["x"], case["inputs"]["y"], case["params"], case["expected"]
    assert_close(cudtw.dtw(x, y, **params), expected["value"])
    assert_close(cudtw.cdist_dtw([x], [y], squared=True, **params), [[expected["value"] ** 2]])
    square = cudtw.cdist_dtw([x, y], **params)
    assert_close(square[0, 1], expected["value"])
    assert (abs(square[0, 1] - square[1, 0]) > 1e-9) == ("not_symmetric" in case["flags"])
    if "path_has_ties" not in case["flags"]:
        assert np.argwhere(cudtw.soft_dtw_alignment(x, y, 0, **params).alignment).tolist() == expected["path"]
    assert_path(*cudtw.dtw_path(x, y, **params), case)


def assert_path(path, distance, case):
    costs, expected = reference.squared_distances(case["inputs"]["x"], case["inputs"]["y"]), case["expected"]
    assert_close([distance, costs[tuple(path.T)].sum() ** 0.5], [expected["value"]] * 2)
    assert path.tolist() == expected["path"] or "path_has_ties" in case["flags"]


@cases("timeseries", "subsequence_dtw")
def test_subsequence_dtw(case):
    distance, start, end, path = cudtw.subsequence_dtw(case["inputs"]["x"], case["inputs"]["y"])
    assert (start, end) == (case["expected"]["start"], case["expected"]["end"])
    assert_path(path, distance, case)


@cases("timeseries", "dba")
def test_dba(case):
    X, expected = case["inputs"]["X"], case["expected"]
    center = cudtw.dtw_barycenter(X, init=case["inputs"]["init"], **case["params"])
    assert_close(center, expected["barycenter"])
    totals = cudtw.cdist_dtw([center], X, squared=True, sakoe_chiba_radius=case["params"].get("sakoe_chiba_radius"))
    assert_close(totals.mean(), expected["objective"])


@cases("timeseries", "soft_dtw", "soft_dtw_divergence")
def test_soft_dtw(case):
    x, y, expected = case["inputs"]["x"], case["inputs"]["y"], case["expected"]["value"]
    params = {**case["params"], "divergence": case["op"] == "soft_dtw_divergence"}
    assert_close(cudtw.soft_dtw(x, y, **params), expected)
    assert_close(cudtw.cdist_soft_dtw([x], [y], **params), [[expected]])
    assert_close(cudtw.soft_dtw_value_and_grad(x, y, **params).value, expected)
    assert_close(cudtw.soft_dtw_alignment(x, y, **params).value, expected)


@cases("timeseries", "soft_dtw_grad")
def test_soft_dtw_gradient(case):
    x, y, params, expected = case["inputs"]["x"], case["inputs"]["y"], case["params"], case["expected"]
    value, grad_x, _ = cudtw.soft_dtw_value_and_grad(x, y, **params)
    assert_close(value, expected["value"])
    assert_close(grad_x, expected["grad_x"])
    assert_close(cudtw.soft_dtw_value_and_grad(y, x, **params).grad_y, expected["grad_x"])
    assert_close(cudtw.soft_dtw_alignment(x, y, **params).alignment, expected["alignment"])


@SOFT_DTW_CASES
def test_both_gradients(case):
    X, Y, options = case["inputs"]["X"], case["inputs"]["Y"], loss_options(case)
    result = cudtw.soft_dtw_value_and_grad(X, Y, **options)
    assert_close([result.value.sum(), cudtw.soft_dtw(X, Y, **options).sum()], [case["expected"]["value"]] * 2)
    assert_close(result.grad_x, case["expected"]["grad_X"])
    assert_close(result.grad_y, case["expected"]["grad_Y"])


@cases("timeseries", "gak")
def test_gak(case):
    x, y, params, expected = case["inputs"]["x"], case["inputs"]["y"], case["params"], case["expected"]
    assert_close(cudtw.gak(x, y, **params) / expected["value"], 1)
    assert_close(cudtw.cdist_gak([x, y], **params)[0] / [1, expected["value"]], [1, 1])
    assert_close(cudtw.gak(x, y, normalize=False, log=True, **params), expected["log_unnormalized"])
    assert_close(cudtw.gak(x, y, normalize=False, **params) / np.exp(expected["log_unnormalized"]), 1)


@cases("timeseries", "softdtw_barycenter")
def test_barycenter(case):
    X, init, params, expected = case["inputs"]["X"], case["inputs"]["init"], case["params"], case["expected"]

    def objective(z):
        return np.dot(params["weights"] or np.ones(len(X)), [reference.soft_dtw(z, x, params["gamma"]) for x in X])

    assert_close(objective(init), expected["objective_init"])
    # The problem is not convex, so another optimiser may end lower, or in a neighbouring minimum.
    slack = 1e-3 * abs(expected["objective"])
    assert objective(cudtw.soft_dtw_barycenter(X, init=init, **params)) <= expected["objective"] + slack
    by_default = cudtw.soft_dtw_barycenter(X, params["gamma"], init=init, weights=params["weights"])
    assert objective(by_default) <= expected["objective_default_stop"] + slack


SIGNATURE_FUNCTIONS = {
    "paired": cudtw.signature_kernel,
    "gram": cudtw.signature_gram,
    "mmd2": cudtw.signature_mmd2,
    "score": cudtw.signature_score,
    "higher_gram": cudtw.higher_order_signature_gram,
    "higher_mmd2": cudtw.higher_order_signature_mmd2,
}


@cases("signature", *SIGNATURE_FUNCTIONS)
@ON_ANY_GRID
def test_signature_values(case):
    function = SIGNATURE_FUNCTIONS[case["op"]]
    assert_close(function(*signature_inputs(case), **signature_options(case)), case["expected"], 1e-10)


@cases("signature", "paired_grad", "gram_grad")
@ON_ANY_GRID
def test_signature_gradients(case):
    (X, Y), options, expected = signature_inputs(case), signature_options(case), case["expected"]
    if case["op"] == "paired_grad":
        value, grad_X, grad_Y = cudtw.signature_kernel_value_and_grad(X, Y, **options)
    else:
        value = cudtw.signature_gram(X, Y, **options)
        grad_X, grad_Y = cudtw.signature_gram_vjp(X, Y, case["inputs"]["W"], **options)
    assert_all_close((value, grad_X, grad_Y), (expected["value"], expected["dX"], expected["dY"]), 1e-10)


@cases("signature", "paired", where=lambda case: case["params"]["solver"] == "exact")
@ON_ANY_GRID
def test_refinement_approaches_the_exact_kernel(case):
    coarse, fine = (cudtw.signature_kernel(case["inputs"]["X"], case["inputs"]["Y"], dyadic_order=n) for n in (4, 7))
    assert_close(fine, case["expected"], 1e-4)
    assert np.abs(fine - case["expected"]).max() < np.abs(coarse - case["expected"]).max() / 32


@cases("signature", "paired", where=lambda case: case["params"]["solver"] == "exact")
def test_the_default_solver_gives_the_exact_kernel(case):
    for rtol in (1e-4, 1e-10):
        assert_close(cudtw.signature_kernel(*signature_inputs(case), rtol=rtol), case["expected"], rtol)


@cases("signature", "transform")
def test_transforms(backend, case):
    engine, kernel = choose_engine(None, None, home=None, work=0), Signature(**case["params"]).scheme
    paths = engine.transformed(Batch.stacked(engine.put(np.array(case["inputs"]["X"]))), kernel.transform)
    assert_close(to_host(paths.points).reshape(np.shape(case["expected"])), case["expected"], 1e-12)
