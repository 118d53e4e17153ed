"""The least sums of costs, with open ends and with each channel on its own."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from .._core.arrays import FLOAT64, Array, fill_by_blocks, namespace
from .._core.batch import Batch
from .._core.job import Job, Layout, Sweep
from .._core.rule import Output
from .._engine.call import Call
from .._engine.protocol import Engine
from .divisors import divisors

_ENDS_FOR_AN_ENTRY = 4  # of a block: so many totals are held at a time
_BYTES_FOR_AN_END = 32  # with its temporaries


def least_totals(call: Call, sweep: Sweep, by_channel: bool) -> Array:
    job, channels = call.job(sweep), call.x.channels
    if not by_channel or channels == 1:
        totals = _least_totals(call.engine, job, call.budget)
    elif job.layout is Layout.PAIRED:
        by_pair = _channels_apart(call.paired_up()).job(sweep)
        totals = _least_totals(call.engine, by_pair, call.budget).reshape(-1, channels).sum(axis=1)
    else:
        apart, totals = _channels_apart(call), 0
        for channel in range(channels):
            totals += _least_totals(
                call.engine, apart.mapped(partial(_every, channels, channel)).job(sweep), call.budget
            )
    call.require_finite(job, totals)
    return totals


def paired_job(call: Call, sweep: Sweep, by_channel: bool) -> Job:
    """With a pair for each channel of each pair, if the channels are warped on their own."""
    job = call.job(sweep)
    return _channels_apart(call.paired_up()).job(sweep) if by_channel else job


def _channels_apart(call: Call) -> Call:
    """Unchecked, because its errors would count channels as series."""
    return call.mapped(lambda batch: batch.by_channel())._replace(checks=False)


def _every(step: int, first: int, batch: Batch) -> Batch:
    return batch.take(np.arange(first, batch.size, step))


def pairs_at_once(engine: Engine, job: Job, budget: int) -> int:
    """Whose ends are reported."""
    return max(min(_ENDS_FOR_AN_ENTRY * engine.block_entries, budget // _BYTES_FOR_AN_END) // math.prod(job.parts), 1)


def ends_of_pairs(engine: Engine, job: Job, budget: int) -> Iterator[tuple[slice, Job, Array]]:
    """Runs of a paired job's pairs, each with its own job and its `Output.ENDS`."""
    job = _reporting_ends(job)
    for first in range(0, job.pair_count, step := pairs_at_once(engine, job, budget)):
        pairs = slice(first, first + step)
        part = job._replace(x=job.x.take(pairs), y=job.y.take(pairs))
        yield pairs, part, divided_totals(part, engine.values(part, FLOAT64, budget))


def divided_totals(job: Job, totals: Array) -> Array:
    """In place, as its sweep says. Each of its ends counts the points up to its own cell."""
    if job.sweep.divide_by is None:
        return totals
    n, m = job.x.lengths if job.layout is Layout.PAIRED else job.x.lengths[:, None], job.y.lengths
    if job.sweep.output is Output.ENDS:
        xp, offsets = namespace(totals), np.append(np.arange(-job.reach[1], job.reach[0] + 1), 0)
        n, m = n[..., None] - xp.asarray(np.maximum(offsets, 0)), m[..., None] + xp.asarray(np.minimum(offsets, 0))
    totals /= divisors(job.sweep.divide_by, n, m)
    return totals


def _reporting_ends(job: Job) -> Job:
    return job._replace(sweep=job.sweep._replace(output=Output.ENDS))


def _least_totals(engine: Engine, job: Job, budget: int) -> Array:
    if not any(job.reach):
        return divided_totals(job, engine.values(job, job.x.dtype, budget))
    totals, job = engine.xp.empty(job.shape, job.x.dtype), _reporting_ends(job)
    if job.layout is not Layout.PAIRED:
        block = partial(_least_in_block, engine, job, budget)
        return fill_by_blocks(totals, block, pairs_at_once(engine, job, budget), job.layout is Layout.TRIANGLE)
    for pairs, _, ends in ends_of_pairs(engine, job, budget):
        totals[pairs] = ends.min(axis=-1)
    return totals


def _least_in_block(engine: Engine, job: Job, budget: int, rows: slice, columns: slice) -> Array:
    layout = job.layout if rows == columns else Layout.ALL_PAIRS
    part = Job(job.sweep, job.x.take(rows), job.y.take(columns), layout)
    least = divided_totals(part, engine.values(part, FLOAT64, budget)).min(axis=-1)
    return engine.xp.minimum(least, least.T) if layout is Layout.TRIANGLE else least
