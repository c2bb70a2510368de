"""An item makes four outputs from six columns, which it loads even where the row ends sooner.
The surplus outputs are discarded, but the last row reads past the input.
"""

import os

import numpy as np

from clverify.harness import api

WITNESS = "convolution:input=1x2x5x7:filters=2:window=3x3"


class Conv3X3Overread(api.Kernel[api.Convolution]):
    name = "conv_3x3_overread"
    op = api.Convolution
    wraps = "conv_3x3_overread.cl"
    build_options = ["-DFAULTY"] if os.environ.get("FAULTY") else []
    key = api.Key(
        dtypes=(api.DType.F32,),
        layouts=("bfyx",),
        out_layouts=("bfyx",),
        weights_layouts=("oiyx",),
        features=api.Feature.BATCHING | api.Feature.BIAS_PER_FEATURE,
    )

    def validate(self, op, device):
        if op.window != (3, 3) or op.stride != (1, 1):
            return "the window is 3x3, with a stride of 1"
        if any(op.padding.lower) or any(op.padding.upper):
            return "it has no padding"
        if max(tensor.size for tensor in op.tensors.values()) > 2**28:
            return "a tensor is too large for its 32-bit offsets"
        return None

    def dispatch(self, op, device):
        batch, filters, height, width = op.output_shape
        sizes = map(np.int32, (*op.input[1:], filters))
        arguments = ("input", "weights", "bias", "output", *sizes)
        grid = (api.round_up(api.ceil_div(width, 4), 8), height, batch * filters)
        return api.Dispatch([api.Step("conv_3x3_w4", grid, (8, 1, 1), arguments=arguments)])
