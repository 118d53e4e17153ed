"""The losses as modules."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .._api.docs import documented
from .._core.checks import flag, picked
from .._measures.signature.kernel import DEFAULT_RTOL, KernelOptions
from . import _signature, _signature_operators
from ._autograd import reduced
from ._reading import Lengths, checked_reduction, hold
from ._soft_dtw import soft_dtw
from ._soft_dtw_options import Options, loss_of, read_options

_KERNEL_OPTIONS = KernelOptions._fields


@documented
class SoftDTW(nn.Module):
    """`soft_dtw` as a loss. Call it with ``(x, y)``, and for ragged batches with ``x_lengths`` and ``y_lengths``.

    The loss can be negative, and is not 0 for equal series; ``divergence=True`` gives one that is 0 for those.
    Give ``gamma`` or ``warp_penalty`` as a `torch.nn.Parameter` to learn it. Any other tensor becomes a buffer.

    Parameters
    ----------
    $tensor_gamma
    reduction : {"mean", "sum", "none"}, default="mean"
        Over the batch.
    $loss
    $memory_budget
    $tensor_dtype

    Examples
    --------
    >>> import torch
    >>> from cudtw.torch import SoftDTW
    >>> loss = SoftDTW(gamma=0.1, divergence=True)
    >>> series = torch.randn(8, 50, 2)
    >>> loss(series, series)
    tensor(0.)
    """

    gamma: float | Tensor
    warp_penalty: float | Tensor

    def __init__(
        self,
        gamma: float | Tensor = 1.0,
        *,
        reduction: str = "mean",
        divergence: bool = False,
        cost: str = "sqeuclidean",
        warp_penalty: float | Tensor = 0.0,
        free_tail: bool = False,
        divide_by: str | None = None,
        sakoe_chiba_radius: int | None = None,
        itakura_max_slope: float | None = None,
        memory_budget: int | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        # Plain Python values, which the compiler can trace, and a mistake shows here and not at the first step.
        numbers = hold(self, "gamma", gamma), hold(self, "warp_penalty", warp_penalty)
        given = divergence, cost, free_tail, divide_by, sakoe_chiba_radius, itakura_max_slope, memory_budget
        options = Options._make((*numbers, *read_options(*given)))
        loss_of(options, np.dtype(np.float64))
        self.divergence, self.cost, self.free_tail = options.divergence, options.cost, options.free_tail
        self.divide_by, self.sakoe_chiba_radius, self.itakura_max_slope = (
            options.divide_by,
            options.radius,
            options.slope,
        )
        self.memory_budget, self.dtype, self.reduction = options.memory_budget, dtype, checked_reduction(reduction)

    def forward(self, x: Tensor, y: Tensor, x_lengths: Lengths = None, y_lengths: Lengths = None) -> Tensor:
        values = soft_dtw(
            x,
            y,
            self.gamma,
            divergence=self.divergence,
            cost=self.cost,
            warp_penalty=self.warp_penalty,
            free_tail=self.free_tail,
            divide_by=self.divide_by,
            sakoe_chiba_radius=self.sakoe_chiba_radius,
            itakura_max_slope=self.itakura_max_slope,
            memory_budget=self.memory_budget,
            x_lengths=x_lengths,
            y_lengths=y_lengths,
            dtype=self.dtype,
        )
        return reduced(values, checked_reduction(self.reduction))

    def extra_repr(self) -> str:
        gamma = "tensor" if isinstance(self.gamma, Tensor) else self.gamma
        return f"gamma={gamma}, cost={self.cost!r}, divergence={self.divergence}, reduction={self.reduction!r}"


class _SignatureLoss(nn.Module):
    rbf_scale: float | Tensor

    def __init__(self, arguments: dict[str, Any]) -> None:
        super().__init__()
        given = picked(KernelOptions, arguments)
        options = _signature_operators.read_options(given.with_time_for(1), arguments["memory_budget"])
        _signature_operators.checked(options)
        hold(self, "rbf_scale", arguments["rbf_scale"])
        for name, value in _signature_operators.as_given(options)._asdict().items():
            if name != "rbf_scale":
                setattr(self, name, None if getattr(given, name) is None else value)
        self.memory_budget, self.dtype = options.memory_budget, arguments["dtype"]

    def __setstate__(self, state: dict[str, Any]) -> None:
        """An option that is newer than the pickle gets its default."""
        super().__setstate__({"rtol": DEFAULT_RTOL} | state)

    def extra_repr(self) -> str:
        given = zip(KernelOptions._fields, self._given(), KernelOptions(add_time=None), strict=True)
        return ", ".join(
            f"{name}={value!r}" for name, value, default in given if not isinstance(value, Tensor) and value != default
        )

    def _given(self) -> KernelOptions:
        return KernelOptions(*[getattr(self, name) for name in _KERNEL_OPTIONS])


@documented
class SignatureMMD(_SignatureLoss):
    """`signature_mmd2` as a loss. Call it with ``(X, Y)``, and for ragged samples ``x_lengths`` and ``y_lengths``.

    Give ``rbf_scale`` as a `torch.nn.Parameter` to learn it. Any other tensor becomes a buffer.

    Parameters
    ----------
    $unbiased
    $statistic_signature
    $memory_budget
    $tensor_dtype

    Examples
    --------
    >>> import torch
    >>> from cudtw.torch import SignatureMMD
    >>> paths = torch.randn(8, 30, 2).cumsum(1) / 10
    >>> bool(SignatureMMD(unbiased=False, static_kernel="rbf")(paths, paths).abs() < 1e-5)
    True
    """

    def __init__(
        self,
        *,
        unbiased: bool = True,
        static_kernel: str = "linear",
        rbf_scale: float | Tensor = 1.0,
        solver: str | None = None,
        rtol: float = 1e-4,
        dyadic_order: int | tuple[int, int] | None = None,
        stencil: str | None = None,
        degree: int | None = None,
        depth: int | None = None,
        order: int | None = None,
        normalize: bool | str = False,
        add_time: bool | None = None,
        end_time: float = 1.0,
        lead_lag: bool = False,
        basepoint: bool = False,
        memory_budget: int | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(locals())
        self.unbiased = flag(unbiased, "unbiased")

    def forward(self, X: Tensor, Y: Tensor, x_lengths: Lengths = None, y_lengths: Lengths = None) -> Tensor:
        return _signature.mmd2(X, Y, x_lengths, y_lengths, self.dtype, self._given(), self.memory_budget, self.unbiased)


@documented
class SignatureScore(_SignatureLoss):
    """`signature_score` as a loss. Call it with the generated sample and the real one, as `SignatureMMD`.

    Parameters
    ----------
    reduction : {"mean", "sum", "none"}, default="mean"
        Over the real paths.
    $statistic_signature
    $memory_budget
    $tensor_dtype

    Examples
    --------
    >>> import torch
    >>> from cudtw.torch import SignatureScore
    >>> SignatureScore()(torch.zeros(4, 10, 2), torch.zeros(3, 12, 2))
    tensor(-1.)
    """

    def __init__(
        self,
        *,
        reduction: str = "mean",
        static_kernel: str = "linear",
        rbf_scale: float | Tensor = 1.0,
        solver: str | None = None,
        rtol: float = 1e-4,
        dyadic_order: int | tuple[int, int] | None = None,
        stencil: str | None = None,
        degree: int | None = None,
        depth: int | None = None,
        order: int | None = None,
        normalize: bool | str = False,
        add_time: bool | None = None,
        end_time: float = 1.0,
        lead_lag: bool = False,
        basepoint: bool = False,
        memory_budget: int | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(locals())
        self.reduction = checked_reduction(reduction)

    def forward(self, X: Tensor, Y: Tensor, x_lengths: Lengths = None, y_lengths: Lengths = None) -> Tensor:
        values = _signature.scores(X, Y, x_lengths, y_lengths, self.dtype, self._given(), self.memory_budget)
        return reduced(values, checked_reduction(self.reduction))
