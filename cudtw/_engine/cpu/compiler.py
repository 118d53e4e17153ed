"""Compiles C++ into a library that needs nothing from outside itself, with the Clang that the package ziglang holds."""

import functools
import os
import platform
import subprocess
import sys
import sysconfig
import threading
from pathlib import Path
from typing import NamedTuple

# NumPy's public report lists only what its own build uses, which on Windows leaves out AVX-512.
from numpy._core._multiarray_umath import __cpu_features__ as _FEATURES  # type: ignore[import-not-found]

from ..._core.threads import hold_during_forks

# Without -nostdlib and -O2, zig would first build its own runtime, which takes seconds.
# The mask of a comparison of bytes is made of chars, which Arm would leave unsigned.
_FLAGS = (
    "-std=c++26", "-O2", "-g0", "-shared", "-fPIC", "-fvisibility=hidden", "-nostdinc", "-nostdlib", "-fno-builtin",
    "-fsigned-char", "-fno-exceptions", "-fno-rtti", "-fno-stack-protector", "-fno-math-errno", "-fno-strict-aliasing",
    "-ffp-contract=on", "-flax-vector-conversions=none", "-fmax-type-align=16", "-fno-slp-vectorize",
    "-fno-vectorize", "-fno-unroll-loops", "-Wno-psabi", "-Wno-pass-failed",
)  # fmt: skip
_SYSTEMS = {"darwin": "macos", "win32": "windows-gnu"}
_ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64"}

# A fork in another thread would hold a pipe open that Popen waits on. For that reason the log is a file, too.
hold_during_forks(_starting := threading.Lock())


class Target(NamedTuple):
    """All of a machine that its code depends on, in zig's words."""

    architecture: str
    system: str
    processor: str = "baseline"
    register_bytes: int = 16

    @property
    def flags(self) -> tuple[str, ...]:
        own = [f"--target={self.architecture}-{self.system}", f"-mcpu={self.processor}"]
        own += [f"-mprefer-vector-width={8 * self.register_bytes}"] * (self.architecture == "x86_64")
        own += ["-Wl,-z,defs"] * (self.system != "windows-gnu")  # a stray call fails here, and not in a user's process
        return *_FLAGS, *own

    @property
    def suffix(self) -> str:
        return ".dll" if self.system == "windows-gnu" else ".so"


def x86_targets(system: str) -> tuple[Target, Target, Target]:
    """For AVX-512, AVX2 and any other."""
    return (
        Target("x86_64", system, "x86_64_v4", 64),
        Target("x86_64", system, "x86_64_v3", 32),
        Target("x86_64", system, "x86_64_v2"),
    )


@functools.cache
def this_machine() -> Target:
    # Windows names the processor even to a Python that it emulates.
    name = sysconfig.get_platform().removeprefix("win-") if sys.platform == "win32" else platform.machine()
    architecture, system = _ARCHITECTURES.get(name, name), _SYSTEMS.get(sys.platform, "linux-none")
    if architecture != "x86_64":
        return Target(architecture, system)
    widest, wide, plain = x86_targets(system)
    if not _FEATURES.get("X86_V3", _FEATURES["AVX2"] and _FEATURES["FMA3"]):  # NumPy has that name from 2.4 on
        return plain
    return widest if _FEATURES["AVX512_SKX"] else wide


def compile_library(source: str, parts: int, target: Target, folder: Path) -> Path:
    """In an empty folder. The source is compiled once for each number of a PART, and zig does those in parallel."""
    import ziglang

    names, library, log = [f"part{part}.cpp" for part in range(parts)], folder / f"code{target.suffix}", folder / "log"
    for part, name in enumerate(names):
        (folder / name).write_text(f"#define PART {part}\n{source}", encoding="utf-8")
    command = [str(Path(ziglang.__file__).with_name("zig")), "cc", *target.flags, *names, "-o", library.name]
    caches = dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), str(folder))  # or it writes to the home
    with log.open("wb") as output, _starting:
        compiler = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, cwd=folder, env=os.environ | caches
        )
    with compiler:
        try:
            status = compiler.wait()
        finally:
            compiler.kill()
    if status != 0:
        said = log.read_text(encoding="utf-8", errors="replace")
        raise ChildProcessError(f"the compiler ended with status {status}\n{said[:4000]}".strip())
    return library
