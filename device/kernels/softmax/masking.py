"""What the kernels for a softmax with a scale or a mask share; see masking.h."""

from ....reference.ops.softmax import Softmax
from ....reference.tensors.dtypes import FLOATS
from ...key import Feature, Key

MASKED_KEY = Key(
    dtypes=FLOATS,
    features=(Feature.ANY_SOFTMAX, "scale", "bool_mask", "added_mask", "mask_shape", "mask_dtype"),
)
NOTHING_TO_APPLY = "there is no scale and no mask"


def mask_constants(op: Softmax) -> dict[str, int | float | str]:
    return {"SCALE": op.scale, "BOOL_MASK": op.mask == "bool", "ADDED_MASK": op.mask == "added"}
