"""The running maximum starts at -inf, so a row whose first logit is masked (left padding, or a
sliding window) computes exp(-inf + inf) and comes out as NaN.
"""

import math
import os

import numpy as np

from clverify.harness import api

WITNESS = "softmax:input=1x4x32x32:axis=x:dtype=f16"


class SoftmaxOnlineMask(api.Kernel[api.Softmax]):
    name = "softmax_online_mask"
    op = api.Softmax
    wraps = "softmax_online_mask.cl"
    build_options = ["-DFAULTY"] if os.environ.get("FAULTY") else []
    key = api.Key(
        dtypes=(api.DType.F16,),
        layouts=("bfyx",),
        out_layouts=("bfyx",),
        features=api.Feature.BATCHING | api.Feature.AXIS_X,
    )

    def validate(self, op, device):
        if len(op.input) != 4 or op.input[3] % 32 or op.input[3] > 2048:
            return "it takes attention scores, with a multiple of 32 keys up to 2,048"
        if max(tensor.size for tensor in op.tensors.values()) > 2**28:
            return "a tensor is too large for its 32-bit offsets"
        return None

    def dispatch(self, op, device):
        rows = math.prod(op.input[:-1])
        arguments = ("input", "output", np.int32(rows), np.int32(op.input[-1]))
        step = api.Step("attention_softmax", (api.round_up(rows, 32),), (32,), arguments=arguments)
        return api.Dispatch([step])
