"""From two sequences of letters to a matrix of scores."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from .._core.arrays import Array, on_gpu
from .._engine.cuda.lifetimes import Loan
from .._input.arrays import read_array


def substitution_scores(
    a: Sequence[Hashable], b: Sequence[Hashable], matrix: Any, alphabet: Sequence[Hashable] | None = None
) -> Array:
    """The score of matching each letter of ``a`` with each of ``b``.

    Parameters
    ----------
    a, b : str, Biopython Seq, or sequence of letters
        Upper and lower case are different letters.
    matrix : array-like or Tensor of shape (k, k), or a substitution matrix of Biopython
        Its rows are for the letters of ``a``. A tensor gives a tensor, and gets a gradient.
    alphabet : str or sequence of k letters, optional
        Those of the matrix, in order. By default a Biopython matrix's own, or a DataFrame's labels.

    Returns
    -------
    scores : array of shape (len(a), len(b))

    Examples
    --------
    >>> from cudtw import substitution_scores
    >>> substitution_scores("GA", "AAG", [[2, -1], [-1, 3]], "AG")
    array([[-1, -1,  3],
           [ 2,  2, -1]])
    """
    if hasattr(matrix, "columns"):
        alphabets = [matrix.index, matrix.columns]
    else:
        alphabets = [getattr(matrix, "alphabet", None)] * 2
    if alphabet is not None:
        if hasattr(matrix, "alphabet") and _letters(alphabet, "alphabet") != list(matrix.alphabet):
            raise ValueError(f"alphabet is {alphabet!r}, but matrix has its own, {matrix.alphabet!r}.")
        letters = _letters(alphabet, "alphabet")
        for labels in alphabets if hasattr(matrix, "columns") else ():
            if set(labels) == set(letters) and list(labels) != letters:
                raise ValueError(f"alphabet is {alphabet!r}, but matrix has its own order, {list(labels)}.")
        alphabets = [alphabet] * 2
    if alphabets[0] is None:
        raise TypeError("alphabet must be given, since matrix has none of its own.")
    is_tensor = hasattr(matrix, "requires_grad")
    matrix, alphabets = (
        matrix if is_tensor else read_array(matrix, "matrix"),
        [_letters(each, "alphabet") for each in alphabets],
    )
    if tuple(matrix.shape) != (shape := tuple(map(len, alphabets))):
        raise ValueError(f"matrix must have shape {shape}, to suit the alphabet, but has {tuple(matrix.shape)}.")
    rows, columns = _places(a, "a", alphabets[0]), _places(b, "b", alphabets[1])
    if not on_gpu(matrix):
        return matrix[rows][:, columns]
    with matrix.device, Loan(matrix, may_wait=False):
        return matrix[rows][:, columns]


def _letters(sequence: Any, name: str) -> list[Hashable]:
    try:
        return list(sequence.decode("latin-1") if isinstance(sequence, bytes) else sequence)
    except TypeError as error:
        raise TypeError(f"{name} must be a string or a sequence of letters, not {sequence!r}.") from error


def _places(sequence: Any, name: str, alphabet: list[Hashable]) -> np.ndarray:
    places = {letter: place for place, letter in enumerate(alphabet)}
    if len(places) < len(alphabet):
        repeated = next(letter for place, letter in enumerate(alphabet) if places[letter] != place)
        raise ValueError(f"alphabet has {repeated!r} twice.")
    letters = _letters(sequence, name)
    if unknown := [letter for letter in dict.fromkeys(letters) if letter not in places]:
        raise ValueError(
            f"{name} has letters that the alphabet lacks: {', '.join(map(repr, unknown))}. "
            f"The first is at position {letters.index(unknown[0])}."
        )
    return np.array([places[letter] for letter in letters], np.int64)
