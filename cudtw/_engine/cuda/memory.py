"""The arrays behind a launch's pointers."""

from ..._core.arrays import Array
from ..._core.batch import Batch
from .arguments import BatchArguments
from .runtime import Device


class Memory:
    """Gives the addresses of contiguous arrays, and keeps them alive until the launch is in the stream."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._arrays: list[Array] = []

    def __call__(self, array: Array | None) -> int | None:
        if array is None:
            return None
        self._arrays.append(array)
        return self._device.address(array)

    def series(self, batch: Batch) -> BatchArguments:
        starts, lengths = self(batch.listed_starts), self(batch.listed_lengths)
        return BatchArguments(self(batch.points), None, starts, lengths, batch.room, None, batch.size)
