"""Every window against every other, with no pruning. Moments are in long double."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from . import table


def scaled(series):
    """Along the last axis but one."""
    rises = series.astype(np.longdouble) - series[..., :1, :]
    rises -= rises.mean(axis=-2, keepdims=True)
    spread = np.sqrt((rises * rises).mean(axis=-2, keepdims=True))
    return (rises / np.where(spread > 0, spread, 1)).astype(float)


@np.errstate(invalid="ignore")
def windows(series, length, normalize):
    found = sliding_window_view(table(series), length, axis=0).transpose(0, 2, 1)
    return scaled(found) if normalize else found


COSTS = {
    "sqeuclidean": lambda a, b: ((a - b) ** 2).sum(axis=-1),
    "half_sqeuclidean": lambda a, b: ((a - b) ** 2).sum(axis=-1) / 2,
    "euclidean": lambda a, b: np.sqrt(((a - b) ** 2).sum(axis=-1)),
    "l1": lambda a, b: abs(a - b).sum(axis=-1),
    "neg_dot": lambda a, b: -(a * b).sum(axis=-1),
    "cosine": lambda a, b: 1 - (a * b).sum(axis=-1) / np.sqrt((a * a).sum(axis=-1) * (b * b).sum(axis=-1)),
}


@np.errstate(invalid="ignore")
def totals(X, Y, radius, cost="sqeuclidean"):
    """Of all pairs of series of one length. It is +inf for one with a gap."""
    length = X.shape[1]
    above, radius = {-1: 0.0}, length if radius is None else radius
    for i in range(length):
        row = {}
        for j in range(max(i - radius, 0), min(i + radius + 1, length)):
            best = np.minimum(np.minimum(above.get(j - 1, np.inf), above.get(j, np.inf)), row.get(j - 1, np.inf))
            row[j] = best + COSTS[cost](X[:, None, i], Y[None, :, j])
        above = row
    return np.where(np.isfinite(above[length - 1]), above[length - 1], np.inf)


def apart(order, length, k, *places):
    """Each of `places` has an array of starts for each recording."""
    chosen = []
    for one in order:
        if len(chosen) != k and all(
            abs(a[one] - b[other]) >= length for other in chosen for own in places for a in own for b in own
        ):
            chosen.append(one)
    return np.array(chosen, int)


def search(query, recording, k, radius, normalize, most=np.inf, cost="sqeuclidean"):
    """Totals and starts."""
    length = len(query)
    (row,) = totals(windows(query, length, normalize), windows(recording, length, normalize), radius, cost)
    order = [start for start in np.argsort(row, kind="stable") if row[start] <= most and row[start] < np.inf]
    return row[starts := apart(order, length, k, [np.arange(len(row))])], starts


def profile(x, length, other=None, radius=0, normalize=True, cost="sqeuclidean"):
    """Totals and indices."""
    own = windows(x, length, normalize)
    matrix = totals(own, own if other is None else windows(other, length, normalize), radius, cost)
    if other is None:
        matrix[abs(np.subtract.outer(*[np.arange(len(own))] * 2)) <= np.ceil(length / 4)] = np.inf
    return matrix.min(axis=1), np.where(matrix.min(axis=1) < np.inf, matrix.argmin(axis=1), -1)


def motifs(distances, indices, length, k, is_own):
    starts, order = np.arange(len(indices)), np.argsort(distances, kind="stable")
    places = [[starts, indices]] if is_own else [[starts], [indices]]
    chosen = apart(order[indices[order] >= 0], length, k, *places)
    return distances[chosen], chosen, indices[chosen]


def discords(distances, indices, length, k):
    order = np.argsort(-distances, kind="stable")
    chosen = apart(order[indices[order] >= 0], length, k, [np.arange(len(indices))])
    return distances[chosen], chosen, indices[chosen]


def rolling(series, window, method="standard"):
    series, result = table(series), []
    for time in range(len(series)):
        near = series[(first := max(time - window // 2, 0)) : time - window // 2 + window]
        low, width = near.min(axis=0), np.ptp(near, axis=0)
        result.append(
            scaled(near)[time - first] if method == "standard" else (series[time] - low) / (width + (width == 0))
        )
    return np.array(result)
