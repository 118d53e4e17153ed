"""The arrays behind a launch's pointers."""

from ..._core.arrays import Array
from ..._core.batch import Batch
from .arguments import BatchArguments, SweepArguments
from .blueprint import Workspace
from .runtime import Launcher


class Memory:
    """Gives the addresses of contiguous arrays, and keeps them alive until the launch is in the stream."""

    def __init__(self, device: Launcher) -> None:
        self._device = device
        self._arrays: list[Array] = []

    def __call__(self, array: Array | None) -> int | None:
        if array is None:
            return None
        self._arrays.append(array)
        return self._device.address(array)

    def series(self, batch: Batch) -> BatchArguments:
        return BatchArguments(self(batch.points), None, self(batch.starts), self(batch.lengths), 0, None, batch.size)

    def provide(self, arguments: SweepArguments, sizes: Workspace) -> None:
        for name, size in zip(sizes._fields, sizes, strict=True):
            if size > 0:
                setattr(arguments, name, self(self._device.workspace(size)))
