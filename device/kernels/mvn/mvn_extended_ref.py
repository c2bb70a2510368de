from math import prod

from ....reference.ops.mvn import Mvn
from ....reference.tensors.dtypes import FLOATS
from ...capabilities import Capabilities
from ...codegen.sizes import one_item_each
from ...kernel import Dispatch, Kernel
from ...key import Feature, Key
from ..norms.operands import RESIDUAL_FEATURES
from ..reduction.lone_items import set_constants
from .mvn_ref import MvnRef

_FEATURES = (
    Feature.ANY_TENSOR | Feature.ACTIVATION,
    *("group_norm", "axis_byx", "epsilon_on_deviation", "scale_only", "mean_inv_var"),
)


def needs_nothing_more(op: Mvn) -> str | None:
    is_basic = set(op.required_features()) <= set(MvnRef.key.feature_names)
    return "the case needs nothing that mvn_ref lacks" if is_basic else None


class MvnExtendedRef(Kernel[Mvn]):
    """One work item for each set, for what `mvn_ref` lacks, such as groups and a residual."""

    name = "mvn_extended_ref"
    op = Mvn
    key = Key(dtypes=FLOATS, features=(*_FEATURES, *RESIDUAL_FEATURES))
    boundaries = {"input=43x6:groups=3": ()}

    def validate(self, op: Mvn, device: Capabilities) -> str | None:
        return needs_nothing_more(op)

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
