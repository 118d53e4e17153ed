"""Reads series in the forms that users hold them, and refuses those that could be read in two ways."""

from collections.abc import Iterable, ValuesView
from typing import Any

import numpy as np

from .._core.arrays import Series, on_gpu
from .._core.results import SeriesDict
from .arrays import has_axes, is_list, read_array
from .given import Given, channels_of
from .groups import by_key
from .labelled import NO_PLACES, Labelled, Places, Rearrangement, in_order, matching_order, places_of, read_labelled
from .per_series import is_shuffled


def read_operand(value: Series, name: str, is_streamed: bool = False) -> Given:
    """An argument of a paired function, where 2-D is one series. An array that `is_streamed` may be far longer."""
    found = _one_array_or_many(value, name, is_collection=False)
    if isinstance(found, Given):
        if any(series.ndim == 1 for series in found.arrays):
            items = name if found.keys is None else f"{name}.values()"
            if not (is_list(value) and type(value[0]) is type(found.arrays[0])):
                items = f"[*map(np.asarray, {items})]"
            raise ValueError(
                f"{name} holds 1-D arrays, which is ambiguous. For a batch of univariate series write "
                f"[s[:, None] for s in {items}]; for one series with these points write np.stack({items}), "
                "and with these channels, its transpose."
            )
        return found
    if not 1 <= found.array.ndim <= 3:
        shape = found.array.shape
        raise ValueError(f"{name} must be a series, (T,) or (T, d), or a batch, (B, T, d), but has shape {shape}.")
    return _of_one_array(found, name, found.array.ndim < 3, is_streamed)


def read_single(value: Series, name: str) -> Given:
    """An argument that can only be one series."""
    found = read_labelled(value, name).as_numbers(name)
    if not 1 <= found.array.ndim <= 2:
        raise ValueError(f"{name} must be one series, (T,) or (T, d), but has shape {found.array.shape}.")
    return _of_one_array(found, name, is_single=True)


def read_collection(value: Series, name: str) -> Given:
    """An argument that can only be many series, where 2-D is (n, T)."""
    found = _one_array_or_many(value, name, is_collection=True)
    if isinstance(found, Given):
        return found
    if not 2 <= found.array.ndim <= 3:
        raise ValueError(
            f"{name} must be a collection of series: (n, T), (n, T, d) or a list of series, but has shape "
            f"{found.array.shape}. Reshape your data; for a single series write [{name}], and for a long table use "
            "cudtw.series_from_table."
        )
    return _of_one_array(found, name, is_single=False)


def read_matrices(value: Any, name: str) -> Given:
    data = read_array(value, name)
    if not 2 <= data.ndim <= 3:
        raise ValueError(f"{name} must be a matrix, (n, m), or a batch, (B, n, m), but has shape {data.shape}.")
    if 0 in data.shape[-2:]:
        raise ValueError(f"{name} is empty: it has shape {data.shape}, but each side needs a length of at least 1.")
    return Given(name, data, is_single=data.ndim == 2, of_matrices=True)


def matched(given: Given, other_name: str, channels: int, places: Places) -> Given:
    """With the channels of another argument, in its order."""
    require_same_channels(given.name, given.shape[2], other_name, channels)
    order = matching_order(given.name, given.places, other_name, places, channels) if places else None
    return given if order is None else given.reordered(order)


def matched_to(given: Given, other: Given) -> Given:
    if given.point_names is not None and is_shuffled(given.point_names, other.point_names):
        raise ValueError(
            f"{other.name} and {given.name} have the same columns in different orders, and each row is a series. To "
            f"match them by name, pass {given.name}[{other.name}.columns]. To keep their orders, pass "
            f"np.asarray({given.name}). If each frame is one series, pass [{other.name}] and [{given.name}]."
        )
    return matched(given, other.name, other.shape[2], other.places)


def require_same_channels(x_name: str, x_channels: int, y_name: str, y_channels: int) -> None:
    if x_channels != y_channels:
        raise ValueError(
            f"{x_name} has {x_channels} channels, but {y_name} has {y_channels}. Channels come last: bring aeon's and "
            "sktime's (n, d, T) with X.transpose(0, 2, 1), and a list of (d, T) series with [s.T for s in X]. "
            "A batch of univariate series is (n, T, 1), and a collection of one series x is [x]."
        )


