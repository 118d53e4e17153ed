"""What an engine needs to lay out CTC's grid: the frames against a target that has blanks around its labels.

The grid has a free row before the frames and one after, so that paths run from corner to corner.
"""

from typing import Any, NamedTuple

from .arrays import Array
from .batch import Batch


class Labelling(NamedTuple):
    """The shapes of a call, and its options."""

    frames: int
    pairs: int
    classes: int
    most_labels: int  # no target is longer, unless it also outnumbers its frames
    label_room: int  # no target may be longer
    total_labels: int
    blank: int
    divides: bool  # by the target's length
    zero_infinity: bool


class LabelledFrames(NamedTuple):
    labelling: Labelling
    log_probs: Array  # (frames, pairs, classes)
    labels: Array  # int64: a row for each pair, or all end to end
    frame_counts: Array
    label_counts: Array


class LabelGrid(NamedTuple):
    rows: Batch
    columns: Batch
    open_columns: Array  # as in `Tables`
    visits: Array  # for the alignment
    links: Any  # the engine's own way from the columns back to the classes
