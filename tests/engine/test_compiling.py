"""The kernels that plans choose compile for old and new GPUs, and keep their state in registers."""

import numpy as np
import pytest

from cudtw import partial_matching_options, subsequence_options
from cudtw._core.band import Band
from cudtw._core.batch import Batch
from cudtw._core.graph import Tangent
from cudtw._core.job import (
    Euclidean,
    GivenIncrements,
    GlobalAlignment,
    Goursat,
    HardMin,
    Job,
    Legendre,
    LinearIncrements,
    Manhattan,
    Measure,
    Output,
    PowerSeries,
    RbfIncrements,
    Selection,
    Slack,
    SoftMin,
    SquaredEuclidean,
    Truncated,
    extent,
    is_matrix,
)
from cudtw._engine.cuda import plan
from cudtw._engine.cuda.costs import cuda_rule
from cudtw._engine.cuda.runtime import Properties
from cudtw._measures.alignment.sequences import SequenceOptions, sequence_problem
from cudtw._measures.alignment.sharp import sharp_loss
from cudtw._measures.alignment.steps import StepArguments, step_options, step_problem

from ..emulator import H100
from .compiling import NVRTC_12, compile_kernel, compile_with_cuda_12, disassembler, inner_loops

pytest.importorskip("cuda.bindings.nvrtc")
SOFT, SQUARES, MANY = SoftMin(1.0), SquaredEuclidean(), 65536
SINGLE, SLOPES = np.dtype("f4"), [(1, 1), (2, 1), (1, 2)]


def of_steps(on_matrix, **options):
    defaults = StepArguments(1.0, "softmin", *[None] * 5, False, *[None] * 4, "sqeuclidean")
    return step_problem(step_options(defaults._replace(**options)), SINGLE, on_matrix).loss.measure


def of_scores(mode, *gaps, radius=None):
    return sequence_problem(SequenceOptions(1.0, gaps, mode, False, True, radius, None, None), SINGLE).loss.measure


