"""Stored gradients times their pairs' weights, in one launch on a GPU. Torch would take three for one gradient."""

import functools
import math
from typing import Any

import torch
from torch import Tensor

from .._engine.cuda.arguments import StoredGradient, WeighArguments
from .._engine.cuda.costs import real_name
from .._engine.cuda.recording import Recording, placeholder
from . import _bridge

_WEIGHED_BY_A_WARP = 256  # as in kernels/weighing.cu


def attempt(in_x: Tensor | None, in_y: Tensor | None, poison: Tensor, weights: Tensor, scale: float) -> Any:
    """Both products, or None if torch must do the work. One weight can stand for all pairs."""
    if not _bridge.is_readable(weights):
        return None
    recording = _recorded(
        poison.device,
        weights.stride(),
        scale,
        *[None if each is None else (each.dtype, each.shape, each.stride()) for each in (poison, in_x, in_y)],
    )
    if recording is None:
        return None
    of_x, of_y = None if in_x is None else torch.empty_like(in_x), None if in_y is None else torch.empty_like(in_y)
    _bridge.replay(recording, poison, None, weights, poison, in_x, of_x, in_y, of_y)
    return of_x, of_y


@functools.lru_cache(maxsize=1024)
def _recorded(
    device: torch.device, weight_stride: tuple[int, ...], scale: float, of_poison: Any, *layouts: Any
) -> Recording | None:
    """A hook on saved tensors can hand them back in any layout."""
    (dtype, (pairs,), stride), gpu = of_poison, _bridge.gpu_for(device)
    if gpu is None or stride != (1,) or dtype not in _bridge.TO_NUMPY:
        return None
    arguments = WeighArguments(poison=placeholder(2), weights=placeholder(1), pairs=pairs, scale=scale)
    arguments.weight_stride = sum(weight_stride)
    for side, first, layout in zip("xy", (3, 5), layouts, strict=True):
        if layout is not None:
            if layout[0] != dtype or not _is_dense(*layout[1:]):
                return None
            addresses, run = map(placeholder, (first, first + 1)), max(layout[2][0], 1)
            setattr(arguments, side, StoredGradient(*addresses, math.prod(layout[1]), run))
    recording, size = Recording(gpu), max(arguments.x.size, arguments.y.size)
    if size > 0:
        name = f"weigh_pairs<{real_name(_bridge.TO_NUMPY[dtype])}>"
        recording.launch(name, -(-size // _WEIGHED_BY_A_WARP), arguments)
    return recording


def _is_dense(shape: tuple[int, ...], strides: tuple[int, ...]) -> bool:
    axes = sorted((stride, size) for stride, size in zip(strides, shape, strict=True) if size > 1)
    return all(stride == math.prod(size for _, size in axes[:place]) for place, (stride, _) in enumerate(axes))
