"""Runs an operation on real tensors, in place: as NumPy arrays, or as addresses in torch's stream and memory."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._autodiff.binding import fused_launch, launch_of
from .._autodiff.inputs import INPUTS, Inputs
from .._autodiff.operation import Arrays, Operation
from .._engine.cpu.engine import CpuEngine
from .._engine.cuda.costs import PIECE_BYTES
from .._engine.cuda.functions import Stepwise
from .._engine.cuda.runtime import Gpu, open_gpu
from . import _private

TO_NUMPY: dict[torch.dtype, np.dtype] = {
    getattr(torch, name): np.dtype(name) for name in ("float32", "float64", "int64", "bool")
}
TO_TORCH = {numpy: dtype for dtype, numpy in TO_NUMPY.items()}
_PLAIN = frozenset({Tensor, torch.nn.Parameter})


def are_real(tensors: Arrays) -> bool:
    """Whether their memory holds their numbers, and no compiler, tracer or subclass must see what is done with it."""
    if torch.compiler.is_compiling() or torch.jit.is_tracing() or _private.has_dispatch_mode():
        return False
    try:
        for each in tensors:
            if each is not None and (type(each) not in _PLAIN or not each.data_ptr() or each.is_neg()):
                return False
    except RuntimeError:  # one of a batch has no memory
        return False
    return True


def gpu_of(like: Tensor) -> Gpu | None:
    return open_gpu(like.get_device(), "a tensor is on a GPU") if like.is_cuda else None


def run(operation: Operation, tensors: Arrays) -> Arrays:
    like, on_host = tensors[0], _integers_on_host(tensors)
    if (gpu := gpu_of(like)) is None:
        arrays = [None if each is None else each.detach().numpy() for each in tensors]
        known = operation.known(Inputs(*tensors[:INPUTS]), on_host or Inputs(None))
        results = operation.run(known, CpuEngine(torch.get_num_threads()), *arrays)
        return tuple([None if each is None else torch.from_numpy(np.ascontiguousarray(each)) for each in results])
    if on_host is not None:
        refuse_in_graph(like, "lengths and targets must be tensors on the GPU")
        tensors = [
            each.to(like.device, non_blocking=True) if each is not None and each.is_cpu else each for each in tensors
        ]
    addresses, layouts = _described(tensors)
    launch = launch_of(gpu, operation, layouts, on_host)
    if operation.request.uses_host and isinstance(launch, Stepwise):
        refuse_in_graph(like, "starts and ends cannot be listed")
    return _launched(gpu, launch, addresses)


def run_fused(gpu: Gpu, function: Callable[..., Arrays], options: tuple[Any, ...], tensors: Arrays) -> Arrays:
    addresses, layouts = _described(tensors)
    return _launched(gpu, fused_launch(gpu, function, options, layouts), addresses)


def refuse_in_graph(like: Tensor, rule: str) -> None:
    if like.is_cuda and torch.cuda.is_current_stream_capturing():
        raise ValueError(f"In a CUDA graph, {rule}: a replay cannot read the host's.")


def _integers_on_host(tensors: Arrays) -> Inputs | None:
    """None if it holds none."""
    found: list[Any] = []
    for place, each in enumerate(tensors):
        if each is not None and each.dtype is torch.int64 and each.is_cpu:
            found = found or [None] * INPUTS
            found[place] = each.numpy()
    return Inputs(*found) if found else None


def _described(tensors: Arrays) -> tuple[list[int], tuple[Any, ...]]:
    """Their addresses, and for each the fields of a `Strided`, or None."""
    addresses = [0] * len(tensors)
    layouts: list[Any] = [None] * len(tensors)
    for place, each in enumerate(tensors):
        if each is not None:
            addresses[place] = address = each.data_ptr()
            layouts[place] = each.shape, each.stride(), TO_NUMPY[each.dtype], address % PIECE_BYTES
    return addresses, tuple(layouts)


def _launched(gpu: Gpu, launch: Any, addresses: list[int]) -> Arrays:
    results, previous = [], _private.enter_gpu(gpu.index)
    try:
        for each in launch.results:
            results.append(result := each and _private.empty(each.shape, each.strides, TO_TORCH[each.dtype]))
            addresses.append(0 if result is None else result.data_ptr())
        launch(gpu, _private.current_stream(gpu.index), _allocate, addresses)
    finally:
        _private.leave_gpu(previous)
    return tuple(results)


def _allocate(size: int) -> tuple[int, Tensor]:
    return (memory := _private.empty((int(size),), (1,), torch.uint8)).data_ptr(), memory
