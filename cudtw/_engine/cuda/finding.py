"""Imports CuPy and finds a GPU, or says what stands in the way."""

import functools
import importlib.util
import os
import sys
import tempfile
import threading
from types import ModuleType

from ..._core.threads import hold_during_forks

_INITIALIZATION_ERROR = 3  # CUDA's answer to every call in a process that was forked after it had started
_OLDEST_FOR_CUDA_13 = 75
_importing = threading.RLock()  # the environment changes meanwhile
hold_during_forks(_importing)


class NoGpuError(RuntimeError):
    """`is_mendable` if the user has tried to set a GPU up, and should hear that it goes unused."""

    def __init__(self, reason: str, cause: str, is_mendable: bool = False) -> None:
        super().__init__(reason, cause)
        self.reason, self.cause, self.is_mendable = reason, cause, is_mendable

    def __str__(self) -> str:
        return f'A GPU is needed because {self.reason}, but {self.cause} Or use host arrays and device="cpu".'


def import_cupy(reason: str) -> ModuleType:
    try:
        with _importing:
            return _cupy()
    except Exception as error:  # an install that does not match its libraries may raise anything
        is_absent = isinstance(error, ModuleNotFoundError) and error.name == "cupy"
        cause = "CuPy is not installed." if is_absent else f"CuPy cannot be imported ({error})."
        remedy = (
            "To use a GPU, install cudtw with the extra for the CUDA version that nvidia-smi shows, as in "
            'pip install ".[cuda13]" or ".[cuda12]" from its checkout.'
        )
        raise NoGpuError(reason, f"{cause} {remedy}", not is_absent) from error


@functools.cache
def _cupy() -> ModuleType:
    if "cupy" not in sys.modules and importlib.util.find_spec("cupy") is None:
        raise ModuleNotFoundError(name="cupy")
    stated = os.environ.get("CUPY_CACHE_DIR")
    if _is_writable(stated or os.path.expanduser("~/.cupy/kernel_cache")):
        return importlib.import_module("cupy")
    # CuPy fails if it cannot store a kernel, and at import if it can neither find nor make the folder for them.
    os.environ.setdefault("CUPY_CACHE_IN_MEMORY", "1")
    os.environ["CUPY_CACHE_DIR"] = os.path.dirname(__file__)
    try:
        return importlib.import_module("cupy")
    finally:
        del os.environ["CUPY_CACHE_DIR"]
        os.environ.update({"CUPY_CACHE_DIR": stated} if stated else {})


def _is_writable(folder: str) -> bool:
    try:
        os.makedirs(folder, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def usable_index(cupy: ModuleType, index: int | None, reason: str) -> int:
    """By default that of CuPy's current GPU."""
    try:
        current, count = cupy.cuda.runtime.getDevice(), cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        if getattr(error, "status", None) == _INITIALIZATION_ERROR:
            raise RuntimeError(
                "CUDA cannot start in this process, as happens in one that was forked after its parent had used CUDA. "
                'Start processes with "spawn" or "forkserver", or use host arrays and device="cpu".'
            ) from error
        remedy = "To use a GPU, install an NVIDIA driver that supports the installed CuPy."
        raise NoGpuError(reason, f"CUDA finds no GPU ({error}). {remedy}") from error
    if (index := current if index is None else index) >= count:
        raise NoGpuError(reason, f"this machine has {count}, numbered from 0.")
    return index


def require_compiler(cupy: ModuleType, index: int, reason: str) -> None:
    """CuPy loads whichever NVRTC it finds first, which need not be that of its own version of CUDA."""
    try:
        major = cupy.cuda.nvrtc.getVersion()[0]
    except Exception as error:  # each way of loading a library has its own
        remedy = 'Install cudtw with the extra "cuda13" or "cuda12", which brings it.'
        raise NoGpuError(reason, f"CuPy cannot load NVRTC, the CUDA compiler ({error}). {remedy}", True) from error
    remedy = 'Uninstall cupy-cuda13x and nvidia-cuda-nvrtc, and install cudtw with the extra "cuda12".'
    if major >= 13 and (capability := int(cupy.cuda.Device(index).compute_capability)) < _OLDEST_FOR_CUDA_13:
        raise NoGpuError(reason, f"CUDA {major} cannot compile for this GPU, an sm_{capability}. {remedy}", True)
    if major > (driver := cupy.cuda.runtime.driverGetVersion() // 1000):
        raise NoGpuError(reason, f"a driver for CUDA {driver} cannot run what NVRTC {major} compiles. {remedy}", True)
