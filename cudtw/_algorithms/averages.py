"""What both kinds of barycenter share, on their own and inside k-means."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._core.arrays import FLOAT64, Array
from .._core.batch import Batch
from .._core.checks import one_of, picked, real_number, whole_number
from .._core.job import Layout
from .._core.limits import MAX_LENGTH
from .._engine.call import Call
from .._input.batches import as_batch
from .._input.calls import Options, opened, read_pairs
from .._input.given import Given
from .._input.per_series import read_weights
from .._input.series import matched_to, read_single

_LEAST_RESOLUTION = 1e-6


class Effort(NamedTuple):
    max_iter: int
    tol: float


class Averaging(Protocol):
    """A cost between a centre and a series, and the average under it."""

    def costs(self, call: Call) -> Array:
        """With the centres as x: an Itakura band is not symmetric."""

    def own_costs(self, call: Call, series: Batch) -> Array:
        """Of each against itself."""

    def resolution(self, call: Call, weights: np.ndarray) -> float:
        """Below 1 if the series of `call.x` differ too little, beside their costs, for float32."""

    def averages(self, call: Call, start: Array, labels: np.ndarray, weights: np.ndarray, effort: Effort) -> Array:
        """Move each `start[k]` to a barycenter of the series of `call.x` that have label k. One sweep serves all."""


AveragingOf = Callable[[Mapping[str, Any], np.dtype], Averaging]  # from the options, and the work's type


def checked_averaging(averaging_of: AveragingOf, options: Mapping[str, Any], dtype: np.dtype) -> Averaging:
    one_of(options["cost"], "cost", "sqeuclidean")
    return averaging_of(options, dtype)


def sharpened(averaging: Averaging, call: Call, weights: np.ndarray) -> tuple[Call, float]:
    """The call in a type that tells its series apart, and a factor for tolerances that are shares of their costs."""
    if (resolution := averaging.resolution(call, weights)) < 1 and call.dtype != FLOAT64:
        return sharpened(averaging, call.widened(), weights)
    return call, max(resolution, _LEAST_RESOLUTION) if resolution < 1 else 1.0


def barycenter(averaging_of: AveragingOf, arguments: Mapping[str, Any]) -> Array:
    """For a public function's own arguments."""
    options, init, length = picked(Options, arguments), arguments["init"], arguments["barycenter_length"]
    given, _ = read_pairs(arguments["X"], None, options)
    if given.shape[0] == 0:
        raise ValueError("X is empty: a barycenter needs at least one series.")
    shares = read_weights(arguments["weights"], "weights", given.shape[0], given.keys)
    steps = whole_number(arguments["max_iter"], "max_iter", least=0)
    tol = real_number(arguments["tol"], "tol", least=0)
    with opened(given, given, Layout.ALL_PAIRS, options, 3 * steps / given.shape[0]) as (call, caller):
        averaging = checked_averaging(averaging_of, arguments, call.dtype)
        call, fineness = sharpened(averaging, call, shares)
        if init is None:
            start = _mean(call, shares, stated_or_median_length(length, call.x, shares))
        else:
            given.companions.append(init := matched_to(read_single(init, "init"), given))
            start = initial_barycenters(init, length, call)
        (result,) = averaging.averages(call, start, np.zeros(call.x.size, int), shares, Effort(steps, tol * fineness))
        if not call.checks:
            result = call.engine.xp.where((call.x.lengths > 0).all(), result, np.nan)
        return caller.array(result)


def members_and_shares(
    series: Batch, labels: np.ndarray, weights: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The series that count, by label and then longest first, and weights that add up to 1 for each label."""
    totals = np.bincount(labels, weights, count)
    shares = weights / np.where(totals > 0, totals, 1)[labels]
    members = np.flatnonzero(shares > 0)
    return members[np.lexsort((-series.bounds[members], labels[members]))], shares


def stated_or_median_length(barycenter_length: int | None, series: Batch, weights: np.ndarray) -> int:
    return _stated_length(barycenter_length) or max(round(float(np.median(series.known_lengths()[weights > 0]))), 1)


def _stated_length(length: int | None) -> int | None:
    return None if length is None else whole_number(length, "barycenter_length", least=1, most=MAX_LENGTH)


def initial_barycenters(init: Given, barycenter_length: int | None, call: Call) -> Array:
    """The user's starting points as a (k, L, d) array on the call's device."""
    batch = as_batch(init, call.dtype).moved(call.engine.put)
    return batch.resampled(_stated_length(barycenter_length) or batch.longest)


def _mean(call: Call, weights: np.ndarray, length: int) -> Array:
    rows = call.engine.xp.ascontiguousarray(call.x.resampled(length)).reshape(call.x.size, -1)
    mean = call.engine.sum_rows(rows, call.engine.put(weights / weights.sum()), np.array([0, call.x.size]))
    return mean.reshape(1, length, -1).astype(call.dtype)
