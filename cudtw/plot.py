"""Pictures of alignments, clusters, matches and profiles. Each takes and returns axes. Needs the extra ``plot``."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._api.cost import Cost
from ._api.dtw import cdist_dtw
from ._api.metrics import accumulated_cost, alignment_path
from ._core.arrays import Array, Series, to_host
from ._core.checks import whole_number
from ._input.arrays import read_array
from ._input.batches import as_batch
from ._input.given import Given
from ._input.per_series import read_cluster_labels
from ._input.series import matched_to, read_collection, read_single, require_same_channels, require_time_before_channels

try:
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes
    from matplotlib.collections import LineCollection
    from matplotlib.colors import LinearSegmentedColormap, PowerNorm, to_rgba
except ImportError as error:
    raise ImportError("cudtw.plot needs Matplotlib: pip install matplotlib") from error

__all__ = ["plot_clusters", "plot_cost_matrix", "plot_matches", "plot_profile", "plot_warping"]

_MOST_PIXELS = 1024  # along a side of a matrix
_MOST_POINTS = 8192  # of a line
_MOST_LABELS = 20
_MOST_PANELS_IN_A_ROW = 4


def plot_warping(
    x: Series,
    y: Series,
    path: ArrayLike | None = None,
    *,
    metric: str = "dtw",
    metric_params: Mapping[str, Any] | None = None,
    cost: str | Cost = "sqeuclidean",
    channel: int = 0,
    max_links: int = 100,
    ax: Axes | None = None,
) -> Axes:
    """Two series, one above the other, with lines between the points that a path matches.

    Parameters
    ----------
    x, y : array-like of shape (T,) or (T, d)
    path : int array of shape (L, 2), or a result that has one, optional
        By default that of ``alignment_path(x, y, metric, cost=cost)``.
    metric : str, default="dtw"
    metric_params : dict, optional
    cost : str or Cost, default="sqeuclidean"
        As for `alignment_path`.
    channel : int, default=0
        The one to draw, with its own path if each has one.
    max_links : int, default=100
        The most lines, spread evenly along the path.
    ax : Axes, optional
        By default those of a new figure.

    Returns
    -------
    ax : Axes

    Examples
    --------
    >>> from cudtw.plot import plot_warping
    >>> ax = plot_warping([0, 4, 0, 0], [0, 0, 0, 5, 0])
    """
    x, y = _pair(x, y)
    cells = _cells(path, x, y, channel, {"metric": metric, "metric_params": metric_params, "cost": cost})
    links = whole_number(max_links, "max_links", least=0)
    upper, lower = _channel(x, channel), _channel(y, channel)
    lower = lower + upper.min() - lower.max() - (max(np.ptp(upper), np.ptp(lower)) or 1) / 4
    i, j = cells[_spread(len(cells), links)].T
    ax = _axes(ax)
    ax.add_collection(
        LineCollection(list(np.array([[i, upper[i]], [j, lower[j]]]).transpose(2, 0, 1)), colors="0.6", lw=0.6)
    )
    for name, values in (("x", upper), ("y, lowered", lower)):
        ax.plot(*_outline(values), label=name)
    ax.set(xlabel="time", yticks=[])
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderaxespad=0)
    return ax


def plot_cost_matrix(
    x: Series,
    y: Series,
    path: ArrayLike | None = None,
    *,
    alignment: ArrayLike | None = None,
    accumulated: bool | ArrayLike | None = None,
    metric: str = "dtw",
    metric_params: Mapping[str, Any] | None = None,
    cost: str | Cost = "sqeuclidean",
    channel: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """The cost of each pair of points, darker where it is greater, with a path or a soft alignment over it.

    Parameters
    ----------
    x, y : array-like of shape (T,) or (T, d)
        Rows and columns. Long series are shown at 1,024 evenly spaced points.
    path : int array of shape (L, 2), or a result that has one, optional
        By default that of ``alignment_path(x, y, metric, cost=cost)``, unless there is an alignment.
    alignment : array-like of shape (len(x), len(y)), optional
        As from `soft_dtw_alignment`.
    accumulated : bool or array-like of shape (len(x), len(y)), optional
        Draw the totals of `accumulated_cost` in place of the costs: the metric's own for True, or those given, as for
        a band. Cells that no path reaches are tinted. By default it is True for any metric but "dtw".
    metric : str, default="dtw"
    metric_params : dict, optional
        As for `alignment_path`.
    cost : str or Cost, default="sqeuclidean"
        As for `dtw`.
    channel : int, default=0
        The one whose path and totals are drawn, if each has its own.
    ax : Axes, optional
        By default those of a new figure.

    Returns
    -------
    ax : Axes

    Examples
    --------
    >>> from cudtw import soft_dtw_alignment
    >>> from cudtw.plot import plot_cost_matrix
    >>> x, y = [0, 4, 0, 0], [0, 0, 0, 5, 0]
    >>> ax = plot_cost_matrix(x, y, alignment=soft_dtw_alignment(x, y).alignment)
    """
    x, y = _pair(x, y)
    require_same_channels("x", x.shape[1], "y", y.shape[1])
    rows, columns = _spread(len(x), _MOST_PIXELS), _spread(len(y), _MOST_PIXELS)
    measure: dict[str, Any] = {"metric": metric, "metric_params": metric_params, "cost": cost}
    totals: Any = metric != "dtw" if accumulated is None else accumulated
    if isinstance(totals, bool | np.bool_):
        totals = accumulated_cost(x, y, **measure) if totals else None
    if totals is None:
        costs, label = _cost_matrix(x[rows], y[columns], cost), "cost"
    else:
        costs, label = _accumulated(totals, len(x), len(y), channel)[np.ix_(rows, columns)], "accumulated cost"
    cells = None if path is None and alignment is not None else _cells(path, x, y, channel, measure)
    shares = None if alignment is None else _pooled(alignment, len(x), len(y), rows, columns)

    ax, extent = _axes(ax, (5.5, 4.5)), (-0.5, len(y) - 0.5, -0.5, len(x) - 0.5)
    frame: dict[str, Any] = {"origin": "lower", "extent": extent, "aspect": "auto"}
    greys = plt.get_cmap("Greys").with_extremes(bad=to_rgba("C0", 0.15))
    ax.figure.colorbar(ax.imshow(costs, cmap=greys, norm=PowerNorm(0.5), **frame), ax=ax, label=label)
    if shares is not None:
        fading = LinearSegmentedColormap.from_list("alignment", [to_rgba("C3", 0), to_rgba("C3")])
        ax.imshow(shares, cmap=fading, norm=PowerNorm(0.5, 0, shares.max() or 1), **frame)
    if cells is not None:
        ax.plot(cells[:, 1], cells[:, 0], color="C3" if shares is None else "C0")
    ax.set(xlabel="time in y", ylabel="time in x")
    return ax


def plot_clusters(
    X: Series,
    labels: ArrayLike,
    centers: Series | None = None,
    *,
    channel: int = 0,
    max_series: int = 100,
    ax: Any = None,
) -> np.ndarray:
    """A panel for each cluster, with its series and its barycenter.

    Parameters
    ----------
    X : array-like of shape (n, T) or (n, T, d), or list of series
    labels : array-like of shape (n,)
    centers : array-like or list of series, optional
        Such as ``cluster_centers_``. Each label is then the number of its centre.
    channel : int, default=0
        The one to draw.
    max_series : int, default=100
        The most to draw in a panel, spread evenly over the cluster.
    ax : sequence of Axes, or one for all clusters, optional
        By default those of a new figure.

    Returns
    -------
    ax : array of Axes, with one for each cluster

    Examples
    --------
    >>> from cudtw import DTWKMeans
    >>> from cudtw.plot import plot_clusters
    >>> X = [[0, 5, 0, 0], [0, 0, 5, 0, 0], [0, -5, 0], [0, 0, -5, 0]]
    >>> model = DTWKMeans(2, random_state=0).fit(X)
    >>> axes = plot_clusters(X, model.labels_, model.cluster_centers_)
    """
    require_time_before_channels(given := read_collection(X, "X"))
    series, labels = _unpadded(given), read_cluster_labels(labels, given)
    means = [] if centers is None else _unpadded(_beside(given, read_collection(centers, "centers")))
    names, most = np.arange(len(means)) if means else np.unique(labels), whole_number(max_series, "max_series", least=0)
    if not np.isin(labels, names).all():
        raise ValueError(f"labels must be the numbers of the {len(means)} centers, from 0.")
    axes = _panels(ax, len(names))
    for number, (name, panel) in enumerate(zip(names, axes, strict=True)):
        members, color = np.flatnonzero(labels == name), f"C{number}"
        lines = [
            np.column_stack(_outline(_channel(series[each], channel))) for each in members[_spread(len(members), most)]
        ]
        panel.add_collection(LineCollection(lines, colors=color, alpha=0.3, lw=0.6))
        if means:
            panel.plot(*_outline(_channel(means[number], channel)), color="black", lw=1.5)
        panel.autoscale_view()
        panel.set(xlabel="time", title="" if isinstance(ax, Axes) else f"cluster {name}: {len(members)} series")
    return axes


def plot_matches(reference: Series, matches: Any, *, channel: int = 0, ax: Axes | None = None) -> Axes:
    """A recording with its matches marked, the best 20 of them by rank.

    Parameters
    ----------
    reference : array-like of shape (T,) or (T, d)
        A long one is drawn by its highs and lows: to look closely, plot a slice.
    matches : result of `subsequence_search` or `subsequence_dtw` for one query
    channel : int, default=0
        The one to draw.
    ax : Axes, optional
        By default those of a new figure.

    Returns
    -------
    ax : Axes

    Examples
    --------
    >>> from cudtw import subsequence_search
    >>> from cudtw.plot import plot_matches
    >>> recording = [0, 1, 5, 2, 0, 0, 1, 5, 5, 1, 0]
    >>> ax = plot_matches(recording, subsequence_search([1, 5, 1], recording, k=2))
    """
    values = _recording(reference, "reference", channel)
    if not (hasattr(matches, "start") and hasattr(matches, "end")):
        raise TypeError(f"matches must be the result of a search for one query, not {type(matches).__name__}.")
    starts, ends = (np.atleast_1d(to_host(each)) for each in (matches.start, matches.end))
    if ends.max(initial=0) >= len(values):
        raise ValueError(f"matches reaches point {ends.max()}, but reference has {len(values)}.")
    ax = _axes(ax)
    ax.plot(*_outline(values), color="0.5", lw=0.8)
    _mark(ax, values, starts, ends, "C3", map(str, range(1, _MOST_LABELS + 1)))
    ax.set(xlabel="time")
    return ax


def plot_profile(
    x: Series, profile: Any, *, motifs: Any = None, discords: Any = None, channel: int = 0, ax: Any = None
) -> np.ndarray:
    """A recording above its matrix profile, with its motifs and discords marked by rank in both.

    Parameters
    ----------
    x : array-like of shape (T,) or (T, d)
        A long one is drawn by its highs and lows.
    profile : result of `matrix_profile` for ``x``, or its distances
        Each is drawn at the start of its window.
    motifs : result of `motifs` for ``x`` alone, optional
        Both windows of each are marked, as M1, M2 and so on.
    discords : result of `discords`, optional
        They are marked as D1, D2 and so on.
    channel : int, default=0
        The one to draw.
    ax : pair of Axes, optional
        By default those of a new figure.

    Returns
    -------
    axes : array of two Axes

    Examples
    --------
    >>> from cudtw import discords, matrix_profile, motifs
    >>> from cudtw.plot import plot_profile
    >>> x = [0, 1, 3, 2, 9, 1, 14, 15, 17, 16]
    >>> axes = plot_profile(x, matrix_profile(x, 4), motifs=motifs(x, 4), discords=discords(x, 4))
    """
    values, distances = (
        _recording(x, "x", channel),
        to_host(read_array(getattr(profile, "distance", profile), "profile")),
    )
    if distances.ndim != 1 or not 1 <= len(distances) <= len(values):
        raise ValueError(f"profile has shape {distances.shape}, but must have one distance for each window of x.")
    of_motifs = _ranked_starts(motifs, "motifs", ("start", "neighbor"), len(distances))
    of_discords = _ranked_starts(discords, "discords", ("start",), len(distances))
    if ax is None:
        ax = plt.subplots(2, figsize=(10, 5), sharex=True, height_ratios=(3, 2), layout="constrained")[1]
    if len(axes := np.ravel(ax)) != 2:
        raise ValueError(f"ax must be two axes, for the recording and for its profile, but has {len(axes)}.")
    (above, below), distances = axes, np.where(np.isfinite(distances), distances, np.nan)
    above.plot(*_outline(values), color="0.5", lw=0.8)
    below.plot(*_outline(distances), color="0.2", lw=0.8)
    for starts, letter, color in ((of_motifs, "M", "C0"), (of_discords, "D", "C3")):
        labels = [f"{letter}{rank}" for rank, own in enumerate(starts, 1) for _ in own][:_MOST_LABELS]
        _mark(above, values, starts.ravel(), starts.ravel() + len(values) - len(distances), color, labels)
        below.plot(starts.ravel(), distances[starts.ravel()], "o", color=color, ms=5)
    above.set(ylabel="recording")
    below.set(xlabel="time", ylabel="distance to the\nnearest window")
    return axes


def _recording(value: Series, name: str, channel: int) -> np.ndarray:
    """With NaN in its gaps."""
    require_time_before_channels(given := read_single(value, name))
    values = _channel(to_host(given.arrays[0]).reshape(given.shape[1:]), channel).astype(np.float64)
    return np.where(np.isfinite(values), values, np.nan)


def _ranked_starts(found: Any, name: str, fields: tuple[str, ...], count: int) -> np.ndarray:
    """A row for each."""
    if found is None:
        return np.empty((0, 1), int)
    if not hasattr(found, "neighbor"):
        raise TypeError(f"{name} must be the result of cudtw.{name}, not {type(found).__name__}.")
    if (starts := np.column_stack([to_host(getattr(found, field)) for field in fields])).max(initial=0) >= count:
        raise ValueError(f"{name} has a window at {starts.max()}, but profile has {count} windows.")
    return starts


def _mark(
    ax: Axes, values: np.ndarray, starts: np.ndarray, ends: np.ndarray, color: str, labels: Iterable[str]
) -> None:
    """Those stretches of a recording, the first of them with these labels."""
    lines = [np.column_stack(_outline(values[start : end + 1], start)) for start, end in zip(starts, ends, strict=True)]
    ax.add_collection(LineCollection(lines, colors=color, lw=1.5, zorder=3))
    full_height = ax.get_xaxis_transform()
    spans = list(zip(starts - 0.5, ends - starts + 1, strict=True))
    ax.broken_barh(spans, (0, 1), transform=full_height, color=color, alpha=0.15)
    for label, middle in zip(labels, (starts + ends) / 2, strict=False):
        ax.text(middle, 1.01, label, transform=full_height, color=color, ha="center", va="bottom")


def _axes(ax: Axes | None, size: tuple[float, float] = (8, 3.2)) -> Axes:
    return plt.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def _panels(ax: Any, count: int) -> np.ndarray:
    if ax is None:
        rows = math.ceil(count / _MOST_PANELS_IN_A_ROW)
        columns = math.ceil(count / rows)
        size = 3.2 * columns, 2.6 * rows
        ax = plt.subplots(rows, columns, figsize=size, sharey=True, squeeze=False, layout="constrained")[1]
        for spare in ax.flat[count:]:
            spare.remove()
    panels = np.ravel([ax] * count if isinstance(ax, Axes) else ax)
    if len(panels) < count:
        raise ValueError(f"ax has {len(panels)} axes, but there are {count} clusters.")
    return panels[:count]


def _unpadded(given: Given) -> list[np.ndarray]:
    batch = as_batch(given, np.dtype(np.float64)).moved(to_host)
    return [batch.points[start : start + length] for start, length in zip(batch.starts, batch.bounds, strict=True)]


def _beside(first: Given, second: Given) -> Given:
    """One channel is drawn, so they need not have the same number."""
    return matched_to(second, first) if second.shape[2] == first.shape[2] else second


def _pair(x: Series, y: Series) -> tuple[np.ndarray, np.ndarray]:
    first, second = read_single(x, "x"), read_single(y, "y")
    require_time_before_channels(first, second)
    return _unpadded(first)[0], _unpadded(_beside(first, second))[0]


def _channel(points: np.ndarray, channel: int) -> np.ndarray:
    return points[:, whole_number(channel, "channel", least=-points.shape[1], most=points.shape[1] - 1)]


def _spread(count: int, most: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def _outline(values: np.ndarray, start: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Times and values: of a long series, only the lowest and highest of each stretch, which look the same."""
    if len(values) <= _MOST_POINTS:
        return start + np.arange(len(values)), values
    firsts = _spread(len(values), _MOST_POINTS // 2)
    extremes = np.column_stack([pick.reduceat(values, firsts) for pick in (np.fmin, np.fmax)])
    return start + firsts.repeat(2), extremes.ravel()


def _cells(path: ArrayLike | None, x: np.ndarray, y: np.ndarray, channel: int, measure: dict[str, Any]) -> np.ndarray:
    found: Any = alignment_path(x, y, **measure).path if path is None else getattr(path, "path", path)
    is_one_for_each = isinstance(found, list) and len(found) == x.shape[1] and getattr(found[0], "ndim", 0) == 2
    cells = to_host(read_array(_of_channel(found, is_one_for_each, channel), "path"))
    if cells.ndim != 2 or cells.shape[1] != 2 or not np.array_equal(cells, np.floor(cells)):
        raise ValueError(f"path must be whole numbers of shape (L, 2), but is {cells.dtype} of shape {cells.shape}.")
    if not ((cells >= 0) & (cells < (len(x), len(y)))).all():
        raise ValueError(f"path leaves the grid of x and y, which is {len(x)} by {len(y)}.")
    return cells.astype(np.int64)


def _pooled(alignment: Array, n: int, m: int, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """By its greatest shares, so that a thin ridge stays visible. Any padding is cut off."""
    shares = to_host(read_array(alignment, "alignment"))
    if shares.ndim != 2 or shares.shape[0] < n or shares.shape[1] < m or shares[n:].any() or shares[:, m:].any():
        raise ValueError(f"alignment must have shape {(n, m)}, that of the grid, but has {shares.shape}.")
    return np.maximum.reduceat(np.maximum.reduceat(shares[:n, :m], rows, axis=0), columns, axis=1)


def _cost_matrix(x: np.ndarray, y: np.ndarray, cost: str | Cost) -> np.ndarray:
    """Each is the DTW of two series of one point."""
    options: dict[str, Any] = {"x_lengths": np.ones(len(x), int), "check_finite": False}  # a cost may be +inf
    return cdist_dtw(x[:, None], y[:, None], cost=cost, squared=True, **options)


def _of_channel(parts: Any, is_one_for_each: bool, channel: int) -> Any:
    return parts[whole_number(channel, "channel", least=-len(parts), most=len(parts) - 1)] if is_one_for_each else parts


def _has_beyond(totals: np.ndarray, n: int, m: int) -> bool:
    return bool(np.isfinite(totals[n:]).any() or np.isfinite(totals[:, m:]).any())


def _accumulated(given: ArrayLike, n: int, m: int, channel: int) -> np.ndarray:
    totals = to_host(read_array(given, "accumulated"))
    totals = _of_channel(totals, totals.ndim == 3, channel)
    if totals.ndim != 2 or len(totals) < n or totals.shape[1] < m or _has_beyond(totals, n, m):
        raise ValueError(f"accumulated must have shape {(n, m)}, that of the grid, but has {totals.shape}.")
    return totals[:n, :m]
