"""The twin of `path_sizes` in kernels/cuda/batches.cu."""

import numpy as np

from ..._core.arrays import running_starts
from ..._core.batch import Batch, number_points
from ..protocol import PathSizes

_BLOCK_VALUES = 2**17


def path_sizes(batch: Batch) -> np.ndarray:
    sizes = np.empty((len(PathSizes._fields), batch.size))
    count = max(_BLOCK_VALUES // (batch.longest * batch.channels), 1)
    for first in range(0, batch.size, count):
        block = slice(first, first + count)
        sizes[:, block] = _sizes(batch.points, batch.starts[block], np.maximum(batch.lengths[block], 1))
    return sizes


def _sizes(table: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> PathSizes:
    (series, position), bounds = number_points(table, lengths), running_starts(lengths)
    first = starts[series]
    points = table.take(first + position, axis=0)

    def distances(others: np.ndarray) -> np.ndarray:
        changes = points - table.take(others, axis=0)
        return np.sqrt(np.einsum("pc,pc->p", changes, changes, dtype=np.float64))

    steps, from_first = distances(first + np.maximum(position - 1, 0)), distances(first)
    detours = from_first + distances(first + lengths[series] - 1)
    # Complex numbers compare by their real parts first, so the running maximum starts again with each series.
    tagged = series.astype(complex)
    tagged.imag = from_first
    retreats = np.fmax.accumulate(tagged).imag - from_first
    step, reach, detour, retreat = (
        np.maximum.reduceat(each, bounds[:-1]) for each in (steps, from_first, detours, retreats)
    )
    chord = from_first[bounds[1:] - 1]
    return PathSizes(step, reach, (detour + chord) / 2 + retreat, chord, np.add.reduceat(steps, bounds[:-1]))
