"""The one place where a device is chosen."""

import math
import os
import re

from .._core.checks import whole_number
from .._engine.cpu.engine import CpuEngine
from .._engine.cuda import runtime
from .._engine.cuda.engine import CudaEngine
from .._engine.protocol import Engine

# Cells times channels. One core takes about the half millisecond for them that a trip to the GPU adds:
# see benchmarks/device_choice.py.
_WORK_WORTH_A_GPU = 2**20


def home_engine(gpu: int | None) -> Engine:
    """The engine of the device on which an array lives."""
    return CpuEngine() if gpu is None else CudaEngine(runtime.device_for(runtime.open_gpu(gpu, "an input is on a GPU")))


def choose_engine(
    device: str | None, n_jobs: int | None, *, home: int | None, work: float, checks: bool = False
) -> Engine:
    if n_jobs is not None and (n_jobs := whole_number(n_jobs, "n_jobs")) == 0:
        raise ValueError("n_jobs must not be 0: give a number of threads, or -1 for all.")
    source = "device"
    if device is None and os.environ.get("CUDTW_DEVICE"):
        device, source = os.environ["CUDTW_DEVICE"], "CUDTW_DEVICE"
    if device is None:
        device = "cuda" if home is not None or (work >= _WORK_WORTH_A_GPU and runtime.has_gpu()) else "cpu"
    match = re.fullmatch(r"cpu|cuda(?::(\d+))?", str(device))
    if match is None:
        raise ValueError(f'{source} must be "cpu", "cuda" or, for example, "cuda:1", not {device!r}.')
    if match[0] == "cpu":
        return CpuEngine(n_jobs)
    gpu = runtime.open_gpu(home if match[1] is None else int(match[1]), f"{source} is {match[0]!r}")
    return CudaEngine(
        runtime.device_for(gpu), may_wait=checks or home is None
    )  # results that go to the host are waited for anyway


def default_device() -> tuple[str, str]:
    """Where a large job on host arrays goes, and why, in words."""
    variable = os.environ.get("CUDTW_DEVICE")
    try:
        engine = choose_engine(None, None, home=None, work=math.inf)
    except (RuntimeError, ValueError) as error:
        return "none, so a call will fail", str(error)
    device = "cpu" if engine.gpu is None else f"cuda:{engine.gpu}, {engine.description()}"
    if variable:
        return device, f"CUDTW_DEVICE is {variable!r}."
    if engine.gpu is None:
        return device, str(runtime.why_no_gpu())
    return device, "CuPy finds this GPU. A job on host arrays that is too small to repay the trip stays on the CPU."
