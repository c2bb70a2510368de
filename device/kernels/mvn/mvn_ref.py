from ....reference.ops.mvn import Mvn
from ....reference.tensors.dtypes import FLOATS
from ...capabilities import Capabilities
from ...codegen.sizes import ITEM_GROUP_SIZE, one_item_each
from ...kernel import Dispatch, Kernel
from ...key import Feature, Key
from ..reduction.lone_items import set_constants


class MvnRef(Kernel[Mvn]):
    """One work item for each set."""

    name = "mvn_ref"
    op = Mvn
    key = Key(dtypes=FLOATS, features=Feature.ANY_TENSOR | Feature.ACTIVATION)
    boundaries = {"input={}x5": (ITEM_GROUP_SIZE,), "input=2x5x4x3,2x3x2x3x4": ()}

    def dispatch(self, op: Mvn, device: Capabilities) -> Dispatch:
        sets = set_constants(op, op.set_axes)
        constants = {**sets, "EPSILON": op.epsilon, "SCALES_FEATURES": op.scale_shift == "feature"}
        return Dispatch([one_item_each(self.name, sets["SETS"], device)], constants)
