"""Double backward, differentiable alignments, and the losses that are built on them."""

import numpy as np
import pytest

import cudtw

from .. import reference
from ..measures.alignment.test_sequences import ALIGNMENTS
from ..measures.alignment.test_steps import SLOPES
from ..support import COSTS, assert_close, padded, relative_error, walks, walks_for
from .test_soft_dtw import EVERYTHING, host, leaves

torch = pytest.importorskip("torch")
ct = pytest.importorskip("cudtw.torch")
SIZES = [(4, 5), (3, 3)]
BOUNDED = {"starts": [(0, slice(2), 1.5)], "ends": [(-1, -1), (-2, -1, 0.5)], "lengths": SIZES, "divide_by": "n"}


def randoms(*shapes):
    random = np.random.default_rng(0)
    return [random.uniform(0.2, 1.2, shape) for shape in shapes]


def check_twice(function, inputs):
    assert torch.autograd.gradcheck(function, inputs, fast_mode=True)
    assert torch.autograd.gradgradcheck(function, inputs, fast_mode=True)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.memcheck
@pytest.mark.parametrize("minimum", ["softmin", "sparsemin", "smoothmin"])
def test_align_in_everything(torch_backend, minimum):
    def aligned(function):
        return lambda costs, gamma, weights, penalties: function(
            costs, gamma, minimum=minimum, steps=SLOPES, step_weights=weights, step_penalties=penalties, **BOUNDED
        )

    inputs = leaves(torch_backend, *randoms((2, 4, 5), (), (2, 4, 5, 3) if minimum == "sparsemin" else 3, 3))
    check_twice(aligned(ct.align), inputs)
    if minimum == "softmin":
        assert torch.autograd.gradcheck(aligned(ct.expected_alignment), inputs, fast_mode=True)


@pytest.mark.parametrize("name", ALIGNMENTS)
def test_sequences_in_everything(torch_device, name):
    function, options, band = ALIGNMENTS[name]
    names = ["temperature", *(name for name in options if name.startswith("gap"))]

    def twin(scores, *parameters, suffix="_value_and_grad", **more):
        given = options | dict(zip(names, parameters, strict=True))
        return getattr(ct, function + suffix)(scores, lengths=SIZES, **given, **band, **more)

    def first_derivatives(*inputs):
        value, grad, by_name = twin(*inputs, wrt=names)
        return value, grad, *by_name.values()

    inputs = leaves(torch_device, *randoms((2, 4, 5)), 0.7, *map(options.get, names[1:]))
    check_twice(lambda *inputs: twin(*inputs, suffix=""), inputs)
    assert torch.autograd.gradcheck(first_derivatives, inputs, fast_mode=True)


@pytest.mark.memcheck
@pytest.mark.parametrize("name", ["any", "global"])
def test_hessian_products_across_strips(torch_backend, name):
    (function, options, _), (scores, along) = ALIGNMENTS[name], randoms((2, 50, 140), (2, 50, 140))
    twin = getattr(cudtw, f"{function}_value_and_grad")
    ahead, behind = (twin(scores + h * along, device="cpu", **options).grad for h in (1e-5, -1e-5))
    scores, along = leaves(torch_backend, scores, along)
    matches = getattr(ct, f"{function}_value_and_grad")(scores, **options).grad
    assert_close(host(torch.autograd.grad(matches, scores, along)[0]), (ahead - behind) / 2e-5, 1e-7)


@pytest.mark.parametrize("cost", COSTS)
def test_series_with_each_cost(torch_device, cost):
    X, Y = walks_for(cost, 0, [4, 3], 2), walks_for(cost, 1, [5, 2], 2)
    options = {"cost": cost, "x_lengths": [4, 3], "y_lengths": [5, 2]}
    inputs = leaves(torch_device, padded(X, 9), padded(Y, 9))
    check_twice(lambda x, y: ct.soft_dtw(x, y, 0.5, **options), inputs)


def test_series_in_everything(torch_device):
    def both(x, y, gamma, penalty, weights):
        soft = ct.soft_dtw(x, y, gamma, warp_penalty=penalty, x_lengths=[4, 2], **EVERYTHING | {"cost": "sqeuclidean"})
        return soft, ct.align_series(x, y, gamma, minimum="sparsemin", step_weights=weights, y_lengths=[3, 5])

    inputs = leaves(torch_device, *randoms((2, 4, 2), (2, 5, 2), (), (), (2, 4, 5, 3)))
    check_twice(both, inputs)
    assert torch.autograd.gradcheck(ct.align_series_alignment, inputs[:3], fast_mode=True)


