"""Data frames of any library, through narwhals, which is imported when the first one comes."""

import re
from typing import Any

import numpy as np

_NUMBER = re.compile(r"[-+]?\d+(\.\d*)?(e[-+]?\d+)?")
_WORD = re.compile(r"(?![TZ])[^\W\d_]")  # a letter that is no part of a time in ISO 8601
_COUNTED = re.compile(r"\D*\d+")
_TIME_NAMES = ("time", "timestamp", "date", "datetime", "ds", "step", "minute", "hour", "day", "week", "month", "year")
_LONG_TABLE = "A long table of id, time and values goes through cudtw.series_from_table({}, id=..., time=...)."


def is_frame(value: Any) -> bool:
    return hasattr(type(value), "columns")


def as_frame(value: Any, keeps_index: bool = False) -> Any:
    """A frame of narwhals, or None. One that repeats a column's name is left to NumPy: its names tell nothing."""
    if not is_frame(value):
        return None
    import narwhals as nw

    try:
        frame = nw.from_native(value, pass_through=True)
    except nw.exceptions.DuplicateError:
        return None
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    elif not isinstance(frame, nw.DataFrame):
        if not hasattr(value, "__arrow_c_stream__"):
            return None
        frame = nw.from_arrow(value, backend="pyarrow")
    stored = [] if keeps_index else list(filter(is_stored_index, frame.columns))
    return frame.drop(stored) if stored else frame


def is_stored_index(column: Any) -> bool:
    """pandas adds these to Arrow and Parquet, for an index that has no name."""
    return isinstance(column, str) and column.startswith("__index_level_")


def names_time(column: Any) -> bool:
    return isinstance(column, str) and column.lower() in _TIME_NAMES


def frame_values(frame: Any, name: str, remedy: str = "") -> np.ndarray:
    """Of numbers, or of objects that may be."""
    schema = frame.schema
    for column, kind in schema.items():
        # A column of nothing but None, which is padding, has no type of its own.
        if (what := _other_than_numbers(kind)) and frame.get_column(column).null_count() < len(frame):
            remedy = remedy or f"Select the columns that hold values. {_LONG_TABLE.format(name)}"
            raise TypeError(f"{name} must hold real numbers, but its column {column!r} holds {what}. {remedy}")
    if len(schema) == 0:
        return np.empty(frame.shape)
    values = frame.to_numpy()
    # Together, columns with nulls may become objects, which forget float32.
    return np.column_stack([each.to_numpy() for each in frame.iter_columns()]) if values.dtype == object else values


def _other_than_numbers(kind: Any) -> str | None:
    import narwhals as nw

    if kind.is_numeric():
        return None
    if kind.is_temporal():
        return "dates or durations"
    if kind.is_nested():
        return "several values in each row"
    return "categories" if kind in (nw.Categorical, nw.Enum) else "text" if kind in (nw.String, nw.Binary) else None


def require_row_for_each_series(frame: Any, name: str) -> None:
    """Refuses a frame that, as a collection, looks more like a recording or a long table."""
    index, by_rows = index_of(frame), f"If each row is a series, pass {name}.to_numpy()."
    if getattr(index, "nlevels", 1) > 1 and are_names(frame.columns):
        raise ValueError(f"{name} has a MultiIndex and named columns. {_LONG_TABLE.format(name)} {by_rows}")
    if is_time(index) and are_names(frame.columns):
        raise ValueError(
            f"{name} has a row for each time, and named columns. If it is one series with those channels, pass "
            f"[{name}]. If each column is a series, pass {name}.T. {_LONG_TABLE.format(name)} {by_rows}"
        )
    for column in frame.columns:
        if names_time(column) or (isinstance(column, str) and column.lower() in ("id", "unique_id")):
            raise ValueError(
                f"{name} has a column {column!r}, which would become a point of each series. "
                f"{_LONG_TABLE.format(name)} If each row is a series, drop that column."
            )


def index_of(frame: Any) -> Any:
    """None for a library that has none."""
    return getattr(frame.to_native(), "index", None)


def is_time(index: Any) -> bool:
    kinds = "datetime64", "datetime", "date", "time", "timedelta64", "timedelta", "period"
    return index is not None and (index.inferred_type in kinds or names_time(index.name))


def are_names(columns: list[Any]) -> bool:
    """Unlike numbers, times, or one prefix with a counter, which differ in their digits alone."""
    patterns = {"\0" if type(column) is int else _NUMBER.sub("\0", str(column)) for column in columns}
    if len(patterns) != 1 or "\0" not in (pattern := patterns.pop()):
        return True
    has_words = isinstance(columns[0], str) and _WORD.search(pattern) is not None
    return has_words and (len(columns) == 1 or not all(_COUNTED.fullmatch(str(column)) for column in columns))
