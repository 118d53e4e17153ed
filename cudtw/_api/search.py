"""Finding a query in a longer series."""

import math

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._algorithms.paths import best_paths
from .._algorithms.search.calls import Request, best_stretches, best_windows
from .._algorithms.search.matches import best_matches
from .._core.arrays import Series
from .._core.batch import Batch
from .._core.checks import flag, real_number, whole_number
from .._core.results import SubsequenceMatch, SubsequenceMatches
from .._input.calls import Caller, Options, paired, read_paired
from .._input.given import common_dtype
from .._input.recordings import omits_gaps
from .._measures.dtw import DTW
from .cost import Cost
from .docs import documented


@documented
def subsequence_dtw(
    query: Series,
    reference: Series,
    *,
    cost: str | Cost = "sqeuclidean",
    squared: bool = False,
    memory_budget: int | None = None,
    x_lengths: ArrayLike | None = None,
    y_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
) -> SubsequenceMatch:
    """The stretch of ``reference`` with the least `dtw` to the whole of ``query`` (Müller, 2007).

    Of equally good stretches it gives the one that ends first. Neither series is normalised.

    Parameters
    ----------
    $query
    $cost
    $squared
    $search_options

    Returns
    -------
    distance, start, end : scalars, or arrays of shape (B,) if either argument is a batch
        The match is ``reference[start : end + 1]``.
    path : int array of shape (L, 2), or a list of them
        As for `dtw_path`, with indices into the whole of ``reference``.

    Examples
    --------
    >>> from cudtw import subsequence_dtw
    >>> match = subsequence_dtw([1, 5, 1], [0, 0, 1, 5, 5, 2, 0])
    >>> float(match.distance), int(match.start), int(match.end)
    (1.0, 2, 5)
    """
    measure = DTW(cost=cost, squared=squared)
    options = Options(x_lengths, y_lengths, dtype, device, n_jobs, True, memory_budget)
    with paired(query, reference, options, 2, ("query", "reference")) as (call, caller):
        best = best_matches(call, measure, 1, math.inf, False)
        ends, starts = (np.array([match[column][0] for match in best], np.int64) for column in (0, 1))
        job, put, lengths = call.job(measure.sweep(call.dtype)), call.engine.put, ends + 1 - starts
        matched = Batch.of(job.y.points, job.y.starts + put(starts), put(lengths), lengths)
        paths = best_paths(call.engine, job._replace(y=matched), call.budget)
        spans = paths.spans + put(starts.repeat(paths.rows))[:, None]
        cells = paths._replace(spans=spans).cells(caller.moved)
        distances = caller.per_pair(measure.finish(paths.totals.astype(call.dtype)))
        if caller.is_single:
            return SubsequenceMatch(distances, caller.moved(starts)[0], caller.moved(ends)[0], cells[0])
        return SubsequenceMatch(distances, caller.moved(starts), caller.moved(ends), cells)


@documented
def subsequence_search(
    query: Series,
    reference: Series,
    k: int | None = None,
    *,
    max_distance: float | None = None,
    normalize: bool = False,
    sakoe_chiba_radius: int | None = None,
    nan_policy: str = "raise",
    cost: str | Cost = "sqeuclidean",
    squared: bool = False,
    progress: bool = False,
    memory_budget: int | None = None,
    x_lengths: ArrayLike | None = None,
    y_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
) -> SubsequenceMatches | list[SubsequenceMatches]:
    """The best matches of ``query`` in ``reference`` that share no point with each other.

    Matches are chosen best first, and the search is exact. By default a match may have any length, and the first is
    that of `subsequence_dtw`. With ``normalize`` or a radius, a match is a window of the query's length, as in the UCR
    suite (Rakthanmanon et al., 2012). Of equally good windows the earliest comes first, and ``reference`` may then be
    a memory map that is larger than memory.

    Parameters
    ----------
    $query
    k : int, optional
        The most matches for each query. By default all within ``max_distance``, or without that, 1.
    max_distance : float, optional
        The greatest distance of a match, in the units of the result.
    normalize : bool, default=False
        Bring each channel of the query and of each window to mean 0 and variance 1, so that level and scale do not
        count. A constant one becomes 0.
    sakoe_chiba_radius : int, optional
        How many points a path may stray from the diagonal. A twentieth of the query's length is usual, and is far
        faster than no band.
    $nan_policy
    $cost
    $squared
    $progress
    $search_options

    Returns
    -------
    matches : SubsequenceMatches, or a list of them if either argument is a batch
        The arrays ``distance``, ``start`` and ``end``, best first. ``end`` is inclusive. There may be fewer than ``k``.

    Examples
    --------
    >>> from cudtw import subsequence_search
    >>> recording = [0, 1, 5, 2, 0, 0, 1, 5, 5, 1, 0]
    >>> subsequence_search([1, 5, 1], recording, k=2)
    SubsequenceMatches(distance=array([0., 1.]), start=array([6, 1]), end=array([9, 3]))
    >>> subsequence_search([1, 5, 1], recording, max_distance=0.5).start
    array([6])
    >>> subsequence_search([10, 50, 20], recording, normalize=True, sakoe_chiba_radius=1).start
    array([1])
    """
    measure = DTW(sakoe_chiba_radius, cost=cost, squared=squared)
    options = Options(x_lengths, y_lengths, dtype, device, n_jobs, True, memory_budget)
    if k is not None:
        k = whole_number(k, "k", least=1)
    elif max_distance is None:
        k = 1
    limit = math.inf
    if max_distance is not None and max_distance != math.inf:
        limit = real_number(max_distance, "max_distance", least=-math.inf if measure.has_negative_costs else 0)
    takes_windows = flag(normalize, "normalize") or sakoe_chiba_radius is not None
    arguments = read_paired(query, reference, options, ("query", "reference"), streams_y=takes_windows)
    caller = Caller(*arguments, common_dtype(dtype, *arguments))
    request = Request(measure, k, measure.cutoff_for(limit, caller.dtype), omits_gaps(nan_policy), progress)
    found = (
        best_windows(caller, options, request, normalize) if takes_windows else best_stretches(caller, options, request)
    )
    results = []
    for ends, starts, totals in found:
        distances = measure.finish(totals.astype(caller.dtype))
        is_near = distances.astype(np.float64) <= limit
        results.append(SubsequenceMatches(*(caller.moved(each[is_near]) for each in (distances, starts, ends))))
    return results[0] if caller.is_single else results
