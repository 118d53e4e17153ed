"""Reads series in the forms that users hold them, leaving their numbers and their device as they are."""

import sys
from typing import Any

import numpy as np

from .._arrays import Array, Series, fits_float32, namespace, on_gpu, to_host, unless_on
from .._checks import is_sequence
from .._limits import require_shape
from .arrays import host_labels, is_list, read_array


class Given:
    """An argument as it was given: one array, or a list with an array for each series."""

    def __init__(
        self, name: str, data: Array | list[Array], is_single: bool = False, first: int = 0, of_matrices: bool = False
    ) -> None:
        self.name, self.data, self.is_single = name, data, is_single
        self.first = first  # the number of its first series, if it is a part of the argument
        self.arrays: list[Array] = data if isinstance(data, list) else [data]
        self.gpu: int | None = next((array.device.id for array in self.arrays if on_gpu(array)), None)
        self.shape: tuple[int, ...]  # series, the room for the longest, and channels
        if isinstance(data, list):
            _require_alike_series(data, name)
            self.shape = len(data), max(map(len, data)), _channels(data[0])
        else:
            self.shape = (*((1,) if is_single else ()), *data.shape, 1)[:3]
        if 0 in self.shape[1:]:
            # scikit-learn's checks look for these words.
            raise ValueError(
                f"{name} is empty: it has 0 feature(s) (shape={self.arrays[0].shape}) while a minimum of 1 is required."
            )
        require_shape(name, self.shape, of_matrices)

    @property
    def rooms(self) -> np.ndarray:
        """The rows that each series takes, padding included."""
        if isinstance(self.data, list):
            return np.array([len(series) for series in self.data], np.int64)
        return np.full(self.shape[0], self.shape[1], np.int64)

    @property
    def lengths_name(self) -> str:
        return "y_lengths" if self.name in ("y", "Y", "reference") else "x_lengths"

    def series_name(self, index: int) -> str:
        return self.name if self.is_single else f"{self.name}[{self.first + index}]"

    def part(self, block: slice) -> "Given":
        return Given(self.name, self.data[block], first=self.first + block.start)

    def points(self, dtype: np.dtype) -> Array:
        """All rows in one contiguous (N, d) table. It may be the caller's own memory, so it is never written."""
        if not isinstance(self.data, list) and self.data.dtype == dtype and self.data.flags.c_contiguous:
            return self.data.reshape(-1, self.shape[2])
        xp, channels = (np if self.gpu is None else sys.modules["cupy"]), self.shape[2]
        parts = (xp.asarray(unless_on(self.gpu, part)) for part in self.arrays)
        with np.errstate(over="ignore"):
            tables = [xp.ascontiguousarray(part, dtype).reshape(-1, channels) for part in parts]
        return tables[0] if len(tables) == 1 else xp.concatenate(tables)

    def shaped_like(self, table: Array) -> Array | list[Array]:
        """The reverse of `points`."""
        if not isinstance(self.data, list):
            return table.reshape(self.data.shape)
        ends = np.cumsum(self.rooms)
        return [table[end - len(part) : end].reshape(part.shape) for part, end in zip(self.data, ends, strict=True)]


def read_operand(value: Series, name: str) -> Given:
    """An argument of a paired function, where 2-D is one series."""
    data = _array_or_list(value, name)
    if isinstance(data, list):
        if any(series.ndim == 1 for series in data):
            raise ValueError(
                f"{name} is a list of 1-D arrays, which is ambiguous. For a batch of univariate series write "
                f"[s[:, None] for s in {name}]; for one series with these points write np.stack({name})."
            )
        return Given(name, data)
    if not 1 <= data.ndim <= 3:
        raise ValueError(f"{name} must be a series, (T,) or (T, d), or a batch, (B, T, d), but has shape {data.shape}.")
    return Given(name, data, is_single=data.ndim < 3)


def read_single(value: Series, name: str) -> Given:
    """An argument that can only be one series."""
    data = read_array(value, name)
    if not 1 <= data.ndim <= 2:
        raise ValueError(f"{name} must be one series, (T,) or (T, d), but has shape {data.shape}.")
    return Given(name, data, is_single=True)


