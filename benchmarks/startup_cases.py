"""The import and the first call, each in a new process."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .harness import Figure, Row

_CACHES = "NUMBA_CACHE_DIR", "CUPY_CACHE_DIR", "CUDA_CACHE_PATH"
_CALLS = {"values": "cdist_soft_dtw", "gradients": "soft_dtw_value_and_grad"}


def in_new_process(device: str, function: str, folder: str) -> list[float]:
    command = [sys.executable, "-m", "benchmarks.first_call", device, function]
    environment = os.environ | {cache: f"{folder}/{cache}" for cache in _CACHES}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    return list(map(float, subprocess.check_output(command, env=environment, cwd=Path(__file__).parents[1]).split()))


def startup(name: str, device: str) -> Iterator[Row]:
    imports = []
    for kind, function in _CALLS.items():
        with tempfile.TemporaryDirectory() as folder:
            importing, (cold, *later) = zip(*(in_new_process(device, function, folder) for _ in range(4)), strict=True)
        imports += importing
        yield Row(f"{name}, {kind}, cold", Figure(cold), "5 s", cold < 5)
        yield Row(f"{name}, {kind}, warm", Figure(warm := statistics.median(later)), "1 s", warm < 1)
    yield Row(f"{name}, import", Figure(typical := statistics.median(imports)), "0.5 s", typical < 0.5)
