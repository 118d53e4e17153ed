"""General DTW against the reference and against every path."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cudtw

from ... import reference
from ...reference import alignment as alignment_reference
from ...support import assert_close, assert_same, padded, relative_error, walks, walks_for

SIZES = [(70, 150), (33, 64), (64, 65), (50, 20), (9, 9)]
WRT = ["gamma", "step_weights", "step_penalties"]
SLOPES = [(1, 1), (2, 1), (1, 2)]
EVERY = slice(None)
LONG = {
    "steps": [(0, 1), (3, 2), (8, 1), (1, 0), (1, 4)],
    "step_weights": [1, 2.5, 4, 0.5, 0],
    "step_penalties": [0.2, 0, 1, 0.1, 3],
    "starts": [(0, slice(4), 1.5), (2, 0, 0.5), (-8, 1, 1)],
    "ends": [(-1, slice(-5, None), 0.25), (slice(-3, -1), -1, 0)],
}
OPTIONS = {
    "long softmin": LONG,
    "long sparsemin": {**LONG, "minimum": "sparsemin", "pin_starts": True, "itakura_max_slope": 3.0},
    "banded slopes": {"steps": [*SLOPES, (3, 1), (1, 3)], "minimum": "smoothmin", "itakura_max_slope": 3.0},
    "banded matching": {**cudtw.partial_matching_options(), "minimum": "hardmin", "sakoe_chiba_radius": 0},
}


def padded_matrices(sizes=SIZES):
    costs = np.random.default_rng(0).standard_normal((len(sizes), *np.max(sizes, axis=0)))
    for matrix, (n, m) in zip(costs, sizes, strict=True):
        matrix[n:], matrix[:, m:] = np.nan, np.nan
    return costs


def assert_pair(result, pair, expected, tolerance=1e-9):
    """A pair's part of a `MatrixValueAndGrad` is the reference's, with zeros on its padding."""
    assert np.isinf(result.value[pair]) == np.isinf(expected.value)
    assert_close(np.nan_to_num(result.value[pair]), np.nan_to_num(expected.value), tolerance)
    for name, part in {None: result.grad, **result.parameter_grads}.items():
        right = np.asarray(expected.parameter_grads.get(name, expected.grad))
        padding = [(0, room - size) for room, size in zip(part.shape[1:], right.shape, strict=True)]
        assert_close(part[pair], np.pad(right, padding) if padding else right, tolerance)


@pytest.mark.memcheck
@pytest.mark.parametrize("name", OPTIONS)
def test_ragged_matrices(backend, name):
    costs, options = padded_matrices(), {"gamma": 0.7, **OPTIONS[name]}
    result = cudtw.align_value_and_grad(costs, wrt=WRT, lengths=SIZES, **options)
    visits, values = cudtw.expected_alignment(costs, lengths=SIZES, **options)
    assert_close(values, result.value)
    for pair, (n, m) in enumerate(SIZES):
        expected = alignment_reference.align(costs[pair, :n, :m], **options)
        assert_pair(result, pair, expected)
        assert_close(visits[pair], np.pad(expected.visits, [(0, 70 - n), (0, 150 - m)]))


@pytest.mark.memcheck
def test_weights_for_each_cell(backend):
    costs = padded_matrices()
    weights = np.random.default_rng(1).random((*costs.shape, 3)) + costs[..., None] * 0
    result = cudtw.align_value_and_grad(
        costs, 0.8, wrt=WRT[:2], minimum="smoothmin", step_weights=weights, lengths=SIZES
    )
    for pair, (n, m) in enumerate(SIZES):
        own = costs[pair, :n, :m], 0.8, "smoothmin"
        assert_pair(result, pair, alignment_reference.align(*own, step_weights=weights[pair, :n, :m]))


@pytest.mark.memcheck
@pytest.mark.parametrize(("schedule", "lanes"), [("in_turn", 4), ("pipeline", 32)])
def test_schedules_and_budgets(force_shape, schedule, lanes):
    force_shape(lanes, 2, schedule)
    costs, options = padded_matrices([(300, 140), (90, 130)]), {"steps": SLOPES, "lengths": [(250, 140), (90, 130)]}
    result = cudtw.align_value_and_grad(costs, wrt=["gamma"], **options)
    for pair, (n, m) in enumerate(options["lengths"]):
        assert_pair(result, pair, alignment_reference.align(costs[pair, :n, :m], steps=SLOPES))
    if schedule == "pipeline":
        assert_same(
            cudtw.align_value_and_grad(costs, wrt=["gamma"], memory_budget=300_000, **options).grad, result.grad
        )


def test_a_small_budget_changes_no_bit_on_the_cpu():
    costs, options = padded_matrices([(200, 300)] * 2), {"steps": SLOPES, "device": "cpu"}
    whole = cudtw.align_value_and_grad(costs, **options)
    assert_same(cudtw.align_value_and_grad(costs, memory_budget=500_000, **options).grad, whole.grad)
    with pytest.raises(MemoryError, match="memory_budget"):
        cudtw.align_value_and_grad(costs, memory_budget=1000, **options)


def test_the_most_steps_and_the_longest(device):
    steps = [
        (8, 8),
        (8, 0),
        (0, 8),
        (8, 7),
        (7, 8),
        (8, 3),
        (2, 8),
        (5, 5),
        *((a, b) for a in (1, 4) for b in (0, 1, 2, 6)),
    ]
    costs = padded_matrices([(40, 75)] * 2)
    result = cudtw.align_value_and_grad(costs, steps=steps, sakoe_chiba_radius=3)
    assert_pair(result, 1, alignment_reference.align(costs[1], steps=steps, sakoe_chiba_radius=3))


@st.composite
def tiny_problems(draw, steps):
    n, m, weight = draw(st.integers(1, 5)), draw(st.integers(1, 5)), st.sampled_from([0, 0.5, 1, 2])
    cell = st.tuples(st.integers(-n, n - 1), st.integers(-m, m - 1), weight)
    cells = st.lists(cell, min_size=2, max_size=4, unique_by=lambda cell: (cell[0] % n, cell[1] % m))
    steps, costs = draw(steps), np.random.default_rng(draw(st.integers(0, 99))).standard_normal((n, m))
    by_step = st.lists(weight, min_size=len(steps), max_size=len(steps))
    options = {"steps": steps, "step_weights": draw(by_step), "step_penalties": draw(by_step)}
    starts, ends = (draw(cells) if n * m > 1 else [(0, 0, 2)] for _ in "se")
    return costs, options | {"starts": starts, "ends": ends, "pin_starts": draw(st.booleans())}


def assert_all_paths(costs, options):
    totals = np.array(alignment_reference.path_totals(costs, **options))
    expected = [totals.min(initial=np.inf), -0.6 * np.logaddexp.reduce(-totals / 0.6, initial=-np.inf)]
    for function in (cudtw.align, lambda *given, **named: alignment_reference.align(*given, **named).value):
        assert_close(np.nan_to_num([function(costs, gamma, **options) for gamma in (0, 0.6)]), np.nan_to_num(expected))


@given(tiny_problems(st.lists(st.tuples(*[st.integers(0, 3)] * 2).filter(any), min_size=1, max_size=5, unique=True)))
def test_every_path_of_random_steps(device, problem):
    assert_all_paths(*problem)


@settings(max_examples=60)
@given(tiny_problems(st.sampled_from([[(0, 2), (3, 1), (1, 1), (1, 0)]])))
def test_every_path_between_random_boundaries(backend, problem):
    assert_all_paths(*problem)


@pytest.mark.memcheck
@pytest.mark.parametrize(("cost", "channels"), [("sqeuclidean", 2), ("bce", 11)])
def test_series(backend, cost, channels):
    X, Y = walks_for(cost, 0, [40, 9, 25], channels), walks_for(cost, 1, [70, 12, 20], channels)
    options = {"gamma": 0.3, "steps": SLOPES, "step_weights": [1, 2, 3], "divide_by": "n"}
    result = cudtw.align_series_value_and_grad(X, padded(Y), wrt=WRT[:2], cost=cost, **options)
    del options["divide_by"]
    for pair, (x, y) in enumerate(zip(X, Y, strict=True)):
        costs, in_x, in_y = reference.channel_terms(cost, x[:, None], y[None])
        expected = alignment_reference.align(costs.sum(axis=2), **options)
        parts = result.value, result.grad_x, result.grad_y[:, : len(y)], *result.parameter_grads.values()
        in_points = (np.sum(expected.grad[..., None] * slope, axis) for slope, axis in ((in_x, 1), (in_y, 0)))
        rights = np.nan_to_num(expected.value, posinf=0), *in_points, *expected.parameter_grads.values()
        for part, right in zip(parts, rights, strict=False):
            assert_close(np.nan_to_num(part[pair], posinf=0) * len(x), right)


def test_one_series_against_a_batch_and_subsequences(device):
    (query,), references = walks(2, [12]), walks(3, [30, 5, 22])
    options = {"gamma": 0.2, **cudtw.subsequence_options(8, None)}
    result = cudtw.align_series_value_and_grad(query, references, **options)
    visits = cudtw.align_series_alignment(query, references, **options).alignment
    expected = [alignment_reference.align(reference.squared_distances(query, y), **options) for y in references]
    assert_close(result.value, [each.value for each in expected])
    assert_close(visits[0], expected[0].visits)
    pulls = (2 * (each.grad * (query - y.T)).sum(axis=1) for each, y in zip(expected, references, strict=True))
    assert_close(result.grad_x[:, 0], sum(pulls))


@pytest.mark.parametrize("minimum", ["softmin", "sparsemin"])
def test_float32_gradients_of_long_series(device, minimum):
    x, y = walks(4, [1500, 1400], 2, np.float32)
    options = {"gamma": 0.01, "minimum": minimum, "steps": SLOPES}
    single, double = (cudtw.align_series_value_and_grad(x, y, dtype=dtype, **options) for dtype in ("f4", "f8"))
    assert single.grad_x.dtype == np.float32
    assert max(relative_error(*parts) for parts in zip(single[:3], double[:3], strict=True)) < 1e-5


@pytest.mark.parametrize("weight", [0, -1])
def test_infinity_forbids_a_cell_whatever_its_weight_and_a_step_too(backend, weight):
    costs, options = np.ones((3, 4, 4)), {"step_weights": [weight] * 3, "step_penalties": [0, 0, np.inf]}
    costs[0, 2, 1:] = costs[1, 2] = np.inf
    result = cudtw.align_value_and_grad(costs, wrt=WRT, **options)
    for pair in range(3):
        assert_pair(result, pair, alignment_reference.align(costs[pair], **options))
    assert np.isinf(result.value).tolist() == [False, True, False]


def test_a_tie_goes_to_the_end_listed_first():
    for ends in ([(0, 2), (0, 1)], [(0, 1), (0, 2)]):
        assert cudtw.expected_alignment(np.zeros((1, 3)), 0, ends=ends).alignment.sum() == ends[0][1] + 1


def test_a_slice_of_one_takes_only_what_each_pair_has():
    costs, lengths = np.ones((2, 3, 4)), [(3, 4), (3, 2)]
    ends = [(-1, -1, 1), (slice(1), slice(3, 4), -2)]
    assert cudtw.align(costs, 0, ends=ends, lengths=lengths).tolist() == [2, 4]


def test_options_as_people_hold_them():
    costs = np.arange(20.0).reshape(4, 5) % 3
    options = {"steps": SLOPES, "step_weights": [1, 2, 3], "starts": [(0, 0, 1), (0, 1, 2)], "ends": [(-1, -1), (3, 4)]}
    expected = alignment_reference.align(costs, **options | {"ends": [(3, 4, 0)]}).value
    assert_close(cudtw.align(costs, **options), expected)
    assert_close(cudtw.align(costs, **{name: np.array(value, float) for name, value in options.items()}), expected)
    assert cudtw.align_value_and_grad(np.ones((0, 4, 5)), wrt=WRT, **options).parameter_grads[WRT[1]].shape == (0, 3)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"steps": [(1, 1), (0, 0)]}, ValueError, r"steps has \(0, 0\)"),
        ({"steps": [(1, -1)]}, ValueError, "steps must be at least 0"),
        ({"steps": [(9, 1)]}, ValueError, "steps must be at most 8"),
        ({"steps": [(1, 0.5)]}, ValueError, "steps must be a whole"),
        ({"steps": [(1, 1), (1, 1)]}, ValueError, "twice"),
        ({"steps": (1, 1)}, ValueError, "must be a pair"),
        ({"steps": list(np.ndindex(6, 3))[1:]}, ValueError, "1 to 16"),
        ({"minimum": "min"}, ValueError, "minimum must be"),
        ({"step_weights": [1, 1]}, ValueError, "step_weights must hold one number for each of the 3"),
        ({"step_weights": np.ones((3, 4, 3))}, ValueError, r"step_weights must have shape .* \(2, 3, 4, 3\)"),
        ({"step_weights": np.full((2, 3, 4, 3), np.nan)}, ValueError, "step_weights contains NaN"),
        ({"step_weights": [1, 1, np.inf]}, ValueError, "step_weights must be finite"),
        ({"step_penalties": [0, 0, -np.inf]}, ValueError, "step_penalties must be finite"),
        ({"starts": [(3, 0, 1)]}, ValueError, "starts has the row 3.*3 rows"),
        ({"starts": [(0, 0), (9, EVERY)]}, ValueError, "starts has the row 9.*3 rows"),
        ({"ends": [(0, -3)], "lengths": [(3, 4), (3, 2)]}, ValueError, "ends has the column -3.*2 columns"),
        ({"ends": [(-1, -1, 5), (2, 3, 0)]}, ValueError, "two weights .* grid of 3 x 4"),
        ({"starts": [(0, -1, 5), (0, 1, 1)], "lengths": [(3, 4), (3, 2)]}, ValueError, "two weights .* grid of 3 x 2"),
        ({"step_weights": [2e38] * 3, "dtype": "f4"}, OverflowError, "overflows float32"),
        ({"step_penalties": [1e308] * 3}, OverflowError, "overflows float64"),
        ({"starts": []}, ValueError, "starts must be a list"),
        ({"starts": (0, 0, 1)}, ValueError, "Each of starts"),
        ({"starts": [(0, 1, 1), (0, slice(3), 2)]}, ValueError, "two weights"),
        ({"ends": [(-1, slice(1, -1))]}, ValueError, "both limits from one end"),
        ({"ends": [(-1, slice(7, 9))]}, ValueError, "no cell inside"),
        ({"ends": [(EVERY, EVERY, 1)], "memory_budget": 1000}, MemoryError, "list of ends"),
    ],
)
def test_bad_options(options, error, words):
    with pytest.raises(error, match=words):
        cudtw.align(np.ones((2, 3, 4)), **options)
