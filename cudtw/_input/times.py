"""The time index of a recording, whose points are to be counted in windows."""

from typing import Any

import numpy as np

from .frames import names_time

_LONGEST_STEP = 1.5  # times the usual one, which allows for jitter and for months


def require_even_times(value: Any, name: str) -> None:
    """If it has a time index. A window across missing rows has a jump in it, and would pass for an anomaly."""
    index: Any = value.indexes.get("time") if hasattr(type(value), "indexes") else getattr(value, "index", None)
    if (times := _as_times(index)) is None or len(times) < 2:
        return
    ticks = times.asi8 if _has_units(times) else np.asarray(times)
    by_position = f"To take the points as they come, pass {name}.to_numpy()."
    for row in np.flatnonzero(ticks[1:] <= ticks[:-1])[:1]:
        raise ValueError(
            f"The times of {name} do not rise: {index[row + 1]} comes after {index[row]}. Sort them, and drop or "
            f"average repeated ones. {by_position}"
        )
    if times.inferred_type == "datetime64" and type(times)(times, freq="infer").freq is not None:
        return  # they follow a calendar, as working days do
    steps = np.diff(ticks)
    for row in np.flatnonzero(steps > _LONGEST_STEP * np.median(steps))[:1]:
        method = "resample(step).mean()" if _has_units(index) else "reindex(all_times)"
        raise ValueError(
            f"The times of {name} are not evenly spaced: they jump from {index[row]} to {index[row + 1]}. Turn the "
            f'missing rows into NaN, as {name}.{method} does, and fill those or pass nan_policy="omit". {by_position}'
        )


def _has_units(index: Any) -> bool:
    return index.inferred_type in ("datetime64", "timedelta64", "period")


def _as_times(index: Any) -> Any:
    """None unless it is an index of pandas that holds times. Plain numbers may be those of rows, so need a name."""
    if not hasattr(index, "inferred_type"):
        return None
    import pandas

    match index.inferred_type:
        case "date" | "datetime" | "string":
            times = pandas.to_datetime(index, format="ISO8601", utc=True, errors="coerce")
            return None if times.hasnans else times
        case "datetime64":  # which may be Arrow's
            return pandas.DatetimeIndex(index)
        case "timedelta64" | "timedelta":
            return pandas.TimedeltaIndex(index)
        case "period":
            return index
    return index if index.dtype.kind in "iuf" and names_time(index.name) else None
