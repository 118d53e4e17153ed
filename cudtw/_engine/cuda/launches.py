"""The one cache of prepared launches. Working one out takes Python longer than a GPU takes to run a small job.

A launch is recorded with placeholders for addresses. It is then called with the caller's buffers and stream.
"""

import bisect
import ctypes
import functools
from collections.abc import Callable, Hashable, Sequence
from ctypes import Structure, c_void_p
from typing import Any

import numpy as np

from .assumptions import Assumptions
from .runtime import Allocate, Device, Gpu, Step, Strided

_BUFFER_SHIFT = 44  # a placeholder is a buffer's number, and an offset into it
_ALIGNMENT = 256
_MOST_ASSUMING_CYCLES = 2**25  # about 16 ms


class Unrecordable(NotImplementedError):
    """The host would have to see an array's numbers, or send some, or CuPy alone has the operation."""


def placeholder(buffer: int) -> int:
    return (buffer + 1) << _BUFFER_SHIFT


class Recording(Device):
    """Stands in for a GPU. Its first buffers are the caller's, and the others become parts of one workspace."""

    def __init__(self, gpu: Gpu, given: int) -> None:
        self.gpu, self.given = gpu, given
        self.sizes: list[int] = [0] * given  # of each buffer, in bytes
        self.aliases: dict[int, int] = {}  # for a buffer that turns out to be a result: the caller's
        self.steps: list[Step] = []
        self.arguments = bytearray()
        self.results: Sequence[Strided | None] = ()  # if the launch says what they are
        self.assumptions: Assumptions | None = None
        self.form: Any = None  # in which a function gives those results
        self.cycles = 0.0  # that its sweeps take, roughly

    def standing_in_for(self, gpu: Gpu) -> "Recording":
        if gpu is not self.gpu:
            raise Unrecordable("another GPU")
        return self

    def count(self, cycles: float) -> None:
        self.cycles += cycles
        if self.assumptions is not None and self.cycles > _MOST_ASSUMING_CYCLES:
            raise Unrecordable("Python does not count beside it, and a wrong assumption would")

    def scratch(self, size: int) -> int:
        self.sizes.append(size)
        return placeholder(len(self.sizes) - 1)

    def allocate(self, size: int) -> tuple[int, object]:
        return self.scratch(size), None

    def submit(self, stream: int, steps: Sequence[Step], arguments: Any) -> None:
        self.steps += [step._replace(offset=step.offset + len(self.arguments)) for step in steps]
        self.arguments += bytes(arguments)


class Launch:
    def __init__(self, recording: Recording) -> None:
        self.cycles, self.results, self._given = recording.cycles, recording.results, recording.given
        self.assumptions, self.form = recording.assumptions, recording.form
        self.steps, self._words = recording.steps, np.frombuffer(recording.arguments, np.int64)
        # The pointers among those words: each one's step and place, and its buffer and offset there.
        listed = [
            (number, step.offset // 8 + word)
            for number, step in enumerate(self.steps)
            for word in _pointer_words(step.kind)
        ]
        steps, self._places = np.array([each for each in listed if self._words[each[1]]], int).reshape(-1, 2).T.copy()
        buffers, self._offsets = np.divmod(self._words[self._places] - placeholder(0), 1 << _BUFFER_SHIFT)
        self._buffers = np.array([recording.aliases.get(each, each) for each in buffers.tolist()], int)
        self.scratch_sizes = recording.sizes[recording.given :]
        self._scratch, self.workspace_bytes = _laid_out(recording, steps.tolist(), self._buffers.tolist())
        # In a loop, a pool hands out the same few blocks again and again.
        self._arguments = functools.lru_cache(maxsize=16)(self._arguments_in)

    def __call__(self, device: Device, stream: int, allocate: Allocate, addresses: Sequence[int]) -> None:
        workspace, _owner = allocate(self.workspace_bytes) if self.workspace_bytes else (0, None)
        device.submit(stream, self.steps, self._arguments(workspace, *addresses))

    def arguments_at(self, given: Sequence[int], scratch: Sequence[int]) -> Any:
        """For these addresses of the caller's buffers, and of the parts of the workspace."""
        addresses, words = np.array([*given, *[0] * (self._given - len(given)), *scratch]), self._words.copy()
        words[self._places] = addresses[self._buffers] + self._offsets
        return (ctypes.c_int64 * len(words)).from_buffer(words.data)

    def _arguments_in(self, workspace: int, *given: int) -> Any:
        return self.arguments_at(given, [workspace + offset for offset in self._scratch])


@functools.lru_cache(maxsize=1024)
def prepared(gpu: Gpu, record: Callable[..., Recording], *description: Hashable) -> Any:
    """The launch of `record(gpu, *description)`, or None if that is unrecordable."""
    try:
        with gpu.activated():
            return Launch(record(gpu, *description))
    except Unrecordable:
        return None


@functools.cache
def _pointer_words(kind: Any) -> tuple[int, ...]:
    if issubclass(kind, Structure):
        parts = [(getattr(kind, name).offset, inner) for name, inner, *_ in kind._fields_]
    elif issubclass(kind, ctypes.Array):
        parts = [(place * ctypes.sizeof(kind._type_), kind._type_) for place in range(kind._length_)]
    else:
        return (0,) if kind is c_void_p else ()
    return tuple(offset // 8 + word for offset, inner in parts for word in _pointer_words(inner))


def _laid_out(recording: Recording, steps: list[int], buffers: list[int]) -> tuple[list[int], int]:
    """Each scratch buffer's offset in the workspace, and that one's size. Those that no step needs at once overlap."""
    lives: dict[int, tuple[int, int]] = {}
    for step, buffer in zip(steps, buffers, strict=True):
        if buffer >= recording.given:
            lives[buffer] = lives.get(buffer, (step,))[0], step
    offsets = [0] * len(recording.sizes)
    placed: list[tuple[int, int, int, int]] = []
    for buffer in sorted(lives, key=recording.sizes.__getitem__, reverse=True):
        (first, last), size, offset = lives[buffer], -(-recording.sizes[buffer] // _ALIGNMENT) * _ALIGNMENT, 0
        for start, stop, other_first, other_last in placed:
            if other_first <= last and first <= other_last and start < offset + size:
                offset = max(offset, stop)
        bisect.insort(placed, (offset, offset + size, first, last))
        offsets[buffer] = offset
    return offsets[recording.given :], max((stop for _, stop, _, _ in placed), default=0)
