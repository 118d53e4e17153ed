"""A store never passes off what it has lost, and repeating the call mends it."""

import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import cudtw

from .. import reference
from ..storing import STORED, TILED, X
from ..support import assert_close, assert_same

pytest.importorskip("distributed")
import zarr

from cudtw.distributed import all_pairs, open_all_pairs, store_all_pairs
from cudtw.distributed._recipes import Recipe

SERIES = np.random.default_rng(0).standard_normal((20, 10))
store_series = partial(store_all_pairs, "cdist_dtw", SERIES, tile_size=8)
DAMAGES = {
    "deleted": lambda file: file.unlink(),
    "emptied": lambda file: file.write_bytes(b""),
    "cut short": lambda file: file.write_bytes(file.read_bytes()[:-9]),
    "zeroed": lambda file: file.write_bytes((data := file.read_bytes())[:30] + bytes(64) + data[94:]),
}


@pytest.fixture
def computed(monkeypatch):
    """The tiles that are computed, by their first series."""
    log, compute = [], Recipe.tile

    def tile(recipe, *blocks):
        log.append((blocks[0].first, blocks[-1].first))
        return compute(recipe, *blocks)

    monkeypatch.setattr(Recipe, "tile", tile)
    return log


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("tile", [(1, 0), (0, 1), (2, 2), (1, 2)], ids=str)
def test_a_damaged_tile_is_named_and_computed_again(tmp_path, computed, damage, tile):
    earlier = store_series(store=tmp_path)
    DAMAGES[damage](tmp_path / "matrix" / "c" / str(tile[0]) / str(tile[1]))
    for matrix in (earlier, open_all_pairs(tmp_path)):
        with pytest.raises(ValueError, match=rf"lost tile \({tile[0]}, {tile[1]}\).*Repeat the call"):
            matrix.compute()
    assert_same(earlier[:8, :8].compute(), cudtw.cdist_dtw(SERIES[:8]))
    computed.clear()
    assert_same(store_series(store=tmp_path).compute(), cudtw.cdist_dtw(SERIES))
    assert computed == [(8 * max(tile), 8 * min(tile))]


@pytest.mark.parametrize("damage", ["deleted", "cut short"])
def test_so_is_one_of_format_1(tmp_path, computed, damage):
    store = shutil.copytree(STORED / "0.1.0" / "finished.zarr", tmp_path / "store")
    DAMAGES[damage](store / "matrix" / "c" / "0" / "1")
    with pytest.raises(ValueError, match=r"lost tile \(0, 1\)"):
        open_all_pairs(store).compute()
    assert_close(store_all_pairs(store=store, **TILED).compute(), reference.all_pairs(reference.soft_dtw, X, X, 0.5))
    assert computed == [(2, 0)] and zarr.open_group(store).attrs["cudtw"]["format_version"] == 1


def test_a_tile_of_nan_is_not_taken_for_a_lost_one(tmp_path, computed):
    series, options = np.array([[0, 1], [0, 2], [np.inf, 0]]), {"check_finite": False}
    for _ in range(2):
        matrix = store_all_pairs("cdist_dtw", series, store=tmp_path, tile_size=2, **options)
        assert_same(matrix.compute(), cudtw.cdist_dtw(series, **options))
    assert len(computed) == 3


@pytest.mark.parametrize(
    ("file", "damage", "tiles"),
    [
        ("done/c/0/1", "deleted", 1),
        ("done/c/1/0", "deleted", 1),
        ("done/c/0/2", "emptied", 1),
        ("done/c/1/1", "zeroed", 1),
        ("done/zarr.json", "cut short", 0),
        ("matrix/zarr.json", "emptied", 0),
        ("matrix/zarr.json", "deleted", 0),
    ],
)
def test_damaged_records_are_written_again(tmp_path, computed, file, damage, tiles):
    store_series(store=tmp_path)
    DAMAGES[damage](tmp_path / file)
    with pytest.raises(ValueError, match="is unfinished"):
        open_all_pairs(tmp_path)
    computed.clear()
    assert_same(store_series(store=tmp_path).compute(), cudtw.cdist_dtw(SERIES))
    assert len(computed) == tiles


def test_the_disk_may_fill_at_any_write(tmp_path, monkeypatch):
    def limited(write):
        async def limited_write(store, key, *arguments):
            if (room[0] if key else 1) <= 0:
                raise OSError(errno.ENOSPC, "No space left on device")
            room[0] -= 1
            return await write(store, key, *arguments)

        return limited_write

    for name in ("set", "set_if_not_exists"):
        monkeypatch.setattr(zarr.storage.LocalStore, name, limited(getattr(zarr.storage.LocalStore, name)))
    for writes in range(9):
        room = [writes]
        with pytest.raises(OSError, match="No space"), cudtw.distributed.dask.config.set(scheduler="sync"):
            store_series(store=tmp_path / str(writes))
        room = [np.inf]
        assert_same(store_series(store=tmp_path / str(writes)).compute(), cudtw.cdist_dtw(SERIES))


