"""A sweep's launches, worked out once so that they can be repeated on other arrays with almost no Python."""

import ctypes
from collections.abc import Iterator, Sequence
from typing import Any

from .arguments import SweepArguments
from .memory import Memory
from .runtime import Gpu
from .sweep import Sweep

_ARRAY_SHIFT = 48  # while recording, an address is the array's number and an offset into it
_ALIGNMENT = 256


def placeholder(number: int) -> int:
    """What stands for an address in the sweep's arguments: that of the caller's array of this number, from 1 on."""
    return (number + 1) << _ARRAY_SHIFT


def _pointer_words(structure: Any, first: int = 0) -> Iterator[int]:
    for name, kind in structure._fields_:
        word = first + getattr(structure, name).offset // 8
        if kind is ctypes.c_void_p:
            yield word
        elif issubclass(kind, ctypes.Structure):
            yield from _pointer_words(kind, word)


_POINTERS = tuple(_pointer_words(SweepArguments))
_Words = ctypes.c_int64 * (ctypes.sizeof(SweepArguments) // 8)


class Recording:
    """It stands in for the GPU while the sweep launches. All workspaces become parts of one, which is array 0."""

    def __init__(self, gpu: Gpu, sweep: Sweep) -> None:
        self.gpu, self.workspace_bytes = gpu, 0
        # As for `Gpu.submit`, and for a launch its pointers, each as its word, its array and an offset.
        self._steps: list[tuple[str | None, int, Any, list[tuple[int, int, int]]]] = []
        sweep.launch(self, Memory(self))

    def replay(self, addresses: Sequence[int], stream: int) -> None:
        steps = []
        for kernel, size, recorded, pointers in self._steps:
            operand = addresses[0] + recorded if kernel is None else _Words.from_buffer_copy(recorded)
            for word, array, offset in pointers:
                operand[word] = addresses[array] + offset
            steps.append((kernel, size, operand))
        self.gpu.submit(stream, steps)

    def workspace(self, size: int) -> int:
        offset = -(-self.workspace_bytes // _ALIGNMENT) * _ALIGNMENT
        self.workspace_bytes = offset + size
        return offset

    def address(self, array: int) -> int:
        return placeholder(0) + array

    def clear(self, array: int, size: int) -> None:
        self._steps.append((None, size, array, []))

    def resident_warps(self, name: str) -> int:
        return self.gpu.resident_warps(name)

    def launch(self, name: str, warps: int, arguments: ctypes.Structure) -> None:
        words = _Words.from_buffer_copy(arguments)
        pointers = [
            (word, *divmod(words[word] - placeholder(0), 1 << _ARRAY_SHIFT)) for word in _POINTERS if words[word]
        ]
        self._steps.append((name, warps, bytes(arguments), pointers))
