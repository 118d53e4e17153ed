"""The k-means loop, for any way of comparing and averaging series. The series stay on their device."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from .._core.arrays import Array, namespace, to_host


class Geometry(Protocol):
    """The training series, and what k-means needs to do with them. Centres are (k, L, d) arrays."""

    def as_centers(self, series: np.ndarray) -> Array:
        """These training series, in the shape of centres."""

    def costs(self, centers: Array) -> Array:
        """(series, centres): what k-means minimises. It may be negative. Any but a row's least may be +inf."""

    def separations(self, centers: Array) -> Array:
        """(series, centres): like a squared distance, and so 0 for a series against itself."""

    def averages(self, centers: Array, labels: np.ndarray) -> Array:
        """Each centre moved toward the average of its series."""


class Clustering(NamedTuple):
    centers: Array
    labels: np.ndarray
    inertia: float
    rounds: int


def seed_at_random(geometry: Geometry, count: int, weights: np.ndarray, random: np.random.RandomState) -> Array:
    return geometry.as_centers(random.choice(len(weights), count, replace=False, p=weights / weights.sum()))


def seed_plus_plus(geometry: Geometry, count: int, weights: np.ndarray, random: np.random.RandomState) -> Array:
    seeds = spread_seeds(lambda series: geometry.separations(geometry.as_centers(series)), count, weights, random)
    return geometry.as_centers(seeds)


def spread_seeds(
    separations_from: Callable[[np.ndarray], Array], count: int, weights: np.ndarray, random: np.random.RandomState
) -> np.ndarray:
    """Greedy k-means++: of a few series drawn far from the seeds so far, keep the one that helps most."""
    seeds: list[int] = []
    nearest = np.full(len(weights), np.inf)
    while len(seeds) < count:
        unused = weights.copy()
        unused[seeds] = 0
        odds = unused * nearest if seeds and np.any(unused * nearest > 0) else unused
        candidates = random.choice(len(weights), 2 + int(math.log(count)) if seeds else 1, p=odds / odds.sum())
        separations = np.maximum(to_host(separations_from(candidates)), 0)
        with_each = np.minimum(nearest[:, None], separations)
        best = int(np.argmin(weights @ with_each))
        seeds.append(candidates[best])
        nearest = with_each[:, best]
    return np.array(seeds)


def lloyd(
    geometry: Geometry,
    centers: Array,
    weights: np.ndarray,
    max_iter: int,
    tol: float,
    report: Callable[..., None] = lambda inertia: None,
) -> Clustering:
    """Alternate averaging and assigning. The labels and inertia returned are those of the centres returned."""
    labels, inertia = assign(geometry.costs(centers), weights)
    rounds = 0
    while rounds < max_iter:
        centers, members = _repaired(geometry, centers, labels, weights)
        centers = geometry.averages(centers, members)
        before, (labels, inertia) = inertia, assign(geometry.costs(centers), weights)
        rounds += 1
        report(inertia=inertia)
        if abs(before - inertia) <= tol * abs(inertia):
            break
    return Clustering(centers, labels, inertia, rounds)


def assign(costs: Array, weights: np.ndarray) -> tuple[np.ndarray, float]:
    return to_host(costs.argmin(axis=1)), float(weights @ to_host(costs.min(axis=1)))


def _repaired(geometry: Geometry, centers: Array, labels: np.ndarray, weights: np.ndarray) -> tuple[Array, np.ndarray]:
    """Restart each empty cluster from the series that its own cluster serves worst and can spare."""
    sizes = np.bincount(labels[weights > 0], minlength=len(centers))
    empty = np.flatnonzero(sizes == 0)
    if len(empty) == 0:
        return centers, labels
    xp, labels, centers = namespace(centers), labels.copy(), centers.copy()
    misfits = to_host(geometry.separations(centers)[xp.arange(len(labels)), xp.asarray(labels)])
    for cluster in empty:
        series = int(np.argmax(np.where((weights > 0) & (sizes[labels] > 1), misfits, -np.inf)))
        sizes[labels[series]] -= 1
        sizes[cluster], labels[series] = 1, cluster
        centers[int(cluster)] = geometry.as_centers(np.array([series]))[0]
    return centers, labels
