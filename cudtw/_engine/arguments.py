"""Mirrors of the structs in kernels/common/, which say what each field means."""

import functools
from ctypes import Structure, c_double, c_int64, c_void_p
from typing import Any

from .._core.graph import MOST_STEPS, Tables

_TABLE_ARRAYS = Tables._fields[Tables._fields.index("weights") :]


class CellList(Structure):
    _fields_ = (
        ("row_starts", c_void_p),
        ("columns", c_void_p),
        ("weights", c_void_p),
        ("rows", c_int64),
        ("count", c_int64),
    )


class NetworkArguments(Structure):
    _fields_ = (
        ("given", c_double * (2 * MOST_STEPS)),
        ("parameters", c_void_p),
        ("starts", CellList),
        ("ends", CellList),
        ("rows", c_int64),
        ("columns", c_int64),
        ("slots", c_int64),
        ("weights", c_void_p),
        ("open_columns", c_void_p),
        ("tangents", c_void_p),
        ("cost_tangents", c_void_p),
        ("weight_tangents", c_void_p),
        ("offsets", c_void_p),
        ("end_totals", c_void_p),
        ("end_seeds", c_void_p),
        ("reports", c_void_p),
    )


def table_fields(tables: Tables) -> dict[str, Any]:
    """The numbers and arrays for `NetworkArguments`, under names for `set_field`."""
    named: dict[str, Any] = dict(zip(("network.rows", "network.columns", "network.slots"), tables.shape, strict=True))
    named |= {f"network.{name}": getattr(tables, name) for name in _TABLE_ARRAYS}
    for name, cells in (("starts", tables.starts), ("ends", tables.ends)):
        if cells is not None:
            listed = cells._asdict() | {"rows": len(cells.row_starts) // 2, "count": len(cells.columns)}
            named |= {f"network.{name}.{part}": value for part, value in listed.items()}
    return named


def set_field(arguments: Structure, path: str, value: object) -> None:
    """Of a path such as "x.points"."""
    *owners, name = path.split(".")
    setattr(functools.reduce(getattr, owners, arguments), name, value)
