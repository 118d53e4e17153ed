"""Averages under any measure, on their own and inside k-means."""

from typing import Any

import numpy as np

from .._core.arrays import FLOAT64, Array, Series, to_host
from .._core.batch import Batch
from .._core.checks import real_number, whole_number
from .._core.job import Layout
from .._engine.call import Call
from .._input.calls import Options, read_pairs, validated
from .._input.per_series import read_weights
from .._input.series import matched_to, read_single
from .averages import Effort, initial_barycenters, stated_or_median_length
from .divergence import resolution
from .gradient_averages import gradient_averages
from .measure import Measure
from .path_averages import path_averages

_LEAST_RESOLUTION = 1e-6
_SAMPLE_SIZE = 8
_MEDOIDS = "Use DTWKMedoids, which takes any metric and cost."


def require_average(measure: Measure, dtype: np.dtype) -> None:
    measure.sweep(dtype)
    for name in ("divide_by", "steps"):
        if getattr(measure, name, None) is not None:
            raise ValueError(f"{name} has no average. Leave it out, or use DTWKMedoids.")
    if not measure.has_average:
        raise ValueError(f"metric={measure.name!r} has no average, and so no barycenter or k-means. {_MEDOIDS}")
    if (cost := getattr(measure, "cost", None)) != "sqeuclidean":
        named = repr(cost) if isinstance(cost, str) else "a Cost"
        raise ValueError(f"cost must be 'sqeuclidean' for an average, not {named}. {_MEDOIDS}")


def averages(
    call: Call, measure: Measure, start: Array, labels: np.ndarray, weights: np.ndarray, effort: Effort
) -> Array:
    """Moves each `start[k]` to a barycenter of the series of `call.x` that have label k. One sweep serves all."""
    return (gradient_averages if measure.is_smooth else path_averages)(call, measure, start, labels, weights, effort)


def own_totals(call: Call, measure: Measure, series: Batch) -> Array:
    """Of each against itself."""
    if measure.as_distance() == measure:
        return call.engine.xp.zeros(series.size, call.dtype)
    return measure.totals(call.with_itself(series))


def sharpened(call: Call, measure: Measure, weights: np.ndarray) -> tuple[Call, float]:
    """The call in a type that tells its series apart, and a factor for tolerances that are shares of their totals."""
    if not measure.is_smooth or len(counted := np.flatnonzero(weights)) < 2:
        return call, 1.0
    sample = call.x.take(counted[np.linspace(0, len(counted) - 1, min(len(counted), _SAMPLE_SIZE)).astype(int)])
    # At one length, any band leaves them a path.
    sample = Batch.stacked(sample.resampled(int(np.median(sample.bounds))))
    if (found := resolution(call, measure.sweep(call.dtype), sample)) < 1 and call.dtype != FLOAT64:
        return sharpened(call.widened(), measure, weights)
    return call, max(found, _LEAST_RESOLUTION) if found < 1 else 1.0


def barycenter(
    measure: Measure, X: Series, weights: Any, init: Any, length: Any, max_iter: Any, tol: Any, options: Options
) -> Array:
    given, _ = read_pairs(X, None, options)
    if given.shape[0] == 0:
        raise ValueError("X is empty: a barycenter needs at least one series.")
    shares = read_weights(weights, "weights", given.shape[0], given.keys)
    steps = whole_number(max_iter, "max_iter", least=0)
    tol = real_number(tol, "tol", least=0)
    with validated(given, given, Layout.ALL_PAIRS, options, 3 * steps / given.shape[0]) as (call, caller):
        require_average(measure, call.dtype)
        call, fineness = sharpened(call, measure, shares)
        effort = Effort(steps, tol * fineness)
        if init is None:
            result = _from_two_starts(call, measure, shares, stated_or_median_length(length, call.x, shares), effort)
        else:
            given.companions.append(init := matched_to(read_single(init, "init"), given))
            result = _average(call, measure, initial_barycenters(init, length, call), shares, effort)
        if not call.checks:
            result = call.engine.xp.where((call.x.lengths > 0).all(), result, np.nan)
        return caller.array(result[0])


def _average(call: Call, measure: Measure, start: Array, weights: np.ndarray, effort: Effort) -> Array:
    return averages(call, measure, start, np.zeros(call.x.size, int), weights, effort)


def _from_two_starts(call: Call, measure: Measure, weights: np.ndarray, length: int, effort: Effort) -> Array:
    """The mean blurs what the series do at different times, and may stay a blur. A series may keep its own quirks."""
    first = _average(call, measure, _mean(call, weights, length), weights, effort)
    if effort.max_iter == 0:
        return first
    counted = np.flatnonzero(weights)

    def totals(center: Array) -> np.ndarray:
        return to_host(measure.totals(call._replace(x=Batch.stacked(center), y=call.x.take(counted))))[0]

    nearest = counted[[(of_first := totals(first)).argmin()]]
    second = _average(call, measure, call.x.take(nearest).resampled(length), weights, effort)
    before, after = (float(weights[counted] @ each) for each in (of_first, totals(second)))
    return second if before - after > effort.tol * abs(before) else first


def _mean(call: Call, weights: np.ndarray, length: int) -> Array:
    rows = call.engine.xp.ascontiguousarray(call.x.resampled(length)).reshape(call.x.size, -1)
    mean = call.engine.sum_rows(rows, call.engine.put(weights / weights.sum()), np.array([0, call.x.size]))
    return mean.reshape(1, length, -1).astype(call.dtype)
