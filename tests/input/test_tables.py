"""Long tables, mappings and groups."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import cudtw
from cudtw import series_from_table

from ..catalogue import LABELS, SERIES, each, numbers
from ..support import assert_same, walks

pl, pa = map(pytest.importorskip, ("polars", "pyarrow"))
LIBRARIES = {
    "pandas": lambda table: table,
    "polars": pl.from_pandas,
    "lazy": lambda table: pl.from_pandas(table).lazy(),
    "arrow": lambda table: pa.Table.from_pandas(table, preserve_index=False),
}
each_library = pytest.mark.parametrize("convert", LIBRARIES.values(), ids=LIBRARIES)
X, Y = (
    dict(zip([30, 10, 20], walks(seed, lengths, 2), strict=True)) for seed, lengths in enumerate([(6, 3, 5), (4, 8, 7)])
)


def long_table(series):
    parts = [pd.DataFrame(s, columns=["u", "v"]).assign(id=key, time=range(len(s))) for key, s in series.items()]
    return pd.concat(parts, ignore_index=True)


def assert_series(found, expected):
    assert list(found) == list(expected) and list(map(type, found)) == list(map(type, expected))
    for key, series in expected.items():
        assert_same(found[key], series)


@each_library
@given(order=st.permutations(range(14)))
def test_rows_may_come_in_any_order(convert, order):
    table = long_table(X).iloc[order]
    found = series_from_table(convert(table), id="id", time="time")
    assert_series(found, {key: X[key] for key in table["id"].tolist()})
    assert found.columns == ("u", "v")


@each_library
@pytest.mark.parametrize(
    "as_time",
    [
        lambda t: t * 0.5 - 1,
        lambda t: t + 2**60,
        lambda t: pd.to_timedelta(t, "s"),
        lambda t: pd.to_datetime(t, unit="D").dt.date,
        lambda t: pd.to_datetime(t, unit="h", utc=True).dt.tz_convert("Asia/Tokyo"),
        lambda t: t.map(lambda hour: f"2024-03-01T{20 - hour}:00-{2 * hour:02}:00"),  # as text, the other way round
        lambda t: t.map(lambda month: f"2024-{month + 5:02}"),
    ],
    ids=["floats", "large", "durations", "dates", "zoned", "text", "months"],
)
def test_times_and_ids_of_any_kind(convert, as_time):
    table = long_table(X).iloc[::-1]
    table = table.assign(time=as_time(table["time"]), id=table["id"].map("{:03}".format).astype("category"))
    assert_series(series_from_table(convert(table), id="id", time="time"), {f"{key:03}": X[key] for key in reversed(X)})


def test_ordered_categories_and_a_stored_index():
    table = long_table(X).iloc[[3, 1, 2, 0, 5, 4]]
    for order in ([9, 10, 11, 12, 1, 2], list("fedcba")):
        timed = table.assign(time=pd.Categorical.from_codes(table["time"], order, ordered=True))
        assert_series(series_from_table(timed, id="id", time="time"), {30: X[30]})
        with pytest.raises(ValueError, match="Convert it to numbers"):
            series_from_table(pa.table(timed), id="id", time="time")
    as_enum = pl.from_pandas(timed).with_columns(pl.col("time").cast(pl.String).cast(pl.Enum(order)))
    for form in (as_enum, pa.table(table)):
        assert_series(series_from_table(form, id="id", time="time"), {30: X[30]})


def test_levels_of_an_index_several_ids_and_chosen_columns():
    table = long_table(X).assign(site="north")
    only_v = {key: series[:, 1:] for key, series in X.items()}
    for indexed in (table.set_index(["id", "time"]), table.set_index("time"), table.set_index("id", drop=False)):
        assert_series(series_from_table(indexed, id="id", time="time", columns="v"), only_v)
    assert_series(series_from_table(table.set_index(["id", "time"])["v"], id="id", time="time"), only_v)
    found = series_from_table(table, id=["site", "id"], time="time", columns=["v", "u"])
    assert_series(found, {("north", key): series[:, ::-1] for key, series in X.items()})
    numbered = table.drop(columns="site").set_axis(range(4), axis=1)
    assert_series(series_from_table(numbered, id=2, time=3, columns=[1]), only_v)
    assert series_from_table(numbered[:0], id=2, time=3) == {}


@each_library
def test_missing_values_are_gaps_and_float32_stays(convert):
    table = pd.DataFrame({"id": "a", "time": [2, 1, 0], "v": pd.array([3, None, 1], "Float32")})
    assert_series(series_from_table(convert(table), id="id", time="time"), {"a": np.float32([[1], [np.nan], [3]])})


@each_library
def test_what_a_table_cannot_mean(convert):
    table = long_table(X)
    for changed, options, error, message in [
        (pd.concat([table, table[7:8]]), {}, ValueError, "the time 1 twice for the id 10"),
        (table.assign(id=table["id"].where(table.index != 4)), {}, ValueError, "id is 'id', .* no value in row 4"),
        (table.assign(id=["a", None] * 7), {}, ValueError, "id is 'id', .* no value in row 1"),
        (table.assign(time=pd.to_datetime(table["time"]).shift()), {}, ValueError, "time is 'time', .* in row 0"),
        (table.assign(time=table["time"].map("1/{}/2024".format)), {}, ValueError, "no clear order"),
        (table.assign(site="north"), {}, TypeError, "its column 'site' holds text. Name the channels in columns="),
        (table, {"time": "day"}, ValueError, r"time must name .* but names \['day'\]"),
        (table, {"columns": ["u", "u"]}, ValueError, "columns must name"),
        (table[["id", "time"]], {}, ValueError, "columns must name one or more"),
    ]:
        with pytest.raises(error, match=message):
            series_from_table(convert(changed), **{"id": "id", "time": "time"} | options)
    with pytest.raises(TypeError, match="table must be a data frame"):
        series_from_table(table.to_numpy(), id=2, time=3)


@each(SERIES)
def test_a_mapping_or_groups_are_a_collection(device, entry):
    expected = numbers(entry(list(X.values()), list(Y.values())))
    for form in (
        dict,
        dict.values,
        lambda Z: (table := long_table(Z)).drop(columns="time").groupby(table["id"].astype(str), sort=False),
        lambda Z: series_from_table(long_table(Z), id="id", time="time"),
        lambda Z: long_table(Z).groupby("id", sort=False)[["u", "v"]],
        lambda Z: long_table(Z).set_index("time").groupby("id", sort=False),
        lambda Z: pl.from_pandas(long_table(Z)).drop("time").group_by("id", maintain_order=True),
    ):
        assert_same(numbers(entry(form(X), form(Y))), expected)


def test_groups_that_could_be_misread():
    table = long_table(X)
    assert_same(cudtw.cdist_dtw(table.groupby("id")["u"]), cudtw.cdist_dtw([X[key][:, 0] for key in sorted(X)]))
    with pytest.raises(ValueError, match=r"have a column 'time'.*series_from_table.*a list of frames"):
        cudtw.cdist_dtw(table.groupby("id"))
    with pytest.raises(ValueError, match=r"no fixed order.*maintain_order=True"):
        cudtw.cdist_dtw(pl.from_pandas(table).group_by("id"))
    with pytest.raises(ValueError, match="have a column 'Hour'"):
        cudtw.cdist_dtw(table.rename(columns={"time": "Hour"}).groupby("id"))
    with pytest.raises(ValueError, match=r"group 10 of X is not in the order of its times.*sort_index"):
        cudtw.cdist_dtw(table[::-1].set_index("time").groupby("id")["u"])
    with pytest.raises(TypeError, match=r"does not give its groups one by one.*series_from_table"):
        cudtw.cdist_dtw(pa.table(table).group_by("id"))
    with pytest.raises(ValueError, match=r"has the key 'id'.*series_from_table.*list\(X\.values\(\)\)"):
        cudtw.cdist_dtw(table.to_dict("list"))
    with pytest.raises(ValueError, match="X is empty"):
        cudtw.cdist_dtw({})
    with pytest.raises(ValueError, match=r"^X\['b'\] contains NaN"):
        cudtw.cdist_dtw({"a": [1, 2], "b": [np.nan, 2]})


def test_results_in_the_form_of_a_mapping_keep_its_keys():
    gradient = cudtw.soft_dtw_value_and_grad(X, Y).grad_x
    assert_series(
        gradient, dict(zip(X, cudtw.soft_dtw_value_and_grad([*X.values()], [*Y.values()]).grad_x, strict=True))
    )
    assert list(cudtw.SeriesScaler().fit_transform(X)) == list(X)


def test_two_tables_are_matched_by_the_names_of_their_columns():
    first, second = (
        series_from_table(long_table(Z)[[*order, "id", "time"]], id="id", time="time")
        for Z, order in ((X, "uv"), (Y, "vu"))
    )
    assert_same(cudtw.cdist_dtw(first, pickle.loads(pickle.dumps(second))), cudtw.cdist_dtw(X, Y))
    assert_same(cudtw.cdist_dtw(*map(cudtw.SeriesImputer().fit_transform, (first, second))), cudtw.cdist_dtw(X, Y))
    model = make_pipeline(cudtw.SeriesImputer(), cudtw.DTWDistances()).fit(first)
    assert_same(model.transform(second), cudtw.cdist_dtw(Y, X))
    assert b"cudtw._" not in pickle.dumps(second)
    for copy in (second.copy(), second | {}, second | second):
        assert_same(model.transform(copy), cudtw.cdist_dtw(Y, X))
    with pytest.raises(ValueError, match="One dict has the channels"):
        first | second
    with pytest.raises(ValueError, match="the same keys in different places") as error:
        cudtw.dtw(first, turned := cudtw.SeriesDict(reversed(second.items()), second.columns))
    advised = eval(re.search(r"by key, pass (.*)\. To", str(error.value))[1], {"cudtw": cudtw, "x": first, "y": turned})
    assert_same(cudtw.dtw(first, advised), cudtw.dtw(X, Y))


def test_what_goes_with_each_series_is_matched_by_key():
    by_id = pd.Series(LABELS, list(X)).sort_index()
    model, weights = cudtw.DTWNeighborsClassifier(), pd.Series([1, 2, 3], list(X)).sort_index()
    for labels in (dict(by_id), by_id.loc[list(X)], pd.Series(LABELS)):
        assert model.fit(X, labels).predict(X).tolist() == LABELS and model.score(X, labels) == 1
    assert_same(cudtw.dtw_barycenter(X, weights=dict(weights)), cudtw.dtw_barycenter(X, weights=[1, 2, 3]))
    for call in (
        lambda: model.fit(X, by_id),
        lambda: model.fit({(key,): series for key, series in X.items()}, by_id),
        lambda: make_pipeline(cudtw.SeriesResampler(), model).fit(X, by_id),
        lambda: make_pipeline(cudtw.DTWDistances(), SVC()).fit(X, by_id),
        lambda: cudtw.DTWNeighborsClassifier().fit(X, LABELS).score(X, by_id),
        lambda: cudtw.silhouette_score(X, by_id),
        lambda: cudtw.DTWKMeans(2).fit(X, sample_weight=weights),
        lambda: cudtw.cdist_dtw(X, x_lengths=weights),
    ):
        with pytest.raises(ValueError, match=r"holds the keys of the series, in another order.*by key.*by position"):
            call()
    with pytest.raises(ValueError, match="y has no entry for the series 10"):
        model.fit(X, {30: "a", 20: "b"})
    with pytest.raises(TypeError, match=r"y is a mapping, but these series have no keys"):
        make_pipeline(cudtw.SeriesResampler(), model).fit(X, dict(by_id))
    for keys in ([10, 20, 30], [10, 30, 40]):
        with pytest.raises(ValueError, match=r"the same keys in different places.*by key.*in order"):
            cudtw.dtw(X, dict(zip(keys, Y.values(), strict=True)))


@pytest.mark.parametrize("reader", ["pandas", "polars"])
def test_the_row_numbers_of_a_csv_file_are_no_channel(reader, tmp_path):
    pd.DataFrame({"pump": ["a", "a"], "hour": [1, 0], "flow": [5.0, 7.0]}).to_csv(tmp_path / "flows.csv")
    table = pytest.importorskip(reader).read_csv(tmp_path / "flows.csv")
    assert cudtw.series_from_table(table, id="pump", time="hour")["a"].tolist() == [[7], [5]]
