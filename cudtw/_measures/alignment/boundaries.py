"""The cells where paths may start and end."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._core.checks import SLICE, real_number, whole_number
from ..._core.graph import CellList
from ..._core.limits import MAX_LENGTH
from ..._engine.call import Call, require_memory

Cells = Sequence[Sequence[Any]] | None
_FIELDS = 7
_CELLS_AT_ONCE = 2**20
_BYTES_FOR_A_CELL, _BYTES_FOR_AN_END = 96, 128  # while the list is sorted, and in each pair while its minimum is taken


class Boundary(NamedTuple):
    name: str
    # Rectangles: the first row and the stop, the same for columns, a weight, and whether each axis has a plain index.
    numbers: tuple[float, ...]

    @property
    def rectangles(self) -> np.ndarray:
        return np.reshape(self.numbers, (-1, _FIELDS))

    def is_only(self, row: int, column: int, weight: float) -> bool:
        return self.numbers[:-2] == (row, row + 1, column, column + 1, weight)

    def is_everywhere(self, weight: float) -> bool:
        return self.numbers[:-2] == (0, MAX_LENGTH, 0, MAX_LENGTH, weight)

    def listed(self, call: Call, pairs: int = 0) -> tuple[CellList, np.ndarray]:
        """With the places, in that list, of the cells in the order given. So many pairs will keep a total for each."""
        sizes, limits = np.array([call.x.longest, call.y.longest]), self.rectangles[:, :4].astype(np.int64)
        self._require_inside(call)
        firsts = np.clip(limits[:, ::2], -sizes, sizes)
        shapes = np.maximum(np.clip(limits[:, 1::2], -sizes, sizes) - firsts, 0)
        counts = shapes.prod(axis=1)
        needed = int(counts.sum(dtype=float)) * (_BYTES_FOR_A_CELL + pairs * _BYTES_FOR_AN_END)
        require_memory(f"The list of {self.name}", needed, call.budget, ", or list fewer cells")
        if not counts.any():
            raise ValueError(f"{self.name} has no cell inside a grid of {sizes[0]} x {sizes[1]}.")

        owner = np.repeat(np.arange(len(counts)), counts)
        within = np.divmod(np.arange(len(owner)) - (counts.cumsum() - counts)[owner], shapes[owner, 1])
        rows, columns, weights = *(firsts[owner].T + within), self.rectangles[owner, 4]
        _, kept, places = np.unique(rows * 2 * sizes[1] + columns, return_index=True, return_inverse=True)
        for cell in np.flatnonzero(weights[kept][places] != weights)[:1]:
            raise ValueError(f"{self.name} lists the cell ({rows[cell]}, {columns[cell]}) with two weights.")
        self._require_one_weight(call, rows[kept], columns[kept], weights[kept])
        row_starts = np.searchsorted(rows[kept], np.arange(-sizes[0], sizes[0] + 1)).astype(np.int64)
        return CellList(*map(call.engine.put, (row_starts, columns[kept], weights[kept]))), np.argsort(kept)

    def _require_inside(self, call: Call) -> None:
        """Of plain indices. Lengths that the host does not know leave such cells out."""
        for side, (batch, axis) in enumerate(((call.x, "row"), (call.y, "column"))):
            size = batch.shortest if batch.exact else batch.longest
            indices = self.rectangles[self.rectangles[:, side - 2] > 0, 2 * side]
            for index in indices[(indices < -size) | (indices >= size)][: min(batch.size, 1)]:
                raise ValueError(
                    f"{self.name} has the {axis} {index:.0f}, which is outside a grid with {size} {axis}s. "
                    "A slice takes only the cells that each pair has."
                )

    def _require_one_weight(self, call: Call, rows: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> None:
        """Of a cell that is counted from both ends of an axis, in any grid whose size the host knows."""
        meet = any(indices.min() < 0 <= indices.max() for indices in (rows, columns))
        if not (meet and weights.min() < weights.max() and call.x.exact and call.y.exact):
            return
        sizes = np.unique(np.stack([call.x.bounds, call.y.bounds], axis=1), axis=0)
        for some in np.array_split(sizes, len(sizes) * len(rows) // _CELLS_AT_ONCE + 1):
            n, m = some.T[:, :, None]
            i, j = rows + n * (rows < 0), columns + m * (columns < 0)
            places = np.where((i >= 0) & (i < n) & (j >= 0) & (j < m), i * m + j, -1)
            order = places.argsort(axis=1)
            places = np.take_along_axis(places, order, axis=1)
            clashes = (np.diff(places) == 0) & (np.diff(weights[order]) != 0) & (places[:, 1:] >= 0)
            for grid, at in np.argwhere(clashes)[:1]:
                first, second = (f"({rows[cell]}, {columns[cell]})" for cell in order[grid, at : at + 2])
                raise ValueError(
                    f"{self.name} gives two weights to {first} and {second}, which are one cell in a grid of "
                    f"{n[grid, 0]} x {m[grid, 0]}."
                )


def read_cells(cells: Any, name: str, corner: int, weight: float) -> tuple[float, ...]:
    """The numbers of a `Boundary`, from `plain` cells. `corner` and `weight` are the defaults."""
    cells = [(corner, corner)] if cells is None else cells
    if not isinstance(cells, list | tuple) or len(cells) == 0:
        raise ValueError(f"{name} must be a list of at least one (row, column, weight), not {cells!r}.")
    numbers: list[float] = []
    for cell in cells:
        if not isinstance(cell, list | tuple) or len(cell) not in (2, 3):
            raise ValueError(f"Each of {name} must be (row, column) or (row, column, weight), not {cell!r}.")
        row, column = (
            slice(*each[1:]) if isinstance(each, tuple) and each[:1] == (SLICE,) else each for each in cell[:2]
        )
        numbers += [*_limits(row, f"A row of {name}"), *_limits(column, f"A column of {name}")]
        numbers.append(real_number(cell[2], f"A weight of {name}") if len(cell) == 3 else weight)
        numbers += [0.0 if isinstance(index, slice) else 1.0 for index in (row, column)]
    return tuple(numbers)


def _limits(index: Any, name: str) -> tuple[float, float]:
    if not isinstance(index, slice):
        first = whole_number(index, name, least=-MAX_LENGTH, most=MAX_LENGTH)
        return float(first), float(first + 1)
    first = 0 if index.start is None else whole_number(index.start, name)
    stop = (0 if first < 0 else math.inf) if index.stop is None else whole_number(index.stop, name)
    if index.step not in (None, 1) or (index.stop is not None and (first < 0) != (stop < 0)):
        raise ValueError(f"{name} is {index}, but a slice must have no step, and count both limits from one end.")
    return float(max(min(first, MAX_LENGTH), -MAX_LENGTH)), float(max(min(stop, MAX_LENGTH), -MAX_LENGTH))


def subsequence_options(start_slack: int | None = None, end_slack: int | None = None) -> dict[str, Any]:
    """Options of `align` under which all the rows, a query, match a stretch of the columns.

    Parameters
    ----------
    start_slack, end_slack : int, optional
        The most columns that may be left out before the match, and after it. By default any number.

    Returns
    -------
    options : dict
        ``starts``, ``ends`` and ``pin_starts``. The starts are pinned: no step leads into one.

    Examples
    --------
    >>> from cudtw import align_series, subsequence_options
    >>> float(align_series([1, 2], [9, 9, 1, 2, 9], gamma=0, **subsequence_options()))
    0.0
    """
    first = MAX_LENGTH if start_slack is None else whole_number(start_slack, "start_slack", least=0) + 1
    last = MAX_LENGTH if end_slack is None else whole_number(end_slack, "end_slack", least=0) + 1
    return {"starts": [(0, slice(first), 1.0)], "ends": [(-1, slice(-last, None), 0.0)], "pin_starts": True}


def partial_matching_options() -> dict[str, Any]:
    """Options of `align` that match some rows with some columns, one to one and in order, and skip the rest for free.

    At least one pair is matched, so good matches need negative costs. A smooth minimum counts a matching once for
    each way of skipping.

    Returns
    -------
    options : dict
        ``step_weights``, ``starts`` and ``ends``, for the default steps.

    Examples
    --------
    >>> from cudtw import align, partial_matching_options
    >>> float(align([[-2, 5, 1], [4, 3, -1]], gamma=0, **partial_matching_options()))
    -3.0
    """
    every = slice(None)
    return {"step_weights": (0.0, 0.0, 1.0), "starts": [(every, every, 1.0)], "ends": [(every, every, 0.0)]}
