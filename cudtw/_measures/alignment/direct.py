"""Sequence alignment of a plain batch on a GPU, replayed from a recording.

A value that is not finite sends the call the usual way, which explains it.
"""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._algorithms.gradients import Wanted
from ..._algorithms.replays import Addresses, Padded, recorded
from ..._core.arrays import Array, on_gpu
from ..._engine.call import as_budget
from ..._engine.cuda.recording import Recording
from ..._engine.cuda.runtime import Gpu
from ..._input.devices import own_gpu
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
    if (gpu := own_gpu(scores.device.id, given["device"], given["n_jobs"])) is None:
        return None
    if (recording := _recorded(gpu, scores.dtype, scores.shape, options, gradient)) is None:
        return None
    with gpu.activated():
        workspace, values = gpu.workspace(recording.workspace_bytes), gpu.xp.empty(len(scores), scores.dtype)
        grad = gpu.xp.empty(scores.shape, scores.dtype) if gradient else None
        in_x = 0 if grad is None else gpu.address(grad)
        addresses = Addresses(gpu.address(workspace), gpu.address(values), gpu.address(scores), in_x=in_x)
        recording.replay(addresses, gpu.current_stream())
        return (values, grad) if np.isfinite(values.get()).all() else None


@functools.lru_cache(maxsize=1024)
def _recorded(
    gpu: Gpu, dtype: np.dtype, shape: tuple[int, ...], options: SequenceOptions, gradient: bool
) -> Recording | None:
    if not (padded := Padded(dtype, shape, None)).is_usable:
        return None
    measure, budget = sequence_problem(options, dtype).loss.measure, as_budget(options.memory_budget)
    return recorded(gpu, measure, padded, Wanted(gradient, False), budget, clears=False).recording
