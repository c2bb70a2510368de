from ....reference.ops.resize import COORDINATES, Resize
from ....reference.tensors.dtypes import ALL_TYPES
from ...capabilities import Capabilities
from ...codegen.placement import Placement
from ...kernel import Dispatch, Kernel, Priority
from ...key import Feature, Key
from ..copying.copy_vectors import Copy
from .resize_ref import SPATIAL_LAYOUTS
from .sampling import sampling_constants


class ResizeNearest(Kernel[Resize]):
    """One work item for each vector of the output."""

    name = "resize_nearest"
    op = Resize
    key = Key(
        dtypes=ALL_TYPES,
        layouts=SPATIAL_LAYOUTS,
        features=(Feature.SAME_TYPES, "nearest", *COORDINATES),
    )
    boundaries = {
        # Exact ties: halves when an image is halved, and whole numbers when it is doubled.
        "input=2x16x6x8:scale=0.5x2:rounding=round_prefer_floor,round_prefer_ceil": (),
        "input=2x16x6x8:scale=2:coordinates=asymmetric:rounding=floor,ceil": (),
        "input=3x3x4x5x6:size=5x3x23,2x7x3": (),
        "input=2x16x6x7:size=9x12:coordinates=tf_crop_and_resize:roi=-0.3x1.2x1.1x-0.2"
        ":extrapolation=1": (),
    }

    def priority(self, op: Resize, device: Capabilities) -> Priority:
        return Priority.P6

    def dispatch(self, op: Resize, device: Capabilities) -> Dispatch:
        source = Placement(op.tensors["input"])
        moves = {axis: {"INPUT": source.pitches[axis]} for axis in "bf"}
        moves |= {axis: {axis.upper(): 1} for axis in "zyx"}
        jumps = [source.offset, *(source.pitches[axis] for axis in op.tensors["input"].axes[2:])]
        copy = Copy(moves, "ZYX", jumps, may_fill=bool(op.roi))
        return copy.dispatch(self.name, op, device, sampling_constants(op))
