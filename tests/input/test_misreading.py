"""Data that could be misread gives the result of the clean array, or an error with the call for each reading."""

import re

import ml_dtypes
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline

import cudtw

from .. import reference
from ..catalogue import COUNT, LABELS, MATRICES, SERIES, arrays, each, numbers, output_of
from ..contracts.test_forms import OnlyDLPack
from ..support import assert_close, assert_same, dataset, padded, run_python, walks

pl, pa, xr = map(pytest.importorskip, ("polars", "pyarrow", "xarray"))
X, Y = np.stack(walks(0, [6] * COUNT, 3)), np.stack(walks(1, [8] * COUNT, 3))
MAKERS = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table}
each_library = pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
PREPARERS = cudtw.SeriesScaler, cudtw.SeriesImputer, cudtw.SeriesResampler


def frame(series, order="abc", make=pd.DataFrame):
    return make({name: series[:, "abc".index(name)] for name in order})


def frames(batch, order="abc", make=pd.DataFrame):
    return [frame(series, order, make) for series in batch]


def is_in_layout_of_input(entry):
    return re.search("_grad|_vjp", entry.name)


def advice(error, pattern):
    return re.search(pattern, str(error.value))[1]


@each(SERIES)
def test_series_of_one_point_are_channels_first_unless_lengths_are_given(entry):
    first, second = (batch[:, :6, :1] for batch in (X, Y))
    turned = first.transpose(0, 2, 1), second.transpose(0, 2, 1)
    for form in (np.asarray, list):
        with pytest.raises(ValueError, match="has 1 point and 6 channels") as error:
            entry(*map(form, turned))
        fix, name = re.search(
            r"pass (.*?\b(X|x|query)\b.*?)(?:, and \w+ likewise)?\. A tensor", str(error.value)
        ).groups()
        fixed = [eval(fix, {name: form(side)}) for side in turned]
        assert_same(numbers(entry(*fixed)), numbers(entry(first, second)))
    if entry.takes("x_lengths"):
        as_lengths, as_padding = (
            entry(*turned, x_lengths=[1] * COUNT),
            entry(*(padded(each, extra=1) for each in turned)),
        )
        assert_close(arrays(as_lengths)[0].ravel()[:1], arrays(as_padding)[0].ravel()[:1])


def test_rows_of_a_table_are_not_compared_as_points(device):
    table = dataset("Trace")[0][:4, :, 0]
    with pytest.raises(ValueError, match=r"x has 1 point and 275 channels.*pass x\.T, and y likewise"):
        cudtw.dtw(table[:1], table[3:4])
    assert_close(cudtw.dtw(table[:1].T, table[3:4].T), reference.dtw(table[0, :, None], table[3, :, None]), 1e-5)
    assert_close(cudtw.dtw(table[:1], table[3:4], x_lengths=1), np.linalg.norm(table[0] - table[3]), 1e-5)
    assert_close(cudtw.dtw(X[0, :1], Y[0]), reference.dtw(X[0, :1], Y[0]))


def test_other_tools_refuse_series_of_one_point():
    turned = X[:, :, :1].transpose(0, 2, 1)
    for call in (
        lambda: cudtw.plot.plot_warping(turned[0], turned[1], [[0, 0]]),
        lambda: cudtw.plot.plot_clusters(turned, LABELS),
        lambda: cudtw.distributed.all_pairs("cdist_dtw", turned),
    ):
        with pytest.raises(ValueError, match="has 1 point and 6 channels"):
            call()
    # A block of them is no sign of anything.
    ragged = [X[0], X[1], X[2, :1]]
    assert_same(cudtw.distributed.all_pairs("cdist_dtw", ragged, tile_size=2).compute(), cudtw.cdist_dtw(ragged))


def test_plain_arrays_on_a_gpu_are_refused_too(cupy):
    with pytest.raises(ValueError, match="has 1 point and 3 channels"):
        cudtw.cdist_dtw(cupy.asarray(X[:, :1]))


