from collections.abc import Iterable
from dataclasses import replace

from ....reference.ops.softmax import Softmax
from ...capabilities import Capabilities
from ...codegen.strides import Strides
from ...kernel import Dispatch
from ..reduction.teams import Teams, TeamSizes
from .masking import MASKED_KEY, NOTHING_TO_APPLY, mask_constants
from .softmax_cooperative import SoftmaxCooperative

_MANY_LOADS = 16
_RESIDENT_ITEMS = 2048


class SoftmaxMaskedCooperative(SoftmaxCooperative):
    """A team of lanes shares each set, whose logits it scales and masks as it loads them."""

    name = "softmax_masked_cooperative"
    key = MASKED_KEY
    boundaries = {
        # As in attention: a mask for all the heads, and one for all the queries too.
        "input=2x3x5x48:axis=x:mask=added:mask_shape=2x1x5x48": (),
        "input=3x2x4x304:axis=x:mask=bool:mask_shape=3x1x1x304": (),
        # Vectors across sets that share an element of the mask, and slices.
        "input=2x2120x8:mask=added:mask_shape=2x2120x1": (),
        "input=2x40003:mask=bool": (),
        "input=3x37:scale=0.3": (),
        "input=2x3x4x3x2:mask=bool": (),
    }

    def validate(self, op: Softmax, device: Capabilities) -> str | None:
        return NOTHING_TO_APPLY if op.is_plain else super().validate(op, device)

    def variants(self, op: Softmax, device: Capabilities) -> Iterable[TeamSizes]:
        usual = list(super().variants(op, device))
        lanes = op.tensors["input"].size // _MANY_LOADS
        if device.is_cpu or lanes < device.compute_units * _RESIDENT_ITEMS:
            return usual
        if Teams.of(op, op.class_axes, device, usual[0], **self.beside(op)).width > 1:
            return usual
        # Rows of odd length load term by term. Smaller teams then spend less on their sums.
        return sorted(usual, key=lambda each: each.loads != _MANY_LOADS)

    def beside(self, op: Softmax) -> dict[str, Strides]:
        mask = op.tensors.get("mask")
        return {"MASK": Strides.of(mask).stretched()} if mask else {}

    def dispatch_variant(self, op: Softmax, device: Capabilities, variant: TeamSizes) -> Dispatch:
        plain = super().dispatch_variant(op, device, variant)
        return replace(plain, constants={**plain.constants, **mask_constants(op)})
