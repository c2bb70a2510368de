from collections import defaultdict

from ....reference.ops.gather import Gather
from ....reference.tensors.dtypes import ALL_TYPES
from ...capabilities import Capabilities
from ...codegen.placement import Placement
from ...kernel import Dispatch, Kernel, Priority
from ...key import Key
from ..copying.bits import bits_of
from ..copying.copy_vectors import USUAL_LAYOUTS, Copy
from .gather_ref import ANY_GATHER, axes_of, index_constants


class GatherVectors(Kernel[Gather]):
    """One work item for each vector of the output. A vector within a row has one index."""

    name = "gather_vectors"
    op = Gather
    key = Key(dtypes=ALL_TYPES, layouts=USUAL_LAYOUTS, features=ANY_GATHER)
    boundaries = {
        "input=50x48:indices=3x16:index_range=any": (),
        # More rows than a 16-bit index counts.
        "input=70000x3:indices=23": (),
        "input=16x16x37:axis=x:indices=21": (),
        "input=3x7x5x32:axis=f:elements=yes:indices=2x9x4x16": (),
    }

    def priority(self, op: Gather, device: Capabilities) -> Priority:
        return Priority.P6

    def dispatch(self, op: Gather, device: Capabilities) -> Dispatch:
        moves: dict[str, dict[str, int]] = defaultdict(dict)
        for name, seen_as in zip(("input", "indices"), axes_of(op), strict=True):
            pitches = Placement(op.tensors[name]).pitches
            for own, axis in zip(op.tensors[name].axes, seen_as, strict=True):
                moves[axis][name.upper()] = pitches[own]
        pitch = moves.pop("place")["INPUT"]
        jumps = (Placement(op.tensors["input"]).offset, pitch)
        constants = {**index_constants(op), "BITS": bits_of(op.dtype), "AXIS_PITCH": pitch}
        copy = Copy(moves, ["INDICES"], jumps, may_fill=op.index_range == "any")
        return copy.dispatch(self.name, op, device, constants)
