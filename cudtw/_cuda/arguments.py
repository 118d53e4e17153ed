"""Mirrors of the kernels' argument structs, which say what each field means."""

from ctypes import Structure, c_double, c_int64, c_void_p


class BatchArguments(Structure):
    _fields_ = (
        ("points", c_void_p),
        ("packed", c_void_p),
        ("starts", c_void_p),
        ("lengths", c_void_p),
        ("room", c_int64),
        ("order", c_void_p),
        ("series_count", c_int64),
        ("packed_points", c_int64),
        ("gradient", c_void_p),
        ("gradient_starts", c_void_p),
    )


class StoreArguments(Structure):
    _fields_ = tuple((name, c_int64) for name in ("width", "height", "most_rows", "first_strip", "panel_strips"))


class SweepArguments(Structure):
    _fields_ = (
        ("x", BatchArguments),
        ("y", BatchArguments),
        ("channels", c_int64),
        ("layout", c_int64),
        ("pair_count", c_int64),
        ("given_gamma", c_double),
        ("given_penalty", c_double),
        ("gamma", c_void_p),
        ("penalty", c_void_p),
        ("given_cost_scale", c_double),
        ("cost_gain", c_double),
        ("cost_scale", c_void_p),
        ("row_order", c_int64),
        ("column_order", c_int64),
        ("free_tail", c_int64),
        ("radius", c_int64),
        ("slope", c_double),
        ("lanes", c_int64),
        ("width", c_int64),
        ("most_rows", c_int64),
        ("height", c_int64),
        ("strips", c_int64),
        ("tape_steps", c_int64),
        ("strip_checkpoints", c_int64),
        ("first_pair", c_int64),
        ("first_strip", c_int64),
        ("panel_strips", c_int64),
        ("store", StoreArguments),
        ("tickets", c_void_p),
        ("seams", c_void_p),
        ("back_seams", c_void_p),
        ("tape", c_void_p),
        ("kept_seams", c_void_p),
        ("checkpoints", c_void_p),
        ("stored_costs", c_void_p),
        ("slopes", c_void_p),
        ("values", c_void_p),
        ("value_count", c_int64),
        ("reports_levels", c_int64),
        ("values_are_double", c_int64),
        ("poison", c_void_p),
        ("weights", c_void_p),
        ("parameter_sums", c_void_p),
        ("alignment", c_void_p),
        ("alignment_rows", c_int64),
        ("alignment_columns", c_int64),
    )


class MeasureArguments(Structure):
    _fields_ = (
        ("points", c_void_p),
        ("starts", c_void_p),
        ("room", c_int64),
        ("stated", c_void_p),
        ("finds_padding", c_int64),
        ("widths", c_void_p),
        ("allows_infinity", c_int64),
        ("channels", c_int64),
        ("parts", c_int64),
        ("lengths", c_void_p),
    )


class SizeArguments(Structure):
    _fields_ = (
        ("x", BatchArguments),
        ("y", BatchArguments),
        ("channels", c_int64),
        ("sizes", c_void_p),
    )


class SumArguments(Structure):
    _fields_ = (
        ("rows", c_void_p),
        ("weights", c_void_p),
        ("limits", c_void_p),
        ("sum_count", c_int64),
        ("width", c_int64),
        ("sums", c_void_p),
    )
