"""What the automatic choice of device costs, for host arrays, beside the faster device."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np

import cudtw

from .harness import Row, brownian, require_close, timed

FUNCTIONS = {
    "DTW": cudtw.dtw,
    "soft-DTW with gradient": cudtw.soft_dtw_value_and_grad,
    "general DTW with gradient": cudtw.align_series_value_and_grad,
    "signature kernel": cudtw.signature_kernel,
    "signature kernel with gradient": cudtw.signature_kernel_value_and_grad,
}
PAIRS, LENGTHS = (1, 16, 256, 4096), (8, 16, 32, 64, 128, 256, 512, 1024, 2048)
_MOST_CELLS = 2**22  # beyond these, the GPU is chosen and far ahead


def seconds_by_device(name: str, pairs: int, length: int) -> dict[str | None, float]:
    x, y = (brownian(pairs, length, 2, seed) / 4 for seed in (0, 1))
    runs = {each: timed(partial(FUNCTIONS[name], x, y, device=each), 2, 7) for each in (None, "cpu", "cuda")}
    values = [result[0] if isinstance(result, tuple) else result for _, result in runs.values()]
    require_close(np.stack(values), values[1])
    return {device: seconds for device, (seconds, _) in runs.items()}


def device_choice() -> Iterator[Row]:
    for name in FUNCTIONS:
        shapes = [shape for shape in itertools.product(PAIRS, LENGTHS) if shape[0] * shape[1] ** 2 <= _MOST_CELLS]
        times = {shape: seconds_by_device(name, *shape) for shape in shapes}
        lost, (pairs, length) = max((own[None] - min(own.values()), shape) for shape, own in times.items())
        yield Row(f"device_choice, {name}", f"at most {lost * 1e3:.2f} ms lost", note=f"{pairs} x {length}")
