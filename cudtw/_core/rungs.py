"""What an engine needs to judge the sweeps of the signature solver "auto", which `signature/ladder.py` directs."""

from typing import NamedTuple

from .arrays import Array
from .batch import Batch
from .rule import Parameter

UNSOLVED = -1  # in place of a rung
LEAST_AIM = 2.0**-46  # for each rounding: about what the series' estimate gives where nothing cancels
MAGNIFICATION = 64  # of the roundings, by a grid in which little cancels
SPARE_POINTS = 256  # that cutting may add to a path, besides half its own number


class JudgedSide(NamedTuple):
    """A number for each path. Both sides have the same ones."""

    lengths: Array
    path_lengths: Array = None  # their product bounds the terms of the linear kernel's increments, which round
    signals: Array = None  # their product multiplies the aim
    # The paths with themselves. An error then counts in proportion to the pair's norm. And since a pair is no harder
    # than its harder path, the series is trusted from that one's rung on, even if the kernel is all rounding.
    own_values: Array = None
    own_rungs: Array = None


class Demand(NamedTuple):
    x: JudgedSide
    y: JudgedSide
    limit: float  # a pair with a larger error is unsolved
    aim: float  # and one with a smaller error is done
    # What a rule cannot see is counted in roundings: these, one for each point, and the product of the path lengths.
    roundings: float
    normalizes: bool  # then values are inverse hyperbolic sines, and only a rescaled rule may pass 2^512
    prefixes: int  # the values of each pair. The largest of their errors counts.
    skipped: Array = None  # bool: the pairs that may stay unsolved


class Attempt(NamedTuple):
    """One rung's sweep."""

    found: Array  # each value, with its error
    swept: Array  # bool: the pairs that it took, or None for all of them
    rung: int
    is_rescaled: bool
    is_series: bool
    most_points: int  # of the paths that the next rung takes
    epsilon: float  # the error of a rounding
    trust: float  # a larger estimate means nothing
    cost_scale: Parameter | None = None  # of a radial kernel in float32, which needs one within 2^-60 to 2^60


class Standing(NamedTuple):
    """Each pair's best attempt. Judging rung 0 fills it."""

    values: Array  # float64, NaN if unsolved
    errors: Array
    rungs: Array  # int8, UNSOLVED unless the value is finite
    pending: Array  # bool: for a later rung
    may_be_rounding: Array  # bool: those of them that the same rule could solve in a wider type


class Cut(NamedTuple):
    """Paths whose longest steps are cut into equal pieces, which leaves their linear kernel as it is.

    A step's share of the new points is its share of its path's length, so the host knows how many there can be.
    The paths start at 0, since an offset would cost the pieces their digits.
    """

    paths: Batch
    firsts: Array  # for each row of the whole paths' table: where its step's pieces start in the new one
    pieces: Array  # and how many it has, or 0 if it starts no step
