"""The leave-one-out loss of every Sakoe-Chiba radius, without sweeping all pairs for each.

A narrower band never lowers a distance, and leaves it alone while its path still fits (Tan et al., 2018). So going
from wide to narrow, only the pairs that could be nearest, and whose path no longer fits, are swept again.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

import numpy as np

from .._core.arrays import Array, fill_by_blocks, namespace, to_host
from .._core.batch import number_points
from .._core.job import Layout
from .._core.progress import progress_bar
from .._engine.call import Call
from .entries import smallest
from .measure import Measure
from .paths import checked_paths

# Of series, from their neighbours' distances and indices.
Losses = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
_BLOCKS_AT_ONCE = 4


def losses_by_radius(call: Call, measure: Measure, k: int, losses_of: Losses, progress: bool) -> np.ndarray:
    """For the series of `call.x`, which has more than k. The last radius allows every cell."""
    count, losses = call.x.size, np.zeros(call.x.longest)
    step = max(_BLOCKS_AT_ONCE * call.engine.block_entries // count, 1)
    with progress_bar(progress, "choosing the radius", -(-count // step) * len(losses), "radius") as advance:
        for first in range(0, count, step):
            rows, radius = _Rows(call, measure, k, np.arange(first, min(first + step, count))), len(losses) - 1
            own_losses, changed = np.empty(len(rows.series)), np.arange(len(rows.series))
            while radius >= 0:
                own_losses[changed] = losses_of(rows.series[changed], *rows.neighbours(changed, radius))
                narrowest = int(rows.needed.max())
                losses[narrowest : radius + 1] += own_losses.sum()
                advance(radius + 1 - narrowest)
                radius, changed = narrowest - 1, np.flatnonzero(rows.needed == narrowest)
    return losses


class _Rows:
    """Some series against all. A total is exact down to the radius that its path needs, and a lower bound below it."""

    def __init__(self, call: Call, measure: Measure, k: int, series: np.ndarray) -> None:
        self._call, self._measure, self._k, self.series = call, measure, k, series
        xp, own = call.engine.xp, call.x.take(series)

        def block(rows: slice, columns: slice) -> Array:
            return measure.totals(call._replace(x=own.take(rows), y=call.x.take(columns), layout=Layout.ALL_PAIRS))

        entries = int(call.engine.block_work / (call.x.longest**2 * call.x.channels))
        self._totals = fill_by_blocks(xp.empty((len(series), call.x.size), call.dtype), block, entries, False)
        self._totals[xp.arange(len(series)), xp.asarray(series)] = np.inf
        self._needs = xp.full(self._totals.shape, call.x.longest - 1, np.int32)
        self.needed = np.empty(len(series), np.int64)  # for each row: the radius down to which its neighbours stand

    def neighbours(self, rows: np.ndarray, radius: int) -> tuple[np.ndarray, np.ndarray]:
        """Their distances and indices."""
        xp = self._call.engine.xp
        local = xp.asarray(rows)[:, None]
        best = smallest(self._totals[local[:, 0]], self._k)
        row, rank = xp.nonzero(self._needs[local, best] > radius)
        self._sweep(local[row, 0], best[row, rank], radius)
        may_be_nearer = self._totals[local[:, 0]] <= self._totals[local, best].max(axis=1, keepdims=True)
        row, column = xp.nonzero(may_be_nearer & (self._needs[local[:, 0]] > radius))
        self._sweep(local[row, 0], column, radius)
        best = smallest(self._totals[local[:, 0]], self._k)
        self.needed[rows] = to_host(self._needs[local, best].max(axis=1))
        return to_host(self._measure.finish(self._totals[local, best])), to_host(best)

    def _sweep(self, rows: Array, columns: Array, radius: int) -> None:
        call, measure = self._call, replace(cast(Any, self._measure), sakoe_chiba_radius=radius)
        step = max(_BLOCKS_AT_ONCE * call.engine.block_entries // (call.x.longest * call.x.channels), 1)
        for first in range(0, len(rows), step):
            row, column = rows[first : first + step], columns[first : first + step]
            x, y = call.x.take(self.series[to_host(row)]), call.x.take(to_host(column))
            job, paths, totals = checked_paths(call._replace(x=x, y=y, layout=Layout.PAIRED), measure)
            needs = _needed_radii(paths.spans, paths.rows, job.y.lengths - job.x.lengths)
            # The gaps between a path's cells can be put in an order that any radius but 0 has room for.
            needs = needs.reshape(len(row), -1).max(axis=1).clip(min(job.sweep.rule.has_gaps, radius), None)
            self._totals[row, column], self._needs[row, column] = totals, needs


def _needed_radii(spans: Array, rows: np.ndarray, gaps: Array) -> Array:
    """For each row of each pair's path. `gaps` are the columns less the rows."""
    xp, (pair, row) = namespace(spans), number_points(spans, rows)
    left, right = row - spans[:, 0] + xp.minimum(gaps, 0)[pair], spans[:, 1] - 1 - row - xp.maximum(gaps, 0)[pair]
    needs = xp.zeros((len(rows), int(rows.max())), np.int32)
    needs[pair, row] = xp.where(spans[:, 1] > 0, xp.maximum(xp.maximum(left, right), 0), 0)
    return needs
