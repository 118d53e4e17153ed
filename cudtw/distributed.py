"""All-pairs matrices on Dask: lazily, or into a Zarr store that outlives a crash. Needs the extra ``dask``."""

import itertools
import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ._arrays import Series
from ._distributed.recipes import Block, Recipe
from ._progress import progress_bar

try:
    import dask
    import dask.array as da
    import distributed
    from dask.callbacks import Callback
    from dask.delayed import Delayed, delayed
    from dask.highlevelgraph import HighLevelGraph

    from ._distributed.jobs import TiledJob
    from ._distributed.migration import with_own_solver
    from ._distributed.store import TileStore, claimed, header_of, located, stored_header
except ImportError as error:
    raise ImportError('cudtw.distributed needs Dask and Zarr: pip install ".[dask]" from its checkout.') from error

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
        They are not copied: leave them unchanged until the matrix is computed.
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
    job, name = TiledJob(measure, X, Y, options, tile_size), f"all-pairs-{uuid.uuid4().hex}"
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
        Every worker must be able to write to it. A new one must be absent or empty. One call at a time may use it.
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
    begun = stored_header(store := located(store))
    if getattr(measure, "__name__", measure) == "signature_gram":
        options = with_own_solver(begun, options)
    job = TiledJob(measure, X, Y, options, begun.get("tile_size") if tile_size is None else tile_size)
    header = header_of(job.fingerprint(), job.tile_size)
    done = claimed(store, header, job.shape).done[...]
    task = delayed(partial(_store_tile, store, header, job.recipe), name="store-tile", pure=False)
    tasks = [
        task(row, column, job.is_mirrored and column < row, *blocks)
        for row, column, blocks in job.tiles()
        if not done[row, column]
    ]
    _compute(tasks, progress)
    return _finished(TileStore(store, "r", header))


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
    return _finished(TileStore(located(store), "r"))


def _finished(opened: TileStore) -> da.Array:
    opened.require_finished()
    return da.from_zarr(opened.matrix, name=f"stored-pairs-{uuid.uuid4().hex}")


def _store_tile(
    store: Any, header: Any, recipe: Recipe, row: int, column: int, has_mirror: bool, *blocks: Block
) -> None:
    # Dask runs a finished task again if the worker that held its result is lost.
    if not TileStore(store, "r+", header).done[row, column]:
        values = recipe.tile(*blocks)
        # A task goes on after Ctrl-C, and by now the path may hold another job's store.
        TileStore(store, "r+", header).write(row, column, values, has_mirror)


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
