"""Lead-lag, time and basepoint. The twins of kernels/cuda/transforms.cu."""

import numpy as np

from ..._core.batch import Batch, local_starts, number_points
from ..protocol import Transform


def transformed(batch: Batch, transform: Transform) -> Batch:
    lead_lag, end_time, basepoint = transform
    bounds, lengths = transform.lengths(batch.bounds), transform.lengths(batch.lengths)
    series, position = number_points(batch.points, bounds)
    step = np.maximum(position - basepoint, 0)

    sources = (step // 2, (step + 1) // 2) if lead_lag else (step,)
    channels = [batch.points[batch.starts[series] + source] for source in sources]
    if end_time is not None:
        time = step * end_time / np.maximum(lengths - basepoint - 1, 1)[series]
        channels.append(time.astype(batch.dtype)[:, None])
    points, starts = np.concatenate(channels, axis=1), local_starts(batch.points, bounds)
    if basepoint:
        points[starts] = 0
    return Batch.of(np.ascontiguousarray(points), starts, np.where(batch.lengths > 0, lengths, 0), bounds, batch.exact)


def pull_back(batch: Batch, transform: Transform, paths: Batch, gradient: np.ndarray) -> np.ndarray:
    (series, position), channels = number_points(gradient, batch.bounds), batch.channels
    at = paths.starts[series] + transform.basepoint + position * (1 + transform.lead_lag)
    total = gradient[at, :channels]
    if transform.lead_lag:
        # A point also leads one step before, and lags one step after.
        lagging, leading = gradient[:, :channels], gradient[:, channels : 2 * channels]
        has_next = position + 1 < batch.lengths[series]
        total += leading[at] + np.where((position > 0)[:, None], leading[np.maximum(at - 1, 0)], 0)
        total += np.where(has_next[:, None], lagging[at + has_next], 0)
    result = np.zeros(batch.points.shape, gradient.dtype)
    result[batch.starts[series] + position] = total
    return result
