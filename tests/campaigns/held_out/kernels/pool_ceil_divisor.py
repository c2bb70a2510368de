"""An average that counts padding always divides by the whole window. With ceil=yes, the last
window may hang over the padding's end, and that part must not count.
"""

import math
import os

import numpy as np

from clverify.harness import api

WITNESS = "pooling:input=1x2x8x8:mode=average_padded:window=3x3:stride=2x2:padding=1:ceil=yes"


class PoolCeilDivisor(api.Kernel[api.Pooling]):
    name = "pool_ceil_divisor"
    op = api.Pooling
    wraps = "pool_ceil_divisor.cl"
    build_options = ["-DFAULTY"] if os.environ.get("FAULTY") else []
    key = api.Key(
        dtypes=(api.DType.F32,),
        layouts=("bfyx",),
        out_layouts=("bfyx",),
        features=api.Feature.BATCHING,
    )

    def validate(self, op, device):
        if len(op.input) != 4 or op.mode == "max" or op.dilation != (1, 1):
            return "it averages dense 2-D windows"
        if max(tensor.size for tensor in op.tensors.values()) > 2**28:
            return "a tensor is too large for its 32-bit offsets"
        return None

    def dispatch(self, op, device):
        count = math.prod(op.output_shape)
        shapes = (*op.input[2:], *op.output_shape[2:], *op.window, *op.stride)
        padding = (*op.padding.lower, *op.padding.upper, op.mode == "average_padded")
        arguments = ("input", "output", *map(np.int32, (count, *shapes, *padding)))
        step = api.Step("average_pool", (api.round_up(count, 64),), (64,), arguments=arguments)
        return api.Dispatch([step])
