import os

import pytest
from hypothesis import HealthCheck, settings

from cudtw._cuda import plan, runtime

from .emulator import EmulatedGpu

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--gpu-only", action="store_true", help="run only the tests on a real GPU, and fail without one")
    parser.addoption("--no-pool", action="store_true", help="turn off CuPy's memory pool, which hides overruns")


def pytest_configure(config):
    os.environ.pop("CUDTW_DEVICE", None)
    if config.getoption("--gpu-only") and not runtime.has_gpu():
        raise pytest.UsageError("--gpu-only was given, but there is no GPU or no CuPy.")
    if config.getoption("--no-pool"):
        runtime.import_cupy("--no-pool was given").cuda.set_allocator(None)


def pytest_collection_modifyitems(config, items):
    def uses_gpu(item):
        chosen = getattr(getattr(item, "callspec", None), "params", {}).values()
        return "cupy" in item.fixturenames or any(isinstance(value, str) and value == "gpu" for value in chosen)

    if config.getoption("--gpu-only"):
        items[:] = filter(uses_gpu, items)


@pytest.fixture
def cupy():
    if not runtime.has_gpu():
        pytest.skip("needs a GPU")
    return runtime.import_cupy("a test needs it")


@pytest.fixture
def emulated(monkeypatch):
    """Makes device="cuda" mean the emulated warp."""
    gpu = EmulatedGpu()
    monkeypatch.setattr(runtime, "open_gpu", lambda index, reason: gpu)
    monkeypatch.setenv("CUDTW_DEVICE", "cuda")
    return gpu


def use_backend(request, monkeypatch):
    if request.param != "cpu":
        request.getfixturevalue("cupy" if request.param == "gpu" else "emulated")
    monkeypatch.setenv("CUDTW_DEVICE", "cpu" if request.param == "cpu" else "cuda")
    return request.param


@pytest.fixture(params=["cpu", "emulated", "gpu"])
def backend(request, monkeypatch):
    """Sends every call of the test to one back end."""
    return use_backend(request, monkeypatch)


@pytest.fixture(params=["cpu", "gpu"])
def device(request, monkeypatch):
    """The same, for jobs too large to emulate."""
    return use_backend(request, monkeypatch)


@pytest.fixture(params=["emulated", "gpu"])
def force_shape(request, monkeypatch):
    """Gives a function that fixes the lanes and columns of the CUDA back ends' plans."""
    use_backend(request, monkeypatch)

    def force(lanes, columns):
        monkeypatch.setattr(plan, "LANES", (lanes,))
        monkeypatch.setattr(plan, "VALUE_COLUMNS", (columns,))
        monkeypatch.setattr(plan, "GRADIENT_COLUMNS", (columns,))
        plan._ranked_shapes.cache_clear()

    yield force
    plan._ranked_shapes.cache_clear()
