"""Arrays that record what is done with them, so that code written for NumPy becomes part of a launch.

Arithmetic only builds a term. That is computed, in one kernel, when something needs its numbers in memory.
"""

import itertools
import math
import types
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..._core.arrays import Array, Placeholder
from .arguments import MOST_OPERANDS
from .assumptions import Assumption, Assumptions
from .costs import PIECE_BYTES
from .elements import OPERATIONS, Applied, Constant, Term, View, compute, leaves
from .launches import Recording, Unrecordable
from .runtime import Gpu, Strided

_MOST_LEAVES = 3 * MOST_OPERANDS  # a term that is used twice counts twice
_BOOL, _INDEX = np.dtype(bool), np.dtype(np.int64)


class Tracing(Recording):
    """A recording that is also the namespace of its arrays."""

    finfo = np.finfo

    def __init__(self, gpu: Gpu, given: int) -> None:
        super().__init__(gpu, given)
        self.xp = self
        self.pending: weakref.WeakValueDictionary[int, Traced] = weakref.WeakValueDictionary()
        self.numbers, self.has_sums = itertools.count(), False

    def given_array(self, buffer: int, strided: Strided, first: int = 0) -> "Traced":
        return Traced(self, View(buffer, first, *strided), strided.shape)

    def deliver(self, array: "Traced", buffer: int, strided: Strided) -> None:
        """Makes the caller's dense buffer hold these numbers, without a copy where it can."""
        view, size = array.term, math.prod(strided.shape) * strided.dtype.itemsize
        is_own = isinstance(view, View) and (view.buffer or 0) >= self.given and view.buffer not in self.aliases
        if is_own and view.is_dense and view.dtype == strided.dtype and self.sizes[view.buffer] == array.nbytes == size:
            self.aliases[view.buffer] = buffer
        else:
            self.given_array(buffer, Strided.dense(array.shape, strided.dtype))[...] = array

    def address(self, array: Array) -> int:
        view = array.stored()
        assert view.is_dense, "a kernel sees no strides"
        self.before_writing(view)
        return view.address

    def misalignment(self, array: "Traced") -> int:
        return ((view := array.stored()).address + view.misalignment) % PIECE_BYTES

    def before_writing(self, view: View) -> None:
        for array in list(self.pending.values()):
            if any(isinstance(leaf, View) and leaf.buffer == view.buffer for leaf in leaves(array.term)):
                array.stored()

    def empty(self, shape: Any, dtype: Any = float) -> "Traced":
        strided = Strided.dense(np.broadcast_shapes(shape), dtype)
        self.scratch(math.prod(strided.shape) * strided.dtype.itemsize)
        return self.given_array(len(self.sizes) - 1, strided)

    def zeros(self, shape: Any, dtype: Any = float) -> "Traced":
        self.clear(self.address(array := self.empty(shape, dtype)), array.nbytes)
        return array

    def zeros_like(self, array: "Traced") -> "Traced":
        return self.zeros(array.shape, array.dtype)

    def full(self, shape: Any, value: Any, dtype: Any = float) -> "Traced":
        return Traced(self, Constant(value, np.dtype(dtype)), np.broadcast_shapes(shape))

    def arange(self, *limits: int, dtype: Any = _INDEX) -> "Traced":
        steps = range(*limits)
        return Traced(self, View(None, steps.start, (len(steps),), (steps.step,), np.dtype(dtype)), (len(steps),))

    def eye(self, size: int, dtype: Any = float) -> "Traced":
        return (self.arange(size)[:, None] == self.arange(size)).astype(dtype)

    def asarray(self, array: Any) -> "Traced":
        if not isinstance(array, Traced):
            raise Unrecordable("a copy from the host")
        return array

    def ascontiguousarray(self, array: "Traced", dtype: Any = None) -> "Traced":
        array = array.astype(dtype or array.dtype, copy=False)
        return array if not isinstance(array.term, View) or array.term.is_dense else array.copy()

    def concatenate(self, arrays: Sequence["Traced"], axis: int = 0) -> "Traced":
        shape, limits = arrays[0].shape, list(itertools.accumulate((each.shape[axis] for each in arrays), initial=0))
        result = self.empty((*shape[:axis], limits[-1], *shape[axis + 1 :]), arrays[0].dtype)
        for array, run in zip(arrays, itertools.pairwise(limits), strict=True):
            result[*[slice(None)] * axis, slice(*run)] = array
        return result

    def stack(self, arrays: Sequence["Traced"], axis: int = 0) -> "Traced":
        return self.concatenate([each[*[slice(None)] * axis, None] for each in arrays], axis)

    def where(self, condition: Any, chosen: Any, other: Any) -> "Traced":
        dtype = np.result_type(*(getattr(each, "dtype", each) for each in (chosen, other)))
        return self.applied("where", (condition, chosen, other), dtype, dtype)

    def copyto(self, target: "Traced", source: Any, where: Any) -> None:
        target.assign(self.where(where, source, target).term)

    def fill_diagonal(self, matrix: "Traced", values: Any) -> None:
        matrix.diagonal()[...] = values

    def applied(self, operation: str, operands: Sequence[Any], loop: np.dtype, dtype: np.dtype) -> "Traced":
        arrays = [self.full((), each, loop) if np.isscalar(each) else self.asarray(each) for each in operands]
        while not _fits(term := Applied(operation, tuple(each.term for each in arrays), loop, dtype)):
            max(arrays, key=lambda each: len(leaves(each.term))).stored()
        return Traced(self, term, np.broadcast_shapes(*(each.shape for each in arrays)))

    def __getattr__(self, name: str) -> Any:
        if not isinstance(function := getattr(np, name), np.ufunc):
            raise Unrecordable(name)
        return function


