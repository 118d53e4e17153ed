"""Holds a CUDA stream up, to show that work joins it and that the host does not wait for it."""

import gc
from contextlib import contextmanager

import numpy as np

SPIN = "for (long long start = clock64(); !*(volatile int*)released && clock64() - start < patience;) {} unused = 0;"


@contextmanager
def held(cupy, stream, patience=3 * 10**10):
    """Nothing in the stream runs until the block ends. A host that waits gets through only after so many cycles.

    CUDA queues only about a thousand launches, so the block must make fewer.
    """
    from cupyx import zeros_pinned

    gc.collect()  # freeing what earlier tests left may wait for the whole GPU
    released = zeros_pinned(1, np.int32)
    spin = cupy.ElementwiseKernel("uint64 released, int64 patience", "int8 unused", SPIN)
    with stream:
        spin(np.uint64(released.ctypes.data), np.int64(patience), cupy.empty(1, np.int8))
    has_run = stream.record()
    try:
        yield
        assert not has_run.done, "the host waited for the stream"
    finally:
        released[0] = 1
        stream.synchronize()
