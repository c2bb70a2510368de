"""A depthwise f16 convolution with channels last: four channels of two pixels for each work item.

Fault: the test for the unchecked interior path uses the window's width and not its dilated span,
so that a dilated window at the right edge reads the next row in place of the padding.
"""

import os

import numpy as np

from clverify.harness import api

WITNESS = (
    "convolution:input=1x8x9x9:filters=8:window=3x3:dilation=2:padding=2:groups=8"
    ":dtype=f16:layout=byxf"
)


class DwconvNhwc(api.Kernel[api.Convolution]):
    name = "dwconv_nhwc_v"
    op = api.Convolution
    wraps = "dwconv_nhwc_v.cl"
    build_options = ["-DFAULTY"] if os.environ.get("FAULTY") else []
    key = api.Key(
        dtypes=(api.DType.F16,),
        layouts=("byxf",),
        weights_layouts=("oiyx",),
        features=api.Feature.BATCHING
        | api.Feature.BIAS_PER_FEATURE
        | api.Feature.DILATION
        | api.Feature.GROUPS
        | api.Feature.DEPTHWISE,
    )

    def validate(self, op, device):
        if len(op.input) != 4 or op.out_layout != "byxf":
            return "it takes and gives images with channels last"
        if not op.groups == op.filters == op.input[1] or op.split != 1:
            return "it has one filter for each channel"
        if op.filters % 4:
            return "the channels are not a multiple of 4"
        steps = (*op.window, *op.stride, *op.dilation, *op.padding.lower, *op.padding.upper)
        if max(map(abs, steps)) > 4096:
            return "a window, stride, dilation or padding is over 4096"
        if max(tensor.size for tensor in op.tensors.values()) > 2**30:
            return "its offsets have 32 bits"
        return None

    def dispatch(self, op, device):
        batch, channels, height, width = op.input
        out_height, out_width = op.output_shape[2:]
        count = batch * out_height * api.ceil_div(out_width, 2) * (channels // 4)
        sizes = (count, channels, height, width, out_height, out_width, *op.padding.lower)
        arguments = ("input", "weights", "bias", "output", *map(np.int32, sizes))
        group = device.group_size(64)
        step = api.Step("dwconv_c4w2", (api.round_up(count, group),), (group,), arguments=arguments)
        names = ("KH", "KW", "STRIDE_H", "STRIDE_W", "DILATE_H", "DILATE_W")
        values = (*op.window, *op.stride, *op.dilation)
        return api.Dispatch([step], dict(zip(names, values, strict=True)))
