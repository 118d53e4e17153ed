"""The static kernels of the distance between two points, as in kernels/terms/radial.cuh."""

import math
from typing import NamedTuple

import numpy as np

from ..._core.arrays import Array, namespace
from ..._core.cost import CostKind

_SMALL_RADIUS = 1e-4  # below it the formula cancels, and its first term will do
_FAR_RADIUS = 1e3


class Radial(NamedTuple):
    """Its cost's scale is log2(e) / rbf_scale. The first parameter's gradient is in that scale."""

    name: str
    order: float  # of a Matérn kernel. The RBF kernel is their limit

    @property
    def cost(self) -> CostKind:
        return CostKind(f"Radial<{self.name}>::Increments", "SquaredEuclidean", on_segments=True, is_static=True)

    @property
    def stretch(self) -> float:
        """The squared length of a short step in the feature space, beside the RBF kernel's."""
        return 1 / (1 - 1 / self.order)

    def feature_squares(self, squares: Array) -> Array:
        """From squared distances over rbf_scale, to those in the feature space."""
        if self.order == math.inf:
            return -2 * np.expm1(-squares)
        radius = np.minimum(np.sqrt(4 * self.order * squares), _FAR_RADIUS)
        rest = (radius + (self.order > 2) * radius**2 / 3) * np.exp(-radius)
        whole = -2 * (np.expm1(-radius) + rest)
        return namespace(squares).where(radius < _SMALL_RADIUS, 2 * self.stretch * squares, whole)


RADIAL_KERNELS = {
    "rbf": Radial("Rbf", math.inf),
    "matern32": Radial("Matern<3>", 1.5),
    "matern52": Radial("Matern<5>", 2.5),
}
RADIAL_BY_COST = {kernel.cost: kernel for kernel in RADIAL_KERNELS.values()}
