"""How the CPU engine is compiled, dispatched and cached."""

import functools
import hashlib
import types
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import overload

from ..._core.threads import hold_during_forks
from .linking import EntryCompiler, LinkingCompiler
from .spans import new_heap

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_INNER = {**_OPTIONS, "_nrt": False, "no_cpython_wrapper": True, "pipeline_class": LinkingCompiler}

inner = numba.njit(**_INNER)
inlined = numba.njit(forceinline=True, **_INNER)

hold_during_forks(global_compiler_lock)


@functools.cache
def _build_hash() -> str:
    """Of all that the machine code depends on."""
    here = Path(__file__).parent
    files = [*sorted(here.glob("*.py")), *(here.parents[1] / "_core" / name for name in ("band.py", "graph.py"))]
    target = repr((numba.__version__, cpu_target.target_context.codegen().magic_tuple()))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files) + target.encode()).hexdigest()[:12]


class _ForgivingCache(FunctionCache):
    """A full disk or a damaged file costs a compile, where Numba's own would fail every call."""

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):
            super().save_overload(*arguments)


def entry_point(function: Callable[..., None]) -> Callable[..., None]:
    """Compile a function of (heap, rule, cost, band, lanes, wide_lanes, ...), to be called without the heap."""

    @functools.wraps(function)
    def call(rule: Any, cost: Any, band: Any, lanes: tuple[Any, ...], wide_lanes: tuple[Any, ...], *rest: Any) -> None:
        variant = "_".join(type(each).__name__ for each in (rule, cost, band, lanes[0], wide_lanes[0]))
        variant += (
            f"x{len(lanes)}"
            + "".join(f"_{len(each)}" for each in rule if isinstance(each, tuple))
            + f"_{type(rest[-1]).__name__}"
        )
        with new_heap() as heap:
            cached(function, variant, False)(heap, rule, cost, band, lanes, wide_lanes, *rest)

    return call


@functools.cache
def cached(function: Callable[..., Any], variant: str, makes_arrays: bool = True) -> Callable[..., Any]:
    """For Python threads, with a cache on disk."""
    if numba.config.DISABLE_JIT:
        raise RuntimeError("cudtw's CPU path exists only compiled, but NUMBA_DISABLE_JIT is set. Unset it.")
    # Numba names a cache after its function. It watches only that function's file, so the name covers the others.
    # And processes that fill one cache with different variants at once can mix them up, so each has its own.
    renamed = types.FunctionType(function.__code__, function.__globals__)
    renamed.__qualname__ = f"{function.__name__}_{variant}_{_build_hash()}"
    options = {**_OPTIONS, "nogil": True} | ({} if makes_arrays else {"_nrt": False, "pipeline_class": EntryCompiler})
    compiled = numba.njit(**options)(renamed)
    with suppress(RuntimeError):  # there is nowhere to write a cache
        compiled._cache = _ForgivingCache(renamed)
    return compiled


def method(implementations: dict[type, Any], name: str) -> Callable[..., Any]:
    """A compiled function that runs `implementations[type(tag)].name(tag, ...)`, chosen when it is compiled.

    Passing the function itself as an argument would defeat the disk cache.
    """

    def dispatch(*arguments: Any) -> Any:
        raise NotImplementedError(f"{name} exists only in compiled code.")

    @overload(dispatch, strict=False, jit_options={"forceinline": True, **_INNER})
    def choose(*arguments: Any) -> Any:
        return getattr(implementations[arguments[0].instance_class], name)

    return dispatch
