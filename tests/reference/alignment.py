"""General DTW and sequence alignment in plain float64, on whole grids. Shares no code with the product."""

import itertools
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from . import allowed

STEPS = ((1, 0), (0, 1), (1, 1))


def minimum_of(name, values, gamma):
    """The value, and its derivatives in the values."""
    values = np.asarray(values, float)
    shares, finite = np.zeros(len(values)), np.isfinite(values)
    if not finite.any():
        return np.inf, shares
    if name == "hardmin" or gamma == 0:
        shares[values.argmin()] = 1
        return values.min(), shares
    least = values.min()
    gaps = values[finite] - least
    terms = np.exp(-gaps / gamma)
    if name == "softmin":
        shares[finite] = terms / terms.sum()
        return least - gamma * np.log(terms.sum()), shares
    if name == "smoothmin":
        mean = terms @ gaps / terms.sum()
        shares[finite] = terms / terms.sum() * (1 - (gaps - mean) / gamma)
        return least + mean, shares
    ordered = np.sort(-gaps / gamma)[::-1]
    count = max(k for k in range(1, len(ordered) + 1) if 1 + k * ordered[k - 1] > ordered[:k].sum())
    shares[finite] = kept = np.maximum(-gaps / gamma - (ordered[:count].sum() - 1) / count, 0)
    return least + kept @ gaps + gamma * (kept @ kept - 1) / 2, shares


class Tape:
    """Each node is a minimum of candidates (earlier node or None, local term, its derivatives by name)."""

    def __init__(self, name, gamma):
        self.name, self.gamma, self.totals, self.choices = name, gamma, {None: 0.0}, {}

    def add(self, node, candidates):
        values = [self.totals.get(earlier, np.inf) + term for earlier, term, _ in candidates]
        self.totals[node], shares = minimum_of(self.name, values, self.gamma)
        self.choices[node] = list(zip(shares, candidates, strict=True))

    def back(self, last):
        masses, derivatives = defaultdict(float, {last: 1.0}), defaultdict(float)
        for node, choices in reversed(self.choices.items()):
            for share, (earlier, _, slopes) in choices:
                if flow := masses[node] * share:
                    masses[earlier] += flow
                    for name, slope in slopes.items():
                        derivatives[name] += flow * slope
        return masses, derivatives


def table_of(numbers, shape, *prefix):
    return np.reshape([numbers[*prefix, *cell] for cell in np.ndindex(shape)], shape)


def cells_of(listed, n, m):
    """Their weights, in the order given."""
    cells = {}
    for rows, columns, weight in listed:
        for cell in itertools.product(np.atleast_1d(np.arange(n)[rows]), np.atleast_1d(np.arange(m)[columns])):
            cells.setdefault(cell, weight)
    return cells


class Aligned(NamedTuple):
    value: float
    grad: np.ndarray
    visits: np.ndarray
    parameter_grads: dict


def align(
    costs,
    gamma=1.0,
    minimum="softmin",
    steps=STEPS,
    step_weights=1.0,
    step_penalties=0.0,
    starts=((0, 0, 1),),
    ends=((-1, -1, 0),),
    pin_starts=False,
    **band,
):
    costs = np.asarray(costs, float)
    (n, m), tape = costs.shape, Tape(minimum, gamma)
    weights, penalties = np.broadcast_to(step_weights, (n, m, len(steps))), np.broadcast_to(step_penalties, len(steps))
    starts, is_open = cells_of(starts, n, m), allowed(n, m, **band) & (costs < np.inf)
    for i, j in np.argwhere(is_open):
        cost, candidates = costs[i, j], []
        for s, (a, b) in enumerate(() if pin_starts and (i, j) in starts else steps):
            slopes = {("cost", i, j): weights[i, j, s], ("weight", i, j, s): cost, ("penalty", s): 1}
            candidates.append(((i - a, j - b), weights[i, j, s] * cost + penalties[s], slopes))
        if (i, j) in starts:
            candidates.append((None, starts[i, j] * cost, {("cost", i, j): starts[i, j]}))
        tape.add((i, j), candidates)
    ends = cells_of(ends, n, m).items()
    tape.add("end", [(at, weight * costs[at], {("cost", *at): weight}) for at, weight in ends if is_open[at]])

    (masses, slopes), value = tape.back("end"), tape.totals["end"]
    grad, in_weights = table_of(slopes, (n, m), "cost"), table_of(slopes, weights.shape, "weight")
    in_penalties = table_of(slopes, penalties.shape, "penalty")
    by_name = {
        "gamma": _in_smoothing(value, gamma, (costs, grad), (penalties, in_penalties)),
        "step_weights": in_weights if np.ndim(step_weights) > 1 else in_weights.sum(axis=(0, 1)),
        "step_penalties": in_penalties,
    }
    return Aligned(value, grad, table_of(masses, (n, m)), by_name)


