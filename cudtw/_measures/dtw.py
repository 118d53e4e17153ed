"""DTW with all its options, on an open call."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._algorithms.pairwise.blocks import Pairwise, Symmetry
from .._core.arrays import FLOAT64, Array, fill_by_blocks
from .._core.band import as_band
from .._core.batch import Batch
from .._core.checks import flag, is_sequence, whole_number
from .._core.job import HardMin, Job, Layout, Measure, NegativeDot, Output, Slack, SquaredEuclidean
from .._core.limits import MAX_LENGTH
from .._engine.call import Call
from .._engine.protocol import Engine
from .costs import as_cost

SlackOption = int | tuple[int, int, int, int]
_ENDS_FOR_AN_ENTRY = 4  # of a block: so many totals are held at a time
_BYTES_FOR_AN_END = 32  # with its temporaries


class Warping(NamedTuple):
    measure: Measure
    by_channel: bool
    is_rooted: bool

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> "Warping":
        """From those options of `dtw` that a function or an estimator has."""
        source, features = as_cost(arguments["cost"])
        band = as_band(arguments.get("sakoe_chiba_radius"), arguments.get("itakura_max_slope"))
        slack = _as_slack(arguments.get("slack", 0))
        if band.slope > 0 and any(slack):
            raise ValueError("slack cannot go with itakura_max_slope, which pins both ends. Use sakoe_chiba_radius.")
        return cls(
            Measure(HardMin(), source, band, features, slack=slack),
            flag(arguments.get("independent_channels", False), "independent_channels"),
            not flag(arguments.get("squared", False), "squared") and isinstance(source, SquaredEuclidean),
        )

    @property
    def has_negative_costs(self) -> bool:
        return isinstance(self.measure.cost, NegativeDot) and self.measure.features is None

    @property
    def pairwise(self) -> Pairwise:
        opening = None if self.by_channel or any(self.measure.slack) else self.measure
        return Pairwise(self.distances, Symmetry.of(self.measure.is_symmetric), self.measure.band, opening=opening)

    def require_distances(self, subject: str) -> None:
        if self.has_negative_costs:
            raise ValueError(f'{subject} needs distances that are not negative, which cost="neg_dot" does not give.')

    def distances(self, call: Call) -> Array:
        return self.rooted(self.totals(call))

    def rooted(self, totals: Array) -> Array:
        return np.sqrt(totals) if self.is_rooted else totals

    def totals(self, call: Call) -> Array:
        """The least sums of costs."""
        job, channels = call.job(self.measure), call.x.channels
        if not self.by_channel or channels == 1:
            totals = _least_totals(call.engine, job, call.budget)
        elif job.layout is Layout.PAIRED:
            totals = _least_totals(call.engine, self.paired_job(call), call.budget).reshape(-1, channels).sum(axis=1)
        else:
            apart, totals = _channels_apart(call), 0
            for channel in range(channels):
                one = apart.mapped(partial(_every, channels, channel))
                totals += _least_totals(call.engine, one.job(self.measure), call.budget)
        call.require_finite(job, totals)
        return totals

    def paired_job(self, call: Call) -> Job:
        """With a pair for each channel of each pair, if the channels are warped on their own."""
        job = call.job(self.measure)
        return _channels_apart(call.paired_up()).job(self.measure) if self.by_channel else job


def describe_dtw(arguments: Mapping[str, Any], dtype: np.dtype) -> Pairwise:
    return Warping.of(arguments).pairwise


def _as_slack(slack: Any) -> Slack:
    if is_sequence(slack) and len(slack) != len(Slack._fields):
        raise ValueError(f"slack must be one whole number, or four: {', '.join(Slack._fields)}. It is {slack!r}.")
    each = slack if is_sequence(slack) else [slack] * len(Slack._fields)
    return Slack(*(min(whole_number(points, "slack", least=0), MAX_LENGTH) for points in each))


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
        yield pairs, part, engine.values(part, FLOAT64, budget)


def _reporting_ends(job: Job) -> Job:
    return job._replace(measure=job.measure._replace(output=Output.ENDS))


def _least_totals(engine: Engine, job: Job, budget: int) -> Array:
    if not any(job.reach):
        return engine.values(job, job.x.dtype, budget)
    totals, job = engine.xp.empty(job.shape, job.x.dtype), _reporting_ends(job)
    if job.layout is not Layout.PAIRED:
        block = partial(_least_in_block, engine, job, budget)
        return fill_by_blocks(totals, block, pairs_at_once(engine, job, budget), job.layout is Layout.TRIANGLE)
    for pairs, _, ends in ends_of_pairs(engine, job, budget):
        totals[pairs] = ends.min(axis=-1)
    return totals


def _least_in_block(engine: Engine, job: Job, budget: int, rows: slice, columns: slice) -> Array:
    layout = job.layout if rows == columns else Layout.ALL_PAIRS
    least = engine.values(Job(job.measure, job.x.take(rows), job.y.take(columns), layout), FLOAT64, budget).min(axis=-1)
    return engine.xp.minimum(least, least.T) if layout is Layout.TRIANGLE else least
