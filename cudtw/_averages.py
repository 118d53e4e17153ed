"""What both kinds of barycenter share, on their own and inside k-means."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from ._arrays import Array
from ._batch import Batch
from ._call import Call
from ._checks import one_of, picked, real_number, whole_number
from ._input.batches import as_batch
from ._input.calls import Options, opened
from ._input.series import Given, read_collection, read_single, read_weights, require_same_channels
from ._job import Layout
from ._limits import MAX_LENGTH


class Effort(NamedTuple):
    max_iter: int
    tol: float


class Averaging(Protocol):
    """A cost between a centre and a series, and the average under it."""

    def costs(self, call: Call) -> Array:
        """With the centres as x: an Itakura band is not symmetric."""

    def own_costs(self, call: Call, series: Batch) -> Array:
        """Of each against itself."""

    def averages(self, call: Call, start: Array, labels: np.ndarray, weights: np.ndarray, effort: Effort) -> Array:
        """Move each `start[k]` to a barycenter of the series of `call.x` that have label k. One sweep serves all."""


AveragingOf = Callable[[Mapping[str, Any], np.dtype], Averaging]  # from the options, and the work's type


def checked_averaging(averaging_of: AveragingOf, options: Mapping[str, Any], dtype: np.dtype) -> Averaging:
    one_of(options["cost"], "cost", "sqeuclidean")
    return averaging_of(options, dtype)


def barycenter(averaging_of: AveragingOf, arguments: Mapping[str, Any]) -> Array:
    """For a public function's own arguments."""
    given, init, length = read_collection(arguments["X"], "X"), arguments["init"], arguments["barycenter_length"]
    if given.shape[0] == 0:
        raise ValueError("X is empty: a barycenter needs at least one series.")
    shares = read_weights(arguments["weights"], "weights", given.shape[0])
    steps = whole_number(arguments["max_iter"], "max_iter", least=0)
    effort = Effort(steps, real_number(arguments["tol"], "tol", least=0))
    with opened(given, given, Layout.ALL_PAIRS, picked(Options, arguments), 3 * steps / given.shape[0]) as (
        call,
        caller,
    ):
        averaging = checked_averaging(averaging_of, arguments, call.dtype)
        if init is None:
            start = _mean(call, shares, stated_or_median_length(length, call.x, shares))
        else:
            start = initial_barycenters(read_single(init, "init"), length, call)
        (result,) = averaging.averages(call, start, np.zeros(call.x.size, int), shares, effort)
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
    if barycenter_length is not None:
        return whole_number(barycenter_length, "barycenter_length", least=1, most=MAX_LENGTH)
    return max(round(float(np.median(series.known_lengths()[weights > 0]))), 1)


def initial_barycenters(init: Given, barycenter_length: int | None, call: Call) -> Array:
    """The user's starting points as a (k, L, d) array on the call's device."""
    require_same_channels("init", init.shape[2], "X", call.x.channels)
    batch = as_batch(init, call.dtype).moved(call.engine.put)
    return batch.resampled(stated_or_median_length(barycenter_length, batch, np.ones(batch.size)))


def _mean(call: Call, weights: np.ndarray, length: int) -> Array:
    rows = call.engine.xp.ascontiguousarray(call.x.resampled(length)).reshape(call.x.size, -1)
    mean = call.engine.sum_rows(rows, call.engine.put(weights / weights.sum()), np.array([0, call.x.size]))
    return mean.reshape(1, length, -1).astype(call.dtype)
