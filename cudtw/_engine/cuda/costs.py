"""The CUDA type of a cost source, and what it takes in registers and time."""

import math
from typing import NamedTuple

import numpy as np

from ..._core.cost import CostKind
from ..._core.limits import MAX_LENGTH
from ..._core.rule import flag_name, real_name

PIECE_BYTES = 16  # of the widest access to a table of points
# By the size of a number. With more, a lane's registers would hold too few columns.
_MOST_HELD_CHANNELS = {4: 16, 8: 13}
_MOST_HELD_GRADIENT_CHANNELS = {4: 16, 8: 8}  # the backward pass holds each several times
_MOST_HELD_PATH_CHANNELS = {4: 12, 8: 8}
_MOST_ROW_SLOTS = 512  # of a formula: a longer loop would outgrow the instruction cache, and compile for long
_MOST_TEMPORARIES = 64  # that it holds in registers
_MOST_PLAIN_CHANNELS = 48  # beyond these, tensor cores repay a trip through memory
_MOST_PLAIN_STEP_CHANNELS = 96  # for the values of a linear signature kernel, which needs no subtraction
_MOST_DIRECT_WORK = 2**18  # unless a pair is so short that its cells times channels are no more than this
MOST_SINGLE_CHANNELS = 4096  # a longer sum in float32 could lose a digit
MOST_TILE_ROWS = 16  # as in kernels/cuda/costs/point_tiles.cuh


def is_aligned(address: int, point_bytes: int) -> bool:
    """Whether a table of points can be read in its widest pieces."""
    return address % math.gcd(point_bytes, PIECE_BYTES) == 0


