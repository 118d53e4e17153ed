"""The kernels that plans choose compile for old and new GPUs, and keep their state in registers."""

import functools
from dataclasses import replace

import numpy as np
import pytest

from cudtw import partial_matching_options, subsequence_options
from cudtw._core.band import Band
from cudtw._core.batch import Batch
from cudtw._core.cost import Cost
from cudtw._core.graph import Tangent
from cudtw._core.job import Job, Selection, Slack, Sweep
from cudtw._core.rule import Output, Usage
from cudtw._engine.cuda import plan
from cudtw._engine.cuda.elements import OPERATIONS
from cudtw._engine.cuda.runtime import Properties
from cudtw._measures.alignment.sequences import Affine, SmithWaterman
from cudtw._measures.alignment.steps import Steps
from cudtw._measures.costs import EUCLIDEAN, MANHATTAN, SQUARED_EUCLIDEAN
from cudtw._measures.rules import GlobalAlignment, HardMin, SoftMin
from cudtw._measures.signature.rules import (
    GIVEN_INCREMENTS,
    LINEAR_INCREMENTS,
    RBF_INCREMENTS,
    Goursat,
    Legendre,
    PowerSeries,
    Truncated,
)
from cudtw._measures.soft_dtw import SharpDTW

from ..emulator import H100
from .compiling import NVRTC_12, compile_kernel, compile_with_cuda_12, disassembler, inner_loops

pytest.importorskip("cuda.bindings.nvrtc")
SOFT, SQUARES, MANY = SoftMin(1.0), Cost(SQUARED_EUCLIDEAN), 65536
SINGLE, SLOPES = np.dtype("f4"), [(1, 1), (2, 1), (1, 2)]


def of_steps(on_matrix, **options):
    return Steps(on_matrices=on_matrix, **options).sweep(SINGLE)


def cuda_rule(sweep, dtype, is_exact, rows, columns):
    signed = sweep.cost.kind.is_signed
    return sweep.rule.on_cuda(Usage(dtype, is_exact, rows + columns, rows, sweep.output, any(sweep.slack), signed))


