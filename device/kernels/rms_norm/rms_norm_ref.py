from ....reference.ops.rms_norm import RmsNorm
from ....reference.tensors.dtypes import FLOATS
from ...capabilities import Capabilities
from ...codegen.sizes import ITEM_GROUP_SIZE, one_item_each
from ...kernel import Dispatch, Kernel
from ...key import Feature, Key
from ..norms.operands import RESIDUAL_FEATURES
from ..reduction.lone_items import set_constants

_FEATURES = (Feature.ANY_TENSOR | Feature.ACTIVATION, "no_scale", "scale_plus_one")


class RmsNormRef(Kernel[RmsNorm]):
    """One work item for each row."""

    name = "rms_norm_ref"
    op = RmsNorm
    key = Key(dtypes=FLOATS, features=(*_FEATURES, *RESIDUAL_FEATURES))
    boundaries = {"input={}x5": (ITEM_GROUP_SIZE,), "input=2x5x4x3,2x3x2x3x4": ()}

    def dispatch(self, op: RmsNorm, device: Capabilities) -> Dispatch:
        sets = set_constants(op, op.tensors["input"].axes[-1])
        constants = {**sets, "EPSILON": op.epsilon, "SCALE_PLUS_ONE": op.scale == "plus_one"}
        return Dispatch([one_item_each(self.name, sets["SETS"], device)], constants)
