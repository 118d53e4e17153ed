"""Splits a job into blocks of like lengths, because a SIMD batch sweeps its longest x against its longest y."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._core.arrays import running_starts
from ..._core.batch import Batch
from ..._core.job import Job, Layout, Selection

_SHORTEST_CLASS = 31  # lengths up to here are not worth keeping apart


class Block(NamedTuple):
    job: Job  # sorted, longest first
    x_series: np.ndarray  # where its series are in the whole job
    y_series: np.ndarray
    selected: np.ndarray | None = None  # the numbers of its pairs that are swept, if not all are

    def pairs(self, first: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """The series, in the whole job, of a run of this block's pairs."""
        rows = columns = np.arange(first, stop) if self.selected is None else self.selected[first:stop]
        if self.job.layout is Layout.ALL_PAIRS:
            rows, columns = np.divmod(rows, self.job.y.size)
        elif self.job.layout is Layout.TRIANGLE:
            row_starts = running_starts(np.arange(1, self.job.x.size + 1))
            rows = np.searchsorted(row_starts, columns, side="right") - 1
            columns = columns - row_starts[rows]
        return self.x_series[rows], self.y_series[columns]


def blocks(job: Job) -> Iterator[Block]:
    """Within a block, the lengths on each side differ by less than a factor of two."""
    for block in _whole_blocks(job):
        if job.selection is None:
            yield block
            continue
        in_x, in_y = block.pairs(0, block.job.pair_count)
        mask = job.selection.mask[in_x if job.layout is Layout.PAIRED else (in_x, in_y)]
        if len(selected := np.flatnonzero(mask)) > 0:
            yield block._replace(job=block.job._replace(selection=Selection(mask, len(selected))), selected=selected)


def _whole_blocks(job: Job) -> Iterator[Block]:
    if job.layout is Layout.PAIRED:
        for pairs in _classes(job.x, job.y):
            yield _block(job, pairs, pairs, Layout.PAIRED)
        return
    y_classes = _classes(job.y)
    for row, x_series in enumerate(_classes(job.x)):
        for y_series in y_classes[:row] if job.layout is Layout.TRIANGLE else y_classes:
            yield _block(job, x_series, y_series, Layout.ALL_PAIRS)
        if job.layout is Layout.TRIANGLE:
            yield _block(job, x_series, x_series, Layout.TRIANGLE)


def _block(job: Job, x_series: np.ndarray, y_series: np.ndarray, layout: Layout) -> Block:
    return Block(Job(job.sweep, job.x.take(x_series), job.y.take(y_series), layout), x_series, y_series)


def _classes(*batches: Batch) -> list[np.ndarray]:
    """The positions at which each of the batches has lengths of one octave."""
    lengths = np.stack([batch.bounds for batch in batches])
    octaves = np.frexp(np.maximum(lengths, _SHORTEST_CLASS))[1]
    order = np.lexsort(-np.concatenate([lengths, octaves]))
    changes = np.flatnonzero(np.diff(octaves[:, order]).any(axis=0)) + 1
    return np.split(order, changes) if len(order) > 0 else []
