"""Exponentials are cached in 6,144 floats of local memory. Longer rows wrap round the cache,
where they should be computed again.
"""

import math
import os

import numpy as np

from clverify.harness import api

WITNESS = "softmax:input=2x32000"


class SoftmaxRowCache(api.Kernel[api.Softmax]):
    name = "softmax_row_cache"
    op = api.Softmax
    wraps = "softmax_row_cache.cl"
    build_options = ["-DFAULTY"] if os.environ.get("FAULTY") else []
    key = api.Key(
        dtypes=(api.DType.F32,),
        layouts=("bf", "bfyx"),
        out_layouts=("bf", "bfyx"),
        features=api.Feature.BATCHING | api.Feature.AXIS_F | api.Feature.AXIS_X,
    )

    def validate(self, op, device):
        if op.axis != ("f" if len(op.input) == 2 else "x"):
            return "it works along the last axis"
        if max(tensor.size for tensor in op.tensors.values()) > 2**28:
            return "a tensor is too large for its 32-bit offsets"
        return None

    def dispatch(self, op, device):
        rows = math.prod(op.input[:-1])
        arguments = ("input", "output", np.int32(op.input[-1]))
        step = api.Step("soft_max", (rows * 64,), (64,), arguments=arguments)
        return api.Dispatch([step], local_bytes=4 * (6144 + 64))
