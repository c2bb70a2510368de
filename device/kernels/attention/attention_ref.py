from math import prod

from ....reference.ops.attention import Attention
from ...capabilities import Capabilities
from ...codegen.sizes import ceil_div, evenly, one_item_each
from ...kernel import Dispatch, Kernel
from .logits import ATTENTION_KEY, logit_constants

_LONGEST_RUN = 128


class AttentionRef(Kernel[Attention]):
    """One work item for each query, or for each run of the outputs of a wide one."""

    name = "attention_ref"
    op = Attention
    key = ATTENTION_KEY
    boundaries = {
        "input=1x2x3x4+1x1x5x4+1x1x5x129": (),
        "input=3x4x11x3+3x2x7x3+3x2x7x3:causal=last": (),
        "input=2x6x5x8+2x3x9x8+2x3x9x5:mask=bool,added:mask_shape=2x6x5x9": (),
    }

    def dispatch(self, op: Attention, device: Capabilities) -> Dispatch:
        columns = evenly(op.value_size, _LONGEST_RUN)
        runs = ceil_div(op.value_size, columns)
        step = one_item_each(self.name, prod(op.input[:3]) * runs, device)
        return Dispatch([step], {**logit_constants(op), "RUN": columns, "RUNS": runs})
