"""A stand-in for `cudtw._engine.cuda.runtime.Gpu` that runs the same kernels and plans on the host, through g++."""

import ctypes
import functools
import hashlib
import os
import platform
import subprocess
import sys
import weakref
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from cudtw._engine.cuda.arguments import SweepArguments
from cudtw._engine.cuda.runtime import Device, Properties
from cudtw._engine.source import cuda_source

CACHE = Path(__file__).parents[2] / "build" / "emulator"
FAILURES = {
    -1: "Python's argument struct has the wrong size",
    1: "the lanes of a warp did not all reach a shuffle, or those of a block a barrier",
    2: "a __builtin_assume was false",
    3: "the kernel did not finish",
}
H100 = Properties(132, 32, 228 * 1024, 2, 1693, 50 * 2**20, 9)
GUARD = 4096
POISON = 0xFF  # NaN as a float of either width


# Fortified longjmp refuses to change stacks.
FLAGS = ["-std=c++17", "-Og", "-march=native", "-ffp-contract=off", "-U_FORTIFY_SOURCE", "-fPIC"]


def require_compiler():
    if sys.platform != "linux" or platform.machine() != "x86_64":
        pytest.skip("needs the g++ of Linux on x86-64")


def build(target, *arguments, source=""):
    """Other processes may be building the same."""
    require_compiler()
    if not target.exists():
        partial = target.with_suffix(f".{os.getpid()}")
        subprocess.run(["g++", *FLAGS, *arguments, "-o", partial], input=source.encode(), check=True)
        partial.rename(target)
    return target


@functools.cache
def header():
    """All the source, precompiled: parsing it would take a third of each kernel's time."""
    source = "\n".join([Path(__file__).with_name("warp.h").read_text(), cuda_source()])
    path = CACHE / digest(source + str(FLAGS)) / "kernels.h"
    path.parent.mkdir(parents=True, exist_ok=True)
    (partial := path.with_suffix(f".h{os.getpid()}")).write_text(source)
    partial.rename(path)
    build(path.with_suffix(".h.gch"), "-x", "c++-header", path)
    return path


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:20]


@functools.cache
def compiled(name):
    entry = (
        f'extern "C" int launch(unsigned n, unsigned w, unsigned m, const void* a, size_t s) {{ '
        f"return emulator::launch<{name}>(n, w, m, a, s); }}"
    )
    library = header().with_name(f"{digest(name)}.so")
    build(library, "-shared", "-include", header(), "-x", "c++", "-", source=entry)
    launch = ctypes.PyDLL(str(library)).launch  # holds the GIL: the fibres are not shared between threads
    launch.argtypes = (*[ctypes.c_uint] * 3, ctypes.c_void_p, ctypes.c_size_t)
    return launch


class PoisonedNumpy:
    """NumPy, except that `empty` holds NaN, so that an entry that no kernel wrote shows."""

    def __getattr__(self, name):
        return getattr(np, name)

    @staticmethod
    def empty(shape, dtype=float):
        array = np.empty(shape, dtype)
        array.view(np.uint8)[...] = POISON
        return array


class EmulatedGpu(Device):
    xp = PoisonedNumpy()
    index = 0
    properties = H100._replace(multiprocessors=1, memory_bytes=13)

    def __init__(self):
        require_compiler()
        self.gpu, self.launches = self, []
        self.peak_workspace = self.waits = 0
        self._workspaces = []

    def activated(self):
        return nullcontext()

    def copying(self, way):
        return nullcontext()

    def delay_copies(self, way):
        pass

    def milestone(self):
        return lambda: None

    def wait(self):
        self.waits += 1

    def address(self, array):
        assert array.flags.c_contiguous, "a kernel sees no strides"
        return array.ctypes.data

    def allocate(self, size):
        memory = np.full(size + 2 * GUARD, POISON, np.uint8)
        self._workspaces.append(weakref.ref(memory))
        return memory.ctypes.data + GUARD, memory

    pooled = allocate

    def borrowing(self, stream, allocate):
        return nullcontext()

    def array_at(self, address, strided):
        shape, strides, dtype, _ = strided
        strides = tuple(stride * dtype.itemsize for stride in strides)
        interface = {"data": (address or 1, False), "shape": tuple(shape), "strides": strides, "typestr": dtype.str}
        return np.asarray(SimpleNamespace(__array_interface__=interface))

    @property
    def sweeps(self):
        return [(name, arguments) for name, arguments in self.launches if isinstance(arguments, SweepArguments)]

    def submit(self, stream, steps, arguments):
        for name, size, kind, offset, *block in steps:
            own = kind.from_buffer(arguments, offset)
            if name is not None:
                self.run(name, size, own, block)
            elif own.source is None:
                ctypes.memset(own.target, 0, size)
            else:
                assert abs(own.target - own.source) >= size, "the driver's copy may not overlap"
                ctypes.memmove(own.target, own.source, size)

    def resident_warps(self, name):
        return 3  # so few that warps must reuse their workspace

    def run(self, name, blocks, arguments, block):
        workspaces = [memory for alive in self._workspaces if (memory := alive()) is not None]
        self._workspaces = list(map(weakref.ref, workspaces))
        self.launches.append((name, type(arguments).from_buffer_copy(arguments)))
        outcome = compiled(name)(blocks, *block, ctypes.addressof(arguments), ctypes.sizeof(arguments))
        assert outcome == 0, f"{name}: {FAILURES[outcome]}"
        for memory in workspaces:
            assert (memory[:GUARD] == POISON).all() and (memory[-GUARD:] == POISON).all(), f"{name} overran a workspace"
