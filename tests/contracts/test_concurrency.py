"""Threads, streams, processes that start together, forks, and caches that cannot be written."""

import ctypes
import multiprocessing
import os
import shutil
import sys
import types
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import joblib
import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

import cudtw
from cudtw._engine.cpu import sweep as cpu_sweep
from cudtw._engine.cuda import finding, runtime

from ..catalogue import MATRICES, SERIES, numbers
from ..support import ROOT, assert_same, run_python
from .test_hard_kinds import inputs

pytestmark = [
    pytest.mark.filterwarnings("ignore:os.fork:RuntimeWarning"),  # JAX's, if another test has started it
    pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning"),
]
JOB = "float(cudtw.cdist_dtw([[0, 0, 3], [0, 5]]).sum())"


def test_every_function_from_several_threads(backend, request):
    cupy = request.getfixturevalue("cupy") if backend == "gpu" else None

    def work(entry):
        with cupy.cuda.Stream(non_blocking=True) if cupy else nullcontext():
            return numbers(entry(*map(cupy.asarray if cupy else np.asarray, inputs(entry))))

    entries = [entry for entry in SERIES + MATRICES for _ in range(3)]
    expected, interval = {entry.name: work(entry) for entry in SERIES + MATRICES}, sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            for entry, found in zip(entries, pool.map(work, entries), strict=True):
                assert_same(found, expected[entry.name])
    finally:
        sys.setswitchinterval(interval)


def cold(folder):
    return {"CUDTW_CACHE_DIR": str(folder / "cudtw"), "CUPY_CACHE_DIR": str(folder / "cupy")}


def test_workers_and_their_threads_start_cold_at_once_and_a_damaged_cache_is_refilled(device, tmp_path):
    code = f"""
import cudtw, joblib, pathlib, os, time
def work():
    (folder := pathlib.Path({str(tmp_path)!r}) / "ready").mkdir(exist_ok=True)
    (folder / str(os.getpid())).touch()
    while len(list(folder.iterdir())) < 2:
        time.sleep(0.01)
    return joblib.Parallel(3, backend="threading")(joblib.delayed(lambda: {JOB})() for _ in range(3))
print(joblib.Parallel(2)(joblib.delayed(work)() for _ in range(2)))
"""
    shown = run_python(code, **cold(tmp_path))
    assert shown == f"{[[4.0] * 3] * 2}\n", shown
    files = [path for path in tmp_path.rglob("*") if path.suffix in (".so", ".cubin")]
    stored, again = {path: path.stat().st_mtime_ns for path in files}, f"import cudtw; print({JOB})"
    assert run_python(again, **cold(tmp_path)) == "4.0\n"
    assert files and all(path.stat().st_mtime_ns == time for path, time in stored.items())
    for path in files:
        path.write_bytes(b"")
    assert run_python(again, **cold(tmp_path)) == "4.0\n"
    assert any(path.stat().st_size > 0 for path in files)


