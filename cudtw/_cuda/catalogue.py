"""The CUDA type of each rule and cost source, and what it takes in registers and time."""

from typing import NamedTuple

import numpy as np

from .._job import Cost, GlobalAlignment, HardMin, LinearIncrements, Rule, SoftMin, SquaredEuclidean

MOST_HELD_CHANNELS = 16
STREAMED = 0


class CudaRule(NamedTuple):
    name: str
    state_bytes: int
    record_bytes: int
    registers: int  # for each column that a lane holds, with its share of the temporaries
    slots: int  # issue slots for each cell, roughly


def real_name(dtype: np.dtype) -> str:
    return "float" if dtype == np.float32 else "double"


def cuda_rule(rule: Rule, dtype: np.dtype, gradients: bool) -> CudaRule:
    real, size, words = real_name(dtype), dtype.itemsize, dtype.itemsize // 4
    if isinstance(rule, HardMin):
        return CudaRule(f"HardMin<{real}>", size, 1, words, 2 * words**2)
    if isinstance(rule, GlobalAlignment):
        return CudaRule(f"PathSum<{real}, {real}, true>", 2 * size, 0, 4 * words, 35 * words**2)
    if not isinstance(rule, SoftMin):
        return CudaRule(f"Goursat<{real}>", 2 * size, 0, words, 5 * words)
    if dtype == np.float32 and not gradients:
        return CudaRule("LogSum", 4, 0, 1, 22)
    return CudaRule(f"PathSum<{real}, double, false>", 16, 2 * size, 4 * words + 1, 70)


def held_channels(channels: int) -> int:
    return channels if channels <= MOST_HELD_CHANNELS else STREAMED


def shared_columns(cost: Cost, columns: int) -> int:
    """How many neighbouring columns of a lane lie in one segment of a refined path."""
    return min(2**cost.dyadic_order, columns)


def suits(cost: Cost, columns: int) -> bool:
    """A lane must hold whole segments, or lie within one."""
    return max(2**cost.dyadic_order, columns) % shared_columns(cost, columns) == 0


def cost_name(cost: Cost, dtype: np.dtype, channels: int, columns: int) -> str:
    parameters = f"{real_name(dtype)}, {columns}, {held_channels(channels)}"
    if not isinstance(cost, SquaredEuclidean):
        parameters += f", {shared_columns(cost, columns)}"
    return f"{type(cost).__name__}<{parameters}>"


def cost_registers(cost: Cost, dtype: np.dtype, channels: int, columns: int) -> int:
    """The registers that a lane's columns take."""
    points, per_point = columns // shared_columns(cost, columns), held_channels(channels) or 6
    if not isinstance(cost, SquaredEuclidean | LinearIncrements):
        points, per_point = points + 1, per_point + 1
    return points * per_point * (dtype.itemsize // 4)


def cost_slots(cost: Cost, dtype: np.dtype, channels: int, columns: int) -> int:
    """The issue slots that a lane's columns take for each row, roughly."""
    points = columns // shared_columns(cost, columns)
    per_channel = (1 if isinstance(cost, LinearIncrements) else 2) + (0 if held_channels(channels) else 8)
    per_point = channels * per_channel
    if not isinstance(cost, SquaredEuclidean | LinearIncrements):
        points, per_point = points + 1, per_point + 6
    return (points * per_point + 2 * channels) * (dtype.itemsize // 4)
