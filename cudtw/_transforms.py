"""Transforms that make more of a path visible to its signature."""

from typing import NamedTuple

import numpy as np

from ._arrays import Array, namespace, running_starts
from ._batch import Batch, number_points
from ._checks import flag, real_number


class Transform(NamedTuple):
    """Lead-lag, then a time channel, then a basepoint."""

    lead_lag: bool
    end_time: float | None  # None for no time channel
    basepoint: bool

    def apply(self, batch: Batch) -> Batch:
        if not (self.lead_lag or self.basepoint) and self.end_time is None:
            return batch
        xp = namespace(batch.points)
        bounds = self._timed_points(batch.bounds) + self.basepoint
        series, position = number_points(batch.points, bounds)
        step = xp.maximum(position - self.basepoint, 0)

        sources = (step // 2, (step + 1) // 2) if self.lead_lag else (step,)
        channels = [batch.points[batch.starts[series] + source] for source in sources]
        timed = self._timed_points(batch.lengths)
        if self.end_time is not None:
            time = step * self.end_time / xp.maximum(timed - 1, 1)[series]
            channels.append(time.astype(batch.dtype)[:, None])
        points = xp.concatenate(channels, axis=1)
        starts = xp.asarray(running_starts(bounds)[:-1])
        if self.basepoint:
            points[starts] = 0
        lengths = xp.where(batch.lengths > 0, timed + self.basepoint, 0)
        return Batch.of(xp.ascontiguousarray(points), starts, lengths, bounds, batch.exact)

    def _timed_points(self, lengths: Array | np.ndarray) -> Array:
        return 2 * lengths - 1 if self.lead_lag else lengths


def as_transform(lead_lag: bool, add_time: bool, end_time: float, basepoint: bool) -> Transform:
    end = real_number(end_time, "end_time")
    return Transform(
        flag(lead_lag, "lead_lag"), end if flag(add_time, "add_time") else None, flag(basepoint, "basepoint")
    )
