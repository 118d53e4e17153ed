"""Reads what has one entry for each series: labels, weights and lengths."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from .._arrays import Array, namespace, on_gpu, to_host
from .._cuda.lifetimes import keep_while_read
from .arrays import are_missing, is_gpu_array, is_list, read_array
from .given import Given


def in_order_of(keys: list[Any] | None, value: Any, name: str) -> Any:
    """For series with these keys. A mapping is looked up; an index could be meant, or be there by chance."""
    if keys is None:
        return value
    if isinstance(value, Mapping):
        for key in (key for key in keys if key not in value):
            raise ValueError(f"{name} has no entry for the series {key!r}.")
        return [value[key] for key in keys]
    if hasattr(getattr(value, "index", None), "tolist") and is_shuffled(value.index.tolist(), keys):
        raise ValueError(
            f"The index of {name} holds the keys of the series, in another order. To match them by key, pass "
            f"dict({name}) or {name}.loc[list(series)]. To match them by position, pass {name}.to_numpy()."
        )
    return value


def is_shuffled(keys: list[Any] | None, others: list[Any] | None) -> bool:
    return keys is not None and others is not None and keys != others and set(keys) == set(others)


def host_labels(value: Any, name: str, keys: list[Any] | None) -> np.ndarray:
    """They may be text, or integers that a float would round."""
    value = in_order_of(keys, value, name)
    dtype = object if is_list(value) else None  # NumPy would make text of whatever stands beside text
    labels = to_host(read_array(value, name)) if is_gpu_array(value) else np.asarray(value, dtype)
    if np.ma.is_masked(value) or np.any(are_missing(labels)):
        raise ValueError(f"{name} has masked or missing entries, such as NaN, but each series needs one.")
    if labels.dtype.kind != "O":
        return labels
    kinds = set(map(type, labels.flat))
    if len({issubclass(kind, str) for kind in kinds}) > 1:
        raise TypeError(f"{name} must be all numbers or all strings, but mixes {sorted(k.__name__ for k in kinds)}.")
    return np.array(labels.tolist()) if is_list(value) or all(issubclass(kind, Real) for kind in kinds) else labels


def read_cluster_labels(value: Any, given: Given) -> np.ndarray:
    labels, count = host_labels(value, "labels", given.keys), given.shape[0]
    if labels.shape != (count,):
        raise ValueError(f"labels must hold one label for each of the {count} series, but has shape {labels.shape}.")
    return labels


def read_weights(value: Any, name: str, count: int, keys: list[Any] | None) -> np.ndarray:
    """One non-negative weight for each series, on the host."""
    if value is None:
        return np.ones(count)
    weights = to_host(read_array(in_order_of(keys, value, name), name)).astype(np.float64)
    if weights.ndim == 0:
        weights = np.full(count, weights)
    if weights.shape != (count,):
        raise ValueError(f"{name} must hold one number for each of the {count} series, but has shape {weights.shape}.")
    with np.errstate(all="ignore"):
        if not (np.all(weights >= 0) and np.isfinite(weights.sum())):
            raise ValueError(f"{name} must be finite and not negative, with a finite sum.")
    if not weights.any():
        raise ValueError(f"{name} must hold at least one weight that is not zero.")
    return weights


def read_beside(given: Given, value: Any, name: str) -> Array:
    """An array that a GPU may read for as long as it reads those series."""
    if on_gpu(array := read_array(value, name)):
        keep_while_read([array], array.device.id, given)
    return array


def read_lengths(value: Any, name: str, given: Given, each: tuple[int, ...] = ()) -> Array:
    """`each` is the shape of one series' lengths."""
    lengths = read_beside(given, in_order_of(given.keys, value, name), name)
    if given.is_single and lengths.shape == each:
        lengths = lengths[None]
    if lengths.shape != (given.shape[0], *each):
        entry, items = ("(rows, columns)", "matrices") if each else ("one length", "series")
        raise ValueError(
            f"{name} must hold {entry} for each of the {given.shape[0]} {items} of {given.name}, "
            f"but has shape {lengths.shape}."
        )
    is_whole = lengths.dtype.kind in "iu" or (lengths.dtype.kind == "f" and namespace(lengths).all(lengths % 1 == 0))
    if not is_whole:
        raise ValueError(f"{name} must hold whole numbers.")
    return lengths
