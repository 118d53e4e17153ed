"""All that touches CuPy's driver interface: finding a GPU, compiling for it and launching on it."""

import ctypes
import functools
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from types import ModuleType
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._arrays import Array
from .source import joined_source

WARP = 32
_USUAL_MEMORY_BYTES = 4  # for each multiprocessor, in a cycle


def import_cupy(reason: str) -> ModuleType:
    try:
        import cupy
    except ImportError as error:
        raise RuntimeError(
            f"A GPU is needed because {reason}, but CuPy cannot be imported. Install cudtw with the extra for the "
            'CUDA version that nvidia-smi shows, as in pip install ".[cuda13]" or ".[cuda12]" from its checkout, '
            'or use host arrays and device="cpu".'
        ) from error
    return cupy


def _count_gpus(reason: str) -> int:
    cupy = import_cupy(reason)
    try:
        return cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise RuntimeError(
            f"A GPU is needed because {reason}, but CUDA finds none ({error}). Install an NVIDIA driver that "
            'supports the installed CuPy, or use device="cpu".'
        ) from error


@functools.cache
def has_gpu() -> bool:
    try:
        return _count_gpus("") > 0
    except RuntimeError:
        return False


_opened: dict[int, "Gpu"] = {}


def open_gpu(index: int | None, reason: str) -> "Gpu":
    """The GPU of this number, or CuPy's current one. `reason` goes into the error if there is none."""
    if index in _opened:
        return _opened[index]
    if (index or 0) >= (count := _count_gpus(reason)):
        raise RuntimeError(f"A GPU is needed because {reason}, but this machine has {count}, numbered from 0.")
    cupy = import_cupy(reason)
    index = cupy.cuda.runtime.getDevice() if index is None else index
    if index not in _opened:
        _opened[index] = Gpu(cupy, index)
    return _opened[index]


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