@pytest.mark.parametrize("kind", PREPARERS)
def test_a_column_is_not_prepared_as_many_points(kind):
    column = X[0, :, :1]
    for use in (kind().fit, kind().fit(X[:, :, :1]).transform):
        with pytest.raises(ValueError, match=r"6 series of 1 point each \(1 feature\(s\)\).*\[X\].*X\.T"):
            use(column)
    with pytest.raises(ValueError, match="has 1 point and 3 channels"):
        kind().fit(X).transform(X[:, :1])
    assert_same(np.ravel(kind().fit_transform([column[:1]])), column[0] * (kind is not cudtw.SeriesScaler))
    assert_same(*(np.ravel(kind().fit_transform(form)) for form in ([column], column.T)))


@each(SERIES, lambda entry: not is_in_layout_of_input(entry))
def test_channels_are_matched_by_name(entry):
    expected = numbers(entry(list(X), list(Y)))
    for make in MAKERS.values():
        mixed = [frame(series, order, make) for series, order in zip(X, ("abc", "bca", "cba"), strict=True)]
        assert_same(numbers(entry(mixed, frames(Y, "cab", make))), expected)


@each(SERIES, is_in_layout_of_input)
def test_a_result_shaped_like_an_argument_has_its_order(entry):
    expected, found = arrays(entry(list(X), list(Y))), arrays(entry(frames(X), frames(Y, "cab")))
    assert len(found) == len(expected)
    for part, right in zip(found, expected, strict=True):
        assert_same(part, right[:, [2, 0, 1]] if right.shape == Y[0].shape else right)
    labelled = [xr.DataArray(batch.transpose(2, 0, 1), dims=("channel", "id", "time")) for batch in (X, Y)]
    for part, right in zip(arrays(entry(*labelled)), arrays(entry(X, Y)), strict=True):
        assert_same(part, right.transpose(2, 0, 1) if right.ndim == 3 else right)


@given(st.lists(st.permutations("abc"), min_size=2 * COUNT, max_size=2 * COUNT))
def test_any_orders_of_columns_give_each_its_own_gradient(orders):
    named = [frame(series, order) for series, order in zip([*X, *Y], orders, strict=True)]
    found, right = cudtw.soft_dtw_value_and_grad(named[:COUNT], named[COUNT:]), cudtw.soft_dtw_value_and_grad(X, Y)
    assert_close(found.value, right.value)
    for gradient, plain, order in zip(found.grad_x + found.grad_y, [*right.grad_x, *right.grad_y], orders, strict=True):
        assert_close(gradient, frame(plain, order).to_numpy())


def test_names_reach_every_other_argument():
    assert_same(cudtw.dtw(frame(X[0]), frame(Y[0], "bca")), cudtw.dtw(X[0], Y[0]))
    assert_same(cudtw.dtw(pd.DataFrame(X[0]), pd.DataFrame(Y[0])[[2, 0, 1]]), cudtw.dtw(X[0], Y[0]))
    assert_same(cudtw.dtw_barycenter(frames(X), init=frame(Y[0], "cab")), cudtw.dtw_barycenter(X, init=Y[0]))
    named, plain = (cudtw.DTWKMeans(2, init=init).fit(frames(X)) for init in (frames(Y[:2], "cab"), Y[:2]))
    assert_same(named.cluster_centers_, plain.cluster_centers_)
    assert_same(cudtw.distributed.all_pairs("cdist_dtw", frames(X), frames(Y, "cab")).compute(), cudtw.cdist_dtw(X, Y))
    drawn = [
        cudtw.plot.plot_warping(x, y).lines[1].get_ydata() for x, y in ((frame(X[0]), frame(Y[0], "cab")), (X[0], Y[0]))
    ]
    assert_same(*drawn)


