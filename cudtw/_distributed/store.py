"""A matrix in Zarr that knows which job it belongs to, and which of its tiles are finished.

docs/scaling.md gives the format. A tile is marked only after it is written, so a crash can lose it but not spoil it.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.request import url2pathname

import numpy as np
import zarr
from zarr.storage import LocalStore

from .migration import with_every_option

FORMAT_VERSION = 2
_KEY = "cudtw"
_NO_GROUP = FileNotFoundError, NotADirectoryError, json.JSONDecodeError


def located(store: Any) -> Any:
    """So that a worker with another working directory finds it."""
    if isinstance(store, str) and store.startswith("file:///"):
        store = url2pathname(store.removeprefix("file://"))
    is_path = isinstance(store, os.PathLike) or (isinstance(store, str) and "://" not in store)
    return os.path.abspath(os.path.expanduser(store)) if is_path else store


def _folder(store: Any) -> Path | None:
    if isinstance(store, LocalStore):
        return store.root
    return Path(store) if isinstance(store, str) and "://" not in store else None


def stored_header(store: Any) -> dict[str, Any]:
    """Empty if there is none."""
    try:
        return zarr.open_group(store, mode="r").attrs.get(_KEY, {})
    except _NO_GROUP:
        return {}


def claimed(store: Any, header: dict[str, Any], shape: tuple[int, int]) -> "TileStore":
    """Sets the store up for the job of this header, or makes sure that it is that job's."""
    if (folder := _folder(store)) is None:
        group = zarr.open_group(store, mode="a")
        if len(group.attrs) == len(group) == 0:
            group.attrs[_KEY] = header
    elif not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        folder.mkdir(parents=True, exist_ok=True)
        # Zarr's own way would let two jobs that start together both take the store for theirs.
        with suppress(FileExistsError), open(folder / "zarr.json", "x") as file:
            file.write(json.dumps({"zarr_format": 3, "node_type": "group", "attributes": {_KEY: header}}))
    opened = TileStore(store, "r+", header)
    opened.create_arrays(shape)
    return opened


def header_of(fingerprint: dict[str, Any], tile_size: int) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, "tile_size": tile_size, "fingerprint": fingerprint}


class TileStore:
    def __init__(self, store: Any, mode: Any, expected: dict[str, Any] | None = None) -> None:
        """With a header that is `expected`, another job's store is refused."""
        self._name = str(store)
        try:
            self._group = zarr.open_group(store, mode=mode)
            self.header: Any = self._group.attrs.get(_KEY)
        except _NO_GROUP:
            if (folder := _folder(store)) is None or not folder.exists():
                raise
            self.header = None
        if self.header is None:
            raise ValueError(f"store {self._name} is not a matrix of cudtw's. A new one needs an empty folder.")
        if (version := self.header.get("format_version")) not in range(1, FORMAT_VERSION + 1):
            raise ValueError(
                f"store {self._name} has format version {version}, but this cudtw reads up to {FORMAT_VERSION}. "
                "Upgrade it."
            )
        if expected is not None:
            self._require_same(expected)

    @property
    def matrix(self) -> Any:
        return self._group["matrix"]

    @property
    def done(self) -> Any:
        return self._group["done"]

    def create_arrays(self, shape: tuple[int, int]) -> None:
        """Those that are missing."""
        if "matrix" in self._group and "done" in self._group:
            return
        create, tile_size = self._group.create_array, self.header["tile_size"]
        tiles = tuple(-(-size // tile_size) for size in shape)
        create("done", shape=tiles, chunks=(1, 1), dtype=bool, fill_value=False, compressors=None, overwrite=True)
        chunks, dtype = tuple(max(min(size, tile_size), 1) for size in shape), self.header["fingerprint"]["dtype"]
        create("matrix", shape=shape, chunks=chunks, dtype=dtype, fill_value=np.nan, overwrite=True)

    def write(self, row: int, column: int, values: np.ndarray, has_mirror: bool) -> None:
        matrix, done = self.matrix, self.done
        matrix.blocks[row, column] = values
        if has_mirror:
            matrix.blocks[column, row] = values.T
            done[column, row] = True
        done[row, column] = True

    def require_finished(self) -> None:
        finished = self.done[...] if "done" in self._group and "matrix" in self._group else np.zeros(1, bool)
        if not finished.all():
            raise ValueError(
                f"store {self._name} is unfinished: it lacks {np.count_nonzero(~finished)} of its {finished.size} "
                "tiles. Resume it with store_all_pairs, on workers that all see that store."
            )

    def _require_same(self, expected: dict[str, Any]) -> None:
        stored, job = (
            {"tile_size": each["tile_size"], **each["fingerprint"]}
            for each in (with_every_option(self.header), expected)
        )
        for name in job:
            if stored[name] != job[name]:
                difference = _difference(name, stored[name], job[name])
                raise ValueError(
                    f"store {self._name} belongs to a different job, with {difference}. Give another store."
                )


def _difference(name: str, stored: Any, wanted: Any) -> str:
    if name in ("X", "Y"):
        return f"other series as {name}"
    if name == "options":
        names = [each for each in stored | wanted if stored.get(each) != wanted.get(each)]
        stored, wanted = ({each: options.get(each) for each in names} for options in (stored, wanted))
    return f"{name} {stored}, not {wanted}"
