from math import prod

from ...reference.fully_connected import FullyConnected
from ...reference.tensor import DATA_TYPES
from ..capabilities import Capabilities
from ..kernel import Dispatch, Kernel
from ..sizes import one_item_each
from ..support import Feature, Key


class FullyConnectedRef(Kernel[FullyConnected]):
    """One work item for each output."""

    name = "fully_connected_ref"
    op = FullyConnected
    key = Key(dtypes=DATA_TYPES, features=Feature.ANY_LAYER)

    def dispatch(self, op: FullyConnected, device: Capabilities) -> Dispatch:
        return Dispatch([one_item_each(self.name, prod(op.output_shape), device)])
