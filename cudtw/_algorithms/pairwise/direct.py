"""A head start for all pairs of plain arrays on a GPU: the checks and the first sweep are replayed from a recording.

The measure's own function then runs as usual while the GPU sweeps, and finds those results waiting.
"""

import functools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..._core.arrays import FLOAT64, Array, on_gpu, to_host
from ..._core.batch import Batch
from ..._core.job import Job, Layout, Solver, estimates
from ..._core.limits import MAX_CHANNELS
from ..._engine.call import Call, are_tiny, as_budget
from ..._engine.cuda.arguments import BatchArguments, SizeArguments
from ..._engine.cuda.costs import is_aligned, real_name
from ..._engine.cuda.engine import CudaEngine
from ..._engine.cuda.recording import Recording, placeholder
from ..._engine.cuda.runtime import Gpu
from ..._engine.protocol import PathSizes
from ..._input.devices import own_gpu
from ..replays import record_measuring
from .blocks import Describe, Pairwise, cells_in_a_block
from .sources import is_checked_whole

_X, _Y, _SURVEY, _VALUES = map(placeholder, range(1, 5))
_STARTS, _LENGTHS, _SIZES = range(3)  # the rows of a survey, which has the series of x and then those of y
_SURVEY_ROWS = _SIZES + len(PathSizes._fields)
_UNSET = ("x_lengths", "y_lengths", "dtype", "out")
_PLAIN = frozenset((type(None), bool, int, float, str))


class _Opening(NamedTuple):
    pairwise: Pairwise
    call: Call  # without arrays
    job: Job
    survey: Recording
    sweep: Recording


class _Begun(CudaEngine):
    def __init__(self, gpu: Gpu, job: Job, sizes: Array | None, values: Array) -> None:
        super().__init__(gpu, may_wait=True)
        self._job, self._sizes, self._values = job, sizes, values

    def path_sizes(self, x: Batch, y: Batch) -> Array:
        return self._sizes if self._sizes is not None and self._has(x, y) else super().path_sizes(x, y)

    def values(self, job: Job, dtype: np.dtype, budget: int) -> Array:
        is_begun = (job.measure, job.layout, dtype) == (self._job.measure, self._job.layout, _values_dtype(job))
        if self._values is None or not (is_begun and self._has(job.x, job.y)):
            return super().values(job, dtype, budget)
        values, self._values = self._values, None  # the caller may change them
        return values

    def _has(self, x: Batch, y: Batch) -> bool:
        pairs = (x, self._job.x), (y, self._job.y)
        return all(given.points is own.points and given.starts is own.starts for given, own in pairs)


def _values_dtype(job: Job) -> np.dtype:
    return FLOAT64 if estimates(job.measure.rule) else job.x.dtype


def attempt(describe: Describe, arguments: Mapping[str, Any]) -> Array | None:
    """For a public function's own arguments: the matrix, or None if they need reading, converting or refusing."""
    X, Y = arguments["X"], arguments["Y"]
    if not (_is_plain(X) and (Y is None or (_is_plain(Y) and (Y.dtype, Y.device.id) == (X.dtype, X.device.id)))):
        return None
    options = {name: value for name, value in arguments.items() if name not in ("X", "Y")}
    if options["check_finite"] is not True or options["progress"] is not False:
        return None
    if not _PLAIN.issuperset(map(type, options.values())) or any(options[name] is not None for name in _UNSET):
        return None
    gpu = own_gpu(X.device.id, options["device"], options["n_jobs"])
    return None if gpu is None else matrix_on(gpu, describe, X, Y, options)


def _is_plain(array: Any) -> bool:
    is_dense = on_gpu(array) and array.dtype.char in "fd" and array.flags.c_contiguous
    return is_dense and is_aligned(array.data.ptr, math.prod(array.shape[2:]) * array.itemsize)


