from ....reference.ops.softmax import Softmax
from ...capabilities import Capabilities
from ...codegen.placement import element_at
from ...codegen.sizes import one_item_each
from ...kernel import Dispatch, Kernel
from ..reduction.lone_items import set_constants
from .masking import MASKED_KEY, NOTHING_TO_APPLY, mask_constants


class SoftmaxMaskedRef(Kernel[Softmax]):
    """One work item for each set, whose logits it scales and masks."""

    name = "softmax_masked_ref"
    op = Softmax
    key = MASKED_KEY
    boundaries = {
        "input=131x3:mask=bool": (),
        "input=2x3x2x3x5:mask=added:mask_shape=2x1x2x3x5": (),
        "input=5x1:scale=0.3": (),
    }

    def validate(self, op: Softmax, device: Capabilities) -> str | None:
        return NOTHING_TO_APPLY if op.is_plain else None

    def dispatch(self, op: Softmax, device: Capabilities) -> Dispatch:
        sets, constants = set_constants(op, op.class_axes), mask_constants(op)
        if mask := op.tensors.get("mask"):
            constants["STRETCHED_MASK_AT(b, f, z, y, x)"] = element_at("MASK", mask, mask.axes)
        return Dispatch([one_item_each(self.name, sets["SETS"], device)], {**sets, **constants})