def test_other_names_go_by_position_unless_some_are_shared():
    x, y, expected = frame(X[0]), frame(Y[0]), cudtw.dtw(X[0], Y[0])
    for names in ("uvw", "avw", "uuv", [1, 2, 3]):
        assert_same(cudtw.dtw(x, y.set_axis(list(names), axis=1)), expected)
    with pytest.raises(ValueError, match=r"y has the channels \['b', 'c', 'd'\], but x has.*by name.*by position"):
        cudtw.dtw(x, y.set_axis(list("bcd"), axis=1))
    with pytest.raises(ValueError, match=r"X\[1\] has the channels \['b', 'c', 'd'\], but an earlier series has"):
        cudtw.cdist_dtw([x, y.set_axis(list("bcd"), axis=1)])


@each(SERIES, lambda entry: entry.kind == "estimator")
def test_a_fitted_estimator_refuses_other_names(entry):
    model = entry.target(**entry.own).fit(frames(X), [0, 1, 0])
    assert model.channel_names_in_.tolist() == list("abc")
    assert_same(numbers(output_of(model, [pd.DataFrame(y) for y in Y])), numbers(output_of(model, list(Y))))
    for others in (
        [y.set_axis(list("uvw"), axis=1) for y in frames(Y)],
        [frame(Y[0]), frame(Y[1]).rename(columns={"c": "d"})],
    ):
        with pytest.raises(ValueError, match=r"X has the channels .* was fitted on \['a', 'b', 'c'\]"):
            output_of(model, others)
    assert not hasattr(model.fit(X, [0, 1, 0]), "channel_names_in_")


def test_a_pipeline_keeps_its_accuracy_when_the_columns_move(device):
    train, labels, test, truth = dataset("BasicMotions")
    model = make_pipeline(cudtw.SeriesScaler(), cudtw.DTWNeighborsClassifier()).fit(frames(train), labels)
    assert model.score(frames(test, "cab"), truth) == model.score(test[:, :, :3], truth) > 0.8


@each(SERIES, lambda entry: not is_in_layout_of_input(entry))
def test_a_dimension_named_time_is_time(entry):
    expected = numbers(entry(X, Y))
    for dims in (("series", "axis", "time"), ("time", "series", "axis"), ("channel", "series", "time")):
        clean = ("series", "time", *({"axis", "channel"} & set(dims)))
        assert_same(numbers(entry(*(xr.DataArray(Z, dims=clean).transpose(*dims) for Z in (X, Y)))), expected)
    sets = [
        xr.Dataset({c: (("series", "time"), Z[..., "abc".index(c)]) for c in order})
        for Z, order in ((X, "abc"), (Y, "cab"))
    ]
    assert_same(numbers(entry(*sets)), expected)


def test_two_named_dimensions():
    x, y = (xr.DataArray(Z[0].T, dims=("axis", "time")) for Z in (X, Y))
    assert_same(cudtw.dtw(x, y), cudtw.dtw(X[0], Y[0]))
    assert_same(cudtw.cdist_dtw([x, y]), cudtw.cdist_dtw([X[0], Y[0]]))
    table = xr.DataArray(X[:, :, 0].T, dims=("time", "series"))
    assert_same(cudtw.DTWDistances().fit(table).transform(X[:, :, 0]), cudtw.cdist_dtw(X[:, :, 0]))


DAYS = pd.date_range("2024-01-01", periods=6)
LONG_INDEX = pd.MultiIndex.from_product([[7, 8], range(3)], names=["id", "time"])


@each(SERIES, lambda entry: entry.kind != "paired")
def test_a_recording_or_a_long_table_is_not_a_series_for_each_row(entry):
    for index in (DAYS, DAYS.to_period(), DAYS - DAYS[0], DAYS.date, pd.RangeIndex(6, name="time")):
        with pytest.raises(ValueError, match=r"X has a row for each time.*pass \[X\].*pass X\.T.*X\.to_numpy\(\)"):
            entry(frame(X[0]).set_axis(index), Y)
    with pytest.raises(ValueError, match=r"X has a MultiIndex.*series_from_table.*X\.to_numpy\(\)"):
        entry(frame(X[0], "a").set_axis(LONG_INDEX), Y)
    for make in MAKERS.values():
        with pytest.raises(ValueError, match=r"X has a column 'id'.*series_from_table"):
            entry(make({"id": [7, 7, 8], "time": [0, 1, 0], "value": [0.5, 1, 2]}), Y)


