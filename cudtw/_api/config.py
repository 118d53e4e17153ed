"""Tells a user what will run where."""

import platform
from importlib import import_module

from .._engine.cpu.cache import cache_path
from .._engine.cpu.engine import CpuEngine
from .._input.devices import default_device

_PACKAGES = ("cudtw", "numpy", "scipy", "sklearn", "cupy", "torch", "dask", "zarr")


def show_config() -> None:
    """Print which device a call with ``device=None`` will use and why, and the versions of what cudtw builds on.

    It starts CUDA if there is a GPU, so a process that is forked afterwards cannot use that.

    Examples
    --------
    >>> import cudtw
    >>> cudtw.show_config()  # doctest: +ELLIPSIS
    Device:  ...
    Why:     ...
    """
    device, why = default_device()
    rows = {"Device": device, "Why": why, "CPU": CpuEngine().description(), "Cache": str(cache_path())}
    rows["Python"] = platform.python_version()
    for label, text in (rows | {name: _version(name) for name in _PACKAGES}).items():
        print(f"{label + ':':<9}{text}")


def _version(name: str) -> str:
    try:
        return import_module(name).__version__
    except Exception as error:  # a broken install may raise anything, and is what this is for
        is_absent = isinstance(error, ModuleNotFoundError) and error.name == name
        return "not installed" if is_absent else f"cannot be imported: {error}"