def test_a_read_only_install_and_home_from_a_thread_that_outlives_the_main_one(device, tmp_path, monkeypatch):
    """Permissions do not bind root, so a file stands wherever a folder for a cache would be made."""
    package, home = tmp_path / "site" / "cudtw", tmp_path / "home"
    shutil.copytree(ROOT / "cudtw", package, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(ROOT / "kernels", package / "kernels")
    for blocked in (home, *(file.with_name("__pycache__") for file in package.rglob("__init__.py"))):
        blocked.touch()
    for name in ("CUDTW_CACHE_DIR", "CUPY_CACHE_DIR", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    before = set(tmp_path.rglob("*"))
    code = f"""
import sys, threading
sys.path.insert(0, {str(package.parent)!r})
import cudtw, numpy
def work():
    threading.main_thread().join()
    print(cudtw.__file__, cudtw.cdist_dtw([[0, 0, 3], [0, 5]], out=numpy.empty((2, 2))).sum())
cudtw.dtw([0], [1])
threading.Thread(target=work).start()
"""
    assert run_python(code, HOME=str(home)) == f"{package / '__init__.py'} 4.0\n"
    assert set(tmp_path.rglob("*")) == before


def in_a_fork(work):
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(False)
    child = context.Process(target=lambda: sender.send(work()))
    child.start()
    try:
        assert receiver.poll(120), "the child hangs, or has failed"
        return receiver.recv()
    finally:
        child.kill()
        child.join()


def test_a_fork_after_threads_have_swept():
    X = np.random.default_rng(0).standard_normal((64, 128))
    expected = cudtw.cdist_dtw(X, device="cpu", n_jobs=2)
    assert_same(in_a_fork(lambda: cudtw.cdist_dtw(X, device="cpu", n_jobs=2)), expected)


@pytest.mark.parametrize(
    "start", ["cudtw.dtw([0], [1], device='cuda')", "import cupy; cupy.ones(1)", "import torch; torch.ones(1).cuda()"]
)
def test_a_fork_after_cuda_has_started(cupy, cuda, start):
    code = f"""
import cudtw, multiprocessing, numpy, warnings
warnings.simplefilter("ignore", DeprecationWarning)
{start}
def work(device):
    try:
        return float(cudtw.cdist_dtw(numpy.ones((40, 200)), device=device).sum())
    except RuntimeError as error:
        return "forked" in str(error) and "spawn" in str(error) or error
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.map(work, ["cuda", None, "cpu"]), work("cuda"))
"""
    assert run_python(code) == "[True, True, 0.0] 0.0\n"


@pytest.fixture
def fake_cupy(monkeypatch):
    """As much of CuPy as finding a GPU takes."""
    calls = types.SimpleNamespace(getDevice=lambda: 0, getDeviceCount=lambda: 1, driverGetVersion=lambda: 13000)
    gpu = types.SimpleNamespace(compute_capability="90")
    cuda = types.SimpleNamespace(
        runtime=calls, Device=lambda index: gpu, nvrtc=types.SimpleNamespace(getVersion=lambda: (13, 0))
    )
    monkeypatch.setattr(finding, "_cupy", lambda: types.SimpleNamespace(cuda=cuda))
    monkeypatch.setattr(runtime, "_opened", {})
    runtime.why_no_gpu.cache_clear()
    yield cuda
    runtime.why_no_gpu.cache_clear()


def test_a_child_does_not_trust_its_parents_gpu(fake_cupy, monkeypatch):
    parent, refusal = os.getpid(), RuntimeError("cudaErrorInitializationError")
    refusal.status = 3

    def current():
        if os.getpid() != parent:
            raise refusal
        return 0

    def work():
        with pytest.raises(RuntimeError) as caught:
            cudtw.cdist_dtw(np.ones((40, 200)))
        return str(caught.value)

    fake_cupy.runtime.getDevice = current
    monkeypatch.setattr(runtime, "Gpu", lambda cupy, index: "open")
    assert runtime.has_gpu() and runtime.open_gpu(0, "") == "open"
    assert "forked after its parent had used CUDA" in in_a_fork(work)


def test_a_gpu_that_cannot_be_used_is_passed_over_with_a_warning(fake_cupy, monkeypatch):
    fake_cupy.Device(0).compute_capability = "70"
    with pytest.warns(UserWarning, match=r"runs on the CPU.*sm_70.*cuda12"):
        assert not cudtw.cdist_dtw(np.ones((40, 200))).any()
    runtime.why_no_gpu.cache_clear()
    monkeypatch.setattr(finding, "_cupy", lambda: len(None))
    with pytest.warns(UserWarning, match=r"CuPy cannot be imported \(object of type"):
        assert not cudtw.cdist_dtw(np.ones((40, 200))).any()


@pytest.mark.parametrize(
    ("capability", "nvrtc", "driver", "cause"),
    [
        ("61", (12, 9), 13000, None),
        ("61", (13, 0), 13000, "CUDA 13 cannot compile for this GPU, an sm_61"),
        ("90", (13, 0), 12080, "a driver for CUDA 12 cannot run what NVRTC 13 compiles"),
        ("90", None, 13000, "CuPy cannot load NVRTC"),
    ],
)
def test_the_compiler_that_is_loaded_decides(fake_cupy, monkeypatch, recwarn, capability, nvrtc, driver, cause):
    fake_cupy.Device(0).compute_capability, fake_cupy.runtime.driverGetVersion = capability, lambda: driver
    fake_cupy.nvrtc.getVersion = lambda: nvrtc or ctypes.CDLL("libnvrtc.so.0")
    monkeypatch.setattr(runtime, "Gpu", lambda cupy, index: "open")
    assert runtime.has_gpu() == (cause is None)
    assert [cause in str(each.message) for each in recwarn] == [True] * (cause is not None)


@pytest.mark.parametrize(
    ("variable", "n_jobs", "threads"),
    [("", -1, 3), ("", -2, 2), ("", 7, 7), ("1", -1, 1), ("5,2", -1, 5), ("1", 2, 2), ("0", -1, 3), ("many", -1, 3)],
)
def test_the_threads_keep_to_a_quota_unless_told(monkeypatch, variable, n_jobs, threads):
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 3)
    monkeypatch.setattr(cpu_sweep, "_cores", cpu_sweep._cores.__wrapped__)
    assert cpu_sweep.thread_count(n_jobs) == threads


def test_the_workers_of_joblib_share_the_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    code = """
import joblib
from cudtw._engine.cpu.sweep import thread_count
print(joblib.Parallel(2)([joblib.delayed(thread_count)(-1)]))
"""
    assert run_python(code) == f"[{max(joblib.cpu_count() // 2, 1)}]\n"


def test_fitting_leaves_the_filters_of_warnings_alone(monkeypatch):
    X, y = np.random.default_rng(0).random((60, 5)), np.arange(60) % 30
    cudtw.SignatureKernelSVC().fit(X, y)  # compiles
    before, seen, fit = list(warnings.filters), [], SVC.fit
    monkeypatch.setattr(SVC, "fit", lambda *given, **named: seen.append(list(warnings.filters)) or fit(*given, **named))
    cudtw.SignatureKernelSVC().fit(X, y)
    assert seen == [before] * 2
    with pytest.warns(ConvergenceWarning) as caught:
        cudtw.SignatureKernelSVC(max_iter=1).fit(X, y)
    assert len(caught) == 1


def test_an_array_on_another_gpu_goes_through_the_host(emulated, monkeypatch):
    class Elsewhere:
        device = types.SimpleNamespace(id=1)

        def get(self):
            return np.arange(3)

    monkeypatch.setitem(sys.modules, "cupy", types.SimpleNamespace(ndarray=Elsewhere))
    assert_same(cudtw._engine.cuda.engine.CudaEngine(emulated).put(Elsewhere()), np.arange(3))


def test_a_call_while_another_thread_imports_an_array_library(monkeypatch):
    cudtw.dtw([0], [1], device="cpu")  # compiles
    for library in ("cupy", "torch", "pandas"):
        monkeypatch.setitem(sys.modules, library, types.ModuleType(library))
    assert cudtw.dtw([0, 0, 3, None], [0, 5], device="cpu") == 2
