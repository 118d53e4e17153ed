import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cudtw
from cudtw._algorithms.search import scan

from ..reference import windows as reference
from ..support import KINDS_OF_RECORDING, assert_close, assert_same, made_up, padded, recording, walk, walks

SCALED = {"normalize": True, "sakoe_chiba_radius": 3, "squared": True}


def assert_matches(found, query, expected, tolerance=1e-9):
    assert_same(found.start, expected[1])
    assert_same(found.end, expected[1] + len(query) - 1)
    assert_close(found.distance, expected[0], tolerance)


@pytest.mark.memcheck
@pytest.mark.parametrize(("radius", "normalize"), [(3, True), (0, True), (None, True), (3, False)])
def test_many_queries_in_chunks(backend, pruning, set_block_entries, monkeypatch, radius, normalize):
    set_block_entries(400)
    monkeypatch.setattr(scan, "_MOST_QUERIES", 5)
    monkeypatch.setattr(scan, "_LENGTHS_FOR_A_MATCH", 1)
    queries, series = walks(0, (20, 35, *[20] * 6, 2), 2), walk(1, 700, 2)
    found = cudtw.subsequence_search(queries, series, 3, normalize=normalize, sakoe_chiba_radius=radius, squared=True)
    for query, own in zip(queries[:-1], found, strict=False):
        assert_matches(own, query, reference.search(query, series, 3, radius, normalize))
    assert_close(found[-1].distance, reference.search(queries[-1], series, 3, radius, normalize)[0])


@pytest.mark.parametrize("cost", reference.COSTS)
def test_every_cost(device, pruning, cost):
    query, series = walk(2, 40, 2), walk(3, 900, 2)
    found = cudtw.subsequence_search(query, series, 4, cost=cost, **SCALED)
    assert_matches(found, query, reference.search(query, series, 4, 3, True, cost=cost))


def test_a_cost_of_ones_own(device, pruning):
    query, series = walk(2, 40), walk(3, 900)
    found = cudtw.subsequence_search(query, series, 4, cost=cudtw.Cost("fabs(a[0] - b[0])"), **SCALED)
    assert_matches(found, query, reference.search(query, series, 4, 3, True, cost="l1"))
    with pytest.raises(ValueError, match="cost gives NaN"):
        cudtw.subsequence_search(query, series, cost=cudtw.Cost("sqrt(a[0] - b[0])"), **SCALED)


@given(st.integers(0, 10**6), st.integers(3, 70), st.integers(0, 400), st.floats(0, 1))
def test_all_within_a_distance(device, pruning, set_block_entries, seed, length, extra, share):
    set_block_entries(64)
    query, series = walk(seed, length), walk(seed + 1, length + extra)
    found = cudtw.subsequence_search(query, series, max_distance=share * length, **SCALED)
    assert_matches(found, query, reference.search(query, series, None, 3, True, share * length))
    assert_same(
        cudtw.subsequence_search(query, series, 2, max_distance=share * length, **SCALED).start, found.start[:2]
    )


@pytest.mark.parametrize("kind", KINDS_OF_RECORDING)
@given(st.integers(0, 10**6), st.integers(1, 80), st.integers(0, 9), st.integers(1, 6), st.booleans(), st.booleans())
def test_pruning_and_chunks_change_no_bit(
    device, pruning, set_block_entries, kind, seed, length, radius, k, scales, is_wide
):
    series = made_up(kind, seed, 1500)
    queries = [series[seed % 1400 :][:length], made_up(kind, seed + 1, length)]
    options = {"normalize": scales, "sakoe_chiba_radius": radius, "dtype": "float64" if is_wide else "float32"}
    pruning(False), set_block_entries(2**18)
    expected = cudtw.subsequence_search(queries, series, k, **options)
    pruning(True), set_block_entries(256)
    for found, right in zip(cudtw.subsequence_search(queries, series, k, **options), expected, strict=True):
        for part, same in zip(found, right, strict=True):
            assert_same(part, same)
    assert expected[0].distance[0] == 0


