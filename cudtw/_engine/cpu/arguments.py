"""Mirrors of the structs in kernels/cpu/job.h, which say what each field means."""

from ctypes import CFUNCTYPE, Structure, c_int64, c_void_p

from ..arguments import REQUEST

Rest = CFUNCTYPE(None)


class Side(Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("points", "starts", "lengths", "series")),
        *((name, c_int64) for name in ("count", "longest")),
        *((name, c_void_p) for name in ("gradient", "gradient_starts")),
    )


class JobArguments(Structure):
    _fields_ = (
        *REQUEST,
        ("x", Side),
        ("y", Side),
        ("selected", c_void_p),
        *((name, c_int64) for name in ("row_places", "mirrors")),
        *((name, c_int64) for name in ("group", "columns", "height", "strips", "recomputes", "members")),
        *((name, c_void_p) for name in ("tickets", "halt")),
        ("rest", Rest),
    )
