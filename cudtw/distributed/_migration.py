"""Reads the header of a store of format 1, which recorded only the options that were not at its release's defaults."""

from collections.abc import Mapping
from typing import Any

from .._measures.signature.measure import DEFAULT_RTOL
from ._recipes import Recipe, recorded_options

_BAND = {"sakoe_chiba_radius": None, "itakura_max_slope": None}
_DEFAULTS: dict[str, dict[str, Any]] = {
    "cdist_dtw": {
        "slack": 0, "independent_channels": False, "cost": "sqeuclidean", "squared": False, "steps": None,
        "divide_by": None, **_BAND,
    },
    "cdist_soft_dtw": {
        "gamma": 1.0, "divergence": False, "cost": "sqeuclidean", "warp_penalty": 0.0, "free_tail": False,
        "divide_by": None, **_BAND,
    },
    "cdist_gak": {"sigma": 1.0, "normalize": True, "log": False, **_BAND},
    "signature_gram": {
        "static_kernel": "linear", "rbf_scale": 1.0, "solver": "finite_difference", "normalize": False,
        "add_time": False, "end_time": 1.0, "lead_lag": False, "basepoint": False,
    },
}  # fmt: skip


def with_every_option(header: dict[str, Any]) -> dict[str, Any]:
    """Each in the one spelling that its measure gives it. The store itself stays as it is."""
    if (fingerprint := header["fingerprint"])["measure"] not in _DEFAULTS:
        return header
    options = _DEFAULTS[fingerprint["measure"]] | fingerprint["options"]
    return header | {
        "fingerprint": fingerprint | {"options": recorded_options(Recipe.of(fingerprint["measure"], options).measure)}
    }


def with_own_solver(header: Mapping[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    """A signature job that chooses no solver resumes a store of format 1 with the one that was the default then."""
    chooses = options.get("solver") is not None or options.get("rtol", DEFAULT_RTOL) != DEFAULT_RTOL
    if header.get("format_version") == 1 and not chooses:
        return options | {"solver": _DEFAULTS["signature_gram"]["solver"]}
    return options
