from collections.abc import Iterable
from dataclasses import dataclass
from math import gcd

from ....reference.ops.rope import Rope
from ....reference.tensors.dtypes import FLOATS
from ...capabilities import Capabilities
from ...codegen.placement import Placement
from ...codegen.sizes import ceil_div, evenly, one_item_each, widest_vector
from ...kernel import Dispatch, Priority, TunableKernel
from ...key import Key
from .rope_ref import ANY_ROPE, rope_constants

_MOST_HEADS = 8
# A GPU's compute unit needs about this many work items to hide the wait for memory.
_BUSY_ITEMS = 1024


@dataclass(frozen=True)
class Sharing:
    # The heads that share one work item's cosines and sines.
    heads: int


def _width(op: Rope, device: Capabilities) -> int:
    most = gcd(widest_vector(op.dtype, device), op.rotated // 2, op.head_size)
    return min(Placement(op.tensors[name]).vector_width("x", most) for name in ("input", "output"))


def _items(op: Rope, device: Capabilities, heads: int) -> int:
    columns = (op.head_size - op.rotated // 2) // _width(op, device)
    return op.input[0] * op.tokens * columns * ceil_div(op.heads, heads)


class RopeVectors(TunableKernel[Rope, Sharing]):
    """A work item finds the angles of a vector of pairs once, and turns it in several heads."""

    name = "rope_vectors"
    op = Rope
    key = Key(dtypes=FLOATS, layouts=("bfyx",), features=ANY_ROPE)
    boundaries = {
        "input=2x{}x3x64": (_MOST_HEADS,),
        "input=2x3x11x96:rotated=32:order=bshd:angles=base": (),
        "input=1x2x3x16:table_dtype=f32:dtype=f16": (),
        "input=2x3x5x32:pairs=neighbours:rotated=24:in_pad=0x1x0x4:out_pad=0x0x2x8": (),
    }

    def validate(self, op: Rope, device: Capabilities) -> str | None:
        return "a head has no aligned vectors of pairs" if _width(op, device) == 1 else None

    def priority(self, op: Rope, device: Capabilities) -> Priority:
        return Priority.P6

    def variants(self, op: Rope, device: Capabilities) -> Iterable[Sharing]:
        counts = list(dict.fromkeys(evenly(op.heads, most) for most in (_MOST_HEADS, 4, 2, 1)))
        if not device.is_cpu:
            # Share as widely as leaves the device busy.
            busy = _BUSY_ITEMS * device.compute_units
            counts.sort(key=lambda heads: -min(_items(op, device, heads), busy))
        return map(Sharing, counts)

    def dispatch_variant(self, op: Rope, device: Capabilities, variant: Sharing) -> Dispatch:
        step = one_item_each(self.name, _items(op, device, variant.heads), device)
        sizes = {"WIDTH": _width(op, device), "HEADS": op.heads, "ITEM_HEADS": variant.heads}
        return Dispatch([step], {**rope_constants(op), **sizes})
