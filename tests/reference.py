"""The formulas in plain float64, on whole grids. Shares no code with the product."""

import numba
import numpy as np


def table(series):
    series = np.asarray(series, np.float64)
    return series.reshape(len(series), -1)


def squared_distances(x, y):
    x, y = table(x), table(y)
    return sum((x[:, None, c] - y[None, :, c]) ** 2 for c in range(x.shape[1]))


def allowed(n, m, sakoe_chiba_radius=None, itakura_max_slope=None):
    i, j = np.ogrid[:n, :m]
    if sakoe_chiba_radius is not None:
        return (min(0, m - n) - sakoe_chiba_radius <= j - i) & (j - i <= max(0, m - n) + sakoe_chiba_radius)
    if itakura_max_slope is not None:
        a, b = itakura_max_slope * n / m, n / (itakura_max_slope * m)
        low = np.maximum(np.round(b * j, 2), np.round(n - 1 - a * (m - 1 - j), 2))
        high = np.minimum(np.round(a * j, 2), np.round(n - 1 - b * (m - 1 - j), 2))
        return (low <= i) & (i <= high)
    return np.ones((n, m), bool)


def banded(costs, **band):
    return np.where(allowed(*costs.shape, **band), costs, np.inf)


@numba.njit
def _recursion(costs, gamma):
    n, m = costs.shape
    totals = np.full((n + 1, m + 1), np.inf)
    totals[0, 0] = 0
    odds = np.zeros((n + 1, m + 1, 3))  # of the steps from the diagonal, above and the left
    for i in range(1, n + 1):
        for j in range(1, m + 1):
            before = (totals[i - 1, j - 1], totals[i - 1, j], totals[i, j - 1])
            best = min(before)
            if best == np.inf:
                continue
            totals[i, j] = costs[i - 1, j - 1] + best
            if gamma == 0:
                odds[i, j, before.index(best)] = 1
                continue
            for s in range(3):
                odds[i, j, s] = np.exp((best - before[s]) / gamma)
            total = odds[i, j, 0] + odds[i, j, 1] + odds[i, j, 2]
            odds[i, j] /= total
            totals[i, j] -= gamma * np.log(total)
    visits = np.zeros((n + 1, m + 1))
    visits[n, m] = totals[n, m] < np.inf
    for i in range(n, 0, -1):
        for j in range(m, 0, -1):
            visits[i - 1, j - 1] += visits[i, j] * odds[i, j, 0]
            visits[i - 1, j] += visits[i, j] * odds[i, j, 1]
            visits[i, j - 1] += visits[i, j] * odds[i, j, 2]
    return totals[n, m], visits[1:, 1:]


def soft_dtw_alignment(x, y, gamma=1.0, **band):
    value, alignment = _recursion(banded(squared_distances(x, y), **band), float(gamma))
    return alignment, value


def soft_dtw(x, y, gamma=1.0, divergence=False, **band):
    value = soft_dtw_alignment(x, y, gamma, **band)[1]
    return value - (soft_dtw(x, x, gamma, **band) + soft_dtw(y, y, gamma, **band)) / 2 if divergence else value


def dtw(x, y, **band):
    return np.sqrt(soft_dtw(x, y, 0, **band))


def soft_dtw_value_and_grad(x, y, gamma=1.0, divergence=False, **band):
    alignment, value = soft_dtw_alignment(x, y, gamma, **band)
    pulls = [2 * alignment * (a[:, None] - b) for a, b in zip(table(x).T, table(y).T, strict=True)]
    grad_x = np.stack([pull.sum(axis=1) for pull in pulls], axis=1).reshape(np.shape(x))
    grad_y = np.stack([-pull.sum(axis=0) for pull in pulls], axis=1).reshape(np.shape(y))
    if divergence:
        xx, yy = soft_dtw_value_and_grad(x, x, gamma, **band), soft_dtw_value_and_grad(y, y, gamma, **band)
        return value - (xx[0] + yy[0]) / 2, grad_x - (xx[1] + xx[2]) / 2, grad_y - (yy[1] + yy[2]) / 2
    return value, grad_x, grad_y


def log_gak(x, y, sigma=1.0, normalize=True, **band):
    if normalize:
        xy, xx, yy = (log_gak(a, b, sigma, False, **band) for a, b in ((x, y), (x, x), (y, y)))
        return xy - (xx + yy) / 2
    exponents = squared_distances(x, y) / (2 * sigma**2)
    return -_recursion(banded(exponents + np.log(2 - np.exp(-exponents)), **band), 1.0)[0]


def transformed(path, lead_lag=False, add_time=False, end_time=1.0, basepoint=False):
    path = table(path)
    if lead_lag:
        twice = np.repeat(path, 2, axis=0)
        path = np.hstack([twice[:-1], twice[1:]])
    if add_time:
        path = np.column_stack([path, np.linspace(0, end_time, len(path))])
    return np.vstack([np.zeros(path.shape[1]), path]) if basepoint else path


@numba.njit
def _goursat(increments, parts):
    above = np.ones(increments.shape[1] * parts + 1)
    for i in range(increments.shape[0] * parts):
        row = np.ones_like(above)
        for j in range(len(above) - 1):
            z = increments[i // parts, j // parts] / parts**2
            row[j + 1] = (1 + z / 2 + z * z / 12) * (row[j] + above[j + 1]) - (1 - z * z / 12) * above[j]
        above = row
    return above[-1]


def signature_kernel(x, y, static_kernel="linear", rbf_scale=1.0, dyadic_order=0, normalize=False, **transforms):
    x, y = transformed(x, **transforms), transformed(y, **transforms)
    if normalize:
        xy, xx, yy = (
            signature_kernel(a, b, static_kernel, rbf_scale, dyadic_order) for a, b in ((x, y), (x, x), (y, y))
        )
        return xy / (np.sqrt(xx) * np.sqrt(yy))
    if static_kernel == "linear":
        increments = np.diff(x, axis=0) @ np.diff(y, axis=0).T
    else:
        increments = np.diff(np.diff(np.exp(-squared_distances(x, y) / rbf_scale), axis=1), axis=0)
    return _goursat(np.ascontiguousarray(increments), 2**dyadic_order)


def all_pairs(function, X, Y, *args, **options):
    return np.array([[function(x, y, *args, **options) for y in Y] for x in X])