def _fits(term: Term) -> bool:
    found = leaves(term)
    views = [leaf for leaf in found if isinstance(leaf, View)]
    return len(found) <= _MOST_LEAVES and max(len(set(views)), len(found) - len(views)) <= MOST_OPERANDS


class Traced(Placeholder, NDArrayOperatorsMixin):
    xp: Tracing

    def __init__(self, xp: Tracing, term: Term, shape: tuple[int, ...]) -> None:
        self.xp, self.shape, self.dtype, self._number = xp, shape, term.dtype, next(xp.numbers)
        self.ndim, self.size = len(shape), math.prod(shape)
        self.nbytes = self.size * self.dtype.itemsize
        self._hold(term)

    def _hold(self, term: Term) -> None:
        self.term: Any = term
        if isinstance(term, Applied):
            self.xp.pending[self._number] = self
        else:
            self.xp.pending.pop(self._number, None)

    def stored(self) -> View:
        if not isinstance(self.term, View) or self.term.buffer is None:
            compute(self.xp, view := self.xp.empty(self.shape, self.dtype).term, self.term)
            self._hold(view)
        return self.term

    def expect(self, is_usual: Callable[[np.ndarray], bool], selection: int | None = None) -> None:
        assumptions = self._assumptions()
        first = -(-assumptions.size // self.dtype.itemsize)
        self.xp.given_array(assumptions.buffer, Strided.dense(self.shape, self.dtype), first)[...] = self
        assumptions.size = (first + self.size) * self.dtype.itemsize
        assumptions.listed.append(Assumption(is_usual, self.shape, self.dtype, first * self.dtype.itemsize, selection))

    def expected_count(self) -> int:
        selection = self._assumptions().next_selection()
        most = self._assumptions().counts[selection]
        self.expect(lambda mask: bool(np.count_nonzero(mask) <= most), selection)
        return most

    def _assumptions(self) -> Assumptions:
        if self.xp.assumptions is None:
            raise Unrecordable("the caller cannot wait")
        return self.xp.assumptions

    @property
    def device(self) -> Any:
        return types.SimpleNamespace(id=self.xp.gpu.index)

    @property
    def flags(self) -> Any:
        return types.SimpleNamespace(c_contiguous=not isinstance(self.term, View) or self.term.is_dense)

    def __len__(self) -> int:
        return self.shape[0]

    def __array_ufunc__(self, function: np.ufunc, method: str, *operands: Any, out: Any = None, **options: Any) -> Any:
        if method != "__call__" or options or function.__name__ not in OPERATIONS:
            raise Unrecordable(function.__name__)
        kinds = (_BOOL if type(each) is bool else getattr(each, "dtype", type(each)) for each in operands)
        loop, *_, dtype = function.resolve_dtypes((*kinds, None))
        if out is None:
            return self.xp.applied(function.__name__, operands, loop, dtype)
        out[0].assign(self.xp.applied(function.__name__, operands, loop, dtype).term)
        return out[0]

    def __getitem__(self, index: Any) -> "Traced":
        parts, view = list(index) if isinstance(index, tuple) else [index], self._view()
        if not all(part is None or part is ... or isinstance(part, int | slice) for part in parts):
            raise Unrecordable("an array as an index")
        at = parts.index(...) if ... in parts else len(parts)
        parts[at : at + 1] = [slice(None)] * (self.ndim - sum(part not in (None, ...) for part in parts))
        first, axes, kept = view.first, zip(view.shape, view.strides, strict=True), []
        for part in parts:
            size, stride = (1, 0) if part is None else next(axes)
            if isinstance(taken := range(size)[part if part is not None else slice(1)], range):
                kept.append((len(taken), stride * taken.step))
            first += stride * (taken.start if isinstance(taken, range) else taken)
        return self._viewed(tuple(size for size, _ in kept), tuple(stride for _, stride in kept), first)

    def __setitem__(self, index: Any, value: Any) -> None:
        term = Constant(value, self.dtype) if np.isscalar(value) else self.xp.asarray(value).term
        self.stored()
        self[index].assign(term)

    def assign(self, term: Term) -> None:
        if not isinstance(self.term, View):  # nothing shares its memory yet
            self._hold(Applied("copy", (term,), self.dtype, self.dtype))
        elif term != (target := self.stored()):
            if any(isinstance(leaf, View) and leaf.buffer == target.buffer and leaf != target for leaf in leaves(term)):
                term = Traced(self.xp, Applied("copy", (term,), self.dtype, self.dtype), self.shape).stored()
            self.xp.before_writing(target)
            compute(self.xp, target, term)

    def astype(self, dtype: Any, copy: bool = True) -> "Traced":
        if self.dtype == dtype and not copy:
            return self
        return self.xp.applied("copy", [self], np.dtype(dtype), np.dtype(dtype))

    def copy(self) -> "Traced":
        return self.astype(self.dtype)

    def reshape(self, *sizes: Any) -> "Traced":
        sizes = sizes if np.isscalar(sizes[0]) else sizes[0]
        shape = tuple(self.size // -math.prod(sizes) if size == -1 else size for size in sizes)
        if shape == self.shape:
            return self
        dense = self if self._view().is_dense and self.term.buffer is not None else self.copy()
        return dense._viewed(shape, Strided.dense(shape, self.dtype).strides)

    def ravel(self) -> "Traced":
        return self.reshape(-1)

    def transpose(self, *axes: int) -> "Traced":
        view = self._view()
        return self._viewed(tuple(view.shape[axis] for axis in axes), tuple(view.strides[axis] for axis in axes))

    @property
    def T(self) -> "Traced":
        return self.transpose(*reversed(range(self.ndim)))

    def diagonal(self) -> "Traced":
        return self._viewed((min(self.shape),), (sum(self.stored().strides),))

    def sum(self, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> "Traced":
        self.xp.has_sums |= self.dtype.kind == "f"
        return self._reduced("add", axis, keepdims, dtype or (self.dtype if self.dtype.kind == "f" else _INDEX))

    def max(self, axis: Any = None, keepdims: bool = False) -> "Traced":
        return self._reduced("maximum", axis, keepdims, self.dtype)

    def any(self, axis: Any = None, keepdims: bool = False) -> "Traced":
        return self.astype(bool, copy=False)._reduced("add", axis, keepdims, _BOOL)

    def _reduced(self, operation: str, axis: Any, keepdims: bool, dtype: Any) -> "Traced":
        array = self
        for each in sorted(
            np.lib.array_utils.normalize_axis_tuple(range(self.ndim) if axis is None else axis, self.ndim)
        )[::-1]:
            order, shape = [*range(each), *range(each + 1, array.ndim), each], array.shape
            result = self.xp.empty((*shape[:each], *shape[each + 1 :]), dtype)
            compute(self.xp, result.term, _transposed(array.term, shape, order), operation, shape[each])
            array = result[*[slice(None)] * each, None] if keepdims else result
        return array

    def _view(self) -> View:
        return self.term if isinstance(self.term, View) else self.stored()

    def _viewed(self, shape: tuple[int, ...], strides: tuple[int, ...], first: int | None = None) -> "Traced":
        view = self._view()
        return Traced(
            self.xp, view._replace(first=view.first if first is None else first, shape=shape, strides=strides), shape
        )

    def _unrecordable(self, *_: Any, **__: Any) -> Any:
        raise Unrecordable("the host would see its numbers")

    __array__ = __bool__ = __float__ = __int__ = __array_function__ = _unrecordable

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name) if name.startswith("_") else Unrecordable(name)


def _transposed(term: Term, shape: tuple[int, ...], order: list[int]) -> Term:
    if isinstance(term, View):
        strides = term.strides_in(shape)
        return term._replace(shape=tuple(shape[axis] for axis in order), strides=tuple(strides[axis] for axis in order))
    if isinstance(term, Applied):
        return term._replace(operands=tuple(_transposed(operand, shape, order) for operand in term.operands))
    return term