# The measure, type, pairs, length and channels, and whether gradients are wanted.
JOBS = {
    "dtw": (Sweep(HardMin(), SQUARES), "f4", MANY, 256, 1, False),
    "narrow band": (Sweep(HardMin(), SQUARES, Band(radius=25)), "f4", 16 * MANY, 256, 1, False),
    "soft": (Sweep(SOFT, SQUARES), "f4", 16 * MANY, 256, 1, False),
    "five channels": (Sweep(HardMin(), SQUARES), "f4", MANY, 256, 5, False),
    "odd gradient": (Sweep(SOFT, SQUARES), "f4", MANY, 75, 2, True),
    "long dtw": (Sweep(HardMin(), SQUARES), "f4", MANY, 2048, 1, False),
    "paths": (Sweep(HardMin(), SQUARES, output=Output.PATH), "f4", MANY, 256, 1, False),
    "long path": (Sweep(HardMin(), SQUARES, output=Output.PATH), "f4", 1, 102_400, 1, False),
    "slack": (Sweep(HardMin(), SQUARES, output=Output.ENDS, slack=Slack(9, 9, 9, 9)), "f4", MANY, 256, 1, False),
    "search": (Sweep(HardMin(), SQUARES, output=Output.MATCHES, slack=Slack(9, 0, 9, 9)), "f4", MANY, 2048, 1, False),
    "banded soft": (Sweep(SOFT, SQUARES, Band(radius=25)), "f4", MANY, 256, 3, False),
    "double soft": (Sweep(SOFT, SQUARES), "f8", MANY, 256, 1, False),
    "wide gak": (Sweep(GlobalAlignment(1.0), SQUARES), "f4", MANY, 256, 64, False),
    "signature": (Sweep(Goursat(), Cost(LINEAR_INCREMENTS)), "f4", MANY, 129, 4, False),
    "refined signature": (
        Sweep(Goursat(), Cost(LINEAR_INCREMENTS, row_order=2, column_order=2)),
        "f4",
        MANY,
        129,
        4,
        False,
    ),
    "refined rbf": (Sweep(Goursat(), Cost(RBF_INCREMENTS, row_order=2, column_order=2)), "f4", MANY, 129, 13, False),
    "long wide signature": (Sweep(Goursat(), Cost(LINEAR_INCREMENTS)), "f4", 1, 9000, 30, False),
    "long double signature": (Sweep(Goursat(), Cost(LINEAR_INCREMENTS)), "f8", 1, 9000, 16, False),
    "wide signature": (Sweep(Goursat(), Cost(LINEAR_INCREMENTS)), "f4", MANY, 129, 32, False),
    "power series": (Sweep(PowerSeries(6, rescaled=True), Cost(GIVEN_INCREMENTS)), "f4", MANY, 129, 129, False),
    "truncated": (Sweep(Truncated(4, 4), Cost(LINEAR_INCREMENTS), output=Output.PREFIXES), "f4", MANY, 129, 4, False),
    "signature gradient": (Sweep(Goursat(), Cost(LINEAR_INCREMENTS)), "f4", MANY, 129, 4, True),
    "long normalised gradient": (Sweep(Goursat(rescaled=True), Cost(RBF_INCREMENTS)), "f4", 1, 30_000, 12, True),
    "gradient": (Sweep(SOFT, SQUARES), "f4", MANY, 256, 2, True),
    "wide double gradient": (Sweep(SOFT, Cost(EUCLIDEAN), Band(slope=2.0)), "f8", MANY, 256, 40, True),
    "wide gradient": (Sweep(SOFT, SQUARES), "f4", 32, 512, 64, True),
    "hard gradient": (Sweep(HardMin(), SQUARES), "f4", MANY, 256, 12, True),
    "penalised gradient": (Sweep(SoftMin(1.0, 2.0), Cost(MANHATTAN, free_tail=True)), "f4", 8, 1024, 16, True),
    "one long value": (Sweep(SOFT, SQUARES), "f4", 1, 102_400, 1, False),
    "one long gradient": (Sweep(SOFT, SQUARES), "f4", 1, 102_400, 1, True),
    "matrices": (of_steps(True, steps=SLOPES, **subsequence_options()), "f8", 4, 500, 500, True),
    "sparse steps": (of_steps(False, steps=SLOPES, minimum="sparsemin"), "f4", 512, 256, 2, True),
    "local": (SmithWaterman(gap=-1.0).sweep(SINGLE), "f4", 256, 512, 512, True),
    "banded affine": (Affine(40, None, 1.0, -3.0, -1.0, "global").sweep(SINGLE), "f4", MANY, 512, 512, False),
    "estimated signature": (Sweep(Legendre(estimates=True), Cost(LINEAR_INCREMENTS)), "f4", MANY, 129, 4, False),
    "fourth-order gradient": (Sweep(Legendre(), Cost(LINEAR_INCREMENTS)), "f4", MANY, 129, 4, True),
    "series gradient": (Sweep(PowerSeries(8, one_corner=True), Cost(RBF_INCREMENTS)), "f8", MANY, 129, 2, True),
    "sharp": (SharpDTW(cost="l1").sweep(SINGLE), "f4", MANY, 256, 3, True),
}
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
    for kernel in filter(None, (*chosen.kernels, chosen.cost_kernel, *chosen.gradient_kernels)):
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
    if (name, architecture) != ("narrow band", "sm_61") and not pytestconfig.getoption("--thorough"):
        pytest.skip("needs --thorough")
    if not NVRTC_12.exists():
        pytest.skip("needs the NVRTC of CUDA 12")
    assert {compile_with_cuda_12(kernel, architecture) for kernel in planned(*JOBS[name], GTX_1080).kernels} == {""}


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
    sweep = Sweep(rule, Cost(LINEAR_INCREMENTS))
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
    sweep = Sweep(PowerSeries(16, rescaled=True, one_corner=True), Cost(LINEAR_INCREMENTS))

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
