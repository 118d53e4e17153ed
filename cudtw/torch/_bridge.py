"""Lets the engines work on tensors in place: as NumPy arrays, or as CuPy arrays in torch's stream and memory."""

import functools
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

from .._core.arrays import Array
from .._engine.cpu.engine import CpuEngine
from .._engine.cuda.finding import import_cupy
from .._engine.cuda.recording import Recording
from .._engine.cuda.runtime import Gpu, open_gpu
from .._engine.protocol import Engine
from .._input.devices import home_engine

TO_NUMPY: dict[torch.dtype, np.dtype] = {
    torch.float32: np.dtype(np.float32),
    torch.float64: np.dtype(np.float64),
    torch.int64: np.dtype(np.int64),
}
_TO_TORCH = {numpy: dtype for dtype, numpy in TO_NUMPY.items()}
_PLAIN = frozenset({Tensor, torch.nn.Parameter, type(None)})


def is_watched(tensors: tuple[Any, ...]) -> bool:
    """Whether a compiler, a tracer, a transform or a subclass must see the operator."""
    return (
        torch.compiler.is_compiling()
        or not _PLAIN.issuperset(map(type, tensors))
        or torch.jit.is_tracing()
        or is_in_torch_dispatch_mode()
        or is_transformed()
    )


def is_transformed() -> bool:
    return torch._C._are_functorch_transforms_active()


def is_readable(upstream: Tensor) -> bool:
    """Whether a backward pass may take these weights from their memory."""
    if is_watched((upstream,)) or forward_ad.unpack_dual(upstream).tangent is not None:
        return False
    try:
        return upstream.data_ptr() != 0 and not upstream.is_neg()
    except RuntimeError:  # one of a batch, from is_grads_batched
        return False


def engine_for(like: Tensor) -> AbstractContextManager[Engine]:
    return _on_gpu(like) if like.is_cuda else _on_cpu()


def gpu_for(device: torch.device) -> Gpu | None:
    return open_gpu(device.index, "a tensor is on a GPU") if device.type == "cuda" else None


def current_stream(like: Tensor) -> int:
    # As in torch's own compiled code. The public function builds an object, which a small call would feel.
    return torch._C._cuda_getCurrentRawStream(like.get_device())


def replay(recording: Recording, like: Tensor, *arrays: Tensor | None) -> None:
    """In torch's stream on the device of `like`."""
    recording.replay([0 if each is None else each.data_ptr() for each in arrays], current_stream(like))


def workspace(recording: Recording, like: Tensor) -> Tensor:
    return like.new_empty(-(-recording.workspace_bytes // like.itemsize))


def as_array(tensor: Tensor) -> Array:
    """A view, if the tensor is contiguous."""
    tensor = tensor.contiguous()
    if not tensor.is_cuda:
        return tensor.detach().numpy()
    return _cupy().ndarray(tensor.shape, TO_NUMPY[tensor.dtype], _pointer(tensor))


def as_tensor(array: Array, shape: tuple[int, ...], device: torch.device) -> Tensor:
    """For an array that was made inside `engine_for`. The tensor takes over its memory."""
    if device.type != "cuda":
        return torch.from_numpy(np.ascontiguousarray(array).reshape(shape))
    if array.size == 0:
        return torch.empty(shape, dtype=_TO_TORCH[array.dtype], device=device)
    if not array.flags.c_contiguous or array.data.ptr != array.data.mem.ptr:
        array = array.copy()
    # A view of the tensor that holds the memory could not be changed in place later.
    empty: Any = torch.empty(0, dtype=_TO_TORCH[array.dtype], device=device)
    return empty.set_(array.data.mem.tensor.untyped_storage(), 0, shape)


@contextmanager
def _on_cpu() -> Iterator[Engine]:
    with np.errstate(all="ignore"):
        yield CpuEngine(torch.get_num_threads())


@contextmanager
def _on_gpu(like: Tensor) -> Iterator[Engine]:
    def allocate(size: int) -> Any:
        return _pointer(like.new_empty(size, dtype=torch.uint8))

    # CuPy's device, stream and allocator belong to the thread, and torch runs the backward pass in another.
    engine, stream = home_engine(like.get_device()), _cupy_stream(like.get_device(), current_stream(like))
    with engine.activated(), stream, _cupy().cuda.using_allocator(allocate):
        yield engine


@functools.cache
def _cupy() -> Any:
    return import_cupy("a tensor is on a GPU")


@functools.cache
def _tensor_memory() -> type:
    return type("TensorMemory", (_cupy().cuda.UnownedMemory,), {})


def _pointer(tensor: Tensor) -> Any:
    memory = _tensor_memory()(tensor.data_ptr(), tensor.nbytes, None, tensor.get_device())
    memory.tensor = tensor
    return _cupy().cuda.MemoryPointer(memory, 0)


class _StreamHandle:
    """Older versions of torch do not speak the protocol that CuPy asks for."""

    def __init__(self, handle: int) -> None:
        self._handle = handle

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self._handle


@functools.lru_cache(maxsize=256)
def _cupy_stream(device: int, handle: int) -> Any:
    return _cupy().cuda.Stream.from_external(_StreamHandle(handle))
