from dataclasses import replace

from ....reference.ops.eltwise import Eltwise
from ....reference.ops.shared.exact_eltwise import COMPARISONS
from ....reference.tensors.dtypes import ALL_TYPES
from ...capabilities import Capabilities
from ...kernel import Dispatch
from ...key import Feature, Key
from ..reorder.reorder_exact import NOT_EXACT, store_constants
from .eltwise_vectors import EltwiseVectors


class EltwiseExact(EltwiseVectors):
    """The same vectors, of the operands' own kind: floats, ints or longs."""

    name = "eltwise_exact"
    key = Key(
        dtypes=ALL_TYPES,
        features=(Feature.ANY_TENSOR, "wrapping", "remainder", "comparison", "logic", "select"),
    )
    boundaries = {
        "input=3x{0}+3x{0}:dtype=i64": (16,),
        "input=4x24+4x1:mode=less": (),
        "input=2x4x3x8+1x4x1x8:mode=greater_equal,fmod": (),
        "input=2x1x4x8+2x3x4x8+1x1x1x1,1x3x1x2x4+2x3x2x2x4+2x1x2x2x4:mode=select": (),
        "input=5x16+5x16:dtype=i8:overflow=wrap:mode=sum,div": (),
        "input=4x1x16+1x5x16+4x5x1:dtype=i32": (),
    }

    def validate(self, op: Eltwise, device: Capabilities) -> str | None:
        return None if op.exact_by else NOT_EXACT

    def dispatch(self, op: Eltwise, device: Capabilities) -> Dispatch:
        vectors = super().dispatch(op, device)
        constants = {
            **vectors.constants,
            **store_constants(op, saturates=False),
            "OPERAND_TYPE": "float" if op.dtype.is_float else "WHOLE_TYPE",
            "SELECTS": op.mode == "select",
            "COMPARES": op.mode in COMPARISONS,
        }
        return replace(vectors, constants=constants)
