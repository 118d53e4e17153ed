"""Keeps a call's inputs alive until its stream has read them. Their own library may reuse the memory at once.

The stream reports by clearing a byte of pinned memory, so the thread that lets go of them needs no call into CUDA.
From another thread, even a query of an event would spoil the capture of a graph.
"""

import sys
import threading
import time
from collections import deque
from typing import NamedTuple

import numpy as np

from ..._core.arrays import Array
from ..._core.threads import hold_during_forks

_POLLING_SECONDS = 0.02
_IDLE_POLLS = 50  # after which the thread ends
_FLAGS_AT_ONCE = 1024  # about as many calls as CUDA queues


class _Flag(NamedTuple):
    value: np.ndarray
    address: int


_lock = threading.Lock()
_pending: deque[tuple[_Flag, object]] = deque()
_spare_flags: list[_Flag] = []
_is_watched = False
hold_during_forks(_lock)


class Loan:
    """Around work on the current GPU: keeps `inputs` alive until its current stream has done that work."""

    def __init__(self, inputs: object, may_wait: bool) -> None:
        self._inputs, self._may_wait = inputs, may_wait

    def __enter__(self) -> None:
        pass

    def __exit__(self, error: object, *_: object) -> None:
        if self._may_wait and error is None:  # the checks have waited for nearly all of it
            sys.modules["cupy"].cuda.get_current_stream().synchronize()
        else:
            keep_until_read(self._inputs)


def keep_until_read(inputs: object) -> None:
    global _is_watched
    cuda = sys.modules["cupy"].cuda
    if (stream := cuda.get_current_stream()).is_capturing():  # whoever replays a graph owns its inputs
        return
    with _lock:
        _release(2)  # so that a loop of calls holds no more than it must
        if not _spare_flags:
            flags = np.frombuffer(cuda.alloc_pinned_memory(_FLAGS_AT_ONCE), np.uint8, _FLAGS_AT_ONCE)
            _spare_flags.extend(_Flag(flag, flag.ctypes.data) for flag in flags[:, None])
        (flag := _spare_flags.pop()).value[0] = 1
        cuda.runtime.memsetAsync(flag.address, 0, 1, stream.ptr)
        _pending.append((flag, inputs))
        if not _is_watched:
            threading.Thread(target=_watch, daemon=True).start()
            _is_watched = True


def unpinned(array: Array) -> Array:
    """CuPy would copy from pinned memory only when the stream gets there, and by then its owner may have changed it."""
    if type(array) is not np.ndarray or array.flags.owndata or (cupy := sys.modules.get("cupy")) is None:
        return array
    runtime = cupy.cuda.runtime
    return array.copy() if runtime.pointerGetAttributes(array.ctypes.data).type == runtime.memoryTypeHost else array


def _release(count: int) -> None:
    """Looks at so many in turn, and lets go of those that have been read."""
    while _pending and (count := count - 1) >= 0:
        flag, inputs = _pending.popleft()
        if flag.value[0] == 0:
            _spare_flags.append(flag)
        else:
            _pending.append((flag, inputs))


def _watch() -> None:
    global _is_watched
    idle_polls = 0
    while True:
        time.sleep(_POLLING_SECONDS)
        with _lock:
            idle_polls = 0 if _pending else idle_polls + 1
            _release(len(_pending))
            if idle_polls > _IDLE_POLLS:
                _is_watched = False
                return
