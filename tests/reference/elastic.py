"""The elastic measures and step patterns, cell by cell as in their papers. Shares no code with the product."""

import itertools
import math

import numpy as np
from numpy.linalg import norm

from . import allowed, cost_matrix, table

DEFAULTS = {
    "msm": {"c": 1.0},
    "twe": {"nu": 0.001, "lmbda": 1.0},
    "erp": {"g": 0.0},
    "edr": {"epsilon": 0.25},
    "lcss": {"epsilon": 1.0},
    "adtw": {"warp_penalty": 1.0},
    "wdtw": {"g": 0.05},
    "ddtw": {},
    "frechet": {},
}
ON_SQUARES = "adtw", "wdtw", "ddtw"


def slopes(x):
    x = table(x)
    return np.array([((x[i] - x[i - 1]) + (x[i + 1] - x[i - 1]) / 2) / 2 for i in range(1, len(x) - 1)])


def _split(new, before, other, c):
    return c if min(before, other) <= new <= max(before, other) else c + min(abs(new - before), abs(new - other))


def step_costs(metric, x, y, cost="sqeuclidean", **given):
    """A function of a cell, which gives the costs of the steps into it: diagonally, down and along the row."""
    p, longer = DEFAULTS[metric] | given, max(len(x), len(y))
    d = cost_matrix(x, y, "euclidean" if cost == "sqeuclidean" and metric not in ON_SQUARES else cost)

    def of(i, j):
        if metric == "msm":
            return d[i, j], _split(x[i, 0], x[i - 1, 0], y[j, 0], p["c"]), _split(y[j, 0], y[j - 1, 0], x[i, 0], p["c"])
        if metric == "twe":
            match = d[i, j] + (d[i - 1, j - 1] if i and j else 0) + 2 * p["nu"] * abs(i - j)
            return match, *(norm(step) + p["nu"] + p["lmbda"] for step in (x[i] - x[i - 1], y[j] - y[j - 1]))
        if metric == "erp":
            return d[i, j], norm(x[i] - p["g"]), norm(y[j] - p["g"])
        if metric == "edr":
            return float(d[i, j] > p["epsilon"]), 1, 1
        if metric == "lcss":
            return -float(d[i, j] <= p["epsilon"]), 0, 0
        own = d[i, j] / (1 + math.exp(-p["g"] * (abs(i - j) - longer / 2))) if metric == "wdtw" else d[i, j]
        return own, *[own + p.get("warp_penalty", 0)] * 2

    return of


def totals(metric, x, y, sakoe_chiba_radius=None, itakura_max_slope=None, **options):
    """Of one channel for "msm". Those of "lcss" are minus its counts."""
    x, y = (slopes(each) if metric == "ddtw" else table(each) for each in (x, y))
    (n, m), costs = (len(x), len(y)), step_costs(metric, x, y, **options)
    D = np.full((n + 1, m + 1), np.inf)
    if metric in ("erp", "edr", "lcss"):
        D[1:, 0], D[0, 1:] = (
            np.cumsum([costs(i, 0)[1] for i in range(n)]),
            np.cumsum([costs(0, j)[2] for j in range(m)]),
        )
    D[0, 0] = -np.inf if metric == "frechet" else 0
    for i, j in np.argwhere(allowed(n, m, sakoe_chiba_radius, itakura_max_slope)).tolist():
        before = D[i, j], D[i, j + 1], D[i + 1, j]
        D[i + 1, j + 1] = min(
            map(max if metric == "frechet" else float.__add__, map(float, before), map(float, costs(i, j)))
        )
    return D[1:, 1:]


def finished(metric, total, n, m, cost="sqeuclidean"):
    if metric in ("edr", "lcss"):
        return total / max(n, m) if metric == "edr" else 1 + total / min(n, m)
    return math.sqrt(total) if metric in ON_SQUARES and cost == "sqeuclidean" else total


def distance(metric, x, y, **options):
    x, y = table(x), table(y)
    parts = zip(x.T, y.T, strict=True) if metric == "msm" else [(x, y)]
    total = sum(totals(metric, a, b, **options)[-1, -1] for a, b in parts)
    return finished(metric, total, len(x), len(y), options.get("cost", "sqeuclidean"))


