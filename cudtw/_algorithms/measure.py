"""What a measure is, to the tools that take any."""

import enum
import functools
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar, Self, cast

import numpy as np

from .._core.arrays import FLOAT64, Array
from .._core.band import Band
from .._core.checks import PLAIN_TYPES, plain
from .._core.job import Job, Sweep
from .._engine.call import Call
from .._input.batches import COSTS, MatrixKind
from .gradients import Gradients, Wanted
from .losses import Loss, loss_gradients, loss_values, loss_vjp

NO_SECOND_DERIVATIVES = (
    "These gradients cannot be differentiated again. cudtw has no third derivatives, and no second derivatives except "
    "of the values of soft_dtw, align, align_series and the sequence alignments."
)


class Kind(enum.Enum):
    DISTANCE = enum.auto()  # less for series that are alike; these are the ones that `metric` can name
    KERNEL = enum.auto()  # greater for series that are alike
    ALIGNMENT = enum.auto()  # of paired series or of matrices only


class Symmetry(enum.Enum):
    """Of a collection against itself."""

    NONE = enum.auto()
    MIRRORED = enum.auto()
    AVERAGED = enum.auto()  # each entry is the mean of both orders


def option(default: Any, check: Callable[[Any, str], Any]) -> Any:
    """A field of a measure. `check` takes its value and its name, and returns what is kept."""
    return field(default=default, metadata={"check": check})


@dataclass(frozen=True)
class Measure:
    """Its fields are its options, which are checked once. It is hashable, so work can be prepared for it."""

    name: ClassVar[str]
    kind: ClassVar[Kind] = Kind.DISTANCE
    is_smooth: ClassVar[bool] = False  # then its averages follow its gradient, and not its best paths
    no_path: ClassVar[float | None] = None  # the value of a pair that has none, if that is no error
    matrices: ClassVar[MatrixKind] = COSTS  # what x is, if there is no y
    margin: ClassVar[int] = 0  # the points at each end of a series that have no cells
    means_can_hurt: ClassVar[bool] = False  # whether means along its paths can also make a barycenter worse

    independent_channels = False

    def __post_init__(self) -> None:
        for each in fields(self):
            value, check = plain(getattr(self, each.name)), each.metadata.get("check")
            object.__setattr__(self, each.name, value if check is None else check(value, each.name))

    def __reduce__(self) -> tuple[Any, ...]:
        """Only its options travel. What it has cached holds constants that are told apart by identity."""
        return type(self), tuple(getattr(self, each.name) for each in fields(self))

    @classmethod
    def of(cls, *options: Any) -> Self:
        """From the values of its first fields. A repeated call gets the same object."""
        is_plain = PLAIN_TYPES.issuperset(map(type, options))
        return _remembered(cast(Hashable, cls), *options) if is_plain else cls(*options)

    @classmethod
    def picked(cls, options: Mapping[str, Any]) -> Self:
        """From those of these that it has."""
        return cls(**{each.name: options[each.name] for each in fields(cls) if each.name in options})

    def spelt_out(self) -> Self:
        """The same, with no option left to a default that a later release could change."""
        return self

    def describe(self, dtype: np.dtype) -> Sweep:
        """This also checks the options whose range depends on the type."""
        raise NotImplementedError

    def sweep(self, dtype: np.dtype) -> Sweep:
        if dtype not in self._sweeps:
            self._sweeps[dtype] = self.describe(dtype)
        return self._sweeps[dtype]

    @cached_property
    def _sweeps(self) -> dict[np.dtype, Sweep]:
        return {}

    def loss(self, call: Call) -> Loss:
        sweep, (smoothing, penalty, _) = self.sweep(call.dtype), call.learnt
        return Loss(
            sweep if smoothing is penalty is None else sweep._replace(rule=sweep.rule.learning(smoothing, penalty))
        )

    def compared(self, call: Call) -> Call:
        """With the series that its grids are made of, if it has best paths."""
        return call

    def totals(self, call: Call) -> Array:
        """What an average minimises."""
        return loss_values(call, self.loss(call), call.is_training)

    def finish(self, totals: Array) -> Array:
        """It must keep their order."""
        return totals

    def cutoff_for(self, distances: Any, dtype: np.dtype) -> Any:
        """Totals that none exceeds whose distance in this type is at most that. Both are in float64."""
        return distances

    def tabulated(self, totals: Array, job: Job) -> Array:
        """From the totals that its rule keeps, as (pairs, rows, columns), to those of its recurrence, in place."""
        return totals

    def values(self, call: Call) -> Array:
        return self.finish(self.totals(call))

    def gradients(self, call: Call, wanted: Wanted) -> Gradients:
        """Of each pair's total, for two batches of one size."""
        self.require_gradient()
        return loss_gradients(call, self.loss(call), wanted)

    def vjp(self, call: Call, cotangent: Array, wanted: Wanted, memo: Array = None) -> Gradients:
        """Of the weighted sum over all pairs. In a triangle, only the sum of `x` and `y` has a meaning."""
        self.require_gradient()
        return loss_vjp(call, self.loss(call), cotangent, wanted)

    def curvature(self, call: Call, tangents: Gradients, wanted: Wanted) -> Gradients:
        """Each pair's Hessian times tangents that are shaped like its gradients. The batches are padded."""
        raise RuntimeError(NO_SECOND_DERIVATIVES)

    def for_paths(self) -> "Measure":
        """The one whose best path is this one's."""
        raise ValueError(f"metric={self.name!r} has no best path.")

    def as_distance(self) -> "Measure":
        """The form that gives 0 for equal series."""
        return self

    @property
    def band(self) -> Band:
        return Band()

    @property
    def symmetry(self) -> Symmetry:
        return Symmetry.MIRRORED if self.sweep(FLOAT64).is_symmetric else Symmetry.NONE

    @property
    def work(self) -> int:
        """About how many of DTW's cells each pair of points is worth."""
        return 1

    @property
    def gradient_work(self) -> int:
        return 4 * self.work

    @property
    def sees_every_cell(self) -> bool:
        """Whether a GPU's value shows any NaN or inf in its inputs, which then need no search for them."""
        return False

    @property
    def is_prunable(self) -> bool:
        """Whether a pair can be given up as soon as all its paths have passed a cutoff."""
        return False

    @property
    def has_gradient(self) -> bool:
        return True

    @property
    def has_average(self) -> bool:
        return self.has_gradient

    @property
    def cell_weights(self) -> Callable[[Array, Array], Array] | None:
        """Gives the factors of the costs of some cells, from those and their grids' longer sides, unless all are 1."""
        return None

    @property
    def splits_channels(self) -> bool:
        """Whether each channel has a path of its own."""
        return self.independent_channels

    @property
    def has_negative_costs(self) -> bool:
        """Whether it may have."""
        if (formula := (sweep := self.sweep(FLOAT64)).cost.kind.formula) is not None:
            return formula.may_be_negative(sweep.cost.parameters)
        return sweep.cost.kind.is_signed and sweep.features is None

    def require_gradient(self) -> None:
        if not self.has_gradient:
            raise ValueError(f"metric={self.name!r} has no gradient.")

    def require_distances(self, subject: str) -> None:
        if self.has_negative_costs:
            is_named = self.sweep(FLOAT64).cost.kind.formula is None
            cause = 'cost="neg_dot" does not give' if is_named else "this cost may not give. Put it in fmax(0, ...)"
            raise ValueError(f"{subject} needs distances that are not negative, which {cause}.")


@functools.lru_cache(maxsize=256, typed=True)
def _remembered(kind: Any, *options: Any) -> Any:
    return kind(*options)
