"""The binding for CuPy: a call on a GPU's own arrays is recorded as it stands, input validation and all.

The recording assumes the usual outcome of each check: no padding, nothing to refuse, nothing to warn of. Where that
turns out wrong, the function runs step by step, as it does for all other arrays. If the cause was that some pairs had
to be swept again, the next call is recorded with room for those.
"""

import functools
import os
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

import numpy as np

from .._core.arrays import Array, on_gpu, to_host
from .._core.checks import PLAIN_TYPES
from .._engine.cuda import runtime
from .._engine.cuda.assumptions import Assumptions
from .._engine.cuda.functions import MOST_RESULTS, deliver
from .._engine.cuda.launches import Recording, Unrecordable, prepared
from .._engine.cuda.lifetimes import keep_until_read
from .._engine.cuda.runtime import Gpu, Strided
from .._engine.cuda.tracing import Traced, Tracing

_Function = TypeVar("_Function", bound=Callable[..., Any])


def recordable(function: _Function) -> _Function:
    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        values = *arguments, *options.values()
        if not (arrays := [each for each in values if type(each) not in PLAIN_TYPES and on_gpu(each)]):
            return function(*arguments, **options)
        if (launch := _launch(function, values, options, gpu := _gpu_of(arrays[0]))) is None:
            return function(*arguments, **options)
        assumptions = launch.assumptions
        with gpu.activated():
            results = [gpu.xp.empty(each.shape, each.dtype) for each in launch.results]
            reported = gpu.xp.empty(assumptions.size, np.uint8)
            launch(gpu, gpu.current_stream(), gpu.allocate, [*map(gpu.address, (*arrays, reported, *results))])
            result = _with_leaves(launch.form, int, results.__getitem__)  # while the GPU works
            if assumptions.size == 0:
                keep_until_read(arrays)
            elif (wrong := assumptions.first_wrong(data := to_host(reported))) is not None:
                del result, results
                result = function(*arguments, **options)
                assumptions.learn(wrong, data)  # only from data that was not refused
        return result

    return cast(_Function, call)


def _gpu_of(array: Array) -> Gpu:
    return runtime.open_gpu(array.device.id, "an input is on a GPU")


def _is_constant(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_constant, value))
    return type(value) in PLAIN_TYPES or isinstance(value, type | np.dtype)


def _launch(function: Callable[..., Any], values: tuple[Any, ...], options: Mapping[str, Any], gpu: Gpu) -> Any:
    """None if an argument is no constant and no array that a launch can take. A bar, or `out`, must see each call."""
    described = []
    for each in values:
        if type(each) not in PLAIN_TYPES and on_gpu(each):
            if (each := gpu.strided(each)) is None:
                return None
        elif not _is_constant(each):
            return None
        described.append(each)
    if options.get("progress", False) is not False or options.get("out") is not None:
        return None
    setting = os.environ.get("CUDTW_DEVICE"), tuple(map(type, values))
    launch = first = prepared(gpu, _record, function, setting, (), tuple(options), *described)
    while launch is not None and (counts := launch.assumptions.larger_counts):
        if (larger := prepared(gpu, _record, function, setting, counts, tuple(options), *described)) is None:
            break
        launch, first.assumptions.larger_counts = larger, counts  # so that the next call comes straight here
    return launch if launch is not None and launch.assumptions.are_worth_a_try() else None


def _record(
    gpu: Gpu, function: Callable[..., Any], _: Any, counts: tuple[int, ...], names: tuple[str, ...], *described: Any
) -> Recording:
    places = [place for place, each in enumerate(described) if isinstance(each, Strided)]
    recording, values, results = Tracing(gpu, len(places) + 1 + MOST_RESULTS), list(described), []
    recording.assumptions = assumptions = Assumptions(len(places), list(counts))
    for buffer, place in enumerate(places):
        values[place] = recording.given_array(buffer, described[place])
    count, token = len(values) - len(names), runtime.recording.set(recording)
    try:
        result = function(*values[:count], **dict(zip(names, values[count:], strict=True)))
    finally:
        runtime.recording.reset(token)
    if recording.has_sums and assumptions.size > 0:
        raise Unrecordable("CuPy sums in another order, and a call must give the same bits either way")

    def numbered(array: Array) -> int:
        results.append(array)
        return len(results) - 1

    recording.form = _with_leaves(result, Traced, numbered)
    deliver(recording, results, len(places) + 1)
    return recording


def _with_leaves(result: Any, kind: type, change: Callable[[Any], Any]) -> Any:
    """An array, or a named tuple or a dict of them, with each of those changed."""
    if isinstance(result, kind):
        return change(result)
    if isinstance(result, dict):
        return {name: _with_leaves(each, kind, change) for name, each in result.items()}
    return result and result._make([_with_leaves(each, kind, change) for each in result])