def test_checkpointed_alignments_and_gradients(torch_device):
    from torch.utils.checkpoint import checkpoint

    def loss(x):
        matches = ct.smith_waterman_value_and_grad(x, gap=-0.8).grad
        return (ct.expected_alignment(x).alignment * matches).sum()

    (x,) = leaves(torch_device, *randoms((2, 4, 5)))
    plain, recomputed = (
        torch.autograd.grad(each, x)[0] for each in (loss(x), checkpoint(loss, x, use_reentrant=False))
    )
    assert plain.any() and torch.equal(plain, recomputed)


def test_a_temperature_of_0_in_a_tensor_is_the_classic_algorithm(torch_device):
    scores, zero = leaves(torch_device, np.stack([-randoms((4, 5))[0], randoms((4, 5))[0]]), 0.0)
    for function in (ct.smith_waterman_value_and_grad, ct.needleman_wunsch_value_and_grad):
        as_tensor, as_number = (function(scores, gap=-0.8, temperature=each) for each in (zero, 0))
        for part, right in zip(as_tensor[:2], as_number[:2], strict=True):
            assert_close(host(part), host(right))
    assert ct.smith_waterman(scores, gap=-0.8, temperature=zero)[0] == 0


@pytest.mark.parametrize("function", [ct.expected_alignment, ct.smith_waterman_value_and_grad])
def test_alignments_of_meta_tensors_and_in_one_graph(function):
    x = torch.linspace(0, 1, 24, dtype=torch.float64).reshape(2, 3, 4).requires_grad_()
    assert [each.shape for each in function(x.to("meta"))[:2]] == [each.shape for each in function(x)[:2]]

    def loss(x):
        return sum(each.square().sum() for each in function(x)[:2])

    compiled = torch.compile(loss, fullgraph=True, backend="aot_eager")
    assert_close(*(host(torch.autograd.grad(each(x), x)[0]) for each in (compiled, loss)))


def test_a_known_hessian(torch_backend):
    x, y = leaves(torch_backend, [[[1.0], [3], [0], [2]]], [[[0.0], [1], [2], [3], [1]]])

    def loss(x):
        return ct.soft_dtw(x, y.detach()).sum()

    row, first = [3.92454, -0.86529, 0.03079, 0.06152], torch.eye(4).to(x)[0].view_as(x)
    assert_close(host(torch.autograd.functional.hessian(loss, x)).reshape(4, 4)[0], row, 1e-5)
    assert_close(host(torch.autograd.functional.hvp(loss, x, first)[1]).ravel(), row, 1e-5)


def test_padding_and_invalid_pairs_stay_apart(torch_device):
    X, Y = walks(0, [6, 4, 5], 2), walks(1, [5, 5, 5], 2)
    X[2][1] = np.nan
    x, y, alone = leaves(torch_device, padded(X), padded(Y), X[1][None])

    def penalty(values, x):
        return torch.autograd.grad(torch.autograd.grad(values, x, create_graph=True)[0].square().sum(), x)[0]

    values = ct.soft_dtw(x, y, x_lengths=[6, 4, 5])
    whole = host(penalty(values.nansum(), x))
    assert_close(whole[1], np.pad(host(penalty(ct.soft_dtw(alone, y[1:2]).sum(), alone))[0], [(0, 2), (0, 0)]))
    assert not whole[2].any() and penalty(values.sum(), x)[2].isnan().any()


@pytest.mark.parametrize(
    "loss", [lambda x: ct.expected_alignment(x).alignment[0, 1, 2], lambda x: ct.sharp_dtw(x, 2 * x)]
)
def test_a_derivative_too_many_raises(loss):
    (x,) = leaves("cpu", *randoms((1, 4, 2)))
    x = x.repeat(1, 1, 2)
    (grad,) = torch.autograd.grad(loss(x).sum(), x, create_graph=True)
    with pytest.raises(RuntimeError, match="no second derivatives"):
        (grad.square().sum() + x.sum()).backward()


def test_a_third_derivative_raises():
    (costs,) = leaves("cpu", *randoms((4, 5)))
    total = ct.align(costs)
    for _ in range(2):
        total = torch.autograd.grad(total, costs, create_graph=True)[0].square().sum()
    with pytest.raises(RuntimeError, match="no second derivatives"):
        total.backward()


