"""Soft-DTW barycenters, one or many at a time."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Array, running_starts
from .._core.batch import Batch
from .._core.job import Layout, Measure
from .._engine.call import Call
from .._measures.soft_dtw import soft_measure
from .averages import Effort, members_and_shares
from .divergence import resolution
from .gradients import Sharing, shared_gradients
from .lbfgs import minimize

_SAMPLE_SIZE = 8


class SoftAveraging(NamedTuple):
    measure: Measure

    @classmethod
    def of(cls, options: Mapping[str, Any], dtype: np.dtype) -> "SoftAveraging":
        band = options["sakoe_chiba_radius"], options["itakura_max_slope"]
        return cls(soft_measure(options["gamma"], dtype, options["cost"], *band))

    def costs(self, call: Call) -> Array:
        return call.values(self.measure)

    def own_costs(self, call: Call, series: Batch) -> Array:
        return call.with_itself(series).values(self.measure)

    def resolution(self, call: Call, weights: np.ndarray) -> float:
        if len(counted := np.flatnonzero(weights)) < 2:
            return 1.0
        sample = call.x.take(counted[np.linspace(0, len(counted) - 1, min(len(counted), _SAMPLE_SIZE)).astype(int)])
        # At one length, any band leaves them a path.
        return resolution(call, self.measure, Batch.stacked(sample.resampled(int(np.median(sample.bounds)))))

    def averages(self, call: Call, start: Array, labels: np.ndarray, weights: np.ndarray, effort: Effort) -> Array:
        return _barycenters(call, self.measure, start, labels, weights, effort)


def _barycenters(
    call: Call, measure: Measure, start: Array, labels: np.ndarray, weights: np.ndarray, effort: Effort
) -> Array:
    engine, (count, length, channels) = call.engine, start.shape
    # Weights that add up to 1 for each label make the first step's scale, and the range of the values, the same.
    members, shares = members_and_shares(call.x, labels, weights, count)
    placeholder = Batch.stacked(start)
    selections: dict[bytes, tuple[Batch, Batch, Sharing]] = {}

    def select(running: np.ndarray) -> tuple[Batch, Batch, Sharing]:
        chosen = members[running[labels[members]]]
        limits = running_starts(np.bincount(labels[chosen], minlength=count))
        return placeholder.take(labels[chosen]), call.x.take(chosen), Sharing(limits, engine.put(shares[chosen]))

    def objective(points: Array, running: np.ndarray) -> tuple[Array, Array]:
        is_first = not selections
        if running.tobytes() not in selections:
            selections.clear()
            selections[running.tobytes()] = select(running)
        centers, series, sharing = selections[running.tobytes()]
        centers = centers._replace(points=points.astype(call.dtype).reshape(-1, channels))
        job = call._replace(x=centers, y=series, layout=Layout.PAIRED).job(measure)
        values, gradients = shared_gradients(engine, job, sharing, call.budget)
        if is_first:  # later, a value that is not finite only means that a step was too long
            call.require_finite(job, values)
        return engine.sum_rows(values[:, None], sharing.weights, sharing.limits)[:, 0], gradients.reshape(count, -1)

    # A point is matched with up to (length + T) / length points of a series, each adding 2 to the curvature.
    mean_lengths = np.bincount(labels, shares * call.x.bounds, count)
    first_scale = engine.put(length / (2 * (length + mean_lengths)))
    best = minimize(objective, start.reshape(count, -1).astype(np.float64), first_scale, effort.max_iter, effort.tol)
    return best.reshape(start.shape).astype(call.dtype)
