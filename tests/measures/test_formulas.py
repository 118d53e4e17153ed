"""`Cost`, and the haversine distance, which is one."""

import pickle
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.metrics.pairwise import haversine_distances
from sklearn.model_selection import GridSearchCV

import cudtw
from cudtw import Cost
from cudtw._engine.cpu import kernel
from cudtw._measures.costs import cost_source
from cudtw._measures.dtw import DTW

from .. import reference
from ..engine.test_lanes import MACHINE, TARGETS
from ..support import assert_all_close, assert_close, assert_same, walk, walks

X, Y = walks(0, (21, 40, 5), 3), walks(1, (38, 23, 6), 3)
SQUARES = Cost("pow(a[0] - b[0], 2) + (a[1] - b[1]) * (a[1] - b[1]) + w * pow(a[2] - b[2], 2.0)", w=1)
EVERYTHING = Cost(
    """w * fabs(a[0] - b[2]) + exp(-a[2] * b[0]) / 3 + log(2 + sin(3 * a[0]) * cos(b[2])) + asin(tanh(a[2] - b[0]) / 2)
    + (a[0] > b[0] && !(a[2] <= 0.1) || b[2] >= 0.5 ? atan2(a[2], b[0] + 0.05) : sqrt(fmax(a[0], 0.02)))
    - fmin(pow(2 + a[0], b[0]), s) * (a[0] != b[0]) + (a[2] < b[2]) * 2.5e-1f""",
    w=1.5,
    s=1.1,
)
SHAPES = ["({} + {})", "({} - {})", "({} * {})", "({} / exp({}))", "fmin({}, {})", "fmax({}, {})", "(1.0 * ({} < {}))"]
SHAPES += ["(-{})", "fabs({})", "sin({})", "(1 - cos({}))", "tanh({})", "pow({}, 2)", "pow({}, 3)", "log(1 + {})"]


def everything(a, b):
    holds = (a[0] > b[0]) & ~(a[2] <= 0.1) | (b[2] >= 0.5)
    first = 1.5 * abs(a[0] - b[2]) + np.exp(-a[2] * b[0]) / 3 + np.log(2 + np.sin(3 * a[0]) * np.cos(b[2]))
    chosen = np.where(holds, np.arctan2(a[2], b[0] + 0.05), np.sqrt(np.maximum(a[0], 0.02)))
    last = (a[2] < b[2]) / 4 - np.minimum((2 + a[0]) ** b[0], 1.1) * (a[0] != b[0])
    return first + np.arcsin(np.tanh(a[2] - b[0]) / 2) + chosen + last


def costs(x, y):
    return everything(x.T[:, :, None], y.T[:, None])


def at(cost, *columns, dtype=np.float64):
    """The cost between the points whose channels are these, in pairs: a[0], b[0], a[1], ..."""
    a, b = (np.array(np.broadcast_arrays(*columns)[side::2], dtype).T[:, None] for side in (0, 1))
    return cudtw.dtw(a, b, cost=cost, x_lengths=np.ones(len(a), int), check_finite=False)


@pytest.mark.memcheck
def test_values_of_every_operation(backend):
    expected = [[reference.align(costs(x, y), 0, sakoe_chiba_radius=4)[0] for y in X] for x in X]
    assert_close(cudtw.cdist_dtw(X, cost=EVERYTHING, sakoe_chiba_radius=4), expected)


@pytest.mark.memcheck
@pytest.mark.parametrize(("dtype", "tolerance"), [("f8", 1e-7), ("f4", 1e-4)])
def test_gradients_of_every_operation(backend, dtype, tolerance):
    sides = [[each.astype(dtype) for each in side] for side in (X, Y)]
    found = cudtw.soft_dtw_value_and_grad(*sides, 0.3, cost=EVERYTHING)
    for pair, (x, y) in enumerate(zip(*sides, strict=True)):
        x, y = x.astype(float), y.astype(float)
        value, alignment, _, _ = reference.align(costs(x, y), 0.3)
        in_x, in_y = (
            np.transpose([(alignment * (moved(step) - moved(-step))).sum(axis) / 2e-7 for step in 1e-7 * np.eye(3)])
            for moved, axis in (
                (lambda step, x=x, y=y: costs(x + step, y), 1),
                (lambda step, x=x, y=y: costs(x, y + step), 0),
            )
        )
        assert_all_close([part[pair] for part in found], (value, in_x, in_y), tolerance)


