"""Mirrors of the kernels' argument structs, which say what each field means."""

from ctypes import Structure, c_double, c_int64, c_void_p

from ..arguments import REQUEST

MOST_AXES, MOST_OPERANDS = 4, 12  # as in kernels/cuda/elements.cu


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
    _fields_ = tuple(
        (name, c_int64)
        for name in (
            "width",
            "stride",
            "height",
            "most_rows",
            "skew_shift",
            "lead",
            "longest_direct",
            "first_strip",
            "panel_strips",
        )
    )


class SweepArguments(Structure):
    _fields_ = (
        *REQUEST,
        ("x", BatchArguments),
        ("y", BatchArguments),
        *((name, c_void_p) for name in ("listed", "gamma", "penalty", "cost_scale")),
        *((name, c_int64) for name in ("lanes", "width", "most_rows", "height", "strips", "tape_steps")),
        *((name, c_int64) for name in ("strip_checkpoints", "first_pair", "first_strip", "panel_strips")),
        *((name, c_int64) for name in ("ahead", "walking_warps")),
        ("store", StoreArguments),
        *((name, c_void_p) for name in ("tickets", "seams", "back_seams", "tape", "kept_seams", "checkpoints")),
        *((name, c_void_p) for name in ("stored_costs", "static_matrices", "frames", "slopes")),
    )


class ListArguments(Structure):
    _fields_ = (("job", SweepArguments), ("mask", c_void_p), ("listed", c_void_p), ("most", c_int64))


class ClearArguments(Structure):
    _fields_ = (("listed", c_void_p), ("first_pair", c_int64), ("words", c_void_p), ("word_count", c_int64))


class JudgedSide(Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("lengths", "path_lengths", "signals", "own_values", "own_rungs")),
        ("count", c_int64),
    )


class JudgeArguments(Structure):
    _fields_ = (
        ("x", JudgedSide),
        ("y", JudgedSide),
        *((name, c_int64) for name in ("pairs", "is_paired", "prefixes")),
        *((name, c_double) for name in ("limit", "aim", "roundings", "least_aim", "magnification")),
        *((name, c_void_p) for name in ("cost_scale", "skipped")),
        ("normalizes", c_int64),
        *((name, c_void_p) for name in ("found", "swept")),
        *((name, c_int64) for name in ("rung", "is_rescaled", "is_series", "most_points")),
        *((name, c_double) for name in ("epsilon", "trust")),
        *((name, c_void_p) for name in ("values", "errors", "rungs", "pending", "may_be_rounding")),
    )


class CutArguments(Structure):
    _fields_ = (
        ("whole", BatchArguments),
        *((name, c_int64) for name in ("channels", "spare_points")),
        *((name, c_void_p) for name in ("path_lengths", "points", "starts", "lengths", "firsts", "pieces")),
    )


class TransformArguments(Structure):
    _fields_ = (
        ("given", BatchArguments),
        *((name, c_void_p) for name in ("starts", "lengths")),
        *((name, c_int64) for name in ("channels", "transformed_channels", "lead_lag", "basepoint", "parts")),
        ("end_time", c_double),
        *((name, c_void_p) for name in ("source", "target")),
    )


class OverflowArguments(Structure):
    _fields_ = (("job", SweepArguments), ("on_matrices", c_int64))


class BlankArguments(Structure):
    _fields_ = (("marks", c_void_p), ("pairs", c_int64), ("size", c_int64), ("values", c_void_p))


class AddArguments(Structure):
    _fields_ = (
        ("batch", BatchArguments),
        *((name, c_void_p) for name in ("each", "mask")),
        *((name, c_int64) for name in ("rows", "channels", "others", "own_stride", "other_stride")),
        ("total", c_void_p),
    )


class ValidationArguments(Structure):
    _fields_ = (
        ("points", c_void_p),
        ("starts", c_void_p),
        ("room", c_int64),
        ("stated", c_void_p),
        ("finds_padding", c_int64),
        ("widths", c_void_p),
        ("infinity_sign", c_int64),
        ("channels", c_int64),
        ("parts", c_int64),
        ("lengths", c_void_p),
        ("least", c_double),
    )


class PackArguments(Structure):
    _fields_ = (("batch", BatchArguments), *((name, c_int64) for name in ("points", "channels", "stride", "as_steps")))


class SizeArguments(Structure):
    _fields_ = (
        ("x", BatchArguments),
        ("y", BatchArguments),
        ("channels", c_int64),
        ("sizes", c_void_p),
    )


class LabelArguments(Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("log_probs", "labels", "frame_counts", "label_counts")),
        *((name, c_void_p) for name in ("values", "gradient")),
        *((name, c_void_p) for name in ("costs", "rows", "columns", "links", "open_columns", "totals")),
        *((name, c_int64) for name in ("frames", "pairs", "classes", "most_labels", "label_room", "total_labels")),
        *((name, c_int64) for name in ("blank", "divides", "zero_infinity", "stride", "is_flat")),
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


class RunArguments(Structure):
    _fields_ = (
        ("points", c_void_p),
        ("firsts", c_void_p),
        ("counts", c_void_p),
        ("run_count", c_int64),
        ("channels", c_int64),
        ("sums", c_void_p),
    )


class Fill(Structure):
    """Of no kernel: the driver copies the bytes, or zeroes them if there is no source."""

    _fields_ = (("target", c_void_p), ("source", c_void_p))


class Operand(Structure):
    _fields_ = (("data", c_void_p), ("first", c_int64), ("strides", c_int64 * (MOST_AXES + 1)))


class ElementArguments(Structure):
    _fields_ = (
        ("result", Operand),
        ("operands", Operand * MOST_OPERANDS),
        ("constants", c_double * MOST_OPERANDS),
        ("sizes", c_int64 * (MOST_AXES + 1)),
        ("count", c_int64),
        ("lanes", c_int64),
    )
