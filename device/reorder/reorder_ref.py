from math import prod

from ...reference.reorder import Reorder
from ...reference.tensor import DATA_TYPES, DType
from ..capabilities import Capabilities
from ..kernel import Dispatch, Kernel
from ..sizes import one_item_each
from ..support import Feature, Key


class ReorderRef(Kernel[Reorder]):
    """One work item for each element, in the output's memory order."""

    name = "reorder_ref"
    op = Reorder
    key = Key(dtypes=DATA_TYPES, features=Feature.ANY_TENSOR | Feature.ACTIVATION)

    def dispatch(self, op: Reorder, device: Capabilities) -> Dispatch:
        return Dispatch(
            [one_item_each(self.name, prod(op.input), device)],
            {"ACTIVATE_IN_HALF": bool(op.activation) and op.out_dtype is DType.F16},
        )
