"""The kernels that plans choose compile for old and new GPUs, and keep their state in registers."""

import functools
from dataclasses import replace

import numpy as np
import pytest

from cudtw import partial_matching_options
from cudtw._core.batch import Batch
from cudtw._core.cost import CostSource
from cudtw._core.graph import Tangent
from cudtw._core.job import Job, Selection, Sweep
from cudtw._core.rule import Usage
from cudtw._engine.cuda import plan
from cudtw._engine.cuda.elements import OPERATIONS
from cudtw._engine.cuda.runtime import Properties
from cudtw._measures.signature.rules import (
    LINEAR_INCREMENTS,
    PowerSeries,
)

from ..emulator import H100
from .compiling import NVRTC_12, compile_kernel, compile_with_cuda_12, disassembler, inner_loops
from .jobs import JOBS, ROUTINES, SOFT, SQUARES, of_steps

pytest.importorskip("cuda.bindings.nvrtc")


def cuda_rule(sweep, dtype, is_exact, rows, columns):
    signed = sweep.cost.kind.is_signed
    return sweep.rule.as_type(Usage(dtype, is_exact, rows + columns, rows, sweep.output, any(sweep.slack), signed))


# An H100, a T4, an A100, an RTX 4090 and an RTX 5090.
GPUS = {
    "sm_90": H100,
    "sm_75": Properties(40, 16, 64 * 2**10, 32, 201, 4 * 2**20, 7),
    "sm_80": Properties(108, 32, 164 * 2**10, 2, 1446, 40 * 2**20, 8),
    "sm_89": Properties(128, 24, 100 * 2**10, 64, 400, 72 * 2**20, 8),
    "sm_120": Properties(170, 24, 100 * 2**10, 64, 745, 96 * 2**20, 12),
}
ARCHITECTURES = list(GPUS)
GTX_1080 = Properties(20, 32, 96 * 2**10, 32, 185, 2 * 2**20, 6)


def planned(sweep, dtype, pairs, length, channels, gradients, gpu=H100):
    batch = Batch.of(np.zeros((0, channels), dtype), None, None, np.full(pairs, length))
    job = Job(sweep, batch, batch)
    return plan.plan_gradients(job, gpu, 2**31, sweep.cost.kind.is_matrix) if gradients else plan.plan_values(job, gpu)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("name", JOBS)
def test_sweeps(name, architecture, tmp_path, pytestconfig):
    in_turn = ARCHITECTURES[list(JOBS).index(name) % len(ARCHITECTURES)]
    if architecture != in_turn and not pytestconfig.getoption("--thorough"):
        pytest.skip("needs --thorough")
    sweep, dtype, _, length, _, gradients = JOBS[name]
    rows = sweep.cost.extent(length, sweep.cost.row_order)
    chosen, rule = (
        planned(*JOBS[name], GPUS[architecture]),
        cuda_rule(sweep, np.dtype(dtype), gradients, rows, length),
    )
    sizes = f"static_assert(sizeof({rule.name}::State) == {rule.state_bytes});"
    if gradients:
        sizes += f"static_assert(sizeof({rule.name}::Record) == {rule.record_bytes});"
    for kernel in (*chosen.kernels, *(each.kernel for task, each in chosen.tilings.items() if task != "frames")):
        cubin, report = compile_kernel(kernel, architecture, sizes)
        assert cubin.startswith(b"\x7fELF") and "warning" not in report
        if disassembler() is not None:
            loops = inner_loops(cubin, tmp_path)
            assert loops and not any("LDL" in loop or "STL" in loop for loop in loops), f"{kernel} spills"
    if disassembler() is None:
        pytest.skip("needs nvdisasm to look for spills")


@pytest.mark.parametrize("architecture", ["sm_50", "sm_61"])
@pytest.mark.parametrize("name", JOBS)
def test_sweeps_before_volta(name, architecture, pytestconfig):
    if (name not in ("narrow band", "wide gradient") or architecture != "sm_61") and not pytestconfig.getoption(
        "--thorough"
    ):
        pytest.skip("needs --thorough")
    if not NVRTC_12.exists():
        pytest.skip("needs the NVRTC of CUDA 12")
    chosen = planned(*JOBS[name], GTX_1080)
    kernels = (*chosen.kernels, *(each.kernel for each in chosen.tilings.values()))
    assert {compile_with_cuda_12(kernel, architecture) for kernel in kernels} == {""}


