"""From a long table of id, time and values to a series for each id."""

import re
from collections.abc import Hashable, Sequence
from datetime import datetime
from typing import Any

import numpy as np

from .._core.results import SeriesDict
from .arrays import are_missing, as_numbers
from .frames import as_frame, frame_values, index_of, is_stored_index

_CSV_INDEX = "Unnamed: 0", ""  # what pandas, and polars or Arrow, call the row numbers that pandas has written
_MONTH = re.compile(r"^\d{4}-\d\d$")


def series_from_table(
    table: Any, *, id: Hashable | list[Hashable], time: Hashable, columns: Sequence[Hashable] | str | None = None
) -> SeriesDict:
    """One series for each id of a long table, which has a row for each id and time, in any order.

    Only the order of the times counts: no row is added for a time that an id lacks. A missing value becomes NaN,
    which `SeriesImputer` fills.

    Parameters
    ----------
    table : data frame
        Of pandas, polars, Arrow, or any other library that narwhals reads.
    id : str or list of str
        The column, or the level of the index, that tells the series apart. With a list, each key is a tuple.
    time : str
        The column or level that orders each series. It holds numbers, dates, durations, ordered categories, or dates
        as ISO 8601 text. A time that is missing, or that one id has twice, is a ``ValueError``.
    columns : list of str, optional
        The channels, in this order. By default all the other columns, except for an index that pandas has saved.

    Returns
    -------
    series : SeriesDict
        A dict with an array of shape (T, d) for each id, in the order in which the ids first appear. Every function
        and estimator that takes a collection takes it.

    Examples
    --------
    >>> import pandas as pd
    >>> from cudtw import series_from_table
    >>> table = pd.DataFrame({"pump": ["b", "a", "b"], "hour": [2, 1, 1], "flow": [5.0, 7.0, 4.0]})
    >>> series = series_from_table(table, id="pump", time="hour")
    >>> {pump: flow.tolist() for pump, flow in series.items()}
    {'b': [[4.0], [5.0]], 'a': [[7.0]]}
    """
    ids = id if isinstance(id, list) else [id]
    frame = _with_levels_as_columns(table, [*ids, time])
    if columns is None:
        others = (*ids, time, *_CSV_INDEX)
        columns = [column for column in frame.columns if column not in others and not is_stored_index(column)]
    channels: list[Any] = [columns] if isinstance(columns, str) or not np.iterable(columns) else list(columns)
    wanted = {"id": ids, "time": [time], "columns": channels}
    for argument, names in wanted.items():
        if len(names) == 0 or len(set(names)) < len(names) or not set(names) <= set(frame.columns):
            raise ValueError(f"{argument} must name one or more of {frame.columns}, each once, but names {names}.")

    places = [frame.columns.index(channel) for channel in channels]
    values = as_numbers(frame_values(frame[:, places], "table", "Name the channels in columns=."), "table")
    parts = [_complete(frame, column, "id").tolist() for column in ids]
    series = _numbered(parts[0] if len(parts) == 1 else list(zip(*parts, strict=True)))[0]
    times = _sortable(frame, time)
    order = np.lexsort((times, series))
    series, times = series[order], times[order]

    def keys_at(rows: np.ndarray) -> list[Any]:
        found = [frame.get_column(column)[rows].to_list() for column in ids]
        return list(zip(*found, strict=True)) if isinstance(id, list) else found[0]

    if len(repeats := order[1:][(series[1:] == series[:-1]) & (times[1:] == times[:-1])][:1]) > 0:
        raise ValueError(
            f"table has the time {frame.get_column(time)[repeats].to_list()[0]} twice for the id "
            f"{keys_at(repeats)[0]!r}. Drop or average such rows, or name more columns in id."
        )
    firsts = np.flatnonzero(np.diff(series, prepend=-1))
    return SeriesDict(zip(keys_at(order[firsts]), np.split(values[order], firsts[1:]), strict=False), channels)


def _with_levels_as_columns(table: Any, names: list[Any]) -> Any:
    frame = as_frame(table.to_frame() if hasattr(type(table), "to_frame") else table, keeps_index=True)
    if frame is None:
        raise TypeError(f"table must be a data frame whose columns have distinct names, not {type(table).__name__}.")
    levels = [name for name in getattr(index_of(frame), "names", ()) if name in names and name not in frame.columns]
    return as_frame(frame.to_native().reset_index(levels)) if levels else frame


def _complete(frame: Any, column: Any, argument: str) -> np.ndarray:
    if (missing := are_missing(values := frame.get_column(column).to_numpy())).any():
        raise ValueError(f"{argument} is {column!r}, which has no value in row {missing.argmax()}. Drop such rows.")
    return values


def _numbered(values: list[Any]) -> tuple[np.ndarray, list[Any]]:
    """Each value's place among the distinct ones, and those, in the order of their first appearance."""
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    return np.fromiter(map(places.__getitem__, values), np.int64, len(values)), list(places)


def _sortable(frame: Any, column: Any) -> np.ndarray:
    import narwhals as nw

    times, found = _complete(frame, column, "time"), frame.get_column(column)
    if isinstance(kind := found.dtype, nw.Enum):
        return _numbered([*kind.categories, *found.to_list()])[0][len(kind.categories) :]
    if nw.is_ordered_categorical(found):
        raise ValueError(f"time is {column!r}, whose order this table's library does not show. Convert it to numbers.")
    if times.dtype.kind not in "OUT":
        return times
    numbers, distinct = _numbered(times.tolist())
    try:
        # As text, "10" would come before "9", and "1/2/2025" before "2/1/2024".
        moments = [
            datetime.fromisoformat(_MONTH.sub(r"\g<0>-01", each)) if isinstance(each, str) else each
            for each in distinct
        ]
        return np.unique(np.array(moments, object), return_inverse=True)[1][numbers]
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"time is {column!r}, whose values have no clear order ({error}). Convert them to numbers or dates."
        ) from error
