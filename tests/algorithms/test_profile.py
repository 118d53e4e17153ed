import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cudtw
from cudtw._algorithms import motifs
from cudtw._algorithms.profile import Join

from ..reference import windows as reference
from ..support import KINDS_OF_RECORDING, ROOT, assert_close, assert_same, made_up, recording, walk

FUNCTIONS = [cudtw.matrix_profile, cudtw.motifs, cudtw.discords]


def assert_profile(found, totals, indices, tolerance=1e-9):
    assert_same(found.index, indices)
    assert_same(found.distance == np.inf, indices < 0)
    assert_close(found.distance[indices >= 0], totals[indices >= 0], tolerance)


@pytest.mark.memcheck
@pytest.mark.parametrize("has_other", [False, True])
@pytest.mark.parametrize(("radius", "normalize"), [(2, True), (2, False), (None, True)])
def test_the_profile_with_gaps(backend, pruning, set_block_entries, has_other, radius, normalize):
    set_block_entries(200)
    x, other = walk(0, 130, 2), walk(1, 90, 2) if has_other else None
    x[[40, -1]], x[90, 1] = np.nan, np.inf
    options = {"sakoe_chiba_radius": radius, "normalize": normalize, "squared": True, "nan_policy": "omit"}
    assert_profile(cudtw.matrix_profile(x, 13, other, **options), *reference.profile(x, 13, other, radius, normalize))


@pytest.mark.parametrize("cost", reference.COSTS)
def test_every_cost(device, pruning, set_block_entries, cost):
    set_block_entries(900)
    found = cudtw.matrix_profile(x := walk(2, 250, 2), 40, cost=cost, squared=True)
    assert_profile(found, *reference.profile(x, 40, radius=2, cost=cost))


@pytest.mark.parametrize(
    "case", json.loads((ROOT / "tests/cases/stumpy.json").read_text()), ids=lambda case: case["id"]
)
def test_radius_0_is_stumpys(device, pruning, case):
    x, other = (None if case[name] is None else np.array(case[name], float) for name in ("x", "other"))
    options = {"sakoe_chiba_radius": 0, "normalize": case["normalize"], "nan_policy": "omit", "squared": True}
    found, indices = cudtw.matrix_profile(x, case["window"], other, **options), np.array(case["index"])
    totals = np.array(case["distance"], float) ** 2  # stumpy's root of its rounding is 1e-7, where 0 is meant
    # Windows in and beside a constant stretch are equally near to several.
    is_tied = np.isclose(totals, 0) | np.isclose(totals, case["window"])
    assert_profile(found, totals, np.where(is_tied, found.index, indices))
    assert is_tied.mean() < 0.3


@pytest.mark.parametrize("kind", KINDS_OF_RECORDING)
@given(st.integers(0, 10**6), st.integers(1, 45), st.integers(0, 4), st.integers(1, 7), st.booleans(), st.booleans())
def test_pruning_changes_no_bit(
    device, pruning, set_block_entries, monkeypatch, kind, seed, window, radius, k, scales, is_own
):
    monkeypatch.setattr(motifs, "_SPARE_DISCORDS", 0)
    x, other = made_up(kind, seed, 240), None if is_own else made_up(kind, seed + 1, 150)
    options = {"other": other, "sakoe_chiba_radius": radius, "normalize": scales, "dtype": ("f4", "f8")[seed % 2]}
    pruning(False), set_block_entries(2**18)
    whole = cudtw.matrix_profile(x, window, **options)
    pruning(True), set_block_entries(700)
    for found, expected in (
        (cudtw.matrix_profile(x, window, **options), whole),
        (cudtw.motifs(x, window, k, **options), reference.motifs(*whole, window, k, is_own)),
        (cudtw.discords(x, window, k, **options), reference.discords(*whole, window, k)),
    ):
        for part, right in zip(found, expected, strict=True):
            assert_same(part, right)


@pytest.mark.memcheck
def test_motifs_and_discords(backend, pruning, set_block_entries):
    set_block_entries(300)
    whole = reference.profile(x := walk(3, 200, 2), 13, radius=2)
    for function, expected in (
        (cudtw.motifs, reference.motifs(*whole, 13, 3, True)),
        (cudtw.discords, reference.discords(*whole, 13, 3)),
    ):
        for part, right in zip(function(x, 13, 3, sakoe_chiba_radius=2, squared=True), expected, strict=True):
            assert_close(part, right)


