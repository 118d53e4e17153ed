"""The kind of each hard input, in every function of cudtw.torch."""

import inspect
import re

import numpy as np
import pytest

import cudtw

from ..catalogue import each
from ..support import assert_close, assert_same
from .test_hard_kinds import BAD_OPTIONS, GRIDS, X, Y

torch = pytest.importorskip("torch")
ct = pytest.importorskip("cudtw.torch")
ALL_PAIRS = ("cdist_soft_dtw", "signature_gram", "signature_mmd2", "signature_score")
GAPS = {"gap": -0.5, "gap_open": -1.0, "gap_extend": -0.5}


class Loss:
    def __init__(self, name):
        self.name, self.function = name, getattr(ct, name)
        self.options = inspect.signature(self.function).parameters
        self.arrays = (GRIDS,) if "lengths" in self.options else (X, Y)

    def __call__(self, *tensors, **options):
        result = self.function(*tensors, **{name: gap for name, gap in GAPS.items() if name in self.options} | options)
        return getattr(result, "value", result)

    def with_gradients(self, device, *arrays, **options):
        leaves = [torch.tensor(array, device=device, requires_grad=True) for array in arrays]
        values = self(*leaves, **options)
        return [part.detach().cpu().numpy() for part in (values, *torch.autograd.grad(values.sum(), leaves))]


# The modules call these. CTC takes labels, and has tests of its own.
LOSSES = [Loss(name) for name in ct.__all__ if name.islower() and name not in ("check_signature_grid", "ctc_loss")]


def on(device, *arrays):
    return [torch.tensor(array, device=device) for array in arrays]


@each(LOSSES)
def test_refusals(torch_backend, entry):
    first, *second = tensors = on(torch_backend, *entry.arrays)
    for option in entry.options.keys() & BAD_OPTIONS.keys():
        for value in BAD_OPTIONS[option]:
            with pytest.raises((ValueError, TypeError), match=f"^{option}"):
                entry(*tensors, **{option: value})
    cases = [(first[:, :0], "is empty"), (first + 1j, "complex128"), (first.to_sparse(), "sparse")]
    cases += [(first.transpose(1, 2), "has 6 channels, but . has 2.*aeon")] * len(second)
    cases += [(first[:2], r"has 2 series and \w+ has 3")] * (len(second) * (entry.name not in ALL_PAIRS))
    for bad, words in cases:
        with pytest.raises((ValueError, TypeError)) as refusal:
            entry(bad, *second)
        assert re.search(words.replace(" . ", r" \w+ "), str(refusal.value))


@each(LOSSES, lambda entry: entry.name not in (*ALL_PAIRS, "dilate_loss"))
def test_nan_spoils_its_own_pair_only(torch_backend, entry):
    bad = entry.arrays[0].copy()
    bad[1, 2, 1] = np.nan
    invalid, clean = (entry.with_gradients(torch_backend, one, *entry.arrays[1:]) for one in (bad, entry.arrays[0]))
    for part, right in zip(invalid, clean, strict=True):
        assert np.isnan(part[1]).all()
        assert_close(part[::2], right[::2])


@each(LOSSES, lambda entry: entry.name in (*ALL_PAIRS, "dilate_loss"))
def test_nan_shows_in_a_sum_over_pairs(torch_backend, entry):
    bad = X.copy()
    bad[1, 2, 1] = np.nan
    values, in_x, _ = entry.with_gradients(torch_backend, bad, Y)
    assert np.isnan(values).any() and np.isnan(in_x[1]).all()


@each(LOSSES)
def test_padding_is_not_read_and_gets_no_gradient(torch_backend, entry):
    is_matrix = len(entry.arrays) == 1
    room = (0, 0), (0, 2), (0, int(is_matrix))
    lengths = {"lengths": [(6, 8)] * 3} if is_matrix else {"x_lengths": [6] * 3, "y_lengths": [8] * 3}
    longer = (np.pad(array, room, constant_values=np.nan) for array in entry.arrays)
    (values, *gradients), expected = (
        entry.with_gradients(torch_backend, *longer, **lengths),
        entry.with_gradients(torch_backend, *entry.arrays),
    )
    assert_close(values, expected[0])
    for gradient, right in zip(gradients, expected[1:], strict=True):
        assert_close(gradient, np.pad(right, room))


@each(LOSSES, lambda entry: hasattr(cudtw, entry.name))
def test_integers_strides_single_points_and_radius_0_as_in_numpy(torch_backend, entry):
    twin, levels = Loss(entry.name), np.uint8([0, 1] if "signature" in entry.name else [0, 200, 100])
    twin.function = getattr(cudtw, entry.name)
    whole = [np.random.default_rng(3).choice(levels, array.shape) for array in entry.arrays]
    for arrays in (whole, [entry.arrays[0][:, :1], *entry.arrays[1:]]):
        for options in [{}] + [{"sakoe_chiba_radius": 0}] * ("sakoe_chiba_radius" in entry.options):
            strided = [tensor.repeat_interleave(2, 1)[:, ::2] for tensor in on(torch_backend, *arrays)]
            assert_close(entry(*strided, **options).cpu().numpy(), twin(*arrays, **options))


@each(LOSSES)
def test_a_second_derivative_is_right_or_raises(torch_backend, entry):
    leaves = [tensor.requires_grad_() for tensor in on(torch_backend, *entry.arrays)]
    direction = np.random.default_rng(4).standard_normal(entry.arrays[0].shape)
    try:
        (gradient,) = torch.autograd.grad(entry(*leaves).sum(), leaves[0], create_graph=True)
        (product,) = torch.autograd.grad(gradient, leaves[0], *on(torch_backend, direction))
    except (NotImplementedError, RuntimeError) as error:
        assert re.search("second|Second|third", str(error))
        return
    ahead, behind = (
        entry.with_gradients(torch_backend, entry.arrays[0] + step * direction, *entry.arrays[1:])[1]
        for step in (1e-6, -1e-6)
    )
    assert_close(product.cpu().numpy(), (ahead - behind) / 2e-6, 1e-5)


@pytest.mark.parametrize("name", ["gamma", "step_weights"])
def test_a_parameter_on_the_host_is_refused_in_a_cuda_graph(cuda, name):
    (costs,), given = on(cuda, GRIDS), {"gamma": torch.tensor(0.5), "step_weights": np.ones((*GRIDS.shape, 3))}
    expected = ct.align(costs, **{name: given[name]})
    with pytest.raises(ValueError, match=f"In a CUDA graph, {name} must be"), torch.cuda.graph(torch.cuda.CUDAGraph()):
        ct.align(costs + 0, **{name: given[name]})
    assert_same(ct.align(costs, **{name: given[name]}).cpu().numpy(), expected.cpu().numpy())
