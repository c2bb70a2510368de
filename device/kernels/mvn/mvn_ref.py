from math import prod

from ....reference.ops.mvn import Mvn
from ....reference.tensors.dtypes import FLOATS
from ...capabilities import Capabilities
from ...codegen.sizes import ITEM_GROUP_SIZE, one_item_each
from ...kernel import Dispatch, Kernel
from ...key import Feature, Key
from ..norms.operands import RESIDUAL_FEATURES
from ..reduction.lone_items import set_constants

_FEATURES = (
    Feature.ANY_TENSOR | Feature.ACTIVATION,
    *("group_norm", "axis_byx", "epsilon_on_deviation", "scale_only", "mean_inv_var"),
)


class MvnRef(Kernel[Mvn]):
    """One work item for each set."""

    name = "mvn_ref"
    op = Mvn
    key = Key(dtypes=FLOATS, features=(*_FEATURES, *RESIDUAL_FEATURES))
    boundaries = {"input={}x5": (ITEM_GROUP_SIZE,), "input=2x5x4x3,2x3x2x3x4": ()}

    def dispatch(self, op: Mvn, device: Capabilities) -> Dispatch:
        sets = prod(op.input) // op.count
        constants = {
            **set_constants(op, op.set_axes),
            "SETS": sets,
            "MEMBERS": op.count,
            "GROUPS": op.groups,
            "EPSILON": op.epsilon,
            "EPSILON_ON_DEVIATION": op.epsilon_on == "deviation",
            "SCALES_FEATURES": op.scale_shift == "feature",
        }
        return Dispatch([one_item_each(self.name, sets, device)], constants)
