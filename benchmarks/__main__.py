"""Times named cases beside their peers and targets, and prints a Markdown table. Every result is checked."""

import argparse
import os
import platform
import re
from pathlib import Path

from threadpoolctl import threadpool_limits

from cudtw._cuda import runtime

from . import alignment_cases, cpu_cases, gpu_cases, loss_cases, signature_cases, toolbox_cases
from .harness import Row


def hardware(with_gpu: bool) -> str:
    information = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    model = re.search(r"model name\s*: (.*)", information)
    vectors = next((name for name in ("avx512f", "avx2") if name in information), platform.machine())
    names = [f"{model[1] if model else platform.processor()} ({vectors})"]
    if with_gpu:
        cupy = runtime.import_cupy("a GPU case was named")
        names.append(f"{cupy.cuda.runtime.getDeviceProperties(0)['name'].decode()}, CuPy {cupy.__version__}")
    return "; ".join(names)


def line(row: Row) -> str:
    peer, ratio = "", ""
    if row.peer is not None:
        peer, ratio = f"{row.peer[0]} {row.peer[1]}", f"{row.peer[1].seconds / row.ours.seconds:.3g}x"
    ours = f"{row.ours} ({row.note})" if row.note else row.ours
    verdict = {True: "yes", False: "no", None: "no peer installed"}[None if row.is_met is None else bool(row.is_met)]
    return f"| {row.name} | {ours} | {peer} | {ratio} | {row.target} | {verdict if row.target else ''} |"


def main() -> None:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or JAX would take most of the GPU
    groups = {
        "gpu": gpu_cases.CASES,
        "signature": signature_cases.CASES,
        "loss": loss_cases.CASES,
        "alignment": alignment_cases.CASES,
        "toolbox": toolbox_cases.GPU_CASES,
        "cpu": cpu_cases.CASES | toolbox_cases.CPU_CASES,
    }
    cases = {name: case for group in groups.values() for name, case in group.items()}
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join([*groups, *cases])}; by default all that can run")
    asked = parser.parse_args().names or (list(groups) if runtime.has_gpu() else ["cpu"])
    names = [name for word in asked for name in groups.get(word, [word])]
    if unknown := [name for name in names if name not in cases]:
        parser.error(f"no case is named {', '.join(unknown)}; see --help")
    with_gpu = any(name not in groups["cpu"] for name in names)
    if with_gpu and not runtime.has_gpu():
        parser.error("a GPU case was named, but there is no GPU or no CuPy")

    print(hardware(with_gpu), "", "| Case | cudtw | Best peer | Ratio | Target | Met |", "|---" * 6 + "|", sep="\n")
    with threadpool_limits(1):
        for name in names:
            for row in cases[name]():
                print(line(row), flush=True)


if __name__ == "__main__":
    main()
