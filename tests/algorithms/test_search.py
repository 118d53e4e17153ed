import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cudtw
from cudtw._algorithms.search import ends, matches
from cudtw._engine.cpu import greedy

from ..catalogue import arrays
from ..reference import warping as dtw_reference
from ..support import KINDS_OF_RECORDING, assert_close, assert_same, made_up, padded, walk, walks


@pytest.fixture
def small_sections(monkeypatch, pruning):
    monkeypatch.setattr(ends, "_FEWEST_OWN_ENDS", 8)
    monkeypatch.setattr(ends, "_LEADS_OF_OWN_ENDS", 1)
    monkeypatch.setattr(ends, "_LEAD", 1)
    monkeypatch.setattr(ends, "_SECTIONS_FOR_A_SEED", 1)
    monkeypatch.setattr(matches, "_FIRST_ROUND", 16)
    monkeypatch.setattr(matches, "_SMALLEST_ROUND", 8)


def assert_matches(found, expected):
    assert list(zip(found.start, found.end, strict=True)) == [match[1:] for match in expected]
    assert_close(found.distance, [match[0] for match in expected])


@pytest.mark.memcheck
@pytest.mark.parametrize("k", [1, 7, 1000])
def test_many_queries_in_one_recording(backend, small_sections, k):
    queries, recording = walks(0, (5, 12, 1, 30), 2), np.random.default_rng(1).standard_normal((300, 2)) / 2
    for query, found in zip(queries, cudtw.subsequence_search(queries, recording, k, squared=True), strict=True):
        assert_matches(found, dtw_reference.search(query, recording, k))


@pytest.mark.memcheck
@pytest.mark.parametrize(
    ("shape", "channels"), [((4, 4), 1), ((32, 4, "pipeline"), 1), ((32, 4, "pipeline"), 19)], ids=str
)
def test_every_schedule(force_shape, pruning, monkeypatch, shape, channels):
    monkeypatch.setattr(ends, "_SECTIONS_FOR_A_SEED", 0)
    force_shape(*shape)
    query, recording = walk(2, 20, channels), walk(3, 1500, channels)
    assert_matches(
        cudtw.subsequence_search(query, recording, 4, squared=True), dtw_reference.search(query, recording, 4)
    )


@given(st.integers(0, 10**6), st.integers(1, 12), st.integers(1, 200), st.floats(0, 3))
def test_all_within_a_distance(device, small_sections, small_blocks, seed, n, m, most):
    query, recording = walk(seed, n), np.sin(np.arange(m) / 2)[:, None] + walk(seed + 1, m)
    found = cudtw.subsequence_search(query, recording, None, max_distance=most, squared=True)
    assert_matches(found, dtw_reference.search(query, recording, most=most))
    first = cudtw.subsequence_search(query, recording, 3, max_distance=most, squared=True)
    assert_same(first.end, found.end[:3])


@given(st.lists(st.integers(0, 2), min_size=1, max_size=4), st.lists(st.integers(0, 2), min_size=1, max_size=60))
def test_among_ties_each_match_is_a_best_one_of_what_is_left(device, small_sections, query, recording):
    left = np.array(recording, float)
    found = cudtw.subsequence_search(query, recording, 100, squared=True)
    assert (found.distance[0], found.start[0], found.end[0]) == dtw_reference.search(query, left, 1)[0]
    for total, start, end in zip(*found, strict=True):
        assert (
            total == dtw_reference.search(query, left, 1)[0][0] == dtw_reference.path(query, left[start : end + 1])[1]
        )
        left[start : end + 1] = 1e9
    assert (left == 1e9).all()


@pytest.mark.parametrize("kind", KINDS_OF_RECORDING)
@given(st.integers(0, 10**6), st.integers(1, 12), st.integers(1, 9))
def test_lower_bounds_change_no_match(device, small_sections, monkeypatch, kind, seed, length, k):
    queries, found = [made_up(kind, seed + 1, length), made_up(kind, seed, 30)[-length:]], []
    for least in (0, 10**6):
        monkeypatch.setattr(ends, "_SECTIONS_FOR_A_SEED", least)
        found.append(arrays(cudtw.subsequence_search(queries, made_up(kind, seed, 900), k)))
    for part, right in zip(*found, strict=True):
        assert_same(part, right)


def test_a_match_far_longer_than_a_window(backend):
    recording = np.random.default_rng(4).uniform(20, 30, 9000)
    recording[1000:7002] = np.r_[1, np.full(6000, 5), 2]
    match = cudtw.subsequence_dtw([1, 5, 2], recording)
    assert (match.distance, match.start, match.end, len(match.path)) == (0, 1000, 7001, 6002)


def test_an_event_before_a_long_flat_stretch(device):
    found = cudtw.subsequence_search([1, 1, 0, 0], np.r_[1, np.zeros(200_000)], 3, squared=True)
    assert found.distance.tolist() == [0, 2, 2] and (found.start[0], found.end[0]) == (0, 1)


