"""Losses that take one sweep on a GPU, replayed from a recording."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from .._algorithms.gradients import Wanted
from .._algorithms.replays import Padded, Replay, recorded
from .._core.job import Layout, Measure
from .._core.limits import MAX_LENGTH
from .._engine.call import as_budget
from .._engine.cuda.costs import is_aligned
from . import _bridge
from ._inputs import GRADIENTS, Inputs, only_nan

# From the type, whether the job is on matrices, and the options: the measure, or None if it takes more than a sweep.
Describe = Callable[..., Measure | None]


def find(
    describe: Describe,
    tensors: tuple[Any, ...],
    wanted: tuple[bool, ...],
    options: tuple[Any, ...],
    layout: Layout = Layout.PAIRED,
) -> Replay | None:
    """The tensors are x, y and their lengths. None if they need converting or refusing."""
    x, y, x_lengths, y_lengths = tensors
    device, dtype = x.device, x.dtype
    if x.layout is not torch.strided or (y is not None and (dtype, device, x.layout) != (y.dtype, y.device, y.layout)):
        return None
    for lengths, series in ((x_lengths, x), (y_lengths, x if y is None else y)):
        if lengths is not None and not (
            lengths.is_cuda
            and (lengths.device, lengths.dtype, lengths.shape) == (device, torch.int64, series.shape[:1])
            and lengths.is_contiguous()
        ):
            return None
    shapes = x.shape, None if y is None else y.shape, x_lengths is None, y_lengths is None, layout
    return _recorded(describe, device, dtype, shapes, wanted, *options)


def run(
    replay: Replay, tensors: tuple[Any, ...], wanted: tuple[bool, ...], gamma: Any = None, parameters: Any = None
) -> tuple[Any, ...]:
    """As `Inputs.paired_results`, but the poison is None for an all-pairs layout."""
    (x, y, x_lengths, y_lengths), (recording, shape, parameter_shape) = tensors, replay
    x, y = _aligned(x), None if y is None else _aligned(y)
    workspace, value = _bridge.workspace(recording, x), x.new_empty(*shape)
    poison = x.new_empty(*shape) if len(shape) == 1 else None
    in_x = torch.empty_like(x) if wanted[0] else None
    in_y = torch.empty_like(y) if wanted[1] and y is not None else None
    sums = x.new_empty(parameter_shape, dtype=torch.float64) if wanted[2] else None
    arrays = workspace, value, x, poison, x_lengths, in_x, y, y_lengths, in_y, gamma, parameters, sums
    _bridge.replay(recording, x, *arrays)
    in_parameters = None if sums is None else sums[:, :, : 1 if parameters is None else None].sum(1)
    return value, poison, in_x, in_y, in_parameters, None


def all_pairs(describe: Describe, inputs: Inputs) -> torch.Tensor | None:
    """As `Inputs.matrix`, or None."""
    x, y, smoothing, penalty, _, x_lengths, y_lengths, options = inputs
    tensors, wanted = (x, x, x_lengths, x_lengths) if y is None else (x, y, x_lengths, y_lengths), (False,) * GRADIENTS
    if smoothing is not None or penalty is not None:
        return None
    replay = find(describe, tensors, wanted, options, inputs.all_pairs_layout)
    return None if replay is None else only_nan(run(replay, tensors, wanted)[0])


def _aligned(tensor: torch.Tensor) -> torch.Tensor:
    tensor = tensor.contiguous()
    return tensor if is_aligned(tensor.data_ptr(), tensor.shape[2] * tensor.itemsize) else tensor.clone()


@functools.lru_cache(maxsize=1024, typed=True)
def _recorded(
    describe: Describe, device: torch.device, kind: torch.dtype, shapes: Any, wanted: tuple[bool, ...], *options: Any
) -> Replay | None:
    gpu, dtype = _bridge.gpu_for(device), _bridge.TO_NUMPY.get(kind, np.dtype(int))
    if gpu is None or dtype.kind != "f" or not (padded := Padded(dtype, *shapes)).is_usable:
        return None
    measure = describe(dtype, padded.y_shape is None, *options)
    if measure is None or max(padded.x_shape[1], (padded.y_shape or (0, 0))[1]) << measure.cost.row_order > MAX_LENGTH:
        return None
    return recorded(gpu, measure, padded, Wanted(*wanted), as_budget(options[-1]))
