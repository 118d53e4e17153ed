"""An engine reads rules and costs as data, and refuses those that it does not have."""

from dataclasses import dataclass

import numpy as np
import pytest

from cudtw._core.cost import CostSource
from cudtw._core.job import Sweep
from cudtw._core.rule import Rule
from cudtw._input.calls import Options, paired
from cudtw._measures.costs import NAMED_COSTS, SQUARED_EUCLIDEAN
from cudtw._measures.rules import GlobalAlignment, HardMin, SoftMin


@dataclass(frozen=True)
class Unknown(Rule):
    gamma: float = 1.0


def test_an_unknown_rule_is_an_error(backend):
    with (
        paired(np.ones(4), np.ones(5), Options()) as (call, _),
        pytest.raises(NotImplementedError, match="rule Unknown"),
    ):
        call.values(Sweep(Unknown(), CostSource(SQUARED_EUCLIDEAN)))


def test_an_unknown_cost_is_an_error():
    cost = CostSource(SQUARED_EUCLIDEAN._replace(name="Unknown"))
    with (
        paired(np.ones(4), np.ones(5), Options(device="cpu")) as (call, _),
        pytest.raises(RuntimeError, match="undeclared identifier 'Unknown'"),
    ):
        call.values(Sweep(HardMin(), cost))


def test_different_rules_and_costs_are_never_equal():
    rules = HardMin(1.0), GlobalAlignment(1.0), Unknown(1.0), SoftMin(1.0)
    sweeps = [
        Sweep(rule, CostSource(kind), features=features) for rule in rules for kind, features in NAMED_COSTS.values()
    ]
    assert all((first == second) == (first is second) for first in sweeps for second in sweeps)
