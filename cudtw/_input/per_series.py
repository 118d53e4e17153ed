"""Reads what has one entry for each series: labels, weights and lengths."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from .._core.arrays import Array, namespace, to_host
from .arrays import are_missing, is_gpu_array, is_list, read_array
from .given import Given


def in_order_of(keys: list[Any] | None, value: Any, name: str) -> Any:
    """For series with these keys. A mapping is looked up."""
    if not isinstance(value, Mapping):
        require_index_in_step(keys, value, name)
        return value
    if keys is None:
        raise TypeError(f"{name} is a mapping, but these series have no keys. Pass [{name}[key] for key in series].")
    by_key = dict(zip(_bare(value), value.values(), strict=True))
    for key in (key for key in _bare(keys) if key not in by_key):
        raise ValueError(f"{name} has no entry for the series {key!r}.")
    return [by_key[key] for key in _bare(keys)]


def require_index_in_step(keys: list[Any] | None, value: Any, name: str) -> None:
    """An index could be meant, or be there by chance."""
    if keys and hasattr(getattr(value, "index", None), "tolist") and is_shuffled(value.index.tolist(), keys):
        bare = "list(series)" if _bare(keys) == keys else "[key for (key,) in series]"
        raise ValueError(
            f"The index of {name} holds the keys of the series, in another order. To match them by key, pass "
            f"{name}.loc[{bare}]. To match them by position, pass {name}.to_numpy()."
        )


def require_keys_in_step(x: Given, y: Given) -> None:
    """Of two batches that are paired in order."""
    if x.keys is None or y.keys is None:
        return
    places = {key: place for place, key in enumerate(_bare(x.keys))}
    if any(places.get(key, place) != place for place, key in enumerate(_bare(y.keys))):
        by_key = f"{{key: {y.name}[key] for key in {x.name}}}"
        by_key = by_key if y.channel_names is None else f"cudtw.SeriesDict({by_key}, {list(y.channel_names)})"
        raise ValueError(
            f"{x.name} and {y.name} have the same keys in different places. To pair them by key, pass {by_key}. "
            f"To pair them in order, give {y.name} the keys of {x.name}."
        )


def is_shuffled(keys: list[Any] | None, others: list[Any] | None) -> bool:
    if keys is None or others is None:
        return False
    return (keys := _bare(keys)) != (others := _bare(others)) and set(keys) == set(others)


def _bare(keys: Iterable[Any]) -> list[Any]:
    """polars gives a group's key as a tuple, even if it has one part."""
    return [key[0] if type(key) is tuple and len(key) == 1 else key for key in keys]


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
    given.companions.append(array := read_array(value, name))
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
