"""Sequence alignment of a plain batch on a GPU, as one sweep that is planned and recorded once for each kind of call.

Python would otherwise take longer than the kernels. No matrix is searched for NaN or +inf: without a band every
score reaches the value, and a value that is not finite sends the call the usual way, which explains it.
"""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._arrays import Array, on_gpu
from .._batch import MAX_LENGTH, Batch
from .._call import as_budget
from .._cuda.engine import CudaEngine
from .._cuda.recording import Recording, placeholder
from .._cuda.runtime import Gpu, open_gpu
from .._devices import choose_engine
from .._gradients import require_budget
from .._job import Job
from .sequences import SequenceOptions, sequence_problem

_UNSET = ("lengths", "dtype", "sakoe_chiba_radius", "itakura_max_slope")


def attempt(given: Mapping[str, Any], options: SequenceOptions, gradient: bool) -> tuple[Array, Array | None] | None:
    """The values and any gradient, or None."""
    scores = given["scores"]
    if not (on_gpu(scores) and scores.ndim == 3 and scores.dtype.char in "fd" and scores.flags.c_contiguous):
        return None
    if given["check_finite"] is not True or any(given[name] is not None for name in _UNSET):
        return None
    if type(options.temperature) not in (int, float) or type(options.memory_budget) not in (int, type(None)):
        return None
    home = scores.device.id
    if not 0 < min(scores.shape) <= max(scores.shape) <= MAX_LENGTH:
        return None
    if choose_engine(given["device"], given["n_jobs"], home=home, work=0).gpu != home:
        return None
    gpu = open_gpu(home, "scores is on a GPU")
    with gpu.activated():
        recording = _recorded(gpu, scores.dtype, scores.shape, options, gradient)
        workspace, values = gpu.workspace(recording.workspace_bytes), gpu.xp.empty(len(scores), scores.dtype)
        arrays = (workspace, values, scores, *((gpu.xp.empty_like(scores),) if gradient else ()))
        recording.replay([gpu.address(array) for array in arrays], gpu.xp.cuda.get_current_stream().ptr)
        return (values, arrays[3] if gradient else None) if np.isfinite(values.get()).all() else None


@functools.lru_cache(maxsize=1024)
def _recorded(gpu: Gpu, dtype: np.dtype, shape: tuple[int, ...], options: SequenceOptions, gradient: bool) -> Recording:
    (count, rows, columns), engine, budget = shape, CudaEngine(gpu), as_budget(options.memory_budget)
    x, y = (Batch.of(np.empty((0, columns), dtype), None, None, np.full(count, room)) for room in (rows, columns))
    job = Job(sequence_problem(options, dtype).loss.measure, x, y)
    if gradient:
        require_budget(engine, job, budget)
    sweep = engine.prepare(job, gradient, budget, extras=gradient)

    # Numbered as in `attempt`.
    arguments = sweep.arguments
    arguments.values, arguments.x.points, arguments.x.room, arguments.y.room = (
        placeholder(1),
        placeholder(2),
        *shape[1:],
    )
    if gradient:
        arguments.alignment, arguments.alignment_rows, arguments.alignment_columns = placeholder(3), rows, columns
    return Recording(gpu, sweep)
