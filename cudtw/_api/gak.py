"""The global alignment kernel."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._algorithms.divergence import divergences, less_self_values
from .._algorithms.pairwise.blocks import Pairwise, Symmetry
from .._algorithms.pairwise.matrix import all_pairs_matrix
from .._core.arrays import FLOAT64, Array, Series
from .._core.band import Band, as_band
from .._core.checks import flag, picked, positive_number
from .._core.job import GlobalAlignment, Measure, SquaredEuclidean, gamma_range
from .._engine.call import Call
from .._input.calls import Options, paired
from .docs import documented


@documented
def gak(
    x: Series,
    y: Series,
    sigma: float = 1.0,
    *,
    normalize: bool = True,
    log: bool = False,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    x_lengths: ArrayLike | None = None,
    y_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> Array:
    """The global alignment kernel: ``K = sum over paths of the product of g / (2 - g)`` (Cuturi, 2011).

    Here ``g = exp(-|x[i] - y[j]|^2 / (2 sigma^2))``. With a band, the kernel need not be positive definite.

    Parameters
    ----------
    $pair
    $gak
    $band
    $options

    Returns
    -------
    kernel : scalar, or array of shape (B,) if either argument is a batch

    Examples
    --------
    >>> from cudtw import gak
    >>> round(float(gak([1, 2, 3], [1, 2, 2, 3], sigma=2)), 3)
    0.839
    """
    with paired(x, y, picked(Options, locals())) as (call, caller):
        return caller.per_pair(describe_gak(locals(), call.dtype).values(call))


@documented
def cdist_gak(
    X: Series,
    Y: Series | None = None,
    sigma: float = 1.0,
    *,
    normalize: bool = True,
    log: bool = False,
    sakoe_chiba_radius: int | None = None,
    itakura_max_slope: float | None = None,
    out: Array | None = None,
    progress: bool = False,
    x_lengths: ArrayLike | None = None,
    y_lengths: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    n_jobs: int | None = None,
    check_finite: bool = True,
) -> Array:
    """`gak` between every series of ``X`` and every series of ``Y``.

    Parameters
    ----------
    $collection
    $second_collection
    $gak
    $band
    $out
    $progress
    $options

    Returns
    -------
    kernels : array of shape (len(X), len(Y))

    Examples
    --------
    >>> from cudtw import cdist_gak
    >>> cdist_gak([[1, 2, 3], [1, 2, 2, 3]], sigma=2).round(3)
    array([[1.   , 0.839],
           [0.839, 1.   ]])
    """
    return all_pairs_matrix(describe_gak, locals())


def describe_gak(arguments: Mapping[str, Any], dtype: np.dtype) -> Pairwise:
    least, most = (math.sqrt(gamma / 2) for gamma in gamma_range(dtype))
    gamma = 2 * positive_number(arguments["sigma"], "sigma", least=least, most=most) ** 2
    band = as_band(arguments["sakoe_chiba_radius"], arguments["itakura_max_slope"])
    normalize, log = (flag(arguments[name], name) for name in ("normalize", "log"))
    return Pairwise(partial(_kernels, gamma, band, normalize, log), Symmetry.of(band.is_symmetric), band)


def _kernels(gamma: float, band: Band, normalize: bool, log: bool, call: Call) -> Array:
    measure = Measure(GlobalAlignment(gamma), SquaredEuclidean(), band)
    # The logarithms are large and nearly cancel, so they leave the sweep in float64.
    if normalize and log:
        logs = divergences(call, measure, *call.with_self_values(measure, FLOAT64), refines=True)
    elif normalize:
        logs = call.combined(less_self_values, *call.with_self_values(measure, FLOAT64))
    else:
        logs = call.values(measure, FLOAT64)
    logs /= -gamma
    if log:
        return logs
    if call.checks and logs.size > 0 and logs.max() > math.log(np.finfo(call.dtype).max):
        raise OverflowError(f"The raw kernel overflows {call.dtype}. Use log=True or normalize=True.")
    return call.engine.xp.exp(logs, out=logs)
