"""Each series' nearest neighbours, as a running top k over the blocks, or all those within a radius."""

import numpy as np

from .._core.arrays import Array, running_starts, to_host
from .._engine.protocol import Engine
from .entries import in_rows, smallest
from .measure import Measure
from .pairwise.blocks import Blocks, Pairs
from .pruning import Pruner


class Nearest:
    """The k nearest so far, on an active engine. A row meets its columns in their order, so a tie goes to the first."""

    def __init__(self, engine: Engine, measure: Measure, count: int, k: int, dtype: np.dtype) -> None:
        self.distances, self.indices = (
            engine.xp.full((count, k), np.inf, dtype),
            engine.xp.full((count, k), -1, np.int64),
        )
        self.ceilings: Array = None  # for each row, if nothing beyond that need be found
        self._xp, self._k, self._pruner = engine.xp, k, Pruner(measure, k)

    def take(self, block: Pairs, closed: Array) -> None:
        is_mutual = block.has_mirror or block.call.y is block.call.x
        limits = self._limits(block.rows), self._limits(block.columns) if is_mutual else None
        if (values := self._pruner.values(block.call, *limits, closed)) is not None:
            self._merge(block.rows, block.columns.start, values)
            if block.has_mirror:
                self._merge(block.columns, block.rows.start, values.T)

    def _limits(self, rows: slice) -> Array:
        found = self.distances[rows, -1]
        return found if self.ceilings is None else self._xp.minimum(found, self.ceilings[rows])

    def _merge(self, rows: slice, first_column: int, values: Array) -> None:
        xp, k = self._xp, self._k
        joined = xp.empty((len(values), k + values.shape[1]), values.dtype)  # by rows, even for a mirror image
        joined[:, :k], joined[:, k:] = self.distances[rows], values
        best = smallest(joined, k)
        earlier = in_rows(self.indices[rows], xp.minimum(best, k - 1))
        self.indices[rows] = xp.where(best < k, earlier, best - k + first_column)
        self.distances[rows] = in_rows(joined, best)


def nearest(blocks: Blocks, k: int, progress: bool) -> tuple[Array, Array]:
    """Distances and indices, (rows, k), on the engine. In one collection, a series is not its own neighbour."""
    with blocks.engine.activated():
        found = Nearest(blocks.engine, blocks.measure, blocks.shape[0], k, blocks.caller.dtype)
    blocks.visit(lambda block: found.take(block, _itself(blocks, block)), progress, "neighbours")
    return found.distances, found.indices


def within(blocks: Blocks, radius: float, progress: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """On the host: the distances up to the radius, their columns, and where each row's begin. Each row is sorted."""
    xp, dtype, pruner = blocks.engine.xp, blocks.caller.dtype, Pruner(blocks.measure, None)
    found = [(np.empty(0, np.int64), np.empty(0, dtype), np.empty(0, np.int64))]

    def take(block: Pairs) -> None:
        closed = _itself(blocks, block)
        if (values := pruner.values(block.call, xp.full(block.call.x.size, radius), None, closed)) is None:
            return
        places = xp.nonzero(values.astype(np.float64, copy=False) <= min(radius, np.finfo(np.float64).max))
        rows, columns = to_host(places[0]) + block.rows.start, to_host(places[1]) + block.columns.start
        distances = to_host(values[places]).astype(dtype, copy=False)
        found.extend([(columns, distances, rows), (rows, distances, columns)][: 1 + block.has_mirror])

    blocks.visit(take, progress, "neighbours")
    columns, distances, rows = keys = [np.concatenate(each) for each in zip(*found, strict=True)]
    order = np.lexsort(keys)
    return distances[order], columns[order], running_starts(np.bincount(rows, minlength=blocks.shape[0]))


def _itself(blocks: Blocks, block: Pairs) -> Array:
    """Marks each series against itself, if the block has any such pair."""
    is_diagonal = blocks.caller.x is blocks.caller.y and block.rows == block.columns
    return blocks.engine.xp.eye(block.call.x.size, dtype=bool) if is_diagonal else None
