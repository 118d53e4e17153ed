"""The silhouette of a clustering, summed block by block."""

from typing import Any

import numpy as np

from .._core.arrays import Array, Series, to_host
from .._input.calls import Options, read_pairs
from .._input.per_series import read_cluster_labels
from .._input.precomputed import read_precomputed, require_distances, rows_of
from .measure import Measure
from .pairwise.blocks import Block, Blocks


def silhouette(measure: Measure | None, X: Series, labels: Any, options: Options, progress: bool) -> float:
    """Without a measure, X holds the distances."""
    given, _ = read_pairs(X, None, options)
    clusters, sizes = _clusters(read_cluster_labels(labels, given))
    if measure is None:
        sums = _given_sums(read_precomputed(given, given.shape[0]), clusters)
    else:
        sums = _sums_by_cluster(Blocks(given, given, options, measure), clusters, progress)
    series, others = np.arange(len(clusters)), sizes[clusters] - 1
    within = sums[clusters, series] / np.maximum(others, 1)
    sums[clusters, series] = np.inf
    between = (sums / sizes[:, None]).min(axis=0)
    larger = np.maximum(within, between)
    return float(np.mean(np.divide(between - within, larger, np.zeros(len(series)), where=(others > 0) & (larger > 0))))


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


def _given_sums(distances: Array, clusters: np.ndarray) -> np.ndarray:
    order, sums = np.argsort(clusters, kind="stable"), np.zeros((clusters.max() + 1, len(clusters)))
    for rows, block in rows_of(distances):
        require_distances(rows, block)
        np.fill_diagonal(block[:, rows], 0)
        sums[:, rows] = np.add.reduceat(block[:, order], np.searchsorted(clusters[order], range(len(sums))), axis=1).T
    return sums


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
