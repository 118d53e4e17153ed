"""What a recorded call takes for granted in place of waiting for the GPU, and how that is checked afterwards."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

_DISTRUSTED_CALLS = 32  # so that data which is always unusual wastes few launches


class Assumption(NamedTuple):
    """Of one array."""

    is_usual: Callable[[np.ndarray], bool]
    shape: tuple[int, ...]
    dtype: np.dtype
    offset: int  # of its copy, in bytes
    selection: int | None  # its number among the call's selections, if it is the mask of one

    def found_in(self, data: np.ndarray) -> np.ndarray:
        return np.ndarray(self.shape, self.dtype, data.data, self.offset)


@dataclass
class Assumptions:
    """One of the caller's buffers, into which a launch copies the arrays that it has assumed to be as usual."""

    buffer: int
    counts: list[int]  # the most pairs that each selection in turn has. Any further one has none.
    size: int = 0  # in bytes
    listed: list[Assumption] = field(default_factory=list)
    distrusted_calls: int = 0  # still to come
    larger_counts: tuple[int, ...] = ()  # for a launch to take this one's place

    def next_selection(self) -> int:
        number = sum(each.selection is not None for each in self.listed)
        self.counts += [0] * (number == len(self.counts))
        return number

    def are_worth_a_try(self) -> bool:
        """Ask once for each call. Data that has just been unusual is likely to be so again."""
        is_trusted = self.distrusted_calls <= 0
        self.distrusted_calls -= not is_trusted
        return is_trusted

    def first_wrong(self, data: np.ndarray) -> Assumption | None:
        """The later ones mean nothing then."""
        for each in self.listed:
            if not each.is_usual(each.found_in(data)):
                self.distrusted_calls = _DISTRUSTED_CALLS
                return each
        return None

    def learn(self, wrong: Assumption, data: np.ndarray) -> None:
        if (number := wrong.selection) is None:
            return
        count = int(np.count_nonzero(wrong.found_in(data)))
        # A sweep that is new leads to other selections after it.
        later = self.counts[number + 1 :] if self.counts[number] > 0 else []
        self.larger_counts = *self.counts[:number], 2 ** count.bit_length(), *later