def _in_smoothing(value, smoothing, *terms):
    """The value is homogeneous of degree 1."""
    if smoothing == 0 or not np.isfinite(value):
        return 0.0
    return (value - sum(np.sum(np.where(np.isfinite(a), a, 0) * b) for a, b in terms)) / smoothing


def path_totals(costs, steps, step_weights, step_penalties, starts, ends, pin_starts):
    """Of every path, one by one."""
    starts, ends = cells_of(starts, *costs.shape), cells_of(ends, *costs.shape)

    def onward(i, j, total):
        if (i, j) in ends:
            yield total + ends[i, j] * costs[i, j]
        for (a, b), weight, penalty in zip(steps, step_weights, step_penalties, strict=True):
            if i + a < len(costs) and j + b < costs.shape[1] and not (pin_starts and (i + a, j + b) in starts):
                yield from onward(i + a, j + b, total + weight * costs[i + a, j + b] + penalty)

    return [total for at, weight in starts.items() for total in onward(*at, weight * costs[at])]


def sequences(scores, temperature=1.0, mode="local", restrict_turns=False, penalize_turns=True, band=None, **gaps):
    """With the gap `gap`, the mode is "global" or a sink. Row and column -1 lie before the matrix."""
    scores = np.asarray(scores, float)
    (n, m), tape, is_global, ends = scores.shape, Tape("softmin", temperature), mode == "global", []
    is_open, turn = allowed(n + is_global, m + is_global, **band or {}), "gap_open" if penalize_turns else "gap_extend"

    def gap(earlier, name):
        return earlier, -gaps[name], {name: 1}

    def matches(i, j, *earlier):
        return [(node, -scores[i, j], {("score", i, j): 1}) for node in earlier if min(i, j) >= 0]

    for i, j in np.argwhere(is_open) - is_global:
        first = [(None, 0.0, {})] if (i, j) == (-1, -1) else [] if is_global else matches(i, j, None)
        if "gap" in gaps:
            follows = matches(i, j, ("H", i - 1, j - 1))
            tape.add(("H", i, j), [*first, *follows, gap(("H", i - 1, j), "gap"), gap(("H", i, j - 1), "gap")])
        else:
            follows = matches(i, j, *((state, i - 1, j - 1) for state in "APQ"))
            tape.add(("A", i, j), first + follows)
            across = [gap(("A", i, j - 1), "gap_open"), gap(("P", i, j - 1), "gap_extend")]
            tape.add(("P", i, j), across if restrict_turns else [*across, gap(("Q", i, j - 1), turn)])
            down = [gap(("A", i - 1, j), "gap_open"), gap(("Q", i - 1, j), "gap_extend"), gap(("P", i - 1, j), turn)]
            tape.add(("Q", i, j), down)
        ends += follows if mode in ("match", "smurf") else [(("H" if "gap" in gaps else "A", i, j), 0.0, {})]
    if is_global:
        ends = [((state, n - 1, m - 1), 0.0, {}) for state in "HAPQ"]
    tape.add("end", [(None, 0.0, {})] * (temperature == 0 and not is_global) + ends)

    (_, slopes), value = tape.back("end"), -tape.totals["end"]
    grad, by_name = table_of(slopes, (n, m), "score"), {name: slopes[name] for name in gaps}
    terms = (scores, grad), *((gaps[name], slopes[name]) for name in gaps)
    return Aligned(value, grad, grad, by_name | {"temperature": _in_smoothing(value, temperature, *terms)})