def test_the_largest_records_fit_in_shared_memory():
    """Those of second derivatives in the parameters, with the most steps."""
    steps = list(np.ndindex(4, 5))[1:17]
    sweep = of_steps(True, steps=steps, step_penalties=[0] * 16, **{**partial_matching_options(), "step_weights": None})
    graph = sweep.rule.graph._replace(tangent=Tangent.GIVEN, sums=True)
    rule = cuda_rule(sweep._replace(rule=replace(sweep.rule, graph=graph)), np.dtype("f8"), True, 9, 9)
    assert rule.record_bytes > 256 and rule.most_columns == 1
    compile_kernel(f"gradients_in_turn<{rule.name}, GivenMatrix<double, 1, false>, NO_BAND, true, 1>", "sm_90")


@pytest.mark.parametrize(
    ("rule", "gradients"), [(PowerSeries(16, True, True, True), False), (PowerSeries(32, rescaled=True), True)]
)
def test_the_largest_series_fit_in_shared_memory(rule, gradients):
    """They spill, as their states are larger than a lane's registers."""
    sweep = Sweep(rule, CostSource(LINEAR_INCREMENTS))
    name, state_bytes, *_ = cuda_rule(sweep, np.dtype("f8"), gradients, 9, 9)
    for kernel in planned(sweep, "f8", 1, 900, 16, gradients).kernels:
        compile_kernel(kernel, "sm_90", f"static_assert(sizeof({name}::State) == {state_bytes});")


def test_few_long_pairs_get_a_warp_for_most_of_the_schedulers():
    for pairs, length in ((8, 4096), (1, 100_000)):
        for gradients in (False, True):
            assert planned(Sweep(SOFT, SQUARES), "f4", pairs, length, 2, gradients).warps >= 256


def test_plans_follow_the_gpu():
    """Fewer schedulers are filled by wider strips, and a small cache holds the seams of fewer pairs."""
    few = Sweep(SOFT, SQUARES), "f4", 32, 1024, 2, True
    assert planned(*few, H100._replace(multiprocessors=8)).width > planned(*few).width
    assert (
        planned(*JOBS["soft"], H100._replace(cache_bytes=2**16, memory_bytes=20)).lanes > planned(*JOBS["soft"]).lanes
    )


@pytest.mark.parametrize("channels", [1, 4, 8, 16, 17, 1024])
def test_a_pair_of_100000_points_fits_the_default_budget(channels):
    assert planned(Sweep(SOFT, SQUARES), "f4", 1, 102_400, channels, True).least_bytes < 2**31


def test_a_rare_rung_takes_one_launch_unless_that_would_leave_the_gpu_idle():
    sweep = Sweep(PowerSeries(16, rescaled=True, one_corner=True), CostSource(LINEAR_INCREMENTS))

    def rare(pairs, length):
        batch = Batch.of(np.zeros((0, 2)), None, None, np.full(pairs, length))
        return plan.plan_gradients(Job(sweep, batch, batch, selection=Selection(None, pairs, True)), H100, 2**31)

    short = rare(2**16, 129)
    assert short.launch_pairs == 0 and short.warps * sum(short.per_warp) <= 2**29
    assert rare(256, 1000).warps > H100.multiprocessors  # a whole tape would leave room for one


@pytest.mark.parametrize(
    "kernel",
    [
        "validate_series<float>",
        "path_sizes<float>",
        "pack_points<float>",
        "sum_rows<double>",
        "sum_runs<float>",
        "label_costs<float>",
        "label_results<float>",
        "add_pairs<float>",
        "mark_overflows<float>",
        "list_pairs<unsigned long long>",
        "clear_if_listed<Index>",
        "clear_selected<double, bool>",
        "clear_selected<float, double>",
        "judge_pairs<signed char>",
        "cut_steps<double>",
        "transform_paths<float>",
        "pull_back_paths<double>",
        *(f"run_routine<{name}>" for name in ROUTINES),
    ],
)
def test_small_kernels(kernel):
    assert " 0 bytes stack frame" in compile_kernel(kernel, "sm_75")[1]


@pytest.mark.parametrize("dtype", ["float", "double"])
def test_every_operation_on_elements(dtype):
    stored, operands = f"Stored<{dtype}, 0>", []
    for name in sorted(OPERATIONS):
        loop = "bool" if name in ("invert", "bitwise_and", "bitwise_or") else dtype
        operands.append(f"Applied<{dtype}, Operation::{name}, {loop}, {', '.join([stored] * getattr(np, name).nin)}>")
    term = functools.reduce(lambda a, b: f"Applied<{dtype}, Operation::where, {dtype}, {stored}, {b}, {a}>", operands)
    for reduction in ("copy", "add", "maximum"):
        _, report = compile_kernel(f"compute_elements<{dtype}, Operation::{reduction}, {term}>", "sm_75")
        assert "warning" not in report
