"""An open GPU: compiling for it and launching on it, through CuPy's driver interface."""

import ctypes
import functools
import os
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from types import ModuleType
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..._core.arrays import Array
from .finding import NoGpuError, import_cupy, require_compiler, usable_index
from .source import joined_source

WARP = 32
_USUAL_MEMORY_BYTES = 4  # for each multiprocessor, in a cycle
_POLLING_SECONDS = 1e-4


_opened: dict[int, "Gpu"] = {}
_inherited: list["Gpu"] = []  # kept, since freeing their streams and kernels would call CUDA


@functools.cache
def why_no_gpu() -> str | None:
    """A fork that has lost the GPU is an error, so that a job does not become far slower unnoticed."""
    try:
        _open(None, "")
    except NoGpuError as error:
        if error.is_mendable:
            warnings.warn(f"cudtw runs on the CPU, because {error.cause}", stacklevel=2)
        return error.cause
    return None


def has_gpu() -> bool:
    return why_no_gpu() is None


def open_gpu(index: int | None, reason: str) -> "Gpu":
    """The GPU of this number, or CuPy's current one. `reason` goes into the error if there is none."""
    return _opened[index] if index in _opened else _open(index, reason)


def _open(index: int | None, reason: str) -> "Gpu":
    cupy = import_cupy(reason)
    if (index := usable_index(cupy, index, reason)) not in _opened:
        require_compiler(cupy, index, reason)
        _opened.setdefault(index, Gpu(cupy, index))
    return _opened[index]


def _forget_gpus() -> None:
    _inherited.extend(_opened.values())
    _opened.clear()
    why_no_gpu.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_gpus)


class Properties(NamedTuple):
    """What plans know of a GPU. From Turing on, every multiprocessor has four schedulers and 65,536 registers."""

    multiprocessors: int
    most_warps: int  # of a multiprocessor, as blocks of one
    shared_bytes: int  # likewise
    double_slowness: int  # float32 operations in the time of one in float64
    memory_bytes: float  # that the whole GPU can move in a cycle
    cache_bytes: int  # of the second level
    generation: int  # the major number of its compute capability

    @classmethod
    def of(cls, attributes: Mapping[str, int], capability: str) -> "Properties":
        return cls(
            attributes["MultiProcessorCount"],
            attributes["MaxBlocksPerMultiprocessor"],
            attributes["MaxSharedMemoryPerMultiprocessor"],
            attributes["SingleToDoublePrecisionPerfRatio"],
            # A GPU that shares the host's memory may report no clock for it.
            attributes["GlobalMemoryBusWidth"] / 4 * attributes["MemoryClockRate"] / max(attributes["ClockRate"], 1)
            or _USUAL_MEMORY_BYTES * attributes["MultiProcessorCount"],
            attributes["L2CacheSize"],
            int(capability) // 10,
        )


class Launcher(Protocol):
    """What a schedule needs: a stream of work, and memory that is safe to use in it."""

    def workspace(self, size: int) -> Any: ...

    def address(self, array: Any) -> int: ...

    def clear(self, array: Any, size: int) -> None:
        """Zero its first bytes."""

    def resident_warps(self, name: str) -> int:
        """How many one-warp blocks of this kernel run at once."""

    def launch(self, name: str, warps: int, arguments: ctypes.Structure) -> None: ...


class Gpu:
    """One device. Work goes to CuPy's current stream on it."""

    def __init__(self, cupy: ModuleType, index: int) -> None:
        self.xp, self.index = cupy, index
        device = cupy.cuda.Device(index)
        self.properties = Properties.of(device.attributes, device.compute_capability)
        self._kernels: dict[str, Any] = {}
        self._occupancy: dict[str, int] = {}
        self._copy_streams: dict[str, Any] = {}

    def description(self) -> str:
        runtime = self.xp.cuda.runtime
        found, driver = runtime.getDeviceProperties(self.index), runtime.driverGetVersion()
        size, cuda = found["totalGlobalMem"] / 2**30, f"{driver // 1000}.{driver % 1000 // 10}"
        return f"{found['name'].decode()} (sm_{found['major']}{found['minor']}, {size:.0f} GiB, driver for CUDA {cuda})"

    def activated(self) -> AbstractContextManager[object]:
        return self.xp.cuda.Device(self.index)

    @contextmanager
    def copying(self, way: str) -> Iterator[None]:
        # Never switched back: the thread is a new one, and CUDA would make a context on GPU 0 for it.
        self.xp.cuda.Device(self.index).use()
        with self._copy_stream(way) as stream:
            try:
                yield
            finally:
                stream.synchronize()

    def delay_copies(self, way: str) -> None:
        self._copy_stream(way).wait_event(self.xp.cuda.get_current_stream().record())

    def _copy_stream(self, way: str) -> Any:
        # CuPy's pool keeps the freed memory of each stream apart, so the same streams serve every call.
        if way not in self._copy_streams:
            self._copy_streams.setdefault(way, self.xp.cuda.Stream(non_blocking=True))
        return self._copy_streams[way]

    def milestone(self) -> Callable[[], object]:
        return self.xp.cuda.get_current_stream().record().synchronize

    def wait(self) -> None:
        """For the current stream. Unlike CUDA's own waits, this gives way to Ctrl-C."""
        stream = self.xp.cuda.get_current_stream()
        while not stream.done:
            time.sleep(_POLLING_SECONDS)

    def current_stream(self) -> int:
        return self.xp.cuda.get_current_stream().ptr

    def address(self, array: Array) -> int:
        return array.data.ptr

    def workspace(self, size: int) -> Array:
        return self.xp.empty(size, np.uint8)

    def clear(self, array: Array, size: int) -> None:
        array.data.memset_async(0, size)

    def resident_warps(self, name: str) -> int:
        if name not in self._occupancy:
            function = self._kernel(name).ptr
            self._occupancy[name] = self.xp.cuda.driver.occupancyMaxActiveBlocksPerMultiprocessor(function, WARP, 0)
        return self._occupancy[name] * self.properties.multiprocessors

    def launch(self, name: str, warps: int, arguments: ctypes.Structure) -> None:
        # CuPy passes a NumPy array of one element by value.
        self._kernel(name)((warps,), (WARP,), (np.array(bytes(arguments)),))

    def submit(self, stream: int, steps: list[tuple[str | None, int, Any]]) -> None:
        """From any thread, to the driver: (kernel, warps, arguments), or to fill, (None, size, (address, byte))."""
        runtime, previous = self.xp.cuda.runtime, self.xp.cuda.runtime.getDevice()
        runtime.setDevice(self.index)  # even if it is the current one, a new thread has no context until then
        try:
            for name, size, operand in steps:
                if name is None:
                    runtime.memsetAsync(operand[0], operand[1], size, stream)
                else:
                    pointer = ctypes.c_void_p(ctypes.addressof(operand))
                    shape = size, 1, 1, WARP, 1, 1
                    self.xp.cuda.driver.launchKernel(
                        self._kernel(name).ptr, *shape, 0, stream, ctypes.addressof(pointer), 0
                    )
        finally:
            if previous != self.index:
                runtime.setDevice(previous)

    def _kernel(self, name: str) -> Any:
        if name not in self._kernels:
            module = self.xp.RawModule(code=joined_source(), options=("-std=c++17",), name_expressions=[name])
            # Another thread's may be there by now. Replacing it would unload it while that thread launches it.
            self._kernels.setdefault(name, module.get_function(name).kernel)
        return self._kernels[name]
