"""What both kernels claim, and the constants of tallies.h."""

from ....reference.ops.reduce import MODES, Reduce
from ....reference.tensors.dtypes import ALL_TYPES, DType
from ...kernel import Constants
from ...key import Feature, Key

EVERY_REDUCTION = Key(
    dtypes=ALL_TYPES,
    features=(
        Feature.ANY_TENSOR | Feature.ACTIVATION,
        *(f"mode_{mode}" for mode in MODES),
        *("several_axes", "last_ties"),
    ),
)
# What is taken of each member, how those terms are combined, and what is made of the total.
_STEPS = {
    "sum": ("VALUE", "SUM", "TOTAL"),
    "mean": ("VALUE", "SUM", "MEAN"),
    "max": ("VALUE", "MAX", "TOTAL"),
    "min": ("VALUE", "MIN", "TOTAL"),
    "argmax": ("VALUE", "MAX", "PLACE"),
    "argmin": ("VALUE", "MIN", "PLACE"),
    "prod": ("VALUE", "PROD", "TOTAL"),
    "l1": ("SIZE", "SUM", "TOTAL"),
    "l2": ("SQUARE", "SUM", "ROOT"),
    "sum_squares": ("SQUARE", "SUM", "TOTAL"),
}


def total_type(op: Reduce) -> DType:
    if op.dtype.is_float:
        return DType.F32
    if op.mode.endswith(("max", "min")):
        return DType.I64 if op.dtype is DType.I64 else DType.I32
    # Only unsigned arithmetic is sure to wrap.
    return DType.U64 if op.out_dtype is DType.I64 else DType.U32


def place_type(op: Reduce) -> DType:
    """As wide as the total where it can be, since a vector is selected by a mask of its width."""
    is_long = op.gives_index and (op.dtype is DType.I64 or op.members > DType.I32.limits[1])
    return DType.I64 if is_long else DType.I32


def tally_constants(op: Reduce) -> Constants:
    return {
        **dict(zip(("TERM", "COMBINE", "FINISH"), _STEPS[op.mode], strict=True)),
        "TOTAL_TYPE": total_type(op).c_type,
        "PLACE_TYPE": place_type(op).c_type,
        "OUTPUT_TYPE": op.out_dtype.c_type,
        "FLOAT_OUTPUT": op.out_dtype.is_float,
        "FINDS_PLACE": op.gives_index,
        "LAST_TIES": op.ties == "last",
    }
