"""The minimum over a list of end cells. Smoothmin and sparsemin need all its totals at once, which no sweep has."""

from typing import NamedTuple

import numpy as np

from ..._core.arrays import Array, namespace
from ..._core.graph import Minimum


class EndChoice(NamedTuple):
    """With a tangent, the first two are derivatives along it."""

    values: Array
    in_gamma: Array
    seeds: Array  # shaped like the totals


def choose_end(minimum: Minimum, totals: Array, order: Array, gamma: Array, gamma_tangent: Array) -> EndChoice:
    """`totals` is (pairs, ends, value and any tangent). A tie goes to the end that comes first in `order`."""
    xp, is_dual = namespace(totals), totals.shape[2] == 2
    best = totals[:, :, 0].min(axis=1, keepdims=True)
    exists = xp.isfinite(totals[:, :, 0]) & xp.isfinite(best)
    tangents = xp.where(exists, totals[:, :, -1], 0) if is_dual else 0
    if minimum is Minimum.HARD:
        shares = (xp.arange(totals.shape[1]) == order[totals[:, order, 0].argmin(axis=1)][:, None]) * 1.0
        zero = xp.zeros_like(best)
        excess, in_gamma, share_tangents, in_gamma_tangent = zero, zero, 0 * shares, zero
    else:
        leads = xp.maximum(xp.where(exists, (best - totals[:, :, 0]) / gamma, -np.inf), -1000)
        # Only differences count, and a large common part would cost digits.
        shift = xp.where(leads == 0, tangents, -np.inf).max(axis=1, keepdims=True) if is_dual else 0
        lead_tangents = xp.where(exists, (shift - tangents - leads * gamma_tangent) / gamma, 0) if is_dual else None
        choice = _sparse(leads, lead_tangents) if minimum is Minimum.SPARSE else _soft(minimum, leads, lead_tangents)
        excess, shares, in_gamma, share_tangents, in_gamma_tangent = choice
    values = best + gamma * excess
    if is_dual:
        values, in_gamma = _sum(shares * tangents) + in_gamma * gamma_tangent, in_gamma_tangent
    seeds = xp.where(exists[:, :, None], xp.stack([shares, share_tangents][: 1 + is_dual], axis=2), 0)
    has_path = xp.isfinite(best)
    return EndChoice(xp.where(has_path, values, best)[:, 0], xp.where(has_path, in_gamma, 0)[:, 0], seeds)


def _sum(terms: Array) -> Array:
    return terms.sum(axis=1, keepdims=True)


def _soft(minimum: Minimum, leads: Array, tangents: Array | None) -> tuple[Array, ...]:
    """The excess, the shares and the derivative in gamma, as in kernels/rules/minimums.cuh; then their tangents."""
    terms = np.exp(leads)
    shares = terms / _sum(terms)
    mean = _sum(shares * leads)
    apart = leads - mean
    if minimum is Minimum.SOFT:
        excess = -np.log(_sum(terms))
        choice = excess, shares, excess + mean
    else:
        choice = -mean, shares * (1 + apart), _sum(shares * apart**2)
    if tangents is None:
        return *choice, None, None
    moved = shares * (tangents - _sum(shares * tangents))
    if minimum is Minimum.SOFT:
        return *choice, moved, _sum(moved * apart)
    pulled = shares * (tangents - _sum(moved * apart + shares * tangents))
    return *choice, moved * (1 + apart) + pulled, _sum((moved * apart + 2 * pulled) * apart)


def _sparse(leads: Array, tangents: Array | None) -> tuple[Array, ...]:
    xp = namespace(leads)
    proposed = (xp.sort(leads, axis=1)[:, ::-1].cumsum(axis=1) - 1) / xp.arange(1, leads.shape[1] + 1)
    shares = xp.maximum(leads - proposed.max(axis=1, keepdims=True), 0)
    in_gamma = (_sum(shares**2) - 1) / 2
    choice = in_gamma - _sum(shares * leads), shares, in_gamma
    if tangents is None:
        return *choice, None, None
    counts = shares > 0
    moved = counts * (tangents - _sum(counts * tangents) / _sum(counts))
    return *choice, moved, _sum(shares * moved)
