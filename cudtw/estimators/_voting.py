"""The decisions of a fitted `SVC`, from its public arrays. Keeping the object would tie a pickle to its version."""

from itertools import pairwise

import numpy as np

from .._core.arrays import running_starts


def duels(kernels: np.ndarray, counts: np.ndarray, coefficients: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
    """(series, pairs of classes): positive for the first of the pair. The support vectors come class by class."""
    limits, (first, second) = running_starts(counts), np.triu_indices(len(counts), 1)
    # Each class has a row of coefficients for each other class.
    sums = np.stack([kernels[:, a:b] @ coefficients[:, a:b].T for a, b in pairwise(limits)], axis=1)
    margins = sums[:, first, second - 1] + sums[:, second, first] + intercepts
    return -margins if len(counts) == 2 else margins  # scikit-learn flips both arrays for two classes


def _by_class(of_first: np.ndarray, of_second: np.ndarray, count: int) -> np.ndarray:
    totals, (first, second) = np.zeros((count, len(of_first))), np.triu_indices(count, 1)
    np.add.at(totals, first, of_first.T)
    np.add.at(totals, second, of_second.T)
    return totals.T


def votes(margins: np.ndarray, count: int) -> np.ndarray:
    return _by_class(margins > 0, margins <= 0, count)


def class_scores(margins: np.ndarray, count: int) -> np.ndarray:
    """The votes, and to break their ties, the summed margins squeezed to less than a third of one."""
    totals = _by_class(margins, -margins, count)
    return votes(margins, count) + totals / (3 * (abs(totals) + 1))