FUNCTIONS = {"exp": np.exp, "log": np.log, "sin": np.sin, "cos": np.cos, "asin": np.arcsin, "tanh": np.tanh}
FUNCTIONS |= {"sqrt": np.sqrt, "pow": np.power, "atan2": np.arctan2}
CHOICE = Cost(
    "".join(
        f"a[1] == {number} ? {name}(a[0]{', b[0]' * (each.nin - 1)}) : "
        for number, (name, each) in enumerate(FUNCTIONS.items())
    )
    + "a[1] == 9 ? fmin(log(a[0]), log(b[0])) : fmax(log(a[0]), log(b[0]))"
)


@np.errstate(all="ignore")
def check_functions(dtype):
    random, limits = np.random.default_rng(0), np.finfo(dtype)
    sizes = [random.uniform(0, 1, 150), random.uniform(0, 12, 150), 10 ** random.uniform(-30, 6, 150)]
    special = [0, 1, 2, 3, 0.5, 80, 100, 700, 1e6, np.pi, np.pi / 2]
    u, v = (np.concatenate([*sizes, np.repeat(special, 40)]) * random.choice([-1, 1], 890) for _ in range(2))
    u, v = u.astype(dtype).astype(float), random.permutation(v).astype(dtype).astype(float)
    truths = [each(*(u, v)[: each.nin]) for each in FUNCTIONS.values()]
    for number, truth in enumerate([*truths, np.fmin(np.log(u), np.log(v)), np.fmax(np.log(u), np.log(v))]):
        found, truth = at(CHOICE, u, v, number, 0, dtype=dtype), truth.astype(dtype)
        is_finite = np.isfinite(truth)
        assert_same(found[~is_finite], truth[~is_finite])
        # pow takes the rounding of its logarithm, and without a fused product a sine takes that of its argument.
        room = 1 + abs(np.log(abs(truth) + limits.tiny)) * (number == 7)
        floor = limits.tiny + abs(u) * 2.0**-52 * (number in (2, 3))
        assert (abs(found - truth) <= 4 * limits.eps * room * abs(truth) + floor)[is_finite].all(), number


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_functions_over_their_range(backend, dtype):
    check_functions(dtype)


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.processor)
def test_functions_on_every_instruction_set(monkeypatch, target):
    if target.register_bytes > MACHINE.register_bytes:
        pytest.skip("this processor lacks those instructions")
    monkeypatch.setattr(kernel, "this_machine", lambda: target)
    monkeypatch.setenv("CUDTW_DEVICE", "cpu")
    check_functions("f8")


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("(a[0] > b[0]) * 2 - -(a[0] == 5) + 1 / 2.0", 3.5),
        ("a[0] - b[0] - 1 + a[0] / b[0] / 2 * 3", 5.75),
        ("3 > 2 > 1 || 0 && 1 ? 7 : b[0] ? !a[0] + (2 && a[0]) : 9", 1),
    ],
)
def test_precedence_and_conditions_are_those_of_cpp(device, expression, expected):
    assert at(Cost(expression), [5.0], [2.0]) == expected


def test_it_works_wherever_a_cost_does(device):
    x, y, cost = X[0], Y[0], {"cost": SQUARES}
    assert_close(cudtw.dtw(X, Y, slack=2, **cost), cudtw.dtw(X, Y, slack=2, squared=True))
    assert_same(cudtw.dtw_path(x, y, **cost).path, cudtw.dtw_path(x, y).path)
    assert_close(cudtw.dtw_warp(x, y, **cost), cudtw.dtw_warp(x, y))
    assert_close(cudtw.distance(X, Y, "frechet", **cost), cudtw.distance(X, Y, "frechet") ** 2)
    assert_close(cudtw.distance(X, Y, "lcss", **cost), cudtw.distance(X, Y, "lcss"))
    assert_all_close(
        cudtw.subsequence_search(x[:5], y, 3, **cost)[:3], cudtw.subsequence_search(x[:5], y, 3, squared=True)[:3]
    )
    for function, options in (
        (cudtw.soft_dtw_value_and_grad, {"divergence": True, "free_tail": True}),
        (cudtw.sharp_dtw_value_and_grad, {}),
        (cudtw.align_series_value_and_grad, {}),
    ):
        assert_all_close(function(x, y, **options, **cost)[:3], function(x, y, **options)[:3])
    vjp = partial(cudtw.cdist_soft_dtw_vjp, X, Y, cotangent=np.arange(9.0).reshape(3, 3))
    assert_all_close(vjp(**cost).grad_X, vjp().grad_X)


