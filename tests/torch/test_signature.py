"""The signature kernel's torch functions: their values and derivatives. test_training.py has their manners."""

import numpy as np
import pytest

import cudtw

from ..measures.signature.test_signature import GRADIENTS, RBF, SOLVERS
from ..measures.signature.test_signature_auto import one_channel
from ..measures.signature.test_signature_cancellation import SAMPLE
from ..reference import exact_signature
from ..reference import signature as reference
from ..support import (
    FIXED,
    assert_all_close,
    assert_close,
    assert_same,
    dataset,
    padded,
    walks,
)
from .test_soft_dtw import host, leaves

torch = pytest.importorskip("torch")
ct = pytest.importorskip("cudtw.torch")
X_LENGTHS, Y_LENGTHS = [5, 1, 4], [3, 4, 2]


def samples(device, fill=0.0):
    X, Y = walks(1, X_LENGTHS, 2), walks(2, Y_LENGTHS, 2)
    return X, Y, *leaves(device, padded(X, fill), padded(Y, fill))


@pytest.mark.parametrize("function", [ct.signature_kernel, ct.signature_gram, ct.signature_mmd2, ct.signature_score])
@pytest.mark.parametrize("options", [*GRADIENTS[:4], {}, RBF | {"normalize": True}, SOLVERS[3]], ids=str)
def test_gradcheck(torch_device, function, options):
    *_, x, y = samples(torch_device)
    lengths, (scale,) = {"x_lengths": X_LENGTHS, "y_lengths": Y_LENGTHS}, leaves(torch_device, 0.7)
    assert torch.autograd.gradcheck(
        lambda x, y, s: function(x, y, **options | {"rbf_scale": s}, **lengths), (x, y, scale)
    )


def test_gradcheck_in_a_static_kernel(torch_device):
    (gram,) = leaves(torch_device, np.random.default_rng(0).uniform(size=(2, 4, 5)))
    options = {"lengths": [(4, 5), (3, 2)], "dyadic_order": (1, 2)}
    assert torch.autograd.gradcheck(lambda gram: ct.signature_kernel_from_gram(gram, **options), (gram,))
    assert torch.autograd.gradcheck(
        lambda gram: ct.signature_kernel_from_gram(gram, lengths=options["lengths"]), (gram,)
    )
    assert_close(host(ct.signature_kernel_from_gram(gram[0], **FIXED)), reference.from_gram(host(gram[0])))


@pytest.mark.memcheck
@pytest.mark.parametrize("options", GRADIENTS[1:4], ids=str)
def test_losses_on_padding_that_holds_nan(torch_backend, options):
    X, Y, x, y = samples(torch_backend, np.nan)
    lengths = [torch.tensor(each, device=torch_backend) for each in (X_LENGTHS, Y_LENGTHS)]
    mmd2, score = (module(**options)(x, y, *lengths) for module in (ct.SignatureMMD, ct.SignatureScore))
    assert_all_close(
        map(host, (mmd2, score)), (reference.mmd2(X, Y, **options), reference.score(X, Y, **options).mean())
    )
    within = reference.gram_vjp(X, None, (1 - np.eye(3)) / 6, **options)[0]
    across = reference.gram_vjp(X, Y, np.full((3, 3), -2 / 9), **options)[0]
    for loss in (mmd2, score):
        assert_close(host(torch.autograd.grad(loss, x)[0]), padded(within, 0) + padded(across, 0))


@pytest.mark.memcheck
@pytest.mark.parametrize("options", GRADIENTS[:2], ids=str)
def test_a_gram_matrix_of_plain_batches(torch_backend, options):
    """No increment of the RBF kernel shows an infinite point, and a lone point has no increment at all."""
    X, Y = np.stack(walks(1, [6] * 3, 2)), np.stack(walks(2, [4] * 2, 2))
    x, y = (torch.tensor(each, device=torch_backend) for each in (X, Y))
    for other, tensor in ((Y, y), (X, None)):
        expected = [[reference.kernel(first, second, **options) for second in other] for first in X]
        assert_close(host(ct.signature_gram(x, tensor, **options)), expected)
    y[1, 0] = np.inf
    for paths in (y, y[:, :1]):
        assert ct.signature_gram(x, paths, **options).isnan().tolist() == [[False, True]] * 3
    with pytest.raises(ValueError, match="past the limit"):
        ct.signature_gram(x.new_zeros(1, 2**17 + 2, 1), dyadic_order=12)


