"""Shows the arrays of any library as those of NumPy or CuPy, where it can without a copy."""

import sys
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from .._arrays import Array, fits_float32, is_of, on_gpu, to_host
from .._cuda.finding import import_cupy
from .._limits import MAX_LENGTH

_DLPACK_GPU_KINDS = (2, 13)  # CUDA memory, and managed CUDA memory
# NumPy would cast these to numbers.
_NOT_NUMBERS = ((str, bytes), "text"), ((np.datetime64, np.timedelta64), "dates or durations")


def read_array(value: Any, name: str) -> Array:
    """A NumPy or CuPy array of real numbers. What is masked or missing becomes NaN."""
    if not (type(value) is np.ndarray or on_gpu(value)):
        value = _foreign_array(value, name)
    if value.dtype.kind == "O":
        _require_axes(value, name)
        value = _objects_as_numbers(value, name)
    if value.dtype.kind == "c":
        raise _complex_refusal(name, value.dtype)
    if value.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, but has dtype {value.dtype}.")
    return value


def host_labels(labels: Any, name: str) -> Any:
    """They may be text, or integers that a float would round."""
    is_nullable = _is_table(labels) and any(hasattr(kind, "numpy_dtype") for kind in _column_types(labels))
    if np.ma.is_masked(labels) or (is_nullable and labels.isna().any(axis=None)):
        raise ValueError(f"{name} has masked or missing entries, but each series needs one.")
    if is_nullable:
        labels = labels.to_numpy(object)
    if getattr(labels, "dtype", None) == np.dtype(object) and all(isinstance(each, Real) for each in np.ravel(labels)):
        return np.array(labels.tolist())
    return to_host(read_array(labels, name)) if _is_gpu_array(labels) else labels


def _is_table(value: Any) -> bool:
    return is_of(value, "pandas", "DataFrame") or is_of(value, "pandas", "Series")


def _column_types(table: Any) -> set[Any]:
    return set(table.dtypes) if table.ndim == 2 else {table.dtype}


def _complex_refusal(name: str, dtype: Any) -> ValueError:
    return ValueError(f"Complex data not supported: {name} has dtype {dtype}. Make its parts two channels.")


def _require_axes(value: Any, name: str) -> None:
    """Before a conversion that copies. No axis of any argument may be longer than a series."""
    if (longest := max(getattr(value, "shape", ()), default=0)) > MAX_LENGTH:
        raise ValueError(f"{name} has an axis of length {longest:,}, and the limit is {MAX_LENGTH:,}.")


def _foreign_array(value: Any, name: str) -> Array:
    if hasattr(type(value), "todense") or hasattr(type(value), "tocsr"):
        raise TypeError(f"{name} is sparse, and sparse input is not supported. Make it dense, as with .todense().")
    if is_of(value, "torch", "Tensor"):
        return _from_torch(value, name)
    _require_axes(value, name)
    if _is_table(value):
        return _from_pandas(value)
    if isinstance(getattr(value, "_meta", None), np.ma.MaskedArray):  # of Dask, which would give NumPy no mask
        value = value.compute()
    if isinstance(value, np.ma.MaskedArray):
        data = read_array(value.data, name)
        return np.where(np.ma.getmaskarray(value), np.nan, data if data.dtype.kind == "f" else data.astype(np.float64))
    if "bfloat16" in str(getattr(value, "dtype", "")):
        value = value.astype(np.float32)
    if _is_gpu_array(value):
        cupy = import_cupy(f"{name} is on a GPU")
        return cupy.from_dlpack(value) if hasattr(value, "__dlpack__") else cupy.asarray(value)
    if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        return np.from_dlpack(value)
    parts = _parts(value, name)
    try:
        return sys.modules["cupy"].stack(parts) if parts is not value and on_gpu(parts[0]) else np.asarray(parts)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} cannot be read as an array of numbers: {error}") from error


def _parts(value: Any, name: str) -> Any:
    """The items of a list that holds other libraries' arrays. NumPy would drop their masks, or refuse them."""
    return [read_array(item, f"{name}[{index}]") for index, item in enumerate(value)] if _nests(value) else value


def is_list(value: Any) -> bool:
    """Or a tuple, a deque and the like."""
    return isinstance(value, Sequence) and not isinstance(value, str | bytes | memoryview)


def _nests(value: Any) -> bool:
    if not is_list(value) or len(value) == 0 or np.isscalar(value[0]):
        return False
    return any(_nests(item) or (hasattr(item, "ndim") and type(item) is not np.ndarray) for item in value)


def _from_torch(tensor: Any, name: str) -> Array:
    torch = sys.modules["torch"]
    if tensor.layout != torch.strided or tensor.is_nested:
        raise TypeError(f"{name} is sparse or nested, which is not supported. Make it dense, or a list of series.")
    _require_axes(tensor, name)
    if tensor.requires_grad:
        raise TypeError(f"{name} requires grad, which this function would not pass on. Use {name}.detach().")
    if tensor.is_complex():
        raise _complex_refusal(name, tensor.dtype)
    if not (tensor.is_cpu or tensor.is_cuda):
        raise ValueError(f"{name} is on {tensor.device}, but must be on the CPU or a CUDA device.")
    is_narrow = tensor.is_floating_point() and tensor.itemsize < 4 and tensor.dtype != torch.float16
    tensor = (tensor.float() if is_narrow else tensor).resolve_neg()
    if tensor.is_cpu:
        return tensor.numpy()
    cupy = import_cupy(f"{name} is on a GPU")
    with torch.cuda.device(tensor.device), cupy.cuda.Device(tensor.device.index):
        # DLPack has CuPy wait for torch. This keeps torch from reusing the memory while CuPy's stream still reads it.
        if (stream := cupy.cuda.get_current_stream().ptr) != torch.cuda.current_stream().cuda_stream:
            tensor.record_stream(torch.cuda.ExternalStream(stream) if stream else torch.cuda.default_stream())
        return cupy.from_dlpack(tensor)


def _from_pandas(table: Any) -> np.ndarray:
    """Nullable columns would otherwise become objects, which is slow and forgets float32."""
    kinds = _column_types(table)
    plain = {getattr(kind, "numpy_dtype", kind) for kind in kinds}
    if plain == kinds or not all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in plain):
        return np.asarray(table)
    return table.to_numpy(np.float32 if fits_float32(plain) else np.float64, na_value=np.nan)


def _is_gpu_array(value: Any) -> bool:
    if hasattr(type(value), "__dlpack_device__"):
        return value.__dlpack_device__()[0] in _DLPACK_GPU_KINDS
    return hasattr(type(value), "__cuda_array_interface__")


def _objects_as_numbers(array: np.ndarray, name: str) -> np.ndarray:
    kinds = set(map(type, array.flat))
    for refused, what in _NOT_NUMBERS:
        if any(issubclass(kind, refused) for kind in kinds):
            raise TypeError(f"{name} must hold real numbers, but holds {what}.")
    if any(issubclass(kind, complex | np.complexfloating) for kind in kinds):
        raise _complex_refusal(name, "complex")
    if is_missing := getattr(sys.modules.get("pandas"), "isna", None):
        array = np.where(is_missing(array), np.nan, array)
    try:
        return array.astype(np.float64)
    except (OverflowError, TypeError, ValueError) as error:
        raise TypeError(f"{name} must hold real numbers: {error}") from error