@pytest.mark.parametrize(
    "columns",
    [range(3), [-0.5, 0, 1e-7], ["0", "10", "20"], DAYS[:3], DAYS[:3].astype(str), ["x0", "x1", "x10"], LONG_INDEX[:3]],
    ids=lambda columns: str(columns[0]),
)
def test_columns_that_count_are_still_the_points_of_a_row(columns):
    for index in (DAYS, LONG_INDEX):
        assert_same(cudtw.cdist_dtw(pd.DataFrame(X[0], index, columns)), cudtw.cdist_dtw(X[0]))


@pytest.mark.parametrize("columns", [["pm2.5", "pm10"], ["wind_2m", "wind_10m"], ["CO2", "NO2"], ["CO2"]], ids=str)
def test_names_may_hold_digits(columns):
    with pytest.raises(ValueError, match="X has a row for each time"):
        cudtw.cdist_dtw(pd.DataFrame(X[0, :, : len(columns)], DAYS, columns))


def test_rows_whose_named_columns_have_moved_are_refused():
    with pytest.raises(ValueError, match=r"the same columns in different orders.*Y\[X\.columns\].*np\.asarray\(Y\)"):
        cudtw.cdist_dtw(frame(X[0]), frame(X[0], "cab"))


def test_an_index_that_pandas_has_stored_is_no_channel():
    stored = pa.table(frame(X[0]).set_axis([9, 3, 1, 7, 5, 2]))
    assert len(stored.columns) == 4
    for form in (stored, pl.from_arrow(stored), stored.to_batches()[0]):
        assert_same(cudtw.dtw(form, frame(Y[0], "cab")), cudtw.dtw(X[0], Y[0]))


def test_named_columns_without_times_and_our_own_are_a_series_for_each_row():
    assert_same(cudtw.cdist_dtw(frame(X[0])), cudtw.cdist_dtw(X[0]))
    steps = cudtw.SeriesResampler(5), cudtw.SeriesScaler(), cudtw.DTWDistances()
    expected = make_pipeline(*steps).fit_transform(X[0])
    found = make_pipeline(*steps).set_output(transform="pandas").fit_transform(pd.DataFrame(X[0], DAYS))
    assert_close(found.to_numpy(), expected)


@each(SERIES + MATRICES)
def test_a_column_that_holds_no_numbers_is_named(entry):
    values = X[0, :, 0]
    for table, what in [
        (pl.DataFrame({"v": values, "odd": DAYS.to_numpy()}), "dates"),
        (pl.DataFrame({"v": values, "odd": list(DAYS.date)}), "dates"),
        (pl.DataFrame({"v": values, "odd": (DAYS - DAYS[0]).to_numpy()}), "dates or durations"),
        (pl.DataFrame({"v": values, "odd": pl.Series(list("aabbcc"), dtype=pl.Categorical)}), "categories"),
        (pa.table({"v": values, "odd": DAYS.to_numpy()}), "dates"),
        (pa.table({"v": values, "odd": pa.array([1, 1, 2, 2, 3, 3]).dictionary_encode()}), "categories"),
        (pd.DataFrame({"v": values, "odd": pd.Categorical([1, 1, 2, 2, 3, 3])}), "categories"),
        (pd.DataFrame({"v": values, "odd": DAYS.tz_localize("UTC")}), "dates"),
    ]:
        for form in (table, [table] * COUNT):
            with pytest.raises(TypeError, match=f"its column 'odd' holds {what}"):
                entry(form, Y)


