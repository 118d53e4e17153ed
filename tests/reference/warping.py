"""Paths, slack, search and averaging in plain float64, on whole grids. Shares no code with the product."""

import numpy as np

from . import banded, bordered, cost_matrix, diagonals, table


def _best_totals(costs, x_start, y_start):
    """With a border above and to the left."""
    n, m = costs.shape
    totals = np.full((n + 1, m + 1), np.inf)
    totals[: x_start + 1, 0] = totals[0, : y_start + 1] = 0
    own, flat = bordered(costs), totals.reshape(-1)
    for here, diag, up, left in diagonals(n, m):
        flat[here] = own[here] + np.minimum(np.minimum(flat[diag], flat[up]), flat[left])
    return totals


def _traced(totals, i, j):
    cells = []
    while i >= 0 and j >= 0:
        cells.append([i, j])
        i, j = min([(i - 1, j - 1), (i - 1, j), (i, j - 1)], key=lambda cell: totals[cell[0] + 1, cell[1] + 1])
    return cells[::-1]


def path(x, y, slack=0, cost="sqeuclidean", **band):
    """The cells, and their sum of costs."""
    x_start, x_end, y_start, y_end = [slack] * 4 if isinstance(slack, int) else slack
    totals, n, m = _best_totals(banded(cost_matrix(x, y, cost), **band), x_start, y_start), len(x), len(y)
    ends = [(n - 1, j) for j in range(max(m - 1 - y_end, 0), m)] + [(i, m - 1) for i in range(max(n - 1 - x_end, 0), n)]
    i, j = min(ends, key=lambda cell: (totals[cell[0] + 1, cell[1] + 1], -sum(cell)))
    return _traced(totals, i, j), totals[i + 1, j + 1]


def dtw(x, y, independent_channels=False, **options):
    x, y = table(x), table(y)
    total = sum(path(a, b, **options)[1] for a, b in (zip(x.T, y.T, strict=True) if independent_channels else [(x, y)]))
    return np.sqrt(total) if options.get("cost", "sqeuclidean") == "sqeuclidean" else total


def warp(x, y, **options):
    i, j = np.transpose(path(x, y, **options)[0])
    nothing = np.full(table(x).shape[1], np.nan)
    return np.array([table(x)[i[j == point]].mean(axis=0) if point in j else nothing for point in range(len(y))])


def search(query, recording, k=None, most=np.inf, cost="sqeuclidean"):
    """(sum of costs, start, end) of each match. After each, the whole grid is filled again with its columns closed."""
    costs, matches = cost_matrix(query, recording, cost), []
    while len(matches) != k:
        totals = _best_totals(costs, 0, len(recording))
        end = int(totals[-1, 1:].argmin())
        if not (total := totals[-1, end + 1]) <= most or total == np.inf:
            break
        matches.append((total, start := _traced(totals, len(query) - 1, end)[0][1], end))
        costs[:, start : end + 1] = np.inf
    return matches


def dba(X, init, steps, weights=None, **options):
    center = table(init)
    for _ in range(steps):
        sums, counts = np.zeros(center.shape), np.zeros((len(center), 1))
        for series, weight in zip(X, np.ones(len(X)) if weights is None else weights, strict=True):
            for i, j in path(center, series, **options)[0]:
                sums[i] += weight * table(series)[j]
                counts[i] += weight
        center = np.divide(sums, counts, center.copy(), where=counts > 0)
    return center
