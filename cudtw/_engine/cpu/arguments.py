"""Mirrors of the structs in kernels/cpu/job.h, which say what each field means."""

from ctypes import CFUNCTYPE, Structure, c_double, c_int64, c_void_p

from ..arguments import NetworkArguments

Rest = CFUNCTYPE(None)


class Side(Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("points", "starts", "lengths", "series")),
        *((name, c_int64) for name in ("count", "longest")),
        *((name, c_void_p) for name in ("gradient", "gradient_starts")),
    )


class JobArguments(Structure):
    _fields_ = (
        ("x", Side),
        ("y", Side),
        *((name, c_int64) for name in ("channels", "layout", "pair_count")),
        ("selected", c_void_p),
        *((name, c_int64) for name in ("row_places", "mirrors")),
        *((name, c_double) for name in ("gamma", "penalty")),
        *((name, c_int64) for name in ("x_slack", "y_slack")),
        *((name, c_double) for name in ("cost_scale", "cost_gain")),
        *((name, c_int64) for name in ("row_order", "column_order", "free_tail", "radius")),
        ("slope", c_double),
        ("margin", c_int64),
        *((name, c_int64) for name in ("group", "columns", "height", "strips", "recomputes", "members")),
        *((name, c_void_p) for name in ("tickets", "halt")),
        ("rest", Rest),
        ("values", c_void_p),
        *((name, c_int64) for name in ("value_count", "reports_levels", "values_are_double")),
        *((name, c_void_p) for name in ("weights", "parameter_sums")),
        ("parameter_count", c_int64),
        ("alignment", c_void_p),
        *((name, c_int64) for name in ("alignment_rows", "alignment_columns", "x_reach", "y_reach")),
        *((name, c_void_p) for name in ("cursors", "spans", "span_starts")),
        ("network", NetworkArguments),
    )
