"""The cells of the power series, as lists of symbols. Twins of kernels/rules/power_series.cuh and estimated.cuh.

A state is the derivatives along the right edge and then the lower one, each followed by its first's rounding.
A record and an adjoint have that size too. The record starts with the increment, and the adjoint ends with the seed.
"""

import functools
import math
from operator import add
from typing import Any

from .unrolling import Symbol, unrolled

MARGIN, _EPSILON = 8, 2.0**-52
Edge = list[Symbol]


def _edges(state: list[Symbol]) -> tuple[Edge, Edge]:
    return state[: len(state) // 2], state[len(state) // 2 :]


def _powers(r: Symbol, degree: int) -> list[Any]:
    powers: list[Any] = [1.0]
    for a in range(1, degree + 1):
        powers.append(r * (1 / a) * powers[-1])
    return powers


def _integral(terms: list[Symbol], a: int) -> Symbol:
    total = terms[-1]
    for k in reversed(range(len(terms) - 1)):
        total = total * (1 / (a + k + 1)) + terms[k]
    return total


def _crossings(up: list[Symbol], left: list[Symbol], corners: int) -> list[tuple[Edge, Edge]]:
    """For each new edge, the one opposite it and the other."""
    right, lower = _edges(left)[0], _edges(up)[1]
    if corners == 1:
        mean = (right[0] + lower[0]) * 0.5
        right[-1] = lower[-1] = (((right[0] - mean) + (lower[0] - mean)) + (right[-1] + lower[-1])) * 0.5
        right[0] = lower[0] = mean
    return [(right, lower), (lower, right)]


def _crossed(opposite: Edge, adjacent: Edge, powers: list[Any]) -> Edge:
    term = _integral(adjacent[1:-1], 1) + adjacent[-1]
    result = [corner := adjacent[0] + term]
    for a in range(1, len(adjacent) - 1):
        terms = (opposite[k] * powers[a - k] for k in range(1, a + 1))
        result.append(functools.reduce(add, terms, _integral(adjacent[:-1], a) * powers[a]))
    return [*result, term - (corner - adjacent[0])]


def _step(up: list[Symbol], left: list[Symbol], r: Symbol, corners: int) -> list[Symbol]:
    powers = _powers(r, len(up) // 2 - 2)
    return [each for edges in _crossings(up, left, corners) for each in _crossed(*edges, powers)]


step = unrolled(_step)


@unrolled
def record(state: list[Symbol], up: list[Symbol], left: list[Symbol], r: Symbol, corners: int) -> list[Symbol]:
    powers, result = _powers(r, degree := len(up) // 2 - 2), []
    for edge, (_, adjacent) in zip(_edges(state), _crossings(up, left, corners), strict=True):
        across = [_integral(adjacent[:-1], a) for a in range(degree + 1)]
        slopes = [(across[a] - across[a - 1]) * powers[a - 1] + edge[a - 1] for a in range(2, degree + 1)]
        result += [r, across[1], *slopes, r]
    return result


def _seeded(adjoint: list[Symbol]) -> list[Edge]:
    return [
        [adjoint[-1] * (0.5 / math.factorial(a)) + each for a, each in enumerate(edge[:-1])] for edge in _edges(adjoint)
    ]


def _uncrossed(opposite: Edge, other: Edge, powers: list[Any]) -> Edge:
    terms, result = [each * power for each, power in zip(other, powers, strict=True)], []
    for k in range(len(terms)):
        total = terms[-1]
        for a in reversed(range(len(terms) - 1)):
            total = total * ((a + 1) / (a + k + 1)) + terms[a]
        kept = (opposite[a] * powers[a - k] for a in reversed(range(k, len(terms) if k > 0 else 0)))
        result.append(functools.reduce(add, kept, total * (1 / math.factorial(k))))
    return result


@unrolled
def split(adjoint: list[Symbol], record: list[Symbol], corners: int) -> list[Symbol]:
    """The adjoints of the left and the upper edge, and last, in place of a seed, the derivative in the increment."""
    (right, lower), powers = _seeded(adjoint), _powers(record[0], len(adjoint) // 2 - 2)
    left, up = _uncrossed(right, lower, powers), _uncrossed(lower, right, powers)
    if corners == 1:
        left[0] = up[0] = (left[0] + up[0]) * 0.5
    sides = zip((right, lower), _edges(record), strict=True)
    terms = [edge[a] * slopes[a] for edge, slopes in sides for a in range(1, len(edge))]
    return [*left, record[0].constant(0), *up, functools.reduce(add, reversed(terms))]


@unrolled
def leftward(adjoints: list[Symbol]) -> list[Symbol]:
    left, up = _edges(adjoints)
    return left + [adjoints[0].constant(0)] * len(up)


@unrolled
def upward(adjoints: list[Symbol]) -> list[Symbol]:
    left, up = _edges(adjoints)
    return [adjoints[0].constant(0)] * len(left) + [*up[:-1], adjoints[0].constant(0)]


def _source(opposite: Edge, adjacent: Edge, powers: list[Any]) -> tuple[Symbol, Symbol, Symbol]:
    opposite, adjacent, beyond = opposite[:-1], adjacent[:-1], len(powers) - 1
    terms = [
        powers[beyond] * _integral(adjacent, beyond),
        *(opposite[k] * powers[beyond - k] for k in range(1, beyond)),
    ]
    gained, kept = _integral(list(map(abs, adjacent)), 0), _integral(list(map(abs, opposite[1:])), 1)
    size = functools.reduce(add, map(abs, terms)) * (1 / math.factorial(beyond))
    return size.with_sign_of(functools.reduce(add, terms)), abs(powers[1]) * gained, kept


@unrolled
def estimating_step(up: list[Symbol], left: list[Symbol], r: Symbol, degree: int) -> list[Symbol]:
    """In float64. The state is the solution's, those of both probes, and the sum of sources."""
    own, probe = 2 * degree + 4, 2 * (degree // 2) + 4
    result = _step(up[:own], left[:own], r, 1)
    right, lower = (_source(*edges, _powers(r, degree + 1)) for edges in _crossings(up[:own], left[:own], 2))
    left_out, gained, kept = map(add, right, lower)
    size = gained * (_EPSILON / 4) + (abs(right[0]) + abs(lower[0]))
    noise = r.equals(0).where(0, (gained + kept).with_sign_of_low_bit() * (16 * _EPSILON))
    for first, sources in ((own, {1: size}), (own + probe, {0: noise, 1: left_out + noise})):
        for edge in _edges(_step(up[first : first + probe], left[first : first + probe], r, 1)):
            result += [each + sources[at] if at in sources else each for at, each in enumerate(edge)]
    return [*result, (up[-1] > left[-1]).where(up[-1], left[-1]) + size]
