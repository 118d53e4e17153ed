"""The formulas in plain float64, on whole grids. Shares no code with the product."""

import numba
import numpy as np
from numpy.linalg import norm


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
def _recursion(costs, gamma, penalty=0.0):
    """The value, and its derivatives in the costs, gamma and the penalty."""
    n, m = costs.shape
    totals = np.full((n + 1, m + 1), np.inf)
    totals[0, 0] = 0
    odds = np.zeros((n + 1, m + 1, 3))  # of the steps from the diagonal, above and the left
    for i in range(1, n + 1):
        for j in range(1, m + 1):
            before = (totals[i - 1, j - 1], totals[i - 1, j] + penalty, totals[i, j - 1] + penalty)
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
    in_gamma = in_penalty = 0.0
    for i in range(n, 0, -1):
        for j in range(m, 0, -1):
            visits[i - 1, j - 1] += visits[i, j] * odds[i, j, 0]
            visits[i - 1, j] += visits[i, j] * odds[i, j, 1]
            visits[i, j - 1] += visits[i, j] * odds[i, j, 2]
            in_penalty += visits[i, j] * (odds[i, j, 1] + odds[i, j, 2])
            for s in range(3):
                in_gamma += visits[i, j] * odds[i, j, s] * np.log(odds[i, j, s]) if odds[i, j, s] > 0 else 0
    return totals[n, m], visits[1:, 1:], in_gamma, in_penalty


def channel_terms(cost, a, b):
    """One channel's share of a cost, and its derivatives in `a` and in `b`."""
    if cost == "l1":
        return np.abs(a - b), np.sign(a - b), np.sign(b - a)
    if cost in ("neg_dot", "cosine"):
        return -a * b, -b, -a
    if cost == "bce":
        return -b * np.log(a) - (1 - b) * np.log(1 - a), (a - b) / (a * (1 - a)), np.log((1 - a) / a)
    gain = 0.5 if cost == "half_sqeuclidean" else 1
    return gain * (a - b) ** 2, 2 * gain * (a - b), 2 * gain * (b - a)


def cost_matrix(x, y, cost="sqeuclidean"):
    x, y = table(x), table(y)
    if cost.endswith("euclidean"):
        squares = squared_distances(x, y)
        return {"sqeuclidean": squares, "half_sqeuclidean": squares / 2, "euclidean": np.sqrt(squares)}[cost]
    total = sum(channel_terms(cost, a[:, None], b)[0] for a, b in zip(x.T, y.T, strict=True))
    return 1 + total / np.outer(norm(x, axis=1), norm(y, axis=1)) if cost == "cosine" else total


def pulled_back(x, y, cost, weights):
    """The gradients of sum(weights * cost_matrix(x, y)). Only the cells that count are visited."""
    x, y, (i, j) = table(x), table(y), np.nonzero(np.abs(weights) > 1e-30)
    a, b, weights = x[i], y[j], weights[i, j][:, None]
    _, in_a, in_b = channel_terms(cost, a, b)
    if cost == "euclidean":
        distances = norm(a - b, axis=1, keepdims=True)
        weights = weights / (2 * np.where(distances > 0, distances, np.inf))
    if cost == "cosine":
        dot, of_a, of_b = ((u * v).sum(axis=1, keepdims=True) for u, v in ((a, b), (a, a), (b, b)))
        in_a, in_b, weights = in_a + a * dot / of_a, in_b + b * dot / of_b, weights / np.sqrt(of_a * of_b)
    grad_x, grad_y = np.zeros_like(x), np.zeros_like(y)
    np.add.at(grad_x, i, weights * in_a)
    np.add.at(grad_y, j, weights * in_b)
    return grad_x, grad_y


def divisor(n, m, divide_by):
    return {None: 1, "n": n, "m": m, "nm": n * m, "ctc": (m - 1) / 2 or 1}[divide_by]


def align(costs, gamma=1.0, warp_penalty=0.0, free_tail=False, **band):
    """The value, and its derivatives in the costs, gamma and the penalty."""
    grid = banded(np.pad(np.asarray(costs, np.float64), (0, int(free_tail))), **band)
    value, visits, in_gamma, in_penalty = _recursion(grid, float(gamma), float(warp_penalty))
    return value, visits[: len(costs), : len(costs[0])], in_gamma, in_penalty


def soft_dtw_alignment(x, y, gamma=1.0, cost="sqeuclidean", **options):
    value, alignment, _, _ = align(cost_matrix(x, y, cost), gamma, **options)
    return alignment, value


def soft_dtw(x, y, gamma=1.0, divergence=False, divide_by=None, **options):
    value = soft_dtw_alignment(x, y, gamma, **options)[1]
    if divergence:
        value -= (soft_dtw(x, x, gamma, **options) + soft_dtw(y, y, gamma, **options)) / 2
    return value / divisor(len(x), len(y), divide_by)


def dtw(x, y, cost="sqeuclidean", **band):
    total = soft_dtw(x, y, 0, cost=cost, **band)
    return np.sqrt(total) if cost == "sqeuclidean" else total


def soft_dtw_derivatives(x, y, gamma=1.0, divergence=False, cost="sqeuclidean", divide_by=None, **options):
    """The value, and its derivatives in x, y, gamma and the penalty."""
    value, alignment, in_gamma, in_penalty = align(cost_matrix(x, y, cost), gamma, **options)
    grad_x, grad_y = pulled_back(x, y, cost, alignment)
    parts = [value, grad_x.reshape(np.shape(x)), grad_y.reshape(np.shape(y)), in_gamma, in_penalty]
    if divergence:
        xx, yy = (soft_dtw_derivatives(z, z, gamma, cost=cost, **options) for z in (x, y))
        twice = [xx[0] + yy[0], xx[1] + xx[2], yy[1] + yy[2], xx[3] + yy[3], xx[4] + yy[4]]
        parts = [part - own / 2 for part, own in zip(parts, twice, strict=True)]
    return [part / divisor(len(x), len(y), divide_by) for part in parts]


def soft_dtw_value_and_grad(x, y, gamma=1.0, **options):
    return soft_dtw_derivatives(x, y, gamma, **options)[:3]


def soft_dtw_vjp(X, Y, cotangent, gamma=1.0, **options):
    """The derivatives of sum(cotangent * values) in each series of X, each of Y, gamma and the penalty."""
    grad_X, grad_Y, parameters = [0] * len(X), [0] * len(Y), np.zeros(2)
    for (i, j), weight in np.ndenumerate(cotangent):
        _, grad_x, grad_y, *rest = soft_dtw_derivatives(X[i], Y[j], gamma, **options)
        grad_X[i], grad_Y[j] = grad_X[i] + weight * grad_x, grad_Y[j] + weight * grad_y
        parameters += weight * np.array(rest)
    return grad_X, grad_Y, *parameters


def log_gak(x, y, sigma=1.0, normalize=True, **band):
    if normalize:
        xy, xx, yy = (log_gak(a, b, sigma, False, **band) for a, b in ((x, y), (x, x), (y, y)))
        return xy - (xx + yy) / 2
    exponents = squared_distances(x, y) / (2 * sigma**2)
    return -_recursion(banded(exponents + np.log(2 - np.exp(-exponents)), **band), 1.0)[0]


def all_pairs(function, X, Y, *args, **options):
    return np.array([[function(x, y, *args, **options) for y in Y] for x in X])
