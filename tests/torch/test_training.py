"""The torch losses among the rest of a training loop."""

import gc
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ..streams import held
from ..support import assert_close, walks
from .test_soft_dtw import EVERYTHING, host, leaves

torch = pytest.importorskip("torch")
ct = pytest.importorskip("cudtw.torch")
TorchDispatchMode = pytest.importorskip("torch.utils._python_dispatch").TorchDispatchMode


def paired(x, y, gamma, lengths):
    plain = ct.SoftDTW(0.5)(x, y) + ct.soft_dtw(y, x, y_lengths=lengths).sum()
    return plain + ct.soft_dtw(x, y, gamma, warp_penalty=gamma, x_lengths=lengths, **EVERYTHING).sum()


def all_pairs(x, y, gamma, lengths):
    square = ct.cdist_soft_dtw(x, cost="cosine")
    return square.sum() + ct.cdist_soft_dtw(x, y[1:], gamma, x_lengths=lengths, **EVERYTHING).square().sum()


def matrices(x, y, gamma, lengths):
    scores, sizes = x @ y.mT, torch.stack([lengths, lengths], dim=1)
    total = ct.align(scores, gamma, lengths=sizes) + ct.affine_alignment(scores, gap_open=-gamma, gap_extend=-0.5)
    return total.sum() + ALIGN(x, y, lengths)


def derived(x, y, gamma, lengths):
    labels = torch.ones_like(lengths)
    spelt = ct.ctc_loss(x.log_softmax(2).transpose(0, 1), labels[:, None], lengths, labels, zero_infinity=True)
    return spelt + ct.dilate_loss(x, y, 0.3, gamma).value + ct.sharp_dtw(x, y, x_lengths=lengths).sum()


def raw_signatures(x, y, scale, lengths):
    x, y = x / 2, y / 2
    total = ct.signature_kernel(x, y, dyadic_order=(1, 0)).sum() + ct.signature_kernel_from_gram(x @ y.mT).sum()
    score = ct.signature_score(y, x, y_lengths=lengths, static_kernel="rbf", rbf_scale=scale)
    return total + score.sum() + MMD(x, y, lengths)


def normalised_signatures(x, y, scale, lengths, **scheme):
    kernel = {"static_kernel": "rbf", "rbf_scale": scale, "normalize": True, "lead_lag": True, "add_time": True}
    return ct.signature_mmd2(x / 2, y / 2, x_lengths=lengths, **kernel, **scheme)


def normalised_on_a_grid(*inputs):
    return normalised_signatures(*inputs, dyadic_order=0)


def normalised_in_float32(x, y, scale, lengths):
    """Of all losses, this makes the most launches: float32 has one rung more."""
    return normalised_signatures(x.float(), y.float(), scale, lengths)


def normalised_and_compiled(*inputs):
    return torch.compile(normalised_in_float32, fullgraph=True, backend="aot_eager")(*inputs)


def signatures(*inputs):
    return raw_signatures(*inputs) + normalised_signatures(*inputs) + normalised_on_a_grid(*inputs)


ALIGN = ct.Align(steps=[(1, 0), (1, 1), (0, 2)], step_weights=[1, 2, 1.5], minimum="sparsemin")
MMD = ct.SignatureMMD(basepoint=True)
NORMALISED = normalised_signatures, normalised_on_a_grid, normalised_in_float32, normalised_and_compiled
LOSSES = pytest.mark.parametrize("loss", [paired, all_pairs, matrices, derived, signatures])


def inputs_on(device, seed=0, length=9, channels=3, dtype=torch.float64):
    x, y, lengths = (
        walks(seed, [length] * 3, channels),
        walks(seed + 1, [length + 1] * 3, channels),
        [length, 2 + seed, 5],
    )
    return *leaves(device, x, y, 0.4 + seed / 10, dtype=dtype), torch.tensor(lengths, device=device)


def step(loss, inputs):
    value = loss(*inputs)
    return value, *torch.autograd.grad(value, inputs[:3])


def assert_equal_steps(actual, expected, tolerance=0):
    for part, right in zip(actual, expected, strict=True):
        assert_close(host(part), host(right), tolerance)


