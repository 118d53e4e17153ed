"""Turns an argument into a batch: finds where each series ends, and that it holds no NaN or inf."""

from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Array, on_gpu, to_host, unless_usual
from .._core.batch import Batch
from .._engine.protocol import Engine, Extents
from .devices import home_engine
from .given import Given
from .per_series import read_lengths


class MatrixKind(NamedTuple):
    name: str
    infinity_sign: int  # of the one that forbids a cell
    refusal: str


COSTS = MatrixKind("cost_matrix", 1, "NaN or -inf (as {}). Forbid a cell with +inf; give lengths for padding.")
SCORES = MatrixKind("scores", -1, "NaN or +inf (as {}). Forbid a match with -inf; give lengths for padding.")
STATIC_GRAMS = MatrixKind("static_gram", 0, "NaN or inf (as {}). Give lengths for padding.")


def as_batch(given: Given, dtype: np.dtype, lengths: Any = None, check_finite: bool = True) -> Batch:
    """The batch, on the device where the argument lives."""
    engine = home_engine(given.gpu)
    with engine.activated():
        stated = None if lengths is None else stated_lengths(given, lengths, check_finite)
        rooms = given.rooms if given.is_list else given.shape[1]
        batch = _validated(engine, given, dtype, Extents(rooms, stated, stated is None), check_finite)
    if check_finite and batch.shortest <= 0:
        raise _unusable_series(given, batch.bounds, dtype)
    return batch


def as_matrices(
    given: Given, dtype: np.dtype, lengths: Any, check_finite: bool, kind: MatrixKind
) -> tuple[Batch, Batch]:
    """Matrices as a batch of their rows, and one that gives only their widths."""
    engine, (count, most_rows, most_columns) = home_engine(given.gpu), given.shape
    with engine.activated():
        rows, bounds, exact = None, np.full(count, most_columns, np.int64), True
        if lengths is None:
            widths = engine.xp.full(count, most_columns, np.int64)
        else:
            rows, columns = stated_sizes(given, lengths, check_finite)
            widths = engine.xp.ascontiguousarray(engine.put(columns), np.int64)
            bounds, exact = (bounds, False) if on_gpu(columns) else (columns, True)
        batch = _validated(
            engine,
            given,
            dtype,
            Extents(most_rows, rows, widths=widths, infinity_sign=kind.infinity_sign),
            check_finite,
        )
    if check_finite and batch.shortest <= 0:
        name = given.series_name(int(np.argmax(batch.bounds <= 0)))
        raise ValueError(f"{name} contains {kind.refusal.format(dtype)}")
    return batch, Batch.of_widths(batch, widths, bounds, exact)


def stated_lengths(given: Given, lengths: Any, may_wait: bool = True) -> Array:
    name = given.lengths_name
    return _checked_lengths(read_lengths(lengths, name, given), f"{name}[{{}}]", given, may_wait)


def stated_sizes(given: Given, lengths: Any, may_wait: bool = True) -> tuple[Array, Array]:
    """The rows and the columns of each matrix."""
    sizes = read_lengths(lengths, "lengths", given, each=(2,))
    rows = _checked_lengths(sizes[:, 0], "lengths[{}, 0]", given, may_wait)
    return rows, _checked_lengths(sizes[:, 1], "lengths[{}, 1]", given, may_wait, of_columns=True)


def _validated(engine: Engine, given: Given, dtype: np.dtype, extents: Extents, check_finite: bool) -> Batch:
    points = given.points(dtype)
    starts, found = engine.validate_series(points, extents)
    if check_finite:
        rooms = given.rooms
        lengths = unless_usual(found, lambda each: each.tobytes() == rooms.tobytes())
        return Batch.of(points, starts, found, rooms if lengths is None else lengths)
    starts = starts if given.is_list else None
    if given.gpu is None and found.min(initial=1) > 0:
        return Batch.of(points, starts, found, found)
    if isinstance(extents.stated, np.ndarray):
        return Batch.of(points, starts, found, extents.stated)
    is_exact = extents.stated is None and not extents.finds_padding
    if given.gpu is None:
        return Batch.of(points, starts, found, np.where(found > 0, found, given.rooms), is_exact)
    return Batch.of(points, starts, found, given.rooms, is_exact)


def _checked_lengths(stated: Array, entry: str, given: Given, may_wait: bool, of_columns: bool = False) -> Array:
    """Checked on the host, unless they are on a GPU that must not be waited for."""
    if on_gpu(stated) and given.gpu is not None and not may_wait:
        return stated
    stated, rooms = to_host(stated), np.full(given.shape[0], given.shape[2]) if of_columns else given.rooms
    for index in np.flatnonzero((stated < 1) | (stated > rooms))[:1]:
        raise ValueError(
            f"{entry.format(given.first + index)} is {stated[index]}, but must be from 1 to {rooms[index]}, "
            f"the {'columns' if of_columns else 'rows'} of {given.series_name(index)}."
        )
    return stated.astype(np.int64)


def _unusable_series(given: Given, lengths: np.ndarray, dtype: np.dtype) -> ValueError:
    index = int(np.argmax(lengths <= 0))
    if lengths[index] == 0:
        return ValueError(f"{given.series_name(index)} is empty: it is all NaN padding.")
    argument = f"([{given.name}])[0]" if given.is_single else f"({given.name})"
    return ValueError(
        f"{given.series_name(index)} contains NaN or inf (as {dtype}). Only whole rows of NaN at the end of a series "
        f"are padding. Drop the other such points, or fill NaN by cudtw.SeriesImputer().fit_transform{argument}."
        + ' subsequence_search can also skip them, with nan_policy="omit".' * (given.name == "reference")
        + " Its result has no names, so channels are then matched by position." * bool(given.places)
    )
