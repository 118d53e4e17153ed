"""Launches that are worked out once, so that they can be repeated on other arrays with almost no Python."""

import ctypes
import functools
from collections.abc import Sequence
from typing import Any

from .memory import Memory
from .runtime import Gpu
from .sweep import Sweep

_ARRAY_SHIFT = 48  # while recording, an address is the array's number and an offset into it
_ALIGNMENT = 256


def placeholder(number: int) -> int:
    """What stands for an address in a kernel's arguments: that of the caller's array of this number, from 1 on."""
    return (number + 1) << _ARRAY_SHIFT


def _located(address: int) -> tuple[int, int]:
    return divmod(address - placeholder(0), 1 << _ARRAY_SHIFT)


@functools.cache
def _pointer_words(structure: Any) -> tuple[int, ...]:
    words: list[int] = []
    for name, kind in structure._fields_:
        first = getattr(structure, name).offset // 8
        inner = (0,) if kind is ctypes.c_void_p else _pointer_words(kind) if issubclass(kind, ctypes.Structure) else ()
        words += (first + word for word in inner)
    return tuple(words)


class Recording:
    """It stands in for the GPU while kernels are launched. All workspaces become parts of one, which is array 0."""

    def __init__(self, gpu: Gpu) -> None:
        self.gpu, self.workspace_bytes = gpu, 0
        # As for `Gpu.submit`, with the pointers among the words, each as its place, its array and an offset.
        self._steps: list[tuple[str | None, int, Any, list[tuple[int, int, int]]]] = []
        # In a loop, a pool hands out the same few blocks again and again.
        self._with_addresses = functools.lru_cache(maxsize=4)(self._filled_in)

    def replay(self, addresses: Sequence[int], stream: int) -> None:
        self.gpu.submit(stream, self._with_addresses(*addresses))

    def _filled_in(self, *addresses: int) -> list[tuple[str | None, int, Any]]:
        steps = []
        for kernel, size, recorded, pointers in self._steps:
            operand = type(recorded).from_buffer_copy(recorded)
            for word, array, offset in pointers:
                operand[word] = addresses[array] + offset
            steps.append((kernel, size, operand))
        return steps

    def sweep(self, sweep: Sweep) -> None:
        with self.gpu.activated():
            sweep.launch(self, Memory(self), self.workspace)

    def workspace(self, size: int) -> int:
        offset = -(-self.workspace_bytes // _ALIGNMENT) * _ALIGNMENT
        self.workspace_bytes = offset + size
        return placeholder(0) + offset

    def address(self, array: int) -> int:
        return array

    def clear(self, array: int, size: int, byte: int = 0) -> None:
        self._steps.append((None, size, (ctypes.c_int64 * 2)(0, byte), [(0, *_located(array))]))

    def resident_warps(self, name: str) -> int:
        return self.gpu.resident_warps(name)

    def launch(self, name: str, warps: int, arguments: ctypes.Structure) -> None:
        words = (ctypes.c_int64 * (ctypes.sizeof(arguments) // 8)).from_buffer_copy(arguments)
        pointers = [(word, *_located(words[word])) for word in _pointer_words(type(arguments)) if words[word]]
        self._steps.append((name, warps, words, pointers))
