"""Tells an overflow from having no path. The twin of kernels/cuda/overflow.cu."""

from typing import Any

import numpy as np

from ..._core.job import Job


def mark_overflows(job: Job, values: np.ndarray) -> None:
    rule, on_matrices = job.sweep.rule, job.sweep.cost.kind.is_matrix
    tables = rule.tables
    for pair in np.flatnonzero(np.isinf(values)):
        x, y = (side.points[side.starts[pair] :][: side.lengths[pair]] for side in (job.x, job.y))
        n, m = int(job.x.lengths[pair]), int(job.y.lengths[pair])
        cost = _bound_on(x[:, :m]) if on_matrices else 4 * job.x.channels * np.square(_bound_on(x, y))
        listed = [cells.weights for cells in (tables.starts, tables.ends) if cells is not None]
        weight = _bound_on(rule.parameters, *listed, () if tables.weights is None else tables.weights[pair, :n, :m])
        if np.isinf((cost + 1) * weight * (n + m + 2)) or (not on_matrices and np.isinf(cost.astype(x.dtype))):
            values[pair] = np.nan


def _bound_on(*arrays: Any) -> np.float64:
    """A power of two above their finite values, and at least 1."""
    largest = max(float(np.max(np.abs(each), where=np.isfinite(each), initial=0.5)) for each in arrays)
    return np.ldexp(1.0, np.frexp(largest)[1])
