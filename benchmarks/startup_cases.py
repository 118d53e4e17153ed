"""The import and the first call, each in a new process."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .harness import Figure, Row

_CACHES = "CUDTW_CACHE_DIR", "CUPY_CACHE_DIR", "CUDA_CACHE_PATH"
# For each device: the type, and each row's call with its target from empty caches, in seconds.
_CALLS = {
    "cuda": ("float32", {"values": ("cdist_soft_dtw", 5), "gradients": ("soft_dtw_value_and_grad", 5)}),
    "cpu": (
        "float64",
        {
            "values": ("cdist_dtw", 1),
            "gradients": ("soft_dtw_value_and_grad", 2),
            **{name: (name, 4) for name in ("DTWKMeans", "SoftDTWKMeans", "SignatureKernelSVC")},
        },
    ),
}


def in_new_process(folder: str, *call: str) -> list[float]:
    command = [sys.executable, "-m", "benchmarks.first_call", *call]
    environment = os.environ | {cache: f"{folder}/{cache}" for cache in _CACHES}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    return list(map(float, subprocess.check_output(command, env=environment, cwd=Path(__file__).parents[1]).split()))


def startup(name: str, device: str) -> Iterator[Row]:
    imports, (dtype, calls) = [], _CALLS[device]
    for kind, (function, target) in calls.items():
        with tempfile.TemporaryDirectory() as folder:
            runs = [in_new_process(folder, device, dtype, function) for _ in range(4)]
        importing, (cold, *later) = zip(*runs, strict=True)
        imports += importing
        yield Row(f"{name}, {kind}, cold", Figure(cold), f"{target} s", cold < target, dtype=dtype)
        if kind != function:
            yield Row(f"{name}, {kind}, warm", Figure(warm := statistics.median(later)), "1 s", warm < 1, dtype=dtype)
    yield Row(f"{name}, import", Figure(typical := statistics.median(imports)), "0.5 s", typical < 0.5, dtype=dtype)
