"""Turns an argument into a batch: finds where each series ends, and that it holds no NaN or inf."""

from typing import Any

import numpy as np

from ._arrays import Array, on_gpu, to_host
from ._batch import Batch
from ._devices import home_engine
from ._reading import Given, read_lengths


def as_batch(given: Given, dtype: np.dtype, lengths: Any = None, check_finite: bool = True) -> Batch:
    """The batch, on the device where the argument lives."""
    gpu = given.gpu
    engine = home_engine(gpu)
    with engine.activated():
        stated = None if lengths is None else _stated_lengths(lengths, given, may_wait=check_finite or gpu is None)
        points = given.points(dtype)
        starts, found = engine.measure_series(
            points, given.rooms if isinstance(given.data, list) else given.shape[1], stated
        )
        if not check_finite and gpu is not None:
            if isinstance(stated, np.ndarray):
                return Batch.of(points, starts, found, stated)
            return Batch.of(points, starts, found, given.rooms, exact=False)
        batch = Batch.of(points, starts, found, to_host(found))
    if batch.shortest > 0:
        return batch
    if check_finite:
        raise _unusable_series(given, batch.bounds, dtype)
    return Batch.of(points, starts, found, np.where(found > 0, found, given.rooms), exact=False)


def _stated_lengths(lengths: Any, given: Given, may_wait: bool) -> Array:
    """Checked on the host, unless they are on a GPU that must not be waited for."""
    name, rooms = f"{given.name.lower()}_lengths", given.rooms
    stated = read_lengths(lengths, name, given)
    if on_gpu(stated) and not may_wait:
        return stated
    stated = to_host(stated)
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
