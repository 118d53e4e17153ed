"""Where a store is, and the header that says which job it belongs to."""

import json
import os
from pathlib import Path
from typing import Any
from urllib.request import url2pathname

import zarr
from zarr.core.buffer import default_buffer_prototype
from zarr.core.sync import sync
from zarr.storage import FsspecStore, LocalStore, StorePath

from ._migration import with_every_option

FORMAT_VERSION = 2
METADATA = "zarr.json"
_KEY = "cudtw"
_NO_GROUP = FileNotFoundError, NotADirectoryError, json.JSONDecodeError, UnicodeDecodeError

Header = dict[str, Any]


def located(store: Any) -> Any:
    """So that a worker with another working directory finds it."""
    if isinstance(store, str) and store.startswith("file:///"):
        store = url2pathname(store.removeprefix("file://"))
    is_path = isinstance(store, os.PathLike) or (isinstance(store, str) and "://" not in store)
    return os.path.abspath(os.path.expanduser(store)) if is_path else store


def header_of(fingerprint: dict[str, Any], tile_size: int) -> Header:
    return {"format_version": FORMAT_VERSION, "tile_size": tile_size, "fingerprint": fingerprint}


def stored_header(store: Any) -> Header:
    """Empty if there is none."""
    try:
        return zarr.open_group(store, mode="r").attrs.get(_KEY, {})
    except _NO_GROUP:
        return {}


def claim(store: Any, header: Header) -> None:
    """Writes the header into a store that is unused. It arrives whole or not at all, and of two jobs one wins."""
    text = json.dumps({"zarr_format": 3, "node_type": "group", "attributes": {_KEY: header}}).encode()
    if (folder := _folder(store)) is not None:
        root, is_unused = StorePath(LocalStore(folder)), _is_unused(folder, text[: text.index(_KEY.encode())])
    else:
        opened = FsspecStore.from_url(store) if isinstance(store, str) else store
        root = opened if isinstance(opened, StorePath) else StorePath(opened)
        is_unused = sync(root.is_empty())
    if is_unused:
        sync((root / METADATA).set_if_not_exists(default_buffer_prototype().buffer.from_bytes(text)))


def open_group(store: Any, mode: Any, expected: Header | None) -> tuple[Any, Header]:
    """With a header that is `expected`, another job's store is refused."""
    try:
        header = (group := zarr.open_group(store, mode=mode)).attrs.get(_KEY)
    except _NO_GROUP as error:
        if (folder := _folder(store)) is None or not folder.exists():
            raise FileNotFoundError(f"store {store} does not exist, or has been removed.") from error
        header = None
    if header is None:
        raise ValueError(
            f"store {store} is not a matrix of cudtw's, or its header, {METADATA}, is lost or damaged. "
            "A new one needs an empty folder."
        )
    if (version := header.get("format_version")) not in range(1, FORMAT_VERSION + 1):
        raise ValueError(
            f"store {store} has format version {version}, but this cudtw reads up to {FORMAT_VERSION}. Upgrade it."
        )
    if expected is not None and (difference := _difference(header, expected)):
        raise ValueError(f"store {store} belongs to a different job, with {difference}. Give another store.")
    return group, header


def _folder(store: Any) -> Path | None:
    if isinstance(store, LocalStore):
        return store.root
    return Path(store) if isinstance(store, str) and "://" not in store else None


def _is_unused(folder: Path, opening: bytes) -> bool:
    """A header that a full disk has cut short is removed, if nothing else is there. Each starts with `opening`."""
    if not folder.is_dir():
        return not folder.exists()
    files = [file for file in folder.iterdir() if not file.match("zarr.*.partial")]  # Zarr's writes under way
    if files == [folder / METADATA]:
        text = files[0].read_bytes()
        if opening.startswith(text[: len(opening)]) and not _is_json(text):
            files.pop().unlink(missing_ok=True)
    return not files


def _is_json(text: bytes) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def _difference(stored: Header, wanted: Header) -> str | None:
    old, new = (
        {"tile_size": each["tile_size"], **each["fingerprint"]} for each in map(with_every_option, (stored, wanted))
    )
    for name in (name for name in new if old[name] != new[name]):
        if name in ("X", "Y"):
            return f"other series as {name}"
        was, now = old[name], new[name]
        if name == "options":
            changed = [each for each in was | now if was.get(each) != now.get(each)]
            was, now = ({each: options.get(each) for each in changed} for options in (was, now))
        return f"{name} {was}, not {now}"
    return None
