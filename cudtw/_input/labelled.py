"""Arrays whose axes or channels have names: time is put before the channels, and channels are matched by name."""

from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Array, namespace
from .arrays import as_array, as_numbers
from .frames import are_names, as_frame, require_row_for_each_series

_CHANNEL_AXES = ("channel", "channels", "variable", "feature", "features")

Places = Mapping[str, int]  # of the channels that have names
NO_PLACES: Places = MappingProxyType({})


class Rearrangement(NamedTuple):
    """What was done to an array, so that a gradient can be handed back as the array came."""

    axes: tuple[int, ...] | None = None
    order: np.ndarray | None = None  # of the channels

    def then(self, order: np.ndarray) -> "Rearrangement":
        return self._replace(order=order if self.order is None else self.order[order])

    def undone(self, array: Array) -> Array:
        array = array if self.order is None else in_order(array, np.argsort(self.order))
        return array if self.axes is None else array.transpose(*np.argsort(self.axes).tolist())


class Labelled(NamedTuple):
    array: Array  # of any type
    places: Places = NO_PLACES
    rearrangement: Rearrangement = Rearrangement()
    point_names: list[Any] | None = None  # as in `Given`

    def as_numbers(self, name: str) -> "Labelled":
        array = as_numbers(self.array, name)
        return self if array is self.array else self._replace(array=array)


def read_labelled(value: Any, name: str, is_collection: bool = False) -> Labelled:
    """In a collection, two axes are the series and time. Otherwise they are time and the channels."""
    if type(value) is np.ndarray:
        return Labelled(value)
    if (frame := as_frame(value)) is not None:
        array = as_array(frame, name)
        if not is_collection:
            return Labelled(array, places_of(frame.columns))
        require_row_for_each_series(frame, name)
        return Labelled(array, point_names=frame.columns if are_names(frame.columns) else None)
    if is_dataset(value):
        value = value.to_dataarray()
    if not (hasattr(type(value), "dims") and 2 <= len(dims := value.dims) <= 3):
        return Labelled(as_array(value, name))
    time_axis = int(is_collection or len(dims) == 3)
    axes, has_channels = _axes_in_order(dims, time_axis), time_axis < len(dims) - 1
    names = getattr(value, "indexes", {}).get(dims[axes[-1]], ()) if has_channels else ()
    return Labelled(as_array(value.data, name).transpose(axes), places_of(names), Rearrangement(axes))


def is_dataset(value: Any) -> bool:
    """One of xarray's is a mapping, but its variables are channels."""
    return hasattr(type(value), "data_vars")


def places_of(names: Iterable[Any]) -> Places:
    listed = list(map(str, names))
    places = {name: place for place, name in enumerate(listed)}
    return places if len(places) == len(listed) else {}


def true_names(places: Iterable[str]) -> set[str]:
    """Without the numbers that a frame gives to columns that have none."""
    return {name for name in places if not name.isdigit()}


def matching_order(name: str, places: Places, other_name: str, other: Places, channels: int) -> np.ndarray | None:
    """The order that puts each channel where its namesake is. None if they are matched as they stand."""
    moves = {(other[label], place) for label, place in places.items() if label in other}
    if all(new == old for new, old in moves):
        return None
    if len(moves) == channels and all(len(set(side)) == channels for side in zip(*moves, strict=True)):
        return np.array([old for _, old in sorted(moves)])
    if any(places[label] != other[label] for label in true_names(places.keys() & other.keys())):
        raise ValueError(
            f"{name} has the channels {list(places)}, but {other_name} has {list(other)}. To match them by name, "
            "select the same columns of both. To match them by position, convert one with np.asarray."
        )
    return None


def in_order(array: Array, order: np.ndarray) -> Array:
    return array[..., namespace(array).asarray(order)]


def _axes_in_order(dims: tuple[Any, ...], time_axis: int) -> tuple[int, ...]:
    """Axes with other names keep their order."""
    last, named = len(dims) - 1, {}
    for axis, dim in enumerate(dims):
        if str(dim).lower() == "time":
            named[time_axis] = axis
        elif str(dim).lower() in _CHANNEL_AXES:
            named[last if time_axis < last else 0] = axis
    others = (axis for axis in range(len(dims)) if axis not in named.values())
    return tuple(named[place] if place in named else next(others) for place in range(len(dims)))
