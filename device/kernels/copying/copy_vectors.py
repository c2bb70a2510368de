"""The launch and the constants of copy_vectors.h."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import gcd

from ....reference.op import Op
from ...capabilities import Capabilities
from ...codegen.loop_nest import Axis, LoopNest
from ...codegen.placement import ALL_AXES, Placement
from ...codegen.sizes import ceil_div, one_item_each, widest_vector
from ...kernel import Constants, Dispatch

# Those in which networks keep their tensors. Others are left to the plain kernels.
USUAL_LAYOUTS = ("bf", "bfyx", "byxf", "bfzyx")
# A narrower vector is slower to copy whole than a wide one is to put together.
_LEAST_READ_BYTES = 8


@dataclass(frozen=True)
class Copy:
    """How a step along each axis of the output moves the offset in INPUT, and the other targets."""

    moves: Mapping[str, Mapping[str, int]]
    other_targets: Iterable[str]
    # The offset also has some multiple of each of these in it.
    jumps: Sequence[int]
    may_fill: bool

    def dispatch(self, name: str, op: Op, device: Capabilities, own: Constants) -> Dispatch:
        output = Placement(op.tensors["output"])
        stored = LoopNest.over(ALL_AXES, OUTPUT=output)
        nest = LoopNest(
            Axis(output.extents[a], self.moves.get(a, {})) for a in output.fastest_first
        )
        width = widest_vector(op.dtype, device)
        if len(stored.axes) == 1 and stored.step("OUTPUT") == 1:
            width = gcd(width, output.offset)  # a last, partial vector is stored in parts
        else:
            width = stored.vector_width("OUTPUT", output.offset, [], width)
        readable = nest.vector_width("INPUT", gcd(*self.jumps), [], width)
        reads_vectors = (
            readable > 1
            and nest.axes[0].pitches == {"INPUT": 1}
            and readable * op.dtype.itemsize >= _LEAST_READ_BYTES
        )
        width = readable if reads_vectors else width
        constants = {
            "WIDTH": width,
            "READS_VECTORS": reads_vectors,
            "MAY_FILL": self.may_fill,
            "RUN": nest.run,
            "OUTPUT_ELEMENT(i)": stored.expression("OUTPUT"),
            **own,
        }
        for target in ("INPUT", *self.other_targets):
            constants[f"{target}_ROW(i)"] = LoopNest(nest.axes[1:]).expression(target)
            constants[f"{target}_ALONG"] = nest.step(target)
        return Dispatch([one_item_each(name, ceil_div(stored.size, width), device)], constants)
