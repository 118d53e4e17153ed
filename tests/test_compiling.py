"""The kernels that plans choose compile for old and new GPUs, and keep their state in registers."""

import numpy as np
import pytest

from cudtw._band import Band
from cudtw._batch import Batch
from cudtw._cuda import plan
from cudtw._cuda.catalogue import cuda_rule
from cudtw._job import (
    GlobalAlignment,
    Goursat,
    HardMin,
    Job,
    Layout,
    LinearIncrements,
    Measure,
    RbfIncrements,
    SoftMin,
    SquaredEuclidean,
)

from .compiling import compile_kernel, disassembler, inner_loops

pytest.importorskip("cuda.bindings.nvrtc")
SOFT, SQUARES = SoftMin(1, 1), SquaredEuclidean()
JOBS = {
    "dtw": (Measure(HardMin(), SQUARES), "f4", 256, 1, False),
    "long dtw": (Measure(HardMin(), SQUARES), "f4", 2048, 1, False),
    "banded soft": (Measure(SOFT, SQUARES, Band(radius=25)), "f4", 256, 3, False),
    "double soft": (Measure(SOFT, SQUARES), "f8", 256, 1, False),
    "wide gak": (Measure(GlobalAlignment(1, 1), SQUARES), "f4", 256, 64, False),
    "signature": (Measure(Goursat(), LinearIncrements(1)), "f4", 129, 4, False),
    "refined rbf": (Measure(Goursat(), RbfIncrements(1, 1, 2)), "f4", 129, 13, False),
    "gradient": (Measure(SOFT, SQUARES), "f4", 256, 2, True),
    "wide double gradient": (Measure(SOFT, SQUARES, Band(slope=2.0)), "f8", 256, 40, True),
    "hard gradient": (Measure(HardMin(), SQUARES), "f4", 256, 12, True),
}


@pytest.mark.parametrize("architecture", ["sm_75", "sm_80", "sm_89", "sm_90", "sm_120"])
@pytest.mark.parametrize("name", JOBS)
def test_sweeps(name, architecture, tmp_path):
    measure, dtype, length, channels, gradients = JOBS[name]
    batch = Batch.stacked(np.zeros((256, length, channels), dtype))
    job = Job(measure, batch, batch, Layout.ALL_PAIRS)
    kernel = (plan.plan_gradients(job, 132, 2**31) if gradients else plan.plan_values(job, 132)).kernel
    rule = cuda_rule(measure.rule, batch.dtype, gradients)
    sizes = f"static_assert(sizeof({rule.name}::State) == {rule.state_bytes});"
    if gradients:
        sizes += f"static_assert(sizeof({rule.name}::Record) == {rule.record_bytes});"
    cubin, report = compile_kernel(kernel, architecture, sizes)
    assert cubin.startswith(b"\x7fELF") and "warning" not in report
    if disassembler() is None:
        pytest.skip("needs nvdisasm to look for spills")
    loops = inner_loops(cubin, tmp_path)
    assert loops and not any("LDL" in loop or "STL" in loop for loop in loops), f"{kernel} spills"


@pytest.mark.parametrize("kernel", ["measure_series<float>", "sum_rows<double>"])
def test_small_kernels(kernel):
    assert " 0 bytes stack frame" in compile_kernel(kernel, "sm_75")[1]
