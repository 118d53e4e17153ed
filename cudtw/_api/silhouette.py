"""The silhouette of a clustering, summed block by block."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._algorithms.pairwise.blocks import Block, Blocks, Pairwise
from .._core.arrays import Array, Series, to_host
from .._core.checks import one_of, picked, real_number
from .._input.calls import Options, read_pairs
from .._input.per_series import read_cluster_labels
from .._measures.dtw import SlackOption, Warping
from .._measures.soft_dtw import describe_soft_dtw
from .docs import documented

_DIVERGENCE = {"divergence": True, "warp_penalty": 0.0, "free_tail": False, "divide_by": None}


@documented
def silhouette_score(
    X: Series,
    labels: ArrayLike,
    *,
    metric: str = "dtw",
    gamma: float = 1.0,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    slack: SlackOption = 0,
    independent_channels: bool = False,
    cost: str = "sqeuclidean",
    squared: bool = False,
    progress: bool = False,
    x_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
) -> float:
    """The mean over the series of ``(b - a) / max(a, b)``, from -1 to 1, where greater is better (Rousseeuw, 1987).

    ``a`` is a series' mean distance to the others of its cluster, and ``b`` that to the nearest other cluster.
    A series alone in its cluster counts as 0. Only one sum is kept for each series and cluster, never the matrix.

    Parameters
    ----------
    $collection
    labels : array-like of shape (n,)
        Each series' cluster. There must be at least 2 clusters, and fewer than there are series.
    metric : {"dtw", "soft_dtw"}, default="dtw"
        The distance: `dtw`, or the divergence of `soft_dtw`, since soft-DTW itself can be negative.
    gamma : float, default=1.0
        The smoothing, for "soft_dtw".
    $warping
    $squared
    $progress
    $own_lengths
    $where

    Returns
    -------
    score : float

    Examples
    --------
    >>> from cudtw import silhouette_score
    >>> X = [[0, 5, 0, 0], [0, 0, 5, 0], [0, -5, 0, 0], [0, 0, -5, 0]]
    >>> silhouette_score(X, [0, 0, 1, 1]), silhouette_score(X, [0, 1, 0, 1])
    (1.0, -0.5)
    """
    arguments = dict(locals())
    given, _ = read_pairs(X, None, options := picked(Options, arguments))
    clusters, sizes = _clusters(read_cluster_labels(labels, given))
    sums = _sums_by_cluster(Blocks(given, given, options, partial(_describe, arguments)), clusters, progress)
    series, others = np.arange(len(clusters)), sizes[clusters] - 1
    within = sums[clusters, series] / np.maximum(others, 1)
    sums[clusters, series] = np.inf
    between = (sums / sizes[:, None]).min(axis=0)
    larger = np.maximum(within, between)
    return float(np.mean(np.divide(between - within, larger, np.zeros(len(series)), where=(others > 0) & (larger > 0))))


def _describe(arguments: Mapping[str, Any], dtype: np.dtype) -> Pairwise:
    warping = Warping.of(arguments)
    real_number(arguments["gamma"], "gamma", least=0)
    if one_of(arguments["metric"], "metric", "dtw", "soft_dtw") == "dtw":
        warping.require_distances("A silhouette")
        return warping.pairwise
    if any(warping.measure.slack) or warping.by_channel or arguments["squared"]:
        raise ValueError('slack, independent_channels and squared are options of metric="dtw", not of "soft_dtw".')
    return describe_soft_dtw({**arguments, **_DIVERGENCE}, dtype)


def _clusters(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count = len(labels)
    try:
        _, clusters, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    except TypeError as error:
        raise TypeError(f"labels must be all numbers or all strings: {error}") from error
    if not 2 <= len(sizes) < count:
        raise ValueError(
            f"labels has {len(sizes)} clusters, but a silhouette of {count} series needs 2 to {count - 1}."
        )
    return clusters, sizes


def _sums_by_cluster(blocks: Blocks, clusters: np.ndarray, progress: bool) -> np.ndarray:
    """(cluster, series): the sum of that series' distances to that cluster's members."""
    engine, xp, sums = blocks.engine, blocks.engine.xp, np.zeros((clusters.max() + 1, len(clusters)))

    def add(series: slice, members: slice, by_member: Array) -> None:
        order = np.argsort(clusters[members], kind="stable")
        present, firsts = np.unique(clusters[members][order], return_index=True)
        rows = xp.ascontiguousarray(by_member[xp.asarray(order)])
        sums[present, series] += to_host(engine.sum_rows(rows, xp.ones(len(order)), np.append(firsts, len(order))))

    def take(block: Block) -> None:
        distances = xp.maximum(block.values, 0)  # some options allow a divergence below 0
        if block.rows == block.columns:
            xp.fill_diagonal(distances, 0)
        add(block.rows, block.columns, distances.T)
        if block.has_mirror:
            add(block.columns, block.rows, distances)

    blocks.run(take, progress, "silhouette")
    return sums