def along(metric, x, y, path, **options):
    """The distance that this path gives, if it is one. Of one channel for "msm"."""
    x, y, cells = table(x), table(y), list(map(tuple, np.asarray(path).tolist()))
    if metric == "ddtw":
        x, y, cells = slopes(x), slopes(y), [(i - 1, j - 1) for i, j in cells]
    (n, m), costs = (len(x), len(y)), step_costs(metric, x, y, **options)
    moves = [(i - a, j - b) for (a, b), (i, j) in itertools.pairwise([(-1, -1), *cells])]
    if metric in ("erp", "edr", "lcss"):
        assert all(min(move) > 0 for move in moves)
        rows, columns = ({*range(size)} - {cell[axis] for cell in cells} for axis, size in enumerate((n, m)))
        paid = [costs(*cell)[0] for cell in cells] + [costs(i, 0)[1] for i in rows] + [costs(0, j)[2] for j in columns]
        assert metric != "lcss" or sum(paid) == -len(cells)
    else:
        assert moves[0] == (1, 1) and cells[-1] == (n - 1, m - 1)
        paid = [costs(*cell)[[(1, 1), (1, 0), (0, 1)].index(move)] for cell, move in zip(cells, moves, strict=True)]
    return finished(metric, max(paid) if metric == "frechet" else sum(paid), n, m, options.get("cost", "sqeuclidean"))


# Each step is where it comes from, and the weight of each cell that it pays, all counted back from its last cell.
def _mirrored(*steps):
    return [((b, a), {(j, i): weight for (i, j), weight in paid.items()}) for (a, b), paid in reversed(steps)]


def _symmetric(*shallow):
    return [*shallow, ((1, 1), {(0, 0): 2}), *_mirrored(*shallow)]


def _asymmetric(*shallow):
    shared = [(start, dict.fromkeys(paid, start[0] / len(paid))) for start, paid in shallow]
    return [*shared, ((1, 1), {(0, 0): 1}), *((start, dict.fromkeys(paid, 1)) for start, paid in _mirrored(*shallow))]


def plain_steps(steps):
    return [(tuple(step), {(0, 0): 1}) for step in steps]


_TWO, _THREE = ((1, 2), {(0, 1): 2, (0, 0): 1}), ((1, 3), {(0, 2): 2, (0, 1): 1, (0, 0): 1})
_SHALLOW = {"P05": [_THREE, _TWO], "P1": [_TWO], "P2": [((2, 3), {(1, 2): 2, (0, 1): 2, (0, 0): 1})]}
PATTERNS = {
    "symmetric1": plain_steps([(1, 1), (0, 1), (1, 0)]),
    "symmetric2": [((1, 1), {(0, 0): 2}), *plain_steps([(0, 1), (1, 0)])],
    "asymmetric": plain_steps([(1, 0), (1, 1), (1, 2)]),
    **{f"symmetric{name}": _symmetric(*steps) for name, steps in _SHALLOW.items()},
    **{f"asymmetric{name}": _asymmetric(*steps) for name, steps in _SHALLOW.items()},
}


def with_steps(x, y, steps, slack=(0, 0, 0, 0), divide_by=None, cost="euclidean", **band):
    """The path, the distance and the table of totals."""
    d, (x_start, x_end, y_start, y_end) = cost_matrix(x, y, cost), slack
    (n, m), pattern = d.shape, PATTERNS[steps] if isinstance(steps, str) else plain_steps(steps)
    d, best = np.where(allowed(n, m, **band), d, np.inf), {}
    if (
        isinstance(steps, str) and "P" in steps and x_start + y_start > 0
    ):  # which may start with a whole step, from just outside the grid
        best = dict.fromkeys([*((-1, j) for j in range(-1, y_start)), *((i, -1) for i in range(x_start))], (0.0, []))
    for i, j in np.ndindex(n, m):
        ways = [(d[i, j], [[i, j]])] if (i == 0 and j <= y_start) or (j == 0 and i <= x_start) else []
        for (rows, columns), paid in pattern:
            if (before := best.get((i - rows, j - columns))) is not None:
                total = before[0]
                for (a, b), weight in paid.items():
                    total += weight * d[i - a, j - b]
                ways.append((total, before[1] + [[i - a, j - b] for a, b in paid]))
        best[i, j] = min(ways, key=lambda way: way[0], default=(np.inf, []))

    def quotient(i, j):
        return best[i, j][0] / {None: 1, "n": i + 1, "m": j + 1, "n+m": i + j + 2, "nm": (i + 1) * (j + 1)}[divide_by]

    ends = [(n - 1, j) for j in range(max(m - 1 - y_end, 0), m)] + [(i, m - 1) for i in range(max(n - 1 - x_end, 0), n)]
    end = min(ends, key=lambda cell: (quotient(*cell), -sum(cell)))
    return best[end][1], quotient(*end), np.array([[best[i, j][0] for j in range(m)] for i in range(n)])
