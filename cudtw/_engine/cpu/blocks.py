"""Splits a job into blocks of like lengths, because a SIMD batch sweeps its longest x against its longest y."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._core.batch import Batch
from ..._core.job import Job, Layout, Selection

_SHORTEST_CLASS = 31  # lengths up to here are not worth keeping apart


class Block(NamedTuple):
    job: Job  # sorted, longest first
    x_series: np.ndarray | None = None  # where its series are in the whole job, unless it is that
    y_series: np.ndarray | None = None
    selected: np.ndarray | None = None  # the numbers of its pairs that are swept, if not all are

    def of_pairs(self, entries: np.ndarray) -> np.ndarray:
        """From an array in the whole job's shape, in the order of the block's pairs."""
        if self.job.layout is Layout.PAIRED:
            return entries if self.x_series is None else entries[self.x_series]
        if self.x_series is not None and self.y_series is not None:
            entries = entries[np.ix_(self.x_series, self.y_series)]
        return entries[np.tri(len(entries), dtype=bool)] if self.job.layout is Layout.TRIANGLE else entries.ravel()


def blocks(job: Job) -> Iterator[Block]:
    """Within a block, the lengths on each side differ by less than a factor of two."""
    for block in _whole_blocks(job):
        if job.selection is None:
            yield block
            continue
        mask = block.of_pairs(job.selection.mask)
        if len(selected := np.flatnonzero(mask)) > 0:
            yield block._replace(job=block.job._replace(selection=Selection(mask, len(selected))), selected=selected)


def _whole_blocks(job: Job) -> Iterator[Block]:
    if job.layout_pairs > 0 and job.x.shortest == job.x.longest and job.y.shortest == job.y.longest:
        yield Block(job if job.selection is None else job._replace(selection=None))
        return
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