def read_collection(value: Series, name: str) -> Given:
    """An argument that can only be many series, where 2-D is (n, T)."""
    data = _array_or_list(value, name)
    if not isinstance(data, list) and not 2 <= data.ndim <= 3:
        raise ValueError(
            f"{name} must be a collection of series: (n, T), (n, T, d) or a list of series, but has shape "
            f"{data.shape}. Reshape your data; for a single series write [{name}]."
        )
    return Given(name, data)


def read_matrices(value: Any, name: str) -> Given:
    data = read_array(value, name)
    if not 2 <= data.ndim <= 3:
        raise ValueError(f"{name} must be a matrix, (n, m), or a batch, (B, n, m), but has shape {data.shape}.")
    if 0 in data.shape[-2:]:
        raise ValueError(f"{name} is empty: it has shape {data.shape}, but each side needs a length of at least 1.")
    return Given(name, data, is_single=data.ndim == 2, of_matrices=True)


def read_cluster_labels(value: Any, count: int) -> np.ndarray:
    labels = np.asarray(host_labels(value, "labels"))
    if labels.shape != (count,):
        raise ValueError(f"labels must hold one label for each of the {count} series, but has shape {labels.shape}.")
    return labels


def read_weights(value: Any, name: str, count: int) -> np.ndarray:
    """One non-negative weight for each series, on the host."""
    if value is None:
        return np.ones(count)
    weights = to_host(read_array(value, name)).astype(np.float64)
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


def _array_or_list(value: Series, name: str) -> Array | list[Array]:
    if type(value) is not np.ndarray and is_list(value):
        if len(value) == 0 or not is_sequence(value[0]):
            return read_array(value, name)
        if all(isinstance(item, list | tuple) for item in value) and len(set(map(len, value))) == 1:
            return read_array(value, name)
    elif getattr(value, "ndim", None) == 1 and getattr(value, "dtype", None) == np.dtype(object):
        if len(value) == 0 or not is_sequence(next(iter(value))):
            return read_array(value, name)
    else:
        return read_array(value, name)
    return [read_array(item, f"{name}[{index}]") for index, item in enumerate(value)]


def _channels(series: Array) -> int:
    return series.shape[1] if series.ndim == 2 else 1


def _require_alike_series(many: list[Array], name: str) -> None:
    for index, series in enumerate(many):
        if not 1 <= series.ndim <= 2:
            raise ValueError(f"{name}[{index}] must be (T,) or (T, d), but has shape {series.shape}.")
        if series.size == 0:
            raise ValueError(f"{name}[{index}] is empty: it has shape {series.shape}.")
        if _channels(series) != _channels(many[0]):
            require_same_channels(f"{name}[{index}]", _channels(series), f"{name}[0]", _channels(many[0]))


def require_same_channels(x_name: str, x_channels: int, y_name: str, y_channels: int) -> None:
    if x_channels != y_channels:
        raise ValueError(
            f"{x_name} has {x_channels} channels, but {y_name} has {y_channels}. Channels come last: bring aeon's and "
            "sktime's (n, d, T) with X.transpose(0, 2, 1), and a list of (d, T) series with [s.T for s in X]. "
            "A batch of univariate series is (n, T, 1)."
        )


def common_dtype(dtype: Any, *arguments: Given) -> np.dtype:
    if dtype is None:
        kinds = {array.dtype for given in arguments for array in given.arrays}
        return np.dtype(np.float32 if fits_float32(kinds) else np.float64)
    try:
        if np.dtype(dtype) in (np.float32, np.float64):
            return np.dtype(dtype)
    except TypeError:
        pass
    raise ValueError(f"dtype must be float32, float64 or None, not {dtype!r}.")


def read_lengths(value: Any, name: str, given: Given, each: tuple[int, ...] = ()) -> Array:
    """`each` is the shape of one series' lengths."""
    lengths = read_array(value, name)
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
