"""Weights are staged in local memory 512 channels at a time, with no barrier before the next
refill. With more channels, a fast item overwrites weights that others still read.
"""

import math
import os

import numpy as np

from clverify.harness import api

WITNESS = "convolution:input=1x528x3x3:filters=8:window=1x1"


class Conv1X1Refill(api.Kernel[api.Convolution]):
    name = "conv_1x1_refill"
    op = api.Convolution
    wraps = "conv_1x1_refill.cl"
    build_options = ["-DFAULTY"] if os.environ.get("FAULTY") else []
    key = api.Key(
        dtypes=(api.DType.F32,),
        layouts=("bfyx",),
        out_layouts=("bfyx",),
        weights_layouts=("oiyx",),
        features=api.Feature.BATCHING | api.Feature.BIAS_PER_FEATURE | api.Feature.ACTIVATION,
    )

    def validate(self, op, device):
        if op.window != (1, 1) or op.stride != (1, 1):
            return "the window is 1x1, with a stride of 1"
        if any(op.padding.lower) or any(op.padding.upper):
            return "it has no padding"
        if op.input[1] % 16 or op.filters % 8:
            return "it takes channels in sixteens and filters in eights"
        if op.activation.name not in ("none", "relu"):
            return "it fuses only relu"
        if max(tensor.size for tensor in op.tensors.values()) > 2**28:
            return "a tensor is too large for its 32-bit offsets"
        return None

    def dispatch(self, op, device):
        area = math.prod(op.input[2:])
        sizes = map(np.int32, (op.input[1], op.filters, area, op.activation.name == "relu"))
        arguments = ("input", "weights", "bias", "output", *sizes)
        grid = (api.round_up(area, 64), op.filters // 8, op.input[0])
        step = api.Step("pointwise", grid, (64, 1, 1), arguments=arguments)
        return api.Dispatch([step], local_bytes=4 * 8 * 512)
