"""Checks a call's arguments and brings them into the operators' form. torch.compile traces all of this."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from .._autodiff.inputs import Inputs
from .._core.arrays import to_host
from .._core.limits import require_pairs, require_shape
from .._input.arrays import read_array
from .._input.series import require_same_channels
from ._bridge import refuse_in_graph

Lengths: TypeAlias = Tensor | Sequence[int] | None
Sizes: TypeAlias = Tensor | Sequence[Sequence[int]] | None
_SERIES_AXES = "(batch, time, channels)"


def read_tensors(dtype: torch.dtype | None, axes: str, **tensors: Any) -> list[Any]:
    """On one device, and in one floating-point type."""
    dtype = _common_dtype(dtype, axes, tensors)
    return [_in_type(tensor, dtype) for tensor in tensors.values()]


def _in_type(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    return tensor if tensor.dtype == dtype else tensor.to(dtype)


def _common_dtype(dtype: torch.dtype | None, axes: str, tensors: dict[str, Any]) -> torch.dtype:
    """Of tensors that pass every check."""
    device, fits_float32 = None, True
    for name, tensor in tensors.items():
        if not isinstance(tensor, Tensor):
            raise TypeError(f"{name} must be a torch tensor, not {type(tensor).__name__}.")
        if (own := tensor.dtype).is_complex or tensor.layout != torch.strided or tensor.is_nested:
            raise TypeError(f"{name} must be dense and real, but has dtype {own} and layout {tensor.layout}.")
        if len(shape := tensor.shape) != 3:
            raise ValueError(
                f"{name} must have the shape {axes}, but has {tuple(shape)}. "
                f"Write {name}[None] for a batch of one, and {name}[..., None] for a batch of univariate series."
            )
        if not (tensor.is_cuda or tensor.is_cpu or tensor.is_meta):
            raise ValueError(f"{name} is on {tensor.device}, but must be on the CPU or a CUDA device.")
        if device is None:
            device = tensor.device
        elif tensor.device != device:
            raise ValueError(f"{next(iter(tensors))} is on {device}, but {name} is on {tensor.device}.")
        require_shape(name, shape, axes != _SERIES_AXES)
        fits_float32 = fits_float32 and own.is_floating_point and own.itemsize <= 4
    if dtype is None:
        dtype = torch.float32 if fits_float32 else torch.float64
    elif dtype not in (torch.float32, torch.float64):
        raise ValueError(f"dtype must be torch.float32, torch.float64 or None, not {dtype!r}.")
    return dtype


def read_parameter(value: Any, name: str, like: Tensor, stand_in: float = 1.0) -> tuple[Tensor | None, Any]:
    """As a tensor and the number that stands in for it among a measure's options, or as None and itself."""
    if not isinstance(value, Tensor):
        return None, value
    if value.numel() != 1 or value.is_complex():
        raise ValueError(
            f"{name} must be one real number, but is a {value.dtype} tensor of shape {tuple(value.shape)}."
        )
    return _beside(like, value.reshape(()), name, torch.float64), stand_in


