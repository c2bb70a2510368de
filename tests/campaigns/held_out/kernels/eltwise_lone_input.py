"""The host adds inputs six to a launch, and stops when fewer than two are left. So the last of
7, 13 or 19 inputs is dropped.
"""

import math
import os

import numpy as np

from clverify.harness import api

WITNESS = "eltwise:input=2x9+2x9+2x9+2x9+2x9+2x9+2x9"


class EltwiseLoneInput(api.Kernel[api.Eltwise]):
    name = "eltwise_lone_input"
    op = api.Eltwise
    wraps = "eltwise_lone_input.cl"
    key = api.Key(
        dtypes=(api.DType.F32,),
        layouts=("bf", "bfyx"),
        out_layouts=("bf", "bfyx"),
        features=api.Feature.BATCHING,
    )

    def validate(self, op, device):
        if op.mode != "sum" or len(op.input_shapes) < 2 or len(set(op.input_shapes)) != 1:
            return "it adds inputs of one shape"
        if max(tensor.size for tensor in op.tensors.values()) > 2**28:
            return "a tensor is too large for its 32-bit offsets"
        return None

    def dispatch(self, op, device):
        count = math.prod(op.input)
        names = ["input", *(f"input_{i}" for i in range(1, len(op.input_shapes)))]
        end = len(names) - 1 if os.environ.get("FAULTY") else len(names)
        steps = []
        for first in range(0, end, 6):
            used = names[first : first + 6]
            sources = used + used[:1] * (6 - len(used))
            arguments = (*sources, "output", *map(np.int32, (count, len(used), first > 0)))
            steps.append(api.Step("add_n", (api.round_up(count, 64),), (64,), arguments=arguments))
        return api.Dispatch(steps)
