"""Transforms that make more of a path visible to its signature."""

from typing import NamedTuple

import numpy as np

from .._arrays import Array, namespace
from .._batch import Batch, local_starts, number_points
from .._checks import flag, real_number


class Transform(NamedTuple):
    """Lead-lag, then a time channel, then a basepoint."""

    lead_lag: bool
    end_time: float | None  # None for no time channel
    basepoint: bool

    @property
    def is_identity(self) -> bool:
        return not (self.lead_lag or self.basepoint) and self.end_time is None

    def apply(self, batch: Batch) -> Batch:
        if self.is_identity:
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
        starts = local_starts(points, bounds)
        if self.basepoint:
            points[starts] = 0
        lengths = xp.where(batch.lengths > 0, timed + self.basepoint, 0)
        return Batch.of(xp.ascontiguousarray(points), starts, lengths, bounds, batch.exact)

    def pull_back(self, batch: Batch, transformed: Batch, gradient: Array) -> Array:
        """From a gradient in the transformed points to one in the batch's own, whose series must not overlap."""
        if self.is_identity:
            return gradient
        xp, channels = namespace(gradient), batch.channels
        series, position = number_points(gradient, batch.bounds)
        at = transformed.starts[series] + self.basepoint + position * (1 + self.lead_lag)
        total = gradient[at, :channels]
        if self.lead_lag:
            # A point also leads one step before, and lags one step after.
            lagging, leading = gradient[:, :channels], gradient[:, channels : 2 * channels]
            has_next = position + 1 < batch.lengths[series]
            total += leading[at] + xp.where((position > 0)[:, None], leading[xp.maximum(at - 1, 0)], 0)
            total += xp.where(has_next[:, None], lagging[at + has_next], 0)
        result = xp.zeros(batch.points.shape, gradient.dtype)
        result[batch.starts[series] + position] = total
        return result

    def _timed_points(self, lengths: Array | np.ndarray) -> Array:
        return 2 * lengths - 1 if self.lead_lag else lengths


UNTRANSFORMED = Transform(False, None, False)


def as_transform(lead_lag: bool, add_time: bool, end_time: float, basepoint: bool) -> Transform:
    end = real_number(end_time, "end_time")
    return Transform(
        flag(lead_lag, "lead_lag"), end if flag(add_time, "add_time") else None, flag(basepoint, "basepoint")
    )
