"""The signature kernel's values and derivatives, in both frameworks."""

from functools import partial

import numpy as np
import pytest

import cudtw

from ..measures.signature.test_signature import GRADIENTS, RBF
from ..reference import signature as reference
from ..support import FIXED, assert_all_close, assert_close, cases, padded, signature_options, walks
from .frameworks import host

LENGTHS = {"x_lengths": [5, 1, 4], "y_lengths": [3, 4, 2]}
SAMPLES = walks(1, LENGTHS["x_lengths"], 2), walks(2, LENGTHS["y_lengths"], 2)


@cases("signature", "paired_grad", "gram_grad")
def test_stored_cases(framework, case):
    inputs, expected = case["inputs"], case["expected"]
    function = framework.losses.signature_gram if "W" in inputs else framework.losses.signature_kernel
    found = framework.derivatives(
        partial(function, **signature_options(case)), inputs["X"], inputs["Y"], weights=np.array(inputs.get("W", 1.0))
    )
    assert_all_close(found, (expected["value"], expected["dX"], expected["dY"]), 1e-10)


@pytest.mark.parametrize("name", ["signature_kernel", "signature_gram", "signature_mmd2", "signature_score"])
def test_derivatives_in_the_paths_and_the_scale(real_framework, name):
    function = partial(getattr(real_framework.losses, name), **RBF, **LENGTHS, normalize=True, rtol=1e-9)
    real_framework.check_derivatives(lambda x, y, scale: function(x, y, rbf_scale=scale), *map(padded, SAMPLES), 0.7)


@pytest.mark.parametrize("options", [FIXED, GRADIENTS[3]], ids=str)
def test_nan_and_overflow_stay_in_their_own_pair(framework, options):
    X, Y = np.stack(walks(1, [30] * 3, 2)), np.stack(walks(2, [30] * 3, 2))
    X[1, 2, 0], X[2], Y[2] = np.nan, X[2] * 1e99, Y[2] * 1e99
    derivatives = partial(framework.derivatives, partial(framework.losses.signature_kernel, **options), X, Y)
    values, kept, _ = derivatives(weights=np.array([1.0, 0, 0]))
    assert np.isnan(values).tolist() == [False, True, options is FIXED]
    assert_close(kept, [reference.derivatives(X[0], Y[0], **options)[1], 0 * Y[1], 0 * Y[2]])
    assert np.isnan(derivatives()[1][1]).all()


@pytest.mark.parametrize("options", [{"normalize": "levels"}, {"static_kernel": "matern32"}], ids=str)
def test_the_truncated_kernel(framework, options):
    options, samples = {"solver": "truncated", **options}, [*map(padded, SAMPLES)]
    gram = partial(framework.losses.signature_gram, **LENGTHS, **options)
    assert_close(host(gram(*framework.arrays(*samples))), expected := reference.gram(*SAMPLES, **options))
    found = framework.derivatives(lambda x, y: gram(x, y).sum(), *samples)[1]
    assert_close(found, cudtw.signature_gram_vjp(*samples, np.ones_like(expected), **options).grad_X)


def test_the_check_of_a_grid(real_framework):
    (x,) = real_framework.arrays([[[0], [0.1], [5.1]]])
    with pytest.warns(UserWarning, match="Use the default solver") as caught:
        assert real_framework.losses.check_signature_grid(x, **FIXED) == 5
    assert caught[0].filename == __file__
