from math import prod

from ....reference.ops.activation_layer import ActivationLayer
from ....reference.tensors.dtypes import FLOATS
from ....reference.tensors.layouts import ALL_LAYOUTS
from ...capabilities import Capabilities
from ...codegen.sizes import ITEM_GROUP_SIZE, one_item_each
from ...kernel import Dispatch, Kernel
from ...key import Feature, Key


class ActivationRef(Kernel[ActivationLayer]):
    """One work item for each element."""

    name = "activation_ref"
    op = ActivationLayer
    key = Key(dtypes=FLOATS, layouts=ALL_LAYOUTS, features=Feature.ANY_TENSOR | Feature.ACTIVATION)
    boundaries = {"input=1x{}": (ITEM_GROUP_SIZE,), "input=5x35x3x7,2x3x4x5x6": ()}

    def dispatch(self, op: ActivationLayer, device: Capabilities) -> Dispatch:
        return Dispatch([one_item_each(self.name, prod(op.input), device)])
