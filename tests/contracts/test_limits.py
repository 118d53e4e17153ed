"""Past a limit the refusal comes at once; below it, sizes beyond 16 and 32 bits work; and a failure leaves no trace."""

import itertools
import resource
import signal
import sys
import threading
import tracemalloc
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import cudtw
from cudtw._core.limits import MAX_CHANNELS, MAX_LENGTH, MAX_PAIRS, MAX_SERIES
from cudtw._engine.cuda.arguments import SweepArguments
from cudtw._engine.cuda.runtime import Gpu

from .. import reference
from ..bindings.test_hard_kinds import ALL_PAIRS, LOSSES, ct
from ..catalogue import COUNT, MATRICES, SERIES, each, numbers
from ..conftest import forget_plans
from ..reference import exact_signature
from ..streams import held
from ..support import ROOT, assert_close, assert_same, relative_error, walks
from .test_hard_kinds import GRIDS, X, Y, inputs

torch = pytest.importorskip("torch")

MANY = 66_000


@contextmanager
def memory_cap(spare=2**28):
    if sys.platform != "linux":
        pytest.skip("needs Linux, to cap the memory")
    before, used = resource.getrlimit(resource.RLIMIT_AS), int(Path("/proc/self/statm").read_text().split()[0])
    resource.setrlimit(resource.RLIMIT_AS, (used * resource.getpagesize() + spare, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def too_large(of_matrices, of_all_pairs):
    """Shapes, and the limit that each is past."""
    last = MAX_LENGTH if of_matrices else MAX_CHANNELS
    yield (COUNT, MAX_LENGTH + 1, 2), MAX_LENGTH
    yield (COUNT, 2**10, last + 1), last
    yield (MAX_SERIES + 1, 6, 2), MAX_SERIES
    if of_all_pairs:
        yield (2**25 + 1, 6, 2), MAX_PAIRS


@each(SERIES + MATRICES)
def test_a_size_past_its_limit_is_refused_without_memory(entry):
    entry.target  # noqa: B018, since importing takes memory
    for shape, limit in too_large(entry.kind == "matrix", entry.kind == "all pairs" and "vjp" not in entry.name):
        view = np.broadcast_to(np.int8(1), shape)
        with memory_cap(), pytest.raises(ValueError, match=f"the limit is {limit:,}"):
            entry(view, view)


def test_what_would_be_converted_is_refused_first():
    view = np.broadcast_to(1.0, MAX_LENGTH + 1)
    for form in (
        np.ma.MaskedArray(view),
        np.broadcast_to(None, view.shape),
        torch.ones(1).bfloat16().expand(view.shape),
    ):
        with memory_cap(), pytest.raises(ValueError, match=f"the limit is {MAX_LENGTH:,}"):
            cudtw.dtw(form, [1.0])


@each(LOSSES)
def test_a_tensor_past_its_limit_is_refused_without_memory(entry):
    for shape, limit in too_large(len(entry.arrays) == 1, entry.name in ALL_PAIRS):
        view = torch.ones((), dtype=torch.float16).expand(shape)
        with memory_cap(), pytest.raises(ValueError, match=f"the limit is {limit:,}"):
            entry(ct, *[view] * len(entry.arrays))


def test_the_replayed_calls_keep_to_the_limits_too(torch_backend):
    wide = torch.zeros(1, 2, MAX_CHANNELS + 1, device=torch_backend)
    for function, series in ((ct.soft_dtw, wide), (cudtw.cdist_dtw, cudtw._input.arrays.read_array(wide, "X"))):
        with pytest.raises(ValueError, match=f"the limit is {MAX_CHANNELS:,}"):
            function(series, series)


@each(SERIES + MATRICES, lambda entry: entry.takes("dyadic_order"))
def test_an_order_or_depth_past_its_limit_is_refused_without_memory(entry):
    for options, words in [
        ({"dyadic_order": 13}, "dyadic_order must be at most 12"),
        ({"dyadic_order": (0, 10**100)}, "dyadic_order must be at most 12"),
        ({"solver": "truncated", "depth": 33}, "depth must be at most 32"),
        ({"solver": "truncated", "depth": 13}, "depth times order must be at most 144"),
        ({"solver": "polynomial", "degree": 33}, "degree must be at most 32"),
    ]:
        with memory_cap(), pytest.raises(ValueError, match=words):
            entry(*inputs(entry), **options)
    words = "give a grid of" if "grid" in entry.name else f"dyadic_order=12 refines .* limit of {MAX_LENGTH:,}"
    with memory_cap(), pytest.raises(ValueError, match=words):
        entry(*[np.zeros((COUNT, 2**17 + 2, 1))] * 2, dyadic_order=12)


def test_the_manual_states_the_limits():
    text = (ROOT / "docs" / "accuracy.md").read_text()
    for what, limit in {
        "Length": MAX_LENGTH,
        "Channels": MAX_CHANNELS,
        "Series": MAX_SERIES,
        "Pairs": MAX_PAIRS,
    }.items():
        (row,) = (line for line in text.splitlines() if line.startswith(f"| {what}"))
        assert f"2^{limit.bit_length() - 1} " in row


def test_the_most_channels(device):
    x, y = np.random.default_rng(0).standard_normal((2, 2, 3, MAX_CHANNELS)) / MAX_CHANNELS**0.5
    found = cudtw.soft_dtw_value_and_grad(x, y)
    for part, right in zip(found, reference.soft_dtw_value_and_grad(x[1], y[1]), strict=True):
        assert relative_error(part[1], right) < 1e-9
    assert_close(cudtw.cdist_dtw(x, y)[1, 0], reference.dtw(x[1], y[0]))
    assert_close(cudtw.signature_kernel(x, y, rtol=1e-9)[1], exact_signature.kernel(x[1], y[1]))


def test_idle_lanes_take_no_memory_for_wide_series():
    x = np.ones((2, 16, MAX_CHANNELS))
    cudtw.dtw(x[:1, :2], x[:1, :2], device="cpu")  # compiles
    tracemalloc.start()
    assert not cudtw.dtw(x, x, device="cpu", n_jobs=2).any()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert x.nbytes < peak < 3 * x.nbytes


def few_repeated(seed, count):
    """Seven series in turn, so that 49 values of the reference check any number of pairs."""
    few = np.stack(walks(seed, [3] * 7, 2))
    return few, np.arange(count) % 7


def test_more_than_65535_series_on_one_side_or_paired(device):
    (few, picks), (others, _) = few_repeated(0, MANY), few_repeated(1, 0)
    for function, paired, plain in [
        (cudtw.cdist_dtw, cudtw.dtw, reference.dtw),
        (cudtw.cdist_soft_dtw, cudtw.soft_dtw, reference.soft_dtw),
        (partial(cudtw.signature_gram, rtol=1e-9), partial(cudtw.signature_kernel, rtol=1e-9), exact_signature.kernel),
    ]:
        table = reference.all_pairs(plain, few, others)
        assert_close(function(few[picks], others), table[picks])
        assert_close(function(few, others[picks]), table[:, picks])
        assert_close(paired(few[picks], others[picks[::-1]]), table[picks, picks[::-1]])
    gradients = np.array([reference.soft_dtw_value_and_grad(x, others[0])[1] for x in few])
    assert_close(cudtw.soft_dtw_value_and_grad(few[picks], others[0]).grad_x, gradients[picks])
    costs = np.array([reference.cost_matrix(x, others[0]) for x in few])
    assert_close(cudtw.align_value_and_grad(costs[picks]).grad, cudtw.align_value_and_grad(costs).grad[picks])


def sweeps_among(steps, arguments):
    return [kind.from_buffer_copy(arguments, offset) for _, _, kind, offset, *_ in steps if kind is SweepArguments]


def skip_sweeps(gpu, monkeypatch):
    def run(name, blocks, arguments, block, run=gpu.run):
        return (
            gpu.launches.append((name, arguments))
            if isinstance(arguments, SweepArguments)
            else run(name, blocks, arguments, block)
        )

    monkeypatch.setattr(gpu, "run", run)


def ramps(length, dtype=np.float32):
    """The one best path takes each point of x in the first half twice, and costs 1/16 a column."""
    x = np.arange(length, dtype=dtype)
    rows = np.repeat(np.arange(length), 1 + (np.arange(length) < length // 2))
    return x, x[rows] + 0.25, rows


def test_more_than_2_to_the_31_cells_in_one_pair(device):
    x, y, _ = ramps(38_000)
    assert len(x) * len(y) > 2**31 and cudtw.dtw(x, y, squared=True) == len(y) / 16


def test_more_than_2_to_the_31_cells_in_one_path(device):
    x, y, rows = ramps(38_000)
    assert_same(cudtw.dtw_path(x, y).path, np.stack([rows, np.arange(len(y))], axis=1))


def test_more_than_2_to_the_31_cells_in_one_gradient(device):
    x, y, rows = ramps(38_000)
    value, grad_x, grad_y = cudtw.soft_dtw_value_and_grad(x, y, 0.01)
    assert_close([value, *grad_x, *grad_y], [len(y) / 16, *-np.bincount(rows) / 2, *[0.5] * len(y)], 1e-6)


def test_more_than_65535_series_on_each_side(large_gpu):
    cupy, (few, picks) = large_gpu, few_repeated(0, MANY)
    X, columns = cupy.asarray(few[picks], "f4"), cupy.asarray(picks)

    def check(matrix, plain):
        rows = cupy.asarray(reference.all_pairs(plain, few, few), "f4")[:, columns]
        assert matrix.shape == (MANY, MANY)
        assert all(abs(matrix[first::7] - rows[first]).max() < 1e-5 for first in range(7))

    check(cudtw.cdist_dtw(X, X.copy()), reference.dtw)
    check(cudtw.signature_gram(X, rtol=1e-5 / 2), exact_signature.kernel)
    cupy.get_default_memory_pool().free_all_blocks()
    for other in (None, torch.from_dlpack(X)):  # one launch, of more than 2^32 pairs
        check(cupy.from_dlpack(ct.cdist_soft_dtw(torch.from_dlpack(X), other)), reference.soft_dtw)
    distances, indices = cudtw.DTWNeighborsClassifier().fit(X, picks).kneighbors(X)
    assert not distances.any() and (indices[:, 0] == columns).all()


@pytest.mark.parametrize("pairs", [1, 40_000])
def test_more_than_2_to_the_31_cells_in_one_tape(large_gpu, monkeypatch, pairs):
    x, y, rows = ramps(38_000 if pairs == 1 else 200)
    sweeps, submit = [], Gpu.submit
    monkeypatch.setattr(Gpu, "submit", lambda *given: sweeps.extend(sweeps_among(*given[2:])) or submit(*given))
    batches = (large_gpu.asarray(np.tile(z[:, None], (pairs, 1, 1))) for z in (x, y))
    _, grad_x, grad_y = cudtw.soft_dtw_value_and_grad(*batches, 0.01, memory_budget=2**35)
    assert sweeps[-1].strip_checkpoints == 0 and pairs * len(x) * len(y) > 2**31
    assert_close(grad_x[..., 0].get(), np.tile(-np.bincount(rows) / 2, (pairs, 1)), 1e-6)
    assert abs(grad_y - 0.5).max() < 1e-6


def test_more_than_2_to_the_31_cells_in_one_matrix(large_gpu):
    cupy, (x, y, rows) = large_gpu, ramps(38_000)
    costs = cupy.subtract(cupy.asarray(x)[:, None], cupy.asarray(y))
    value, grad, _ = cudtw.align_value_and_grad(cupy.square(costs, out=costs), 0.01, memory_budget=2**33)
    assert_close(value.get(), len(y) / 16, 1e-6)
    assert_close(grad[cupy.asarray(rows), cupy.arange(len(y))].get(), np.ones(len(y)), 1e-6)
    assert_close(grad.sum(axis=0).get(), np.ones(len(y)), 1e-6)


def test_more_than_2_to_the_31_cells_in_a_signatures_tape(large_gpu):
    line = large_gpu.linspace(0, 1, 12, dtype="f4")  # of 11 * 2^12 steps once it is refined
    value, grad_x, _ = cudtw.signature_kernel_value_and_grad(line.repeat(2), line, dyadic_order=12, memory_budget=2**35)
    assert_close([value.get(), grad_x[-1].get()], [2.279585302, 1.590636855], 1e-4)  # I0(2) and I1(2)


@pytest.mark.parametrize("side", [0, 1])
def test_the_greatest_length(large_gpu, side):
    long = large_gpu.zeros(MAX_LENGTH, "f4")
    long[-2:] = large_gpu.asarray([3, 5])
    assert cudtw.dtw(*(long, large_gpu.asarray([0, 1], "f4"))[:: 1 - 2 * side], squared=True) == 20


def job():
    return numbers([cudtw.soft_dtw_value_and_grad(X, Y), cudtw.cdist_dtw(X, Y, out=np.empty((COUNT, COUNT)))])


def test_the_next_call_works_after_the_host_ran_out_of_memory(monkeypatch):
    monkeypatch.setenv("CUDTW_DEVICE", "cpu")
    expected, long = job(), np.zeros((2, 2**21, 1))
    for too_much in (
        lambda: cudtw.soft_dtw_alignment(long[0, : 2**15], long[1, : 2**15]),  # the result
        lambda: cudtw.cdist_dtw(long.reshape(-1, 4)),
        lambda: cudtw.soft_dtw_value_and_grad(long, Y[:2, :, :1], memory_budget=2**40),  # the sweep's own
    ):
        with memory_cap(), pytest.raises(MemoryError):
            too_much()
        assert_same(job(), expected)


def test_the_next_call_works_after_the_gpu_ran_out_of_memory(cupy, cuda, monkeypatch):
    monkeypatch.setenv("CUDTW_DEVICE", "cuda")
    expected, long, costs = job(), np.zeros((1, 10**6, 1), "f4"), torch.tensor(GRIDS, device=cuda)
    of_costs, tensor = ct.align(costs, divide_by="n"), torch.tensor(long, device=cuda, requires_grad=True)
    for error, too_much in (
        (MemoryError, lambda: cudtw.soft_dtw_value_and_grad(long, long, memory_budget=2**50)),
        (MemoryError, lambda: cudtw.cdist_dtw(cupy.asarray(long[0]))),
        (torch.OutOfMemoryError, lambda: ct.soft_dtw(tensor, tensor, memory_budget=2**50)),
        (torch.OutOfMemoryError, lambda: ct.soft_dtw(tensor, tensor, divide_by="n", memory_budget=2**50)),
    ):
        with pytest.raises(error):
            too_much()
        assert_same(job(), expected)
        assert torch.equal(ct.align(costs, divide_by="n"), of_costs)


@contextmanager
def interrupting(calls):
    """Ctrl-C, as this thread enters a function of the package for the so-manieth time."""
    count = itertools.count()

    def hook(frame, event, _):
        if event == "call" and frame.f_globals.get("__name__", "").startswith("cudtw") and next(count) == calls:
            raise KeyboardInterrupt

    sys.setprofile(hook)
    try:
        yield
    finally:
        sys.setprofile(None)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # as a generator is closed
def test_the_next_call_works_after_ctrl_c_at_any_point(backend, small_blocks, monkeypatch):
    monkeypatch.setattr("cudtw._engine.cpu.engine.CpuEngine.block_entries", 4)
    monkeypatch.setattr("cudtw._engine.cuda.engine._BLOCK_ENTRIES", 4)
    expected, threads, stops = job(), threading.active_count(), 0
    for calls in np.unique(np.geomspace(1, 30_000, 100).astype(int)):
        forget_plans()
        try:
            with interrupting(calls):
                job()
        except KeyboardInterrupt:
            stops += 1
        assert_same(job(), expected)
    assert stops > 40 and threading.active_count() <= threads


LOOPS = 5 * np.sin(np.linspace(0, np.pi, 100))[:, None] * np.ones((2, 1, 1))  # which the spot check solves again
LONG_SWEEPS = {
    "spot check": partial(cudtw.signature_kernel, LOOPS, LOOPS, dyadic_order=12),
    "unchecked": partial(cudtw.signature_gram, LOOPS, dyadic_order=12, check_finite=False),
    "from_gram": partial(cudtw.signature_kernel_from_gram, LOOPS[0] * LOOPS[0].T, dyadic_order=12),
    "higher order": partial(cudtw.higher_order_signature_gram, LOOPS, dyadic_order=12),
    "scale search": partial(cudtw.SignatureGram(dyadic_order=12).fit, LOOPS),
    "gradient": partial(cudtw.signature_kernel_value_and_grad, LOOPS, LOOPS, dyadic_order=8),
    "dtw": partial(cudtw.dtw, *np.zeros((2, 2**20))),
}


@pytest.mark.parametrize("name", LONG_SWEEPS)
def test_a_long_sweep_is_followed_at_once_by_a_wait_that_heeds_ctrl_c(emulated, monkeypatch, name):
    """Any copy from the GPU that came first would block until the sweep was over."""
    skip_sweeps(emulated, monkeypatch)
    monkeypatch.setattr(emulated, "wait", partial(signal.default_int_handler, signal.SIGINT, None))
    with pytest.raises(KeyboardInterrupt):
        LONG_SWEEPS[name]()
    assert (
        isinstance(emulated.launches[-1][1], SweepArguments) and len({bytes(job.x) for _, job in emulated.sweeps}) == 1
    )


@pytest.mark.parametrize("torch_backend", ["emulated"], indirect=True)
def test_a_long_sweep_in_torch_is_not_waited_for(torch_backend, emulated, monkeypatch):
    skip_sweeps(emulated, monkeypatch)
    ct.signature_kernel(*[torch.tensor(LOOPS)] * 2, dyadic_order=12, add_time=True)
    assert emulated.sweeps and emulated.waits == 0


def test_a_long_sweep_of_an_unchecked_call_is_not_waited_for(cupy):
    x, stream = cupy.zeros(2**19), cupy.cuda.Stream(non_blocking=True)
    with stream:
        run = partial(cudtw.soft_dtw, x, x, check_finite=False)
        expected = run().get()  # compiles
        with held(cupy, stream):
            value = run()
    assert value.get() == expected


@pytest.mark.parametrize(
    ("function", "shape"),
    [(cudtw.cdist_dtw, (2**14, 2**11)), (partial(cudtw.signature_gram, dyadic_order=12), (2, 200))],
)
def test_the_next_call_works_after_ctrl_c_in_a_long_job(device, function, shape):
    expected, many = job(), np.zeros(shape)
    function(many[:40, :99] if len(many) > 2 else many[:, :2])  # compiles
    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 1)
    try:
        with pytest.raises(KeyboardInterrupt):
            function(many)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
    assert_same(job(), expected)