@pytest.mark.memcheck
@pytest.mark.parametrize("channels", [2, 19])
def test_sharp_and_dilate_are_sums_under_the_alignment(torch_backend, channels):
    X, Y, band = walks(0, [90, 30], channels), walks(1, [80, 45], channels), {"sakoe_chiba_radius": 6}
    inputs, lengths = (
        leaves(torch_backend, padded(X, 0), padded(Y, 0), 0.2),
        {"x_lengths": [90, 30], "y_lengths": [80, 45]},
    )

    def both(x, y, gamma):
        temporal = ct.dilate_loss(x, y, gamma=gamma, **lengths, **band).temporal
        return ct.sharp_dtw(x, y, gamma, **lengths, **band), temporal

    sums = []
    for x, y in zip(X, Y, strict=True):
        visits = reference.soft_dtw_alignment(x, y, 0.2, **band)[0]
        skew = (np.subtract(*np.indices(visits.shape)) / len(x)) ** 2
        sums.append([np.vdot(visits, reference.squared_distances(x, y)), np.vdot(visits, skew)])
    sharp, temporal = map(host, both(*inputs))
    assert_close([*sharp, temporal], [sums[0][0], sums[1][0], (sums[0][1] + sums[1][1]) / 2])
    along = [torch.randn_like(tensor) for tensor in inputs]
    ahead, behind = (both(*(a + h * b for a, b in zip(inputs, along, strict=True))) for h in (1e-6, -1e-6))
    for value, high, low in zip(both(*inputs), ahead, behind, strict=True):
        slope = sum((a * b).sum() for a, b in zip(torch.autograd.grad(value.sum(), inputs), along, strict=True))
        assert_close(host(slope), host(high - low).sum() / 2e-6, 1e-6)


def test_sharp_dtw_at_its_limits_and_in_float32(device):
    x, y = walks(0, [700, 600], 2, np.float32)
    single, double = (cudtw.sharp_dtw_value_and_grad(x, y, 0.1, dtype=dtype) for dtype in ("f4", "f8"))
    assert max(relative_error(*parts) for parts in zip(single, double, strict=True)) < 1e-5
    assert_close(cudtw.sharp_dtw(x, y, 0, dtype="f8"), reference.dtw(x, y) ** 2)
    assert_close(cudtw.sharp_dtw(x, y, np.inf, dtype="f8"), cudtw.sharp_dtw(x, y, 1e12, dtype="f8"))


def test_the_module(torch_device):
    x, y, weights = leaves(torch_device, *randoms((2, 4, 2), (2, 5, 2), (2, 4, 5, 3)))
    options = {"steps": np.array(SLOPES), "minimum": "sparsemin", "step_weights": [1, 2, 2], "ends": BOUNDED["ends"]}
    penalties = torch.nn.Parameter(torch.tensor([0.0, 0.5, 0.25]))
    loss = ct.Align(torch.tensor(0.5), reduction="sum", step_penalties=penalties, **options).to(torch_device)
    options |= {"gamma": 0.5, "step_penalties": [0, 0.5, 0.25]}
    assert list(loss.state_dict()) == ["step_penalties", "gamma"]
    assert_close(
        host(loss(x, y, y_lengths=[5, 3])), cudtw.align_series(host(x), host(y), y_lengths=[5, 3], **options).sum()
    )
    value = loss(costs := x @ y.mT, lengths=SIZES, step_weights=weights)
    options |= {"step_weights": host(weights), "lengths": SIZES, "wrt": ["step_penalties"]}
    expected = cudtw.align_value_and_grad(host(costs), **options)
    assert_close(host(value), expected.value.sum())
    in_penalties = host(torch.autograd.grad(value, loss.step_penalties)[0])
    assert_close(in_penalties, expected.parameter_grads["step_penalties"].sum(axis=0), 1e-6)
    held = ct.Align(step_weights=host(weights)).to(torch_device)
    assert torch.equal(held(costs), ct.align(costs, step_weights=weights.detach()).mean())
    with pytest.raises(ValueError, match="steps has"):
        ct.Align(steps=[(0, 0)])
    with pytest.raises(ValueError, match="A cost matrix takes lengths"):
        loss(costs, x_lengths=[4, 3])
