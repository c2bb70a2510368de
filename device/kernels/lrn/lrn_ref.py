from math import prod

from ....reference.ops.lrn import Lrn
from ....reference.tensors.dtypes import FLOATS
from ...capabilities import Capabilities
from ...codegen.sizes import ITEM_GROUP_SIZE, one_item_each
from ...kernel import Constants, Dispatch, Kernel
from ...key import Feature, Key


def lrn_constants(op: Lrn) -> Constants:
    return {
        "WINDOW": op.size,
        "BEFORE": op.before,
        "ALPHA_PER_TERM": op.alpha / op.size,
        "BETA": op.beta,
        "K": op.k,
    }


class LrnRef(Kernel[Lrn]):
    """One work item for each element."""

    name = "lrn_ref"
    op = Lrn
    key = Key(dtypes=FLOATS, features=Feature.ANY_TENSOR | Feature.ACTIVATION)
    boundaries = {"input=1x{}": (ITEM_GROUP_SIZE,), "input=2x7x3x4,2x3x2x3x2:size=4,21": ()}

    def dispatch(self, op: Lrn, device: Capabilities) -> Dispatch:
        return Dispatch([one_item_each(self.name, prod(op.input), device)], lrn_constants(op))