def test_exact_repeats_come_in_their_order(backend, pruning):
    series = made_up("periodic", 4, 500)
    found = cudtw.subsequence_search(series[27:47], series, 4, **SCALED)
    assert found.start.tolist() == [5, 27, 49, 71] and not found.distance.any()


def test_a_returned_distance_finds_its_match(device, pruning):
    query, series = walk(5, 30, dtype=np.float32), walk(6, 2000, dtype=np.float32)
    options = {"normalize": True, "sakoe_chiba_radius": 2}
    for count, distance in enumerate(cudtw.subsequence_search(query, series, 8, **options).distance, 1):
        assert len(cudtw.subsequence_search(query, series, max_distance=distance, **options).start) == count


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-9), ("float32", 1e-5)])
@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (-1e15, 100), (0, 1e300), (0, 1e-250)])
def test_offsets_and_scales(backend, pruning, dtype, tolerance, offset, scale):
    query, series = offset + scale * walk(7, 40), offset + scale * walk(8, 600)
    found = cudtw.subsequence_search(query, series, 3, dtype=dtype, **SCALED)
    assert found.distance.dtype == dtype
    assert_matches(found, query, reference.search(query, series, 3, 3, True), tolerance)


def test_constant_windows_are_as_in_stumpy(backend, pruning):
    series, options = np.r_[walk(9, 100)[:, 0], np.full(30, 1e9 + 0.1)], {"normalize": True, "sakoe_chiba_radius": 2}
    found = cudtw.subsequence_search(np.full(25, 0.3), series, 2, **options)
    assert found.start[0] == 100
    assert_close(found.distance, [0, 5])
    assert_close(cudtw.subsequence_search(series[:25], series[100:], **options).distance, [5])


@pytest.mark.memcheck
@pytest.mark.parametrize("normalize", [True, False])
def test_windows_that_touch_a_gap_are_skipped(backend, pruning, set_block_entries, normalize):
    set_block_entries(50)
    query, series = walk(10, 20, 2), walk(11, 800, 2)
    series[[100, 130, 400]], series[300:319], series[500:520] = np.nan, query[:19], query
    series[319, 1], series[499, 0], series[520, 1], series[-3:] = np.nan, np.inf, np.nan, np.nan
    found = cudtw.subsequence_search(query, series, 50, nan_policy="omit", **SCALED | {"normalize": normalize})
    assert_matches(found, query, reference.search(query, series, 50, 3, normalize))
    assert found.start[0] == 500
    assert len(cudtw.subsequence_search(query, series[90:140:2] * np.nan, nan_policy="omit", **SCALED).start) == 0


def test_paired_batches_with_padding_and_lengths(backend):
    queries, series = walks(12, (7, 12)), walks(13, (40, 90))
    lengths = {"x_lengths": [7, 12], "y_lengths": [40, 90]}
    for found in (
        cudtw.subsequence_search(padded(queries), padded(series), 2, **SCALED),
        cudtw.subsequence_search(padded(queries, 0), padded(series, 0), 2, **lengths, **SCALED),
    ):
        for own, query, searched in zip(found, queries, series, strict=True):
            assert_matches(own, query, reference.search(query, searched, 2, 3, True))
    for own, searched in zip(cudtw.subsequence_search(queries[0], series, 2, **SCALED), series, strict=True):
        assert_matches(own, queries[0], reference.search(queries[0], searched, 2, 3, True))


def drifting(seed):
    """A pattern, a recording that drifts in level and scale, and where its 20 copies start."""
    random, pattern = np.random.default_rng(seed), recording("Heartbeats")[1000:1138] / 200
    series, starts = 0.1 * random.standard_normal(40_000), 500 + 1950 * np.arange(20)
    series[starts[:, None] + np.arange(138)] += (pattern - pattern[0]) / pattern.std()
    time = np.linspace(0, 1, len(series))
    return pattern, series * np.exp(2 * np.sin(9 * time)) + 30 * np.sin(5 * time), starts


