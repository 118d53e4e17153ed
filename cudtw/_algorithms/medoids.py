"""k-medoids on a matrix of distances, by the swaps of FasterPAM (Schubert and Rousseeuw, 2021).

One pass over the series prices a candidate against every medoid at once. The candidates come a block at a time, so that
this is work on whole arrays, and the best swap of each block is made at once.
"""

from typing import NamedTuple

import numpy as np

from .._core.arrays import Array, running_starts, to_host
from .._engine.protocol import Engine

_BYTES_FOR_AN_ENTRY = 48  # of a block, with its temporaries
_LEAST_GAIN = 1e-12  # as a share of the distances, so that rounding makes no swap go on for ever


class Medoids(NamedTuple):
    indices: np.ndarray
    inertia: float
    passes: int


class _Service(NamedTuple):
    """How some medoids serve the series."""

    inertia: float
    limits: np.ndarray  # of each medoid's series, when those are sorted by their nearest one
    order: Array  # that sorts them so
    nearest: Array  # the distances in that order, as a column
    second: Array


def swapped(engine: Engine, matrix: Array, start: np.ndarray, max_passes: int, budget: int) -> Medoids:
    """`matrix[i, j]` is the distance from series i to a medoid j. It ends when no one swap lowers the inertia."""
    count, medoids = len(matrix), start.copy()
    size = max(min(engine.block_entries, budget // _BYTES_FOR_AN_ENTRY) // count, 1)
    blocks, service = -(-count // size), _service(engine, matrix, medoids)
    turns = idle = 0
    # A small matrix is one block, but needs as many swaps in a pass as a large one.
    turns_in_a_pass = max(blocks, len(medoids))
    while idle < blocks and turns < max_passes * turns_in_a_pass:
        first, turns, idle = turns % blocks * size, turns + 1, idle + 1
        changes = _changes(engine, matrix[:, first : first + size][service.order], service)
        changes[:, medoids[(first <= medoids) & (medoids < first + size)] - first] = np.inf
        leaving, candidate = np.unravel_index(changes.argmin(), changes.shape)
        if changes[leaving, candidate] < 0:
            tried = np.where(np.arange(len(medoids)) == leaving, first + candidate, medoids)
            other = _service(engine, matrix, tried)
            if service.inertia - other.inertia > _LEAST_GAIN * abs(service.inertia):
                medoids, service, idle = tried, other, 0
    return Medoids(medoids, service.inertia, -(-turns // turns_in_a_pass))


def _service(engine: Engine, matrix: Array, medoids: np.ndarray) -> _Service:
    distances, series = to_host(matrix[:, engine.put(medoids)]).copy(), np.arange(len(matrix))
    labels = distances.argmin(axis=1)
    nearest, order = distances[series, labels], np.argsort(labels, kind="stable")
    distances[series, labels] = np.inf
    limits = running_starts(np.bincount(labels, minlength=len(medoids)))
    ordered = (engine.put(each[order]) for each in (nearest[:, None], distances.min(axis=1, keepdims=True)))
    return _Service(float(nearest.sum(dtype=np.float64)), limits, engine.put(order), *ordered)


def _changes(engine: Engine, distances: Array, service: _Service) -> np.ndarray:
    """Of the inertia, for each medoid that leaves and each candidate. The distances are used up."""
    xp = engine.xp
    # Whichever medoid leaves, a series takes a candidate that is nearer than its own.
    gains = xp.minimum(distances - service.nearest, 0)
    # If its own leaves, it loses the way from there to the candidate or to its second medoid.
    losses = xp.maximum(xp.minimum(distances, service.second, out=distances) - service.nearest, 0)
    of_gains, of_losses = (
        to_host(engine.sum_rows(xp.ascontiguousarray(each), xp.ones(len(each)), service.limits))
        for each in (gains, losses)
    )
    return of_gains.sum(axis=0) + of_losses