def test_each_channel_on_its_own_and_any_of_many(device):
    l1, wide = Cost("fabs(a[0] - b[0])"), walks(0, (9, 12), 40)
    assert_close(*(cudtw.dtw(X, Y, cost=cost, independent_channels=True) for cost in (l1, "l1")))
    most = Cost(" + ".join(f"fabs(a[{c}] - b[{c}])" for c in range(8, 40)))
    assert_close(cudtw.dtw(*wide, cost=most), cudtw.dtw(*(each[:, 8:] for each in wide), cost="l1"))
    value, in_x, _ = reference.soft_dtw_value_and_grad(*(each[:, 8:] for each in wide), cost="l1")
    assert_all_close(cudtw.soft_dtw_value_and_grad(*wide, cost=most)[:2], (value, np.pad(in_x, ((0, 0), (8, 0)))))


def test_torch_with_second_derivatives(torch_device):
    torch = pytest.importorskip("torch")
    x, y = (torch.tensor(np.stack(walks(seed, (4, 4), 3)), device=torch_device, requires_grad=True) for seed in (2, 3))
    loss = pickle.loads(pickle.dumps(cudtw.torch.SoftDTW(0.3, cost=EVERYTHING, reduction="none")))
    assert loss.cost == EVERYTHING
    pairs = zip(x.detach().cpu().numpy(), y.detach().cpu().numpy(), strict=True)
    assert_close(loss(x, y).tolist(), [reference.align(costs(*pair), 0.3)[0] for pair in pairs])
    assert torch.autograd.gradcheck(loss, (x, y), fast_mode=True)
    assert torch.autograd.gradgradcheck(loss, (x, y), fast_mode=True)
    compiled = torch.compile(
        lambda x, y: cudtw.torch.soft_dtw(x, y, 0.3, cost=EVERYTHING), fullgraph=True, backend="aot_eager"
    )
    assert_close(compiled(x, y).tolist(), loss(x, y).tolist())


def test_other_parameters_compile_nothing(backend, request):
    def kernels():
        if backend == "gpu":
            return set(cudtw._engine.cuda.runtime.open_gpu(None, "")._kernels)
        return kernel.compiled.cache_info().currsize if backend == "cpu" else {name for name, _ in gpu.launches}

    gpu, known = backend == "emulated" and request.getfixturevalue("emulated"), []
    for w in (1.0, 0.0, -3.0):
        assert cudtw.dtw([1, 4], [2, 2], cost=Cost("w * fabs(a[0] - b[0])", w=w)) == (-15 if w < 0 else 3 * w)
        known.append(kernels())
    assert known[0] == known[-1]


def test_nan_is_an_error_and_infinity_forbids_a_cell(backend):
    root, x = Cost("sqrt(a[0] - b[0] + 1)"), np.array([0.0, 1, 2, 3, 4])
    with pytest.raises(ValueError, match=r"result at \[0\] is NaN: cost gives NaN"):
        cudtw.dtw(x, x, cost=root)
    assert cudtw.dtw(x, x, cost=root, sakoe_chiba_radius=0) == 5
    assert np.isnan(cudtw.cdist_dtw([x, x + 9], [x], cost=root, check_finite=False)).tolist() == [[True], [False]]
    if backend == "emulated":
        return
    for function in (cudtw.dtw_path, cudtw.soft_dtw_value_and_grad, cudtw.subsequence_search, cudtw.accumulated_cost):
        with pytest.raises(ValueError, match="cost gives NaN"):
            function(x, x, cost=root, **({"k": 1} if function is cudtw.subsequence_search else {}))
    near = Cost("fabs(a[0] - b[0]) < 1 ? a[0] * b[0] : 1 / 0.0")
    assert_all_close(cudtw.soft_dtw_value_and_grad(x, x, cost=near), (30, x, x))
    with pytest.raises(OverflowError, match="cost forbids a cell of every path"):
        cudtw.dtw(x, x + 1, cost=near)
    with pytest.raises(OverflowError, match="cost forbids a cell of every"):
        cudtw.subsequence_dtw(x, x + 9, cost=near)


def places(seed, length):
    return walk(seed, length, 2) * [0.3, 3]


@pytest.mark.parametrize(("dtype", "scale"), [("f8", 1), ("f4", 1), ("f4", 1e-5)])
def test_haversine(backend, dtype, scale):
    x, y = ((places(seed, length) * scale + [0.7, 2]).astype(dtype) for seed, length in ((0, 21), (1, 30)))
    expected = reference.align(haversine_distances(x.astype(float), y.astype(float)), 0)[0]
    assert_close(cudtw.dtw(x, y, cost="haversine") / expected, 1, 1e-12 if dtype == "f8" else 2e-6)