@each(SERIES)
def test_frames_of_any_library_may_be_ragged(entry):
    first, second = walks(2, (6, 3, 5), 3), walks(3, (4, 8, 7), 3)
    expected = numbers(entry(first, second))
    for make in (*MAKERS.values(), pl.LazyFrame):
        assert_same(numbers(entry(frames(first, make=make), frames(second, make=make))), expected)
    assert_same(numbers(entry([*map(OnlyDLPack, first)], [*map(OnlyDLPack, second)])), expected)


@pytest.mark.parametrize("kind", [pd.Series, pl.Series, pa.array, lambda values: pa.chunked_array([values])])
def test_columns_of_any_library_are_series(kind):
    for lengths in ((5, 3, 7), (4, 4, 4)):
        plain = [series[:, 0] for series in walks(0, lengths)]
        x, expected = list(map(kind, plain)), cudtw.cdist_dtw(plain)
        assert_same(cudtw.cdist_dtw(x), expected)
        assert_same(cudtw.cdist_dtw(kind([series.tolist() for series in plain])), expected)
        assert_same(cudtw.dtw(x[0], kind([*plain[1].tolist(), None])), expected[0, 1])
        with pytest.raises(ValueError, match="ambiguous") as error:
            cudtw.dtw(x, plain[0])
        assert_same(cudtw.dtw(eval(advice(error, "write (.*?);"), {"x": x, "np": np}), plain[0]), expected[0])


@each_library
def test_float32_columns_stay_float32(make):
    table = pa.table({name: pa.array([1, 2, None], pa.float32()) for name in "ab"})
    table = table.to_pandas(types_mapper=pd.ArrowDtype) if make is pd.DataFrame else make(table)
    assert_same(cudtw.dtw(table, np.float32([[1, 1], [5, 6]])), np.float32(5))


@each(SERIES, lambda entry: entry.name != "SeriesImputer")
def test_the_advice_on_a_gap_works_when_followed(entry):
    whole = np.cumsum(np.ones_like(X), axis=1) * X[:, :1]  # straight, so that the gap has one right filling
    holed = whole.copy()
    holed[:, 2] = np.nan
    for part in (np.s_[:], 0, np.s_[0, :, 0]) if entry.kind == "paired" else (np.s_[:],):
        with pytest.raises(ValueError, match="contains NaN") as error:
            entry(holed[part], Y[part])
        filled = eval(
            advice(error, r"by (cudtw.*)\.$"), {"cudtw": cudtw} | dict.fromkeys(["x", "X", "query"], holed[part])
        )
        assert_close(filled, whole[part])


@pytest.mark.parametrize(
    "form",
    [list, tuple, lambda y: np.array(y, object), pd.Series, pd.Categorical, lambda y: pd.Series(y, dtype="string")],
)
@pytest.mark.parametrize("missing", [np.nan, None, pd.NA], ids=str)
def test_a_missing_label_is_no_class(form, missing):
    fitted = cudtw.DTWNeighborsClassifier().fit(X, LABELS)
    uses = cudtw.DTWNeighborsClassifier().fit, cudtw.SignatureKernelSVC().fit, fitted.score, cudtw.silhouette_score
    for use in (*uses, cudtw.plot.plot_clusters):
        with pytest.raises(ValueError, match="has masked or missing entries"):
            use(X, form(["a", missing, "b"]))


def test_labels_of_other_libraries_and_of_mixed_kinds():
    model = cudtw.DTWNeighborsClassifier()
    for kind in (pl.Series, pa.array):
        assert model.fit(X, kind(LABELS)).predict(X).tolist() == LABELS
        for labels in (["a", None, "b"], [0, None, 1]):
            with pytest.raises(ValueError, match="has masked or missing entries"):
                model.fit(X, kind(labels))
    with pytest.raises(TypeError, match="y must be all numbers or all strings"):
        model.fit(X, ["1", 1, "2"])
    assert model.fit(X, ["nan", "None", "1"]).predict(X).tolist() == ["nan", "None", "1"]


