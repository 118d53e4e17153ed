"""The lowest and the highest places of a matrix profile, found without most of it."""

import itertools
import math

import numpy as np

from .profile import Join, found_in
from .windows import best_apart

Picks = tuple[np.ndarray, np.ndarray, np.ndarray]  # distances, starts and neighbours, best first
_RANK_GROWTH = 4
_STRIDES = (64, 8)  # between the neighbours that are tried first
_SPARE_DISCORDS = 16


def best_motifs(join: Join, k: int) -> Picks:
    """Only the profile below a ceiling is needed. That is a guess, since a later pair can displace several earlier."""
    rank = 2 * k - 1
    while True:
        nearest, ceiling, due = join.blank(len(join.x_starts)), math.inf, 1.0
        for blocks, _ in enumerate(join.steps(nearest, join.x_starts, join.y_starts), 1):
            if blocks >= due:
                distances, due = _pairs_apart(join, *found_in(nearest, join.y_starts), ceiling, rank)[0], 1.5 * blocks
                if len(distances) == rank:
                    ceiling = float(distances[-1])
                    nearest.ceilings = join.x.engine.xp.full(len(join.x_starts), ceiling, distances.dtype)
        picks = _pairs_apart(join, *found_in(nearest, join.y_starts), ceiling, k)
        if len(picks[0]) == k or ceiling == math.inf:
            return picks
        rank *= _RANK_GROWTH


def _pairs_apart(join: Join, distances: np.ndarray, neighbors: np.ndarray, ceiling: float, k: int) -> Picks:
    rows, length = np.flatnonzero((distances <= ceiling) & (neighbors >= 0)), join.x.length
    shift = 0 if join.y is join.x else join.x.points.shape[1]  # so that the two recordings never overlap
    best = rows[best_apart(distances[rows], np.c_[join.x_starts[rows], neighbors[rows] + shift], length, k)]
    return distances[best], join.x_starts[best], neighbors[best]


def best_discords(join: Join, k: int) -> Picks:
    """The nearest of some windows bounds the profile from above. Only windows whose bound is high meet the rest."""
    starts, count = join.x_starts, len(join.x_starts)
    distances, neighbors, is_exact = np.full(count, np.inf, join.x.dtype), np.full(count, -1), np.zeros(count, bool)

    def lower(rows: np.ndarray, stride: int) -> None:
        own, columns = starts[rows], _sample(join.y_starts, stride)
        if stride == 1 and join.is_symmetric and 2 * len(rows) > count:
            rows, own, columns = np.arange(count), starts, starts
        found, neighbors[rows] = join.nearest(own, columns, distances[rows])
        distances[rows], is_exact[rows] = np.minimum(distances[rows], found), stride == 1

    def highest(among: np.ndarray, most: int) -> np.ndarray:
        rows = np.flatnonzero(among & ~(is_exact & (neighbors < 0)))
        return rows[best_apart(-distances[rows], starts[rows, None], join.x.length, most)]

    strides, floor = itertools.chain(_STRIDES, itertools.repeat(1)), -math.inf
    while True:
        lower(np.flatnonzero(~is_exact & (distances >= floor)), next(strides))
        picks = highest(np.ones(count, bool), k + _SPARE_DISCORDS)
        if is_exact[picks[:k]].all():
            return distances[picks[:k]], starts[picks[:k]], neighbors[picks[:k]]
        lower(np.sort(picks[~is_exact[picks]]), 1)
        settled = highest(is_exact, k)
        floor = distances[settled[-1]] if len(settled) > 0 else -math.inf


def _sample(starts: np.ndarray, stride: int) -> np.ndarray:
    """One of each so many, at uneven steps, since even ones could all meet one phase of a cycle."""
    places = np.arange(0, len(starts) - stride + 1, stride)
    return starts[places + np.random.default_rng(0).integers(stride, size=len(places))]