def test_haversine_at_its_corners_and_outside_its_domain(device):
    x, ends = places(0, 9), np.array([[np.pi / 2, 0], [0, 0]])
    assert_close(cudtw.dtw(ends, [[-np.pi / 2, 1], [0, np.pi]], cost="haversine", sakoe_chiba_radius=0), 2 * np.pi)
    assert_all_close(cudtw.soft_dtw_value_and_grad(x, x.copy(), 0, cost="haversine"), (0, 0 * x, 0 * x))
    assert cudtw.distance(x, x + 1e-3, "lcss", metric_params={"epsilon": 1 / 6371}, cost="haversine") == 1
    assert cudtw.cdist_dtw([x, x[:5]], cost="haversine")[0, 1] == cudtw.dtw(x, x[:5], cost="haversine")
    with pytest.raises(ValueError, match=r"needs latitudes from -pi/2 to pi/2, in radians.*series 0 of y"):
        cudtw.dtw(x, x + 48, cost="haversine")
    with pytest.raises(ValueError, match="needs 2 channels, latitude and longitude, not 3"):
        cudtw.dtw(X, Y, cost="haversine")


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("a[0] - c[0]", r"cost:1:8: error: use of undeclared identifier 'c'.*\n    a\[0\] - c\[0\]\n {11}\^$"),
        ("a[0] +\n  tan(b[0])", "cost:2:3: error: use of undeclared identifier 'tan'; the functions are fabs"),
        ("(a[0] - b[0])^2", r"expected an operator before '\^'; write a power as pow"),
        ("(a[0] - b[0]) ** 2", "write a power as pow"),
        ("fabs(a[0] - b[0]", r"expected '\)' at the end"),
        ("", "expected an expression at the end"),
        ("a - b", r"expected '\[' before '-'"),
        ("a[-1]", "an index must be a whole number"),
        ("a[0] = 1", "expected an operator before '='"),
        ("a[0]--b[0]", "expected an operator before '--'"),
        ("a[0]; } int x() {", "expected an operator before ';'"),
        ("1 / 2 * a[0]", r"C\+\+ would round this quotient"),
        ("(a[0] > 0) / 2", r"C\+\+ would round this quotient"),
        ("010 * a[0]", "'010' is not a finite decimal number"),
        ("1e999", "not a finite decimal number"),
        ("fmin(a[0])", "fmin takes 2 arguments, not 1"),
        pytest.param("(" * 900 + "1" + ")" * 900, "more than 64 operations", id="deep"),
        pytest.param("1+" * 10**5, "the limit is 2,000 tokens", id="long"),
        pytest.param("+".join(f"a[{c}]" for c in range(33)), "33 channels, and the limit is 32", id="wide"),
    ],
)
def test_a_mistake_is_shown_in_its_line(expression, words):
    with pytest.raises(ValueError, match=words):
        Cost(expression)


@settings(max_examples=400)
@given(st.lists(st.sampled_from([*"()?:+-/<!,[]1é٣\n", "a[0]", "b", "2.5", "pow(", "sin(", "&&", "=="]), max_size=9))
def test_any_text_is_a_cost_or_a_mistake(tokens):
    try:
        assert cost_source(Cost(text := "".join(tokens))._as_plain())[0].kind.name.isascii()
    except ValueError as error:
        assert str(error).startswith("cost:") and str(error).split("\n")[1][4:] in text


def test_bad_parameters_and_indices():
    for call, error, words in (
        (lambda: Cost("w * a[0]", w="2"), TypeError, "w must be a number"),
        (lambda: Cost("w * a[0]", w=np.nan), ValueError, "w must be finite"),
        (lambda: Cost("a[0]", w=1), ValueError, "given w, which its expression does not use"),
        (lambda: Cost("a[0]", a=1), ValueError, "a has a meaning of its own"),
        (lambda: Cost(lambda a, b: 0), TypeError, "expression must be a string"),
        (lambda: cudtw.dtw(X, Y, cost="a[0] - b[0]"), ValueError, "or a cudtw.Cost"),
        (lambda: cudtw.dtw(X, Y, cost=Cost("a[0] - b[3]")), ValueError, "index 3, but its points have 3 channels"),
        (lambda: cudtw.dtw(X, Y, cost=SQUARES, independent_channels=True), ValueError, "its points have 1 channel"),
        (lambda: cudtw.dtw_barycenter(X, cost=SQUARES), ValueError, "not a Cost. Use DTWKMedoids"),
    ):
        with pytest.raises(error, match=words):
            call()


