"""Every stored case of alignment, through the reference, the NumPy-style functions and torch, on every back end."""

import numpy as np
import pytest

import cudtw

from ...reference import alignment as alignment_reference
from ...support import assert_close, cases
from ...torch.test_soft_dtw import host, leaves

torch = pytest.importorskip("torch")
ct = pytest.importorskip("cudtw.torch")

STEP_NAMES = {"min": "minimum", "weights": "step_weights", "penalties": "step_penalties", "pinned": "pin_starts"}
STEP_GRADS = {"grad_gamma": "gamma", "grad_W": "step_weights", "grad_penalties": "step_penalties"}
SCORE_NAMES = {"temp": "temperature", "open": "gap_open", "extend": "gap_extend"}
FUNCTIONS = {"sw": "smith_waterman", "nw": "needleman_wunsch", "affine": "affine_alignment"}


def numbers(nested):
    return np.array(nested, float)


def step_case(case):
    """The arrays, each pair's size, and the options."""
    params, inputs = dict(case["params"]), case["inputs"]
    arrays = [numbers(inputs[name]) for name in "CXY" if name in inputs]
    shape = arrays[0].shape[1:] if len(arrays) == 1 else [array.shape[1] for array in arrays]
    sizes = np.array(params.pop("lengths", [shape] * len(arrays[0])))
    if "band" in params:
        arrays[0][:, abs(np.subtract(*np.indices(shape))) > params.pop("band")] = np.inf
    if "W" in inputs:
        params["weights"] = numbers(inputs["W"])
    if "start" in params:
        params["starts"] = params.pop("start")[0]
        params["ends"] = [(i - sizes[0, 0], j - sizes[0, 1], weight) for i, j, weight in params.pop("end")[0]]
    params["divide_by"] = params.pop("norm", "").lower() or None
    return arrays, sizes, {STEP_NAMES.get(name, name): value for name, value in params.items()}


def with_lengths(arrays, sizes, options):
    return options | ({"lengths": sizes} if len(arrays) == 1 else {"x_lengths": sizes[:, 0], "y_lengths": sizes[:, 1]})


def divisors(sizes, options):
    n, m = sizes.T
    return {None: 1, "n": n, "m": m, "nm": n * m, "ctc": (m - 1) / 2}[options["divide_by"]]


def assert_values(values, expected):
    expected = numbers(expected)
    assert np.array_equal(np.isinf(values), np.isinf(expected))
    assert_close(np.nan_to_num(values), np.nan_to_num(expected))


@cases("alignment", "gdtw", where=lambda case: "C" in case["inputs"])
def test_the_reference_of_steps(case):
    (costs,), sizes, options = step_case(case)
    scales, plain = np.broadcast_to(divisors(sizes, options) * len(sizes), len(sizes)), {**options}
    del plain["divide_by"]
    for pair, (n, m) in enumerate(sizes):
        own = plain | ({"step_weights": plain["step_weights"][pair]} if "W" in case["inputs"] else {})
        result = alignment_reference.align(costs[pair, :n, :m], **own)
        assert_values(result.value, case["expected"]["values"][pair])
        assert_close(result.grad / scales[pair], numbers(case["expected"]["grad_C"])[pair, :n, :m])


@cases("alignment", "gdtw")
def test_steps(backend, case):
    (arrays, sizes, options), expected = step_case(case), case["expected"]
    function, wrt = (
        "align" if len(arrays) == 1 else "align_series",
        {STEP_GRADS[key]: key for key in expected if key in STEP_GRADS},
    )
    options = with_lengths(arrays, sizes, options)
    values, *grads, by_name = getattr(cudtw, f"{function}_value_and_grad")(*arrays, wrt=list(wrt), **options)
    assert_values(values * divisors(sizes, options), expected["values"])
    assert_values(getattr(cudtw, function)(*arrays, **options).mean(), expected["value"])
    for grad, key in zip(grads, ["grad_C"] if len(arrays) == 1 else ["grad_X", "grad_Y"], strict=True):
        assert_close(grad / len(sizes), expected[key])
    for name, key in wrt.items():
        assert_close(by_name[name] if key == "grad_W" else by_name[name].mean(axis=0), expected[key])


