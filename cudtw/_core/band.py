"""Sakoe-Chiba and Itakura bands. kernels/common/band.cuh holds the same formulas."""

import math
from typing import Any, NamedTuple

import numpy as np


class Band(NamedTuple):
    radius: int = -1  # negative for no Sakoe-Chiba band
    slope: float = 0.0  # 0 for no Itakura band
    margin: int = 0  # rows on both sides that are closed to paths, but that long steps pass over

    @property
    def limits_cells(self) -> bool:
        return self.radius >= 0 or self.slope > 0

    @property
    def is_symmetric(self) -> bool:
        return self.slope == 0

    def strip_height(self, n: int, gap: int, ratio: float, width: int) -> int:
        """A bound on the rows swept for `width` neighbouring columns, the one above the band included.

        It holds for grids with at most `n` rows, `gap` between their sides, and `ratio` rows for a column.
        """
        if self.radius >= 0:
            rows: float = gap + 2 * self.radius + width + 1
        else:
            # The parallelogram lies between its two shallow sides, and its top climbs no faster than the steep ones.
            rows = n * (1 - 1 / self.slope) + self.slope * ratio * (width + 1) + 3
        return math.ceil(min(n, rows + 2 * self.margin))

    def leaves_path(self, n: int, m: int) -> bool:
        first, last = row_limits(self, n, m, np.arange(m))
        connected = np.all(first <= last) and np.all(first[1:] <= last[:-1] + 1)
        return bool(connected and first[0] == 0 and last[-1] == n - 1)

    def require_path(self, n: int, m: int, free_tail: bool) -> None:
        if self.slope > 0 and not self.leaves_path(n + free_tail, m + free_tail):
            raise ValueError(
                f"itakura_max_slope={self.slope:g} leaves no path between series of lengths {n} and {m}: "
                f"{'raise it, or ' if min(n, m) > 2 else ''}use sakoe_chiba_radius, which always leaves one."
            )


def row_limits(band: Band, n: int, m: int, column: Any) -> tuple[Any, Any]:
    """The first and last row allowed in a column, as floats. Neither ever decreases from column to column."""
    if band.radius >= 0:
        first = column - float(max(m - n, 0) + band.radius)
        last = column + float(max(n - m, 0) + band.radius)
    else:
        # Lines are rounded to hundredths. The operations are in tslearn's order, so that ties round the same way.
        steep, shallow = band.slope * (n / m), 1 / band.slope * (n / m)
        steep_to_end = n - 1 - steep * (m - 1) + steep * column
        shallow_to_end = n - 1 - shallow * (m - 1) + shallow * column
        first = np.ceil(np.rint(np.maximum(shallow * column, steep_to_end) * 100) / 100)
        last = np.floor(np.rint(np.minimum(steep * column, shallow_to_end) * 100) / 100)
    return np.maximum(first, 0.0), np.minimum(last, n - 1.0)
