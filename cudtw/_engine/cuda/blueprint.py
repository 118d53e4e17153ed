"""What a plan says: the kernels, their shape and their workspace."""

from collections.abc import Mapping
from typing import NamedTuple

from .arguments import SweepArguments
from .launches import Recording


class Workspace(NamedTuple):
    """Bytes for each of the kernels' arguments of these names."""

    seams: int = 0
    back_seams: int = 0
    tape: int = 0
    kept_seams: int = 0
    checkpoints: int = 0
    stored_costs: int = 0
    static_matrices: int = 0
    frames: int = 0
    slopes: int = 0

    def provide(self, arguments: SweepArguments, recording: Recording) -> None:
        for name, size in zip(self._fields, self, strict=True):
            if size > 0:
                setattr(arguments, name, recording.scratch(size))


class Store(NamedTuple):
    """The strips in which kernels/cuda/costs/store.cuh holds a grid."""

    width: int = 0
    stride: int = 0  # of its rows
    height: int = 0
    most_rows: int = 0
    skew_shift: int = 0  # this and the next two as in kernels/cuda/job.cuh
    lead: int = 0
    longest_direct: int = 0
    span: int = 1  # the strips of the sweep that lie in one


class Tiling(NamedTuple):
    """A kernel that works on the store."""

    kernel: str
    blocks: int  # for each pair
    warps: int = 1  # this and the next of a block
    shared_bytes: int = 0


class Plan(NamedTuple):
    time: float  # in cycles, by a rough model
    least_bytes: int  # if that is over the budget, the rest means nothing
    kernels: tuple[str, ...]  # one that does the strips in turn, or a pipeline's forward pass and backward pass
    lanes: int
    width: int
    height: int
    strips: int
    tape_steps: int
    warps: int  # at most
    per_warp: Workspace
    most_rows: int
    packing: int  # the stride of the points of y in their packed copy, or 0 if there is none
    # For a pipeline:
    launch_time: float = 0  # the part of `time` that its launches take even if they find no pair
    launch_pairs: int = 0
    panel_strips: int = 0
    per_pair: Workspace = Workspace()
    strip_checkpoints: int = 0
    ahead: int = 0  # as in kernels/cuda/job.cuh. Then the last kernel records those
    store: Store = Store()
    tilings: Mapping[str, Tiling] = {}  # for the pairs' "frames", their "costs", and the gradients in "x" and "y"
