"""The fast path for beta = 0.75 has k = 1 built in, as in Caffe's AlexNet. Any other k is
ignored there, though the general path honours it.
"""

import math
import os

import numpy as np

from clverify.harness import api

WITNESS = "lrn:input=1x8x3x3:k=2"


class LrnFastPower(api.Kernel[api.Lrn]):
    name = "lrn_fast_power"
    op = api.Lrn
    wraps = "lrn_fast_power.cl"
    build_options = ["-DFAULTY"] if os.environ.get("FAULTY") else []
    key = api.Key(
        dtypes=(api.DType.F32,),
        layouts=("bfyx",),
        out_layouts=("bfyx",),
        features=api.Feature.BATCHING,
    )

    def validate(self, op, device):
        if op.size not in (3, 5):
            return "the window is 3 or 5"
        if max(tensor.size for tensor in op.tensors.values()) > 2**28:
            return "a tensor is too large for its 32-bit offsets"
        return None

    def dispatch(self, op, device):
        count = math.prod(op.input)
        sizes = map(np.int32, (count, op.input[1], math.prod(op.input[2:]), op.size))
        arguments = (
            "input",
            "output",
            *sizes,
            *map(np.float32, (op.alpha / op.size, op.beta, op.k)),
        )
        step = api.Step("lrn_across", (api.round_up(count, 64),), (64,), arguments=arguments)
        return api.Dispatch([step])