def require_time_before_channels(x: Given, y: Given | None = None, *lengths: Any) -> None:
    """Nothing is aligned if every series is one point, so its channels are most likely time. Lengths say otherwise."""
    if x.shape[1] > 1 or x.shape[2] == 1 or (y is not None and y.shape[1] > 1):
        return
    if any(each is not None for each in lengths):
        return
    if x.is_list:
        turned = f"[s.T for s in {x.name}{'' if x.keys is None else '.values()'}]"
    else:
        turned = f"{x.name}.T" if x.is_single else f"{x.name}.transpose(0, 2, 1)"
    meant = "give x_lengths" if lengths else "pad each with a row of NaN"
    raise ValueError(
        f"{x.name if x.is_single else f'Each series of {x.name}'} has 1 point and {x.shape[2]} channels. "
        f"Time comes before channels, so if those are times, as in aeon's and sktime's (n, 1, T), transpose: pass "
        f"{turned}{'' if y is None or y is x else f', and {y.name} likewise'}. A tensor's transpose is .mT. "
        f"If single points are meant, {meant}."
    )


def _one_array_or_many(value: Series, name: str, is_collection: bool) -> Labelled | Given:
    if type(value) is np.ndarray or on_gpu(value):
        if value.dtype.kind == "f":
            return Labelled(value)
    else:
        value = list(value) if isinstance(value, ValuesView) else value
        if mapping := by_key(value, name):
            names = mapping.columns if isinstance(mapping, SeriesDict) else None
            return _of_many(mapping.values(), name, list(mapping), places_of(names or ()))
        if mapping is not None:
            raise ValueError(f"{name} is empty: it has no series.")
        if is_list(value) and len(value) > 0 and has_axes(value[0]) and not _is_nested_table(value):
            return _of_many(value, name)
    found = read_labelled(value, name, is_collection)
    array = found.array
    if array.dtype.kind == "O" and array.ndim == 1 and len(array) > 0 and has_axes(array[0]):
        return _of_many(array, name)
    return found.as_numbers(name)


def _is_nested_table(value: Any) -> bool:
    return all(isinstance(item, list | tuple) for item in value) and len(set(map(len, value))) == 1


def _of_one_array(found: Labelled, name: str, is_single: bool, is_streamed: bool = False) -> Given:
    given = Given(name, found.array, is_single, is_streamed=is_streamed)
    given.places, given.point_names = found.places, found.point_names
    if found.rearrangement.axes is not None:
        given.rearrangements = [found.rearrangement]
    return given


def _of_many(items: Iterable[Any], name: str, keys: list[Any] | None = None, shared: Places = NO_PLACES) -> Given:
    """`shared` names the channels of the series that have no names of their own."""
    places: dict[str, int] = {}
    arrays, rearranged = [], {}
    for index, item in enumerate(items):
        own_name = f"{name}[{index if keys is None else keys[index]!r}]"
        array, own, rearrangement, _ = read_labelled(item, own_name).as_numbers(own_name)
        if not 1 <= array.ndim <= 2:
            raise ValueError(f"{own_name} must be (T,) or (T, d), but has shape {array.shape}.")
        if array.size == 0:
            raise ValueError(f"{own_name} is empty: it has shape {array.shape}.")
        if index == 0:
            first_name, channels = own_name, channels_of(array)
            places.update(shared if len(shared) == channels else {})
        require_same_channels(own_name, channels_of(array), first_name, channels)
        if own and (order := matching_order(own_name, own, "an earlier series", places, channels)) is not None:
            array, rearrangement = in_order(array, order), rearrangement.then(order)
        elif own:
            places.update({label: place for label, place in own.items() if label not in places})
        if rearrangement.axes is not None or rearrangement.order is not None:
            rearranged[index] = rearrangement
        arrays.append(array)
    given = Given(name, arrays)
    given.keys, given.places = keys, places
    if rearranged:
        given.rearrangements = [rearranged.get(index, Rearrangement()) for index in range(len(arrays))]
    return given
