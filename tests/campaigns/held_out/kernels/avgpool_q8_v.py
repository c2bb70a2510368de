"""Average pooling of i8 or u8 with channels last, which sums runs of taps in 16-bit lanes.

Fault: a run has 256 taps for both types. That suits i8, but 129 taps of u8 can overflow a short.
"""

import os

import numpy as np

from clverify.harness import api

WITNESS = "pooling:input=1x24x17x17:mode=average:dtype=u8:layout=byxf"


class AvgpoolQ8(api.Kernel[api.Pooling]):
    name = "avgpool_q8_v"
    op = api.Pooling
    wraps = "avgpool_q8_v.cl"
    build_options = ["-DFAULTY"] if os.environ.get("FAULTY") else []
    key = api.Key(
        dtypes=(api.DType.I8, api.DType.U8), layouts=("byxf",), features=api.Feature.BATCHING
    )

    def validate(self, op, device):
        if len(op.input) != 4 or op.out_layout != "byxf":
            return "it takes and gives images with channels last"
        if op.mode != "average" or op.dilation != (1, 1):
            return "it averages the inputs of a dense window"
        if max(*op.window, *op.stride) > 1024:
            return "a window or stride is over 1024"
        if max(tensor.size for tensor in op.tensors.values()) > 2**30:
            return "its offsets have 32 bits"
        return None

    def dispatch(self, op, device):
        batch, channels, height, width = op.input
        out_height, out_width = op.output_shape[2:]
        count = batch * out_height * out_width * api.ceil_div(channels, 8)
        sizes = (count, channels, height, width, out_height, out_width)
        window = (*op.window, *op.stride, *op.padding.lower)
        arguments = ("input", "output", *map(np.int32, sizes + window))
        group = device.group_size(64)
        step = api.Step("avgpool_c8", (api.round_up(count, group),), (group,), arguments=arguments)
        return api.Dispatch([step], {"IS_SIGNED": int(op.dtype is api.DType.I8)})
