from math import isqrt

from ....reference.ops.dynamic_quantise import DynamicQuantise
from ....reference.tensors.dtypes import FLOATS, DType
from ....reference.tensors.tensor import Tensor
from ...capabilities import Capabilities
from ...codegen.sizes import ITEM_GROUP_SIZE, one_item_each
from ...kernel import Dispatch, Kernel, Step
from ...key import Feature, Key


class DynamicQuantiseRef(Kernel[DynamicQuantise]):
    """Items find the ranges of parts, one item joins them, and each element then gets an item."""

    name = "dynamic_quantise_ref"
    op = DynamicQuantise
    key = Key(dtypes=FLOATS, out_dtypes=(DType.U8,), features=Feature.ANY_TENSOR)
    boundaries = {"input=1x{}": (ITEM_GROUP_SIZE,), "input=3x35x2x5,2x3x2x2x3": ()}

    def dispatch(self, op: DynamicQuantise, device: Capabilities) -> Dispatch:
        size = op.tensors["input"].size
        parts = isqrt(size)
        steps = [
            one_item_each("find_ranges", parts, device),
            Step("join_ranges", (1,), (1,)),
            one_item_each(self.name, size, device),
        ]
        return Dispatch(steps, {"PARTS": parts}, {"ranges": Tensor((2 * parts,), DType.F32)})
