from math import prod

from ....reference.ops.permute import Permute
from ....reference.tensors.dtypes import DATA_TYPES
from ...capabilities import Capabilities
from ...codegen.placement import element_at
from ...codegen.sizes import ITEM_GROUP_SIZE, one_item_each
from ...kernel import Dispatch, Kernel
from ...key import Feature, Key


class PermuteRef(Kernel[Permute]):
    """One work item for each element."""

    name = "permute_ref"
    op = Permute
    key = Key(dtypes=DATA_TYPES, features=Feature.ANY_TENSOR | Feature.ACTIVATION)
    boundaries = {
        "input=1x{}:order=fb": (ITEM_GROUP_SIZE,),
        "input=2x3x4x5:order=xbyf": (),
        "input=2x3x4x5x6:order=yxbzf": (),
    }

    def dispatch(self, op: Permute, device: Capabilities) -> Dispatch:
        target = element_at("OUTPUT", op.tensors["output"], op.order)
        step = one_item_each(self.name, prod(op.input), device)
        return Dispatch([step], {"PERMUTED_AT(b, f, z, y, x)": target})
