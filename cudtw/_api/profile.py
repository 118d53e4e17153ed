"""Comparing the windows of a recording with each other."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._algorithms.motifs import best_discords, best_motifs
from .._algorithms.profile import joined
from .._core.arrays import Series
from .._core.checks import one_of, whole_number
from .._core.results import MatrixProfile, ProfileWindows
from .._input.calls import Caller, Options
from .._measures.dtw import DTW
from .cost import Cost
from .docs import documented

_WINDOW_TO_RADIUS = 20


@documented
def matrix_profile(
    x: Series,
    window: int,
    other: Series | None = None,
    *,
    sakoe_chiba_radius: int | str | None = "auto",
    normalize: bool = True,
    nan_policy: str = "raise",
    cost: str | Cost = "sqeuclidean",
    squared: bool = False,
    progress: bool = False,
    memory_budget: int | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
) -> MatrixProfile:
    """For each window of a recording, the least `dtw` to any other window (Yeh et al., 2016; Alaee et al., 2020).

    It is low where a pattern repeats, and high where something happens only once. At radius 0 it equals stumpy's.
    It is exact, and of equally near windows it names the earliest. Time grows with the number of pairs of windows,
    and memory with the length of the recordings.

    Parameters
    ----------
    $recording
    $other_recording
    $profile_options

    Returns
    -------
    distance : array of shape (T - window + 1,)
        For the window ``x[i : i + window]``. It is +inf if that touches a gap or has no neighbour.
    index : int array of shape (T - window + 1,)
        Where that neighbour starts, or -1.

    Examples
    --------
    >>> from cudtw import matrix_profile
    >>> distance, index = matrix_profile([0, 1, 3, 2, 9, 1, 14, 15, 17, 16], 4)
    >>> distance.round(2), index
    (array([0.  , 0.9 , 1.76, 0.9 , 1.82, 1.27, 0.  ]), array([6, 3, 0, 1, 0, 0, 0]))
    """
    measure = _measure(window, sakoe_chiba_radius, cost, squared)
    options = Options(None, None, dtype, device, n_jobs, True, memory_budget)
    with joined(x, other, window, measure, normalize, nan_policy, options, progress, "profile") as (join, caller):
        count = caller.x.shape[1] - join.x.length + 1
        distances, indices = np.full(count, np.inf, caller.dtype), np.full(count, -1, np.int64)
        distances[join.x_starts], indices[join.x_starts] = join.nearest(join.x_starts, join.y_starts)
        return MatrixProfile(caller.moved(distances), caller.moved(indices))


@documented
def motifs(
    x: Series,
    window: int,
    k: int = 1,
    *,
    other: Series | None = None,
    sakoe_chiba_radius: int | str | None = "auto",
    normalize: bool = True,
    nan_policy: str = "raise",
    cost: str | Cost = "sqeuclidean",
    squared: bool = False,
    progress: bool = False,
    memory_budget: int | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
) -> ProfileWindows:
    """The pairs of windows that are most alike: the lowest places of `matrix_profile`, without most of its work.

    A motif is a window and its nearest neighbour. They are chosen best first, and neither window of a motif overlaps
    one of an earlier motif. A tie goes to the earlier start.

    Parameters
    ----------
    $recording
    k : int, default=1
        The most motifs.
    $other_recording
    $profile_options

    Returns
    -------
    distance, start, neighbor : arrays of shape (k,)
        They are shorter if the recording has no room for so many. Room for none is a ``ValueError``.

    Examples
    --------
    >>> from cudtw import motifs
    >>> motifs([0, 1, 3, 2, 9, 1, 14, 15, 17, 16], 4)
    ProfileWindows(distance=array([0.]), start=array([0]), neighbor=array([6]))
    """
    measure = _measure(window, sakoe_chiba_radius, cost, squared)
    options = Options(None, None, dtype, device, n_jobs, True, memory_budget)
    k = whole_number(k, "k", least=1)
    with joined(x, other, window, measure, normalize, nan_policy, options, progress, "motifs") as (join, caller):
        return _as_windows(best_motifs(join, k), window, caller)


@documented
def discords(
    x: Series,
    window: int,
    k: int = 1,
    *,
    other: Series | None = None,
    sakoe_chiba_radius: int | str | None = "auto",
    normalize: bool = True,
    nan_policy: str = "raise",
    cost: str | Cost = "sqeuclidean",
    squared: bool = False,
    progress: bool = False,
    memory_budget: int | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
) -> ProfileWindows:
    """The windows that are least like any other: the highest places of `matrix_profile`, without most of its work.

    They are chosen highest first, and never overlap. A tie goes to the earlier start. An anomaly that occurs twice is
    its own neighbour, so give a recording of normal behaviour as ``other`` if you have one.

    Parameters
    ----------
    $recording
    k : int, default=1
        The most discords.
    $other_recording
    $profile_options

    Returns
    -------
    distance, start, neighbor : arrays of shape (k,)
        They are shorter if the recording has no room for so many. Room for none is a ``ValueError``.

    Examples
    --------
    >>> from cudtw import discords
    >>> discords([0, 1, 0, 1, 0, 1, 0, 0, 1, 0, 1, 0, 1], 2).start
    array([6])
    """
    measure = _measure(window, sakoe_chiba_radius, cost, squared)
    options = Options(None, None, dtype, device, n_jobs, True, memory_budget)
    k = whole_number(k, "k", least=1)
    with joined(x, other, window, measure, normalize, nan_policy, options, progress, "discords") as (join, caller):
        return _as_windows(best_discords(join, k), window, caller)


def _as_windows(found: Sequence[np.ndarray], window: int, caller: Caller) -> ProfileWindows:
    if len(found[0]) == 0:  # which would read as "there is no anomaly"
        raise ValueError(
            f"window is {window}, which leaves no two windows to compare, since none may touch a gap, and a window's "
            "neighbour must start more than a quarter of that length away. Shorten it, or fill the short gaps."
        )
    return ProfileWindows(*map(caller.moved, found))


def _measure(window: int, radius: Any, cost: str | Cost, squared: bool) -> DTW:
    window = whole_number(window, "window", least=1)
    if isinstance(radius, str):
        one_of(radius, "sakoe_chiba_radius", "auto")
        radius = window // _WINDOW_TO_RADIUS
    return DTW(radius, cost=cost, squared=squared)
