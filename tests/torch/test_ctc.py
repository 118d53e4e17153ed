"""CTC against torch's."""

import numpy as np
import pytest

from ..support import assert_close, relative_error
from .test_soft_dtw import host, leaves

torch = pytest.importorskip("torch")
ct = pytest.importorskip("cudtw.torch")
FRAMES, COUNTS = [150, 90, 1, 33, 0], [60, 33, 1, 0, 0]


def batch(device, classes=5, dtype=torch.float64):
    random = np.random.default_rng(0)
    (logits,) = leaves(device, 3 * random.standard_normal((150, 5, classes)), dtype=dtype)
    return logits, torch.tensor(random.integers(1, classes, (5, 64)), device=device)


def step(loss, logits, *arguments, **options):
    value = loss(logits.log_softmax(-1), *arguments, **options)
    return host(value), host(torch.autograd.grad(value.sum(), logits)[0])


def theirs(logits, targets, *arguments, **options):
    on_host = logits.detach().cpu().double().requires_grad_(), targets.cpu()
    return step(torch.nn.functional.ctc_loss, *on_host, *arguments, **options)


@pytest.mark.memcheck
@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
@pytest.mark.parametrize("classes", [3, 70])
def test_it_is_torchs(torch_backend, reduction, classes):
    logits, targets = batch(torch_backend, classes)
    expected = theirs(logits, targets, FRAMES, COUNTS, reduction=reduction)
    flat, local = torch.cat([row[:count] for row, count in zip(targets, COUNTS, strict=True)]), targets.new_tensor
    for given in (
        (targets, local(FRAMES), local(COUNTS)),
        (flat.cpu().int(), FRAMES, tuple(COUNTS)),
        (flat, FRAMES, local(COUNTS)),
    ):
        for part, right in zip(step(ct.ctc_loss, logits, *given, reduction=reduction), expected, strict=True):
            assert_close(part, right)


def test_float32_is_accurate_and_repeats(torch_backend):
    given = *batch(torch_backend, dtype=torch.float32), FRAMES, COUNTS
    first, second = step(ct.ctc_loss, *given), step(ct.ctc_loss, *given)
    for part, again, right in zip(first, second, theirs(*given), strict=True):
        assert part.dtype == np.float32 and np.array_equal(part, again) and relative_error(part, right) < 2e-6


def test_the_gradient_in_log_probs_is_true(torch_device):
    logits, targets = batch(torch_device, 3)
    assert torch.autograd.gradcheck(lambda given: ct.ctc_loss(given, targets[:2], [6, 4], [3, 1]), logits[:6, :2])


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
def test_weights_reach_the_gradient_with_and_without_a_graph(torch_backend, reduction):
    logits, targets = batch(torch_backend)
    given, weights = (targets, FRAMES, COUNTS), np.arange(2.0, 7) if reduction == "none" else np.array(3.0)
    expected = theirs(logits, *given, reduction=reduction)[1] * weights[..., None]
    loss, upstream = ct.ctc_loss(logits.log_softmax(2), *given, reduction=reduction), logits.new_tensor(weights)
    for options in ({"retain_graph": True}, {"create_graph": True}):
        assert_close(host(torch.autograd.grad(loss, logits, upstream, **options)[0]), expected)


def test_one_sequence(torch_device):
    logits, targets = batch(torch_device)
    given = logits[:, 0], targets[0, :9], torch.tensor(40), torch.tensor(9), torch.tensor(0)
    for part, right in zip(step(ct.ctc_loss, *given, reduction="none"), theirs(*given, reduction="none"), strict=True):
        assert_close(part, right)


@pytest.mark.memcheck
@pytest.mark.parametrize("zero_infinity", [False, True])
def test_targets_that_cannot_be_aligned(torch_backend, zero_infinity):
    logits, targets = batch(torch_backend)
    given = logits, targets * 0 + 1, [4, 2, 0, 5, 9], [3, 60, 1, 3, 0], 0, "none", zero_infinity
    values, grad = step(ct.ctc_loss, *given)
    assert (values[:3] == (0 if zero_infinity else np.inf)).all() and not grad[:, :3].any()
    assert_close(grad[:, 3:], theirs(*given)[1][:, 3:])


@pytest.mark.memcheck
def test_what_does_not_fit_on_a_gpu_spoils_its_own_sequence(cuda):
    logits, targets = batch(cuda)
    targets[0, 3], targets[1, 0] = 5, 0
    values = ct.ctc_loss(logits, targets, *targets.new_tensor([[99, 99, 151, 99, 99], [9, 9, 9, 65, 9]]), 0, "none")
    assert values.isnan().tolist() == [True] * 4 + [False]


@pytest.mark.parametrize(
    ("changes", "error", "words"),
    [
        ({"log_probs": torch.zeros(4)}, ValueError, "log_probs must have the shape"),
        ({"targets": torch.ones(3, 2).long()}, ValueError, r"targets must have the shape \(2, S\)"),
        ({"targets": torch.ones(4).long()}, ValueError, "adds up to 3"),
        ({"targets": torch.tensor([1, 3, 1])}, ValueError, "the label 3"),
        ({"targets": torch.tensor([1, 1.5, 1])}, ValueError, "targets has the label"),
        ({"blank": 1}, ValueError, "the label 1.*not blank"),
        ({"blank": 3}, ValueError, "blank must be at most 2"),
        ({"input_lengths": [5, 4]}, ValueError, r"input_lengths\[0\] is 5"),
        ({"target_lengths": [1, 3]}, ValueError, r"target_lengths\[1\] is 3"),
        ({"target_lengths": [1]}, ValueError, "target_lengths must hold one length for each"),
        ({"reduction": "max"}, ValueError, "reduction"),
    ],
)
def test_bad_input(changes, error, words):
    given = {"log_probs": torch.zeros(4, 2, 3), "targets": torch.ones(2, 2).long(), "input_lengths": [4, 4]}
    with pytest.raises(error, match=words):
        ct.ctc_loss(**given | {"target_lengths": [1, 2]} | changes)
