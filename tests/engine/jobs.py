"""Jobs that reach every rule and cost, for tests that only compile."""

import numpy as np

from cudtw import subsequence_options
from cudtw._core.band import Band
from cudtw._core.cost import CostSource
from cudtw._core.job import Slack, Sweep
from cudtw._core.rule import Output
from cudtw._measures.alignment.sequences import Affine, SmithWaterman
from cudtw._measures.alignment.steps import Steps
from cudtw._measures.costs import EUCLIDEAN, MANHATTAN, SQUARED_EUCLIDEAN
from cudtw._measures.letters.rules import LocalSum
from cudtw._measures.registry import MEASURES
from cudtw._measures.rules import GlobalAlignment, HardMin, SoftMin
from cudtw._measures.signature.radial import RADIAL_KERNELS
from cudtw._measures.signature.rules import (
    GIVEN_INCREMENTS,
    LINEAR_INCREMENTS,
    Goursat,
    Legendre,
    PowerSeries,
    Truncated,
)
from cudtw._measures.soft_dtw import SharpDTW

SOFT, SQUARES, MANY = SoftMin(1.0), CostSource(SQUARED_EUCLIDEAN), 65536
RBF_INCREMENTS = RADIAL_KERNELS["rbf"].cost
SINGLE, SLOPES = np.dtype("f4"), [(1, 1), (2, 1), (1, 2)]


def of_steps(on_matrix, **options):
    return Steps(on_matrices=on_matrix, **options).sweep(SINGLE)


def of_metric(name, **options):
    return MEASURES[name](**options).sweep(SINGLE)


def of_letters(**options):
    return of_metric("sequence_score", gap_open=-11, gap_extend=-1, **options)


