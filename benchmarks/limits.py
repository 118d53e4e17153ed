"""The least time that a GPU's units need for a job, and which of them binds."""

from typing import NamedTuple

_LANES, _SPECIAL_LANES = 128, 16  # of a multiprocessor, in a cycle
_LATENCY = 4  # cycles, of the quickest instruction


class Demand(NamedTuple):
    """What a cell takes, forward and backward, without padding or a row's own work. Counted in the loops for sm_90."""

    instructions: float
    specials: float = 0  # with the conversions to and from float64, which take the same unit
    moved_bytes: float = 0  # costs, tape and alignment
    chained: float = 0  # the instructions that wait for the left neighbour, one after the other


DTW = Demand(3, chained=2)
DOUBLE_DTW = Demand(8, chained=3)
GAK = Demand(29, 2)
SOFT = Demand(20, 2.5, chained=8)
LONG_SOFT = Demand(29, 1, chained=10)
DOUBLE_SOFT = Demand(70)  # half are in float64, and so take two slots
SOFT_GRADIENT = Demand(80, 7, 16, 15)
SMITH_WATERMAN = Demand(95, 15, 40, 16)
SIGNATURE_GRADIENT = Demand(41, 0, 8, 4)  # with the forward call
# Two cells of letters_hard share 5.5 instructions on integers, which take two slots each.
LETTERS = {"letters_hard": Demand(5.5, chained=3), "letters_smooth": Demand(11, chained=2)}
STEPS = {
    "softmin": Demand(81, 8, 16, 15),
    "hardmin": Demand(46, 1, 8, 7),
    "smoothmin": Demand(88, 7, 24, 15),
    "sparsemin": Demand(124, 7, 16, 20),
}


def binding(demand: Demand, cells: float, longest_path: int, seconds: float) -> str:
    """The limit that leaves the most time, and that time as a share of what was measured."""
    import cupy

    gpu = cupy.cuda.Device().attributes
    clock = 1e3 * gpu["ClockRate"]
    cycles, bandwidth = (
        gpu["MultiProcessorCount"] * clock,
        1e3 * gpu["MemoryClockRate"] * gpu["GlobalMemoryBusWidth"] / 4,
    )
    floors = {
        "issue": cells * demand.instructions / _LANES / cycles,
        "special functions": cells * demand.specials / _SPECIAL_LANES / cycles,
        "memory": cells * demand.moved_bytes / bandwidth,
        "the chain": longest_path * demand.chained * _LATENCY / clock,
    }
    name = max(floors, key=floors.__getitem__)
    return f"{floors[name] / seconds:.0%} of {name}"
