"""The CPU's compiler and its cache: other systems, damage, other users, and folders that cannot be used."""

import ctypes
import os
import struct
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cudtw._core.batch import Batch
from cudtw._core.job import Job
from cudtw._engine.cpu import cache
from cudtw._engine.cpu.compiler import Target, compile_library, this_machine, x86_targets
from cudtw._engine.cpu.kernel import Kernel
from cudtw._engine.cpu.routines import routine_source
from cudtw._engine.source import joined

from ..support import ROOT, run_python
from .jobs import JOBS, ROUTINES

SOURCE = joined("cpu/runtime.h") + "EXPORT int answer() { return 42; }"
OTHER_SYSTEMS = [
    Target("aarch64", "linux-none"),
    Target("aarch64", "macos"),
    Target("aarch64", "windows-gnu"),
    x86_targets("macos")[1],
    x86_targets("windows-gnu")[0],
    x86_targets("windows-gnu")[2],
]
IS_X86 = this_machine().architecture == "x86_64"
posix = pytest.mark.skipif(os.name != "posix", reason="needs a POSIX system")


def answer(target=None):
    return cache.library(SOURCE, 1, target or this_machine()).answer()


def libraries(folder):
    return sorted(folder.rglob(f"*{this_machine().suffix}"))


@pytest.fixture
def compiles(monkeypatch):
    """Notes each one."""
    folders = []
    monkeypatch.setattr(cache, "compile_library", lambda *given: folders.append(given[3]) or compile_library(*given))
    return folders


@pytest.fixture
def named(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDTW_CACHE_DIR", str(folder := tmp_path / "déjà vu" / "cache"))
    return folder


@pytest.fixture
def usual(tmp_path, monkeypatch):
    monkeypatch.delenv("CUDTW_CACHE_DIR")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert cache.cache_path().is_relative_to(tmp_path)
    return cache.cache_path()


def imports(library, target):
    """What a library takes from others, by its headers."""
    if target.system == "windows-gnu":
        return struct.unpack_from("<I", library, struct.unpack_from("<I", library, 60)[0] + 148)[0]
    if target.system == "macos":
        commands, at = {}, 32
        for _ in range(struct.unpack_from("<I", library, 16)[0]):
            kind, size = struct.unpack_from("<2I", library, at)
            commands[kind], at = library[at : at + size], at + size
        # The loader wants every library to name the system's, and on Arm to be signed.
        assert b"libSystem" in commands[0xC] and (0x1D in commands or target.architecture != "aarch64")
        return struct.unpack_from("<I", commands[0xB], 28)[0] - (b"dyld_stub_binder" in library)  # the loader's own
    first, size, count = struct.unpack_from("<Q10x2H", library, 40)
    sections = [struct.unpack_from("<4xI16x2Q", library, first + size * number) for number in range(count)]
    start, length = next(section[1:] for section in sections if section[0] == 11)  # the dynamic symbols
    return sum(struct.unpack_from("<H", library, at + 6)[0] == 0 for at in range(start + 24, start + length, 24))


@pytest.mark.parametrize("name", ["paths", "search", "penalised gradient", "series gradient", "local", "power series"])
@pytest.mark.parametrize("target", OTHER_SYSTEMS, ids=lambda target: "-".join(target[:3]))
def test_sweeps_link_for_other_systems_with_no_symbol_from_outside(tmp_path, target, name):
    sweep, dtype, _, length, channels, gradients = JOBS[name]
    batch = Batch.full(np.zeros((1, length, channels), dtype))
    kernel = Kernel.of(Job(sweep, batch, batch), gradients, gradients)._replace(target=target)
    assert imports(compile_library(kernel.source(), kernel.parts, target, tmp_path).read_bytes(), target) == 0


@pytest.mark.parametrize("target", OTHER_SYSTEMS, ids=lambda target: f"{target.architecture}-{target.system}")
@pytest.mark.parametrize("name", ROUTINES)
def test_routines_link_too(tmp_path, target, name):
    assert (
        imports(compile_library(routine_source(name, ROUTINES[name], target), 1, target, tmp_path).read_bytes(), target)
        == 0
    )


@pytest.mark.parametrize("target", OTHER_SYSTEMS[:3], ids=lambda target: target.system)
def test_a_symbol_from_outside_does_not_link(tmp_path, target):
    source = f'{SOURCE} extern "C" int missing(); EXPORT int call() {{ return missing(); }}'
    with pytest.raises(ChildProcessError, match="missing"):
        compile_library(source, 1, target, tmp_path)


def test_threads_compile_once_and_later_calls_not_at_all(named, compiles):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: answer(), range(8))) == [42] * 8
    assert len(compiles) == len(libraries(named)) == len(list(named.glob("*/*"))) == 1


