"""The operators that torch's dispatcher, autograd and compiler see.

A paired loss computes its gradients in the forward call, so no tape outlives that call and the backward pass is one
product. All pairs would need a gradient for each pair, so they sweep again once their weights are known.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, get_type_hints

import torch
from torch import Tensor

from .._algorithms.gradients import Wanted
from ._autograd import Curvature, Paired, Results, SecondOrder, reduced, refuse, weighted
from ._bridge import is_readable, is_watched
from ._inputs import DIFFERENTIABLE, GRADIENTS, TENSORS, Inputs

_TENSORS = (
    "Tensor x, Tensor? y, Tensor? smoothing, Tensor? penalty, Tensor? cells, Tensor? x_lengths, Tensor? y_lengths"
)
_WANTED = "bool wants_x, bool wants_y, bool wants_parameters, bool wants_cells"
_TYPES: dict[Any, str] = {float: "float", bool: "bool", str: "str", int: "SymInt"}
_TYPES |= {tuple[float, ...]: "float[]", tuple[int, ...]: "SymInt[]"}
_TYPES |= {kind | None: f"{name}?" for kind, name in _TYPES.items()}


class Operators:
    """Those of one family, from its options' named tuple and what each does on real tensors.

    `paired` gives `Inputs.paired_results`; without y, its x is a batch of matrices. `all_pairs` has the values and
    their backward pass; without y, its x is compared with itself. If it is asked to, the first also gives the second
    a memo: two float64 matrices, each with a row and a column more than the values. Otherwise that is None.
    """

    def __init__(
        self,
        family: str,
        options: Any,
        paired: Callable[[Inputs, Wanted], Results],
        all_pairs: tuple[Callable[..., Results], Callable[..., Results]] | None = None,
        curvature: Curvature | None = None,
    ) -> None:
        self._run_paired, self._curvature, self._options = paired, curvature, options
        self._flat = TENSORS + len(options._fields)
        inputs = ", ".join([_TENSORS, *(f"{_TYPES[kind]} {name}" for name, kind in get_type_hints(options).items())])

        def define(name: str, more: str, results: int, run: Any, fake: Any) -> Any:
            """`run` and `fake` take the inputs, and then the arguments that follow those."""

            def unflattened(function: Any) -> Any:
                return lambda *arguments: function(self._inputs(arguments), *arguments[self._flat :])

            schema = f"({inputs}{more}) -> ({', '.join(['Tensor'] * results)})"
            operator = torch.library.custom_op(
                f"cudtw::{family}_{name}", unflattened(run), mutates_args=(), schema=schema
            )
            operator.register_fake(unflattened(fake))
            return operator

        def run_paired(inputs: Inputs, *wanted: bool) -> tuple[Tensor, ...]:
            return _filled(paired(inputs, Wanted(*wanted)), inputs.x)

        self.paired_operator = define("paired", f", {_WANTED}", 2 + GRADIENTS, run_paired, _fake_paired)
        self.paired_operator.register_autograd(_paired_backward, setup_context=self._save_paired)
        if all_pairs is None:
            return

        def run_all_pairs(inputs: Inputs, memoizes: bool) -> tuple[Tensor, ...]:
            return _filled(all_pairs[0](inputs, memoizes), inputs.x)

        def run_vjp(inputs: Inputs, cotangent: Tensor, memo: Tensor | None, *wanted: bool) -> tuple[Tensor, ...]:
            return _filled(all_pairs[1](inputs, cotangent, memo, Wanted(*wanted)), inputs.x)

        self._run_all_pairs, self._run_vjp = all_pairs
        self.all_pairs_operator = define("all_pairs", ", bool memoizes", 2, run_all_pairs, _fake_all_pairs)
        more = f", Tensor cotangent, Tensor? memo, {_WANTED}"
        self.vjp_operator = define("all_pairs_vjp", more, GRADIENTS, run_vjp, _fake_vjp)
        self.all_pairs_operator.register_autograd(self._all_pairs_backward, setup_context=_save_all_pairs)
        self.vjp_operator.register_autograd(refuse)

    def paired(self, inputs: Inputs, reduction: str = "none") -> Any:
        """Each pair's value, or their "sum" or "mean"."""
        wanted = wanted_by(inputs)
        if is_watched(inputs[:TENSORS]) or inputs.x.is_meta:
            return reduced(self.paired_operator(*inputs[:TENSORS], *inputs.options, *wanted)[0], reduction)
        run, second = partial(self._run_paired, inputs, wanted), self.second_order(inputs[DIFFERENTIABLE:])
        return Paired.apply(*inputs[:DIFFERENTIABLE], run, second, reduction)

    def second_order(self, rest: tuple[Any, ...]) -> SecondOrder:
        return self._curvature, rest

    def all_pairs(self, inputs: Inputs, has_memo: bool = False) -> Any:
        memoizes = has_memo and any(wanted_by(inputs))
        if is_watched(inputs[:TENSORS]) or inputs.x.is_meta:
            return self.all_pairs_operator(*inputs[:TENSORS], *inputs.options, memoizes)[0]
        return _AllPairs.apply(*inputs, memoizes, self._run_all_pairs, self._all_pairs_backward)

    def _save_paired(self, ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        ctx.mark_non_differentiable(*output[1:])
        ctx.set_materialize_grads(False)
        # Under vmap, or in an exported program, the caller could not see which gradients would be needed.
        needs, flat = Inputs.wanted(ctx.needs_input_grad), -GRADIENTS
        if any(needed and not stored for needed, stored in zip(needs, inputs[flat:], strict=True)):
            with torch.no_grad():
                output = self.paired_operator(*inputs[:flat], *needs)
        ctx.save_for_backward(*output[1:], *inputs[:DIFFERENTIABLE])
        ctx.constants = len(inputs) - DIFFERENTIABLE
        ctx.second = self.second_order(self._inputs(inputs)[DIFFERENTIABLE:])

    def _inputs(self, arguments: tuple[Any, ...]) -> Inputs:
        """From an operator's arguments, where tuples have become lists."""
        options = (tuple(each) if isinstance(each, list) else each for each in arguments[TENSORS : self._flat])
        return Inputs._make((*arguments[:TENSORS], self._options._make(options)))

    def _all_pairs_backward(self, ctx: Any, cotangent: Tensor, *_: Tensor) -> Results:
        *inputs, memo = ctx.saved_tensors
        needs_x, needs_y, needs_smoothing, needs_penalty = ctx.needs_input_grad[:4]
        is_square = inputs[1] is None
        wanted = Wanted(needs_x, needs_x if is_square else needs_y, needs_smoothing or needs_penalty)
        if ctx.is_eager and not torch.is_grad_enabled() and is_readable(cotangent):
            gradients: Any = self._run_vjp(Inputs._make((*inputs, ctx.options)), cotangent, memo, wanted)
        else:
            gradients = self.vjp_operator(*inputs, *ctx.options, _guarded(cotangent), memo, *wanted)
        in_x, in_y, in_parameters, _ = gradients
        return (
            (in_x + in_y if is_square else in_x) if needs_x else None,
            in_y if needs_y else None,
            in_parameters[0] if needs_smoothing else None,
            in_parameters[1] if needs_penalty else None,
            *[None] * (len(ctx.needs_input_grad) - 4),
        )


class _AllPairs(torch.autograd.Function):
    """As `Paired`, for all pairs."""

    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        """The inputs, whether to keep a memo, and the functions for both passes."""
        (*tensors, ctx.options, memoizes, run, ctx.backward_pass), ctx.is_eager = arguments, True
        matrix, memo = run(Inputs._make((*tensors, ctx.options)), memoizes)
        ctx.save_for_backward(*tensors, memo)
        return matrix

    @staticmethod
    def backward(ctx: Any, *cotangent: Tensor) -> Any:
        return ctx.backward_pass(ctx, *cotangent)


def wanted_by(inputs: Inputs) -> Wanted:
    tensors: tuple[Any, ...] = inputs[:DIFFERENTIABLE]
    return Inputs.wanted([torch.is_grad_enabled() and each is not None and each.requires_grad for each in tensors])


@torch.library.custom_op("cudtw::first_order", mutates_args=())
def _first_order(upstream: Tensor) -> Tensor:
    """A compiled backward pass is traced without grad, and older versions of torch then run it for create_graph too."""
    if torch.is_grad_enabled():
        refuse()
    return upstream.clone()


_first_order.register_fake(torch.empty_like)


def _guarded(upstream: Any) -> Any:
    return upstream if upstream is None or torch.is_grad_enabled() else _first_order(upstream)


def _filled(results: tuple[Tensor | None, ...], like: Tensor) -> tuple[Tensor, ...]:
    """An operator cannot return None, so a result that is not wanted is empty."""
    return tuple(like.new_empty(0) if result is None else result.contiguous() for result in results)


def _fake_gradients(inputs: Inputs, parameters: tuple[int, ...], wanted: tuple[bool, ...]) -> tuple[Tensor, ...]:
    x = inputs.x
    kinds = zip(inputs.gradient_shapes(parameters), (x.dtype, x.dtype, torch.float64, x.dtype), wanted, strict=True)
    return _filled(tuple(x.new_empty(shape, dtype=dtype) if wants else None for shape, dtype, wants in kinds), x)


def _fake_paired(inputs: Inputs, *wanted: bool) -> tuple[Tensor, ...]:
    x, count = inputs.x, inputs.x.shape[0]
    return x.new_empty(count), x.new_empty(count), *_fake_gradients(inputs, inputs.paired_parameters, wanted)


def _fake_all_pairs(inputs: Inputs, memoizes: bool) -> tuple[Tensor, ...]:
    x, rows, columns = inputs.x, inputs.x.shape[0], (inputs.x if inputs.y is None else inputs.y).shape[0]
    memo = x.new_empty((2, rows + 1, columns + 1), dtype=torch.float64) if memoizes else None
    return _filled((x.new_empty((rows, columns), dtype=inputs.matrix_dtype), memo), x)


def _fake_vjp(inputs: Inputs, cotangent: Tensor, memo: Tensor | None, *wanted: bool) -> tuple[Tensor, ...]:
    return _fake_gradients(inputs, (2,), wanted)


def _paired_backward(ctx: Any, upstream: Tensor | None, *_: None) -> Results:
    return *weighted(ctx, _guarded(upstream)), *[None] * ctx.constants


def _save_all_pairs(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    ctx.mark_non_differentiable(memo := output[1])
    ctx.save_for_backward(*inputs[:TENSORS], memo if inputs[-1] else None)
    ctx.options, ctx.is_eager = inputs[TENSORS:-1], False
