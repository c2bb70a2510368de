from math import prod

from ....reference.ops.reorder import Reorder
from ....reference.tensors.dtypes import DATA_TYPES, DType
from ....reference.tensors.layouts import ALL_WEIGHTS_LAYOUTS, REORDERED_LAYOUTS
from ...capabilities import Capabilities
from ...codegen.sizes import ITEM_GROUP_SIZE, one_item_each
from ...kernel import Dispatch, Kernel
from ...key import Feature, Key


class ReorderRef(Kernel[Reorder]):
    """One work item for each element, in the output's memory order."""

    name = "reorder_ref"
    op = Reorder
    key = Key(
        dtypes=DATA_TYPES,
        layouts=REORDERED_LAYOUTS,
        weights_layouts=ALL_WEIGHTS_LAYOUTS,
        features=Feature.ANY_TENSOR | Feature.ACTIVATION,
    )
    boundaries = {
        "input=1x{}": (ITEM_GROUP_SIZE,),
        # Around every layout's blocks.
        "input={0}x{0}": (8, 16),
        "input={0}x{0}x1x{0}": (4, 16, 32),
        "input=5x35x3x7,2x3x4x5x6": (),
    }

    def dispatch(self, op: Reorder, device: Capabilities) -> Dispatch:
        return Dispatch(
            [one_item_each(self.name, prod(op.input), device)],
            {"ACTIVATE_IN_HALF": bool(op.activation) and op.out_dtype is DType.F16},
        )
