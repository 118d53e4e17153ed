"""Step patterns, and distances that are divided by lengths."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cudtw

from ..reference import elastic
from ..support import assert_close, assert_same, cases, walk, walks
from .test_elastic import assert_tables

LISTS = [[(1, 1), (2, 1), (1, 2)], [(2, 1), (1, 3), (0, 1), (2, 0), (3, 3)]]
X, Y = walks(0, (21, 34, 30, 5), 2), walks(1, (29, 27, 30, 6), 2)


def check(X, Y, **options):
    paths, distances = cudtw.dtw_path(X, Y, cost="euclidean", **options)
    assert_close(cudtw.dtw(X, Y, cost="euclidean", **options), distances)
    for x, y, path, distance in zip(X, Y, paths, distances, strict=True):
        cells, expected, _ = elastic.with_steps(x, y, **options)
        assert_close(distance, expected)
        assert path.tolist() == cells


@pytest.mark.parametrize("steps", [*elastic.PATTERNS, *LISTS], ids=str)
def test_every_pattern(device, steps):
    for options in ({}, {"sakoe_chiba_radius": 1}, {"slack": (2, 3, 4, 5), "divide_by": "n+m"}):
        check(X, Y, steps=steps, **options)
    matrix = [[elastic.with_steps(x, y, steps)[1] for y in X[:3] if len(y) > 25] for x in X[1:3]]
    assert_close(cudtw.cdist_dtw(X[1:3], cost="euclidean", steps=steps), matrix)


@pytest.mark.memcheck
@pytest.mark.parametrize("steps", ["symmetricP05", LISTS[0]], ids=str)
@pytest.mark.parametrize("shape", [(1, 4), (4, 4), (32, 4, "pipeline")], ids=str)
def test_long_steps_cross_strips(force_shape, steps, shape):
    force_shape(*shape)
    sides = (
        (walks(0, (110, 150)), walks(1, (140, 135)))
        if "pipeline" in shape
        else ([x[:, :1] for x in X], [y[:, :1] for y in Y])
    )
    check(*sides, steps=steps, sakoe_chiba_radius=3)


def test_a_step_may_pass_over_cells_outside_the_band(device):
    check(X, Y, steps=LISTS[0], itakura_max_slope=2.5)
    assert cudtw.dtw_path([1, 9, 2], [1, 7, 2], steps=[(2, 2)], sakoe_chiba_radius=0).path.tolist() == [[0, 0], [2, 2]]


@cases("elastic", "steps")
def test_against_dtw_python_and_librosa(device, case):
    x, y, options = case["inputs"]["x"], case["inputs"]["y"], case["params"]
    assert_close(elastic.with_steps(x, y, **options)[1], case["value"])
    path, distance = cudtw.dtw_path(x, y, cost="euclidean", **options)
    assert_close(distance, case["value"])
    assert path.tolist() == case["path"]


@pytest.mark.parametrize("steps", elastic.PATTERNS)
def test_an_open_start_finds_a_match_at_the_first_point_too(device, steps):
    recordings = [walk((1, seed), 12) for seed in range(20)]
    options = {"steps": steps, "slack": (0, 0, 20, 20), "cost": "euclidean"}
    queries = [np.repeat(each[:4], (2, 1, 1, 1), axis=0) for each in recordings]
    later = [np.vstack([[99], each]) for each in recordings]
    assert_close(cudtw.dtw(queries, recordings, **options), cudtw.dtw(queries, later, **options))


def test_the_table_of_a_pattern(device):
    found = cudtw.accumulated_cost(X[0], Y[0], metric_params={"steps": "symmetricP1"}, cost="euclidean")
    assert_tables(found, elastic.with_steps(X[0], Y[0], "symmetricP1")[2])


@given(
    st.lists(st.tuples(st.integers(1, 14), st.integers(1, 14)), min_size=1, max_size=4),
    st.sampled_from(["symmetricP05", "asymmetric", LISTS[0]]),
    st.tuples(*[st.integers(0, 4)] * 4),
    st.sampled_from([None, "n", "m", "n+m", "nm"]),
    st.none() | st.integers(0, 3),
)
def test_any_lengths_ends_and_divisors(lengths, steps, slack, divide_by, radius):
    X, Y = (walks(seed, side) for seed, side in enumerate(zip(*lengths, strict=True)))
    options = {"steps": steps, "slack": slack, "divide_by": divide_by, "sakoe_chiba_radius": radius}
    paths, distances = cudtw.dtw_path(X, Y, cost="euclidean", check_finite=False, **options)
    expected = [[elastic.with_steps(x, y, **options) for y in Y] for x in X]
    assert_tables(distances, [row[at][1] for at, row in enumerate(expected)])
    assert [path.tolist() for path in paths] == [
        row[at][0] if row[at][1] < np.inf else [] for at, row in enumerate(expected)
    ]
    matrix = cudtw.cdist_dtw(X, Y, cost="euclidean", check_finite=False, **options)
    assert_tables(matrix, [[each[1] for each in row] for row in expected])


@pytest.mark.parametrize("divide_by", ["n", "m", "n+m", "nm"])
@pytest.mark.parametrize("slack", [0, 2])
def test_the_division_comes_before_the_root(backend, divide_by, slack):
    options = {"steps": "symmetric1", "slack": (slack,) * 4, "divide_by": divide_by, "cost": "sqeuclidean"}
    expected = [[elastic.with_steps(x, y, **options)[1] ** 0.5 for y in X] for x in X]
    assert_close(cudtw.cdist_dtw(X, slack=slack, divide_by=divide_by), expected)


def test_the_memory_of_a_path_follows_the_band():
    x, y, options = (
        walk(0, 6000, 12),
        walk(1, 6000, 12),
        {"steps": "symmetricP1", "sakoe_chiba_radius": 50, "device": "cpu"},
    )
    cudtw.dtw_path(x[:9], y[:9], **options)
    tracemalloc.start()
    try:
        path = cudtw.dtw_path(x, y, memory_budget=2**21, **options).path
        assert tracemalloc.get_traced_memory()[1] < 2**22  # a dense table would take 288 MB
    finally:
        tracemalloc.stop()
    assert_same(path[[0, -1]], np.array([[0, 0], [5999, 5999]]))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"steps": "symmetric3"}, "steps must be 'symmetric1' or"),
        ({"steps": [(0, 2)]}, r"steps has \(0, 2\), but"),
        ({"steps": [(5, 1)]}, "steps must be at most 4"),
        ({"steps": []}, "steps must be a list of 1 to 8"),
        ({"divide_by": "ctc"}, "divide_by must be"),
        ({"steps": "symmetricP2"}, "no path between series of lengths 4 and 9"),
    ],
)
def test_what_is_refused(options, words):
    for function in (cudtw.dtw, cudtw.dtw_path, cudtw.cdist_dtw):
        with pytest.raises(ValueError, match=words):
            function([walk(0, 4)], [walk(1, 9)], **options)


def test_another_librarys_pattern_is_told_to_give_its_name():
    with pytest.raises(TypeError, match='name of a pattern, such as "symmetric2"'):
        cudtw.dtw(X, Y, steps=object())


def test_a_pattern_has_no_average():
    with pytest.raises(ValueError, match=r"steps has no average.*DTWKMedoids"):
        cudtw.DTWKMeans(2, metric_params={"steps": "symmetric2"}).fit(X)
