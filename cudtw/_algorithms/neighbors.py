"""Each series' nearest neighbours, as a running top k over the blocks, or all those within a radius."""

import numpy as np

from .._core.arrays import Array, namespace, running_starts, to_host
from .pairwise.blocks import Block, Blocks

_MOST_PASSES = 8  # beyond these, a sort is faster


def smallest(values: Array, k: int) -> Array:
    """The columns of each row's k least values, least first, with a tie going to the first."""
    xp = namespace(values)
    if k > _MOST_PASSES:
        return xp.argsort(values, axis=1, kind="stable")[:, :k]
    # Only a column that is taken may be infinite, or it could be taken again.
    rows, left, chosen = xp.arange(len(values)), xp.minimum(values, np.finfo(values.dtype).max), []
    for _ in range(k):
        chosen.append(left.argmin(axis=1))
        left[rows, chosen[-1]] = np.inf
    return xp.stack(chosen, axis=1)


def nearest(blocks: Blocks, k: int, progress: bool) -> tuple[Array, Array]:
    """Distances and indices, (rows, k), on the engine. In one collection, a series is not its own neighbour."""
    xp, is_square = blocks.engine.xp, blocks.caller.x is blocks.caller.y
    with blocks.engine.activated():
        distances = xp.full((blocks.shape[0], k), np.inf, blocks.caller.dtype)
        indices = xp.zeros(distances.shape, np.int64)

    def merge(rows: slice, first_column: int, values: Array) -> None:
        # A row meets its columns in their order, so what it has comes first.
        joined = xp.concatenate([distances[rows], values], axis=1)
        best = smallest(joined, k)
        earlier = xp.take_along_axis(indices[rows], xp.minimum(best, k - 1), axis=1)
        indices[rows] = xp.where(best < k, earlier, best - k + first_column)
        distances[rows] = xp.take_along_axis(joined, best, axis=1)

    def take(block: Block) -> None:
        if is_square and block.rows == block.columns:
            xp.fill_diagonal(block.values, np.inf)
        merge(block.rows, block.columns.start, block.values)
        if block.has_mirror:
            merge(block.columns, block.rows.start, block.values.T)

    blocks.run(take, progress, "neighbours")
    return distances, indices


def within(blocks: Blocks, radius: float, progress: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """On the host: the distances up to the radius, their columns, and where each row's begin. Each row is sorted."""
    xp, is_square, found = blocks.engine.xp, blocks.caller.x is blocks.caller.y, []

    def take(block: Block) -> None:
        is_near = block.values.astype(np.float64, copy=False) <= radius
        if is_square and block.rows == block.columns:
            xp.fill_diagonal(is_near, False)
        places = xp.nonzero(is_near)
        rows, columns = to_host(places[0]) + block.rows.start, to_host(places[1]) + block.columns.start
        distances = to_host(block.values[places]).astype(blocks.caller.dtype, copy=False)
        found.extend([(columns, distances, rows), (rows, distances, columns)][: 1 + block.has_mirror])

    blocks.run(take, progress, "neighbours")
    columns, distances, rows = keys = [np.concatenate(each) for each in zip(*found, strict=True)]
    order = np.lexsort(keys)
    return distances[order], columns[order], running_starts(np.bincount(rows, minlength=blocks.shape[0]))