def test_a_gradient_that_overflows_before_its_value_spoils_its_pair(torch_backend):
    lines = np.linspace(0, [30e-16, 1, 30e16], 200).T[..., None]
    x, y = leaves(torch_backend, lines[:2], lines[:0:-1], dtype=torch.float32)
    assert ct.signature_kernel(x.detach(), y.detach(), **FIXED).isfinite().all()
    values = ct.signature_kernel(x, y, **FIXED)
    values.nansum().backward()
    assert values[0].isnan() and not x.grad[0].any()
    assert_close(host(x.grad[1]), reference.derivatives(lines[1], lines[1])[1], 1e-4)


def test_a_normalised_loss_beyond_float32(torch_backend):
    line = np.linspace(0, 1, 200)[:, None]
    X = np.stack([np.hstack([60 * line, np.sin(size * line)]) for size in (9, 9.1)]).astype(np.float32)
    (x,) = leaves(torch_backend, X, dtype=torch.float32)
    value = ct.signature_gram(x, normalize=True, **FIXED)[0, 1]
    value.backward()
    expected, *gradients, _ = reference.derivatives(*X, normalize=True)
    assert_all_close(map(host, (value, x.grad)), (expected, gradients), 1e-3)
    assert ct.signature_gram(x).isnan().all()


def test_only_the_check_warns(torch_device):
    x, scale = leaves(torch_device, [[[0], [0.1], [5.1]]], 1e4)
    ct.signature_kernel(x, -x, **FIXED)
    assert ct.check_signature_grid(x) is None
    with pytest.warns(UserWarning, match="Use the default solver") as caught:
        assert ct.check_signature_grid(x, **FIXED) == 5
    assert caught[0].filename == __file__
    assert ct.check_signature_grid(x, x, dyadic_order=(5, 4)) == (5, 4)
    assert ct.check_signature_grid(x, x_lengths=torch.tensor([2], device=torch_device), **FIXED) == 0
    assert ct.check_signature_grid(x, static_kernel="rbf", rbf_scale=scale, **FIXED) == 0


def test_the_check_sees_cancellation(torch_device):
    (x,) = leaves(torch_device, padded(SAMPLE, 99))
    lengths = torch.tensor([len(path) for path in SAMPLE], device=torch_device)
    with pytest.warns(UserWarning, match="goes far out and comes back"):
        assert ct.check_signature_grid(x, x_lengths=lengths, **FIXED) == 3
    assert ct.check_signature_grid(x, x_lengths=lengths, dyadic_order=3) == 3


def test_the_mmd_of_z_scored_series(torch_device):
    X = torch.tensor(dataset("Trace")[0][:20], device=torch_device)
    ends = host(X[:, -1, 0].double() - X[:, 0, 0])
    exact = reference.mmd2(ends[:10], ends[10:], gram=lambda x, y=None: one_channel(np.outer(x, x if y is None else y)))
    assert_close(host(ct.SignatureMMD(add_time=False)(X[:10], X[10:])), exact, 1e-4)


def test_a_pair_beyond_float64_is_nan_and_leaves_the_others_alone(torch_backend):
    paths = np.float32([[0, 12, 0.5], [0, 0.1, 0.2], [0, 3, 0.5], [0, 9, 20], [0, np.nan, 1]])[..., None]
    x, y = leaves(torch_backend, paths, paths, dtype=torch.float32)
    expected = cudtw.signature_kernel_value_and_grad(paths[1:4], paths[1:4])
    for values in (ct.signature_kernel(x, y), ct.signature_gram(x, y).diagonal()):
        assert values.isnan().tolist() == [True, False, False, False, True]
        assert_same(host(values[1:4]), expected.value)
        (gradient,) = torch.autograd.grad(values[1:4].sum(), x, retain_graph=True)
        sizes = abs(expected.grad_x).max(axis=1, keepdims=True)
        assert_close(host(gradient[1:4]) / sizes, expected.grad_x / sizes, 1e-6)
        assert not gradient[::4].any()
        assert torch.autograd.grad(values.sum(), x)[0].isnan().all(dim=1).flatten().tolist() == values.isnan().tolist()


def test_a_gram_matrix_may_be_changed_before_its_backward_pass(torch_device):
    (x,) = leaves(torch_device, [[[0], [9], [20]], [[0], [1], [3]]])
    (expected,) = torch.autograd.grad(ct.signature_gram(x).sum(), x)
    assert_close(host(torch.autograd.grad(ct.signature_gram(x).add_(1e30).sum(), x)[0]), host(expected))


