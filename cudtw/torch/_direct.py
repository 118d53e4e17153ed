"""The plain loss on a GPU, as one sweep that is checked, planned and recorded once for each kind of call.

Python would otherwise take longer than the kernels for all but large batches. No series is searched for NaN or inf:
every path crosses every row and column, so the value shows them. A free tail would let a path go round.
"""

import functools
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._batch import MAX_LENGTH, Batch
from .._call import Call, as_budget
from .._cuda.engine import CudaEngine
from .._cuda.recording import Recording, placeholder
from .._gradients import require_budget
from .._job import Layout
from .._loss import as_loss
from . import _bridge
from ._soft_dtw_options import Options

_PLAIN_OPTIONS = frozenset({float, int, bool, str, type(None)})


def find(
    x: Tensor, y: Tensor, x_lengths: Any, y_lengths: Any, wants_x: bool, wants_y: bool, options: tuple[Any, ...]
) -> Recording | None:
    """None if the call takes more than one sweep, or if its tensors need converting or refusing."""
    if not _PLAIN_OPTIONS.issuperset(map(type, options)) or x.dtype != y.dtype or (device := x.device) != y.device:
        return None
    for lengths in (x_lengths, y_lengths):
        if lengths is not None and not (
            lengths.is_cuda
            and (lengths.device, lengths.dtype, lengths.shape) == (device, torch.int64, x.shape[:1])
            and lengths.is_contiguous()
        ):
            return None
    return _recorded(
        device, x.dtype, x.shape, y.shape, x_lengths is None, y_lengths is None, wants_x, wants_y, *options
    )


def run(
    recording: Recording, x: Tensor, y: Tensor, x_lengths: Any, y_lengths: Any, wants_x: bool, wants_y: bool
) -> tuple[Tensor | None, ...]:
    """As `Inputs.paired_results`."""
    x, y, count = x.contiguous(), y.contiguous(), x.shape[0]
    workspace = x.new_empty(recording.workspace_bytes, dtype=torch.uint8)
    value, poison = x.new_empty(count), x.new_empty(count)
    in_x, in_y = torch.empty_like(x) if wants_x else None, torch.empty_like(y) if wants_y else None
    tensors = workspace, value, poison, x, x_lengths, in_x, y, y_lengths, in_y
    recording.replay([0 if each is None else each.data_ptr() for each in tensors], _bridge.current_stream(x))
    return value, poison, in_x, in_y, None, None


@functools.lru_cache(maxsize=1024, typed=True)
def _recorded(
    device: torch.device,
    torch_dtype: torch.dtype,
    x_shape: torch.Size,
    y_shape: torch.Size,
    x_is_full: bool,
    y_is_full: bool,
    wants_x: bool,
    wants_y: bool,
    *given: Any,
) -> Recording | None:
    gpu, options = _bridge.gpu_for(device), Options(*given)
    if gpu is None or torch_dtype not in (torch.float32, torch.float64) or not _are_paired(x_shape, y_shape):
        return None
    dtype = _bridge.TO_NUMPY[torch_dtype]
    loss, budget, engine = as_loss(dtype, *options[:-1]), as_budget(options.memory_budget), CudaEngine(gpu)
    if loss.divergence or loss.divide_by or loss.measure.features or options.free_tail:
        return None
    x, y = (
        Batch.of(np.empty((0, channels), dtype), None, None, np.full(count, room), exact)
        for (count, room, channels), exact in ((x_shape, x_is_full), (y_shape, y_is_full))
    )
    job = Call(engine, x, y, Layout.PAIRED).job(loss.measure)
    if wants_x or wants_y:
        require_budget(engine, job, budget)
    sweep = engine.prepare(job, wants_x or wants_y, budget)

    # Numbered as in `run`.
    arguments = sweep.arguments
    arguments.values, arguments.poison = placeholder(1), placeholder(2)
    sides = (arguments.x, 3, x_shape[1], x_is_full, wants_x), (arguments.y, 6, y_shape[1], y_is_full, wants_y)
    for batch, number, room, is_full, wants in sides:
        batch.points, batch.room = placeholder(number), room
        batch.lengths = None if is_full else placeholder(number + 1)
        batch.gradient = placeholder(number + 2) if wants else None
    with gpu.activated():
        return Recording(gpu, sweep)


def _are_paired(x: torch.Size, y: torch.Size) -> bool:
    return len(x) == len(y) == 3 and x[::2] == y[::2] and 0 not in x + y and max(x[1], y[1]) <= MAX_LENGTH