def matrix_on(gpu: Gpu, describe: Describe, X: Array, Y: Array | None, options: Mapping[str, Any]) -> Array | None:
    opening = _recorded(gpu, describe, X.dtype, X.shape, None if Y is None else Y.shape, **options)
    if opening is None:
        return None
    pairwise, call, job, *_ = opening
    with gpu.activated():
        survey = gpu.xp.empty((_SURVEY_ROWS, sum(job.shape)), np.int64)
        values = gpu.xp.empty(job.shape + job.parts, _values_dtype(job))
        workspace, stream = gpu.workspace(opening.sweep.workspace_bytes), gpu.current_stream()
        addresses = [gpu.address(array) for array in (workspace, X, X if Y is None else Y, survey, values)]
        opening.survey.replay(addresses, stream)
        if (found := to_host(survey))[_LENGTHS].min() <= 0:  # NaN, which may be padding
            return None
        opening.sweep.replay(addresses, stream)
        del workspace

        x = _with_arrays(call.x, X, survey[:, : call.x.size])
        y = x if Y is None else _with_arrays(call.y, Y, survey[:, call.x.size :])
        # A fixed scheme looks at them on the host, and "auto" where it sweeps.
        sizes = (survey if estimates(job.measure.rule) else found)[_SIZES:].view(np.float64)
        sizes = sizes if isinstance(job.measure.rule, Solver) else None
        engine = _Begun(gpu, job._replace(x=x, y=y), sizes, values)
        call = call._replace(engine=engine, x=x, y=y, is_tiny=functools.partial(are_tiny, (x, y)))
        with np.errstate(all="ignore"):
            return pairwise.values(call).astype(X.dtype, copy=False)


def _with_arrays(batch: Batch, array: Array, survey: Array) -> Batch:
    return batch._replace(points=array.reshape(-1, batch.channels), starts=survey[_STARTS], lengths=survey[_LENGTHS])


@functools.lru_cache(maxsize=64, typed=True)
def _recorded(
    gpu: Gpu, describe: Describe, dtype: np.dtype, x_shape: Any, y_shape: Any, /, **options: Any
) -> _Opening | None:
    shapes = x_shape, x_shape if y_shape is None else y_shape
    if not all(2 <= len(shape) <= 3 and min(shape) > 0 and is_checked_whole(shape, gpu.index) for shape in shapes):
        return None
    (x, y), engine = (Batch.blank(shape[0], shape[1], math.prod(shape[2:]), dtype) for shape in shapes), CudaEngine(gpu)
    if x.channels != y.channels or x.channels > MAX_CHANNELS or x.longest == y.longest == 1:
        return None
    pairwise, cells = describe(options, dtype), len(x.points) * len(y.points)
    if pairwise.opening is None or pairwise.opening.features is not None:
        return None
    if x.size * y.size > engine.block_entries or cells > cells_in_a_block(engine, pairwise, x.channels, dtype):
        return None
    layout = Layout.TRIANGLE if y_shape is None else Layout.ALL_PAIRS
    call = Call(engine, x, y, layout, budget=as_budget(options.get("memory_budget")))
    job = call.job(pairwise.opening)
    sweep, recording = engine.prepare(job, False, call.budget), Recording(gpu)
    arguments = sweep.arguments
    arguments.x, arguments.y = (
        BatchArguments(points, room=batch.longest, series_count=batch.size) for points, batch in ((_X, x), (_Y, y))
    )
    arguments.values, arguments.values_are_double = _VALUES, _values_dtype(job) == FLOAT64
    survey = _recorded_survey(gpu, job, arguments.x, arguments.y)
    recording.sweep(sweep)
    return _Opening(pairwise, call, job, survey, recording)


def _recorded_survey(gpu: Gpu, job: Job, x: BatchArguments, y: BatchArguments) -> Recording:
    recording, series, dtype, channels = Recording(gpu), sum(job.shape), job.x.dtype, job.x.channels
    for side, first in ((x, 0), (y, job.x.size)):
        starts, lengths = (_SURVEY + 8 * (row * series + first) for row in (_STARTS, _LENGTHS))
        record_measuring(recording, side, channels, dtype, starts, lengths)
    if isinstance(job.measure.rule, Solver):
        arguments = SizeArguments(x, y, channels, _SURVEY + 8 * _SIZES * series)
        recording.launch(f"path_sizes<{real_name(dtype)}>", series, arguments)
    return recording
