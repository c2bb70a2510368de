from math import prod

from ....reference.ops.slice import Slice
from ....reference.tensors.dtypes import ALL_TYPES
from ...capabilities import Capabilities
from ...codegen.sizes import one_item_each
from ...kernel import Dispatch, Kernel
from ...key import Feature, Key
from ..copying.bits import bits_of

ANY_SLICE: tuple[Feature | str, ...] = (
    *(Feature.SAME_TYPES, "steps", "reversal", "broadcast"),
    *(f"outside_{each}" for each in Slice.keys()["outside"].choices),
)


def slice_constants(op: Slice) -> dict[str, int | str]:
    constants: dict[str, int | str] = {
        "BITS": bits_of(op.dtype),
        f"OUTSIDE_{op.outside.upper()}": 1,
        # Places may lie far beyond the input; a large constant widens the indices.
        "REACH": max(abs(walk.last) for walk in op.walks),
    }
    walks = dict(zip(op.tensors["input"].axes.upper(), op.walks, strict=True))
    for axis in "BFZYX":
        values = walks[axis][:4] if axis in walks else (0, 1, 0, 0)
        for name, value in zip(("CROPPED", "KEPT", "ORIGIN", "STEP"), values, strict=True):
            constants[f"{name}_{axis}"] = value
    return constants


class SliceRef(Kernel[Slice]):
    """One work item for each output."""

    name = "slice_ref"
    op = Slice
    key = Key(dtypes=ALL_TYPES, features=ANY_SLICE)
    boundaries = {
        "input=2x131:start=0x2": (),
        "input=3x4x5x6:padding=0x1x0x2:step=1x1x2x-1": (),
        "input=3x4x5x4x5:padding=1x2x1x1x2x2x1x2x1x1:step=2x-1x2x-2x1": (),
        "input=4x4x4x4x5:padding=-1x-2x-1x-2x-1x1x2x1x2x1": (),
    }

    def dispatch(self, op: Slice, device: Capabilities) -> Dispatch:
        return Dispatch([one_item_each(self.name, prod(op.size), device)], slice_constants(op))
