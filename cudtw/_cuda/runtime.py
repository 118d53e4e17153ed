"""All that touches CuPy's driver interface: finding a GPU, compiling for it and launching on it."""

import ctypes
import functools
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from types import ModuleType
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._arrays import Array
from .source import joined_source

WARP = 32
_USUAL_MEMORY_BYTES = 4  # for each multiprocessor, in a cycle
_INITIALIZATION_ERROR = 3  # CUDA's answer to every call in a process that was forked after it had started


class NoGpuError(RuntimeError):
    def __init__(self, reason: str, cause: str) -> None:
        super().__init__(reason, cause)
        self.reason, self.cause = reason, cause

    def __str__(self) -> str:
        return f"A GPU is needed because {self.reason}, but {self.cause}"


def import_cupy(reason: str) -> ModuleType:
    try:
        import cupy
    except ImportError as error:
        raise NoGpuError(
            reason,
            "CuPy cannot be imported. Install cudtw with the extra for the CUDA version that nvidia-smi shows, as in "
            'pip install ".[cuda13]" or ".[cuda12]" from its checkout, or use host arrays and device="cpu".',
        ) from error
    return cupy


def _current_and_count(reason: str) -> tuple[int, int]:
    runtime = import_cupy(reason).cuda.runtime
    try:
        return runtime.getDevice(), runtime.getDeviceCount()
    except RuntimeError as error:
        if getattr(error, "status", None) == _INITIALIZATION_ERROR:
            raise RuntimeError(
                "CUDA cannot start in this process, as happens in one that was forked after its parent had used CUDA. "
                'Start processes with "spawn" or "forkserver", or use host arrays and device="cpu".'
            ) from error
        raise NoGpuError(
            reason,
            f'CUDA finds none ({error}). Install a driver that supports the installed CuPy, or use device="cpu".',
        ) from error


@functools.cache
def why_no_gpu() -> str | None:
    """A fork that has lost the GPU is an error, so that a job does not become far slower unnoticed."""
    try:
        _current_and_count("")
    except NoGpuError as error:
        return error.cause
    return None


def has_gpu() -> bool:
    return why_no_gpu() is None


_opened: dict[int, "Gpu"] = {}
_inherited: list["Gpu"] = []  # kept, since freeing their streams and kernels would call CUDA


def open_gpu(index: int | None, reason: str) -> "Gpu":
    """The GPU of this number, or CuPy's current one. `reason` goes into the error if there is none."""
    if index in _opened:
        return _opened[index]
    current, count = _current_and_count(reason)
    if (index := current if index is None else index) >= count:
        raise NoGpuError(reason, f"this machine has {count}, numbered from 0.")
    return _opened.get(index) or _opened.setdefault(index, Gpu(import_cupy(reason), index))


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
        with self.activated():
            # CuPy's pool keeps the freed memory of each stream apart, so the same streams serve every call.
            if way not in self._copy_streams:
                self._copy_streams[way] = self.xp.cuda.Stream(non_blocking=True)
            with self._copy_streams[way] as stream:
                try:
                    yield
                finally:
                    stream.synchronize()

    def milestone(self) -> Callable[[], object]:
        return self.xp.cuda.get_current_stream().record().synchronize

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
            self._kernels[name] = module.get_function(name).kernel
        return self._kernels[name]