@pytest.mark.parametrize(
    "left", [b"", b'{"zarr_form', b'{"zarr_format": 3, "node_type": "group", "attributes": {"cudtw": {']
)
def test_a_header_that_was_cut_short_is_written_again(tmp_path, left):
    (tmp_path / "zarr.json").write_bytes(left)
    (tmp_path / "zarr.0f.partial").write_bytes(left)
    assert_same(store_series(store=tmp_path).compute(), cudtw.cdist_dtw(SERIES))
    # With tiles beside it, nothing tells whose they are.
    (tmp_path / "zarr.json").write_bytes(left)
    with pytest.raises(ValueError, match="not a matrix of cudtw's"):
        store_series(store=tmp_path)


@pytest.mark.parametrize("below", ["", "store"])
def test_a_file_is_no_store(tmp_path, below):
    (file := tmp_path / "notes").write_text("mine")
    with pytest.raises(NotADirectoryError, match=r"store .* must be a folder"):
        store_series(store=file / below)
    assert file.read_text() == "mine"


def test_an_array_outlives_neither_its_store_nor_its_job(tmp_path):
    matrices = store_series(store=(store := tmp_path / "store")), open_all_pairs(store)
    shutil.rmtree(store)
    for matrix in matrices:
        with pytest.raises(FileNotFoundError, match="has been removed"):
            matrix.compute()
    store_all_pairs("cdist_dtw", 2 * SERIES, store=store, tile_size=8)
    for matrix in matrices:
        with pytest.raises(ValueError, match="belongs to a different job"):
            matrix.compute()


@pytest.mark.parametrize("in_memory", [False, True])
def test_calls_may_share_a_store(tmp_path, in_memory):
    def attempt(store, scale):
        try:
            return store_all_pairs("cdist_dtw", scale * SERIES, store=store, tile_size=8).compute()
        except ValueError as error:
            return str(error)

    for turn in range(4):
        store, scales = zarr.storage.MemoryStore() if in_memory else tmp_path / str(turn), (1, 2, 1, 2)
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(partial(attempt, store), scales))
        winner = 1 + isinstance(results[0], str)
        for scale, result in zip(scales, results, strict=True):
            if scale == winner:
                assert_same(result, cudtw.cdist_dtw(scale * SERIES))
            else:
                assert "belongs to a different job" in result


def test_another_call_may_make_the_folder_at_any_moment(tmp_path, monkeypatch):
    def looked(look, path=".", *arguments, **options):
        try:
            return look(path, *arguments, **options)
        except FileNotFoundError:
            if str(path) == str(store):
                misses.append(path)
                if len(misses) == moment:
                    os.mkdir(store)
            raise

    for name in ("stat", "listdir", "scandir"):
        monkeypatch.setattr(os, name, partial(looked, getattr(os, name)))
    for moment in range(1, 5):
        store, misses = tmp_path / str(moment), []
        assert_same(store_series(store=store).compute(), cudtw.cdist_dtw(SERIES))
        assert misses


def test_another_call_finds_a_header_while_one_that_was_cut_short_is_written_again(tmp_path, monkeypatch):
    async def watched(write, *arguments):
        found.append(header.exists())
        return await write(*arguments)

    (header := tmp_path / "zarr.json").write_bytes(b'{"zarr_form')
    found = []
    for name in ("set", "set_if_not_exists"):
        write = getattr(zarr.storage.LocalStore, name)
        monkeypatch.setattr(zarr.storage.LocalStore, name, lambda *arguments, write=write: watched(write, *arguments))
    store_series(store=tmp_path)
    assert set(found) == {True}


def test_a_lazy_matrix_is_that_of_the_series_as_they_were():
    for series in (SERIES.copy(), list(SERIES.copy())):
        matrix = all_pairs("cdist_dtw", series, x_lengths=(lengths := np.full(20, 10)), tile_size=8)
        series[3][:], lengths[4] = 0, 1
        assert_same(matrix.compute(), cudtw.cdist_dtw(SERIES))


def test_another_spelling_of_an_option_is_the_same_job(tmp_path, computed):
    store_series(store=tmp_path)
    group = zarr.open_group(tmp_path)
    ((key, header),) = group.attrs.items()
    header["fingerprint"]["options"]["slack"] = 0
    group.attrs[key] = header
    computed.clear()
    assert_same(store_series(store=tmp_path).compute(), cudtw.cdist_dtw(SERIES))
    assert not computed
