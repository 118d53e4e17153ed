"""Soft-DTW as a graph, whose derivatives along a tangent are sharp DTW and DILATE's temporal term."""

import math
from typing import Any

import numpy as np

from ..._core.graph import Edge, Graph, Minimum, Source, Tangent, Weight
from ..._core.job import HardMin, Network, SoftMin, is_penalised
from ..soft_dtw import Loss, as_loss
from .nodes import path_nodes
from .solving import Problem


def soft_dtw_problem(loss: Loss, tangent: Tangent = Tangent.NONE, penalised: bool = False) -> Problem:
    """Its parameters are gamma and the penalty. Ties go as in `HardMin`."""
    rule = loss.measure.rule
    assert isinstance(rule, HardMin | SoftMin)
    diagonal = Edge(Source.HERE, weight=Weight.ONE)
    straight = diagonal._replace(penalty=int(penalised or is_penalised(rule)))
    nodes = path_nodes({(1, 1): diagonal, (1, 0): straight, (0, 1): straight})
    minimum, gamma = (Minimum.SOFT, rule.gamma) if isinstance(rule, SoftMin) else (Minimum.HARD, 1.0)
    parameters = (rule.penalty,) if isinstance(rule.penalty, float) else rule.penalty.reshape(1)
    return Problem(loss).with_measure(rule=Network(Graph(nodes, minimum, 2, tangent=tangent), gamma, parameters))


def sharp_loss(
    dtype: np.dtype, gamma: Any, divergence: bool, cost: str, divide_by: str | None, radius: Any, slope: Any
) -> Loss:
    is_mean = isinstance(gamma, float | np.floating) and gamma == math.inf
    loss = as_loss(dtype, 1.0 if is_mean else gamma, 0.0, divergence, cost, False, divide_by, radius, slope)
    return soft_dtw_problem(loss._replace(refines=True), Tangent.MEAN_COST if is_mean else Tangent.COST).loss
