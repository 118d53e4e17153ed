"""The largest inputs. They are checked on shapes alone, so a refusal comes before anything is read or copied."""

from collections.abc import Sequence

MAX_LENGTH = 2**29  # a row, a column and a radius must add up in 32 bits
MAX_RECORDING = 2**48  # points of one that is searched for windows, a chunk at a time
MAX_CHANNELS = 2**20  # so that a cost tile's offsets fit in 32 bits
MAX_SERIES = 2**29  # one launch has a block for each series of both sides
MAX_PAIRS = 2**50  # a triangle's pair is found by a square root in float64
MAX_TABLE_CELLS = 2**31 - 2  # of one pair's accumulated costs: the parts of a result are counted in 32 bits

_OF_SERIES = ((MAX_SERIES, "series"), (MAX_LENGTH, "points in a series"), (MAX_CHANNELS, "channels"))
_OF_RECORDINGS = (_OF_SERIES[0], (MAX_RECORDING, "points in a series"), _OF_SERIES[2])
_OF_MATRICES = ((MAX_SERIES, "matrices"), (MAX_LENGTH, "rows"), (MAX_LENGTH, "columns"))


def is_allowed(shape: Sequence[int], of_matrices: bool = False) -> bool:
    return (
        shape[0] <= MAX_SERIES and shape[1] <= MAX_LENGTH and shape[2] <= (MAX_LENGTH if of_matrices else MAX_CHANNELS)
    )


def require_shape(name: str, shape: Sequence[int], of_matrices: bool = False, is_streamed: bool = False) -> None:
    if is_allowed(shape, of_matrices):
        return
    limits = _OF_MATRICES if of_matrices else _OF_RECORDINGS if is_streamed else _OF_SERIES
    for size, (limit, items) in zip(shape, limits, strict=True):
        if size > limit:
            raise ValueError(f"{name} has {size:,} {items}, and the limit is {limit:,}.")


def require_pairs(x_count: int, y_count: int) -> None:
    if x_count * y_count > MAX_PAIRS:
        raise ValueError(
            f"{x_count:,} series against {y_count:,} are {x_count * y_count:,} pairs, and the limit is {MAX_PAIRS:,}."
        )
