"""The CUDA type of each rule and cost source, and what it takes in registers and time."""

from typing import NamedTuple

import numpy as np

from .._job import (
    Cost,
    GivenMatrix,
    GlobalAlignment,
    Goursat,
    HardMin,
    Increments,
    LinearIncrements,
    Measure,
    NegativeDot,
    Pointwise,
    RbfIncrements,
    is_penalised,
)

MOST_HELD_CHANNELS = 16
_MOST_HELD_GRADIENT_BYTES = 64  # of a point: the way back holds each several times
_STREAMED = 0
_LONGEST_LOG_SUM = 4096  # its relative error grows with the path, to 1e-4 at 200,000 steps


def real_name(dtype: np.dtype) -> str:
    return "float" if dtype == np.float32 else "double"


def flag_name(flag: bool) -> str:
    return "true" if flag else "false"


class CudaRule(NamedTuple):
    name: str
    state_bytes: int
    record_bytes: int
    registers: int  # for each column that a lane holds, with its share of the temporaries
    slots: int  # issue slots for each cell, roughly


def cuda_rule(measure: Measure, dtype: np.dtype, exact: bool, path_length: int) -> CudaRule:
    """Without `exact`, a rule that cannot record, and counts in the job's own type, will do."""
    rule, real, size, words = measure.rule, real_name(dtype), dtype.itemsize, dtype.itemsize // 4
    if isinstance(rule, Goursat):
        return CudaRule(f"Goursat<{real}>", 2 * size, 0, words, 5 * words)
    if isinstance(rule, GlobalAlignment):
        return CudaRule(f"PathSum<{real}, {real}, true>", 2 * size, 0, 4 * words, 35 * words**2)
    if isinstance(rule, HardMin):
        signed = is_penalised(rule) or isinstance(measure.cost, NegativeDot | GivenMatrix)
        name = f"HardMin<{real}, {flag_name(signed)}, {flag_name(rule.diagonal_first)}>"
        plain = CudaRule(name, size, 1, words, 2 * words**2)
    elif dtype == np.float32 and not exact:
        is_short = path_length <= _LONGEST_LOG_SUM
        plain = CudaRule("LogSum", 4, 0, 1, 22) if is_short else CudaRule("PathSum<float, float, false>", 8, 0, 4, 32)
    else:
        plain = CudaRule(f"PathSum<{real}, double, false>", 8 + size, 2 * size, 4 * words + 1, 70)
    return plain._replace(name=f"Penalised<{plain.name}>") if is_penalised(rule) else plain


def streams_channels(cost: Cost, channels: int) -> bool:
    """Whether the sweep reads the points from a transposed copy."""
    return isinstance(cost, Increments) and channels > MOST_HELD_CHANNELS


class CudaCost(NamedTuple):
    """A cost source for one job. Its methods take the columns of a lane."""

    kind: type
    dtype: np.dtype
    channels: int  # of a cell
    dyadic_order: int
    free_tail: bool
    gradients: bool
    is_double: bool  # whether it sums the channels in double whatever their type

    @property
    def is_tiled(self) -> bool:
        """Whether its costs are stored by kernels/tiles.cu, and not computed in the sweep."""
        most = _MOST_HELD_GRADIENT_BYTES // self.dtype.itemsize if self.gradients else MOST_HELD_CHANNELS
        return issubclass(self.kind, Pointwise) and self.channels > most

    @property
    def summed_channels(self) -> int:
        """Those whose gradient is summed in the sweep."""
        return 0 if self.is_tiled or self.kind is GivenMatrix else self.channels

    def suits(self, columns: int) -> bool:
        """A lane must hold whole segments of a refined path, or lie within one. Stored costs are read in vectors."""
        if self.is_tiled:
            return columns <= 8
        return max(2**self.dyadic_order, columns) % self._shared(columns) == 0

    def name(self, columns: int) -> str:
        kind, shape = self.kind.__name__, f"{real_name(self.dtype)}, {columns}"
        if self.kind is GivenMatrix:
            return f"{kind}<{shape}>"
        if self.is_tiled:
            return f"StoredCosts<{kind}, {shape}>"
        if issubclass(self.kind, Pointwise):
            total = "double" if self.is_double else real_name(self.dtype)
            return f"Pointwise<{kind}, {shape}, {self.channels}, {flag_name(self.free_tail)}, {total}>"
        return f"{kind}<{shape}, {self._held}, {self._shared(columns)}>"

    def registers(self, columns: int) -> int:
        per_point = (1 if self.is_tiled else self._held or 6) + (self.kind is RbfIncrements)
        return self._points(columns) * per_point * self._words

    def slots(self, columns: int) -> int:
        """Issue slots for each row, roughly."""
        if self.is_tiled or self.kind is GivenMatrix:
            return 4 * columns
        per_channel = (1 if self.kind is LinearIncrements else 2) + (0 if self._held else 8)
        per_point = self.channels * per_channel + 6 * (self.kind is RbfIncrements)
        return (self._points(columns) * per_point + 2 * self.channels) * self._words

    @property
    def _held(self) -> int:
        return self.channels if self.channels <= MOST_HELD_CHANNELS else _STREAMED

    @property
    def _words(self) -> int:
        return 2 if self.is_double else self.dtype.itemsize // 4

    def _shared(self, columns: int) -> int:
        """How many neighbouring columns lie in one segment."""
        return min(2**self.dyadic_order, columns)

    def _points(self, columns: int) -> int:
        return columns // self._shared(columns) + (self.kind is RbfIncrements)