def read_parameters(given: Any, name: str, like: Tensor, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    tensor = given if isinstance(given, Tensor) else torch.tensor(given)
    if tensor.shape != shape or tensor.is_complex():
        raise ValueError(
            f"{name} must be real, of shape {shape}, but is {tensor.dtype}, of shape {tuple(tensor.shape)}."
        )
    return _beside(like, tensor, name, dtype)


def _beside(like: Tensor, tensor: Tensor, name: str, dtype: torch.dtype) -> Tensor:
    if not tensor.is_cuda and not torch.compiler.is_compiling():
        refuse_in_graph(like, f"{name} must be on the GPU")
    return tensor.to(like.device, dtype, non_blocking=like.is_cuda)


def read_lengths(lengths: Any, name: str, like: Tensor) -> Tensor | None:
    """Those on the host stay there, where they can be checked and planned for."""
    if lengths is None:
        return None
    if not isinstance(lengths, Tensor):
        is_plain = isinstance(lengths, list | tuple | int) or torch.compiler.is_compiling()
        lengths = lengths if is_plain else _whole_numbers(lengths, name)
        try:
            lengths = torch.tensor(lengths, device="cpu")
        except (TypeError, ValueError, RuntimeError) as error:
            raise TypeError(f"{name} must be a tensor or a sequence of integers: {error}") from error
    if lengths.dtype == torch.int64 and (lengths.is_cpu or lengths.device == like.device):
        return lengths
    if lengths.numel() > 0 and (lengths.is_floating_point() or lengths.is_complex() or lengths.dtype == torch.bool):
        raise TypeError(f"{name} must hold integers, but has dtype {lengths.dtype}.")
    return lengths.to(like.device if lengths.is_cuda else "cpu", torch.int64)


def _whole_numbers(value: Any, name: str) -> np.ndarray:
    numbers = to_host(read_array(value, name))
    if numbers.dtype.kind == "b" or not (np.isfinite(numbers).all() and (numbers % 1 == 0).all()):
        raise TypeError(f"{name} must hold integers, with none masked or missing.")
    return numbers.astype(np.int64, order="C")


def read_pairs(
    x: Any,
    y: Any,
    x_lengths: Any,
    y_lengths: Any,
    dtype: Any,
    all_pairs: str | None = None,
    names: tuple[str, str] = ("x", "y"),
) -> tuple[Any, ...]:
    """`all_pairs` names any function to use in place of this one."""
    first, second = names
    dtype = _common_dtype(dtype, _SERIES_AXES, {first: x, second: y})
    (x_count, _, x_channels), (y_count, _, y_channels) = x.shape, y.shape
    if x_count != y_count:
        other = "" if all_pairs is None else f" To compare every pair, use {all_pairs}."
        raise ValueError(
            f"{first} and {second} are paired in order, but {first} has {x_count} series and {second} has "
            f"{y_count}.{other} To repeat one series, use expand."
        )
    require_same_channels(first, x_channels, second, y_channels)
    lengths = read_lengths(x_lengths, "x_lengths", x), read_lengths(y_lengths, "y_lengths", x)
    return _in_type(x, dtype), _in_type(y, dtype), *lengths


def read_collections(X: Any, Y: Any, x_lengths: Any, y_lengths: Any, dtype: Any) -> tuple[Any, ...]:
    if Y is None and y_lengths is not None:
        raise ValueError("y_lengths was given without Y.")
    tensors = {"X": X} if Y is None else {"X": X, "Y": Y}
    dtype, other = _common_dtype(dtype, _SERIES_AXES, tensors), X if Y is None else Y
    require_same_channels("X", X.shape[2], "Y", other.shape[2])
    require_pairs(X.shape[0], other.shape[0])
    lengths = read_lengths(x_lengths, "x_lengths", X), read_lengths(y_lengths, "y_lengths", X)
    return _in_type(X, dtype), None if Y is None else _in_type(Y, dtype), *lengths


def read_matrices(matrix: Any, name: str, lengths: Any, dtype: Any) -> tuple[Any, ...]:
    """As a batch, in the form of `read_pairs`."""
    is_single = isinstance(matrix, Tensor) and matrix.ndim == 2
    (batch,) = read_tensors(dtype, "(n, m) or (batch, n, m)", **{name: matrix[None] if is_single else matrix})
    sizes = read_lengths(lengths, "lengths", batch)
    return batch, None, sizes[None] if is_single and sizes is not None and sizes.ndim == 1 else sizes, None


def with_parameters(
    tensors: tuple[Any, ...], gamma: Any, penalty: Any = 0.0, name: str = "gamma"
) -> tuple[Inputs, Any, Any]:
    """From what `read_pairs` gives: the inputs, and what stands for the two among the options."""
    x, y, x_lengths, y_lengths = tensors
    (smoothing, gamma), (learnt, penalty) = read_parameter(gamma, name, x), read_parameter(penalty, "warp_penalty", x)
    return Inputs(x, y, smoothing, learnt, None, x_lengths, y_lengths), gamma, penalty
