"""A whole function of an engine and its arrays as one launch, for a caller that brings its own memory and stream."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..._core.arrays import Array
from .engine import CudaEngine
from .launches import Recording
from .runtime import Allocate, Gpu, Strided
from .tracing import Tracing

MOST_RESULTS = 6


def record_function(
    gpu: Gpu, function: Callable[..., Sequence[Array]], options: tuple[Any, ...], inputs: tuple[Any, ...]
) -> Recording:
    """Of `function(*options, engine, *arrays)`. Each input is None, or has the fields of a `Strided`.

    The launch takes the inputs' addresses, and then the results'.
    """
    recording = Tracing(gpu, len(inputs) + MOST_RESULTS)
    arrays = [each and recording.given_array(buffer, Strided(*each)) for buffer, each in enumerate(inputs)]
    deliver(recording, function(*options, CudaEngine(recording), *arrays), len(inputs))
    return recording


def deliver(recording: Tracing, results: Sequence[Array], first_buffer: int) -> None:
    recording.results = [None if each is None else Strided.dense(each.shape, each.dtype) for each in results]
    for buffer, (result, strided) in enumerate(zip(results, recording.results, strict=True), first_buffer):
        if strided is not None:
            recording.deliver(result, buffer, strided)


class Stepwise(NamedTuple):
    """Stands in for the launch of an unrecordable function: it runs on CuPy, and only its sweeps are prepared."""

    function: Callable[..., Sequence[Array]]
    inputs: Sequence[Strided | None]
    results: Sequence[Strided | None]

    def __call__(self, gpu: Gpu, stream: int, allocate: Allocate, addresses: Sequence[int]) -> None:
        with gpu.borrowing(stream, allocate):
            arrays = [
                each and gpu.array_at(at, each)
                for at, each in zip(addresses, (*self.inputs, *self.results), strict=True)
            ]
            results = self.function(CudaEngine(gpu), *arrays[: len(self.inputs)])
            for target, result in zip(arrays[len(self.inputs) :], results, strict=True):
                if target is not None:
                    target[...] = result
