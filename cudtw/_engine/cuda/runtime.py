"""An open GPU: compiling for it and launching on it, through CuPy's driver interface."""

import ctypes
import functools
import math
import os
import time
import types
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from ..._core.arrays import Array
from ..source import cuda_source
from .arguments import Fill
from .costs import PIECE_BYTES
from .finding import NoGpuError, import_cupy, require_compiler, usable_index

WARP = 32
_USUAL_MEMORY_BYTES = 4  # for each multiprocessor, in a cycle
_POLLING_SECONDS = 1e-4


recording: ContextVar[Any] = ContextVar("recording", default=None)  # that stands in for a GPU, in a whole call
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


def device_for(gpu: "Gpu") -> "Device":
    """Where that GPU's work goes for now."""
    device = recording.get()
    return gpu if device is None else device.standing_in_for(gpu)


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


Allocate = Callable[[int], tuple[int, object]]  # from a size, to an address and what keeps it alive


class Step(NamedTuple):
    kernel: str | None  # None for a `Fill`
    size: int  # in blocks, or of a fill in bytes
    kind: Any  # the struct of its arguments
    offset: int = 0  # of those, in bytes
    warps: int = 1  # this and the next of a block
    shared_bytes: int = 0  # besides those that the kernel declares


class Strided(NamedTuple):
    """An array of any library, but for where it lies."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements
    dtype: np.dtype
    misalignment: int = 0  # its address, modulo 16

    @classmethod
    def dense(cls, shape: Sequence[int], dtype: np.dtype) -> "Strided":
        shape = tuple(map(int, shape))
        strides = (math.prod(max(size, 1) for size in shape[axis + 1 :]) for axis in range(len(shape)))
        return cls(shape, tuple(strides), np.dtype(dtype))


class Device:
    """Where an engine's work goes: a GPU, or a recording for one."""

    xp: Any
    gpu: "Gpu"

    def address(self, array: Array) -> int:
        raise NotImplementedError

    def misalignment(self, array: Array) -> int:
        return self.address(array) % PIECE_BYTES

    def allocate(self, size: int) -> tuple[int, object]:
        return self.address(array := self.xp.empty(size, np.uint8)), array

    def current_stream(self) -> int:
        return 0

    def count(self, cycles: float) -> None:
        """Hears of each sweep's length."""

    def submit(self, stream: int, steps: Sequence[Step], arguments: Any) -> None:
        """`arguments` is one ctypes object that holds those of all the steps."""
        raise NotImplementedError

    def launch(self, name: str, blocks: int, arguments: ctypes.Structure, *block: int) -> None:
        if blocks > 0:
            self.submit(self.current_stream(), [Step(name, blocks, type(arguments), 0, *block)], arguments)

    def clear(self, address: int, size: int) -> None:
        self.fill_from(None, address, size)

    def fill_from(self, source: int | None, target: int, size: int) -> None:
        if size > 0:
            self.submit(self.current_stream(), [Step(None, size, Fill)], Fill(target, source))


class Gpu(Device):
    """One device. Work goes to CuPy's current stream on it."""

    def __init__(self, cupy: ModuleType, index: int) -> None:
        self.xp, self.index, self.gpu = cupy, index, self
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

    def strided(self, array: Array) -> Strided | None:
        """Of an array of floats on this GPU that is aligned to its elements. For any other, None."""
        size, address, dtype = array.itemsize, array.data.ptr, array.dtype
        if dtype.char not in "fd" or array.device.id != self.index or math.gcd(size, address, *array.strides) < size:
            return None
        strides = tuple([stride // size for stride in array.strides])
        return Strided(array.shape, strides, dtype, address % PIECE_BYTES) if min(strides, default=-1) >= 0 else None

    def array_at(self, address: int, strided: Strided, owner: object = None) -> Array:
        shape, strides, dtype, _ = strided
        count = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True)) if all(shape) else 0
        memory = self.xp.cuda.UnownedMemory(address, count * dtype.itemsize, owner, self.index)
        in_bytes = tuple(stride * dtype.itemsize for stride in strides)
        return self.xp.ndarray(shape, dtype, self.xp.cuda.MemoryPointer(memory, 0), in_bytes)

    def pooled(self, size: int) -> tuple[int, object]:
        """As `allocate`, for a library that has no memory to lend."""
        return (memory := self.xp.get_default_memory_pool().malloc(size)).ptr, memory

    @contextmanager
    def borrowing(self, stream: int, allocate: Allocate) -> Iterator[None]:
        """Has CuPy work in another library's stream and memory, in this thread."""

        def pointer(size: int) -> Any:
            address, owner = allocate(size)
            return cuda.MemoryPointer(cuda.UnownedMemory(address, size, owner, self.index), 0)

        cuda = self.xp.cuda
        with self.activated(), cuda.using_allocator(pointer):
            # A `with` would not come back to a stream that the user has chosen by `use`.
            own = cuda.get_current_stream()
            cuda.Stream.from_external(types.SimpleNamespace(__cuda_stream__=lambda: (0, stream))).use()
            try:
                yield
            finally:
                own.use()

    def resident_warps(self, name: str) -> int:
        """How many one-warp blocks of this kernel run at once."""
        if name not in self._occupancy:
            function = self._kernel(name).ptr
            self._occupancy[name] = self.xp.cuda.driver.occupancyMaxActiveBlocksPerMultiprocessor(function, WARP, 0)
        return self._occupancy[name] * self.properties.multiprocessors

    def submit(self, stream: int, steps: Sequence[Step], arguments: Any) -> None:
        """From any thread, straight to the driver."""
        runtime, launch, pointer = self.xp.cuda.runtime, self.xp.cuda.driver.launchKernel, ctypes.c_void_p()
        first, pointers = ctypes.addressof(arguments), ctypes.addressof(pointer)
        previous = runtime.getDevice()
        runtime.setDevice(self.index)  # even if it is the current one, a new thread has no context until then
        try:
            for name, size, _, offset, warps, shared in steps:
                if name is not None:
                    pointer.value = first + offset
                    launch(self._kernel(name, shared).ptr, size, 1, 1, WARP, warps, 1, shared, stream, pointers, 0)
                elif (fill := Fill.from_address(first + offset)).source is None:
                    runtime.memsetAsync(fill.target, 0, size, stream)
                else:
                    runtime.memcpyAsync(fill.target, fill.source, size, runtime.memcpyDefault, stream)
        finally:
            if previous != self.index:
                runtime.setDevice(previous)

    def _kernel(self, name: str, shared_bytes: int = 0) -> Any:
        if name not in self._kernels:
            module = self.xp.RawModule(code=cuda_source(), options=("-std=c++17",), name_expressions=[name])
            function = module.get_function(name)
            if shared_bytes:
                function.max_dynamic_shared_size_bytes = shared_bytes
            # Another thread's may be there by now. Replacing it would unload it while that thread launches it.
            self._kernels.setdefault(name, function.kernel)
        return self._kernels[name]
