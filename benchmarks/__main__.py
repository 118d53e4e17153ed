"""Times named cases beside their peers and targets, and prints a Markdown table. Every result is checked."""

import argparse
import os
import platform
import re
import tempfile
from functools import partial
from importlib.metadata import version
from pathlib import Path

from threadpoolctl import threadpool_limits

from cudtw._engine.cuda import runtime
from cudtw._engine.cuda.finding import import_cupy

from . import (
    accuracy_cases,
    alignment_cases,
    cpu_cases,
    elastic_cases,
    gpu_cases,
    jax_cases,
    letter_cases,
    loss_cases,
    option_cases,
    recording_cases,
    scaling,
    signature_cases,
    signature_data_cases,
    toolbox_cases,
    wide_cases,
)
from .device_choice import device_choice
from .results import HEADINGS, Results, as_line, cells_of, table
from .startup_cases import startup

GROUPS = {
    "gpu": gpu_cases.CASES | {"startup": partial(startup, "startup", "cuda")},
    "elastic": elastic_cases.GPU_CASES,
    "wide": wide_cases.GPU_CASES,
    "signature": signature_cases.CASES,
    "signature_data": signature_data_cases.GPU_CASES,
    "loss": loss_cases.CASES | option_cases.CASES,
    "jax": jax_cases.CASES,
    "letters": letter_cases.GPU_CASES,
    "alignment": alignment_cases.CASES,
    "toolbox": toolbox_cases.GPU_CASES,
    "recordings": recording_cases.GPU_CASES,
    "scaling": {"curves": scaling.curves},
    "device_choice": {"device_choice": device_choice},
    "accuracy": accuracy_cases.CASES,
    "cpu": cpu_cases.CASES,
    "cpu_elastic": elastic_cases.CPU_CASES,
    "cpu_wide": wide_cases.CPU_CASES,
    "cpu_signature_data": signature_data_cases.CPU_CASES,
    "cpu_letters": letter_cases.CPU_CASES,
    "cpu_startup": {"cpu_startup": partial(startup, "cpu_startup", "cpu")},
    "cpu_toolbox": toolbox_cases.CPU_CASES,
    "cpu_recordings": recording_cases.CPU_CASES,
}
CASES = {name: case for group in GROUPS.values() for name, case in group.items()}


def needs_gpu(name: str) -> bool:
    return not name.startswith("cpu")


def hardware(with_gpu: bool) -> str:
    information = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    model = re.search(r"model name\s*: (.*)", information)
    vectors = next((name for name in ("avx512f", "avx2") if name in information), platform.machine())
    host = f"{model[1] if model else platform.processor()} ({vectors})"
    if not with_gpu:
        return f"{host} with ziglang {version('ziglang')}"
    cupy = import_cupy("a GPU case was named")
    return f"{cupy.cuda.runtime.getDeviceProperties(0)['name'].decode()} with CuPy {cupy.__version__}, beside {host}"


def run(name: str) -> Results:
    """A group or a case."""
    results = Results(name, hardware(needs_gpu(name)), [])
    print(f"\n{name}, on {results.hardware}\n\n{table(HEADINGS, [])}")
    for case in GROUPS.get(name, [name]):
        for row in CASES[case]():
            results.rows.append(row)
            print(as_line(cells_of(row)), flush=True)
    return results


def main() -> None:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or JAX would take most of the GPU
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(GROUPS | CASES)}; by default all that can run")
    parser.add_argument("--save", action="store_true", help="keep each whole group's rows for benchmarks.report")
    options = parser.parse_args()
    names = options.names or [group for group in GROUPS if runtime.has_gpu() or not needs_gpu(group)]
    if unknown := [name for name in names if name not in GROUPS and name not in CASES]:
        parser.error(f"no case is named {', '.join(unknown)}; see --help")
    if any(map(needs_gpu, names)) and not runtime.has_gpu():
        parser.error("a GPU case was named, but there is no GPU or no CuPy")
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        os.environ["NUMBA_CACHE_DIR"] = folder  # aeon can be three times as slow if its code comes from there
        for results in map(run, names):
            if options.save and results.group in GROUPS:
                results.save()


if __name__ == "__main__":
    main()
