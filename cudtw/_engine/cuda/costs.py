"""The CUDA type of each rule and cost source, and what it takes in registers and time."""

import functools
import math
from typing import NamedTuple

import numpy as np

from ..._core.graph import Graph
from ..._core.job import (
    GivenIncrements,
    GivenMatrix,
    GlobalAlignment,
    Goursat,
    HardMin,
    Increments,
    Legendre,
    LinearIncrements,
    Measure,
    NegativeDot,
    Network,
    Output,
    Pointwise,
    PowerSeries,
    RbfIncrements,
    Solver,
    is_penalised,
)
from . import networks

PIECE_BYTES = 16  # of the widest access to a table of points
MOST_HELD_CHANNELS = 16
_MOST_HELD_GRADIENT_BYTES = 64  # of a point: the backward pass holds each several times
_MOST_HELD_PATH_CHANNELS = {4: 12, 8: 8}  # by the size of a number
_IN_TILES = 0
_TERMS: dict[type, str] = {LinearIncrements: "ProductOfSteps", RbfIncrements: "SquaredEuclidean"}
MOST_TILE_ROWS = 16  # as in kernels/costs/point_tiles.cuh
# Of a float32 stencil: each can lose 6e-8. Not 512, or the dearer state would come with a step in padding.
_MOST_PLAIN_ROWS = 544
_MOST_ROW_RECORD_BYTES = 256  # of a lane: the backward pass holds three rows in shared memory
_EDGE_SLOTS = 20
_LONGEST_LOG_SUM = 4096  # its relative error grows with the path, to 1e-4 at 200,000 steps


def is_aligned(address: int, point_bytes: int) -> bool:
    """Whether a table of points can be read in its widest pieces."""
    return address % math.gcd(point_bytes, PIECE_BYTES) == 0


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
    flow_words: int = 2  # of the adjoint that a row hands on along the backward pass
    is_heavy: bool = False  # whether a state is so large that a lane holds few, and passing it on counts
    scales_seed: bool = False
    most_columns: int = 32  # of a lane
    counts_in_double: bool = False  # whatever the job's type
    records_columns: bool = False  # in one more step of the tape


def cuda_rule(measure: Measure, dtype: np.dtype, exact: bool, rows: int, columns: int) -> CudaRule:
    """Without `exact`, a rule that cannot record, and counts in the job's own type, will do."""
    rule, real, size, words = measure.rule, real_name(dtype), dtype.itemsize, dtype.itemsize // 4
    if isinstance(rule, Solver):
        return _solver_rule(rule, dtype, rows)
    if isinstance(rule, Network):
        return _network_rule(rule.graph, dtype)
    if isinstance(rule, GlobalAlignment):
        return CudaRule(f"PathSum<{real}, {real}, true>", 2 * size, 0, 4 * words, 35 * words**2)
    if isinstance(rule, HardMin):
        signed = is_penalised(rule) or isinstance(measure.cost, NegativeDot)
        if measure.output is Output.MATCHES:
            return CudaRule(f"Located<{real}, {flag_name(signed)}>", 2 * size, 0, words + 1, 2 * words**2 + 4)
        name = f"{'OpenStarts' if any(measure.slack) else 'HardMin'}<{real}, {flag_name(signed)}>"
        plain = CudaRule(name, size, 1, words, 2 * words**2)
    elif dtype == np.float32 and not exact:
        is_short = rows + columns <= _LONGEST_LOG_SUM
        plain = CudaRule("LogSum", 4, 0, 1, 22) if is_short else CudaRule("PathSum<float, float, false>", 8, 0, 4, 32)
    else:
        plain = CudaRule(
            f"PathSum<{real}, double, false>", 8 + size, 2 * size, 4 * words + 1, 70, counts_in_double=True
        )
    return plain._replace(name=f"Penalised<{plain.name}>") if is_penalised(rule) else plain


