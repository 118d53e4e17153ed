"""The plain loss on a GPU, as one sweep that is planned once for each shape.

Python would otherwise take longer than the kernels for all but large batches. No series is searched for NaN or inf:
every path crosses every row and column, so the value shows them. A free tail would let a path go round.
"""

import functools

import numpy as np
import torch
from torch import Tensor

from .._batch import MAX_LENGTH, Batch
from .._call import Call
from .._cuda.engine import CudaEngine
from .._cuda.memory import Memory
from .._cuda.runtime import Gpu
from .._cuda.sweep import Sweep
from .._gradients import Wanted, as_budget, require_budget
from .._job import Layout
from . import _bridge
from ._inputs import Inputs, Options, loss_of


def paired(inputs: Inputs, wanted: Wanted) -> tuple[Tensor | None, ...] | None:
    """As `_running.paired`, or None if the call needs more than one sweep."""
    x, y, gamma, penalty, x_lengths, y_lengths, options = inputs
    device, count = x.device, x.shape[0]
    if y is None or gamma is not None or penalty is not None or (gpu := _bridge.gpu_for(device)) is None:
        return None
    for lengths in (x_lengths, y_lengths):
        if lengths is not None and not (lengths.is_cuda and lengths.shape == (count,) and lengths.is_contiguous()):
            return None
    full = x_lengths is None, y_lengths is None
    planned = _planned(gpu, x.shape, y.shape, full, x.dtype, options, wanted.x or wanted.y)
    if planned is None:
        return None

    x, y, sweep = x.contiguous(), y.contiguous(), planned.copy()
    value, poison = x.new_empty(count), x.new_empty(count)
    in_x, in_y = torch.zeros_like(x) if wanted.x else None, torch.zeros_like(y) if wanted.y else None
    arguments = sweep.arguments
    arguments.values, arguments.poison = value.data_ptr(), poison.data_ptr()
    for batch, points, lengths, gradient in ((arguments.x, x, x_lengths, in_x), (arguments.y, y, y_lengths, in_y)):
        batch.points = points.data_ptr()
        if lengths is not None:
            batch.lengths = lengths.data_ptr()
        if gradient is not None:
            batch.gradient = gradient.data_ptr()
    launcher = _bridge.TorchLauncher(gpu, device)
    with gpu.activated():
        sweep.launch(launcher, Memory(launcher))
    return value, poison, in_x, in_y, None


@functools.lru_cache(maxsize=1024)
def _planned(
    gpu: Gpu,
    x_shape: torch.Size,
    y_shape: torch.Size,
    full: tuple[bool, bool],
    torch_dtype: torch.dtype,
    options: Options,
    gradients: bool,
) -> Sweep | None:
    dtype = _bridge.TO_NUMPY[torch_dtype]
    loss, budget, engine = loss_of(options, dtype), as_budget(options.memory_budget), CudaEngine(gpu)
    if loss.divergence or loss.divide_by or loss.measure.features or options.free_tail:
        return None
    if 0 in (*x_shape, *y_shape) or max(x_shape[1], y_shape[1]) > MAX_LENGTH:
        return None
    x, y = (
        Batch.of(np.empty((0, channels), dtype), None, None, np.full(count, room), exact)
        for (count, room, channels), exact in zip((x_shape, y_shape), full, strict=True)
    )
    job = Call(engine, x, y, Layout.PAIRED).job(loss.measure)
    if gradients:
        require_budget(engine, job, budget)
    sweep = engine.prepare(job, budget if gradients else None)
    sweep.arguments.x.room, sweep.arguments.y.room = x_shape[1], y_shape[1]
    return sweep
