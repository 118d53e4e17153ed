"""Paths, slack, channels on their own, and warping."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cudtw
from cudtw._engine.cuda import pipeline

from .. import reference
from ..contracts.test_memory import least_budget
from ..engine.test_pipeline import X_LENGTHS, Y_LENGTHS
from ..reference import warping as dtw_reference
from ..support import BANDS, assert_close, assert_same, padded, walk, walks, walks_for, warped_copy

SLACKS = [{"slack": 3}, {"slack": (0, 500, 70, 0)}, {"slack": (9, 0, 2, 80), "sakoe_chiba_radius": 5}]


def assert_paths_match(X, Y, memory_budget=None, **options):
    paths, totals = cudtw.dtw_path(X, Y, squared=True, memory_budget=memory_budget, **options)
    expected = [dtw_reference.path(x, y, **options) for x, y in zip(X, Y, strict=True)]
    assert [path.tolist() for path in paths] == [cells for cells, _ in expected]
    assert_close(totals, [total for _, total in expected])
    assert_close(cudtw.dtw(X, Y, squared=True, **options), totals)


def test_the_reference_has_the_least_of_all_trimmed_pairs():
    x, y = walks(0, (6, 7))
    firsts, lasts = [(i, 0) for i in range(3)] + [(0, 1)], [(5, 7), (6, 7), (6, 6), (6, 5), (6, 4)]
    trimmed = [reference.dtw(x[i:n], y[j:m]) for (i, j), (n, m) in itertools.product(firsts, lasts)]
    assert_close(dtw_reference.dtw(x, y, slack=(2, 1, 1, 3)), min(trimmed))


@pytest.mark.parametrize("options", BANDS + SLACKS, ids=str)
def test_ragged_batches_in_any_budget(backend, options):
    X, Y = walks(1, X_LENGTHS), walks(2, Y_LENGTHS)
    for budget in (None, least_budget(X, Y, function=cudtw.dtw_path, **options)):
        assert_paths_match(X, Y, budget, **options)


@pytest.mark.memcheck
@pytest.mark.parametrize("options", [{}, SLACKS[2]], ids=str)
@pytest.mark.parametrize(
    ("shape", "channels"), [((4, 4), 1), ((8, 16), 1), ((32, 8, "pipeline"), 1), ((32, 4, "pipeline"), 19)], ids=str
)
def test_every_shape_from_a_tape_and_from_checkpoints(force_shape, shape, channels, options):
    force_shape(*shape)
    X, Y = walks(1, (1, 2, 900, 65), channels), walks(2, (3, 1, 700, 257), channels)
    for budget in (None, least_budget(X, Y, function=cudtw.dtw_path, **options)):
        assert_paths_match(X, Y, budget, **options)


def test_a_long_path_takes_checkpoints_and_a_short_one_two_bits_a_cell(emulated):
    x, y = walks(3, (2000, 1024))
    whole = cudtw.dtw_path(x, y).path
    assert "STEPS" in emulated.sweeps[-1][0] and emulated.peak_workspace < 1.1 * 2000 * 1024 / 4
    emulated.peak_workspace = 0
    assert_same(cudtw.dtw_path(x, y, memory_budget=200_000).path, whole)
    assert "CHECKPOINTS" in emulated.sweeps[-1][0] and emulated.peak_workspace <= 200_000


@pytest.mark.memcheck
@pytest.mark.parametrize("options", [{}, {"sakoe_chiba_radius": 900}], ids=str)
def test_stretches_that_are_recorded_ahead(force_shape, monkeypatch, options):
    """The second path climbs one column for longer than those reach."""
    force_shape(32, 4, "pipeline")
    monkeypatch.setattr(pipeline, "_WALKED_STRIPS", 3)
    monkeypatch.setattr(pipeline, "_STEEPEST_WALK", 1)
    plans, make = [], pipeline._plan

    def from_checkpoints(job, columns, budget, keeping):
        plans.append(make(job, columns, budget, "CHECKPOINTS" if job.paths else keeping))
        return plans[-1]

    monkeypatch.setattr(pipeline, "_plan", from_checkpoints)
    x, y = walks(4, (1500, 1300))
    assert_paths_match([x, np.vstack([y[:600], y[[1000] * 800], y[1200:]])], [y, y], **options)
    assert 0 < plans[0].ahead < plans[0].strip_checkpoints


small = st.lists(st.integers(0, 2), min_size=1, max_size=9).map(lambda values: np.array(values, float)[:, None])


@given(
    st.lists(st.tuples(small, small), min_size=1, max_size=4), st.tuples(*[st.integers(0, 3)] * 4), st.integers(0, 9)
)
def test_ties_go_to_the_diagonal_and_then_up(backend, pairs, slack, radius):
    X, Y = map(list, zip(*pairs, strict=True))
    assert_paths_match(X, Y)
    assert_paths_match(X, Y, slack=slack, sakoe_chiba_radius=radius)


def test_slack_leaves_out_no_more_than_it_must(backend):
    assert cudtw.dtw_path([0, 1, 1, 1], [0, 1, 1, 1], slack=2).path.tolist() == [[0, 0], [1, 1], [2, 2], [3, 3]]
    assert cudtw.dtw_path([9, 0, 1], [0, 1, 7], slack=1).path.tolist() == [[1, 0], [2, 1]]


@pytest.mark.parametrize("cost", ["cosine", "neg_dot"])
def test_other_costs(backend, cost):
    assert_paths_match(walks_for(cost, 4, (30, 9), 2), walks_for(cost, 5, (22, 40), 2), cost=cost, slack=2)


@pytest.mark.memcheck
@pytest.mark.parametrize(
    "options", [*SLACKS, {"independent_channels": True}, {"independent_channels": True, "slack": 2}], ids=str
)
def test_all_pairs(backend, small_blocks, options):
    X, Y = walks(6, (30, 9, 21, 1, 44, 17, 30), 2), walks(7, (25, 12), 2)
    assert_close(cudtw.cdist_dtw(X, **options), reference.all_pairs(dtw_reference.dtw, X, X, **options))
    expected = reference.all_pairs(dtw_reference.dtw, X, Y, **options)
    assert_close(cudtw.cdist_dtw(X, Y, **options), expected)
    assert_close(cudtw.dtw(X, Y[0], **options), expected[:, 0])


def test_a_path_for_each_channel(backend):
    x, Y = walk(8, 20, 3), walks(9, (15, 31), 3)
    paths, distances = cudtw.dtw_path(x, padded(Y), independent_channels=True)
    assert [[path.tolist() for path in own] for own in paths] == [
        [dtw_reference.path(x[:, c], y[:, c])[0] for c in range(3)] for y in Y
    ]
    assert_close(distances, [dtw_reference.dtw(x, y, True) for y in Y])
    assert len(cudtw.dtw_path(x, Y[0], independent_channels=True).path) == 3


@pytest.mark.memcheck
@pytest.mark.parametrize("slack", [0, 6])
def test_warping(backend, slack):
    X, Y = walks(10, (30, 9, 21), 2), walks(11, (25, 40, 1), 2)
    expected = [dtw_reference.warp(x, y, slack=slack) for x, y in zip(X, Y, strict=True)]
    assert np.isnan(np.vstack(expected)).any() == (slack > 0)
    np.testing.assert_allclose(np.vstack(cudtw.dtw_warp(X, Y, slack=slack)), np.vstack(expected), strict=True)
    np.testing.assert_allclose(cudtw.dtw_warp(X, padded(Y), slack=slack), padded(expected), strict=True)
    onto_one = cudtw.dtw_warp(X, Y[1], slack=slack, independent_channels=True)
    apart = [np.hstack([dtw_reference.warp(x[:, c], Y[1][:, c], slack=slack) for c in (0, 1)]) for x in X]
    np.testing.assert_allclose(onto_one, np.array(apart), strict=True)


def test_a_bad_series_spoils_only_its_own_path(backend):
    X, Y = np.stack(walks(12, [9] * 3)), np.stack(walks(13, [9] * 3))
    X[1, 4], X[2, 2] = np.nan, 1e200
    for slack in (0, 2):
        paths, distances = cudtw.dtw_path(X, Y, slack=slack, check_finite=False)
        assert paths[0].tolist() == dtw_reference.path(X[0], Y[0], slack)[0]
        assert np.isnan(distances[1]) and np.isinf(distances[2]) and paths[1].shape == paths[2].shape == (0, 2)
        assert np.isnan(cudtw.dtw(X, Y, slack=slack, check_finite=False)[1])
    with pytest.raises(OverflowError, match=r"at \[1\]"):
        cudtw.dtw_path(X[::2], Y[::2])


def test_no_pairs():
    paths, distances = cudtw.dtw_path(np.zeros((0, 5, 1)), np.zeros((0, 4, 1)), slack=1)
    assert paths == [] and distances.shape == (0,)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"slack": -1}, "slack must be at least 0"),
        ({"slack": 0.1}, "slack must be a whole number"),
        ({"slack": (1, 2)}, "or four: x_start"),
        ({"slack": 1, "itakura_max_slope": 2}, "slack cannot go with itakura_max_slope"),
    ],
)
def test_bad_slack(options, message):
    with pytest.raises(ValueError, match=message):
        cudtw.dtw([1, 2], [1, 2], **options)


def test_a_path_far_too_long_is_refused_at_once(device):
    with pytest.raises(MemoryError, match="This path needs"):
        cudtw.dtw_path(np.zeros(5_000_000), np.zeros(5_000_000))


def test_100000_points(device):
    x = walk(14, 100_000, dtype=np.float32)
    y = warped_copy(15, x, 0.01)
    path, total = cudtw.dtw_path(x, y, squared=True)
    assert path[0].tolist() == [0, 0] and path[-1].tolist() == [99_999, 99_999]
    assert set(map(tuple, np.diff(path, axis=0).tolist())) == {(1, 1), (1, 0), (0, 1)}
    assert total == cudtw.dtw(x, y, squared=True)
    assert_close(((x[path[:, 0]] - y[path[:, 1]]) ** 2).sum(dtype=float), total, 1e-3)