def test_a_ceiling_that_was_too_low_is_raised(device, pruning, set_block_entries, monkeypatch):
    """Three shapes have a neighbour each, until a late one is nearer to them all."""
    set_block_entries(100)
    runs, steps, random = [], Join.steps, np.random.default_rng(4)
    monkeypatch.setattr(Join, "steps", lambda *arguments: runs.append(1) or steps(*arguments))
    x, other, shape = random.normal(0, 50, 18), random.normal(0, 50, 120), np.array([0, 9, 3, 7])
    for start, error in zip((0, 6, 12), np.diag([0.01, 0.02, 0.03, 0]), strict=False):
        x[start : start + 4], other[start : start + 4] = shape + error, shape + 2.1 * error
    other[-4:] = shape
    found = cudtw.motifs(x, 4, 2, other=other, normalize=False)
    assert len(runs) > 1 and found.neighbor[0] == 116
    assert_same(found.start, reference.motifs(*reference.profile(x, 4, other, 0, False), 4, 2, False)[1])


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-9), ("float32", 1e-5)])
def test_an_offset_and_a_spike_leave_no_error(device, pruning, dtype, tolerance):
    x = 1e9 + walk(5, 400)
    x[100] = 1e13
    found, (totals, _) = cudtw.matrix_profile(x, 40, dtype=dtype, squared=True), reference.profile(x, 40, radius=2)
    assert_close(found.distance, totals, tolerance)


def test_windows_with_no_neighbour(backend):
    assert_profile(cudtw.matrix_profile([1, 4, 2, 8, 3, 3], 5), np.zeros(2), np.full(2, -1))
    for function in FUNCTIONS[1:]:
        for x, window in ([1, 4, 2, 8, 3, 3], 5), ([np.nan] * 9, 3), ([1, 2, np.nan] * 4, 3):
            with pytest.raises(ValueError, match=f"window is {window}, which leaves no two windows"):
                function(x, window, nan_policy="omit")
    assert cudtw.matrix_profile([0, 1, 0, 1, 0, np.nan], 2).index.tolist() == [2, 3, 0, 1, -1]


def test_the_labelled_anomaly_of_a_real_recording(device):
    (start,) = cudtw.discords(recording("InternalBleeding"), 90).start
    assert 4187 - 90 < start <= 4198


