"""Keeps compiled libraries on disk, and loads them.

A library is `<folder>/<digest of its source and target>/<digest of its bytes>`. It gets there by one rename, so
processes need no lock, and a damaged one shows by its name.
"""

import ctypes
import hashlib
import os
import shutil
import stat
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from .compiler import Target, compile_library

_VARIABLE = "CUDTW_CACHE_DIR"
_ABANDONED_SECONDS = 24 * 3600

_compiling: dict[str, threading.Lock] = {}  # so that threads which need one library compile it once
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_compiling.clear)


def library(source: str, parts: int, target: Target) -> ctypes.CDLL:
    """From the cache, or compiled into it. Where that cannot be done, it goes through a temporary folder."""
    key, failures = _digest(f"{target.flags} {parts} {source}".encode()), []
    with _compiling.setdefault(key, threading.Lock()):
        for place in (_cache_folder, _temporary_folder):
            try:
                with place() as folder:
                    entry = folder / key
                    return ctypes.CDLL(str(_stored(entry, target) or _store(entry, source, parts, target)))
            except OSError as error:
                failures.append(str(error))
    raise RuntimeError(
        f"cudtw could not compile and load its code for the CPU. Set {_VARIABLE} to a folder that you can write to, "
        f"and that allows execution.\nIn the cache: {failures[0]}\nIn a temporary folder: {failures[1]}"
    )


def cache_path() -> Path:
    from platformdirs import user_cache_path

    return Path(os.path.expanduser(os.environ.get(_VARIABLE) or user_cache_path("cudtw", appauthor=False))).absolute()


@contextmanager
def _cache_folder() -> Iterator[Path]:
    folder = cache_path()
    if not folder.is_dir():
        _make_private(folder)
    yield folder if os.environ.get(_VARIABLE) else _private(folder)


def _make_private(folder: Path) -> None:
    """With its missing parents, whatever the umask."""
    if not folder.parent.exists() and folder.parent != folder:
        _make_private(folder.parent)
    folder.mkdir(0o700, exist_ok=True)


@contextmanager
def _temporary_folder() -> Iterator[Path]:
    with _scratch(None) as name:
        yield _private(Path(name))


def _scratch(parent: Path | None) -> AbstractContextManager[str]:
    # Windows cannot remove a library that is loaded.
    return tempfile.TemporaryDirectory(".building", "cudtw-", parent, ignore_cleanup_errors=True)


def _private(folder: Path) -> Path:
    """Without links, if no other user can change or replace it. On Windows, both folders are in the user's profile."""
    folder = folder.resolve()
    for each in (folder, *folder.parents) if hasattr(os, "geteuid") else ():
        found, user = each.stat(), os.geteuid()
        has_own_group = found.st_gid == found.st_uid and each != folder
        is_open = found.st_mode & (stat.S_IWOTH if has_own_group else stat.S_IWOTH | stat.S_IWGRP)
        is_sticky = found.st_mode & stat.S_ISVTX and each != folder
        if found.st_uid not in (0, user) or (is_open and not is_sticky):
            raise PermissionError(f"other users can write to {each}")
    return folder


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


def _stored(entry: Path, target: Target) -> Path | None:
    """Loading a damaged library could crash the process."""
    return next((path for path in entry.glob(f"*{target.suffix}") if _digest(path.read_bytes()) == path.stem), None)


def _store(entry: Path, source: str, parts: int, target: Target) -> Path:
    entry.mkdir(0o755, exist_ok=True)
    for left in entry.glob("*.building"):  # by a process that was killed
        with suppress(OSError):
            if time.time() - left.stat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(left)
    with _scratch(entry) as name:
        built = compile_library(source, parts, target, Path(name))
        built.chmod(0o755)
        return _stored(entry, target) or built.replace(entry / f"{_digest(built.read_bytes())}{target.suffix}")
