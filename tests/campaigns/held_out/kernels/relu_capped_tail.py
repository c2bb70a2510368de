"""The tail after the last vector of 8 belongs to the item with the next id. The grid is capped
at 65,536 items, so from 524,288 elements no item has that id.
"""

import math
import os

import numpy as np

from clverify.harness import api

WITNESS = "activation:input=1x3x419x419:activation=relu:dtype=f16"


class ReluCappedTail(api.Kernel[api.ActivationLayer]):
    name = "relu_capped_tail"
    op = api.ActivationLayer
    wraps = "relu_capped_tail.cl"
    build_options = ["-DFAULTY"] if os.environ.get("FAULTY") else []
    key = api.Key(
        dtypes=(api.DType.F16,),
        layouts=("bf", "bfyx"),
        out_layouts=("bf", "bfyx"),
        features=api.Feature.BATCHING | api.Feature.ACTIVATION,
    )

    def validate(self, op, device):
        if op.activation.name not in ("relu", "relu_negative_slope"):
            return "it is a relu, plain or leaky"
        if not all(map(math.isfinite, op.activation.parameters)):
            return "the slope is not finite"
        if max(tensor.size for tensor in op.tensors.values()) > 2**28:
            return "a tensor is too large for its 32-bit offsets"
        return None

    def dispatch(self, op, device):
        count = math.prod(op.input)
        is_leaky = op.activation.name != "relu"
        slope = op.activation.parameters[0] if is_leaky else 0
        arguments = ("input", "output", np.int32(count), np.int32(is_leaky), np.float32(slope))
        items = min(api.round_up(count // 8 + 1, 128), 65536)
        return api.Dispatch([api.Step("relu_f16", (items,), (128,), arguments=arguments)])