@cases("alignment", "gdtw")
def test_steps_in_torch(torch_backend, case):
    (arrays, sizes, options), expected = step_case(case), case["expected"]
    named = dict(
        zip(["grad_C"] if len(arrays) == 1 else ["grad_X", "grad_Y"], leaves(torch_backend, *arrays), strict=True)
    )
    inputs, options = list(named.values()), with_lengths(arrays, sizes, options)
    for key in expected.keys() & STEP_GRADS:
        named[key] = options[STEP_GRADS[key]] = leaves(torch_backend, options[STEP_GRADS[key]])[0]
    value = (ct.align if len(arrays) == 1 else ct.align_series)(*inputs, **options).mean()
    value.backward()
    assert_values(host(value), expected["value"])
    for key, leaf in named.items():
        assert_close(host(leaf.grad), expected[key])


@cases("alignment", "minop")
def test_minimums(backend, case):
    values, name, gamma = numbers(case["inputs"]["v"]), case["params"]["min"], case["params"]["gamma"]
    count, first_row = len(values), {"starts": [(0, slice(None))], "pin_starts": True, "minimum": name}
    in_a_cell = [[*values, np.inf], [*[np.inf] * count, 0]], {"steps": [(1, count - k) for k in range(count)]}
    over_ends = [values], {"ends": [(0, slice(None))]}
    results = [cudtw.align_value_and_grad(costs, gamma, **first_row, **own) for costs, own in (in_a_cell, over_ends)]
    for value, grad in (alignment_reference.minimum_of(name, values, gamma), *((r.value, r.grad[0]) for r in results)):
        assert_close(value, case["expected"]["value"])
        assert_close(grad[:count], case["expected"]["grad_v"])


def score_case(case):
    options = {SCORE_NAMES.get(name, name): value for name, value in case["params"].items()}
    wrt = {SCORE_NAMES.get(key[5:], key[5:]): key for key in case["expected"] if key not in ("value", "grad_S")}
    return FUNCTIONS[case["op"]], numbers(case["inputs"]["S"]), options, wrt


@cases("alignment", *FUNCTIONS)
def test_the_reference_of_sequences(case):
    _, scores, options, wrt = score_case(case)
    n, m = options.pop("lengths", scores.shape)
    options["mode"] = options.pop("sink", options.get("mode", "global"))
    value, grad, _, by_name = alignment_reference.sequences(scores[:n, :m], **options)
    assert_close([value, *map(by_name.get, wrt)], [case["expected"][key] for key in ("value", *wrt.values())])
    assert_close(grad, numbers(case["expected"]["grad_S"])[:n, :m])


@cases("alignment", *FUNCTIONS)
def test_sequences(backend, case):
    (function, scores, options, wrt), expected = score_case(case), case["expected"]
    value, grad, by_name = getattr(cudtw, f"{function}_value_and_grad")(scores, wrt=list(wrt), **options)
    assert_close([value, getattr(cudtw, function)(scores, **options)], [expected["value"]] * 2)
    assert_close(grad, expected["grad_S"])
    assert_close([by_name[name] for name in wrt], [expected[key] for key in wrt.values()])


@cases("alignment", *FUNCTIONS)
def test_sequences_in_torch(torch_backend, case):
    function, scores, options, wrt = score_case(case)
    scores, *parameters = leaves(torch_backend, scores, *map(options.get, wrt))
    value = getattr(ct, function)(scores, **options | dict(zip(wrt, parameters, strict=True)))
    results = value, *torch.autograd.grad(value, [scores, *parameters])
    for result, key in zip(results, ["value", "grad_S", *wrt.values()], strict=True):
        assert_close(host(result), case["expected"][key])


@cases("alignment", "sw_recipe")
def test_the_published_scores(backend, case):
    random, params, expected = np.random.RandomState(0), case["params"], case["expected"]
    single, batch = (random.random_sample(shape).astype(np.float32) for shape in ((100, 150), (64, 100, 150)))
    for name, scores, lengths in (("single", single, None), ("batch", batch, case["inputs"]["lengths"])):
        options = {"gap": params[name]["gap"], "temperature": params[name]["temp"], "lengths": lengths}
        assert_close(cudtw.smith_waterman(scores, dtype="float64", **options), expected[f"{name}_float64"])
        assert abs(cudtw.smith_waterman(scores, **options) - expected[f"{name}_printed"]).max() < params["atol_printed"]


