from math import prod

from ....reference.ops.convolution import Convolution
from ....reference.tensors.dtypes import DATA_TYPES
from ....reference.tensors.layouts import ALL_WEIGHTS_LAYOUTS, DATA_LAYOUTS
from ...capabilities import Capabilities
from ...codegen.sizes import ITEM_GROUP_SIZE, one_item_each
from ...codegen.windows import window_constants, windows
from ...kernel import Dispatch
from ...key import Feature, Key
from ..affine.centring import Centring, with_affine


class ConvolutionRef(Centring[Convolution]):
    """One work item for each output."""

    name = "convolution_ref"
    op = Convolution
    key = with_affine(
        Key(
            dtypes=DATA_TYPES,
            layouts=DATA_LAYOUTS[4] + DATA_LAYOUTS[5],
            weights_layouts=ALL_WEIGHTS_LAYOUTS,
            features=Feature.ANY_CONVOLUTION,
        )
    )
    boundaries = {
        "input=1x3x{}:filters=1:window=3:padding=1": (ITEM_GROUP_SIZE,),
        "input=5x35x4x5:filters=19:window=3x2:stride=2x1:dilation=1x2:padding=1x0x2x3": (),
        "input=2x6x3x4x5:filters=4:window=2x1x3:groups=2": (),
        "input=2x32x3x3:filters=48:window=2:split=16": (),
    }

    def channel(self, op: Convolution) -> str:
        return "f"

    def dispatch(self, op: Convolution, device: Capabilities) -> Dispatch:
        constants = {"FILTERS_PER_GROUP": op.filters // op.parts, **window_constants(windows(op))}
        return Dispatch([one_item_each(self.name, prod(op.output_shape), device)], constants)
