from math import inf, prod

from ....reference.ops.glu import Glu
from ....reference.tensors.dtypes import FLOATS
from ...capabilities import Capabilities
from ...codegen.sizes import ITEM_GROUP_SIZE, one_item_each
from ...kernel import Dispatch, Kernel
from ...key import Feature, Key

ANY_GLU = (Feature.ANY_TENSOR | Feature.ACTIVATION, "limit", "up_offset")


def gate_constants(op: Glu) -> dict[str, float | str]:
    constants: dict[str, float | str] = {"GATE": op.gate.name.upper()}
    constants |= zip(("GATE_M", "GATE_N"), op.gate.parameters, strict=False)
    if op.limit < inf:
        constants["LIMIT"] = op.limit
    if op.up_offset:
        constants["UP_OFFSET"] = op.up_offset
    return constants


class GluRef(Kernel[Glu]):
    """One work item for each element."""

    name = "glu_ref"
    op = Glu
    key = Key(dtypes=FLOATS, features=ANY_GLU)
    boundaries = {"input=1x{0}+1x{0}": (ITEM_GROUP_SIZE,), "input=2x3x4x5x6+2x3x4x5x6": ()}

    def dispatch(self, op: Glu, device: Capabilities) -> Dispatch:
        return Dispatch([one_item_each(self.name, prod(op.input), device)], gate_constants(op))
