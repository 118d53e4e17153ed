"""Nested tuples of plain values, in the types that an operator takes. The compiler may make their numbers symbolic."""

import json
from collections.abc import Sequence
from typing import Any, cast

import torch

from .._core.checks import real_number

_REAL, _INTEGER = "0.0", "0"  # stand for the next of each in the template


def encoded(value: Any) -> tuple[str, list[float], list[int]]:
    """A template in JSON, and its numbers. torch.compile traces this."""
    reals: list[float] = []
    integers: list[int] = []

    def template(value: Any) -> str:
        if isinstance(value, tuple):
            return "[" + ",".join([template(each) for each in value]) + "]"
        if value is None or isinstance(value, bool):
            return "null" if value is None else "true" if value else "false"
        if isinstance(value, str):
            return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
        if isinstance(value, (int, torch.SymInt)):
            integers.append(min(cast(int, value), 2**62))
            return _INTEGER
        reals.append(real_number(value, "Each number among the options") if type(value) is not float else value)
        return _REAL

    return template(value), reals, integers


def decoded(template: str, reals: Sequence[float], integers: Sequence[int]) -> Any:
    def as_tuples(value: Any) -> Any:
        return tuple(map(as_tuples, value)) if isinstance(value, list) else value

    of_reals, of_integers = iter(reals), iter(integers)
    parsers: dict[str, Any] = {"parse_float": lambda _: next(of_reals), "parse_int": lambda _: next(of_integers)}
    return as_tuples(json.loads(template, strict=False, **parsers))
