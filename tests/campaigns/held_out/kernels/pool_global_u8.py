"""Each of 64 lanes sums its share of a plane in 16 bits, which wraps on bright planes of more
than 16,448 pixels.
"""

import math
import os

import numpy as np

from clverify.harness import api

WITNESS = "pooling:input=1x2x224x224:mode=average:dtype=u8"


class PoolGlobalU8(api.Kernel[api.Pooling]):
    name = "pool_global_u8"
    op = api.Pooling
    wraps = "pool_global_u8.cl"
    build_options = ["-DFAULTY"] if os.environ.get("FAULTY") else []
    key = api.Key(
        dtypes=(api.DType.U8,),
        layouts=("bfyx",),
        out_layouts=("bfyx",),
        features=api.Feature.BATCHING,
    )

    def validate(self, op, device):
        if op.mode != "average" or op.window != op.input[2:]:
            return "it is a global average"
        if any(op.padding.lower) or any(op.padding.upper):
            return "it has no padding"
        if math.prod(op.window) > 2**22:
            return "a plane has over 2^22 pixels"
        if max(tensor.size for tensor in op.tensors.values()) > 2**28:
            return "a tensor is too large for its 32-bit offsets"
        return None

    def dispatch(self, op, device):
        planes = math.prod(op.input[:2])
        arguments = ("input", "output", np.uint32(math.prod(op.window)))
        step = api.Step("global_average", (planes * 64,), (64,), arguments=arguments)
        return api.Dispatch([step], local_bytes=4 * 64)