def test_planted_patterns_are_found_through_a_drift(device):
    pattern, series, starts = drifting(14)

    def count(found):
        return np.sum(abs((found.start + found.end)[:, None] / 2 - (starts + 69)).min(axis=0) < 50)

    assert count(cudtw.subsequence_search(pattern, series, 20)) < 10
    assert count(cudtw.subsequence_search(pattern, series, 20, normalize=True, sakoe_chiba_radius=7)) == 20
    query, scaled = (each[0] for each in map(cudtw.SeriesScaler(window=138).fit_transform, ([pattern], [series])))
    assert count(cudtw.subsequence_search(query, scaled, 20)) == 20


def test_a_memory_map_of_100_million_points_at_a_large_offset(device, tmp_path):
    """The steps repeat, but the level does not. The query lies at the very end."""
    steps, query = np.random.default_rng(15).standard_normal(10**6).cumsum(), walk(16, 64)[:, 0]
    series = np.lib.format.open_memmap(tmp_path / "long.npy", "w+", np.float64, (100, 10**6))
    for number, row in enumerate(series):
        row[:] = steps + (1e9 + number * steps[-1])
    series[-1, -64:] = series[-1, -65] + 3 * query + np.random.default_rng(17).normal(0, 0.01, 64)
    tracemalloc.start()
    found = cudtw.subsequence_search(query, series.reshape(-1), dtype="float32", memory_budget=2**27, **SCALED)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.start.tolist() == [10**8 - 64] and peak < 2**27
    assert_close(found.distance / reference.search(query, series[-1, -64:], 1, 3, True)[0], [1], 1e-4)
    (tmp_path / "long.npy").unlink()


def test_many_matches_of_many_queries_keep_to_the_budget():
    arguments, options = (np.array(walks(18, [32] * 128)), walk(19, 40_000), 50), {"device": "cpu", **SCALED}
    expected = cudtw.subsequence_search(*arguments, **options)
    tracemalloc.start()
    found = cudtw.subsequence_search(*arguments, memory_budget=2**24, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_same(np.array(found), np.array(expected))
    assert peak < 2**24


def test_a_recording_may_be_longer_than_a_series(tmp_path):
    series = np.memmap(tmp_path / "sparse", np.float32, "w+", shape=2**31)
    series[70] = np.nan
    with pytest.raises(ValueError, match=r"NaN or inf .* at point 70"):
        cudtw.subsequence_search([1, 2, 3], series, normalize=True)
    with pytest.raises(ValueError, match="the limit is 536,870,912"):
        cudtw.subsequence_search([1, 2, 3], series)


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        (([1, 2, 3], [1, 2]), {}, ValueError, "query has 3 points, but reference has only 2"),
        (([1], [1, np.nan, 2]), {}, ValueError, 'reference contains NaN.*point 1.*nan_policy="omit"'),
        (([1, np.nan, 2], [1, 2, 3]), {"nan_policy": "omit"}, ValueError, "query contains NaN"),
        (([1], [np.nan]), {}, ValueError, "reference is empty"),
        (([1], [1, 2]), {"nan_policy": "propagate"}, ValueError, "nan_policy must be"),
        (([1], [1, 2]), {"normalize": 1}, TypeError, "normalize must be"),
        (([1], [1, 2]), {"sakoe_chiba_radius": -1}, ValueError, "sakoe_chiba_radius must be at least 0"),
        (([1e200], [1, 2]), {}, OverflowError, "query 0 overflows"),
        (([1e-200], [1e-200, 0]), {}, OverflowError, "underflow"),
        (([1], [1, 1e99]), {"dtype": "float32", "nan_policy": "omit"}, ValueError, 'as float32.*dtype="float64"'),
    ],
)
def test_bad_input(arguments, options, error, message):
    with pytest.raises(error, match=message):
        cudtw.subsequence_search(*arguments, **{"sakoe_chiba_radius": 1} | options)
