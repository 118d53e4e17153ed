"""All-pairs matrices on Dask: lazily, or into a Zarr store that outlives a crash. Needs the extra ``dask``."""

import itertools
import uuid
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np

from ._arrays import Series, to_host
from ._call import require_same_channels
from ._checks import flag, whole_number
from ._progress import progress_bar
from ._reading import common_dtype, read_collection, read_lengths
from ._tiles.jobs import Block, Recipe
from ._tiles.sources import Source
from ._tiles.tiling import Symmetry

try:
    import dask
    import dask.array as da
    import distributed
    from dask.callbacks import Callback
    from dask.delayed import Delayed, delayed
    from dask.highlevelgraph import HighLevelGraph

    from ._tiles.store import TileStore, located
except ImportError as error:
    raise ImportError('cudtw.distributed needs Dask and Zarr: pip install "dask[array,distributed]" zarr') from error

__all__ = ["all_pairs", "open_all_pairs", "store_all_pairs"]


def all_pairs(
    measure: Callable[..., Any] | str,
    X: Series,
    Y: Series | None = None,
    *,
    tile_size: int | None = None,
    **options: Any,
) -> da.Array:
    """``measure(X, Y, **options)`` as a lazy Dask array, with a task for each tile.

    It runs on Dask's current scheduler. Without ``Y``, a tile of a symmetric measure serves its mirror image too.

    Parameters
    ----------
    measure : {cdist_dtw, cdist_soft_dtw, cdist_gak, signature_gram}, or its name
    X, Y : array-like or list of series, or Dask array of shape (n, T) or (n, T, d)
        As for ``measure``. Other forms travel through the scheduler, so give large data as a Dask array.
    tile_size : int, optional
        The series on each side of a tile. By default some seconds' work for a core.
    **options
        Those of ``measure``, but for ``out`` and ``progress``. Each worker chooses its own device as that function
        does. ``n_jobs`` is 1 by default, since Dask has threads of its own.

    Returns
    -------
    matrix : Dask array of shape (len(X), len(Y)), of NumPy tiles

    Examples
    --------
    >>> import cudtw
    >>> matrix = cudtw.distributed.all_pairs(cudtw.cdist_dtw, [[0, 0, 3], [0, 5], [0, 3]], tile_size=2)
    >>> matrix.sum(axis=1).compute()
    array([2., 4., 2.])
    """
    job, name = _Job(measure, X, Y, options, tile_size), f"all-pairs-{uuid.uuid4().hex}"
    tiles: dict[Any, Any] = {}
    for row, column, blocks in job.tiles():
        tiles[name, row, column] = (job.recipe.tile, *(block.key for block in blocks))
        if job.is_mirrored and column < row:
            tiles[name, column, row] = (np.transpose, (name, row, column))
    chunks = tuple(da.core.normalize_chunks(job.tile_size, (size,))[0] for size in job.shape)
    if not tiles:
        return da.empty(job.shape, dtype=job.recipe.dtype)
    graph = HighLevelGraph.from_collections(name, tiles, dependencies=list(itertools.chain(*job.blocks)))
    return da.Array(graph, name, chunks, meta=np.empty((0, 0), job.recipe.dtype))


def store_all_pairs(
    measure: Callable[..., Any] | str,
    X: Series,
    Y: Series | None = None,
    *,
    store: Any,
    tile_size: int | None = None,
    progress: bool = False,
    **options: Any,
) -> da.Array:
    """Computes the tiles of `all_pairs` that a Zarr store still lacks. After a crash, call it again.

    The store holds a fingerprint of the series and the options, and refuses any other job with a ``ValueError``.
    The device and the cluster may change.

    Parameters
    ----------
    measure, X, Y, **options
        As for `all_pairs`.
    store : path, URL or Zarr store
        Every worker must be able to write to it.
    tile_size : int, optional
        By default the store's, or for a new one as for `all_pairs`.
    progress : bool, default=False
        Show a progress bar. Needs tqdm.

    Returns
    -------
    matrix : Dask array of shape (len(X), len(Y))
        It reads from the finished store.

    Examples
    --------
    >>> import tempfile, cudtw
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     cudtw.distributed.store_all_pairs("cdist_dtw", [[0, 0, 3], [0, 5]], store=folder).compute()
    array([[0., 2.],
           [2., 0.]])
    """
    job = _Job(measure, X, Y, options, tile_size)
    opened = TileStore(store := located(store), "a")
    if tile_size is None and opened.header is not None:
        job.tile_size = opened.header["tile_size"]
    opened.claim(job.fingerprint(), job.shape, job.tile_size)
    done, task = opened.done[...], delayed(partial(_store_tile, store, job.recipe), name="store-tile", pure=False)
    tasks = [
        task(row, column, job.is_mirrored and column < row, *blocks)
        for row, column, blocks in job.tiles()
        if not done[row, column]
    ]
    _compute(tasks, progress)
    return open_all_pairs(store)


