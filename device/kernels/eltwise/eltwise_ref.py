from math import prod

from ....reference.ops.eltwise import Eltwise
from ....reference.tensors.dtypes import DATA_TYPES
from ....reference.tensors.layouts import ALL_LAYOUTS
from ...capabilities import Capabilities
from ...codegen.input_list import for_each_input
from ...codegen.sizes import ITEM_GROUP_SIZE, one_item_each
from ...kernel import Constants, Dispatch, Kernel
from ...key import Feature, Key


def eltwise_constants(op: Eltwise) -> Constants:
    _, *later = op.input_tensors
    return {"MODE": op.mode.upper(), **for_each_input(later)}


class EltwiseRef(Kernel[Eltwise]):
    """One work item for each output."""

    name = "eltwise_ref"
    op = Eltwise
    key = Key(
        dtypes=DATA_TYPES, layouts=ALL_LAYOUTS, features=Feature.ANY_TENSOR | Feature.ACTIVATION
    )
    boundaries = {
        "input=1x{0}+1x{0}": (ITEM_GROUP_SIZE,),
        "input=5x35x3x7+1x35x1x7,2x1x4x1x6+1x3x4x5x1+2x3x1x5x6": (),
    }

    def dispatch(self, op: Eltwise, device: Capabilities) -> Dispatch:
        step = one_item_each(self.name, prod(op.output_shape), device)
        return Dispatch([step], eltwise_constants(op))
