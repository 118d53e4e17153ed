"""Reads series in the forms that users hold them, leaving their numbers and their device as they are."""

import sys
from typing import Any

import numpy as np

from ._arrays import Array, Series, namespace, on_gpu, to_host
from ._limits import require_shape

_DLPACK_GPU_KINDS = (2, 13)  # CUDA memory, and managed CUDA memory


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
        with np.errstate(over="ignore"):
            tables = [xp.ascontiguousarray(xp.asarray(part), dtype).reshape(-1, channels) for part in self.arrays]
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


def read_array(value: Any, name: str) -> Array:
    """A NumPy or CuPy array of real numbers."""
    if not (type(value) is np.ndarray or on_gpu(value)):
        value = _foreign_array(value, name)
    if value.dtype.kind == "O":
        value = _objects_as_numbers(value, name)
    if value.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} has dtype {value.dtype}. Make its parts two channels.")
    if value.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, but has dtype {value.dtype}.")
    return value


def _foreign_array(value: Any, name: str) -> Array:
    if hasattr(type(value), "tocsr"):
        raise TypeError(f"{name} is sparse, and sparse input is not supported. Use {name}.toarray().")
    if getattr(value, "requires_grad", False) is True:
        raise TypeError(f"{name} requires grad, which this function would not pass on. Use {name}.detach().")
    if "bfloat16" in str(getattr(value, "dtype", "")):
        value = value.float() if hasattr(value, "float") else value.astype(np.float32)
    if isinstance(value, np.ma.MaskedArray):
        data = read_array(value.data, name)
        return np.where(np.ma.getmaskarray(value), np.nan, data if data.dtype.kind == "f" else data.astype(np.float64))
    if _is_foreign_gpu_array(value):
        from ._cuda.runtime import import_cupy

        cupy = import_cupy(f"{name} is on a GPU")
        return cupy.from_dlpack(value) if hasattr(value, "__dlpack__") else cupy.asarray(value)
    if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        return np.from_dlpack(value)
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} cannot be read as an array of numbers: {error}") from error


def _is_foreign_gpu_array(value: Any) -> bool:
    if hasattr(type(value), "__dlpack_device__"):
        return value.__dlpack_device__()[0] in _DLPACK_GPU_KINDS
    return hasattr(type(value), "__cuda_array_interface__")


def _objects_as_numbers(array: np.ndarray, name: str) -> np.ndarray:
    kinds = set(map(type, array.flat))
    if any(issubclass(kind, str | bytes) for kind in kinds):
        raise TypeError(f"{name} must hold real numbers, but holds text.")
    if any(issubclass(kind, complex | np.complexfloating) for kind in kinds):
        return array.astype(complex)
    if pandas := sys.modules.get("pandas"):
        array = np.where(pandas.isna(array), np.nan, array)
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must hold real numbers: {error}") from error


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def _array_or_list(value: Series, name: str) -> Array | list[Array]:
    if isinstance(value, list | tuple):
        if len(value) == 0 or not _is_sequence(value[0]):
            return read_array(value, name)
        if all(isinstance(item, list | tuple) for item in value) and len(set(map(len, value))) == 1:
            return read_array(value, name)
    elif getattr(value, "ndim", None) == 1 and getattr(value, "dtype", None) == np.dtype(object):
        if len(value) == 0 or not _is_sequence(next(iter(value))):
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
            raise ValueError(
                f"{name}[{index}] has {_channels(series)} channels, but {name}[0] has {_channels(many[0])}."
            )


def common_dtype(dtype: Any, *arguments: Given) -> np.dtype:
    if dtype is None:
        kinds = {array.dtype for given in arguments for array in given.arrays}
        return np.dtype(np.float32 if all(kind.kind == "f" and kind.itemsize <= 4 for kind in kinds) else np.float64)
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