@functools.lru_cache(maxsize=256)
def _network_rule(graph: Graph, dtype: np.dtype) -> CudaRule:
    name, recorded = networks.graph_type(graph)
    parts, words = 1 + graph.is_dual, dtype.itemsize // 4
    totals, record_bytes = parts * len(graph.nodes), parts * recorded * dtype.itemsize
    slots = parts * words**2 * sum(_EDGE_SLOTS * len(node.edges) - 14 for node in graph.nodes)
    return CudaRule(
        f"Network<{real_name(dtype)}, {name}>",
        8 * totals,
        record_bytes,
        2 * totals + record_bytes // 4,
        slots + 4 * totals,
        2 * totals,
        is_heavy=totals > 4 or record_bytes > 64,
        scales_seed=graph.listed_ends,
        most_columns=max(min(_MOST_ROW_RECORD_BYTES // record_bytes, 8), 1),
        counts_in_double=True,
        records_columns=networks.records_columns(graph),
    )


def _solver_rule(rule: Solver, dtype: np.dtype, rows: int) -> CudaRule:
    real, size, words = real_name(dtype), dtype.itemsize, dtype.itemsize // 4
    if isinstance(rule, Goursat):
        is_long = dtype == np.float32 and (rule.rescaled or rows > _MOST_PLAIN_ROWS)
        name = f"Goursat<{real}, {rule.stencil.upper()}, {flag_name(is_long)}>"
        if rule.rescaled:
            return CudaRule(f"Rescaled<{name}>", 4 * size, 2 * size, 4 * words, 30 * words, 3, scales_seed=True)
        return CudaRule(name, (2 + is_long) * size, size, words + is_long, 5 * words + 3 * is_long, 3)
    if isinstance(rule, Legendre):
        name, count = f"Estimated<Legendre<{real}>>" if rule.estimates else f"Legendre<{real}>", rule.state_size
        registers, slots = (5, 36) if rule.estimates else (6, 44)
        return CudaRule(name, count * size, 3 * size, registers * words, slots * words, 3, most_columns=32 // size * 2)
    if isinstance(rule, PowerSeries):
        return _series_rule(rule, dtype)
    name, count = f"Truncated<{real}, {rule.depth}, {rule.order}>", rule.state_size
    slots = count + 2 * sum(min(level, rule.order) ** 2 for level in range(1, rule.depth + 1))
    return CudaRule(name, count * size, 0, count * words, slots * words, is_heavy=True)


def _series_rule(rule: PowerSeries, dtype: np.dtype) -> CudaRule:
    size, words, count = dtype.itemsize, dtype.itemsize // 4, rule.state_size + rule.rescaled
    name = f"PowerSeries<{real_name(dtype)}, {rule.degree}, {flag_name(rule.one_corner)}>"
    name = f"Estimated<{name}>" if rule.estimates else name
    return CudaRule(
        f"Rescaled<{name}>" if rule.rescaled else name,
        count * size,
        2 * (rule.degree + rule.rescaled) * size,
        count * words,
        (3 + 3 * rule.estimates) * (rule.degree + 1) ** 2 * words,
        rule.degree + 2,
        is_heavy=True,
        scales_seed=rule.rescaled,
        most_columns=1 if rule.one_corner else 4,
    )


class CudaCost(NamedTuple):
    """A cost source for one job. Its methods take the columns of a lane."""

    kind: type
    dtype: np.dtype
    channels: int  # of a cell
    row_order: int
    column_order: int
    free_tail: bool
    gradients: bool
    is_double: bool  # whether it sums the channels in double whatever their type
    in_tiles: bool = False  # whether costs between wide points are computed in the sweep after all

    @property
    def is_stored(self) -> bool:
        """Whether its costs are stored by kernels/tiles.cu, and not computed in the sweep."""
        most = _MOST_HELD_GRADIENT_BYTES // self.dtype.itemsize if self.gradients else MOST_HELD_CHANNELS
        return issubclass(self.kind, Pointwise) and self.channels > most and not self.in_tiles

    @property
    def is_packed(self) -> bool:
        """Whether the sweep computes them a tile at a time, as in kernels/costs/point_tiles.cuh."""
        is_wide = self.channels > _MOST_HELD_PATH_CHANNELS[self.dtype.itemsize]
        return self.in_tiles or (issubclass(self.kind, Increments) and is_wide)

    @property
    def holds_points(self) -> bool:
        return not (self.is_stored or self.is_packed or self.kind in (GivenMatrix, GivenIncrements))

    @property
    def needs_store(self) -> bool:
        return self.is_stored or (self.is_packed and self.gradients)

    @property
    def term(self) -> str:
        """What is summed over the channels."""
        return _TERMS.get(self.kind, self.kind.__name__)

    @property
    def lead(self) -> int:
        """The segments of no length that each path starts with."""
        return int(self.gradients and self._is_static)

    @property
    def summed_channels(self) -> int:
        """Those whose gradient is summed in the sweep."""
        return self.channels * self.holds_points

    @property
    def summed_words(self) -> int:
        """What a row hands on for them along the backward pass."""
        return self.summed_channels + 2 * issubclass(self.kind, Increments)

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
        if self.is_stored:
            return columns <= 8
        if self.is_packed and max(self.segments(columns), columns // 2) > 32 // self.dtype.itemsize:
            return False
        return max(2**self.column_order, columns) % self._shared(columns) == 0

    def name(self, columns: int) -> str:
        kind, shape = self.kind.__name__, f"{real_name(self.dtype)}, {columns}"
        channels = _IN_TILES if self.is_packed else self.channels
        if self.kind is GivenMatrix:
            return f"{kind}<{shape}, {flag_name(self.free_tail)}>"
        if self.is_stored:
            return f"StoredCosts<{kind}, {shape}>"
        if issubclass(self.kind, Pointwise):
            total = "double" if self.is_double else real_name(self.dtype)
            return f"Pointwise<{kind}, {shape}, {channels}, {flag_name(self.free_tail)}, {total}>"
        is_refined = flag_name(self.row_order + self.column_order > 0)
        cells = f"Refinement<{shape}, {self._shared(columns)}, {is_refined}, {self.lead}>"
        if self.kind is GivenIncrements:
            return f"{kind}<{cells}>"
        return f"{kind}<{cells}, {channels}>"

    def registers(self, columns: int) -> int:
        if self.is_packed:
            return min(MOST_TILE_ROWS * self._points(columns) * self._words, 64) + 4 * self._points(columns)
        return self._points(columns) * ((1 if self.is_stored else self.channels) + self._is_static) * self._words

    def slots(self, columns: int) -> int:
        """Issue slots for each row, roughly."""
        if self.is_stored or self.kind is GivenMatrix:
            return 4 * columns
        points, per_channel = self._points(columns), 1 if self.kind is LinearIncrements else 2
        if self.is_packed:
            # Loads count twice.
            tile_rows = min(64 // (points * self._words), MOST_TILE_ROWS)
            summing = self.channels * (points * per_channel + (2 + 2 * points / tile_rows) * self._words)
            slots = int(summing) // 2**self.row_order + 4 * points + 8
        else:
            slots = self.channels * points * per_channel + 2 * self.row_pieces
        return (slots + 6 * points * self._is_static) * self._words

    @property
    def _is_static(self) -> bool:
        return self.kind in (RbfIncrements, GivenIncrements)

    @property
    def _words(self) -> int:
        return 2 if self.is_double else self.dtype.itemsize // 4

    def _shared(self, columns: int) -> int:
        """How many neighbouring columns lie in one segment."""
        return min(2**self.column_order, columns)

    def _points(self, columns: int) -> int:
        return self.segments(columns) + self._is_static