def test_unlike_machines_share_no_code(named, compiles):
    for target in (this_machine(), this_machine()._replace(processor="x86_64_v2+cx16" if IS_X86 else "generic")) * 2:
        assert answer(target) == 42
    assert len(compiles) == len(libraries(named)) == 2


@posix
@pytest.mark.skipif(this_machine().register_bytes < 32, reason="needs AVX2")
def test_the_instructions_are_those_that_numpy_finds():
    found = np.show_config("dicts")["SIMD Extensions"]["found"]
    code = "import cudtw; print(cudtw.dtw([0, 0, 3], [0, 5])); cudtw.show_config()"
    for bits, hidden in ((256, ("512", "V4")), (128, ("AVX", "FMA", "F16C", "V3", "V4"))):
        names = " ".join(name for name in found if any(part in name for part in hidden))
        shown = run_python(code, NPY_DISABLE_CPU_FEATURES=names, CUDTW_DEVICE="cpu")
        assert shown.startswith("2.0\n") and f"vectors: {bits} bits" in shown


@pytest.mark.parametrize("kept", [0, 0.5, 0.99])
def test_a_truncated_library_is_compiled_again(named, compiles, kept):
    assert run_python(f"from {__name__} import answer; print(answer())") == "42\n"
    (path,) = libraries(named)
    os.truncate(path, int(kept * path.stat().st_size))
    assert answer() == answer() == 42 and len(compiles) == 1


@posix
def test_what_a_killed_compile_leaves_is_ignored_and_later_removed(named):
    code = f"""
from {__name__} import answer, cache, compile_library, os
cache.compile_library = lambda *given: os.truncate(compile_library(*given), 99) or os.kill(os.getpid(), 9)
answer()
"""
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == -9
    (left,) = named.glob("*/*")
    os.utime(left, (0, time.time() - 2 * 24 * 3600))
    assert answer() == 42 and len(libraries(named)) == 1 and not left.exists()


@posix
def test_the_usual_folder_is_private_under_any_umask(usual):
    before = os.umask(0)
    try:
        assert answer() == 42
    finally:
        os.umask(before)
    assert usual.stat().st_mode & 0o777 == 0o700 and len(libraries(usual)) == 1
    assert not any(path.stat().st_mode & 0o022 for path in (usual.parent, *usual.rglob("*")))


@posix
@pytest.mark.parametrize(("parent", "mode"), [(False, 0o777), (False, 0o770), (False, 0o1777), (True, 0o777)])
def test_no_code_is_loaded_from_where_others_can_write_unless_named(usual, compiles, monkeypatch, parent, mode):
    answer()
    (usual.parent if parent else usual).chmod(mode)
    assert not cache.library(SOURCE, 1, this_machine())._name.startswith(str(usual))
    assert len(compiles) == 2 and not compiles[1].parents[1].exists()
    monkeypatch.setenv("CUDTW_CACHE_DIR", str(usual))
    assert answer() == 42 and len(compiles) == 2


@posix
def test_no_code_is_loaded_from_the_folder_of_another_user(usual, compiles):
    answer()
    if os.geteuid() != 0:
        pytest.skip("only root can give a folder away")
    os.chown(usual, 12345, -1)
    assert answer() == 42 and len(compiles) == 2


def test_a_cache_that_cannot_be_made_costs_a_compile(named, compiles):
    named.parent.touch()
    assert answer() == 42 and compiles[0].is_relative_to(os.path.realpath(tempfile.gettempdir()))


def test_the_error_says_what_to_set_if_no_folder_allows_execution(named, monkeypatch):
    def refuse(path):
        raise OSError(f"{path}: failed to map segment from shared object")

    monkeypatch.setattr(ctypes, "CDLL", refuse)
    with pytest.raises(RuntimeError, match=r"(?s)Set CUDTW_CACHE_DIR to a folder .* allows execution.*failed to map"):
        answer()


@posix
@pytest.mark.filterwarnings("ignore:os.fork:RuntimeWarning", "ignore:.*use of fork:DeprecationWarning")
def test_a_fork_while_another_thread_compiles(named, monkeypatch):
    from ..contracts.test_concurrency import in_a_fork

    parent, has_begun, may_end = os.getpid(), threading.Event(), threading.Event()

    def compile_slowly(*given):
        if os.getpid() == parent:
            has_begun.set()
            may_end.wait()
        return compile_library(*given)

    monkeypatch.setattr(cache, "compile_library", compile_slowly)
    with ThreadPoolExecutor(1) as pool:
        in_parent = pool.submit(answer)
        has_begun.wait()
        try:
            assert in_a_fork(answer) == 42
        finally:
            may_end.set()
    assert in_parent.result() == 42
