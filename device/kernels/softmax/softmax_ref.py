from ....reference.ops.softmax import Softmax
from ....reference.tensors.dtypes import FLOATS
from ...capabilities import Capabilities
from ...codegen.sizes import ITEM_GROUP_SIZE, one_item_each
from ...kernel import Dispatch, Kernel
from ...key import Feature, Key
from ..reduction.lone_items import set_constants


class SoftmaxRef(Kernel[Softmax]):
    """One work item for each set."""

    name = "softmax_ref"
    op = Softmax
    key = Key(dtypes=FLOATS, features=Feature.ANY_SOFTMAX)
    boundaries = {"input={}x3": (ITEM_GROUP_SIZE,), "input=2x5x4x3,2x3x2x3x4,3x1": ()}

    def dispatch(self, op: Softmax, device: Capabilities) -> Dispatch:
        constants = set_constants(op, op.class_axes)
        return Dispatch([one_item_each(self.name, constants["SETS"], device)], constants)