# The measure, type, pairs, length and channels, and whether gradients are wanted.
JOBS = {
    "dtw": (Sweep(HardMin(), SQUARES), "f4", MANY, 256, 1, False),
    "abandoning": (
        Sweep(HardMin(), SQUARES, Band(radius=12), output=Output.UNLESS_FAR),
        "f4",
        16 * MANY,
        256,
        1,
        False,
    ),
    "narrow band": (Sweep(HardMin(), SQUARES, Band(radius=25)), "f4", 16 * MANY, 256, 1, False),
    "soft": (Sweep(SOFT, SQUARES), "f4", 16 * MANY, 256, 1, False),
    "five channels": (Sweep(HardMin(), SQUARES), "f4", MANY, 256, 5, False),
    "odd gradient": (Sweep(SOFT, SQUARES), "f4", MANY, 75, 2, True),
    "long dtw": (Sweep(HardMin(), SQUARES), "f4", MANY, 2048, 1, False),
    "paths": (Sweep(HardMin(), SQUARES, output=Output.PATH), "f4", MANY, 256, 1, False),
    "long path": (Sweep(HardMin(), SQUARES, output=Output.PATH), "f4", 1, 102_400, 1, False),
    "slack": (Sweep(HardMin(), SQUARES, output=Output.ENDS, slack=Slack(9, 9, 9, 9)), "f4", MANY, 256, 1, False),
    "search": (Sweep(HardMin(), SQUARES, output=Output.MATCHES, slack=Slack(9, 0, 9, 9)), "f4", MANY, 2048, 1, False),
    "banded soft": (Sweep(SOFT, SQUARES, Band(radius=25)), "f4", MANY, 256, 3, False),
    "double soft": (Sweep(SOFT, SQUARES), "f8", MANY, 256, 1, False),
    "wide gak": (Sweep(GlobalAlignment(1.0), SQUARES), "f4", MANY, 256, 64, False),
    "signature": (Sweep(Goursat(), CostSource(LINEAR_INCREMENTS)), "f4", MANY, 129, 4, False),
    "refined signature": (
        Sweep(Goursat(), CostSource(LINEAR_INCREMENTS, row_order=2, column_order=2)),
        "f4",
        MANY,
        129,
        4,
        False,
    ),
    "refined rbf": (
        Sweep(Goursat(), CostSource(RBF_INCREMENTS, row_order=2, column_order=2)),
        "f4",
        MANY,
        129,
        13,
        False,
    ),
    "long wide signature": (Sweep(Goursat(), CostSource(LINEAR_INCREMENTS)), "f4", 1, 9000, 30, False),
    "long double signature": (Sweep(Goursat(), CostSource(LINEAR_INCREMENTS)), "f8", 1, 9000, 16, False),
    "wide signature": (Sweep(Goursat(), CostSource(LINEAR_INCREMENTS)), "f4", MANY, 129, 32, False),
    "power series": (Sweep(PowerSeries(6, rescaled=True), CostSource(GIVEN_INCREMENTS)), "f4", MANY, 129, 129, False),
    "truncated": (
        Sweep(Truncated(4, 4), CostSource(LINEAR_INCREMENTS), output=Output.PREFIXES),
        "f4",
        MANY,
        129,
        4,
        False,
    ),
    "truncated gradient": (
        Sweep(Truncated(4, 4), CostSource(RADIAL_KERNELS["matern52"].cost)),
        "f4",
        MANY,
        129,
        4,
        True,
    ),
    "embeddings": (Sweep(HardMin(), SQUARES), "f4", MANY, 200, 768, False),
    "gradient of embeddings": (Sweep(SOFT, SQUARES), "f4", 16, 500, 1024, True),
    "very wide signature": (Sweep(Legendre(), CostSource(LINEAR_INCREMENTS)), "f4", MANY, 129, 128, True),
    "signature gradient": (Sweep(Goursat(), CostSource(LINEAR_INCREMENTS)), "f4", MANY, 129, 4, True),
    "long normalised gradient": (Sweep(Goursat(rescaled=True), CostSource(RBF_INCREMENTS)), "f4", 1, 30_000, 12, True),
    "gradient": (Sweep(SOFT, SQUARES), "f4", MANY, 256, 2, True),
    "wide double gradient": (Sweep(SOFT, CostSource(EUCLIDEAN), Band(slope=2.0)), "f8", MANY, 256, 40, True),
    "wide gradient": (Sweep(SOFT, SQUARES), "f4", 32, 512, 64, True),
    "hard gradient": (Sweep(HardMin(), SQUARES), "f4", MANY, 256, 12, True),
    "penalised gradient": (Sweep(SoftMin(1.0, 2.0), CostSource(MANHATTAN, free_tail=True)), "f4", 8, 1024, 16, True),
    "one long value": (Sweep(SOFT, SQUARES), "f4", 1, 102_400, 1, False),
    "one long gradient": (Sweep(SOFT, SQUARES), "f4", 1, 102_400, 1, True),
    "matrices": (of_steps(True, steps=SLOPES, **subsequence_options()), "f8", 4, 500, 500, True),
    "sparse steps": (of_steps(False, steps=SLOPES, minimum="sparsemin"), "f4", 512, 256, 2, True),
    "local": (SmithWaterman(gap=-1.0).sweep(SINGLE), "f4", 256, 512, 512, True),
    "banded affine": (Affine(40, None, 1.0, -3.0, -1.0, "global").sweep(SINGLE), "f4", MANY, 512, 512, False),
    "estimated signature": (Sweep(Legendre(estimates=True), CostSource(LINEAR_INCREMENTS)), "f4", MANY, 129, 4, False),
    "fourth-order gradient": (Sweep(Legendre(), CostSource(LINEAR_INCREMENTS)), "f4", MANY, 129, 4, True),
    "series gradient": (Sweep(PowerSeries(8, one_corner=True), CostSource(RBF_INCREMENTS)), "f8", MANY, 129, 2, True),
    **{name: (of_metric(name), "f4", 16 * MANY, 256, 1, False) for name in ("msm", "erp", "frechet")},
    "banded twe": (of_metric("twe", sakoe_chiba_radius=25), "f8", MANY, 256, 3, False),
    "long weighted path": (of_metric("wdtw")._replace(output=Output.PATH), "f4", 1, 2000, 1, False),
    "wide lcss": (of_metric("lcss"), "f4", MANY, 256, 40, False),
    "edr table": (of_metric("edr")._replace(output=Output.TABLE), "f4", 4, 256, 1, False),
    "pattern path": (of_metric("dtw", steps="symmetricP05")._replace(output=Output.PATH), "f4", MANY, 256, 2, False),
    "haversine": (of_metric("dtw", cost="haversine"), "f4", MANY, 256, 2, False),
    "haversine gradient": (of_metric("soft_dtw", cost="haversine"), "f4", 32, 256, 2, True),
    "letters": (of_letters(), "f4", 16 * MANY, 256, 1, False),
    "semiglobal path": (of_letters(mode="semiglobal")._replace(output=Output.PATH), "f8", 1, 9000, 1, False),
    "smooth letters": (of_letters()._replace(rule=LocalSum(1.0, (0.5, 0.5))), "f4", 16 * MANY, 256, 1, False),
    "forced alignment": (of_metric("forced_align")._replace(output=Output.PATH), "f4", 1, 102_400, 1, False),
    "sharp": (SharpDTW(cost="l1").sweep(SINGLE), "f4", MANY, 256, 3, True),
}

# With the bytes of their arguments.
ROUTINES = {
    "CopyWindows<double, float>": 72,
    "UnitVectors<float>": 64,
    "AcrossVectors<double, double>": 64,
    "Extremes<float>": 64,
    "LabelFrames<float>": 96,
    "ListColumns<float>": 80,
    "SegmentMeans<float, double>": 96,
    "WindowMoments<float>": 72,
    "LowerBounds<float, Euclidean, 4, double, true>": 192,
}
