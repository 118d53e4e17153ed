"""Reads sequences of letters or of tokens. They become series of one channel, whose points are their tokens."""

from collections.abc import Hashable, Iterable, Mapping, Set
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Array, fits_float32, is_of, namespace, on_gpu, running_starts, to_host
from .alphabets import Alphabet, alphabets_of, require_matrix_shape
from .arrays import as_array, is_gpu_array, is_list, read_array
from .batches import stated_lengths
from .devices import home_engine
from .frames import as_frame, frame_values
from .given import Given, Packed

_CHECKED_AT_ONCE = 2**22


class Substitutions(NamedTuple):
    """A matrix on the host, and the letters of its rows and of its columns."""

    scores: np.ndarray
    rows: Alphabet
    columns: Alphabet

    @classmethod
    def read(cls, matrix: Any, alphabet: Any) -> "Substitutions":
        if isinstance(matrix, str):
            raise TypeError(
                f"matrix must hold numbers, not the name {matrix!r}. "
                f"Biopython has the usual ones: Bio.Align.substitution_matrices.load({matrix!r})."
            )
        alphabets, scores = alphabets_of(matrix, alphabet), to_host(read_array(matrix, "matrix"))
        if alphabets is not None:
            require_matrix_shape(scores.shape, alphabets)
        if scores.ndim != 2 or scores.size == 0:
            raise ValueError(f"matrix must have a row and a column for each letter, but has shape {scores.shape}.")
        return cls(scores, *map(Alphabet, scores.shape, alphabets or (None, None)))

    def dtype(self, dtype: Any) -> Any:
        """Of the results, by default."""
        return np.float32 if dtype is None and fits_float32([self.scores.dtype]) else dtype or np.float64

    def collections(self, A: Any, B: Any, x_lengths: Any, y_lengths: Any, names: str = "AB") -> tuple[Given, Given]:
        """Without `B`, one object twice."""
        if B is None and y_lengths is not None:
            raise ValueError(f"y_lengths was given without {names[1]}.")
        if B is None and (self.rows.size, self.rows.letters) != (self.columns.size, self.columns.letters):
            raise ValueError(f"To compare {names[0]} with itself, matrix needs the same letters on both sides.")
        x = read_sequences(A, names[0], self.rows, x_lengths)
        return x, x if B is None else read_sequences(B, names[1], self.columns, y_lengths)

    def pairs(self, a: Any, b: Any, x_lengths: Any, y_lengths: Any) -> tuple[Given, Given]:
        x = read_sequences(a, "a", self.rows, x_lengths, may_be_one=True)
        y = read_sequences(b, "b", self.columns, y_lengths, may_be_one=True)
        if not (x.is_single or y.is_single) and x.shape[0] != y.shape[0]:
            raise ValueError(
                f"a and b are paired in order, but a has {x.shape[0]} sequences and b has {y.shape[0]}. "
                "To compare every pair, use cdist_sequences."
            )
        return x, y


def read_sequences(value: Any, name: str, alphabet: Alphabet, lengths: Any = None, may_be_one: bool = False) -> Given:
    """Every token within its sequence's length is checked."""
    keys = list(value) if isinstance(value, Mapping) else None
    found = _unpacked(value if keys is None else list(value.values()), name)
    is_single = not isinstance(found, list) and (isinstance(found, str) or found.ndim == 1)
    if isinstance(found, list) and may_be_one and keys is None:
        is_single = _is_one_sequence(found, name, alphabet)
    if is_single and not may_be_one:
        raise ValueError(f"{name} must hold many sequences, but is one. For a single sequence, write [{name}].")
    if isinstance(found, list) and not is_single:
        labels = [f"{name}[{each!r}]" for each in (range(len(found)) if keys is None else keys)]
        found = [_one(*each) for each in zip(found, labels, strict=True)]
        given = _listed(found, labels, name, alphabet)
    else:
        given = Given(name, _tokens(_one(found, name) if is_single else found, name, alphabet), is_single)
    given.keys = keys
    if (place := _first_unknown(given, alphabet.size, lengths)) is not None:
        raise _unknown((found if is_single else found[place[0]])[place[1]], given, *place, alphabet)
    return given


