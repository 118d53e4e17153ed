"""Gradients of paired jobs, including those in a series that many pairs share."""

from typing import NamedTuple

import numpy as np

from ._arrays import Array
from ._batch import Batch
from ._checks import whole_number
from ._job import DEFAULT_MEMORY_BUDGET, Engine, Job, Targets


class Sharing(NamedTuple):
    """Runs of pairs that have one series in common, on one side. Each run gets the weighted sum of its gradients."""

    side: str  # "x" or "y"
    limits: np.ndarray  # run r is the pairs from limits[r] up to limits[r + 1]
    weights: Array  # float64, one for each pair


def as_budget(memory_budget: int | None) -> int:
    return DEFAULT_MEMORY_BUDGET if memory_budget is None else whole_number(memory_budget, "memory_budget", least=1)


def require_budget(engine: Engine, job: Job, budget: int, besides: int = 0) -> int:
    """The least memory in which the job's gradients can be computed, or a refusal if that is over the budget."""
    needed = engine.least_workspace(job) + besides
    if needed > budget:
        band = "a narrower band" if job.measure.band.limits_cells else "a band"
        raise MemoryError(
            f"This gradient needs {needed:,} bytes ({needed / 2**20:,.1f} MiB) of working memory, "
            f"but memory_budget is {budget:,}. Raise memory_budget, or use {band}."
        )
    return needed


def zeros_like(engine: Engine, batch: Batch) -> Batch:
    return batch._replace(points=engine.xp.zeros_like(batch.points))


def shared_gradients(
    engine: Engine, job: Job, sharing: Sharing, budget: int, other: Batch | None = None
) -> tuple[Array, Array]:
    """Each pair's value and each run's gradient, (runs, length, d), in float64. `other` receives the other side's."""
    xp, shared = engine.xp, getattr(job, sharing.side)
    length, channels = shared.longest, shared.channels
    pair_bytes = length * channels * shared.dtype.itemsize
    spare = budget - require_budget(engine, job, budget, pair_bytes)
    chunk = 1 + spare // 4 // pair_bytes

    values, sums = xp.empty(job.pair_count), xp.zeros((len(sharing.limits) - 1, length * channels))
    for first in range(0, job.pair_count, chunk):
        count = min(chunk, job.pair_count - first)
        pairs = slice(first, first + count)
        part = job._replace(x=job.x.take(pairs), y=job.y.take(pairs))
        each = getattr(part, sharing.side)._replace(
            points=xp.zeros((count * length, channels), shared.dtype),
            starts=xp.arange(0, count * length, length, dtype=np.int64),
        )
        rest = None if other is None else other.take(pairs)
        targets = Targets(each, rest) if sharing.side == "x" else Targets(rest, each)
        values[pairs] = engine.gradients(part, targets, budget - count * pair_bytes)
        limits = np.clip(sharing.limits - first, 0, count)
        sums += engine.sum_rows(each.points.reshape(count, -1), sharing.weights[pairs], limits)
    return values, sums.reshape(-1, length, channels)
