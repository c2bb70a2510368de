from math import prod

from ....reference.ops.gemm import Gemm
from ....reference.tensors.dtypes import DATA_TYPES
from ...capabilities import Capabilities
from ...codegen.placement import element_at
from ...codegen.sizes import ITEM_GROUP_SIZE, one_item_each
from ...kernel import Constants, Dispatch
from ...key import Feature, Key
from ..affine.centring import Centring, with_affine

GEMM_KEY = Key(dtypes=DATA_TYPES, features=Feature.ANY_TENSOR | Feature.ACTIVATION)
GEMM_EXAMPLES: dict[str, tuple[int, ...]] = {
    "input=2x3x8x8+2x3x8x8:transpose=each": (),
    # Each operand stretched over a batch of the other, and C along each axis.
    "input=2x1x5x12+1x3x12x8+1x3x1x8": (),
    "input=2x1x2x4x3+2x2x2x3x5+2x1x1x4x1": (),
    # In 8 bits there is no C, unless there are zero points.
    "input=2x2x1x3x4+1x2x2x4x5": (),
}


class GemmRef(Centring[Gemm]):
    """One work item for each output."""

    name = "gemm_ref"
    op = Gemm
    key = with_affine(GEMM_KEY)
    boundaries = {"input=1x3+3x{}": (ITEM_GROUP_SIZE,), **GEMM_EXAMPLES}
    gives_channel = False

    def channel(self, op: Gemm) -> str:
        return op.tensors["output"].axes[-1]

    def dispatch(self, op: Gemm, device: Capabilities) -> Dispatch:
        tensors = op.tensors
        *batch, row, column = axes = list(tensors["output"].axes)
        of_a = ("k", row) if op.is_transposed("a") else (row, "k")
        of_b = (column, "k") if op.is_transposed("b") else ("k", column)
        of_c = element_at("BIAS", tensors["bias"], axes) if "bias" in tensors else "0"
        constants: Constants = {
            "DEPTH": op.terms,
            "A_AT(b, f, z, y, x, k)": element_at("INPUT", tensors["input"], [*batch, *of_a]),
            "B_AT(b, f, z, y, x, k)": element_at("INPUT_1", tensors["input_1"], [*batch, *of_b]),
            "C_AT(b, f, z, y, x)": of_c,
            "SUM_FACTOR": op.alpha,
            "BIAS_FACTOR": op.beta,
        }
        return Dispatch([one_item_each(self.name, prod(op.output_shape), device)], constants)