def _unpacked(value: Any, name: str) -> Any:
    """A string, an array of numbers with one or two axes, or a list of anything else."""
    value = value.seq if is_of(value, "Bio.SeqRecord", "SeqRecord") else value
    if isinstance(value, bytes | bytearray):
        return value.decode("latin-1")
    if isinstance(value, str) or any(is_of(value, "Bio.Seq", kind) for kind in ("Seq", "MutableSeq")):
        return str(value)
    if (frame := as_frame(value)) is not None:
        if len(frame.columns) == 1 and not frame.schema.dtypes()[0].is_numeric():
            return frame[:, 0].to_list()
        value = frame_values(frame, name, "Pass the one column that holds the sequences.")
    value = value.to_pylist() if hasattr(value, "to_pylist") else value  # a column of Arrow
    is_array = hasattr(value, "shape") or is_gpu_array(value)
    if isinstance(value, Set | Mapping) or not (is_array or isinstance(value, Iterable)):
        raise TypeError(f"{name} must be a string, or letters or tokens in order, not {type(value).__name__}.")
    if not is_array:
        items = value if is_list(value) else list(value)
        return read_array(items, name) if len(items) and all(isinstance(each, Number) for each in items) else [*items]
    array = np.asarray(value) if _holds_objects(value) else as_array(value, name)
    if array.dtype.kind in "OSTU":
        return _unpacked(array.tolist(), name)
    if not 1 <= array.ndim <= 2:
        raise ValueError(f"{name} must hold tokens in the shape (T,) or (n, T), but has shape {array.shape}.")
    return read_array(array, name)


def _holds_objects(value: Any) -> bool:
    """Whether it is a column of a frame, which may hold text."""
    return len(getattr(value, "shape", ())) == 1 and hasattr(value, "to_list")


def _is_one_sequence(items: list[Any], name: str, alphabet: Alphabet) -> bool:
    """Whether a list holds letters, such as words or codons, and not sequences."""
    if not items or not isinstance(items[0], Hashable) or (isinstance(items[0], str) and _has_characters(alphabet)):
        if len(items) > 1 and all(isinstance(each, str) and len(each) == 1 for each in items):
            raise ValueError(
                f'{name} is a list of single letters, which is ambiguous. For one sequence write "".join({name}), and '
                f"for many of one letter each, [[letter] for letter in {name}]."
            )
        return False
    return isinstance(items[0], str) or items[0] in alphabet.places


def _has_characters(alphabet: Alphabet) -> bool:
    return all(isinstance(letter, str) and len(letter) == 1 for letter in alphabet.letters or ())


def _one(value: Any, name: str) -> Any:
    sequence: Any = value if type(value) is str else _unpacked(value, name)
    if getattr(sequence, "ndim", 1) != 1:
        raise ValueError(f"{name} must be one sequence, but has shape {sequence.shape}.")
    if len(sequence) == 0:
        raise ValueError(f"{name} is empty: it has no letters.")
    return sequence


def _tokens(sequence: Any, name: str, alphabet: Alphabet) -> Array:
    if alphabet.letters is None and isinstance(sequence, str | list):
        raise TypeError(f"{name} holds letters, so alphabet must be given, since matrix has none of its own.")
    return alphabet.tokens(sequence)


def _listed(sequences: list[Any], labels: list[str], name: str, alphabet: Alphabet) -> Given:
    if not sequences:
        return Given(name, np.zeros((0, 1), np.int32))
    if all(type(each) is str for each in sequences):
        parts = [_tokens("".join(sequences), name, alphabet)]
    else:
        parts = [_tokens(*each, alphabet) for each in zip(sequences, labels, strict=True)]
    if any(map(on_gpu, parts)):
        return Given(name, parts)
    return Packed(name, np.concatenate(parts)[:, None], np.array([len(each) for each in sequences], np.int64))


def _first_unknown(given: Given, size: int, lengths: Any) -> tuple[int, int] | None:
    """Its sequence, and its place there."""
    starts, before = running_starts(rooms := given.rooms), 0
    stated = rooms if lengths is None else stated_lengths(given, lengths)
    with home_engine(given.gpu).activated(), np.errstate(invalid="ignore"):
        for array in given.arrays:
            for first in range(0, len(array), rows := max(_CHECKED_AT_ONCE * len(array) // max(array.size, 1), 1)):
                tokens = array[first : first + rows].ravel()
                is_known = (tokens >= 0) & (tokens <= size - 1)
                if tokens.dtype.kind == "f":
                    is_known &= tokens % 1 == 0
                if not is_known.all():
                    places = before + to_host(namespace(tokens).flatnonzero(~is_known))
                    owners = np.searchsorted(starts, places, side="right") - 1
                    for at in np.flatnonzero(places - starts[owners] < stated[owners])[:1]:
                        return int(owners[at]), int(places[at] - starts[owners[at]])
                before += tokens.size
    return None


def _unknown(letter: Any, given: Given, sequence: int, place: int, alphabet: Alphabet) -> ValueError:
    subject, is_number = given.series_name(sequence), hasattr(letter, "item") and not isinstance(letter, str)
    if is_number and not alphabet.has_numbers:
        return ValueError(
            f"{subject} has the token {letter.item()} at position {place}, but tokens are whole numbers from 0 to "
            f"{alphabet.size - 1}. If that is padding, give {given.lengths_name}."
        )
    letter = letter.item() if is_number else letter
    return ValueError(f"{subject} has the letter {letter!r} at position {place}, which the alphabet lacks.")