@pytest.mark.parametrize("channels", [1, 2])
def test_tiny_float32_paths_keep_their_signal(torch_device, channels):
    X, Y = (1e-4 * np.stack(walks(seed, [20] * 8, channels, np.float32)) for seed in (1, 2))
    Y += 1e-4 * np.linspace(0, 2, 20, dtype=np.float32)[:, None]
    found = [ct.signature_mmd2(*leaves(torch_device, X, Y, dtype=dtype)) for dtype in (torch.float32, torch.float64)]
    assert found[0].dtype == torch.float32
    exact = reference.mmd2(X, Y, gram=exact_signature.gram, add_time=channels == 1)
    assert_close([host(each) / exact for each in found], [1, 1], 1e-3)


def test_a_generator_cannot_learn_the_solvers_error(torch_device):
    """On an unrefined grid of finite differences, this loss is soon far off, and the true one does not fall."""
    torch.manual_seed(0)
    series = dataset("GunPoint")[0][:, 3::6][:, :24]
    real = torch.tensor((series - series.mean(1, keepdims=True)) / series.std(1, keepdims=True), device=torch_device)
    memory, head = torch.nn.GRU(2, 16, batch_first=True).to(torch_device), torch.nn.Linear(16, 1).to(torch_device)
    parameters, kernel = [*memory.parameters(), *head.parameters()], {"add_time": True, "basepoint": True}
    optimizer, losses = torch.optim.Adam(parameters, 0.005), []
    for step in range(401):
        generated, batch = head(memory(torch.randn(16, 24, 2).to(torch_device))[0]), real[torch.randperm(50)[:16]]
        loss = ct.signature_mmd2(generated, batch, **kernel)
        if step % 100 == 0:
            exact = reference.mmd2(host(generated), host(batch), gram=exact_signature.gram, **kernel)
            assert_close(host(loss), exact, 1e-4)
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1)
        optimizer.step()
        losses.append(loss.item())
    assert np.mean(losses[-20:]) < np.mean(losses[:5]) / 4


def test_modules(torch_device):
    *_, x, y = samples(torch_device)
    module = ct.SignatureMMD(static_kernel="rbf", rbf_scale=torch.nn.Parameter(torch.tensor(0.7)), unbiased=False)
    module.to(torch_device)(x, y).backward()
    assert module.rbf_scale.grad != 0 and list(module.state_dict()) == ["rbf_scale"]
    module.dyadic_order = 2
    assert "dyadic_order=2" in repr(module)
    assert_close(host(module(x, y)), reference.mmd2(host(x), host(y), False, dyadic_order=2, **RBF), 1e-7)
    assert ct.SignatureScore(reduction="none")(x, y[:2]).shape == (2,)
    with pytest.raises(ValueError, match="stencil must be"):
        ct.SignatureScore(stencil="third")


def test_a_bad_scale(torch_device):
    *_, x, y = samples(torch_device)
    options = {"static_kernel": "rbf", "rbf_scale": -torch.ones((), device=torch_device)}
    if torch_device == "cuda":
        assert ct.signature_kernel(x, y, **options).isnan().all()
    else:
        with pytest.raises(ValueError, match="rbf_scale must be positive"):
            ct.signature_kernel(x, y, **options)


@pytest.mark.parametrize("function", [ct.signature_kernel, ct.signature_gram])
def test_second_derivatives_raise(function):
    *_, x, y = samples("cpu")
    (gradient,) = torch.autograd.grad(function(x, y).sum(), x, create_graph=True)
    with pytest.raises(RuntimeError, match="no second derivatives"):
        gradient.sum().backward()


@pytest.mark.parametrize("torch_backend", ["emulated"], indirect=True)
@pytest.mark.parametrize("function", [ct.signature_kernel, ct.signature_mmd2])
@pytest.mark.parametrize(("options", "budget"), [(FIXED, 200_000), ({}, 4_000_000)], ids=["fixed", "auto"])
def test_every_sweep_keeps_to_the_budget(torch_backend, emulated, function, options, budget):
    x, y = leaves("cpu", walks(1, [200] * 3, 2), walks(2, [200] * 3, 2))
    function(x, y, memory_budget=budget, **options).sum().backward()
    assert 0 < emulated.peak_workspace <= budget and x.grad.isfinite().all()