class CudaCost(NamedTuple):
    """A cost source for one job. Its methods take the columns of a lane."""

    kind: CostKind
    dtype: np.dtype
    channels: int  # of a cell
    row_order: int
    column_order: int
    free_tail: bool
    gradients: bool
    is_double: bool  # whether it sums the channels in double whatever their type
    in_tiles: bool = False  # whether costs between wide points are computed in the sweep after all

    @property
    def is_wide(self) -> bool:
        """Whether its points have too many channels for a lane's registers."""
        if self.kind.on_segments:
            return self.channels > _MOST_HELD_PATH_CHANNELS[self.dtype.itemsize]
        most = _MOST_HELD_GRADIENT_CHANNELS if self.gradients else _MOST_HELD_CHANNELS
        return self.channels > most[self.dtype.itemsize] and not self.kind.formula

    @property
    def is_stored(self) -> bool:
        """Whether its costs are stored by kernels/cuda/tiled_costs.cu, and not computed in the sweep."""
        return self.is_wide and not self.in_tiles

    @property
    def is_packed(self) -> bool:
        """Whether the sweep computes them a tile at a time, as in kernels/cuda/costs/point_tiles.cuh."""
        return self.is_wide and self.in_tiles

    @property
    def is_very_wide(self) -> bool:
        only_multiplies = self.kind.on_segments and not (self.kind.is_static or self.gradients)
        return self.channels > (_MOST_PLAIN_STEP_CHANNELS if only_multiplies else _MOST_PLAIN_CHANNELS)

    @property
    def longest_direct(self) -> int:
        """Of the pairs whose costs a sweep can compute with the bits that the store would hold."""
        if self.sums_wider or self.channels > MOST_SINGLE_CHANNELS:
            return 0
        has_products = self.is_very_wide and self.kind.multiplies
        return math.isqrt(_MOST_DIRECT_WORK // self.channels) if has_products else MAX_LENGTH + 1

    @property
    def sums_wider(self) -> bool:
        return self.is_double and self.dtype.itemsize < 8 and self.kind.is_pointwise

    @property
    def stored_bytes(self) -> int:
        """Of a cost."""
        return 8 if self.sums_wider else self.dtype.itemsize

    @property
    def holds_points(self) -> bool:
        return not (self.is_wide or self.kind.is_matrix)

    @property
    def needs_store(self) -> bool:
        return self.is_stored or (self.is_packed and self.gradients)

    @property
    def lead(self) -> int:
        """The segments of no length that each path starts with."""
        return int(self.gradients and self.kind.is_static)

    @property
    def summed_channels(self) -> int:
        """Those whose gradient is summed in the sweep."""
        return self.channels * self.holds_points

    @property
    def summed_words(self) -> int:
        """What a row hands on for them in the backward pass."""
        return self.summed_channels + 2 * self.kind.on_segments

    @property
    def row_pieces(self) -> int:
        """The loads for a point that a lane holds."""
        size = self.channels * self.dtype.itemsize
        return size // math.gcd(size, PIECE_BYTES)

    def segments(self, columns: int) -> int:
        return columns // self._shared(columns)

    def suits(self, columns: int) -> bool:
        """A lane must hold whole segments of a refined path, or lie within one. Stored costs are read in vectors."""
        if self.needs_store and columns & (columns - 1):
            return False
        if self.is_stored and columns > 8:
            return False
        if columns > 4 and columns * self.kind.slots > _MOST_ROW_SLOTS:
            return False
        if self.is_packed and max(self.segments(columns), columns // 2) > 32 // self.dtype.itemsize:
            return False
        return max(2**self.column_order, columns) % self._shared(columns) == 0

    def name(self, columns: int) -> str:
        kind, shape = self.kind.name, f"{real_name(self.dtype)}, {columns}"
        tiles = "IN_SLICED_TILES" if self.is_very_wide and self.dtype.itemsize < 8 else "IN_TILES"
        channels = tiles if self.is_packed else "STORED" if self.is_stored else self.channels
        if self._is_given:
            return f"{kind}<{shape}, {flag_name(self.free_tail)}>"
        total = "double" if self.is_double else real_name(self.dtype)
        if self.kind.is_pointwise and self.is_stored:
            return f"StoredCosts<{kind}, {shape}, {flag_name(self.free_tail)}, {flag_name(self.sums_wider)}>"
        if self.kind.is_pointwise:
            return f"Pointwise<{kind}, {shape}, {channels}, {flag_name(self.free_tail)}, {total}>"
        is_refined = flag_name(self.row_order + self.column_order > 0)
        cells = f"Refinement<{shape}, {self._shared(columns)}, {is_refined}, {self.lead}>"
        if self.kind.is_matrix:
            return f"{kind}<{cells}>"
        return f"{kind}<{cells}, {channels}>"

    def registers(self, columns: int) -> int:
        if self.is_packed:
            return min(MOST_TILE_ROWS * self._points(columns) * self._words, 64) + 4 * self._points(columns)
        held = self._points(columns) * ((1 if self.is_stored else self.channels) + self.kind.is_static)
        return (held + min(columns * self.kind.slots // 3, _MOST_TEMPORARIES)) * self._words

    def slots(self, columns: int) -> int:
        """Issue slots for each row, roughly."""
        if self.is_stored or self._is_given:
            return (4 + 6 * self.kind.is_static * self._words) * self._points(columns)
        points, per_channel = self._points(columns), 1 if self.kind.on_segments and not self.kind.is_static else 2
        if self.is_packed:
            # Loads count twice.
            tile_rows = min(64 // (points * self._words), MOST_TILE_ROWS)
            summing = self.channels * (points * per_channel + (2 + 2 * points / tile_rows) * self._words)
            slots = int(summing) // 2**self.row_order + 4 * points + 8
        else:
            slots = points * (self.kind.slots or self.channels * per_channel) + 2 * self.row_pieces
        return (slots + 6 * points * self.kind.is_static) * self._words

    @property
    def _is_given(self) -> bool:
        """Whether each cell's cost is read as it is."""
        return self.kind.term is None and not self.kind.on_segments

    @property
    def _words(self) -> int:
        return 2 if self.is_double else self.dtype.itemsize // 4

    def _shared(self, columns: int) -> int:
        """How many neighbouring columns lie in one segment."""
        return min(2**self.column_order, columns)

    def _points(self, columns: int) -> int:
        return self.segments(columns) + self.kind.is_static
