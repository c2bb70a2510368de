from ....reference.ops.slice import Slice
from ....reference.tensors.dtypes import ALL_TYPES
from ...capabilities import Capabilities
from ...codegen.placement import Placement
from ...kernel import Dispatch, Kernel, Priority
from ...key import Key
from ..copying.copy_vectors import USUAL_LAYOUTS, Copy
from .slice_ref import ANY_SLICE, slice_constants


class SliceVectors(Kernel[Slice]):
    """One work item for each vector of the output. Only axes that leave the input are checked."""

    name = "slice_vectors"
    op = Slice
    key = Key(dtypes=ALL_TYPES, layouts=USUAL_LAYOUTS, features=ANY_SLICE)
    boundaries = {
        # Whole vectors, wherever the batch lies; and rows that start between two.
        "input=48x16x2x32:start=16x0x1x16:size=32x16x1x16": (),
        "input=3x5x64:padding=0x2x0:outside=constant:layout=bfyx:dtype=f32": (),
        "input=3x7:padding=1x2": (),
        "input=5x70:start=1x3:step=2x1": (),
        "input=1x3x1x16:size=16x3x5x16": (),
        # Further outside than the input is long, with a last vector that is not whole.
        "input=3x3x5x21:padding=1x0x11x2x1x4x7x45:outside=constant,edge,reflect,wrap": (),
    }

    def priority(self, op: Slice, device: Capabilities) -> Priority:
        return Priority.P6

    def dispatch(self, op: Slice, device: Capabilities) -> Dispatch:
        source = Placement(op.tensors["input"])
        moves, jumps, origin = {}, [], source.offset
        for axis, walk in zip(op.tensors["input"].axes, op.walks, strict=True):
            pitch = source.pitches[axis]
            if walk.leaves_input:
                moves[axis] = {axis.upper(): walk.step}
                jumps.append(pitch)
            else:
                moves[axis] = {"INPUT": walk.step * pitch}
                origin += (walk.cropped + walk.origin) * pitch
        may_fill = bool(jumps) and op.outside in ("zero", "constant")
        copy = Copy(moves, "BFZYX", [origin, *jumps], may_fill)
        return copy.dispatch(self.name, op, device, slice_constants(op))
