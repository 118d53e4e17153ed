"""torch.func's transforms give what loops over autograd give."""

import numpy as np
import pytest

from ..support import assert_close
from .test_soft_dtw import host

torch = pytest.importorskip("torch")
ct = pytest.importorskip("cudtw.torch")
func = torch.func


def ctc(x, y, gamma, lengths):
    labels = (y[:, :2, 0] > 0).long() * 0 + 1
    return ct.ctc_loss((x * gamma).log_softmax(2).transpose(0, 1), labels, lengths, lengths * 0 + 1, reduction="none")


LOSSES = {
    "plain": lambda x, y, gamma, lengths: ct.soft_dtw(x, y),
    "options": lambda x, y, gamma, lengths: ct.soft_dtw(x, y, gamma, divergence=True, divide_by="n", x_lengths=lengths),
    "all pairs": lambda x, y, gamma, lengths: ct.cdist_soft_dtw(x, y, x_lengths=lengths),
    "square": lambda x, y, gamma, lengths: ct.cdist_soft_dtw(x, None, gamma),
    "steps": lambda x, y, gamma, lengths: ct.align_series(x, y, gamma, x_lengths=lengths),
    "alignment": lambda x, y, gamma, lengths: ct.expected_alignment(x @ y.mT, gamma).alignment[:, 1],
    "matches": lambda x, y, gamma, lengths: ct.smith_waterman_value_and_grad(x @ y.mT, gap=-gamma).grad[:, 1],
    "signature": lambda x, y, gamma, lengths: ct.signature_gram(x / 4, y / 4, x_lengths=lengths),
    "mmd": lambda x, y, gamma, lengths: ct.signature_mmd2(x / 4, y / 4, dyadic_order=0),
    "ctc": ctc,
}
each_loss = pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)


def stacks(device):
    """Three of each argument."""
    random = np.random.default_rng(0)
    arrays = random.normal(size=(3, 2, 5, 2)), random.normal(size=(3, 2, 4, 2)), random.uniform(0.5, 1, 3)
    return [torch.tensor(each, device=device) for each in (*arrays, [[5, 3], [2, 5], [4, 4]])]


def by_autograd(loss, x, y, gamma, lengths):
    return torch.autograd.functional.jacobian(lambda *own: loss(*own, lengths), (x, y, gamma))


def assert_all_close(actual, expected):
    for part, right in zip(actual, expected, strict=True):
        assert_close(host(part), host(right))


@each_loss
def test_grad_vjp_and_jacrev(torch_backend, loss):
    arguments = [each[0] for each in stacks(torch_backend)]
    jacobians, value = by_autograd(loss, *arguments), loss(*arguments)
    assert_all_close(func.jacrev(loss, (0, 1, 2))(*arguments), jacobians)
    assert_all_close([func.jacrev(loss, side)(*arguments) for side in (0, 1)], jacobians[:2])
    weights = torch.arange(1.0, value.numel() + 1, dtype=value.dtype, device=torch_backend).reshape(value.shape)
    expected = [torch.tensordot(weights, each, value.ndim) for each in jacobians]
    assert_all_close(func.grad(lambda *own: (loss(*own) * weights).sum(), (0, 1, 2))(*arguments), expected)
    assert_all_close(func.vjp(lambda *own: loss(*own, arguments[3]), *arguments[:3])[1](weights), expected)


@each_loss
@pytest.mark.parametrize("axes", [(0, None, None, 0), (None, 2, None, None), (1, 0, 0, None)], ids=str)
def test_vmap_and_gradients_for_each_sample(torch_backend, loss, axes):
    stacked = stacks(torch_backend)
    arguments = [each[0] if axis is None else each.movedim(0, axis) for each, axis in zip(stacked, axes, strict=True)]
    elements = [[each[0 if axis is None else at] for each, axis in zip(stacked, axes, strict=True)] for at in range(3)]
    for function in (loss, *(func.grad(lambda *own: loss(*own).square().sum(), side) for side in (0, 1))):
        expected = torch.stack([function(*each) for each in elements])
        assert_close(host(func.vmap(function, axes)(*arguments)), host(expected))


@pytest.mark.parametrize("torch_backend", ["emulated"], indirect=True)
@pytest.mark.parametrize("name", ["plain", "all pairs", "ctc"])
def test_a_map_is_one_batch(torch_backend, emulated, name):
    x, y, gamma, lengths = stacks("cpu")
    gradient = func.grad(lambda *own: LOSSES[name](*own).sum())
    gradient(x[0], y[0], gamma[0], lengths[0])
    once = [job.pair_count for _, job in emulated.sweeps]
    emulated.launches.clear()
    func.vmap(gradient, (0, None, None, 0))(x, y[0], gamma[0], lengths)
    assert {job.pair_count for _, job in emulated.sweeps} == {3 * count for count in once}


@each_loss
def test_nested_maps(torch_device, loss):
    x, y, gamma, lengths = stacks(torch_device)
    inner = func.vmap(lambda a, b: loss(a, b, gamma[0], lengths[0]), (None, 0))
    expected = torch.stack([torch.stack([loss(a, b, gamma[0], lengths[0]) for b in y]) for a in x])
    assert_close(host(func.vmap(inner, (0, None))(x, y)), host(expected))


@pytest.mark.parametrize("name", ["plain", "options", "all pairs", "alignment", "signature"])
def test_a_map_over_nothing(torch_device, name):
    stacked, mapped = stacks(torch_device), func.vmap(LOSSES[name])
    assert mapped(*(each[:0] for each in stacked)).shape == mapped(*stacked)[:0].shape


def test_a_hessian(torch_backend):
    x, y, gamma, lengths = (each[0] for each in stacks(torch_backend))

    def total(x):
        return LOSSES["options"](x, y, gamma, lengths).sum()

    assert_close(host(func.jacrev(func.grad(total))(x)), host(torch.autograd.functional.hessian(total, x)))


def test_a_compiled_map():
    x, y, *_ = stacks("cpu")
    mapped = func.vmap(ct.soft_dtw)
    assert torch.equal(torch.compile(mapped, fullgraph=True, backend="aot_eager")(x, y), mapped(x, y))


def test_forward_mode_is_refused():
    x, y, *_ = (each[0] for each in stacks("cpu"))
    with pytest.raises(NotImplementedError, match="forward-mode"):
        func.jvp(lambda x: ct.soft_dtw(x, y), (x,), (x,))
