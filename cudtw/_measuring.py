"""Turns an argument into a batch: finds where each series ends, and that it holds no NaN or inf."""

from typing import Any

import numpy as np

from ._arrays import running_starts, to_host
from ._batch import Batch
from ._devices import home_engine
from ._reading import Given, read_lengths


def as_batch(given: Given, dtype: np.dtype, lengths: Any = None, check_finite: bool = True) -> Batch:
    """The batch, on the device where the argument lives."""
    lengths_name, rooms = f"{given.name.lower()}_lengths", given.rooms
    engine = home_engine(given.gpu)
    with engine.activated():
        stated = None if lengths is None else read_lengths(lengths, lengths_name, given)
        if stated is not None and (check_finite or given.gpu is None or isinstance(stated, np.ndarray)):
            stated = _fitting(to_host(stated), rooms, lengths_name, given)
        points = given.points(dtype)
        if isinstance(given.data, list):
            starts = engine.put(running_starts(rooms))
        else:
            starts = engine.xp.arange(0, len(points) + 1, given.shape[1], dtype=np.int64)
        found = engine.measure_series(points, starts, stated)
        if not check_finite and given.gpu is not None:
            if isinstance(stated, np.ndarray):
                return Batch(points, starts[:-1], found, stated)
            return Batch(points, starts[:-1], found, rooms, exact=False)
        bounds = to_host(found)
    if bounds.min(initial=1) > 0:
        return Batch(points, starts[:-1], found, bounds)
    if check_finite:
        raise _unusable_series(given, bounds, dtype)
    return Batch(points, starts[:-1], found, np.where(bounds > 0, bounds, rooms), exact=False)


def _fitting(stated: np.ndarray, rooms: np.ndarray, name: str, given: Given) -> np.ndarray:
    for index in np.flatnonzero((stated < 1) | (stated > rooms))[:1]:
        raise ValueError(
            f"{name}[{index}] is {stated[index]}, but must be from 1 to {rooms[index]}, "
            f"the rows of {given.series_name(index)}."
        )
    return stated.astype(np.int64)


def _unusable_series(given: Given, lengths: np.ndarray, dtype: np.dtype) -> ValueError:
    index = int(np.argmax(lengths <= 0))
    if lengths[index] == 0:
        return ValueError(f"{given.series_name(index)} is empty: it is all NaN padding.")
    return ValueError(
        f"{given.series_name(index)} contains NaN or inf (as {dtype}). "
        "Only whole rows of NaN at the end of a series are padding; fill or drop the others."
    )
