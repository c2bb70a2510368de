from math import prod

from ....reference.ops.concatenation import Concatenation
from ....reference.tensors.dtypes import DATA_TYPES
from ....reference.tensors.layouts import ALL_LAYOUTS
from ...capabilities import Capabilities
from ...codegen.input_list import for_each_input
from ...codegen.sizes import ITEM_GROUP_SIZE, one_item_each
from ...kernel import Dispatch, Kernel
from ...key import Feature, Key


class ConcatenationRef(Kernel[Concatenation]):
    """One work item for each output."""

    name = "concatenation_ref"
    op = Concatenation
    key = Key(
        dtypes=DATA_TYPES, layouts=ALL_LAYOUTS, features=Feature.ANY_TENSOR | Feature.ACTIVATION
    )
    boundaries = {
        "input=1x{}+1x1": (ITEM_GROUP_SIZE - 1,),
        "input=5x19x3x2+5x2x3x2+5x14x3x2": (),
        "input=2x3x2x4x5+2x3x1x4x5:axis=z": (),
    }

    def dispatch(self, op: Concatenation, device: Capabilities) -> Dispatch:
        step = one_item_each(self.name, prod(op.output_shape), device)
        return Dispatch([step], {"AXIS": op.axis.upper(), **for_each_input(op.input_tensors)})
