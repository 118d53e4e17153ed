"""Keeps a call's inputs alive until its stream has read them. Their own library may reuse the memory at once.

The stream reports by clearing a byte of pinned memory, so the thread that lets go of them needs no call into CUDA.
From another thread, even a query of an event would spoil the capture of a graph.
"""

import sys
import threading
import time
import weakref
from collections import deque
from typing import Any

import numpy as np

from .._arrays import Array
from .._threads import hold_during_forks

_POLLING_SECONDS = 0.02
_IDLE_POLLS = 50  # after which the thread ends
_FLAGS_AT_ONCE = 4096

_lock = threading.RLock()  # a finaliser can run in a thread that holds it
_pending: deque[tuple[np.ndarray, list[Array]]] = deque()  # each with its flag
_spare_flags: list[np.ndarray] = []
_is_watched = False
hold_during_forks(_lock)


def keep_while_read(arrays: list[Array], gpu: int, owner: object = None) -> None:
    """Until the current stream on that GPU has done all that it holds when `owner` is dropped, or without one, now."""
    stream = sys.modules["cupy"].cuda.get_current_stream(gpu)
    if owner is None:
        _keep(arrays, gpu, stream)
    else:
        weakref.finalize(owner, _keep, arrays, gpu, stream).atexit = False


def unpinned(array: Array) -> Array:
    """CuPy would copy from pinned memory only when the stream gets there, and by then its owner may have changed it."""
    if type(array) is not np.ndarray or array.flags.owndata or (cupy := sys.modules.get("cupy")) is None:
        return array
    runtime = cupy.cuda.runtime
    return array.copy() if runtime.pointerGetAttributes(array.ctypes.data).type == runtime.memoryTypeHost else array


def _keep(arrays: list[Array], gpu: int, stream: Any) -> None:
    global _is_watched
    cuda = sys.modules["cupy"].cuda
    with cuda.Device(gpu), _lock:
        # Whoever replays a graph owns its inputs.
        if stream.is_capturing() or stream.done:
            return
        if not _spare_flags:
            flags = np.frombuffer(cuda.alloc_pinned_memory(_FLAGS_AT_ONCE), np.uint8, _FLAGS_AT_ONCE)
            _spare_flags.extend(flags[:, None])
        (flag := _spare_flags.pop())[0] = 1
        cuda.runtime.memsetAsync(flag.ctypes.data, 0, 1, stream.ptr)
        _pending.append((flag, arrays))
        _release(2)  # so that a loop of calls holds no more than it must
        if not _is_watched:
            threading.Thread(target=_watch, daemon=True).start()
            _is_watched = True


def _release(count: int) -> None:
    """Looks at so many in turn, and lets go of those that have been read."""
    while _pending and (count := count - 1) >= 0:
        flag, arrays = _pending.popleft()
        if flag[0] == 0:
            _spare_flags.append(flag)
        else:
            _pending.append((flag, arrays))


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
