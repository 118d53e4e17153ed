"""Launches kernels/cuda/transforms.cu."""

import numpy as np

from ..._core.arrays import Array
from ..._core.batch import Batch, local_starts
from ..._core.rule import real_name
from ..protocol import Transform
from .arguments import TransformArguments
from .memory import Memory
from .runtime import Device

_VALUES_OF_A_WARP = 2**9  # in a series of the mean length


def transformed(device: Device, batch: Batch, transform: Transform) -> Batch:
    xp, bounds = device.xp, transform.lengths(batch.bounds)
    points = xp.empty((int(bounds.sum()), transform.channels(batch.channels)), batch.dtype)
    paths = Batch.of(points, local_starts(points, bounds), xp.empty(batch.size, np.int64), bounds, batch.exact)
    _launch(device, "transform_paths", batch, transform, paths, batch.points, points)
    return paths


def pull_back(device: Device, batch: Batch, transform: Transform, paths: Batch, gradient: Array) -> Array:
    result = device.xp.zeros(batch.points.shape, gradient.dtype)
    _launch(device, "pull_back_paths", batch, transform, paths, gradient, result)
    return result


def _launch(
    device: Device, kernel: str, batch: Batch, transform: Transform, paths: Batch, source: Array, target: Array
) -> None:
    if batch.size == 0:
        return
    memory, parts = Memory(device), -(-paths.points.size // (batch.size * _VALUES_OF_A_WARP))
    arguments = TransformArguments(
        memory.series(batch), memory(paths.starts), memory(paths.lengths), batch.channels, paths.channels,
        transform.lead_lag, transform.basepoint, parts, transform.end_time or 0, memory(source), memory(target),
    )  # fmt: skip
    device.launch(f"{kernel}<{real_name(target.dtype)}>", batch.size * parts, arguments)
