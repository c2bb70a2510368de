from math import prod

from ...reference.convolution import Convolution
from ...reference.tensor import DATA_TYPES
from ..capabilities import Capabilities
from ..kernel import Dispatch, Kernel
from ..sizes import one_item_each
from ..support import Feature, Key
from .geometry import windows


class ConvolutionRef(Kernel[Convolution]):
    """One work item for each output."""

    name = "convolution_ref"
    op = Convolution
    key = Key(dtypes=DATA_TYPES, features=Feature.ANY_CONVOLUTION)

    def dispatch(self, op: Convolution, device: Capabilities) -> Dispatch:
        constants = {"FILTERS_PER_GROUP": op.filters // op.parts}
        for axis, window in windows(op).items():
            constants[f"STRIDE_{axis.upper()}"] = window.stride
            constants[f"DILATION_{axis.upper()}"] = window.dilation
            constants[f"LOWER_PADDING_{axis.upper()}"] = window.lower
            constants[f"UPPER_PADDING_{axis.upper()}"] = window.upper
        return Dispatch([one_item_each(self.name, prod(op.output_shape), device)], constants)
