from math import prod

from ....reference.ops.gather import Gather
from ....reference.tensors.dtypes import FLOATS
from ...capabilities import Capabilities
from ...codegen.formats import PIECE, missing_decoder, with_decoder
from ...codegen.loop_nest import Axis, LoopNest
from ...codegen.placement import Placement
from ...codegen.sizes import ceil_div, one_item_each, widest_vector
from ...kernel import Dispatch, Kernel
from ...key import ANY_FORMAT, Feature, Key
from .gather_ref import ANY_INDICES, index_constants


class GatherDecoded(Kernel[Gather]):
    """One work item decodes sixteen neighbours in a row of a table in some format."""

    name = "gather_decoded"
    op = Gather
    key = Key(
        dtypes=FLOATS,
        layouts=("bf",),
        out_layouts=("bf", "bfyx", "bfzyx"),
        weight_formats=ANY_FORMAT,
        features=(
            *(Feature.SAME_TYPES, "axis_b", *ANY_INDICES),
            *("packed_zero_points", "float_zero_points"),
        ),
    )
    boundaries = {
        "input=7x768:indices=3x4:weights=q2_k,q3_k,q4_k,q5_k,q6_k,iq4_xs": (),
        "input=9x96:indices=23:weights=q4_0,q4_1,q5_0,q5_1,q8_0,iq4_nl,mxfp4": (),
        "input=9x100:indices=2x1x2x3:weights=int2,int4,int8": (),
        "input=5x33:indices=2x2x3:weights=f16,bf16": (),
        "input=5x48:indices=9:weights=f32:dtype=f16": (),
    }

    def validate(self, op: Gather, device: Capabilities) -> str | None:
        return missing_decoder(op) if op.weights else "the table has the output's type"

    def dispatch(self, op: Gather, device: Capabilities) -> Dispatch:
        output = Placement(op.tensors["output"])
        last, *others = (
            Axis(output.extents[axis], {"OUTPUT": output.pitches[axis]})
            for axis in reversed(op.tensors["output"].axes)
        )
        rows, most = LoopNest(others), widest_vector(op.dtype, device)
        constants = {
            **index_constants(op),
            "WIDTH": LoopNest([last]).vector_width("OUTPUT", output.offset, [rows], most),
            "OUTPUT_ROW(i)": rows.expression("OUTPUT"),
        }
        step = one_item_each(self.name, prod(op.indices) * ceil_div(last.extent, PIECE), device)
        return with_decoder(op, device, Dispatch([step], constants))
