"""A matrix in Zarr that knows which job it belongs to, and which of its tiles are finished.

docs/scaling.md gives the format. A tile is marked only after it is written, so a crash can lose it but not spoil it.
"""

import os
from typing import Any

import numpy as np
import zarr

FORMAT_VERSION = 1
_KEY = "cudtw"


def located(store: Any) -> Any:
    """So that a worker with another working directory finds it."""
    is_path = isinstance(store, os.PathLike) or (isinstance(store, str) and "://" not in store)
    return os.path.abspath(os.path.expanduser(store)) if is_path else store


class TileStore:
    def __init__(self, store: Any, mode: Any) -> None:
        self._name, self._group = str(store), zarr.open_group(store, mode=mode)
        self.header: Any = self._group.attrs.get(_KEY)
        if self.header is None and (mode != "a" or len(self._group.attrs) > 0 or len(self._group) > 0):
            raise ValueError(f"store {self._name} is not a matrix of cudtw's.")
        if self.header is not None and (version := self.header.get("format_version")) != FORMAT_VERSION:
            raise ValueError(
                f"store {self._name} has format version {version}, but this cudtw reads {FORMAT_VERSION}. Upgrade it."
            )

    @property
    def matrix(self) -> Any:
        return self._group["matrix"]

    @property
    def done(self) -> Any:
        return self._group["done"]

    def claim(self, fingerprint: dict[str, Any], shape: tuple[int, int], tile_size: int) -> None:
        """Sets the store up for this job, or makes sure that it is this job's."""
        if self.header is None:
            self._group.attrs[_KEY] = {
                "format_version": FORMAT_VERSION,
                "tile_size": tile_size,
                "fingerprint": fingerprint,
            }
        else:
            self._require_same({"tile_size": tile_size, **fingerprint})
        if "matrix" in self._group and "done" in self._group:
            return
        create, tiles = self._group.create_array, tuple(-(-size // tile_size) for size in shape)
        create("done", shape=tiles, chunks=(1, 1), dtype=bool, fill_value=False, compressors=None, overwrite=True)
        chunks = tuple(max(min(size, tile_size), 1) for size in shape)
        create("matrix", shape=shape, chunks=chunks, dtype=fingerprint["dtype"], fill_value=np.nan, overwrite=True)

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

    def _require_same(self, job: dict[str, Any]) -> None:
        stored = {"tile_size": self.header["tile_size"], **self.header["fingerprint"]}
        for name in job:
            if stored[name] != job[name]:
                difference = (
                    f"other series as {name}" if name in ("X", "Y") else f"{name} {stored[name]}, not {job[name]}"
                )
                raise ValueError(
                    f"store {self._name} belongs to a different job, with {difference}. Give another store."
                )
