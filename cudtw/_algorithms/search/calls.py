"""From a user's queries and recordings to their matches, for either kind of search."""

from typing import NamedTuple

import numpy as np

from ..._core.job import Layout
from ..._core.progress import progress_bar
from ..._engine.call import as_budget
from ..._input.batches import as_batch
from ..._input.calls import Caller, Options, opened, validated
from ..._input.devices import home_engine
from ..._input.given import common_dtype
from ..._input.recordings import recordings, with_zeros_in_gaps
from ..measure import Measure
from ..pruning import pair_work
from .ends import Candidates
from .matches import best_matches
from .scan import Scan


class Request(NamedTuple):
    measure: Measure
    k: int | None
    cutoff: float  # the greatest total
    omits_gaps: bool
    progress: bool


def best_stretches(caller: Caller, options: Options, request: Request) -> list[Candidates]:
    """For each pair: matches of any length, best first."""
    given, pieces = caller.y, None
    if request.omits_gaps:
        with home_engine(given.gpu).activated():
            pieces = [each.pieces() for each in recordings(given, options.y_lengths, True)]
        given, pieces = with_zeros_in_gaps(given), pieces * caller.x.shape[0] if len(pieces) == 1 else pieces
    with validated(caller.x, given, Layout.PAIRED, options, 2) as (call, _):
        return best_matches(call, request.measure, request.k, request.cutoff, request.progress, pieces)


def best_windows(caller: Caller, options: Options, request: Request, normalize: bool) -> list[Candidates]:
    """For each pair: windows of the query's length, best first."""
    queries = as_batch(caller.x, common_dtype(None, caller.x) if normalize else caller.dtype, options.x_lengths)
    searched, windows = recordings(caller.y, options.y_lengths, request.omits_gaps), 0
    numbers = [np.arange(queries.size)]  # of the queries for each recording
    if len(searched) != 1:
        numbers = [np.array([each % queries.size]) for each in range(len(searched))]
    for own, recording in zip(numbers, searched, strict=True):
        counts = len(recording.array) + 1 - queries.bounds[own]
        for number in own[counts < 1][:1]:
            raise ValueError(
                f"{caller.x.series_name(number)} has {queries.bounds[number]} points, but {recording.name} has only "
                f"{len(recording.array)}. With normalize or a radius, a match is as long as its query."
            )
        windows += int(counts.sum())
    work = windows * pair_work(request.measure, queries.longest, queries.channels)
    budget = as_budget(options.memory_budget)
    with (
        opened(caller, options, work) as engine,
        progress_bar(request.progress, "search", windows, "window") as advance,
    ):
        scan = Scan(engine, request.measure, caller.dtype, budget, normalize, request.k, request.cutoff, advance)
        queries = queries.moved(engine.put)
        return [found for each in zip(numbers, searched, strict=True) for found in scan.matches(queries, *each)]
