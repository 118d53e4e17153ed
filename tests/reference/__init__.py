"""The formulas in plain float64, on whole grids. Shares no code with the product."""

import numpy as np
from joblib import Parallel, delayed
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


def diagonals(n, m):
    """Slices of a flat (n + 1, m + 1) array: each anti-diagonal, and the cells diagonally before, above and left."""
    for total in range(2, n + m + 1) if n and m else ():
        first, last = max(total - m, 1) * m + total, min(total - 1, n) * m + total
        yield [slice(first - back, last - back + 1, m) for back in (0, m + 2, m + 1, 1)]


def bordered(cells):
    return np.pad(np.asarray(cells, np.float64), ((1, 0), (1, 0))).ravel()


def _totals(costs, gamma, penalty):
    """With a border above and to the left."""
    own, totals = bordered(costs), np.full(np.add(costs.shape, 1), np.inf)
    flat, totals[0, 0] = totals.reshape(-1), 0
    for here, diag, up, left in diagonals(*costs.shape):
        before = np.array([flat[diag], flat[up] + penalty, flat[left] + penalty])
        best = before.min(axis=0)
        if gamma > 0:
            best -= gamma * np.log(np.fmax(np.exp((best - before) / gamma).sum(axis=0), 1))
        flat[here] = own[here] + best
    return totals


@np.errstate(invalid="ignore", over="ignore")
def _value(costs, gamma, warp_penalty=0.0, free_tail=False, **band):
    return _totals(banded(np.pad(costs, (0, int(free_tail))), **band), gamma, warp_penalty)[-1, -1]


@np.errstate(invalid="ignore", over="ignore")
def _recursion(costs, gamma, penalty=0.0):
    """The value, and its derivatives in the costs, gamma and the penalty."""
    totals = _totals(costs, gamma, penalty)
    flat, visits, in_gamma, in_penalty = totals.ravel(), np.zeros(totals.size), 0.0, 0.0
    visits[-1] = flat[-1] < np.inf
    for here, diag, up, left in reversed(list(diagonals(*costs.shape))):
        before = np.array([flat[diag], flat[up] + penalty, flat[left] + penalty])
        if gamma > 0:
            odds = np.fmax(np.exp((before.min(axis=0) - before) / gamma), 0)
            odds /= np.maximum(odds.sum(axis=0), 1)
        else:
            odds = np.arange(3)[:, None] == before.argmin(axis=0)
        flows = visits[here] * odds
        for earlier, flow in zip((diag, up, left), flows, strict=True):
            visits[earlier] += flow
        in_gamma, in_penalty = (
            in_gamma + (flows * np.log(odds + (odds == 0), dtype=float)).sum(),
            in_penalty + flows[1:].sum(),
        )
    return flat[-1], visits.reshape(totals.shape)[1:, 1:], in_gamma, in_penalty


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


def soft_dtw(x, y, gamma=1.0, divergence=False, divide_by=None, cost="sqeuclidean", **options):
    value = _value(cost_matrix(x, y, cost), gamma, **options)
    if divergence:
        value -= sum(soft_dtw(z, z, gamma, cost=cost, **options) for z in (x, y)) / 2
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
    return -_value(exponents + np.log(2 - np.exp(-exponents)), 1.0, **band)


def each_pair(function, X, Y, *args, **options):
    """A list, row after row. It takes several cores inside `joblib.parallel_config`."""
    return Parallel()(delayed(function)(x, y, *args, **options) for x in X for y in Y)


def all_pairs(function, X, Y, *args, **options):
    results = np.array(each_pair(function, X, Y, *args, **options))
    return results.reshape(len(X), len(Y), *results.shape[1:])