def open_all_pairs(store: Any) -> da.Array:
    """The matrix in a store that `store_all_pairs` has finished. An unfinished one is a ``ValueError``.

    Parameters
    ----------
    store : path, URL or Zarr store

    Returns
    -------
    matrix : Dask array

    Examples
    --------
    >>> import tempfile, cudtw
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = cudtw.distributed.store_all_pairs("cdist_dtw", [[0, 0, 3], [0, 5]], store=folder)
    ...     cudtw.distributed.open_all_pairs(folder)[0].compute()
    array([0., 2.])
    """
    opened = TileStore(located(store), "r")
    opened.require_finished()
    return da.from_zarr(opened.matrix, name=f"stored-pairs-{uuid.uuid4().hex}")


class _Side:
    """One argument. A Dask array's series are checked by the tasks that read them."""

    def __init__(self, name: str, series: Series, lengths: Any) -> None:
        self._lazy = series if isinstance(series, da.Array) else None
        if self._lazy is not None and np.isnan(series.shape).any():
            raise ValueError(f"{name} has chunks of unknown size. Call {name}.compute_chunk_sizes() first.")
        self.given = read_collection(
            series if self._lazy is None else np.broadcast_to(np.zeros((), series.dtype), series.shape), name
        )
        self._lengths = (
            None if lengths is None else to_host(read_lengths(lengths, f"{name.lower()}_lengths", self.given))
        )

    def check(self, recipe: Recipe) -> None:
        if self._lazy is None:
            Source(self.given, recipe.dtype, self._lengths, flag(recipe.arguments["check_finite"], "check_finite"))

    def blocks(self, size: int) -> list[Delayed]:
        if self._lazy is None:
            return [delayed(block, name=f"series-{uuid.uuid4().hex}", traverse=False) for block in self._held(size)]
        chunks = self._lazy.rechunk((size, *self._lazy.shape[1:])).to_delayed().ravel()
        firsts = range(0, self.given.shape[0], size)
        return [delayed(Block)(*self._fields(first, size, chunk)) for first, chunk in zip(firsts, chunks, strict=False)]

    def digests(self, recipe: Recipe, size: int) -> list[bytes]:
        if self._lazy is None:
            return [recipe.digest(block) for block in self._held(size)]
        return list(dask.compute(*map(delayed(recipe.digest), self.blocks(size))))

    def _held(self, size: int) -> Iterator[Block]:
        for first in range(0, self.given.shape[0], size):
            part = self.given.data[first : first + size]
            yield Block(
                *self._fields(first, size, list(map(to_host, part)) if isinstance(part, list) else to_host(part))
            )

    def _fields(self, first: int, size: int, series: Any) -> tuple[Any, ...]:
        return self.given.name, first, series, None if self._lengths is None else self._lengths[first : first + size]


class _Job:
    def __init__(
        self, measure: Any, X: Series, Y: Series | None, options: dict[str, Any], tile_size: int | None
    ) -> None:
        arguments = (recipe := Recipe.of(measure, options)).arguments
        x_lengths, y_lengths = arguments.pop("x_lengths"), arguments.pop("y_lengths")
        if Y is None and y_lengths is not None:
            raise ValueError("y_lengths was given without Y.")
        self._sides = [_Side("X", X, x_lengths), *([] if Y is None else [_Side("Y", Y, y_lengths)])]
        x, y = self._sides[0].given, self._sides[-1].given
        require_same_channels(x.name, x.shape[2], y.name, y.shape[2])
        arguments["dtype"] = common_dtype(arguments["dtype"], x, y).name
        self.recipe, self.shape = recipe, (x.shape[0], y.shape[0])
        self.is_mirrored = recipe.pairwise.symmetry is not Symmetry.NONE and Y is None
        self.tile_size = (
            recipe.tile_size(x.shape, y.shape) if tile_size is None else whole_number(tile_size, "tile_size", least=1)
        )
        for side in self._sides:
            side.check(recipe)

    @cached_property
    def blocks(self) -> list[list[Delayed]]:
        """Of X, and of Y if there is one."""
        return [side.blocks(self.tile_size) for side in self._sides]

    def tiles(self) -> Iterator[tuple[int, int, tuple[Delayed, ...]]]:
        """Those that must be computed, each with the arguments of `Recipe.tile`."""
        for row, x in enumerate(self.blocks[0]):
            for column, y in enumerate(self.blocks[-1][: row + 1 if self.is_mirrored else None]):
                yield row, column, (x,) if x is y else (x, y)

    def fingerprint(self) -> dict[str, Any]:
        return self.recipe.fingerprint(*(side.digests(self.recipe, self.tile_size) for side in self._sides))


def _store_tile(store: Any, recipe: Recipe, row: int, column: int, has_mirror: bool, *blocks: Block) -> None:
    # Dask runs a finished task again if the worker that held its result is lost.
    if not (opened := TileStore(store, "r+")).done[row, column]:
        opened.write(row, column, recipe.tile(*blocks), has_mirror)


def _compute(tasks: list[Delayed], progress: bool) -> None:
    with progress_bar(progress, "all pairs", len(tasks), "tile") as advance:
        client = getattr(dask.base.get_scheduler(), "__self__", None)
        if not isinstance(client, distributed.Client):
            keys = {task.key for task in tasks}
            with Callback(posttask=lambda key, *_: advance(int(key in keys))):
                dask.compute(*tasks, optimize_graph=False)
            return
        futures = client.compute(tasks)
        try:
            for _ in distributed.as_completed(futures, with_results=True):
                advance()
        finally:
            client.cancel(futures)