@LOSSES
def test_opcheck(torch_device, loss):
    """Of every call of an operator in a step."""
    calls = []

    class Recording(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, arguments, options=None):
            if operator.name().startswith("cudtw::apply"):
                calls.append((operator, [each.detach() if torch.is_tensor(each) else each for each in arguments]))
            return operator(*arguments, **options or {})

    with Recording():
        step(loss, inputs_on(torch_device))
    assert calls
    for operator, arguments in calls:
        arguments[3] = arguments[3].clone().requires_grad_("vjp" not in arguments[0])
        assert set(torch.library.opcheck(operator, tuple(arguments)).values()) == {"SUCCESS"}


@pytest.mark.parametrize("torch_backend", ["emulated"], indirect=True)
@pytest.mark.parametrize("is_compiled", [False, True])
def test_a_backward_pass_does_not_choose_the_rungs_again(torch_backend, emulated, is_compiled):
    loss = normalised_and_compiled if is_compiled else normalised_in_float32
    value = loss(*inputs_on("cpu", length=5))
    assert any(name.startswith("judge_pairs") for name, _ in emulated.launches)
    emulated.launches.clear()
    value.backward()
    assert emulated.launches and not any(name.startswith("judge_pairs") for name, _ in emulated.launches)


@LOSSES
def test_compile_to_one_graph(torch_device, loss, pytestconfig):
    is_quick = torch_device == "cpu" and not pytestconfig.getoption("--thorough")  # Inductor's C++ takes minutes
    compiled = torch.compile(loss, fullgraph=True, backend="aot_eager" if is_quick else "inductor")
    for seed, length in enumerate((9, 12, 20)):
        inputs = inputs_on(torch_device, seed, length)
        assert_equal_steps(step(compiled, inputs), step(loss, inputs), 1e-9)
    with torch.no_grad():
        assert_close(host(compiled(*inputs)), host(loss(*inputs)))


def test_compile_with_numbers_that_change():
    def loss(x, y, gamma, radius):
        return ct.soft_dtw(x, y, gamma, sakoe_chiba_radius=radius, x_lengths=[9, 3, 4])

    compiled, (x, y, _, _) = torch.compile(loss, fullgraph=True, backend="aot_eager"), inputs_on("cpu")
    for numbers in ((1.0, 1), (0.5, 2), (0.25, 3), (1, None), (2, None)):
        assert torch.equal(compiled(x, y, *numbers), loss(x, y, *numbers))


def test_compile_alignments_with_symbolic_numbers():
    def loss(x, number, slack):
        options = {"step_weights": [1, number, 2], "step_penalties": [number, 0, 0], "ends": [(-1, -slack, number)]}
        return ct.align(x, **options) + ct.affine_alignment(x, gap_open=-number, gap_extend=-0.5)

    compiled, x = torch.compile(loss, fullgraph=True, backend="aot_eager", dynamic=True), inputs_on("cpu")[0]
    for numbers in ((0.5, 2), (0.25, 3)):
        assert torch.equal(compiled(x, *numbers), loss(x, *numbers))


@pytest.mark.parametrize("loss", [lambda x, y, *_: ct.soft_dtw(x, y).sum(), all_pairs, matrices])
def test_a_compiled_second_derivative_raises(loss):
    x, y, gamma, lengths = inputs_on("cpu")
    value = torch.compile(loss, fullgraph=True, backend="aot_eager")(x, y, gamma, lengths)
    with pytest.raises(RuntimeError, match=r"double backward|create_graph|no second derivatives"):
        (torch.autograd.grad(value, x, create_graph=True)[0].sum() + x.sum()).backward()


@LOSSES
@pytest.mark.parametrize("reentrant", [False, True])
def test_activation_checkpointing(torch_device, loss, reentrant):
    from torch.utils.checkpoint import checkpoint

    inputs = inputs_on(torch_device)
    value = checkpoint(loss, *inputs, use_reentrant=reentrant)
    value.backward()
    assert_equal_steps((value, *(leaf.grad for leaf in inputs[:3])), step(loss, inputs), 1e-12)


