"""Collections whose series have keys: mappings, and the groups of a table."""

from collections.abc import Mapping
from typing import Any

from .arrays import is_sparse
from .frames import as_frame, is_time, names_time
from .labelled import is_dataset

_FROM_TABLE = "cudtw.series_from_table(table, id=..., time=...)"


def by_key(value: Any, name: str) -> Mapping[Any, Any] | None:
    """None for a collection without keys."""
    if isinstance(value, Mapping):
        if is_dataset(value) or is_sparse(value):
            return None
        for key in (key for key in ("id", "time", "timestamp") if key in value):
            raise ValueError(
                f"{name} has the key {key!r}. If its values are the columns of a table, make a data frame of them, "
                f"and use {_FROM_TABLE}. If they are series, pass list({name}.values())."
            )
        return value
    if not type(value).__name__.endswith("GroupBy"):
        return None
    if not hasattr(value, "__iter__"):
        raise TypeError(f"{name} does not give its groups one by one. Use {_FROM_TABLE}.")
    if getattr(value, "maintain_order", True) is False:
        raise ValueError(f"{name} gives its groups in no fixed order. Group them with maintain_order=True.")
    groups = dict(iter(value))
    for key, group in groups.items():
        if is_time(getattr(group, "index", None)) and not group.index.is_monotonic_increasing:
            raise ValueError(
                f"The group {key!r} of {name} is not in the order of its times. Call sort_index() before grouping. "
                "To keep the order of the rows, pass a list of the groups."
            )
    frames = {key: as_frame(group) for key, group in groups.items()}
    return _without_keys(frames, name) if frames and all(each is not None for each in frames.values()) else groups


def _without_keys(frames: dict[Any, Any], name: str) -> dict[Any, Any]:
    """A group still has the columns that it was grouped by, and they are no channels."""
    columns = next(iter(frames.values())).columns
    channels = [each for each in columns if not all(_is_key(frame, each, key) for key, frame in frames.items())]
    for column in channels:
        if names_time(column):
            raise ValueError(
                f"The groups of {name} have a column {column!r}. If it orders their rows, use "
                f"{_FROM_TABLE}. If it is a channel, pass a list of frames."
            )
    kept = [columns.index(each) for each in channels]
    return frames if channels == columns else {key: frame[:, kept] for key, frame in frames.items()}


def _is_key(frame: Any, column: Any, key: Any) -> bool:
    values = frame.get_column(column)
    if values.null_count() > 0:
        return False
    return (
        str(values[:1].to_list()[0]) in map(str, key if isinstance(key, tuple) else (key,)) and values.n_unique() == 1
    )