@cases("alignment", "hard_affine")
def test_proteins(backend, case):
    scores, params = cudtw.substitution_scores(**case["inputs"]), case["params"]
    options = {"gap_open": params["open"], "gap_extend": params["extend"], "mode": params["mode"]}
    assert cudtw.affine_alignment(scores, temperature=0, **options) == case["expected"]["value"]
    assert cudtw.affine_alignment_path(scores, **options).value == case["expected"]["value"]


@pytest.mark.memcheck
@cases("alignment", "ctc")
def test_ctc(torch_backend, case):
    (logits,), params, expected = leaves(torch_backend, case["inputs"]["logits"]), case["params"], case["expected"]
    targets = torch.tensor([label for target in params["targets"] for label in target], device=torch_backend)
    given = logits.log_softmax(2).transpose(0, 1), targets, params["input_lengths"], [*map(len, params["targets"])]
    value = ct.ctc_loss(*given, params["blank"])
    assert_close(host(value), expected["value"])
    assert_close(host(ct.ctc_loss(*given, params["blank"], "none")), expected["values"])
    assert_close(host(torch.autograd.grad(value, logits)[0]), expected["grad_logits"])


@pytest.mark.memcheck
@cases("alignment", "hvp")
def test_hessian_products(torch_backend, case):
    (costs, along), expected = leaves(torch_backend, case["inputs"]["C"], case["inputs"]["Z"]), case["expected"]
    options = {"gamma": case["params"]["gamma"], "minimum": case["params"]["min"]}
    alignment, value = ct.expected_alignment(costs, **options)
    assert_close(host(value), expected["value"])
    for first in (alignment, *torch.autograd.grad(value, costs, create_graph=True)):
        assert_close(host(first), expected["grad_C"])
        assert_close(host(directional := (first * along).sum()), expected["directional"])
        assert_close(host(torch.autograd.grad(directional, costs)[0]), expected["hvp"])


def sharp_case(case):
    """The series, the options and the gradients. Any matrix is minus the inner products of its rows with -I."""
    inputs, expected, options = case["inputs"], case["expected"], {"gamma": case["params"].get("gamma", np.inf)}
    if case["op"] == "sharp":
        return (inputs["C"], -np.eye(len(inputs["C"][0]))), options | {"cost": "neg_dot"}, [expected["grad_C"]]
    options |= {"cost": case["params"]["cost"], "divergence": True}
    return (inputs["X"], inputs["Y"]), options, [expected["grad_X"], expected["grad_Y"]]


SHARP = cases("alignment", "sharp", "divergence", where=lambda case: case["params"]["kind"] != "soft")


@SHARP
def test_sharp(backend, case):
    series, options, grads = sharp_case(case)
    value, *results = cudtw.sharp_dtw_value_and_grad(*series, **options)
    assert_close([value, cudtw.sharp_dtw(*series, **options)], [case["expected"]["value"]] * 2)
    for result, grad in zip(results, grads, strict=False):
        assert_close(result, grad)


@SHARP
def test_sharp_in_torch(torch_backend, case):
    series, options, grads = sharp_case(case)
    x, y = leaves(torch_backend, *series)
    (value,) = ct.sharp_dtw(x[None], y[None], **options)
    assert_close(host(value), case["expected"]["value"])
    for result, grad in zip(torch.autograd.grad(value, (x, y)), grads, strict=False):
        assert_close(host(result), grad)


@cases("alignment", "dilate")
def test_dilate(torch_backend, case):
    (prediction, target), expected = (
        leaves(torch_backend, case["inputs"]["pred"], case["inputs"]["target"]),
        case["expected"],
    )
    loss = ct.dilate_loss(prediction, target, **case["params"])
    assert_close([host(part) for part in loss], [expected[name] for name in loss._fields])
    assert_close(host(torch.autograd.grad(loss.value, prediction)[0]), expected["grad_pred"])
