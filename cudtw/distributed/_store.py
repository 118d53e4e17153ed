"""A matrix in Zarr that knows which of its tiles are finished, and notices one that is lost or damaged.

docs/scaling.md gives the format. A tile is marked only after it is written, and every write is atomic, so neither a
crash nor a second call for the same job can spoil it.
"""

import json
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from zarr import Array, AsyncArray
from zarr.codecs import Crc32cCodec, ZstdCodec
from zarr.core.sync import sync
from zarr.errors import ContainsArrayError

from ._header import METADATA, Header, claim, open_group

Place = tuple[int, int]  # of a tile
_UNDECODABLE = ValueError, RuntimeError  # from a checksum or a size, and from decompressing


def claimed(store: Any, header: Header, shape: tuple[int, int]) -> "TileStore":
    """Sets the store up for the job of this header, or makes sure that it is that job's."""
    claim(store, header)
    opened = TileStore(store, "r+", header)
    opened.create_arrays(shape)
    return opened


class TileStore:
    def __init__(self, store: Any, mode: Any, expected: Header | None = None) -> None:
        """With a header that is `expected`, another job's store is refused."""
        self._store, (self._group, self.header) = store, open_group(store, mode, expected)

    @cached_property
    def matrix(self) -> Any:
        # Zarr would leave a tile of nothing but NaN out, and then it could not be told from a lost one.
        found = self._group["matrix"]
        return Array(AsyncArray(found.metadata, found.store_path, {"write_empty_chunks": True}))

    @cached_property
    def done(self) -> Any:
        return self._group["done"]

    def create_arrays(self, shape: tuple[int, int]) -> None:
        """Those that are missing. Any chunks that they have left stay, to be checked like others."""
        tile_size, dtype = self.header["tile_size"], self.header["fingerprint"]["dtype"]
        tiles, chunks = [-(-size // tile_size) for size in shape], [max(min(size, tile_size), 1) for size in shape]
        self._create("done", shape=tiles, chunks=(1, 1), dtype=bool, fill_value=False, compressors=None)
        codecs = ZstdCodec(), Crc32cCodec()
        self._create("matrix", shape=shape, chunks=chunks, dtype=dtype, fill_value=np.nan, compressors=codecs)

    def flags(self) -> np.ndarray:
        """Which tiles are marked as written. One whose mark is damaged is not."""
        with suppress(*_UNDECODABLE):
            return self.done[...]
        return np.array([self._flag(place) for place in np.ndindex(self.done.shape)]).reshape(self.done.shape)

    def has_tiles(self, places: list[Place]) -> bool:
        return all(self._flag(place) and self._whole(place) is not None for place in places)

    def read(self, place: Place) -> np.ndarray:
        values = self._whole(place) if self._has("matrix") else None
        open_group(self._store, "r", self.header)  # it may have gone to another job meanwhile
        if values is None:
            raise ValueError(
                f"store {self._store} has lost tile {place}, or it is damaged: see matrix/c/{place[0]}/{place[1]}. "
                "Repeat the call of store_all_pairs, which computes it again."
            )
        return values

    def write(self, places: list[Place], values: np.ndarray) -> None:
        """A second place is for the mirror image."""
        for place, tile in zip(places, (values, values.T), strict=False):
            _replace(self.matrix, place, tile)
            _replace(self.done, place, True)

    def require_finished(self) -> None:
        finished = self.flags() if self._has("done") and self._has("matrix") else np.zeros(1, bool)
        if not finished.all():
            raise ValueError(
                f"store {self._store} is unfinished: it lacks {np.count_nonzero(~finished)} of its {finished.size} "
                "tiles. Resume it with store_all_pairs, on workers that all see that store."
            )

    def _create(self, name: str, **layout: Any) -> None:
        if not self._has(name, discards_damaged=True):
            with suppress(ContainsArrayError):  # another call has been faster
                self._group.create_array(name, **layout)

    def _has(self, name: str, discards_damaged: bool = False) -> bool:
        try:
            getattr(self, name)
        except (json.JSONDecodeError, UnicodeDecodeError):
            if discards_damaged:
                sync((self._group.store_path / name / METADATA).delete())
            return False
        except KeyError:
            return False
        return True

    def _flag(self, place: Place) -> bool:
        with suppress(*_UNDECODABLE):
            return bool(self.done[place])
        return False

    def _whole(self, place: Place) -> np.ndarray | None:
        try:
            values = self.matrix.blocks[place]
        except _UNDECODABLE:
            return None
        return None if np.isnan(values).all() and not sync(_chunk(self.matrix, place).exists()) else values


def _chunk(array: Any, place: Place) -> Any:
    return array.store_path / array.metadata.encode_chunk_key(place)


def _replace(array: Any, place: Place, values: Any) -> None:
    try:
        array.blocks[place] = values
    except _UNDECODABLE:  # Zarr reads a chunk at the edge before it writes it
        sync(_chunk(array, place).delete())
        array.blocks[place] = values
