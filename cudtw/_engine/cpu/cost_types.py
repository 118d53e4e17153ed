"""A type for each kind of cost, since Numba chooses code by type. They have the names of those in kernels/costs/."""

from typing import NamedTuple

from ..._core.cost import Cost


class TypedCost(NamedTuple):
    """The fields of `Cost` after its kind."""

    gain: float
    scale: float
    row_order: int
    column_order: int
    free_tail: bool


class SquaredEuclidean(TypedCost): ...


class HalfSquaredEuclidean(TypedCost): ...


class Euclidean(TypedCost): ...


class Manhattan(TypedCost): ...


class NegativeDot(TypedCost): ...


class GivenMatrix(TypedCost): ...


class LinearIncrements(TypedCost): ...


class RbfIncrements(TypedCost): ...


class GivenIncrements(TypedCost): ...


_BY_NAME = {each.__name__: each for each in TypedCost.__subclasses__()}


def typed(cost: Cost) -> TypedCost:
    if cost.kind.name not in _BY_NAME:
        raise NotImplementedError(f"The cost {cost.kind.name} has no twin on the CPU.")
    return _BY_NAME[cost.kind.name](cost.gain, float(cost.scale), *cost[3:])
