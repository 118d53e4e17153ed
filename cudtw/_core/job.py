"""What an engine is asked to do: a rule and a cost, over pairs of series, inside a band."""

import enum
import math
from typing import Any, NamedTuple

from .arrays import Array, namespace
from .band import Band
from .batch import Batch
from .cost import CostSource, Features
from .rule import Output, Rule, Usage

DEFAULT_MEMORY_BUDGET = 2 * 2**30


class Slack(NamedTuple):
    """How many points a hard minimum's path may leave out at each end, of one series or the other."""

    x_start: int = 0
    x_end: int = 0
    y_start: int = 0
    y_end: int = 0


class Sweep(NamedTuple):
    """What fills a grid. Unless a parameter is an array, it is hashable."""

    rule: Rule
    cost: CostSource
    band: Band = Band()
    features: Features | None = None  # a job's batches hold them already
    output: Output = Output.VALUE
    slack: Slack = Slack()  # the value stays that of the last cell
    divide_by: str | None = None  # of the least total, by the lengths up to its path's end. Engines leave that out

    @property
    def is_symmetric(self) -> bool:
        is_square = self.band.is_symmetric and self.cost.row_order == self.cost.column_order
        is_square &= self.slack[:2] == self.slack[2:] and self.divide_by not in ("n", "m") and self.rule.is_symmetric
        return is_square and (self.features is None or self.features.is_symmetric)


class Layout(enum.IntEnum):
    PAIRED = 0
    ALL_PAIRS = 1
    TRIANGLE = 2  # all pairs of x with itself, each computed once


class Selection(NamedTuple):
    """Some of a job's pairs."""

    mask: Array  # bool, contiguous, in the job's shape; a triangle's is symmetric
    most: int  # no more are selected. Finding out how many takes a synchronisation.
    is_rare: bool = False  # whether there are most likely none, so that few launches and little memory come first

    def of_block(self, block: tuple[slice, slice]) -> "Selection":
        return self._replace(mask=namespace(self.mask).ascontiguousarray(self.mask[block]))


class Cutoffs(NamedTuple):
    """The greatest totals that matter, in float64, for each series. A pair has the greater of its two."""

    x: Array
    y: Array = None


class Spread(NamedTuple):
    """Bounds on how much the two lengths of any pair differ, which widens a band."""

    gap: int
    ratio: float  # of the rows to the columns


def prefix_count(output: Output, x: Batch, y: Batch) -> int:
    """The kernels that each pair reports."""
    return {Output.PREFIXES: x.longest, Output.PREFIX_TABLE: x.longest * y.longest}.get(output, 1)


class Job(NamedTuple):
    sweep: Sweep
    x: Batch
    y: Batch
    layout: Layout = Layout.PAIRED
    selection: Selection | None = None
    spread: Spread | None = None  # if the host knows more than the batches' bounds say
    cutoffs: Cutoffs | None = None  # for `Output.UNLESS_FAR`

    def without_arrays(self, sweep: Sweep) -> Any:
        """All that a plan depends on, as a key, with this sweep in place of its own."""
        selection = self.selection and self.selection._replace(mask=None)
        spread = self._spread() if self.sweep.band.limits_cells else None
        return Job(sweep, self.x.without_arrays(), self.y.without_arrays(), self.layout, selection, spread)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.x.size,) if self.layout is Layout.PAIRED else (self.x.size, self.y.size)

    @property
    def parts(self) -> tuple[int, ...]:
        """The shape of what one pair reports."""
        rule = self.sweep.rule
        with_error = (2,) * rule.estimates
        if self.sweep.output in (Output.PREFIXES, Output.PREFIX_TABLE):
            return prefix_count(self.sweep.output, self.x, self.y), *with_error
        if self.sweep.output in (Output.ENDS, Output.MATCHES):
            return ((sum(self.reach) + 1) * (1 + (self.sweep.output is Output.MATCHES)) + 1,)
        if self.sweep.output is Output.LEAST_END:
            return (2,)
        if self.sweep.output is Output.TABLE:
            return (self.x.longest * self.y.longest + 1,)
        return (rule.levels,) if self.sweep.output is Output.LEVELS else with_error

    @property
    def reach(self) -> tuple[int, int]:
        """How many rows above the last cell, and how many columns before it, a path may end."""
        slack = self.sweep.slack
        return min(slack.x_end, self.x.longest - 1), min(slack.y_end, self.y.longest - 1)

    @property
    def pair_count(self) -> int:
        """The most that are swept."""
        return self.layout_pairs if self.selection is None else min(self.selection.most, self.layout_pairs)

    @property
    def layout_pairs(self) -> int:
        return self.x.size * (self.x.size + 1) // 2 if self.layout is Layout.TRIANGLE else math.prod(self.shape)

    @property
    def cell_channels(self) -> int:
        """The channels that one cell's cost is summed over."""
        return 1 if self.sweep.cost.kind.term is None else self.x.channels

    @property
    def most_rows(self) -> int:
        return self.sweep.cost.extent(self.x.longest, self.sweep.cost.row_order)

    @property
    def most_columns(self) -> int:
        return self.sweep.cost.extent(self.y.longest, self.sweep.cost.column_order)

    def usage(self, is_exact: bool, has_special_functions: bool) -> Usage:
        sweep, rows = self.sweep, self.most_rows
        kind = sweep.output, any(sweep.slack), sweep.cost.kind.is_signed
        return Usage(self.x.dtype, is_exact, rows + self.most_columns, rows, *kind, has_special_functions)

    def strip_height(self, width: int) -> int:
        """A bound on the rows swept in a strip of `width` columns."""
        band = self.sweep.band
        return band.strip_height(self.most_rows, *self._spread(), width) if band.limits_cells else self.most_rows

    def _spread(self) -> Spread:
        x, y, tail = self.x, self.y, self.sweep.cost.free_tail
        if self.spread is not None:
            return self.spread
        if self.layout is Layout.PAIRED and x.exact and y.exact and x.size > 0:
            return Spread(int(abs(x.bounds - y.bounds).max()), float(((x.bounds + tail) / (y.bounds + tail)).max()))
        return Spread(max(x.longest - y.shortest, y.longest - x.shortest), (x.longest + tail) / (y.shortest + tail))