@pytest.mark.parametrize("half", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("function", [ct.soft_dtw, ct.cdist_soft_dtw])
def test_autocast_leaves_the_loss_in_float32(torch_device, function, half):
    x, y, _, _ = inputs_on(torch_device, dtype=torch.float32)
    with torch.autocast(torch_device, half):
        prediction = x @ torch.eye(3, device=torch_device)
        value = function(prediction, y)
    assert prediction.dtype == half and value.dtype == torch.float32
    exact = prediction.detach().float().requires_grad_()
    expected = function(exact, y)
    (value.sum() + expected.sum()).backward()
    assert torch.equal(value, expected) and torch.equal(x.grad, exact.grad.to(half).float())


@pytest.mark.parametrize("function", [ct.soft_dtw, ct.cdist_soft_dtw])
def test_strided_inputs_and_upstream_gradients(torch_device, function):
    x, y, _, lengths = inputs_on(torch_device)
    views = x.permute(2, 1, 0), y[:1, ::2].expand(3, -1, -1), lengths.repeat_interleave(2)[::2]
    results = []
    for arrange in (lambda view: view, torch.Tensor.contiguous):
        first, second, lengths = map(arrange, views)
        value = function(first, second, x_lengths=lengths)
        upstream = arrange(x.detach()[:, 0, 0].expand(value.shape))
        results.append((value, *torch.autograd.grad(value, (x, y), upstream, retain_graph=True)))
    assert_equal_steps(*results)


@pytest.mark.parametrize("function", [ct.soft_dtw, ct.cdist_soft_dtw])
def test_a_result_can_be_changed_in_place_and_gone_back_over_twice(torch_device, function):
    x, y, _, _ = inputs_on(torch_device)
    (expected,) = torch.autograd.grad(function(x, y).sum(), x)
    total = function(x, y).mul_(2).sum()
    total.backward(retain_graph=True)
    total.backward()
    assert_close(host(x.grad), host(4 * expected))


@pytest.mark.parametrize("torch_backend", ["emulated"], indirect=True)
@pytest.mark.parametrize("options", [{}, {"free_tail": True}], ids=str)
def test_without_grad_there_is_no_tape_and_inputs_are_not_copied(torch_backend, emulated, options):
    x, y, _, _ = inputs_on("cpu")
    for context in (torch.no_grad, torch.inference_mode, torch.enable_grad):
        with context():
            ct.soft_dtw(x, y, **options)
        _, arguments = emulated.sweeps[-1]
        assert (arguments.x.points, arguments.y.points) == (x.data_ptr(), y.data_ptr())
        assert (arguments.tape is not None) == (context is torch.enable_grad)


def test_tracers_and_transforms_see_the_loss():
    from torch.fx.experimental.proxy_tensor import make_fx

    (x, y), (other, _) = ([tensor.detach() for tensor in inputs_on("cpu", seed)[:2]] for seed in (0, 1))
    assert torch.equal(make_fx(lambda x, y: ct.soft_dtw(x, y))(x, y)(other, y), ct.soft_dtw(other, y))
    assert torch.equal(torch.jit.trace(lambda x, y: ct.soft_dtw(x, y), (x, y))(other, y), ct.soft_dtw(other, y))
    assert ct.soft_dtw(x.to("meta"), y.to("meta")).shape == (3,)


@pytest.mark.parametrize("module", [ct.SoftDTW(), ct.SignatureMMD(normalize=True)], ids=["paired", "all pairs"])
def test_gradients_that_the_call_could_not_foresee(module):
    x, y, _, _ = inputs_on("cpu")
    (expected,) = torch.autograd.grad(module(x, y), x)
    exported = torch.export.export(module, (x.detach(), y.detach())).module()
    for value in (exported(x, y), torch.vmap(lambda each: module(each, y))(x[None])):
        assert torch.equal(torch.autograd.grad(value.sum(), x)[0], expected)


def test_a_module_made_with_numpy_numbers_compiles():
    module, (x, y, _, _) = (
        ct.SoftDTW(np.float32(0.5), sakoe_chiba_radius=np.int64(2), divergence=np.True_),
        inputs_on("cpu"),
    )
    assert torch.equal(torch.compile(module, fullgraph=True, backend="aot_eager")(x, y), module(x, y))


@pytest.mark.parametrize("torch_backend", ["emulated"], indirect=True)
@pytest.mark.parametrize("function", [ct.soft_dtw, ct.cdist_soft_dtw])
@pytest.mark.parametrize("options", [{"divide_by": "n"}, {"divergence": True}], ids=str)
def test_every_sweep_of_a_step_keeps_to_the_budget(torch_backend, emulated, function, options):
    x, y, _, _ = inputs_on("cpu", 0, 400, 19, torch.float32)
    function(x, y.detach(), memory_budget=1_200_000, **options).sum().backward()
    function(x.detach(), y.detach(), memory_budget=1_200_000, **options)
    assert 0 < emulated.peak_workspace <= 1_200_000


class Forecaster(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layer, self.loss = torch.nn.Linear(3, 3), ct.SoftDTW(torch.nn.Parameter(torch.tensor(0.5)))

    def forward(self, x, y):
        return self.loss(self.layer(x), y)


def gradients_of(model, x, y):
    model(x.detach(), y.detach()).backward()
    return np.concatenate([host(parameter.grad).ravel() for parameter in model.parameters()])


def one_rank(rank, device, folder):
    torch.distributed.init_process_group("gloo", f"file://{folder}/store", world_size=2, rank=rank)
    model = torch.nn.parallel.DistributedDataParallel(Forecaster().double().to(device))
    np.save(folder / f"{rank}.npy", gradients_of(model, *inputs_on(device, rank)[:2]))
    # If the model outlives the group, torch joins Gloo's threads while it holds the GIL that they may be waiting for.
    del model
    gc.collect()
    torch.distributed.destroy_process_group()


def test_distributed_data_parallel(torch_device, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", next(name for _, name in socket.if_nameindex() if name.startswith("lo")))
    each = [gradients_of(Forecaster().double().to(torch_device), *inputs_on(torch_device, rank)[:2]) for rank in (0, 1)]
    torch.multiprocessing.spawn(one_rank, (torch_device, tmp_path), nprocs=2)
    for rank in (0, 1):
        assert_close(np.load(tmp_path / f"{rank}.npy"), np.mean(each, axis=0))


SIZES = pytest.mark.parametrize(("length", "channels"), [(9, 3), (400, 3), (200, 40)])


@pytest.mark.parametrize("loss", [paired, all_pairs, matrices, derived, raw_signatures, *NORMALISED])
@SIZES
def test_the_loss_joins_torchs_stream_and_does_not_wait(cuda, cupy, loss, length, channels):
    """Each way has a late input, which is still zero for work on any other stream."""
    inputs = inputs_on(cuda, 0, length, channels)
    expected, late = step(loss, inputs), torch.zeros_like(inputs[0])
    one, late_one = torch.ones_like(expected[0]), torch.zeros_like(expected[0])
    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        others = [tensor.detach().requires_grad_(tensor.requires_grad) for tensor in inputs[1:]]
        step(loss, (late.clone().requires_grad_(), *others))  # fills this stream's memory pool
        with held(cupy, same_stream := cupy.cuda.Stream.from_external(stream)):
            value = loss(late.copy_(inputs[0].detach()).requires_grad_(), *others)
        with held(cupy, same_stream):
            gradients = torch.autograd.grad(value, (late, *others[:2]), late_one.copy_(one))
    assert_equal_steps((value, *gradients), expected)


@LOSSES
@SIZES
def test_cuda_graphs(cuda, loss, length, channels):
    static, graph = inputs_on(cuda, 0, length, channels), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        step(loss, static)
    with torch.cuda.graph(graph):
        result = step(loss, static)
    for seed in (1, 2):
        inputs = inputs_on(cuda, seed, length, channels)
        for captured, new in zip(static, inputs, strict=True):
            captured.detach().copy_(new.detach())
        graph.replay()
        assert_equal_steps(result, step(loss, inputs))


def test_threads_that_have_not_used_the_gpu_yet(cuda):
    x, y, _, _ = inputs_on(cuda, 0, 300)
    expected = ct.soft_dtw(x, y), ct.soft_dtw(x, y, divergence=True)
    for divergence in (False, True):
        with ThreadPoolExecutor(1) as pool:
            assert torch.equal(pool.submit(ct.soft_dtw, x, y, divergence=divergence).result(), expected[divergence])


def test_compile_to_cuda_graphs(cuda):
    compiled = torch.compile(paired, fullgraph=True, mode="reduce-overhead")
    for seed in range(4):
        inputs = inputs_on(cuda, seed, 300)
        torch.compiler.cudagraph_mark_step_begin()
        assert_equal_steps(step(compiled, inputs), step(paired, inputs), 1e-9)


def with_the_host(x, y, gamma, lengths):
    on_host, labels = [300, 40, 299], torch.ones_like(lengths)[:, None]
    spelt = ct.ctc_loss(x.log_softmax(2).transpose(0, 1), labels, torch.tensor(on_host), [1, 1, 1])
    listed = ct.align_series(x, y, ends=[(-1, slice(-9, None))])
    return spelt + ct.soft_dtw(x * 2, y, gamma, x_lengths=on_host).sum() + listed.sum()


@pytest.mark.parametrize("lengths_on", ["cpu", "cuda"])
def test_compile_to_cuda_graphs_around_what_needs_the_host(cuda, lengths_on):
    def loss(x, y, gamma, lengths):
        return with_the_host(x, y, gamma, lengths.to(cuda)) + ct.soft_dtw(x, y, x_lengths=lengths).sum()

    compiled = torch.compile(loss, fullgraph=True, mode="reduce-overhead")
    for seed in range(4):
        *inputs, lengths = inputs_on(cuda, seed, 300)
        inputs.append(lengths.to(lengths_on))
        torch.compiler.cudagraph_mark_step_begin()
        assert_equal_steps(step(compiled, inputs), step(loss, inputs), 1e-9)


@pytest.mark.parametrize("loss", [paired, with_the_host])
def test_cupys_own_stream_stays(cuda, cupy, loss):
    (stream := cupy.cuda.Stream(non_blocking=True)).use()
    try:
        step(loss, inputs_on(cuda, 0, 300))
        assert cupy.cuda.get_current_stream() is stream
    finally:
        cupy.cuda.Stream.null.use()


@LOSSES
def test_all_memory_is_torchs_and_is_given_back(cuda, cupy, loss):
    inputs, pool = inputs_on(cuda, 0, 500), cupy.cuda.MemoryPool()
    step(loss, inputs)
    before, in_cupy = torch.cuda.memory_allocated(), cupy.get_default_memory_pool().total_bytes()
    torch.cuda.reset_peak_memory_stats()
    with cupy.cuda.using_allocator(pool.malloc):
        for _ in range(10):
            step(loss, inputs)
    assert pool.total_bytes() == 0 and cupy.get_default_memory_pool().total_bytes() == in_cupy
    assert torch.cuda.max_memory_allocated() > before + 500 * 500 * 16
    # Autograd's thread may still hold the last step's gradients.
    assert torch.cuda.memory_allocated() - before < 3 * inputs[0].nbytes


@pytest.mark.memcheck
def test_bad_numbers_on_the_gpu_give_nan(cuda):
    x, y, gamma, _ = inputs_on(cuda)
    for lengths in ([0, 9, 10], [-1, 1, 2**40]):
        for options in ({}, EVERYTHING):
            values = ct.soft_dtw(x, y, x_lengths=torch.tensor(lengths, device=cuda), **options)
            assert values.isnan().tolist() == [True, False, True]
    sizes = torch.tensor([[9, 0], [9, 3], [9, 4]], device=cuda)
    assert ct.align(x, lengths=sizes).isnan().tolist() == [True, False, True]
    for single in (x, x.detach().float()):
        for options in ({"gamma": -gamma}, {"gamma": gamma / 0}, {"gamma": 0, "warp_penalty": gamma * np.nan}):
            assert ct.soft_dtw(single, y.float().detach(), **options).isnan().all()
