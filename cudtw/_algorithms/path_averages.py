"""Barycenters by averaging along best paths, as in DBA, for many at a time."""

import numpy as np

from .._core.arrays import Array, running_starts, to_host
from .._core.batch import Batch, number_points
from .._core.job import Job, Layout
from .._engine.call import Call, require_budget
from .._engine.protocol import Engine
from .averages import Effort, members_and_shares
from .measure import Measure
from .paths import Paths, best_paths, tracing

_BYTES_FOR_A_POINT, _BYTES_FOR_A_VALUE = 64, 16  # of the indices and the sums of one pair


def path_averages(
    call: Call, measure: Measure, start: Array, labels: np.ndarray, weights: np.ndarray, effort: Effort
) -> Array:
    count, length, channels = start.shape
    if not measure.splits_channels:
        return _averages(call, measure, start, labels, weights, effort)
    # Each channel of each barycenter is a problem of its own.
    apart, labels = call.mapped(Batch.by_channel), (labels[:, None] * channels + np.arange(channels)).ravel()
    result = _averages(
        apart, measure, start.transpose(0, 2, 1).reshape(-1, length, 1), labels, weights.repeat(channels), effort
    )
    return call.engine.xp.ascontiguousarray(result.reshape(count, channels, length).transpose(0, 2, 1))


def _averages(
    call: Call, measure: Measure, centers: Array, labels: np.ndarray, weights: np.ndarray, effort: Effort
) -> Array:
    xp, count, previous = call.engine.xp, len(centers), centers
    members, shares = members_and_shares(call.x, labels, weights, count)
    objectives, running = np.full(count, np.inf), np.ones(count, bool)
    # Where a step can do harm, one more sweep judges the last.
    for step in range(effort.max_iter + measure.means_can_hurt):
        if len(chosen := members[running[labels[members]]]) == 0:
            break
        pairs = call._replace(
            x=Batch.stacked(centers).take(labels[chosen]), y=call.x.take(chosen), layout=Layout.PAIRED
        )
        limits = running_starts(np.bincount(labels[chosen], minlength=count))
        totals, sums, counts = _matched(pairs, measure, call.engine.put(shares[chosen]), limits)
        # A point that no path takes stays where it is.
        counts = counts[:, :, None]
        means = xp.where(counts > 0, sums.reshape(centers.shape) / counts, centers).astype(call.dtype)
        before, objectives = objectives, to_host(totals)[:, 0]
        has_hurt = running & (objectives > before)
        running &= before - objectives > effort.tol * objectives
        if measure.means_can_hurt:
            kept = xp.where(xp.asarray(has_hurt)[:, None, None], previous, centers)
            means = xp.where(xp.asarray(running & (step < effort.max_iter))[:, None, None], means, kept)
        previous, centers = centers, means
    return centers


def _matched(pairs: Call, measure: Measure, shares: Array, limits: np.ndarray) -> list[Array]:
    """Weighted sums for each barycenter: of the totals, of each point's matches, and of their count."""
    job = pairs.job(measure.sweep(pairs.dtype))
    engine, length = pairs.engine, job.x.longest
    pair_bytes = (length + job.y.longest) * (_BYTES_FOR_A_POINT + _BYTES_FOR_A_VALUE * job.x.channels)
    chunk = 1 + (pairs.budget - require_budget(engine, tracing(job), pairs.budget, pair_bytes)) // 2 // pair_bytes
    sums, totals = [0, 0, 0], engine.xp.empty(job.pair_count)
    for first in range(0, job.pair_count, chunk):
        own = slice(first, first + chunk)
        part = job._replace(x=job.x.take(own), y=job.y.take(own))
        paths = best_paths(engine, part, pairs.budget - part.pair_count * pair_bytes)
        totals[own], terms = paths.totals, (paths.totals, *_sums_by_row(engine, measure, part, paths))
        own_limits = np.clip(limits - first, 0, part.pair_count)
        for place, term in enumerate(terms):
            sums[place] += engine.sum_rows(term.reshape(part.pair_count, -1), shares[own], own_limits)
    pairs.require_finite(job, totals)
    return sums


def _sums_by_row(engine: Engine, measure: Measure, job: Job, paths: Paths) -> tuple[Array, Array]:
    """Of the points that each row is matched with, and of their weights."""
    xp, (firsts, counts) = engine.xp, paths.matches_of_rows(job.y)
    if measure.cell_weights is None:
        return engine.sum_runs(job.y.points, firsts, counts), counts.astype(np.float64)
    cells, limits = paths.all_cells()
    pair, _ = number_points(cells, np.diff(limits))
    weights = measure.cell_weights(cells, xp.maximum(job.x.lengths, job.y.lengths)[pair])[:, None]
    points, firsts = weights * job.y.points[job.y.starts[pair] + cells[:, 1]], xp.cumsum(counts) - counts
    return engine.sum_runs(points, firsts, counts), engine.sum_runs(weights, firsts, counts)
