from math import prod

from ....reference.ops.deconvolution import Deconvolution
from ....reference.tensors.dtypes import FLOATS
from ...capabilities import Capabilities
from ...codegen.sizes import one_item_each
from ...kernel import Dispatch, Kernel
from ...key import Feature, Key
from .phases import phase_constants


class DeconvolutionRef(Kernel[Deconvolution]):
    """One work item for each output."""

    name = "deconvolution_ref"
    op = Deconvolution
    key = Key(
        dtypes=FLOATS,
        layouts=("bfyx", "byxf", "yxfb", "fyxb", "bfzyx"),
        weights_layouts=Deconvolution.keys()["weights_layout"].choices,
        features=(Feature.FLOAT_LAYER & ~Feature.BIAS_PER_OUTPUT)
        | Feature.DILATION
        | Feature.GROUPS,
    )
    boundaries = {
        "input=2x3x5x4:filters=2:window=4:stride=2:padding=1": (),
        "input=2x6x5x4:filters=6:window=3x5:stride=4x3:dilation=1x2:padding=-3x1x0x2:groups=6": (),
        # A stride and a dilation with a common factor, so that every other output has no tap.
        "input=2x3x5:filters=2:window=12:stride=10:dilation=4:padding=3x0": (),
    }

    def dispatch(self, op: Deconvolution, device: Capabilities) -> Dispatch:
        constants = {"GROUP_FEATURES": op.input[1] // op.groups, **phase_constants(op)}
        return Dispatch([one_item_each(self.name, prod(op.output_shape), device)], constants)
