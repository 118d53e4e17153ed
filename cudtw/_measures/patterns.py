"""Step patterns for DTW. kernels/rules/step_pattern.cuh has their recurrence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from .._core.checks import one_of
from .._core.rule import Rule, RuleType, Usage, flag_name
from .alignment.steps import read_steps

# From one cell of a path to the next: its rows and columns, and the sixths of that next cell's cost that it pays.
Move: TypeAlias = tuple[int, int, int]
Step: TypeAlias = tuple[Move, ...]
StepsOption = str | Sequence[tuple[int, int]]

_MOST_STEPS, _MOST_REACH = 8, 4
_SOURCES = {(1, 1): "DIAG", (1, 0): "UP", (0, 1): "LEFT"}
_DIRECTIONS = {"D": (1, 1), "U": (1, 0), "L": (0, 1)}


def _symmetric(*steps: str) -> tuple[Step, ...]:
    """Each move pays for the points of both series that it takes."""
    return tuple(tuple((*_DIRECTIONS[move], 6 * sum(_DIRECTIONS[move])) for move in step) for step in steps)


def _asymmetric(*steps: str) -> tuple[Step, ...]:
    """Each step pays for the points of x that it takes. One that also stays in a row shares that among its moves."""
    return tuple(
        tuple((*_DIRECTIONS[move], 6 * (len(step) - step.count("L")) // len(step)) for move in step) for step in steps
    )


def _plain(*steps: tuple[int, ...]) -> tuple[Step, ...]:
    return tuple(((rows, columns, 6),) for rows, columns in steps)


# Sakoe and Chiba (1978), table I. The names, and the order that breaks ties, are those of Giorgino (2009).
_SLOPES = {"P05": ("DLL", "DL", "D", "DU", "DUU"), "P1": ("DL", "D", "DU"), "P2": ("DDL", "D", "DDU")}
PATTERNS: dict[str, tuple[Step, ...]] = {
    "symmetric1": _plain((1, 1), (0, 1), (1, 0)),
    "symmetric2": _symmetric("D", "L", "U"),
    "asymmetric": _plain((1, 0), (1, 1), (1, 2)),
    **{f"symmetric{name}": _symmetric(*steps) for name, steps in _SLOPES.items()},
    **{f"asymmetric{name}": _asymmetric(*steps) for name, steps in _SLOPES.items()},
}


def as_pattern(steps: Any, name: str) -> Any:
    if isinstance(steps, str):
        return one_of(steps, name, *PATTERNS)
    if not isinstance(steps, tuple):
        raise TypeError(
            f'{name} must be the name of a pattern, such as "symmetric2", or a list of pairs (rows, columns).'
        )
    pairs = read_steps(steps, name, _MOST_STEPS, _MOST_REACH)
    for step in (step for step in pairs if step[0] == 0 and step[1] > 1):
        raise ValueError(f"{name} has {step}, but a step that stays in its row must go one column.")
    return pairs


@dataclass(frozen=True)
class StepPattern(Rule):
    steps: tuple[Step, ...]

    has_path = takes_slack = may_lack_path = True

    @classmethod
    def of(cls, pattern: Any) -> "StepPattern":
        return cls(PATTERNS[pattern] if isinstance(pattern, str) else _plain(*pattern))

    @property
    def is_symmetric(self) -> bool:  # type: ignore[override]
        return {tuple((columns, rows, paid) for rows, columns, paid in step) for step in self.steps} == {*self.steps}

    @property
    def most_skipped(self) -> int:
        """The cells that a move passes over, which may lie outside a band."""
        return max(max(move[:2]) for step in self.steps for move in step) - 1

    def as_type(self, usage: Usage) -> RuleType:
        passing: dict[str, int] = {}  # the hop into each node that holds a step on its way, and that node's number
        last = []
        for step in self.steps:
            node, (*hops, (source, paid)) = 0, (hop for move in step for hop in _hops(*move))
            for each in hops:
                node = passing.setdefault(f"Hop<Source::{each[0]}, {node}, {each[1]}>", 2 + len(passing))
            back = int.from_bytes([16 * rows + columns for rows, columns, _ in step])
            last.append(f"Hop<Source::{source}, {node}, {paid}, {back}>")
        moves = [[move[:2] for move in step] for step in self.steps]
        start, enters_by_steps = [*moves, [(1, 1)]].index([(1, 1)]), all(each[0] == (1, 1) for each in moves)
        lists = ", ".join(f"Hops<{', '.join(each)}>" for each in (passing, last))
        name = f"StepPattern<{usage.real}, {flag_name(enters_by_steps)}, {start}, {lists}>"
        nodes, bits = 2 + len(passing), 2 if max(len(last), start + 1) <= 4 else 4
        size, slots = nodes * usage.dtype.itemsize, (nodes + 2 * len(last)) * usage.words**2
        return RuleType(name, size, 0, nodes * usage.words + 1, slots, step_bits=bits)


def _hops(rows: int, columns: int, paid: int) -> list[tuple[str, int]]:
    """Between neighbours. Only the last enters a cell of the path."""
    first = min(rows, 1), min(columns, 1)
    if first == (rows, columns):
        return [(_SOURCES[first], paid)]
    return [(_SOURCES[first], 0), *_hops(rows - first[0], columns - first[1], paid)]
