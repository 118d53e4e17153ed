"""Launches kernels/cuda/labels.cu."""

import numpy as np

from ..._core.arrays import Array
from ..._core.batch import Batch
from ..._core.labels import LabelGrid, LabelledFrames
from ..._core.rule import real_name
from .arguments import LabelArguments
from .memory import Memory
from .runtime import Device

_ROWS_OF_A_WARP = 4  # as in that file
_ALIGNED_COLUMNS = 4  # so that a lane reads and writes its part of a row at once


def grid(device: Device, labelled: LabelledFrames) -> LabelGrid:
    xp, labelling = device.xp, labelled.labelling
    pairs, rows, columns = labelling.pairs, labelling.frames + 2, 2 * labelling.most_labels + 1
    stride = -(-columns // _ALIGNED_COLUMNS) * _ALIGNED_COLUMNS
    # The visits replace the costs, each after the backward pass has last needed it.
    costs = xp.empty((pairs, rows, stride), labelled.log_probs.dtype)
    x = Batch.of(costs.reshape(-1, stride), None, xp.empty(pairs, np.int64), np.full(pairs, rows), exact=False)
    y = Batch.of_widths(x, xp.empty(pairs, np.int64), np.full(pairs, columns), exact=False)
    result = LabelGrid(x, y, xp.empty((pairs, stride), bool), costs, xp.empty((pairs, labelling.most_labels), np.int64))
    _launch(device, "label_costs", labelled, result)
    return result


def results(
    device: Device, labelled: LabelledFrames, grid: LabelGrid, totals: Array, gradient: bool
) -> tuple[Array, Array]:
    log_probs, values = labelled.log_probs, device.xp.empty(totals.shape)
    in_classes = device.xp.empty(log_probs.shape, log_probs.dtype) if gradient else None
    _launch(device, "label_results", labelled, grid, totals, values, in_classes)
    return values, in_classes


def _launch(
    device: Device, kernel: str, labelled: LabelledFrames, grid: LabelGrid, totals: Array = None, *outputs: Array
) -> None:
    (labelling, *given), memory, (pairs, rows, stride) = labelled, Memory(device), grid.visits.shape
    own = grid.visits, grid.rows.lengths, grid.columns.lengths, grid.links, grid.open_columns, totals
    arrays = map(memory, (*given, *(outputs or (None, None)), *own))
    arguments = LabelArguments(*arrays, *labelling, stride, labelled.labels.ndim == 1)
    device.launch(f"{kernel}<{real_name(grid.visits.dtype)}>", pairs * -(-rows // _ROWS_OF_A_WARP), arguments)
