"""Paired losses that take one sweep on a GPU, replayed from a recording."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from .._call import as_budget
from .._cuda.catalogue import PIECE_BYTES
from .._gradients import Wanted
from .._job import Measure
from .._replays import Padded, Replay, recorded
from . import _bridge

# From the type, whether the job is on matrices, and the options: the measure, or None if it takes more than a sweep.
Describe = Callable[..., Measure | None]


def find(
    describe: Describe, tensors: tuple[Any, ...], wanted: tuple[bool, ...], options: tuple[Any, ...]
) -> Replay | None:
    """The tensors are x, y and their lengths. None if they need converting or refusing."""
    x, y, x_lengths, y_lengths = tensors
    device = x.device
    if y is not None and (x.dtype != y.dtype or device != y.device):
        return None
    for lengths in (x_lengths, y_lengths):
        if lengths is not None and not (
            lengths.is_cuda
            and (lengths.device, lengths.dtype, lengths.shape) == (device, torch.int64, x.shape[:1])
            and lengths.is_contiguous()
        ):
            return None
    layout = x.shape, None if y is None else y.shape, x_lengths is None, y_lengths is None
    return _recorded(describe, device, x.dtype, layout, wanted, *options)


def run(
    replay: Replay, tensors: tuple[Any, ...], wanted: tuple[bool, ...], gamma: Any = None, parameters: Any = None
) -> tuple[Any, ...]:
    """As `Inputs.paired_results`."""
    (x, y, x_lengths, y_lengths), recording = tensors, replay.recording
    x, y, count = _aligned(x), None if y is None else _aligned(y), x.shape[0]
    workspace = x.new_empty(recording.workspace_bytes, dtype=torch.uint8)
    value, poison = x.new_empty(count), x.new_empty(count)
    in_x, in_y = (
        torch.empty_like(x) if wanted[0] else None,
        torch.empty_like(y) if wanted[1] and y is not None else None,
    )
    sums = x.new_empty(replay.parameter_shape, dtype=torch.float64) if wanted[2] else None
    arrays = workspace, value, x, poison, x_lengths, in_x, y, y_lengths, in_y, gamma, parameters, sums
    recording.replay([0 if each is None else each.data_ptr() for each in arrays], _bridge.current_stream(x))
    return (
        value,
        poison,
        in_x,
        in_y,
        None if sums is None else sums[:, :, : 1 if parameters is None else None].sum(1),
        None,
    )


def _aligned(tensor: torch.Tensor) -> torch.Tensor:
    tensor = tensor.contiguous()
    return tensor.clone() if tensor.data_ptr() % PIECE_BYTES else tensor


@functools.lru_cache(maxsize=1024, typed=True)
def _recorded(
    describe: Describe, device: torch.device, kind: torch.dtype, layout: Any, wanted: tuple[bool, ...], *options: Any
) -> Replay | None:
    gpu, dtype = _bridge.gpu_for(device), _bridge.TO_NUMPY.get(kind, np.dtype(int))
    if gpu is None or dtype.kind != "f" or not (padded := Padded(dtype, *layout)).is_usable:
        return None
    measure = describe(dtype, padded.y_shape is None, *options)
    return None if measure is None else recorded(gpu, measure, padded, Wanted(*wanted), as_budget(options[-1]))