# The measure, type, pairs, length and channels, and whether gradients are wanted.
JOBS = {
    "dtw": (Measure(HardMin(), SQUARES), "f4", MANY, 256, 1, False),
    "narrow band": (Measure(HardMin(), SQUARES, Band(radius=25)), "f4", 16 * MANY, 256, 1, False),
    "soft": (Measure(SOFT, SQUARES), "f4", 16 * MANY, 256, 1, False),
    "five channels": (Measure(HardMin(), SQUARES), "f4", MANY, 256, 5, False),
    "odd gradient": (Measure(SOFT, SQUARES), "f4", MANY, 75, 2, True),
    "long dtw": (Measure(HardMin(), SQUARES), "f4", MANY, 2048, 1, False),
    "paths": (Measure(HardMin(), SQUARES, output=Output.PATH), "f4", MANY, 256, 1, False),
    "long path": (Measure(HardMin(), SQUARES, output=Output.PATH), "f4", 1, 102_400, 1, False),
    "slack": (Measure(HardMin(), SQUARES, output=Output.ENDS, slack=Slack(9, 9, 9, 9)), "f4", MANY, 256, 1, False),
    "search": (Measure(HardMin(), SQUARES, output=Output.MATCHES, slack=Slack(9, 0, 9, 9)), "f4", MANY, 2048, 1, False),
    "banded soft": (Measure(SOFT, SQUARES, Band(radius=25)), "f4", MANY, 256, 3, False),
    "double soft": (Measure(SOFT, SQUARES), "f8", MANY, 256, 1, False),
    "wide gak": (Measure(GlobalAlignment(1.0), SQUARES), "f4", MANY, 256, 64, False),
    "signature": (Measure(Goursat(), LinearIncrements()), "f4", MANY, 129, 4, False),
    "refined signature": (Measure(Goursat(), LinearIncrements(row_order=2, column_order=2)), "f4", MANY, 129, 4, False),
    "refined rbf": (Measure(Goursat(), RbfIncrements(row_order=2, column_order=2)), "f4", MANY, 129, 13, False),
    "long wide signature": (Measure(Goursat(), LinearIncrements()), "f4", 1, 9000, 30, False),
    "long double signature": (Measure(Goursat(), LinearIncrements()), "f8", 1, 9000, 16, False),
    "wide signature": (Measure(Goursat(), LinearIncrements()), "f4", MANY, 129, 32, False),
    "power series": (Measure(PowerSeries(6, rescaled=True), GivenIncrements()), "f4", MANY, 129, 129, False),
    "truncated": (Measure(Truncated(4, 4), LinearIncrements(), output=Output.PREFIXES), "f4", MANY, 129, 4, False),
    "signature gradient": (Measure(Goursat(), LinearIncrements()), "f4", MANY, 129, 4, True),
    "long normalised gradient": (Measure(Goursat(rescaled=True), RbfIncrements()), "f4", 1, 30_000, 12, True),
    "gradient": (Measure(SOFT, SQUARES), "f4", MANY, 256, 2, True),
    "wide double gradient": (Measure(SOFT, Euclidean(), Band(slope=2.0)), "f8", MANY, 256, 40, True),
    "wide gradient": (Measure(SOFT, SQUARES), "f4", 32, 512, 64, True),
    "hard gradient": (Measure(HardMin(), SQUARES), "f4", MANY, 256, 12, True),
    "penalised gradient": (Measure(SoftMin(1.0, 2.0), Manhattan(free_tail=True)), "f4", 8, 1024, 16, True),
    "one long value": (Measure(SOFT, SQUARES), "f4", 1, 102_400, 1, False),
    "one long gradient": (Measure(SOFT, SQUARES), "f4", 1, 102_400, 1, True),
    "matrices": (of_steps(True, steps=SLOPES, **subsequence_options()), "f8", 4, 500, 500, True),
    "sparse steps": (of_steps(False, steps=SLOPES, minimum="sparsemin"), "f4", 512, 256, 2, True),
    "local": (of_scores("any", -1.0), "f4", 256, 512, 512, True),
    "banded affine": (of_scores("global", -3.0, -1.0, radius=40), "f4", MANY, 512, 512, False),
    "estimated signature": (Measure(Legendre(estimates=True), LinearIncrements()), "f4", MANY, 129, 4, False),
    "fourth-order gradient": (Measure(Legendre(), LinearIncrements()), "f4", MANY, 129, 4, True),
    "series gradient": (Measure(PowerSeries(8, one_corner=True), RbfIncrements()), "f8", MANY, 129, 2, True),
    "sharp": (sharp_loss(SINGLE, 1.0, False, "l1", None, None, None).measure, "f4", MANY, 256, 3, True),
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


def planned(measure, dtype, pairs, length, channels, gradients, gpu=H100):
    batch = Batch.of(np.zeros((0, channels), dtype), None, None, np.full(pairs, length))
    job = Job(measure, batch, batch)
    return plan.plan_gradients(job, gpu, 2**31, is_matrix(measure.cost)) if gradients else plan.plan_values(job, gpu)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("name", JOBS)
def test_sweeps(name, architecture, tmp_path, pytestconfig):
    in_turn = ARCHITECTURES[list(JOBS).index(name) % len(ARCHITECTURES)]
    if architecture != in_turn and not pytestconfig.getoption("--thorough"):
        pytest.skip("needs --thorough")
    measure, dtype, _, length, _, gradients = JOBS[name]
    rows = extent(measure.cost, length, measure.cost.row_order)
    chosen, rule = (
        planned(*JOBS[name], GPUS[architecture]),
        cuda_rule(measure, np.dtype(dtype), gradients, rows, length),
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
    measure = of_steps(
        True, steps=steps, step_penalties=[0] * 16, **{**partial_matching_options(), "step_weights": None}
    )
    graph = measure.rule.graph._replace(tangent=Tangent.GIVEN, sums=True)
    rule = cuda_rule(measure._replace(rule=measure.rule._replace(graph=graph)), np.dtype("f8"), True, 9, 9)
    assert rule.record_bytes > 256 and rule.most_columns == 1
    compile_kernel(f"gradients_in_turn<{rule.name}, GivenMatrix<double, 1, false>, NO_BAND, true, 1>", "sm_90")


@pytest.mark.parametrize(
    ("rule", "gradients"), [(PowerSeries(16, True, True, True), False), (PowerSeries(32, rescaled=True), True)]
)
def test_the_largest_series_fit_in_shared_memory(rule, gradients):
    """They spill, as their states are larger than a lane's registers."""
    measure = Measure(rule, LinearIncrements())
    name, state_bytes, *_ = cuda_rule(measure, np.dtype("f8"), gradients, 9, 9)
    for kernel in planned(measure, "f8", 1, 900, 16, gradients).kernels:
        compile_kernel(kernel, "sm_90", f"static_assert(sizeof({name}::State) == {state_bytes});")


def test_few_long_pairs_get_a_warp_for_most_of_the_schedulers():
    for pairs, length in ((8, 4096), (1, 100_000)):
        for gradients in (False, True):
            assert planned(Measure(SOFT, SQUARES), "f4", pairs, length, 2, gradients).warps >= 256


def test_plans_follow_the_gpu():
    """Fewer schedulers are filled by wider strips, and a small cache holds the seams of fewer pairs."""
    few = Measure(SOFT, SQUARES), "f4", 32, 1024, 2, True
    assert planned(*few, H100._replace(multiprocessors=8)).width > planned(*few).width
    assert (
        planned(*JOBS["soft"], H100._replace(cache_bytes=2**16, memory_bytes=20)).lanes > planned(*JOBS["soft"]).lanes
    )


@pytest.mark.parametrize("channels", [1, 4, 8, 16, 17, 1024])
def test_a_pair_of_100000_points_fits_the_default_budget(channels):
    assert planned(Measure(SOFT, SQUARES), "f4", 1, 102_400, channels, True).least_bytes < 2**31


def test_a_rare_rung_takes_one_launch_unless_that_would_leave_the_gpu_idle():
    measure = Measure(PowerSeries(16, rescaled=True, one_corner=True), LinearIncrements())

    def rare(pairs, length):
        batch = Batch.of(np.zeros((0, 2)), None, None, np.full(pairs, length))
        return plan.plan_gradients(Job(measure, batch, batch, selection=Selection(None, pairs, True)), H100, 2**31)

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
        "weigh_pairs<float>",
        "add_pairs<float>",
        "mark_overflows<float>",
        "list_pairs<unsigned long long>",
        "clear_if_listed<Index>",
        "clear_selected<double>",
        "judge_pairs<signed char>",
        "cut_steps<double>",
        "transform_paths<float>",
        "pull_back_paths<double>",
    ],
)
def test_small_kernels(kernel):
    assert " 0 bytes stack frame" in compile_kernel(kernel, "sm_75")[1]
