"""Barycenters by following a gradient, one or many at a time."""

import numpy as np

from .._core.arrays import FLOAT64, Array, running_starts, to_host
from .._core.batch import Batch
from .._core.job import Layout
from .._engine.call import Call
from .averages import Effort, members_and_shares
from .gradients import Sharing, Wanted, paired_gradients, shared_gradients
from .lbfgs import minimize
from .measure import Measure


def gradient_averages(
    call: Call, measure: Measure, start: Array, labels: np.ndarray, weights: np.ndarray, effort: Effort
) -> Array:
    engine, (count, length, channels), (sweep, divergence, _) = call.engine, start.shape, measure.loss(call)
    # Weights that add up to 1 for each label make the first step's scale, and the range of the values, the same.
    members, shares = members_and_shares(call.x, labels, weights, count)
    placeholder = Batch.stacked(start)
    if divergence:  # this moves no minimum, but `tol` is a share of the value
        own_values = to_host(call.with_itself(call.x).values(sweep, FLOAT64))
        of_series = engine.put(np.bincount(labels, shares * own_values, count))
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
        job = call._replace(x=centers, y=series, layout=Layout.PAIRED).job(sweep)
        values, gradients = shared_gradients(engine, job, sharing, call.budget)
        if is_first:  # later, a value that is not finite only means that a step was too long
            call.require_finite(job, values)
        totals, gradients = (
            engine.sum_rows(values[:, None], sharing.weights, sharing.limits)[:, 0],
            gradients.reshape(count, -1),
        )
        if not divergence:
            return totals, gradients
        own = call.with_itself(placeholder._replace(points=centers.points))._replace(checks=False)
        term = paired_gradients(own, sweep, None, Wanted())
        return totals - (term.values + of_series) / 2, gradients - (term.x + term.y).reshape(count, -1) / 2

    # A point is matched with up to (length + T) / length points of a series, each adding 2 to the curvature.
    mean_lengths = np.bincount(labels, shares * call.x.bounds, count)
    first_scale = engine.put(length / (2 * (length + mean_lengths)))
    best = minimize(objective, start.reshape(count, -1).astype(np.float64), first_scale, effort.max_iter, effort.tol)
    return best.reshape(start.shape).astype(call.dtype)
