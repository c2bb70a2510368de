from math import log2, prod

from ....reference.ops.rope import Rope
from ....reference.tensors.dtypes import FLOATS
from ...capabilities import Capabilities
from ...codegen.sizes import ITEM_GROUP_SIZE, one_item_each
from ...kernel import Dispatch, Kernel
from ...key import Feature, Key

ANY_ROPE = (
    Feature.ANY_TENSOR | Feature.ACTIVATION,
    *("order_bhsd", "order_bshd", "pairs_halves", "pairs_neighbours", "partial_rotation"),
    *("angles_tables", "table_dtype", "no_positions"),
    *("angles_base", "frequency_scale", "factors", "magnitude"),
)


def rope_constants(op: Rope) -> dict[str, float]:
    constants: dict[str, float] = {
        "TOKENS": op.tokens,
        "PAIRS": op.rotated // 2,
        "PAIRS_HALVES": op.pairs == "halves",
        "HEADS_FIRST": op.order == "bhsd",
    }
    if op.angles == "base":
        # Of one pair's frequency to that of the pair before it.
        constants["LOG2_OF_RATIO"] = -2 * log2(op.base) / op.rotated
        constants |= {"FREQUENCY_SCALE": op.frequency_scale, "MAGNITUDE": op.magnitude}
    return constants


class RopeRef(Kernel[Rope]):
    """One work item for each element."""

    name = "rope_ref"
    op = Rope
    key = Key(dtypes=FLOATS, layouts=("bfyx", "byxf", "yxfb", "fyxb"), features=ANY_ROPE)
    boundaries = {
        "input=1x1x{}x2": (ITEM_GROUP_SIZE // 2,),
        "input=2x3x5x7:rotated=4:angles=each": (),
    }

    def dispatch(self, op: Rope, device: Capabilities) -> Dispatch:
        return Dispatch([one_item_each(self.name, prod(op.input), device)], rope_constants(op))
