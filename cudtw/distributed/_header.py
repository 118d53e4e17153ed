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
    buffer = default_buffer_prototype().buffer.from_bytes(text)
    if (folder := _folder(store)) is not None:
        root, files = StorePath(LocalStore(folder)), _files_in(folder)
        is_unused = not files
        if files == [folder / METADATA] and _is_cut_short(files[0].read_bytes(), text):
            sync((root / METADATA).set(buffer))  # in one step, so that another call never finds none
    else:
        opened = FsspecStore.from_url(store) if isinstance(store, str) else store
        root = opened if isinstance(opened, StorePath) else StorePath(opened)
        is_unused = sync(root.is_empty())
    if is_unused:
        sync((root / METADATA).set_if_not_exists(buffer))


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


def _files_in(folder: Path) -> list[Path]:
    """From a single look, since another call may make the folder at any moment."""
    try:
        return [file for file in folder.iterdir() if not file.match("zarr.*.partial")]  # Zarr's writes under way
    except FileNotFoundError:
        return []
    except NotADirectoryError as error:
        raise NotADirectoryError(f"store {folder} must be a folder, but it is a file or lies below one.") from error


def _is_cut_short(text: bytes, whole: bytes) -> bool:
    """Whether `text` is what a full disk has left of a header, such as `whole`."""
    try:
        json.loads(text)
    except ValueError:
        opening = whole[: whole.index(_KEY.encode())]
        return opening.startswith(text[: len(opening)])
    return False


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