def test_memory_follows_the_budget_and_not_the_pairs():
    x, options = walk(6, 12_000), {"memory_budget": 2**23, "device": "cpu"}
    cudtw.matrix_profile(x[:3000], 32, **options)
    tracemalloc.start()
    cudtw.matrix_profile(x, 32, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**23


@pytest.mark.parametrize("function", FUNCTIONS)
def test_progress(function, capsys):
    function(walk(7, 100), 10, progress=True)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize("function", FUNCTIONS)
def test_forms_of_input(function):
    pandas = pytest.importorskip("pandas")
    x, other = (100 * walk(8, 60, 2)).astype(np.int16), walk(9, 40, 2)
    expected, frame = function(x.astype(float), 8, other=other), pandas.DataFrame(other, columns=["a", "b"])
    for first, second in ((x, other.tolist()), (pandas.DataFrame(x, columns=["a", "b"]), frame[["b", "a"]])):
        assert_same(function(first, 8, other=second).distance, expected.distance)


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize(
    "form",
    [
        *("series", "frame", "zoned", "periods", "durations", "xarray", "dates", "text", "zoned text", "seconds"),
        *("counts", "Arrow", "zoned Arrow", "Arrow durations"),
    ],
)
def test_missing_or_shuffled_times_are_refused(function, form):
    pandas, x = pytest.importorskip("pandas"), walk(11, 60)[:, 0]
    hourly = pandas.Series(x, pandas.date_range("2025-03-30", periods=60, freq="h", name="time"), name="value")
    forms = {
        "series": lambda series: series,
        "frame": pandas.Series.to_frame,
        "zoned": lambda series: series.tz_localize("UTC").tz_convert("Europe/Paris"),  # the clocks change that night
        "periods": lambda series: series.to_period("h"),
        "durations": lambda series: series.set_axis(series.index - hourly.index[0]),
        "xarray": lambda series: pytest.importorskip("xarray").DataArray(series),
        "dates": lambda series: series.set_axis((hourly.index[0] + 24 * (series.index - hourly.index[0])).date),
        "text": lambda series: series.set_axis(series.index.astype(str).rename(None)),
        "zoned text": lambda series: forms["text"](forms["zoned"](series)),
        "seconds": lambda series: series.set_axis((series.index - hourly.index[0]).total_seconds()),
        "counts": lambda series: series.set_axis((series.index.day_of_year * 24 + series.index.hour).astype("u4")),
        "Arrow": lambda series: series.set_axis(series.index.astype("timestamp[ns][pyarrow]")),
        "zoned Arrow": lambda series: series.set_axis(
            forms["zoned"](series).index.astype("timestamp[ns, tz=Europe/Paris][pyarrow]")
        ),
        "Arrow durations": lambda series: series.set_axis(
            forms["durations"](series).index.astype("duration[ns][pyarrow]")
        ),
    }
    in_form = forms[form]
    assert_same(function(in_form(hourly), 8).distance, function(x, 8).distance)
    with pytest.raises(ValueError, match="times of x are not evenly spaced"):
        function(in_form(hourly.drop(hourly.index[20])), 8)
    for rows in (np.s_[::-1], [0, 1, *range(1, 60)]):
        with pytest.raises(ValueError, match="times of other do not rise"):
            function(x, 8, other=in_form(hourly.iloc[rows]))


@pytest.mark.filterwarnings("error")
def test_months_working_days_and_jitter_count_as_even():
    pandas, x = pytest.importorskip("pandas"), walk(11, 60)[:, 0]
    jittered = pandas.to_datetime(np.arange(60) + np.random.default_rng(0).uniform(-0.2, 0.2, 60), unit="s")
    months, working_days = (pandas.date_range("2020", periods=60, freq=step) for step in ("MS", "B"))
    for times in (list(months), months.strftime("%Y-%m"), list(working_days), working_days.date, jittered):
        assert_same(cudtw.discords(pandas.Series(x, times), 8).distance, cudtw.discords(x, 8).distance)


def test_row_numbers_and_labels_are_no_times():
    pandas, x = pytest.importorskip("pandas"), walk(11, 60)[:, 0]
    rows = np.random.default_rng(0).permutation(200)[:60]  # as after filtering and sorting a table
    for index in (rows, rows.astype(str), [f"row {row}" for row in rows], [rows, rows]):
        assert_same(cudtw.discords(pandas.Series(x, index), 8).distance, cudtw.discords(x, 8).distance)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_cupy_in_and_out(cupy, function):
    x = walk(10, 3000, 2, np.float32)
    found = function(cupy.asarray(x), 50, other=x[::-2])
    for part, right in zip(found, function(x, 50, other=x[::-2], device="cuda"), strict=True):
        assert_same(part.get(), right)


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        (([1, 2], 3), {}, ValueError, "window is 3, but x has only 2"),
        (([1, 2, 3], 3), {"other": [1]}, ValueError, "other has only 1"),
        (([1, 2], 0), {}, ValueError, "window must be at least 1"),
        (([1, np.nan, 2], 2), {}, ValueError, 'x contains NaN.*nan_policy="omit"'),
        ((np.ones((2, 9, 1)), 2), {}, ValueError, "x must be one series"),
        ((np.ones((1, 9)), 2), {}, ValueError, "Time comes before channels"),
        (([1, 2], 2), {"other": np.ones((5, 2))}, ValueError, "other has 2 channels"),
        (([1, 2], 2), {"sakoe_chiba_radius": "wide"}, ValueError, "sakoe_chiba_radius must be"),
        ((1e200 * walk(0, 20), 3), {"normalize": False}, OverflowError, "overflows"),
        ((1e-200 * walk(0, 20), 3), {"normalize": False}, OverflowError, "underflow"),
    ],
)
def test_bad_input(function, arguments, options, error, message):
    with pytest.raises(error, match=message):
        function(*arguments, **options)