@pytest.mark.parametrize("kind", [cudtw.DTWKMeans, cudtw.SoftDTWKMeans])
def test_centres_are_as_long_as_the_longest_given(kind):
    init = walks(4, (3, 5, 3), 3)
    as_list, as_array = (kind(3, init=form, max_iter=1).fit(X).cluster_centers_ for form in (init, padded(init)))
    assert as_array.shape == (3, 5, 3)
    assert_same(as_list, as_array)


@each(MATRICES, lambda entry: any("gap" in name for name in entry.own))
def test_a_gap_penalty_of_the_wrong_sign(entry):
    torch = pytest.importorskip("torch")
    scores, in_torch = np.full((6, 3), -9.0), getattr(cudtw.torch, entry.name, None)
    scores[0, 0], scores[-1, 1], value = 9, 9, int("path" in entry.name)  # two matches, with a long gap between them
    for name in entry.own:
        for penalty in (11, 11.0, np.float32(11), np.int64(11)):
            with pytest.raises(ValueError, match=f"{name} is 11.*a penalty is negative: pass {name}=-11"):
                entry(scores, **{name: penalty})
        rewarded = arrays(entry(scores, **{name: np.array(0.25)}))
        assert rewarded[value] > arrays(entry(scores))[value]
        if in_torch is not None:
            with pytest.raises(ValueError, match="a penalty is negative"):
                in_torch(torch.tensor(scores), **entry.own | {name: 11})
            for learnt in (torch.tensor(0.25), np.array(0.25)):
                assert_close(arrays(in_torch(torch.tensor(scores), **entry.own | {name: learnt}))[0], rewarded[0])


def test_a_greatest_distance_finds_every_match(backend):
    query = np.array([1.0, 5, 2])
    recording = np.concatenate([[9], query, [9, 9], query, [9], query, [9]])
    assert sorted(cudtw.subsequence_search(query, recording, max_distance=0.1).start) == [1, 6, 10]
    assert len(cudtw.subsequence_search(query, recording, 2, max_distance=0.1).start) == 2
    assert cudtw.subsequence_search(query, recording).start.tolist() == [1]


@each(SERIES + MATRICES)
def test_the_narrow_floats_that_numpy_lacks(device, request, entry):
    xp = request.getfixturevalue("cupy") if device == "gpu" else np
    first, second = (batch.astype(ml_dtypes.bfloat16) for batch in (X, Y))
    expected = numbers(entry(first.astype(np.float32), second.astype(np.float32), dtype="float64"))
    assert_close(numbers(entry(xp.asarray(first), list(xp.asarray(second)), dtype="float64")), expected, 1e-12)


def test_narrow_floats_give_float32_on_dask_too():
    for kind in (ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2):
        expected = cudtw.cdist_dtw((narrow := X.astype(kind)).astype(np.float32))
        assert_same(cudtw.cdist_dtw(narrow), expected)
        assert_same(cudtw.distributed.all_pairs("cdist_dtw", narrow).compute(), expected)


def test_a_sharded_jax_array():
    pytest.importorskip("jax")
    code = """
import jax, numpy as np, cudtw
X, mesh = np.float32(np.arange(24).reshape(4, 6) ** 2), jax.sharding.Mesh(jax.devices("cpu"), "part")
for spec in (("part",), (None, "part"), ()):
    sharded = jax.device_put(X, jax.NamedSharding(mesh, jax.sharding.PartitionSpec(*spec)))
    print(len(sharded.devices()), np.array_equal(cudtw.cdist_dtw(sharded, list(sharded)), cudtw.cdist_dtw(X)))
"""
    assert run_python(code, JAX_NUM_CPU_DEVICES="2", JAX_PLATFORMS="cpu") == "2 True\n" * 3
