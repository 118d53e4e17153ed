"""Around CTC's sweep. The twin of kernels/labels.cu, for lengths and labels that the host has checked."""

from collections.abc import Iterator

import numpy as np

from .._job import LabelGrid, Labelling


def _extended(labelling: Labelling) -> Iterator[tuple[int, int, np.ndarray]]:
    """Each pair with its frames and the class of each column. A target that outnumbers the frames has no columns."""
    for pair, (frames, count) in enumerate(zip(labelling.frame_counts, labelling.label_counts, strict=True)):
        start = pair * labelling.label_room if labelling.label_starts is None else labelling.label_starts[pair]
        classes = np.full(2 * count + 1, labelling.blank)
        classes[1::2] = labelling.labels[start : start + count]
        yield pair, frames, classes[: len(classes) * (count <= frames)]


def label_costs(labelling: Labelling) -> LabelGrid:
    log_probs = labelling.log_probs
    pairs, rows, columns = shape = labelling.grid_shape
    costs, sizes = np.zeros(shape, log_probs.dtype), np.empty((3, pairs), np.int64)
    open_columns = np.zeros((pairs, columns), bool)
    for pair, frames, classes in _extended(labelling):
        sizes[:, pair] = pair * rows, frames + 2, max(len(classes), 1)
        costs[pair, 0, 0] = 0 if len(classes) > 0 else np.inf
        costs[pair, 1 : frames + 1, : len(classes)] = -log_probs[:frames, pair][:, classes]
        open_columns[pair, 2 : len(classes)] = classes[2:] != classes[:-2]
    return LabelGrid(costs, sizes, open_columns, None)


def sum_by_label(labelling: Labelling, grid: LabelGrid) -> np.ndarray:
    gradient = np.zeros_like(labelling.log_probs.swapaxes(0, 1), order="C")
    for pair, frames, classes in _extended(labelling):
        order = np.argsort(classes, kind="stable")
        present, firsts = np.unique(classes[order], return_index=True)
        visits = grid.costs[pair, 1 : frames + 1][:, order]
        gradient[pair, :frames][:, present] = -np.add.reduceat(visits, firsts, axis=1, dtype=np.float64)
    return gradient