@pytest.mark.parametrize(
    ("expression", "may_be_negative"),
    [
        ("w * (a[0] - b[0]) * (a[0] - b[0]) / 2 + sqrt(a[1])", False),
        ("1 - cos(a[0] - b[0]) + log(1 + pow(a[0], 4)) + w * (a[0] < 0 ? 1 : fmax(0, b[0]))", False),
        ("w * a[0] * b[0]", True),
        ("w * pow(a[0], 3)", True),
        ("fmin(w, a[0])", True),
        ("log(0.5 + w)", True),
        ("-w", True),
    ],
)
def test_tools_that_need_distances_look_at_its_sign(expression, may_be_negative):
    def fit(w):
        return cudtw.DTWNeighborsRegressor(weights="distance", cost=Cost(expression, w=w)).fit(X, [1, 2, 3])

    if not may_be_negative:
        assert fit(0.2).n_samples_fit_ == 3
    with pytest.raises(ValueError, match=r"not negative.*fmax\(0, ...\)"):
        fit(0.2 if may_be_negative else -0.2)


@pytest.mark.parametrize(
    ("expression", "is_symmetric"),
    [
        (SQUARES.expression, True),
        ("w * (a[0] != b[0]) + fmin(a[1], b[1]) * cos(a[0] - b[0]) - sin(a[0] - b[0]) * tanh(-b[1] + a[1])", True),
        ("w * pow(a[0] - b[0], 3)", False),
        ("w * fabs(a[0] - b[1])", False),
        ("w * fmax(a[0] - b[0], 0)", False),
        ("w * fabs(a[0] - b[0]) / (2 + a[0])", False),
        ("w * exp(a[0] - b[0]) + (a[0] < b[0])", False),
    ],
)
def test_a_triangle_is_mirrored_only_for_a_symmetric_form(expression, is_symmetric):
    cost = Cost(expression, w=2)
    assert DTW(cost=cost).sweep(np.dtype(float)).is_symmetric is is_symmetric
    assert_same(cudtw.cdist_dtw(X, cost=cost), cudtw.cdist_dtw(X, X, cost=cost))


@settings(max_examples=300)
@given(
    st.recursive(
        st.sampled_from(["a[0]", "b[0]", "(a[0] - b[0])", "(b[1] - a[1])", "1.5"]),
        lambda parts: st.builds(str.format, st.sampled_from(SHAPES), parts, parts),
        max_leaves=5,
    )
)
@np.errstate(all="ignore")
def test_what_a_form_shows_is_true(text):
    """Python reads these expressions as C++ does."""
    (source, features), (a, b) = cost_source(Cost(text)._as_plain()), np.random.default_rng(0).normal(size=(2, 2, 50))
    given, swapped = (eval(text, vars(np) | {"pow": np.power}, {"a": u, "b": v}) for u, v in ((a, b), (b, a)))
    assert not features.is_symmetric or np.allclose(given, swapped, equal_nan=True)
    assert source.kind.is_signed or not np.any(given < 0)


def test_it_is_a_value_that_estimators_can_hold():
    assert pickle.loads(pickle.dumps(SQUARES)) == eval(repr(SQUARES)) == SQUARES != EVERYTHING
    assert len({SQUARES, clone(cudtw.DTWDistances(cost=SQUARES)).cost}) == 1 and SQUARES.parameters == {"w": 1}
    grid = {"cost": [Cost(SQUARES.expression, w=w) for w in (0, 9)]}
    search = GridSearchCV(cudtw.DTWNeighborsClassifier(), grid, cv=2, error_score="raise").fit(X + Y, [0, 1] * 3)
    assert search.best_params_["cost"] in grid["cost"]


def test_a_store_is_only_compared_with_it(tmp_path):
    distributed = pytest.importorskip("cudtw.distributed")
    store = partial(distributed.store_all_pairs, cudtw.cdist_dtw, X, store=tmp_path, tile_size=2)
    assert_close(store(cost=SQUARES).compute(), cudtw.cdist_dtw(X, squared=True))
    with pytest.raises(ValueError, match="different job"):
        store(cost=Cost(SQUARES.expression, w=2))
    header, compiled = tmp_path / "zarr.json", kernel.compiled.cache_info().currsize
    header.write_text(header.read_text().replace("pow(a[0] - b[0], 2)", "tanh(a[0] + 7 * b[0])"))
    with pytest.raises(ValueError, match=r"different job.*tanh"):
        store(cost=SQUARES)
    assert_close(distributed.open_all_pairs(tmp_path).compute(), cudtw.cdist_dtw(X, cost=SQUARES))
    assert kernel.compiled.cache_info().currsize == compiled
