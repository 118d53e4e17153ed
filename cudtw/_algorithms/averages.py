"""What both kinds of barycenter share, on their own and inside k-means."""

from typing import NamedTuple

import numpy as np

from .._core.arrays import Array
from .._core.batch import Batch
from .._core.checks import whole_number
from .._core.limits import MAX_LENGTH
from .._engine.call import Call
from .._input.batches import as_batch
from .._input.given import Given


class Effort(NamedTuple):
    max_iter: int
    tol: float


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
