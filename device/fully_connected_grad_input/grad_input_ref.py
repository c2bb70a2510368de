from math import prod

from ...reference.fully_connected_grad_input import FullyConnectedGradInput
from ...reference.tensor import FLOATS
from ..capabilities import Capabilities
from ..kernel import Dispatch, Kernel
from ..sizes import one_item_each
from ..support import Feature, Key


class GradInputRef(Kernel[FullyConnectedGradInput]):
    """One work item for each element of the gradient."""

    name = "fully_connected_grad_input_ref"
    op = FullyConnectedGradInput
    key = Key(dtypes=FLOATS, features=Feature.ANY_TENSOR)

    def dispatch(self, op: FullyConnectedGradInput, device: Capabilities) -> Dispatch:
        return Dispatch([one_item_each(self.name, prod(op.output_shape), device)])