def test_beats_that_follow_each_other_are_all_found(backend):
    beat = np.sin(np.linspace(0, 2 * np.pi, 21))
    recording = np.tile(beat[:-1], 100) + np.random.default_rng(5).normal(0, 0.02, 2000)
    found = cudtw.subsequence_search(beat, recording, None, max_distance=1.0)
    assert_same(np.sort((found.start + 10) // 20), np.arange(100))
    assert len(cudtw.subsequence_search(beat, recording, None, max_distance=found.distance[4]).end) == 5


def test_a_chain_of_matches_takes_small_rounds(monkeypatch):
    sizes, choose, time = [], greedy.choose, np.arange(20_000)
    monkeypatch.setattr(greedy, "choose", lambda *table: sizes.append(len(table[0])) or choose(*table))
    monkeypatch.setattr(matches, "_FIRST_ROUND", 1024)
    query, recording = np.sin(np.linspace(0, 2 * np.pi, 17)), time / len(time)
    found = cudtw.subsequence_search(query, recording, 40, squared=True)
    assert_matches(found, dtw_reference.search(query, recording, 40))
    assert len(sizes) > 20 and np.median(sizes) <= 1024


@pytest.mark.parametrize("cost", ["cosine", "neg_dot"])
def test_other_costs(backend, small_sections, cost):
    query, recording = walk(6, 6, 2), np.random.default_rng(7).standard_normal((150, 2))
    found = cudtw.subsequence_search(query, recording, 5, cost=cost)
    assert_matches(found, dtw_reference.search(query, recording, 5, cost=cost))


@pytest.mark.memcheck
@pytest.mark.parametrize("cost", ["sqeuclidean", "cosine", "neg_dot"])
def test_no_match_touches_a_gap(backend, small_sections, cost):
    queries, recording = walks(11, (6, 9), 2), np.random.default_rng(12).standard_normal((200, 2)) / 2
    recording[50:56] = queries[0]
    recording[[0, 53, 55, 199]], recording[120, 1], recording[150:170, 0] = np.nan, np.inf, np.nan
    pieces = [(1, 53), (54, 55), (56, 120), (121, 150), (170, 199)]
    found = cudtw.subsequence_search(queries, recording, 8, nan_policy="omit", cost=cost, squared=True)
    for query, own in zip(queries, found, strict=True):
        expected = [
            (total, first + start, first + end)
            for first, stop in pieces
            for total, start, end in dtw_reference.search(query, recording[first:stop], 8, cost=cost)
        ]
        assert_matches(own, sorted(expected)[:8])


def test_gaps_in_a_batch_of_recordings(device):
    recordings = np.array([[1, np.nan, 2, 1, 2], [np.nan] * 5, [1, 2, 7, 1, 2]])[:, :, None]
    found = cudtw.subsequence_search([1, 2], recordings, max_distance=0, nan_policy="omit", y_lengths=[5, 5, 4])
    assert [each.start.tolist() for each in found] == [[3], [], [0]]
    assert len(cudtw.subsequence_search([1, 2], recordings[1], nan_policy="omit").start) == 0
    assert cudtw.subsequence_search(np.zeros((0, 2, 1)), recordings[0], nan_policy="omit") == []
    assert len(cudtw.subsequence_search([1, 2], recordings[0], 2**63, nan_policy="omit").start) == 3


def test_paired_batches_with_lengths(backend):
    queries, recordings = walks(8, (7, 3)), walks(9, (40, 90))
    lengths = {"x_lengths": [7, 3], "y_lengths": [40, 90]}
    distances, starts, ends, paths = cudtw.subsequence_dtw(padded(queries, 0), padded(recordings, 0), **lengths)
    for pair, (query, recording) in enumerate(zip(queries, recordings, strict=True)):
        cells, total = dtw_reference.path(query, recording, (0, 0, 99, 99))
        assert paths[pair].tolist() == cells and (starts[pair], ends[pair]) == (cells[0][1], cells[-1][1])
        assert_close(distances[pair], total**0.5)


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        (([1], [1, 2], 0), {}, ValueError, "k must be at least 1"),
        (([1], [1, 2]), {"max_distance": -1}, ValueError, "max_distance must be at least 0"),
        (([1], [np.nan, 2]), {}, ValueError, "reference contains NaN.*SeriesImputer.*nan_policy"),
        (([1], [1, 2]), {"x_lengths": [2]}, ValueError, r"x_lengths\[0\] is 2"),
        (([1e200], [1, 2]), {}, OverflowError, "query 0 overflows"),
    ],
)
def test_bad_input(arguments, options, error, message):
    with pytest.raises(error, match=message):
        cudtw.subsequence_search(*arguments, **options)


def test_ten_million_points(device):
    random = np.random.default_rng(10)
    recording, queries = random.standard_normal(10_000_000, np.float32), random.standard_normal((2, 64, 1), np.float32)
    places = np.array([[0, 4_321_987, 9_999_936], [1_000, 1_064, 7_654_321]])
    for query, own in zip(queries, places, strict=True):
        for rank, start in enumerate(own):
            recording[start : start + 64] = query[:, 0] + 0.001 * rank
    for found, own in zip(cudtw.subsequence_search(queries, recording, 3), places, strict=True):
        assert_same(found.start, own)
        assert_close(found.distance, [0, 0.008, 0.016], 1e-5)
